// A step's results, in one shape for all steps. A row has only what its query asked for.
#pragma once

#include "results/model/result.h"

typedef struct {
    int pid, tid;
    int lport, rport;
    // These are "" where they do not apply. `place` is a device, a file, a lock or an address.
    const char *comm, *call, *op, *place, *error;
    bool is_uninterruptible;
    Strings stack;   // outermost first
    Indexes inlined; // among those
    double count;
    double threads, rate, throughput; // time, events and bytes, for each second
    double span;                      // the bytes from its lowest sector to its highest
    double longest;
    Tally latency; // has buckets only if the step took a histogram
} StepRow;

// The heaviest is first: by time, and then by count.
typedef VEC(StepRow) StepRows;

enum { MAX_QUERIES = 2 };

typedef struct {
    uint64_t start;
    double seconds;      // 0 if it did not run to its end
    const char *problem; // why not; null if it was only cut short
    Losses lost;
    const char *queries[MAX_QUERIES];
    StepRows rows[MAX_QUERIES];
} StepResult;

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
