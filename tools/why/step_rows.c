#include "tools/why/step_rows.h"

#include <math.h>
#include <stdlib.h>

#include "host/kernel/clock.h"

uint64_t step_began(const StepResult *step_result) {
    uint64_t length = (uint64_t)(step_result->seconds * NANOSECONDS_PER_SECOND);
    return step_result->until - clock_earlier(length, step_result->until);
}

StepRow empty_row(void) {
    return (StepRow){.comm = "", .call = "", .op = "", .place = "", .error = "", .function = ""};
}

static int heavier_first(const void *left, const void *right) {
    const StepRow *first = left, *second = right;
    double lead = first->threads != second->threads ? first->threads - second->threads
                                                    : first->count - second->count;
    return (lead < 0) - (lead > 0);
}

void step_rows_sort(StepRows *rows) {
    if (rows->count)
        qsort(rows->items, rows->count, sizeof(StepRow), heavier_first);
}

static StepRow emptied(const StepRow *like) {
    StepRow row = *like;
    row.count = row.failures = row.threads = row.rate = row.throughput = 0;
    row.latency = tally_emptied(&like->latency);
    return row;
}

StepRows rows_group(Arena *arena, const StepRows *rows, unsigned keys) {
    Table by_key = {0};
    StepRows sums = {arena_array(arena, StepRow, rows->count), .capacity = rows->count};
    vec_each (row, rows) {
        const char *key =
            arena_printf(arena, "%d %s %s %d %s", keys & BY_PID ? row->pid : 0,
                         keys & BY_OP ? row->op : "", keys & BY_CALL ? row->call : "",
                         keys & BY_PLACE ? row->rport : 0, keys & BY_PLACE ? row->place : "");
        StepRow *sum = table_get(&by_key, key);
        if (!sum) {
            sum = &sums.items[sums.count++];
            *sum = emptied(row);
            table_set(arena, &by_key, key, sum);
        }
        sum->count += row->count;
        sum->failures += row->failures;
        sum->threads += row->threads;
        sum->rate += row->rate;
        sum->throughput += row->throughput;
        sum->span = fmax(sum->span, row->span);
        sum->longest = fmax(sum->longest, row->longest);
        tally_merge(arena, &sum->latency, &row->latency);
    }
    vec_each (sum, &sums)
        tally_settle(&sum->latency);
    step_rows_sort(&sums);
    return sums;
}

StepRow rows_total(Arena *arena, const StepRows *rows) {
    StepRows sums = rows_group(arena, rows, 0);
    return sums.count ? sums.items[0] : empty_row();
}

double row_latency(const StepRow *row) {
    return row->rate > 0 ? row->threads / row->rate * NANOSECONDS_PER_SECOND : NAN;
}

double row_size(const StepRow *row) {
    return row->rate > 0 ? row->throughput / row->rate : NAN;
}
