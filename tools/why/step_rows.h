// A step's results, in one shape for all steps. A row has only what its query asked for.
#pragma once

#include "results/model/result.h"

typedef struct {
    int pid, tid;
    int lport, rport, peer_pid;
    // These are "" where they do not apply. `place` is a device, a file, a lock or an address.
    const char *comm, *call, *op, *place, *error;
    bool is_uninterruptible;
    Strings stack;        // outermost first
    const char *function; // the innermost of those that is the user's own, or ""
    Indexes inlined;      // among those
    double count, failures;
    double threads, rate, throughput; // time, events and bytes, for each second
    double span;                      // the bytes from its lowest sector to its highest
    double longest;
    Tally latency; // has buckets only if the step took a histogram
} StepRow;

// The heaviest is first: by time, and then by count.
typedef VEC(StepRow) StepRows;

// A stretch of time that a step traced: a thread's period, an exchange on a socket, or a request.
// Times are nanoseconds on the clock of clock_now(), and names are "" where they do not apply. The
// members are the fields of stdlib/periods.useq and stdlib/exchanges.useq.
typedef struct {
    int pid, tid, parent;
    const char *comm;
    uint64_t began, until;
    uint64_t turned; // when a period's wait began, or a server read the request
    bool is_unfinished;
    const char *on, *object; // of a request: its protocol, and its route, statement or the like
    const char *role;
    uint64_t id;
    int port;
    int peer_pid; // of a period: the waker
    // A period's.
    uint64_t running, runnable, owing, wakeups;
    bool is_owed, is_sending;
    const char *call, *symbol, *peer, *rival;
    int peer_tid, rival_pid;
    int stack; // counted from 1 in the step's `stacks`, or 0
    // An exchange's.
    uint64_t connection, number, sends;
    int first_tid;
} TracedSpan;

typedef VEC(TracedSpan) TracedSpans;

#define EMPTY_SPAN                                                                                 \
    .comm = "", .on = "", .object = "", .role = "", .call = "", .symbol = "", .peer = "",          \
    .rival = ""

enum { MAX_QUERIES = 2 };

typedef struct {
    uint64_t start;
    double seconds;      // 0 if it did not run to its end
    const char *problem; // why not; null if it was only cut short
    Losses lost;
    const char *queries[MAX_QUERIES];
    StepRows rows[MAX_QUERIES];
    Indexes dependencies; // the processes that it followed the target to
    TracedSpans spans;
    StepRows stacks;
    uint64_t until; // when it ended, on the clock of the spans
} StepResult;

uint64_t step_began(const StepResult *step_result);
StepRow empty_row(void);
void step_rows_sort(StepRows *rows);

enum { BY_PID = 1 << 0, BY_PLACE = 1 << 1, BY_OP = 1 << 2, BY_CALL = 1 << 3 };

// Adds up the rows that agree in `keys`. A sum keeps the other names of its heaviest part.
StepRows rows_group(Arena *arena, const StepRows *rows, unsigned keys);
// Of them all; zeroes and empty names for none.
StepRow rows_total(Arena *arena, const StepRows *rows);

double row_latency(const StepRow *row);
double row_size(const StepRow *row);

// Declares `name` as those of `rows` for which `condition` holds of `row`.
#define ROWS_WHERE(name, arena, rows, condition)                                                   \
    StepRows name = {0};                                                                           \
    vec_each (row, rows)                                                                           \
        if (condition)                                                                             \
    vec_push(arena, &(name), *row)
