#include "tools/why/rule_context.h"

#include <string.h>

#include "host/kernel/clock.h"

enum { MAX_SUSPECTS = 16 };

const StepRows *rows_if_run(const RuleContext *context, StepKind step) {
    const StepResult *step_result = &context->snapshot->step_results[step];
    return step_result->seconds > 0 ? step_result->rows : NULL;
}

const StepRows *request_step(RuleContext *context, StepKind step, int suspect) {
    StepRequest *request = &context->requests[step];
    request->is_wanted = true;
    if (suspect && request->suspects.count < MAX_SUSPECTS)
        vec_push(context->arena, &request->suspects, suspect);
    return rows_if_run(context, step);
}

const Lookup *look_up(const RuleContext *context, LookupKind kind, uint64_t id) {
    LookupKey key = {kind, id};
    Lookup *lookup = table_find(&context->snapshot->lookups, &key, sizeof key);
    lookup = lookup ? lookup : table_find(context->missing_lookups, &key, sizeof key);
    if (!lookup) {
        lookup = arena_new(context->arena, Lookup);
        lookup->key = key;
        *table_slot(context->arena, context->missing_lookups, &lookup->key, sizeof key) = lookup;
    }
    return lookup;
}

static const char *command(const RuleContext *context, const char *flags, const char *query) {
    return arena_printf(context->arena, "useq -d 5s%s -e %s", flags,
                        shell_quote(context->arena, query));
}

const char *command_on_target(const RuleContext *context, const char *query) {
    return command(context, context->snapshot->target_flags, query);
}

// A command has to be started again for there to be anything to see.
const char *command_on_machine(const RuleContext *context, const char *query) {
    const Snapshot *snapshot = context->snapshot;
    return command(context,
                   snapshot->target->command_path
                       ? arena_printf(context->arena, " -a%s", snapshot->target_flags)
                       : "",
                   query);
}

// What comes and goes may take as long to show again as it took here.
const char *command_on_process(const RuleContext *context, const Process *process,
                               const char *query) {
    const Snapshot *snapshot = context->snapshot;
    bool stays = process && process->is_present &&
                 !(process->is_target && snapshot->target->kind == TARGET_COMMAND);
    return arena_printf(context->arena, "useq -d 10s%s -e %s",
                        stays ? arena_printf(context->arena, " -p %d", process->pid)
                              : snapshot->target_flags,
                        shell_quote(context->arena, query));
}

const char *command_of_step(const RuleContext *context, StepKind step, int pid) {
    const Snapshot *snapshot = context->snapshot;
    const char *query = snapshot->step_results[step].queries[0];
    if (!query)
        return NULL;
    if (steps[step].sees_neighbours)
        return command_on_machine(context, query);
    // -p leaves out the children that a process already has.
    const Process *process = process_table_find(&snapshot->processes, pid);
    bool names_pid = snapshot->target->kind == TARGET_PROCESS ||
                     (!has_target(snapshot) && steps[step].is_for_suspects);
    return names_pid && process && process->is_present
               ? command(context, arena_printf(context->arena, " -p %d", pid), query)
               : command_on_target(context, query);
}

const char *command_of_counters(const RuleContext *context, Resource resource) {
    if (resource == ALL_COUNTERS)
        return "useq use -d 5s";
    return command_on_machine(context,
                              arena_printf(context->arena, "%s: use()", resource_name(resource)));
}

const char *amount(const RuleContext *context, double value, Unit unit) {
    Text text = {0};
    if (isfinite(value))
        text_add_rounded(&text, value, unit);
    else
        text_add(&text, "unknown");
    return text_finish(&text, context->arena);
}

const char *figure(RuleContext *context, const char *name, double value, Unit unit) {
    vec_push(context->arena, &context->figures, (Reading){name, unit, value});
    return amount(context, value, unit);
}

const char *figure_of_time(RuleContext *context, const char *name, double threads) {
    const char *share = figure(context, name, threads, UNIT_SHARE);
    return threads < 1.05 ? arena_printf(context->arena, "%s of the time",
                                         threads > 1 ? amount(context, 1, UNIT_SHARE) : share)
                          : arena_printf(context->arena, "%.1f threads' time", threads);
}

const char *comm_of(const RuleContext *context, int pid, const char *comm) {
    const Process *process = process_table_find(&context->snapshot->processes, pid);
    return process && *process->comm ? process->comm : comm && *comm ? comm : "a process";
}

const char *name_of(const RuleContext *context, int pid, const char *comm) {
    return pid ? arena_printf(context->arena, "%s (PID %d)", comm_of(context, pid, comm), pid)
               : "the kernel";
}

const char *name_of_peer(const RuleContext *context, const char *address, int port) {
    return arena_printf(context->arena, strchr(address, ':') ? "[%s]:%d" : "%s:%d", address, port);
}

const char *scope_name(const RuleContext *context) {
    return has_target(context->snapshot) ? "the target" : "any process";
}

static Evidence evidence(RuleContext *context, const char *command, const char *format,
                         va_list arguments) {
    Evidence made = {.text = arena_vprintf(context->arena, format, arguments),
                     .query = command,
                     .readings = context->figures};
    context->figures = (Readings){0};
    return made;
}

void report_cause(RuleContext *context, double severity, int pid, const char *comm,
                  const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    context->finding.summary = evidence(context, NULL, format, arguments).text;
    va_end(arguments);
    context->severity = severity;
    context->finding.pid = pid;
    context->finding.comm = pid ? comm_of(context, pid, comm) : NULL;
    const Process *process = process_table_find(&context->snapshot->processes, pid);
    add_culprit(context, "cgroup", process ? process_cgroup(context->arena, process) : NULL);
}

void add_culprit(RuleContext *context, const char *name, const char *value) {
    if (!value || !*value)
        return;
    vec_each (detail, &context->finding.culprit) {
        if (equal(detail->name, name)) {
            detail->value = value;
            return;
        }
    }
    vec_push(context->arena, &context->finding.culprit, (Detail){name, value});
}

void add_evidence(RuleContext *context, const char *command, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vec_push(context->arena, &context->finding.evidence,
             evidence(context, command, format, arguments));
    va_end(arguments);
}

void rule_out(RuleContext *context, const char *command, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    context->ruled_out = evidence(context, command, format, arguments);
    va_end(arguments);
}

void note_closeness(RuleContext *context, double figure, double reported_from) {
    context->is_near_miss |= 2 * figure >= reported_from;
}

void near_miss(RuleContext *context, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    context->ruled_out = evidence(context, NULL, format, arguments);
    va_end(arguments);
    context->is_near_miss = true;
}

void show_histogram(RuleContext *context, StepKind step, const StepRow *row, const char *format,
                    ...) {
    static const Formula histogram = {
        FORMULA_MEASURE, .measure = {MEASURE_HIST, .fine_accumulator = NONE,
                                     .unit = {.nanoseconds = 1}, .text = "hist(latency)"}};
    static const PlanColumn column = {
        .name = "hist(latency)", .unit = {.nanoseconds = 1}, .formula = &histogram};
    if (!row->latency.count)
        return;
    const StepResult *step_result = &context->snapshot->step_results[step];
    va_list arguments;
    va_start(arguments, format);
    Result result = {.id = context->histograms.count,
                     .query = arena_vprintf(context->arena, format, arguments),
                     .columns = &column,
                     .column_count = 1,
                     .tally_count = 1,
                     .start = step_result->start,
                     .duration = (uint64_t)(step_result->seconds * NANOSECONDS_PER_SECOND)};
    va_end(arguments);
    vec_push(context->arena, &result.rows,
             (Row){.key = {.kind = VALUE_TUPLE},
                   .updates = row->latency.count,
                   .tallies = arena_copy(context->arena, &row->latency, sizeof(Tally))});
    result_evaluate(context->arena, &result);
    vec_push(context->arena, &context->histograms, result);
}

void show_stack(RuleContext *context, const StepRow *row) {
    context->finding.stack = row->stack;
    context->finding.inlined = row->inlined;
}

// With a target, a neighbour's code is not looked into.
static const StepRows *request_stacks(RuleContext *context, StepKind step, int pid) {
    return is_in_scope(context->snapshot, process_table_find(&context->snapshot->processes, pid))
               ? request_step(context, step, pid)
               : NULL;
}

void add_running_stack(RuleContext *context, int pid, int tid) {
    const StepRows *profile = request_stacks(context, STEP_PROFILE, pid);
    if (!profile)
        return;
    ROWS_WHERE(own, context->arena, profile,
               row->pid == pid && (!tid || row->tid == tid) && row->stack.count);
    // Stacks that differ only above their innermost function are one answer.
    vec_each (row, &own)
        row->place = vec_last(&row->stack);
    if (!own.count)
        return;
    StepRow top = rows_group(context->arena, &own, BY_PLACE).items[0];
    double samples = rows_total(context->arena, &own).count;
    show_stack(context, &top);
    add_evidence(context, command_of_step(context, STEP_PROFILE, pid),
                 "%s of %s samples were in %s",
                 figure(context, "share", top.count / samples, UNIT_SHARE),
                 figure(context, "samples", samples, UNIT_NONE), top.place);
}

void add_blocked_stack(RuleContext *context, int pid, const char *call) {
    const StepRows *blocked = request_stacks(context, STEP_BLOCKED, pid);
    if (!blocked)
        return;
    ROWS_WHERE(own, context->arena, blocked, row->pid == pid && equal(row->call, call));
    if (!own.count)
        return;
    show_stack(context, &own.items[0]);
    add_evidence(context, command_of_step(context, STEP_BLOCKED, pid),
                 "it was blocked at the stack shown for %s",
                 figure_of_time(context, "blocked", own.items[0].threads));
}

bool is_one_of(const char *word, const char *const *words) {
    while (*words && !equal(word, *words))
        words++;
    return *words != NULL;
}

bool is_sync_call(const char *call) {
    return equals_one_of(call, "fsync", "fdatasync", "sync_file_range", "msync", "syncfs", "sync");
}
