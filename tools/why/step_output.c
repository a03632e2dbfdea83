#include "tools/why/step_output.h"

#include <signal.h>
#include <string.h>

#include "host/kernel/clock.h"
#include "tools/why/step_values.h"

// The byte that says that the step is live, and then the size of the whole output.
enum { HEADER_BYTES = 1 + sizeof(size_t) };
// About 30 MiB, in each process. A step that has so many stops.
enum { MAX_SPANS = 100000 };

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
    const char **strings[] = {&row->comm,  &row->call,  &row->op,
                              &row->place, &row->error, &row->function};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        transfer_string(pipe, strings[i]);
    transfer_strings(pipe, &row->stack);
    transfer_vec(pipe, &row->inlined);
    row->latency.scale = transfer(pipe, row->latency.scale, sizeof(Scale));
    transfer_vec(pipe, &row->latency.buckets);
}

static void transfer_span(RowPipe *pipe, TracedSpan *span) {
    const char **strings[] = {&span->comm, &span->on,     &span->object, &span->role,
                              &span->call, &span->symbol, &span->peer,   &span->rival};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        transfer_string(pipe, strings[i]);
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
    transfer_vec(pipe, &step_result->dependencies);
    transfer_vec(pipe, &step_result->spans);
    vec_each (span, &step_result->spans)
        transfer_span(pipe, span);
    transfer_vec(pipe, &step_result->stacks);
    vec_each (row, &step_result->stacks)
        transfer_row(pipe, row);
}

static void send_start(Page *page, const RunStart *start) {
    (void)start;
    page->memory = arena_make(page->lasting, StepValues, .arena = page->lasting, clock_now());
    text_add_char(page->text, '\n');
}

static void take_result(Page *page, const Result *result) {
    step_values_add_result(page->memory, result);
}

static void take_event(Page *page, const Event *event) {
    if (step_values_add_event(page->memory, page->scratch, event) == MAX_SPANS)
        raise(SIGTERM);
}

static void send_rows(Page *page, const RunEnd *end) {
    StepValues *values = page->memory;
    step_values_finish(values, end);
    Text rows = {0};
    transfer_rows(&(RowPipe){.sent = &rows}, &values->result);
    size_t size = HEADER_BYTES + rows.length;
    text_append(page->text, (const char *)&size, sizeof size);
    text_append(page->text, rows.bytes, rows.length);
    text_free(&rows);
}

const OutputFormat step_format = {"step", .start = send_start, .result = take_result,
                                  .event = take_event, .end = send_rows};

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
