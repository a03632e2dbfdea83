#include "tools/why/step_rows.h"

#include <math.h>
#include <stdlib.h>

#include "host/kernel/clock.h"
#include "host/proc/disks.h"
#include "results/saved/reader.h"
#include "runtime/output/replay.h"

typedef struct {
    Arena *arena;
    StepRows answer;
} Collector;

static Strings names_of(Arena *arena, const Stack *stack) {
    Strings names = {0};
    if (stack->is_truncated)
        vec_push(arena, &names, TRUNCATED_FRAME);
    for (size_t i = stack->count; i-- > 0;) {
        Text name = {0};
        text_add_frame_name(&name, &stack->frames[i]);
        vec_push(arena, &names, text_finish(&name, arena));
    }
    return names;
}

static void take_key(Arena *arena, StepRow *line, const char *name, const Value *value) {
    static const struct {
        const char *name;
        size_t offset;
    } numbers[] = {{"pid", offsetof(StepRow, pid)},
                   {"tid", offsetof(StepRow, tid)},
                   {"lport", offsetof(StepRow, lport)},
                   {"rport", offsetof(StepRow, rport)}},
      words[] = {{"comm", offsetof(StepRow, comm)},     {"syscall", offsetof(StepRow, call)},
                 {"name", offsetof(StepRow, call)},     {"op", offsetof(StepRow, op)},
                 {"dev", offsetof(StepRow, place)},     {"file", offsetof(StepRow, place)},
                 {"address", offsetof(StepRow, place)}, {"raddr", offsetof(StepRow, place)},
                 {"error", offsetof(StepRow, error)}};
    if (value->kind == VALUE_STACK)
        line->stack = names_of(arena, &value->stack);
    if (value->kind == VALUE_STACK || value->kind == VALUE_NULL)
        return;
    Text text = {0};
    text_add_value(&text, value);
    const char *shown = text_finish(&text, arena);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (equal(name, numbers[i].name))
            *(int *)((char *)line + numbers[i].offset) = (int)value_as_real(value);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (equal(name, words[i].name))
            *(const char **)((char *)line + words[i].offset) = shown;
    line->is_uninterruptible |= equal(name, "state") && equal(shown, "uninterruptible");
}

static void take_measure(Arena *arena, StepRow *line, const char *name, const Value *value,
                         double seconds) {
    double number = value_is_number(value) ? (double)value_as_real(value) : 0;
    if (value->kind == VALUE_HISTOGRAM) {
        line->latency = tally_emptied(value->histogram.tally);
        tally_merge(arena, &line->latency, value->histogram.tally);
        tally_settle(&line->latency);
        line->count = (double)line->latency.count;
        line->threads = (double)line->latency.sum / NANOSECONDS_PER_SECOND / seconds;
        line->longest = (double)line->latency.max;
    } else if (equal(name, "count()")) {
        line->count = number;
    } else if (equal(name, "time")) {
        line->threads = number / NANOSECONDS_PER_SECOND / seconds;
    } else if (equal(name, "moved")) {
        line->throughput = number / seconds;
    } else if (equal(name, "span")) {
        line->span = number * SECTOR_BYTES;
    }
    line->rate = line->count / seconds;
}

static StepRow empty_line(void) {
    return (StepRow){.comm = "", .call = "", .op = "", .place = "", .error = ""};
}

static int heavier_first(const void *left, const void *right) {
    const StepRow *first = left, *second = right;
    double lead = first->threads != second->threads ? first->threads - second->threads
                                                    : first->count - second->count;
    return (lead < 0) - (lead > 0);
}

static void sort(Lines *lines) {
    if (lines->count)
        qsort(lines->items, lines->count, sizeof(StepRow), heavier_first);
}

static void take_result(Collector *collector, const Result *result) {
    Arena *arena = collector->arena;
    StepRows *answer = &collector->answer;
    if (result->id >= MAX_QUERIES || !result->duration)
        return;
    answer->start = result->start;
    answer->queries[result->id] = arena_strdup(arena, result->query);
    vec_each (row, &result->rows) {
        StepRow line = empty_line();
        for (size_t i = 0; i < result->key_names.count; i++)
            take_key(arena, &line, result->key_names.items[i], &row->key.list.items[i]);
        for (size_t i = 0; i < result->column_count; i++)
            take_measure(arena, &line, result->columns[i].name, &row->values[i],
                         (double)result->duration / NANOSECONDS_PER_SECOND);
        vec_push(arena, &answer->lines[result->id], line);
    }
    sort(&answer->lines[result->id]);
}

static void collect(void *argument, const Entry *entry) {
    Collector *collector = argument;
    StepRows *answer = &collector->answer;
    if (entry->kind == ENTRY_RESULT)
        take_result(collector, entry->result);
    if (entry->kind != ENTRY_END || entry->end->lost.is_end_missing || !answer->queries[0])
        return;
    answer->seconds = (double)entry->end->duration / NANOSECONDS_PER_SECOND;
    losses_add(collector->arena, &answer->lost, &entry->end->lost);
}

StepRows answer_read(Arena *arena, Bytes json) {
    Collector collector = {.arena = arena};
    Diagnostics unheard = {.arena = arena};
    SavedReader reader = {collect, &collector, &unheard, .hides_warnings = true};
    saved_read_memory(&reader, "a step's output", json);
    return collector.answer.seconds > 0 ? collector.answer : (StepRows){0};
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
    sort(&sums);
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
