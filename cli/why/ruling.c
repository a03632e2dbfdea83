#include "cli/why/ruling.h"

#include <string.h>

#include "runtime/clock.h"

enum { MOST_SUSPECTS = 16 };

const Lines *recall(const Ruling *ruling, StepKind step) {
    const Answer *answer = &ruling->facts->answers[step];
    return answer->seconds > 0 ? answer->lines : NULL;
}

const Lines *consult(Ruling *ruling, StepKind step, int suspect) {
    Request *request = &ruling->requests[step];
    request->is_wanted = true;
    if (suspect && request->suspects.count < MOST_SUSPECTS)
        vec_push(ruling->arena, &request->suspects, suspect);
    return recall(ruling, step);
}

static const char *command(const Ruling *ruling, const char *flags, const char *query) {
    return arena_printf(ruling->arena, "useq -d 5s%s -e %s", flags,
                        shell_quote(ruling->arena, query));
}

const char *command_on_target(const Ruling *ruling, const char *query) {
    return command(ruling, ruling->facts->target_flags, query);
}

// A command has to be started again for there to be anything to see.
const char *command_on_machine(const Ruling *ruling, const char *query) {
    const Facts *facts = ruling->facts;
    return command(ruling,
                   facts->target->kind == TARGET_COMMAND
                       ? arena_printf(ruling->arena, " -a%s", facts->target_flags)
                       : "",
                   query);
}

const char *command_of_step(const Ruling *ruling, StepKind step, int pid) {
    const Facts *facts = ruling->facts;
    const char *query = facts->answers[step].queries[0];
    if (!query)
        return NULL;
    if (steps[step].sees_neighbours)
        return command_on_machine(ruling, query);
    // -p leaves out the children that a process already has.
    const Subject *subject = census_find(&facts->census, pid);
    bool names_pid = facts->target->kind == TARGET_PROCESS ||
                     (!has_target(facts) && steps[step].is_for_suspects);
    return names_pid && subject && subject->is_present
               ? command(ruling, arena_printf(ruling->arena, " -p %d", pid), query)
               : command_on_target(ruling, query);
}

const char *command_of_counters(const Ruling *ruling, Resource resource) {
    if (resource == ALL_COUNTERS)
        return "useq use -d 5s";
    return command_on_machine(ruling,
                              arena_printf(ruling->arena, "%s: use()", resource_name(resource)));
}

const char *amount(const Ruling *ruling, double value, Unit unit) {
    Text text = {0};
    if (isfinite(value))
        text_add_rounded(&text, value, unit);
    else
        text_add(&text, "unknown");
    return text_finish(&text, ruling->arena);
}

const char *figure(Ruling *ruling, const char *name, double value, Unit unit) {
    vec_push(ruling->arena, &ruling->figures, (Reading){name, unit, value});
    return amount(ruling, value, unit);
}

const char *figure_of_time(Ruling *ruling, const char *name, double threads) {
    const char *share = figure(ruling, name, threads, UNIT_SHARE);
    return threads < 1.05 ? arena_printf(ruling->arena, "%s of the time",
                                         threads > 1 ? amount(ruling, 1, UNIT_SHARE) : share)
                          : arena_printf(ruling->arena, "%.1f threads' time", threads);
}

static const char *comm_of(const Ruling *ruling, int pid, const char *comm) {
    const Subject *subject = census_find(&ruling->facts->census, pid);
    return subject && *subject->comm ? subject->comm : comm && *comm ? comm : "a process";
}

const char *name_of(const Ruling *ruling, int pid, const char *comm) {
    return pid ? arena_printf(ruling->arena, "%s (PID %d)", comm_of(ruling, pid, comm), pid)
               : "the kernel";
}

const char *whoever(const Ruling *ruling) {
    return has_target(ruling->facts) ? "the target" : "any process";
}

static Evidence evidence(Ruling *ruling, const char *command, const char *format,
                         va_list arguments) {
    Evidence made = {.text = arena_vprintf(ruling->arena, format, arguments),
                     .query = command,
                     .readings = ruling->figures};
    ruling->figures = (Readings){0};
    return made;
}

void accuse(Ruling *ruling, double severity, int pid, const char *comm, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    ruling->finding.summary = evidence(ruling, NULL, format, arguments).text;
    va_end(arguments);
    ruling->severity = severity == SEVERITY_OF_FAILURE ? severity : fmin(severity, 1);
    ruling->finding.pid = pid;
    ruling->finding.comm = pid ? comm_of(ruling, pid, comm) : NULL;
    const Subject *subject = census_find(&ruling->facts->census, pid);
    add_culprit(ruling, "cgroup", subject ? subject_cgroup(ruling->arena, subject) : NULL);
}

void add_culprit(Ruling *ruling, const char *name, const char *value) {
    if (!value || !*value)
        return;
    vec_each (detail, &ruling->finding.culprit) {
        if (equal(detail->name, name)) {
            detail->value = value;
            return;
        }
    }
    vec_push(ruling->arena, &ruling->finding.culprit, (Detail){name, value});
}

void testify(Ruling *ruling, const char *command, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vec_push(ruling->arena, &ruling->finding.evidence,
             evidence(ruling, command, format, arguments));
    va_end(arguments);
}

void acquit(Ruling *ruling, const char *command, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    ruling->acquittal = evidence(ruling, command, format, arguments);
    va_end(arguments);
}

void show_histogram(Ruling *ruling, StepKind step, const Line *line, const char *format, ...) {
    static const Formula histogram = {
        FORMULA_MEASURE, .measure = {MEASURE_HIST, .fine_accumulator = NONE,
                                     .unit = {.nanoseconds = 1}, .text = "hist(latency)"}};
    static const PlanColumn column = {
        .name = "hist(latency)", .unit = {.nanoseconds = 1}, .formula = &histogram};
    if (!line->latency.count)
        return;
    const Answer *answer = &ruling->facts->answers[step];
    va_list arguments;
    va_start(arguments, format);
    Result result = {.id = ruling->histograms.count,
                     .query = arena_vprintf(ruling->arena, format, arguments),
                     .columns = &column,
                     .column_count = 1,
                     .tally_count = 1,
                     .start = answer->start,
                     .duration = (uint64_t)(answer->seconds * NANOSECONDS_PER_SECOND)};
    va_end(arguments);
    vec_push(ruling->arena, &result.rows,
             (Row){.key = {.kind = VALUE_TUPLE},
                   .updates = line->latency.count,
                   .tallies = arena_copy(ruling->arena, &line->latency, sizeof(Tally))});
    result_evaluate(ruling->arena, &result);
    vec_push(ruling->arena, &ruling->histograms, result);
}

// With a target, a neighbour's code is not looked into.
static const Lines *consult_stacks(Ruling *ruling, StepKind step, int pid) {
    return is_in_question(ruling->facts, census_find(&ruling->facts->census, pid))
               ? consult(ruling, step, pid)
               : NULL;
}

void add_running_stack(Ruling *ruling, int pid, int tid) {
    const Lines *profile = consult_stacks(ruling, STEP_PROFILE, pid);
    if (!profile)
        return;
    LINES_WHERE(own, ruling->arena, profile,
                line->pid == pid && (!tid || line->tid == tid) && line->stack.count);
    // Stacks that differ only above their innermost function are one answer.
    vec_each (line, &own)
        line->place = vec_last(&line->stack);
    if (!own.count)
        return;
    Line top = lines_group(ruling->arena, &own, BY_PLACE).items[0];
    double samples = lines_total(ruling->arena, &own).count;
    ruling->finding.stack = top.stack;
    testify(ruling, command_of_step(ruling, STEP_PROFILE, pid), "%s of %s samples were in %s",
            figure(ruling, "share", top.count / samples, UNIT_SHARE),
            figure(ruling, "samples", samples, UNIT_NONE), top.place);
}

void add_blocked_stack(Ruling *ruling, int pid, const char *call) {
    const Lines *blocked = consult_stacks(ruling, STEP_BLOCKED, pid);
    if (!blocked)
        return;
    LINES_WHERE(own, ruling->arena, blocked, line->pid == pid && equal(line->call, call));
    if (!own.count)
        return;
    ruling->finding.stack = own.items[0].stack;
    testify(ruling, command_of_step(ruling, STEP_BLOCKED, pid),
            "it was blocked at the stack shown for %s",
            figure_of_time(ruling, "blocked", own.items[0].threads));
}

bool is_one_of(const char *word, const char *const *words) {
    while (*words && !equal(word, *words))
        words++;
    return *words != NULL;
}
