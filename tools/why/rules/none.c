// What is said when there is no cause: where the time goes.
#include "tools/why/rules.h"

enum { MAX_CALLS_NAMED = 4, FEWEST_SAMPLES = 20 };

static void add_busiest_code(RuleContext *context) {
    const StepResult *periods = &context->snapshot->step_results[STEP_PERIODS];
    StepRows samples = {0};
    vec_each (span, &periods->spans) {
        const Process *process = process_table_find(&context->snapshot->processes, span->pid);
        if (*span->on || !context->delays || !is_in_scope(context->snapshot, process))
            continue;
        StepRow sample = empty_row();
        sample.place = index_stack(context->delays->index, span)->function;
        sample.count = 1;
        vec_push(context->arena, &samples, sample);
    }
    StepRows functions = rows_group(context->arena, &samples, BY_PLACE);
    if (samples.count >= FEWEST_SAMPLES && *functions.items[0].place)
        add_evidence(
            context, command_on_target(context, "profile: count() by stack top 3"),
            "when it runs, %s of the time is in %s",
            figure(context, "share", functions.items[0].count / (double)samples.count, UNIT_SHARE),
            functions.items[0].place);
}

// So that a healthy service can be told from one that had no traffic.
static void add_requests(RuleContext *context) {
    double count = 0, longest = 0;
    table_each (entry, &context->delays->index->processes) {
        const ProcessLog *log = entry->value;
        const Process *process = process_table_find(&context->snapshot->processes, log->pid);
        if (!process || !process->is_target)
            continue;
        count += (double)log->served_count;
        vec_each (served, &log->served)
            longest = fmax(longest, (*served)->is_unfinished ? 0 : (double)span_length(*served));
    }
    if (!count)
        return;
    const char *answered = figure(context, "requests", count, UNIT_NONE);
    add_evidence(context,
                 command_on_target(context,
                                   "tcp.reply: count(), p99(latency), max(latency) by lport "
                                   "where role == \"server\""),
                 "it answered about %s requests%s", answered,
                 longest ? arena_printf(context->arena, ", and the slowest took %s",
                                        figure(context, "longest", longest, UNIT_DURATION))
                         : "");
}

void check_none(RuleContext *context) {
    const Snapshot *snapshot = context->snapshot;
    report_cause(context, 0, 0, NULL, "found nothing %s",
                 has_target(snapshot)
                     ? arena_printf(context->arena, "that slows %s", snapshot->target->description)
                     : "wrong with this machine");
    double cpu = 0;
    vec_each (process, &snapshot->processes.all)
        if (is_in_scope(snapshot, *process))
            cpu += process_cpu(&snapshot->processes, *process);
    add_evidence(context, command_of_cpu_time(context), "%s %s of a CPU",
                 has_target(snapshot) ? "it uses" : "processes use",
                 figure(context, "cpu", cpu, UNIT_SHARE));
    if (context->delays && context->delays->long_polls >= 1.0 / 2)
        add_evidence(
            context,
            command_on_target(context, "offcpu: max(latency) by comm, on, object where owed top 5"),
            "%s of its requests wait for a server that is idle, as long polls do",
            figure(context, "long_polls", round(context->delays->long_polls), UNIT_NONE));
    if (context->delays)
        add_requests(context);
    add_busiest_code(context);
    StepRows calls = rows_group(context->arena, snapshot->step_results[STEP_WAITS].rows, BY_CALL);
    double all = rows_total(context->arena, &calls).threads;
    Text named = {0};
    for (size_t i = 0; has_target(snapshot) && i < calls.count && i < MAX_CALLS_NAMED; i++)
        if (calls.items[i].threads >= all / 100)
            text_printf(&named, "%s%s (%s)", i ? ", " : "",
                        *calls.items[i].call ? calls.items[i].call : "page faults",
                        amount(context, calls.items[i].threads / all, UNIT_SHARE));
    if (named.length)
        add_evidence(context, command_of_step(context, STEP_WAITS, 0),
                     "when its threads are blocked, it is in %s", named.bytes);
    text_free(&named);
}
