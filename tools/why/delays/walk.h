// Follows a stretch of one thread's time to what it was really spent on. Where the thread waited,
// that is whatever the thread that ended the wait was doing meanwhile, and so on from there.
#pragma once

#include "tools/why/delays/span_index.h"

typedef enum {
    HOP_ASK,   // `span` is a client's exchange
    HOP_WAIT,  // a period whose wait another thread ends
    HOP_QUEUE, // a request or its answer had come, and was not read yet; `span` is either end's
               // exchange
    HOP_POOL,  // another request had the connection; `span` is the exchange that came next on it
} HopKind;

typedef struct Hop {
    const struct Hop *before;
    HopKind kind;
    const TracedSpan *span;
    int to_pid, to_tid;       // 0 where it is not known
    const TracedSpan *served; // of HOP_ASK: the server's exchange, or null
    unsigned depth;
} Hop;

typedef enum {
    END_RUNNING,
    END_RUNNABLE,
    END_WAIT,    // that no thread ended: for a disk, a timer or a lock, or many short ones
    END_IDLE,    // the thread waited for more work
    END_NAGLE,   // TCP held data back
    END_OUTSIDE, // a process that was not traced, or with no pid, another machine
    END_CYCLE,   // a thread that is itself on the path
} PieceEnd;

// Some of the time, and where it went. `path` lasts only as long as the call that is given it.
typedef struct {
    const Hop *path; // its last hop, or null
    PieceEnd end;
    int pid;
    const ThreadLog *thread;    // may be null
    const TracedSpan *span;     // the period, or a sample near it. May be null
    const ThreadPeriod *period; // may be null
    uint64_t from, until;
    double time; // at most from one to the other
} WalkedPiece;

typedef struct {
    const RuleContext *context;
    const SpanIndex *index;
    void (*take)(void *taker, const WalkedPiece *piece);
    void *taker;
    size_t periods_left; // that it may still look at
    Table holders;       // of each wait that has been asked about
} WaitWalk;

void walk_served(WaitWalk *walk, const Hop *path, const TracedSpan *served, uint64_t from,
                 uint64_t until);
void walk_asked(WaitWalk *walk, const Hop *path, const TracedSpan *asked, uint64_t from,
                uint64_t until);
// One that is older than the trace, and is known only from its socket.
void walk_unanswered(WaitWalk *walk, const TracedSpan *asked);
void walk_periods(WaitWalk *walk, const Hop *path, const ThreadLog *thread, uint64_t from,
                  uint64_t until);

// The last hop on the path for which the condition holds, or null.
#define path_find(hop, path, ...)                                                                  \
    ({                                                                                             \
        const Hop *hop = (path);                                                                   \
        while (hop && !(__VA_ARGS__))                                                              \
            hop = hop->before;                                                                     \
        hop;                                                                                       \
    })
