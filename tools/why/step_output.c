#include "tools/why/step_output.h"

#include <string.h>

#include "host/kernel/clock.h"
#include "host/proc/disks.h"
#include "runtime/output/replay.h"

// The byte that says that the step is live, and then the size of the whole output.
enum { HEADER_BYTES = 1 + sizeof(size_t) };

// ---- From results to rows

// Without an interpreter's own functions, so that a finding names the user's.
static Strings names_of(Arena *arena, const Stack *stack, Indexes *inlined) {
    Strings names = {0};
    if (stack->is_truncated)
        vec_push(arena, &names, TRUNCATED_FRAME);
    for (size_t i = stack->count; i-- > 0;) {
        if (stack->frames[i].is_interpreter)
            continue;
        if (stack->frames[i].is_inlined)
            vec_push(arena, inlined, (int)names.count);
        Text name = {0};
        text_add_frame_name(&name, &stack->frames[i]);
        vec_push(arena, &names, text_finish(&name, arena));
    }
    return names;
}

static void take_key(Arena *arena, StepRow *row, const char *name, const Value *value) {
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
        row->stack = names_of(arena, &value->stack, &row->inlined);
    if (value->kind == VALUE_STACK || value->kind == VALUE_NULL)
        return;
    Text text = {0};
    text_add_value(&text, value);
    const char *shown = text_finish(&text, arena);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (equal(name, numbers[i].name))
            *(int *)((char *)row + numbers[i].offset) = (int)value_as_real(value);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (equal(name, words[i].name))
            *(const char **)((char *)row + words[i].offset) = shown;
    row->is_uninterruptible |= equal(name, "state") && equal(shown, "uninterruptible");
}

static void take_measure(Arena *arena, StepRow *row, const char *name, const Value *value,
                         double seconds) {
    double number = value_is_number(value) ? (double)value_as_real(value) : 0;
    if (value->kind == VALUE_HISTOGRAM) {
        row->latency = tally_emptied(value->histogram.tally);
        tally_merge(arena, &row->latency, value->histogram.tally);
        tally_settle(&row->latency);
        row->count = (double)row->latency.count;
        row->threads = (double)row->latency.sum / NANOSECONDS_PER_SECOND / seconds;
        row->longest = (double)row->latency.max;
    } else if (equal(name, "count()")) {
        row->count = number;
    } else if (equal(name, "time")) {
        row->threads = number / NANOSECONDS_PER_SECOND / seconds;
    } else if (equal(name, "moved")) {
        row->throughput = number / seconds;
    } else if (equal(name, "span")) {
        row->span = number * SECTOR_BYTES;
    }
    row->rate = row->count / seconds;
}

static void take_result(Page *page, const Result *result) {
    Arena *arena = page->lasting;
    StepResult *step_result = page->memory;
    if (result->id >= MAX_QUERIES || !result->duration)
        return;
    step_result->start = result->start;
    step_result->queries[result->id] = arena_strdup(arena, result->query);
    vec_each (source, &result->rows) {
        StepRow row = empty_row();
        for (size_t i = 0; i < result->key_names.count; i++)
            take_key(arena, &row, result->key_names.items[i], &source->key.list.items[i]);
        for (size_t i = 0; i < result->column_count; i++)
            take_measure(arena, &row, result->columns[i].name, &source->values[i],
                         (double)result->duration / NANOSECONDS_PER_SECOND);
        vec_push(arena, &step_result->rows[result->id], row);
    }
    step_rows_sort(&step_result->rows[result->id]);
}

// ---- Through the pipe

// One walk serves both ends, so they cannot disagree.
typedef struct {
    Text *sent; // null when receiving
    const char *received;
    Arena *arena;
} RowPipe;

// Returns this process's copy. To the receiver, `bytes` tells only whether there are any.
static void *transfer(RowPipe *pipe, const void *bytes, size_t size) {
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

static void transfer_string(RowPipe *pipe, const char **string) {
    if (*string)
        *string = transfer(pipe, *string, strlen(pipe->sent ? *string : pipe->received) + 1);
}

static void transfer_strings(RowPipe *pipe, Strings *strings) {
    transfer_vec(pipe, strings);
    vec_each (string, strings)
        transfer_string(pipe, string);
}

static void transfer_row(RowPipe *pipe, StepRow *row) {
    const char **strings[] = {&row->comm, &row->call, &row->op, &row->place, &row->error};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        transfer_string(pipe, strings[i]);
    transfer_strings(pipe, &row->stack);
    transfer_vec(pipe, &row->inlined);
    row->latency.scale = transfer(pipe, row->latency.scale, sizeof(Scale));
    transfer_vec(pipe, &row->latency.buckets);
}

static void transfer_rows(RowPipe *pipe, StepResult *step_result) {
    *step_result = *(StepResult *)transfer(pipe, step_result, sizeof *step_result);
    transfer_strings(pipe, &step_result->lost.advice);
    for (size_t i = 0; i < MAX_QUERIES; i++) {
        transfer_string(pipe, &step_result->queries[i]);
        transfer_vec(pipe, &step_result->rows[i]);
        vec_each (row, &step_result->rows[i])
            transfer_row(pipe, row);
    }
}

static void send_start(Page *page, const RunStart *start) {
    (void)start;
    page->memory = arena_new(page->lasting, StepResult);
    text_add_char(page->text, '\n');
}

static void send_rows(Page *page, const RunEnd *end) {
    StepResult *step_result = page->memory;
    if (step_result->queries[0]) {
        step_result->seconds = (double)end->duration / NANOSECONDS_PER_SECOND;
        losses_add(page->lasting, &step_result->lost, &end->lost);
    }
    Text rows = {0};
    transfer_rows(&(RowPipe){.sent = &rows}, step_result);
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

StepResult step_output_read(Arena *arena, const Text *output) {
    StepResult step_result = {0};
    if (step_output_is_complete(output))
        transfer_rows(&(RowPipe){NULL, output->bytes + HEADER_BYTES, arena}, &step_result);
    return step_result;
}
