// Does what the records in the ring buffer ask.
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "host/kernel/wait.h"
#include "results/model/plain.h"
#include "runtime/read/printf.h"
#include "runtime/read/stacks.h"
#include "runtime/run_state.h"
#include "runtime/shell.h"

// cat() shows as much as bpftrace's does. The clock is read, and memory freed, once for each batch.
enum { MAX_CAT_BYTES = 10240, RECORDS_PER_BATCH = 128 };

typedef struct {
    Run *run;
    const PlanAction *action;
    const uint8_t *arguments;
} ActionRecord;

static const ShapeMember *argument(const ActionRecord *record, size_t index) {
    return &record->action->arguments->members.items[index];
}

static Value decode_argument(const ActionRecord *record, size_t index) {
    Run *run = record->run;
    return decode_member(&run->decoder, &run->scratch, argument(record, index), record->arguments);
}

static uint64_t amount_argument(const ActionRecord *record, size_t index) {
    Wide amount = decode_number(argument(record, index), record->arguments);
    return amount < 0 ? 0 : (uint64_t)amount;
}

static void publish_event(Run *run, Entry entry) {
    entry.is_droppable = !run->keeps_events;
    publish(&run->out, entry);
}

static void print_message(Run *run, MessageKind kind) {
    Message message = {kind, {text_string(&run->message), run->message.length}};
    publish_event(run, (Entry){ENTRY_MESSAGE, .message = &message});
}

static const char *format_message(const ActionRecord *record) {
    Run *run = record->run;
    printf_format(&run->message, &run->decoder, &run->scratch, record->action, record->arguments);
    return text_string(&run->message);
}

static void complain(const ActionRecord *record, bool is_error, const Text *text) {
    Run *run = record->run;
    Span span = record->action->span;
    if (!is_error && run->diagnostics->hide_warnings)
        return;
    Complaint complaint = {
        is_error, {text_string(text), text->length}, .file = span.file ? span.file->name : ""};
    if (span.file)
        span_position(span, &complaint.line, &complaint.column);
    publish_event(run, (Entry){ENTRY_COMPLAINT, .complaint = &complaint});
}

static void complain_of_failure(const ActionRecord *record, const char *what, const char *why) {
    Text text = {0};
    text_add_printable(&text, what, strlen(what), record->run->out.page.terminal.utf8);
    text_printf(&text, ": %s", why);
    complain(record, true, &text);
    text_free(&text);
}

static void perform_system(const ActionRecord *record) {
    Run *run = record->run;
    if (clock_now() > run->shell_deadline || wait_to_read(run->signal_fd, 0)) {
        run->skipped_commands++;
        return;
    }
    publisher_push(&run->out);
    const char *problem =
        shell_run(shell_arguments(&run->decoder, &run->scratch, record->action, record->arguments),
                  run->signal_fd, &run->message);
    print_message(run, MESSAGE_SYSTEM);
    if (problem)
        complain_of_failure(record, "system() failed", problem);
}

// Without blocking, since the path may come from the traced process and name a FIFO.
static void perform_cat(const ActionRecord *record) {
    Run *run = record->run;
    const char *path = arena_strdup(&run->scratch, format_message(record));
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    run->message.length = 0;
    if (fd >= 0 && (text_read_fd(&run->message, fd, MAX_CAT_BYTES) || run->message.length)) {
        if (run->message.length > MAX_CAT_BYTES)
            run->message.length = MAX_CAT_BYTES;
        print_message(run, MESSAGE_CAT);
    } else {
        const char *why = strerror(errno);
        complain_of_failure(record, arena_printf(&run->scratch, "cannot read %s", path), why);
    }
    if (fd >= 0)
        close(fd);
}

static void perform_join(const ActionRecord *record) {
    Run *run = record->run;
    uint64_t count = amount_argument(record, 0);
    ValueList strings = decode_argument(record, 1).list;
    bool has_more = count > strings.count;
    strings.count = has_more ? strings.count : count;
    text_add_items(&run->message, &strings, record->action->text);
    if (has_more && run->plan->cut_trailer && *run->plan->cut_trailer)
        text_printf(&run->message, "%s%s", record->action->text, run->plan->cut_trailer);
    print_message(run, MESSAGE_JOIN);
}

static uint64_t amount_of(const Value *value) {
    return value->kind == VALUE_INTEGER && value->integer > 0 ? (uint64_t)value->integer : 0;
}

static const EventPlace *decode_place(const ActionRecord *record, size_t index) {
    Run *run = record->run;
    const Value *parts = decode_argument(record, index).list.items;
    return arena_make(&run->scratch, EventPlace, (uint32_t)amount_of(&parts[PLACE_PID]),
                      (uint32_t)amount_of(&parts[PLACE_TID]),
                      plain_text(&run->scratch, &parts[PLACE_COMM]),
                      run->decoder.boot_time + amount_of(&parts[PLACE_END]),
                      parts[PLACE_QUEUE].kind == VALUE_INTEGER, amount_of(&parts[PLACE_QUEUE]));
}

static void perform_trace(const ActionRecord *record) {
    Run *run = record->run;
    QueryState *query = &run->queries.items[record->action->query];
    size_t count = query->trace.columns.count;
    if (query->plan->stack_tests.count &&
        !stack_tests_keep(&query->matches, query->plan,
                          (Value[]){decode_argument(record, count + 1 + query->plan->has_places)}))
        return;
    Value *values = arena_array(&run->scratch, Value, count);
    for (size_t i = 0; i < count; i++) {
        values[i] = decode_argument(record, i + 1);
        stacks_cut_for_query(&values[i]);
    }
    Event event = {&query->trace, run->decoder.boot_time + amount_argument(record, 0), values,
                   query->plan->has_places ? decode_place(record, count + 1) : NULL};
    publish_event(run, (Entry){ENTRY_EVENT, .event = &event});
    query->trace.event_count++;
    query->has_seen_events = true;
}

static void perform_action(const ActionRecord *record) {
    Run *run = record->run;
    const PlanAction *action = record->action;
    switch (action->kind) {
    case ACTION_PRINTF:
        format_message(record);
        print_message(run, MESSAGE_PRINTF);
        break;
    case ACTION_ERRORF:
    case ACTION_WARNF:
        format_message(record);
        complain(record, action->kind == ACTION_ERRORF, &run->message);
        break;
    case ACTION_SYSTEM:
        perform_system(record);
        break;
    case ACTION_CAT:
        perform_cat(record);
        break;
    case ACTION_TIME:
        text_add(&run->message, decode_time(&run->decoder, &run->scratch, action->text,
                                            amount_argument(record, 0)));
        print_message(run, MESSAGE_TIME);
        break;
    case ACTION_JOIN:
        perform_join(record);
        break;
    case ACTION_PRINT:
        publish_event(run, (Entry){ENTRY_VALUE, .value = (Value[]){decode_argument(record, 0)}});
        break;
    case ACTION_TRACE:
        perform_trace(record);
        break;
    case ACTION_FOLLOW:
        target_uprobes_follow(run->probes.target_uprobes, (int)amount_argument(record, 0),
                              (int)amount_argument(record, 1),
                              (FollowReason)amount_argument(record, 2));
        break;
    case ACTION_GROUP_MADE:
        groups_note_made(
            run, amount_argument(record, 0),
            arena_strndup(&run->scratch,
                          (const char *)record->arguments + argument(record, 1)->offset,
                          argument(record, 1)->shape->size));
        break;
    case ACTION_GROUP_STARTED:
        groups_note_started(run, amount_argument(record, 0), amount_argument(record, 1),
                            (int)amount_argument(record, 2));
        break;
    case ACTION_PRINT_MAP:
        results_print_map(run, action);
        break;
    case ACTION_CLEAR:
    case ACTION_ZERO:
        store_reset(&run->stores, action->store,
                    action->kind == ACTION_CLEAR ? STORE_CLEAR : STORE_ZERO);
        break;
    case ACTION_EXIT:
        break;
    }
}

// It only prints, and so can be counted as lost instead.
static bool is_event(ActionKind kind) {
    return kind <= ACTION_TRACE;
}

static bool is_slow(ActionKind kind) {
    return kind == ACTION_SYSTEM || kind == ACTION_CAT || (!is_event(kind) && kind != ACTION_EXIT);
}

void actions_prepare(Run *run) {
    size_t largest = 0;
    vec_each (action, &run->plan->actions)
        largest = action->arguments->size > largest ? action->arguments->size : largest;
    run->padded_record = arena_alloc(run->arena, largest);
    run->deferred_done = arena_array(run->arena, uint64_t, run->plan->actions.count);
}

static bool next_record(Run *run, ActionRecord *record) {
    uint64_t index = 0;
    size_t size = 0;
    const uint8_t *bytes = ring_next(&run->ring, &size);
    if (!bytes)
        return false;
    memcpy(&index, bytes, sizeof index);
    *record = (ActionRecord){run, &run->plan->actions.items[index], bytes + sizeof index};
    size_t given = size - sizeof index, needed = record->action->arguments->size;
    if (given < needed) {
        memcpy(run->padded_record, record->arguments, given);
        memset(run->padded_record + given, 0, needed - given);
        record->arguments = run->padded_record;
    }
    return true;
}

// `number` counts the records of a pass. True at the end of a batch.
static bool perform(const ActionRecord *record, size_t number) {
    Run *run = record->run;
    run->message.length = 0;
    perform_action(record);
    if (run->options->buffering == BUFFER_NONE)
        publisher_push(&run->out);
    if (number % RECORDS_PER_BATCH && !is_slow(record->action->kind))
        return false;
    arena_free(&run->scratch);
    if (sink_backlog(&run->out.sink) >= BACKLOG_WORTH_WRITING)
        publisher_push(&run->out);
    return true;
}

static void end_pass(Run *run) {
    ring_release(&run->ring);
    arena_free(&run->scratch);
}

bool actions_drain(Run *run, uint64_t deadline) {
    bool may_go_on = sink_backlog(&run->out.sink) < BACKLOG_LIMIT;
    ring_begin(&run->ring);
    ActionRecord record;
    for (size_t number = 1; may_go_on && next_record(run, &record); number++)
        if (perform(&record, number))
            may_go_on = sink_backlog(&run->out.sink) < BACKLOG_LIMIT && clock_now() < deadline &&
                        record.action->kind != ACTION_SYSTEM;
    end_pass(run);
    return may_go_on;
}

void actions_drain_all(Run *run) {
    run->keeps_events = true;
    ring_begin(&run->ring);
    ActionRecord record;
    for (size_t number = 1; next_record(run, &record); number++)
        perform(&record, number);
    end_pass(run);
    actions_catch_up(run);
    run->keeps_events = false;
}

void actions_drain_backlog(Run *run) {
    uint64_t time_left = EXIT_TIMEOUT;
    bool is_keeping_up = true;
    if (run->was_signalled)
        run->shell_deadline = clock_now() + EXIT_TIMEOUT;
    ring_begin(&run->ring);
    ActionRecord record;
    for (size_t number = 1; next_record(run, &record); number++) {
        if (is_keeping_up && sink_backlog(&run->out.sink) >= BACKLOG_LIMIT)
            is_keeping_up = publisher_flush_within(&run->out, &time_left);
        if (is_event(record.action->kind) && (!is_keeping_up || run->out.sink.error))
            run->dropped_events++;
        else
            perform(&record, number);
    }
    end_pass(run);
    actions_catch_up(run);
    if (!publisher_flush_within(&run->out, &time_left))
        run->dropped_events += publisher_drop_backlog(&run->out);
    run->shell_deadline = NEVER;
}

void actions_catch_up(Run *run) {
    for (size_t i = 0; i < run->plan->actions.count; i++) {
        const PlanAction *action = &run->plan->actions.items[i];
        if (action->deferred_counter == NONE)
            continue;
        uint64_t owed = run_counter(run, action->deferred_counter) - run->deferred_done[i];
        if (!owed)
            continue;
        run->deferred_done[i] += owed;
        perform(&(ActionRecord){run, action, NULL}, 0);
        // Clearing once does for many times, but printing once does not.
        if (action->kind == ACTION_PRINT_MAP && !action->then_clear && !action->then_zero)
            run->dropped_events += owed - 1;
    }
}
