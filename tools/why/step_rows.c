#include "tools/why/step_rows.h"

#include <math.h>
#include <stdlib.h>

#include "host/kernel/clock.h"

StepRow empty_line(void) {
    return (StepRow){.comm = "", .call = "", .op = "", .place = "", .error = ""};
}

static int heavier_first(const void *left, const void *right) {
    const StepRow *first = left, *second = right;
    double lead = first->threads != second->threads ? first->threads - second->threads
                                                    : first->count - second->count;
    return (lead < 0) - (lead > 0);
}

void lines_sort(Lines *lines) {
    if (lines->count)
        qsort(lines->items, lines->count, sizeof(StepRow), heavier_first);
}

static StepRow emptied(const StepRow *like) {
    StepRow line = *like;
    line.count = line.threads = line.rate = line.throughput = 0;
    line.latency = tally_emptied(&like->latency);
    return line;
}

Lines lines_group(Arena *arena, const Lines *lines, unsigned keys) {
    Table by_key = {0};
    Lines sums = {arena_array(arena, StepRow, lines->count), .capacity = lines->count};
    vec_each (line, lines) {
        const char *key =
            arena_printf(arena, "%d %s %s %d %s", keys & BY_PID ? line->pid : 0,
                         keys & BY_OP ? line->op : "", keys & BY_CALL ? line->call : "",
                         keys & BY_PLACE ? line->rport : 0, keys & BY_PLACE ? line->place : "");
        StepRow *sum = table_get(&by_key, key);
        if (!sum) {
            sum = &sums.items[sums.count++];
            *sum = emptied(line);
            table_set(arena, &by_key, key, sum);
        }
        sum->count += line->count;
        sum->threads += line->threads;
        sum->rate += line->rate;
        sum->throughput += line->throughput;
        sum->span = fmax(sum->span, line->span);
        sum->longest = fmax(sum->longest, line->longest);
        tally_merge(arena, &sum->latency, &line->latency);
    }
    vec_each (sum, &sums)
        tally_settle(&sum->latency);
    lines_sort(&sums);
    return sums;
}

StepRow lines_total(Arena *arena, const Lines *lines) {
    Lines sums = lines_group(arena, lines, 0);
    return sums.count ? sums.items[0] : empty_line();
}

double line_latency(const StepRow *line) {
    return line->rate > 0 ? line->threads / line->rate * NANOSECONDS_PER_SECOND : NAN;
}

double line_size(const StepRow *line) {
    return line->rate > 0 ? line->throughput / line->rate : NAN;
}
