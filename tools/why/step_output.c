#include "tools/why/step_output.h"

#include <string.h>

#include "host/kernel/clock.h"
#include "host/proc/disks.h"
#include "runtime/output/replay.h"

// The byte that says that the step is live, and then the size of the whole output.
enum { HEADER_BYTES = 1 + sizeof(size_t) };

// ---- From results to rows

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

static void take_result(Page *page, const Result *result) {
    Arena *arena = page->lasting;
    StepRows *answer = page->memory;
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
    lines_sort(&answer->lines[result->id]);
}

// ---- Through the pipe

// One walk serves both ends, so they cannot disagree.
typedef struct {
    Text *sent; // null when receiving
    const char *received;
    Arena *arena;
} Transfer;

// Returns this process's copy. To the receiver, `bytes` tells only whether there are any.
static void *transfer(Transfer *pipe, const void *bytes, size_t size) {
    if (!bytes || !size)
        return NULL;
    if (pipe->sent) {
        text_append(pipe->sent, bytes, size);
        return (void *)bytes;
    }
    pipe->received += size;
    return arena_copy(pipe->arena, pipe->received - size, size);
}

#define transfer_vec(pipe, vec)                                                                    \
    ((vec)->capacity = (vec)->count,                                                               \
     (vec)->items = (__typeof__((vec)->items))transfer(pipe, (const void *)(vec)->items,           \
                                                       (vec)->count * sizeof *(vec)->items))

static void transfer_string(Transfer *pipe, const char **string) {
    if (*string)
        *string = transfer(pipe, *string, strlen(pipe->sent ? *string : pipe->received) + 1);
}

static void transfer_strings(Transfer *pipe, Strings *strings) {
    transfer_vec(pipe, strings);
    vec_each (string, strings)
        transfer_string(pipe, string);
}

static void transfer_row(Transfer *pipe, StepRow *line) {
    const char **strings[] = {&line->comm, &line->call, &line->op, &line->place, &line->error};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        transfer_string(pipe, strings[i]);
    transfer_strings(pipe, &line->stack);
    line->latency.scale = transfer(pipe, line->latency.scale, sizeof(Scale));
    transfer_vec(pipe, &line->latency.buckets);
}

static void transfer_rows(Transfer *pipe, StepRows *answer) {
    *answer = *(StepRows *)transfer(pipe, answer, sizeof *answer);
    transfer_strings(pipe, &answer->lost.advice);
    for (size_t i = 0; i < MAX_QUERIES; i++) {
        transfer_string(pipe, &answer->queries[i]);
        transfer_vec(pipe, &answer->lines[i]);
        vec_each (line, &answer->lines[i])
            transfer_row(pipe, line);
    }
}

static void send_start(Page *page, const RunStart *start) {
    (void)start;
    page->memory = arena_new(page->lasting, StepRows);
    text_add_char(page->text, '\n');
}

static void send_rows(Page *page, const RunEnd *end) {
    StepRows *answer = page->memory;
    if (answer->queries[0]) {
        answer->seconds = (double)end->duration / NANOSECONDS_PER_SECOND;
        losses_add(page->lasting, &answer->lost, &end->lost);
    }
    Text rows = {0};
    transfer_rows(&(Transfer){.sent = &rows}, answer);
    size_t size = HEADER_BYTES + rows.length;
    text_append(page->text, (const char *)&size, sizeof size);
    text_append(page->text, rows.bytes, rows.length);
    text_free(&rows);
}

const OutputFormat step_format = {"step", .start = send_start, .result = take_result,
                                  .end = send_rows};

bool step_output_is_complete(const Text *output) {
    size_t size = SIZE_MAX;
    if (output->length >= HEADER_BYTES)
        memcpy(&size, output->bytes + 1, sizeof size);
    return output->length == size;
}

StepRows step_output_read(Arena *arena, const Text *output) {
    StepRows answer = {0};
    if (step_output_is_complete(output))
        transfer_rows(&(Transfer){NULL, output->bytes + HEADER_BYTES, arena}, &answer);
    return answer;
}
