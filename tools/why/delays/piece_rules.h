// The rules that roots.c tries in turn on one piece of a walk. One that does not apply gives
// CAUSE_COUNT.
#pragma once

#include "tools/why/delays/roots.h"
#include "tools/why/delays/runtimes.h"

#define SLOW_STATEMENT_TIME (15 * MILLISECOND)

// All that the rules ask about one piece.
typedef struct {
    const RuleContext *context;
    const SpanIndex *index;
    const TracedSpan *victim;
    const WalkedPiece *piece;
    const TracedSpan *serving; // what the last thread was working on, or null
} PieceFacts;

static inline const Process *process_of(const PieceFacts *facts, int pid) {
    return process_table_find(&facts->index->snapshot->processes, pid);
}

static inline bool ends_in_wait(const WalkedPiece *piece, const char *on) {
    return piece->end == END_WAIT && equal(piece->span->on, on);
}

static inline bool ends_in_sleep(const PieceFacts *facts) {
    return facts->piece->end == END_WAIT && is_sleep(facts->index, facts->piece->span);
}

// The last wait, or hop through one, for which the condition holds.
#define find_wait(wait, piece, ...)                                                                \
    ({                                                                                             \
        const TracedSpan *wait = (piece)->end == END_WAIT ? (piece)->span : NULL;                  \
        for (const Hop *hop_ = (piece)->path; !(wait && (__VA_ARGS__)); hop_ = hop_->before) {     \
            wait = hop_ && hop_->kind == HOP_WAIT ? hop_->span : NULL;                             \
            if (!hop_)                                                                             \
                break;                                                                             \
        }                                                                                          \
        wait;                                                                                      \
    })

// Whoever ended the wait, or failing that, whoever waited.
static inline int ender_of(const WalkedPiece *piece, const TracedSpan *wait) {
    const Hop *hop = path_find(each, piece->path, each->span == wait && each->to_pid);
    return hop                                                    ? hop->to_pid
           : wait->peer_pid && !starts_with(wait->call, "epoll_") ? wait->peer_pid
                                                                  : wait->pid;
}

static inline uint64_t service_time(const TracedSpan *served) {
    return served->until - served->turned;
}

// A stopped process or a deadlock.
Root failure_in(const PieceFacts *facts);
// A fault that explains any queue behind it, such as a collection or a disk.
Root named_fault_in(const PieceFacts *facts);
// Where the goroutines that serve requests wait longest, or null.
const StepRow *parked_handlers(const PieceFacts *facts);

// A wait for a lock, a pool, a worker or a reader.
Root queue_in(const PieceFacts *facts);
Root statement_in(const PieceFacts *facts);
// Whether the last thread's work is what it always does, so that there is simply too much of it.
bool is_usual(const PieceFacts *facts);

// A long poll, or the like.
bool is_meant_to_wait(const PieceFacts *facts);
