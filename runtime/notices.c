// What a run tells its user on standard error, short of a warning.
#include <inttypes.h>
#include <string.h>

#include "host/kernel/own_container.h"
#include "runtime/run_state.h"

enum { MAX_SUBJECTS_NAMED = 4 };

static const char HELP[] = "  = help: ";

static void say(Run *run, const char *label, const char *words) {
    if (run->options->is_quiet)
        return;
    text_add(&run->out.sink.text, label);
    text_add_printable(&run->out.sink.text, words, strlen(words), run->out.page.terminal.utf8);
    text_add_char(&run->out.sink.text, '\n');
    sink_commit(&run->out.sink, STREAM_ERRORS, false);
}

void notices_say(Run *run, const char *note) {
    say(run, "note: ", note);
}

static void add_subjects(Text *line, const Strings *subjects) {
    size_t named = subjects->count > MAX_SUBJECTS_NAMED ? MAX_SUBJECTS_NAMED - 1 : subjects->count;
    for (size_t i = 0; i < named; i++) {
        text_add(line, i == 0 ? " " : i + 1 == subjects->count ? " and " : ", ");
        text_add(line, subjects->items[i]);
    }
    if (named < subjects->count)
        text_printf(line, " and %zu more", subjects->count - named);
}

static void add_scope(Text *line, const Run *run) {
    const RunOptions *options = run->options;
    const Target *target = &options->target;
    if (target_confines(target) && !run->plan->only_counters)
        text_printf(line, " in %s", target->description);
    else if (target->kind != TARGET_NONE && !run->plan->only_counters)
        text_add(line, " on the whole system");
    if (run->duration) {
        text_add(line, " for ");
        text_add_exact(line, run->duration, UNIT_DURATION);
    } else if (options->process && target->kind == TARGET_SET) {
        text_printf(line, " until %s",
                    target->command_pid
                        ? arena_printf(run->arena, "%s exits", options->process->name)
                        : "they have all exited");
    } else if (options->process) {
        text_printf(line, " until %s exits",
                    target_confines(target) && !run->plan->only_counters ? "it"
                                                                         : target->description);
    }
}

void notices_announce(Run *run) {
    const Plan *plan = run->plan;
    const RunOptions *options = run->options;
    Text line = {0};
    if (plan->queries.count) {
        text_add(&line, plan->subjects.count ? "Tracing" : "Reading counters");
        add_subjects(&line, &plan->subjects);
        add_scope(&line, run);
    } else {
        size_t refused = run->probes.refused_count;
        size_t count = plan->probe_count > refused ? plan->probe_count - refused : 1;
        text_printf(&line, "Attached %zu probe%s", count, count == 1 ? "" : "s");
    }
    if (!plan->only_begin_and_end)
        text_add(&line, ". Press Ctrl-C to stop.");
    say(run, "", line.bytes);
    text_free(&line);
    for (size_t i = 0; target_confines(&options->target) && i < plan->target_notes.count; i++)
        say(run, "note: ", plan->target_notes.items[i]);
}

void notices_explain_silence(Run *run) {
    const Target *target = &run->options->target;
    // A run that ended before it began, or that lost what it saw, has its reason already.
    if (run->stopped == run->started || run->dropped_events)
        return;
    vec_each (state, &run->queries) {
        const PlanQuery *query = state->plan;
        if (state->has_seen_events || query->resources ||
            stack_tests_notes(&state->matches, run->arena, query).count)
            continue;
        say(run, "note: ", arena_printf(run->arena, "no events for `%s`", query->text));
        if (query->filter)
            say(run, HELP,
                arena_printf(run->arena, "the filter `where %s` may match nothing; try without it",
                             query->filter));
        if (target_confines(target))
            say(run, HELP,
                arena_printf(run->arena, "only %s %s traced; -a sees the whole system",
                             target->description,
                             target->pids.count + target->groups.count > 1 ? "were" : "was"));
        if (query->quiet_hint)
            say(run, HELP, query->quiet_hint);
        else if (!query->filter && !target_confines(target))
            say(run, HELP,
                arena_printf(run->arena, "%s was quiet; trace for longer, or while the work runs",
                             query->subject));
    }
}

void notices_explain_stacks(Run *run) {
    if (symbols_kernel_was_hidden(run->decoder.symbols))
        say(run, "note: ",
            "showing kernel function names needs CAP_SYSLOG, and kernel.kptr_restrict below 2");
    if (symbols_kernel_was_hidden(run->decoder.symbols) && is_in_container())
        say(run, HELP, container_advice(NEEDS_SYSLOG, NULL));
    Strings unread = symbols_notes(run->decoder.symbols);
    vec_each (note, &unread)
        say(run, "note: ", *note);
    if (run->plan->compares_stacks && unwinder_copy_count(run->decoder.unwinder))
        say(run, "note: ",
            "some stacks passed through code that was not read before the run, so equal ones may "
            "have compared unequal; totals by stack are exact");
    vec_each (state, &run->queries) {
        Strings notes = stack_tests_notes(&state->matches, run->arena, state->plan);
        vec_each (note, &notes)
            say(run, "note: ", *note);
    }
    Strings problems = unwinder_problems(run->decoder.unwinder);
    vec_each (problem, &problems)
        say(run, "note: ", *problem);
    if (run->decoder.native_only_stacks)
        say(run, "note: ",
            "some stacks show an interpreter's own functions, since its frames could not be read");
    uint64_t count = run->decoder.truncated_stacks;
    if (!count)
        return;
    say(run, "note: ",
        arena_printf(run->arena, "%" PRIu64 " %s " TRUNCATED_FRAME ": %s outer callers are missing",
                     count, count == 1 ? "stack is" : "stacks are", count == 1 ? "its" : "their"));
}
