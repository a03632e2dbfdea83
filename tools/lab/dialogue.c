// What the student can type.
#include <stdlib.h>
#include <string.h>

#include "tools/lab/session.h"

#define SPACES " \t\r"

enum { LONGEST_STEP_SECONDS = 600, VERIFICATIONS = 3 };

static void offer_step(Session *session) {
    say(session, INK_PLAIN, "", "Press Enter to run step %zu of %zu:", session->next_step + 1,
        lesson_step_count(session->told));
    say_command(session,
                step_command(session, &session->told->steps[session->next_step], STEP_SECONDS));
}

static void take_step(Session *session, char *words) {
    char *end = words;
    long seconds = *words ? strtol(words, &end, 10) : STEP_SECONDS;
    if (seconds < 1 || seconds > LONGEST_STEP_SECONDS || (*end && !equal(end, "s"))) {
        say(session, INK_PLAIN, "", "A step takes from 1 to %d seconds, as in `step 10`.",
            LONGEST_STEP_SECONDS);
        return;
    }
    const LessonStep *step = &session->told->steps[session->next_step];
    step_run(session, step, (unsigned)seconds);
    if (session->ending)
        return;
    say_gap(session);
    say(session, INK_PLAIN,
        session->workload.board->is_faulty ? "Look:    " : "Before the fix: ", "%s", step->reading);
    if (!step->query && equal(step->subcommand, "use"))
        say(session, INK_FAINT, "         ",
            "This step sees the whole machine, so whatever else is running shows in it too.");
    say_gap(session);
    session->next_step = (session->next_step + 1) % lesson_step_count(session->told);
    if (session->next_step)
        offer_step(session);
    else
        say(session, INK_PLAIN, "", "Those are all the steps, and Enter starts them again.%s",
            session->is_solved ? "" : " Give your `answer CAUSE SERVICE`, or ask for a `hint`.");
}

static void give_hint(Session *session, char *words) {
    (void)words;
    if (session->hints_given < HINT_COUNT)
        say(session, INK_PLAIN, "Hint:    ", "%s", session->lesson->hints[session->hints_given++]);
    else
        say(session, INK_PLAIN, "", "There are no more hints. `reveal` gives the answer.");
}

static void show_workload(Session *session, char *words) {
    (void)words;
    const Workload *workload = &session->workload;
    const char *group = workload->groups.path;
    page_add_words(&session->page, INK_FAINT,
                   group ? "  service         pid   port  cgroup" : "  service         pid   port");
    for (Service service = 0; service < SERVICE_COUNT; service++) {
        text_printf(&session->spoken, "\n  %-10s %8d  %5u", service_names[service],
                    workload->services[service].pid, workload->services[service].port);
        if (group)
            text_printf(&session->spoken, "  %s/%s", group, service_names[service]);
    }
    say_gap(session);
}

static void explain(Session *session) {
    session->is_solved = true;
    say(session, INK_PLAIN, "", "%s", session->lesson->explanation);
    if (!session->workload.board->is_faulty)
        return;
    say_gap(session);
    say(session, INK_PLAIN, "",
        "For a baseline, run a query with `--save before.json` in another terminal now. Then type "
        "`fix`.");
}

static void take_answer(Session *session, char *words) {
    if (answer_check(session, words))
        explain(session);
}

static void reveal(Session *session, char *words) {
    (void)words;
    say(session, INK_HEADING, "", "The cause is %s, and the culprit is %s.", session->lesson->cause,
        service_names[session->lesson->culprit]);
    explain(session);
}

static void measure(Session *session, char *words) {
    (void)words;
    Measurement measurement;
    if (goal_measure(session, &measurement))
        goal_report(session, &measurement);
}

static bool set_fault(Session *session, bool is_faulty) {
    if (!workload_set_fault(&session->workload, is_faulty, session->diagnostics))
        session->ending = "The shop has broken down.";
    session->next_step = 0;
    return !session->ending;
}

static void apply_fix(Session *session, char *words) {
    (void)words;
    if (!session->is_solved) {
        say(session, INK_PLAIN, "",
            "A fix before a cause is a guess. Give your `answer` first, or `reveal` it.");
        return;
    }
    if (!set_fault(session, false))
        return;
    say(session, INK_PLAIN, "Fix:     ", "%s", session->lesson->fix);
    say(session, INK_PLAIN, "Goal:    ", "%s", goal_text(session));
    // A backlog may still be draining, and other programs share the machine. Every try is shown.
    Measurement measurement;
    for (int tries = 0; tries < VERIFICATIONS && goal_measure(session, &measurement); tries++) {
        session->has_missed_goal = !goal_report(session, &measurement);
        if (!session->has_missed_goal)
            break;
    }
    if (session->ending)
        return;
    say_gap(session);
    say(session, INK_PLAIN, "", "%s",
        session->has_missed_goal
            ? "Something else is slowing the shop. `useq use` may tell what; then `fix` again."
            : "The shop is still running, so repeat your queries, or press Enter for the steps, "
              "and see what changed. `undo` brings the fault back, and `quit` ends the lesson.");
}

static void undo_fix(Session *session, char *words) {
    if (!set_fault(session, true))
        return;
    say(session, INK_PLAIN, "", "The fault is on.");
    measure(session, words);
}

static void quit(Session *session, char *words) {
    (void)words;
    session->ending = "Goodbye.";
}

static void show_help(Session *session, char *words);

static const struct {
    const char *name, *arguments, *help;
    void (*run)(Session *session, char *words);
    const char *alias;
} verbs[] = {
    {"step", "[SECONDS]", "run the next step; Enter alone does too", .run = take_step},
    {"hint", "", "each one gives more away", .run = give_hint},
    {"shop", "", "the services, with their pids and ports", .run = show_workload},
    {"measure", "", "the shop's latency now, by its own clock", .run = measure},
    {"answer", "CAUSE SERVICE", "say what is wrong, and who is to blame", .run = take_answer},
    {"reveal", "", "give up, and be told", .run = reveal},
    {"fix", "", "apply the fix, and verify it against the goal", .run = apply_fix},
    {"undo", "", "bring the fault back", .run = undo_fix},
    {"help", "", "this list, and the names of the causes", .run = show_help, "?"},
    {"quit", "", "end the lesson, as Ctrl-C does", .run = quit, "exit"},
};

static void show_help(Session *session, char *words) {
    (void)words;
    for (size_t i = 0; i < COUNT_OF(verbs); i++) {
        const char *usage =
            arena_printf(session->arena, "%s %s", verbs[i].name, verbs[i].arguments);
        say(session, INK_PLAIN, arena_printf(session->arena, "  %-22s", usage), "%s",
            verbs[i].help);
    }
    say_gap(session);
    answer_list_causes(session);
}

static void obey(Session *session, char *line) {
    char *rest = line + strspn(line, SPACES);
    const char *name = *rest ? strsep(&rest, SPACES) : verbs[0].name;
    char *words = arena_strdup(session->arena, rest ? rest + strspn(rest, SPACES) : "");
    for (size_t end = strlen(words); end && strchr(SPACES, words[end - 1]); end--)
        words[end - 1] = '\0';
    Suggestion suggestion = {.word = name};
    for (size_t i = 0; i < COUNT_OF(verbs); i++) {
        if (strcasecmp(name, verbs[i].name) == 0 ||
            (verbs[i].alias && equal(name, verbs[i].alias))) {
            verbs[i].run(session, words);
            return;
        }
        suggestion_offer(&suggestion, verbs[i].name);
    }
    if (equal(name, "useq") || equal(name, "sudo"))
        say(session, INK_PLAIN, "", "This is not a shell: run that in another terminal.");
    else if (suggestion.best)
        say(session, INK_PLAIN, "", "Did you mean `%s`?", suggestion.best);
    else if (answer_is_cause(name))
        say(session, INK_PLAIN, "", "To answer, type `answer CAUSE SERVICE`.");
    else
        say(session, INK_PLAIN, "", "There is no `%.40s`. `help` lists what you can type.", name);
}

void dialogue_introduce(Session *session, const Measurement *faulty) {
    const char *group = session->workload.groups.path;
    say_gap(session);
    say(session, INK_PLAIN, "Symptom: ", "%s", session->told->symptom);
    say(session, INK_PLAIN, "Goal:    ", "%s", goal_text(session));
    goal_report(session, faulty);
    say_gap(session);
    show_workload(session, NULL);
    say_gap(session);
    Text lifetime = {0};
    if (session->lifetime % MINUTE)
        text_add_exact(&lifetime, session->lifetime, UNIT_DURATION);
    else
        text_printf(&lifetime, "%llum", session->lifetime / MINUTE);
    say(session, INK_PLAIN, "",
        "Find the cause, and the service to blame. Trace the shop from another terminal, with %s, "
        "or go step by step here. Type `hint`, `answer CAUSE SERVICE` or `help`. The lesson stops "
        "by itself after %s.",
        group ? arena_printf(session->arena, "`--cgroup %s`", group) : "`-p PID` or no target",
        text_finish(&lifetime, session->arena));
    say_gap(session);
    offer_step(session);
}

void dialogue_run(Session *session) {
    while (!session->ending) {
        char *line = console_read_line(session);
        if (line)
            obey(session, line);
    }
}
