#include "tools/why/step_values.h"

#include <string.h>

#include "host/kernel/clock.h"
#include "host/proc/disks.h"
#include "runtime/output/replay.h"
#include "runtime/read/stack_parts.h"

// ---- Rows

// Without an interpreter's own functions, so that a finding names the user's. The innermost
// `whole` frames are all kept.
static Strings names_of(Arena *arena, const Stack *stack, size_t whole, Indexes *inlined) {
    Strings names = {0};
    if (stack->is_truncated)
        vec_push(arena, &names, TRUNCATED_FRAME);
    for (size_t i = stack->count; i-- > 0;) {
        if (stack->frames[i].is_interpreter && i >= whole)
            continue;
        if (stack->frames[i].is_inlined)
            vec_push(arena, inlined, (int)names.count);
        Text name = {0};
        text_add_frame_name(&name, &stack->frames[i]);
        vec_push(arena, &names, text_finish(&name, arena));
    }
    return names;
}

// Of a language's own library, or of a package that the user installed.
static bool is_library(const Frame *frame) {
    static const char *const sources[] = {"<frozen *", "node:*", "*node_modules/*"};
    static const char *const functions[] = {"java.*",    "javax.*",  "jdk.*",      "sun.*",
                                            "com.sun.*", "*(node:*", UNKNOWN_FRAME};
    bool is_found = frame->is_installed;
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        is_found |= frame->source && wildcard_match(sources[i], frame->source);
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        is_found |= wildcard_match(functions[i], frame->function);
    return is_found;
}

static const char *users_function(Arena *arena, const Stack *stack) {
    for (const Frame *frame = stack->frames; frame < stack->frames + stack->count; frame++)
        if (frame->function &&
            (frame->is_language ? !is_library(frame) : starts_with(frame->function, "main.")))
            return arena_strdup(arena, frame->function);
    Value own = stack_part(arena, *stack, STACK_PART_OWN);
    return own.kind == VALUE_STRING ? arena_strndup(arena, own.string.bytes, own.string.length)
                                    : "";
}

static StepRow with_stack(Arena *arena, StepRow row, const Stack *stack, size_t whole) {
    row.stack = names_of(arena, stack, whole, &row.inlined);
    row.function = users_function(arena, stack);
    return row;
}

static void take_key(Arena *arena, StepRow *row, const char *name, const Value *value) {
    static const struct {
        const char *name;
        size_t offset;
    } numbers[] = {{"pid", offsetof(StepRow, pid)},
                   {"tid", offsetof(StepRow, tid)},
                   {"lport", offsetof(StepRow, lport)},
                   {"rport", offsetof(StepRow, rport)},
                   {"peer_pid", offsetof(StepRow, peer_pid)}},
      words[] = {{"comm", offsetof(StepRow, comm)},     {"syscall", offsetof(StepRow, call)},
                 {"name", offsetof(StepRow, call)},     {"op", offsetof(StepRow, op)},
                 {"dev", offsetof(StepRow, place)},     {"file", offsetof(StepRow, place)},
                 {"address", offsetof(StepRow, place)}, {"raddr", offsetof(StepRow, place)},
                 {"error", offsetof(StepRow, error)},   {"role", offsetof(StepRow, op)},
                 {"text", offsetof(StepRow, place)}};
    if (value->kind == VALUE_STACK)
        *row = with_stack(arena, *row, &value->stack, 0);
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
    } else if (equal(name, "failures")) {
        row->failures = number;
    } else if (equal(name, "time")) {
        row->threads = number / NANOSECONDS_PER_SECOND / seconds;
    } else if (equal(name, "moved")) {
        row->throughput = number / seconds;
    } else if (equal(name, "span")) {
        row->span = number * SECTOR_BYTES;
    }
    row->rate = row->count / seconds;
}

void step_values_add_result(StepValues *values, const Result *result) {
    Arena *arena = values->arena;
    StepResult *step_result = &values->result;
    if (!result->duration)
        return;
    values->has_result = true;
    if (starts_with(result->query, "__dependency")) {
        vec_each (row, &result->rows)
            vec_push(arena, &step_result->dependencies, (int)row->key.list.items[0].integer);
        return;
    }
    if (result->id >= MAX_QUERIES)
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

// ---- Stacks

// What an interpreter does for the innermost frame tells a lock from a sleep or a collection.
static int number_of_stack(StepValues *values, Arena *scratch, const Stack *stack) {
    if (!stack->count)
        return 0;
    size_t whole = 0;
    while (whole < stack->count && !stack->frames[whole].is_language)
        whole++;
    Indexes inlined = {0};
    Strings names = names_of(scratch, stack, whole, &inlined);
    const char *key = strings_join(scratch, &names, ";");
    const int *number = table_get(&values->stacks, key);
    if (number)
        return *number;
    vec_push(values->arena, &values->result.stacks,
             with_stack(values->arena, empty_row(), stack, whole));
    number = arena_dup(values->arena, &(int){(int)values->result.stacks.count});
    table_put(values->arena, &values->stacks, key, strlen(key), number);
    return *number;
}

// ---- TracedSpans

typedef enum { AS_INT, AS_UINT64, AS_BOOL, AS_WORD } MemberKind;

// clang-format off
#define MEMBER(field, member)                                                                      \
    {field, offsetof(TracedSpan, member),                                                                \
     _Generic(((TracedSpan *)0)->member, int: AS_INT, uint64_t: AS_UINT64, bool: AS_BOOL, const char *: AS_WORD)}
#define SAME(member) MEMBER(#member, member)

static const struct {
    const char *field;
    size_t offset;
    MemberKind kind;
} members[] = {
    SAME(pid), SAME(tid), SAME(parent), SAME(comm), SAME(began), SAME(until), MEMBER("blocked", turned),
    MEMBER("read_at", turned), SAME(is_unfinished), SAME(on), MEMBER("path", object),
    MEMBER("address", object), MEMBER("text", object), SAME(role), SAME(id), SAME(port),
    SAME(peer_pid), MEMBER("waker_pid", peer_pid), MEMBER("waker_tid", peer_tid),
    MEMBER("waker", peer), SAME(running), SAME(runnable), SAME(owing), SAME(wakeups),
    MEMBER("owed", is_owed), SAME(is_sending), MEMBER("syscall", call), MEMBER("verb", call),
    SAME(symbol), SAME(rival), SAME(rival_pid), SAME(connection), SAME(number), SAME(sends), SAME(first_tid)};
// clang-format on

static void set_member(StepValues *values, Arena *scratch, void *member, MemberKind kind,
                       const Value *value) {
    if (kind == AS_INT) {
        *(int *)member = (int)value->integer;
    } else if (kind == AS_UINT64) {
        *(uint64_t *)member = (uint64_t)value->integer;
    } else if (kind == AS_BOOL) {
        *(bool *)member = value->integer != 0;
    } else {
        Text text = {0};
        text_add_value(&text, value);
        if (text.length)
            *(const char **)member = table_keep(values->arena, &values->words, text.bytes);
        text_finish(&text, scratch);
    }
}

size_t step_values_add_event(StepValues *values, Arena *scratch, const Event *event) {
    TracedSpan span = {EMPTY_SPAN};
    for (size_t i = 0; i < event->trace->columns.count; i++) {
        const Value *value = &event->values[i];
        if (value->kind == VALUE_STACK)
            span.stack = number_of_stack(values, scratch, &value->stack);
        for (size_t j = 0; value->kind != VALUE_NULL && j < COUNT_OF(members); j++)
            if (equal(members[j].field, event->trace->columns.items[i].name))
                set_member(values, scratch, (char *)&span + members[j].offset, members[j].kind,
                           value);
    }
    int64_t epoch = (int64_t)(event->time - span.until);
    values->epoch = values->epoch && values->epoch < epoch ? values->epoch : epoch;
    vec_push(values->arena, &values->result.spans, span);
    return values->result.spans.count;
}

// In a time namespace, useq's clock is not the probes'.
void step_values_finish(StepValues *values, const RunEnd *end) {
    StepResult *step_result = &values->result;
    if (!values->has_result)
        return;
    step_result->until = values->started + end->duration;
    step_result->seconds = (double)end->duration / NANOSECONDS_PER_SECOND;
    losses_add(values->arena, &step_result->lost, &end->lost);
    int64_t shift = values->epoch - clock_date(0);
    if (llabs(shift) < (int64_t)NANOSECONDS_PER_SECOND)
        return;
    vec_each (span, &step_result->spans) {
        span->began += (uint64_t)shift;
        span->turned += (uint64_t)shift;
        span->until += (uint64_t)shift;
    }
}
