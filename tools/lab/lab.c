#include "tools/lab/lab.h"

#include <unistd.h>

#include "host/kernel/clock.h"
#include "results/model/table.h"
#include "tools/lab/session.h"

#define USUAL_LIFETIME (30 * MINUTE)

enum { STATUS_MISSED_GOAL = 2 };

static void add_lesson(Arena *arena, ResultTable *table, const Lesson *lesson) {
    const char *privilege = workload_needs_root(&lesson->spec) ? "root" : "any user";
    table_add_cells(arena, table, string_value(lesson->name), string_value(privilege),
                    string_value(lesson->summary));
}

static void list_lessons(const LabOptions *options, Diagnostics *diagnostics) {
    uint64_t start = clock_now();
    ResultTable table = {.name = "lessons",
                         .title = "Lessons",
                         .guide = "Each runs a small shop with one real fault, for you to find. "
                                  "Whoever starts the shop, tracing it takes root.",
                         .next = "sudo useq lab cpu-saturation"};
    table_define(diagnostics->arena, &table, {.name = "lesson"}, {.name = "needs"},
                 {.name = "about"});
    for (const Lesson *const *lesson = lessons; *lesson; lesson++)
        add_lesson(diagnostics->arena, &table, *lesson);
    add_lesson(diagnostics->arena, &table, &mystery);
    Publisher publisher;
    if (!publisher_open(&publisher, &options->output, diagnostics))
        return;
    publish_start(&publisher, "useq lab");
    publish(&publisher, (Entry){ENTRY_TABLE, .table = &table});
    publisher_finish(&publisher, (RunEnd){.duration = clock_now() - start});
}

static bool can_run(const Lesson *lesson, Diagnostics *diagnostics) {
    Obstacle obstacle = workload_obstacle(&lesson->spec, diagnostics->arena);
    if (obstacle.what)
        diagnostic_help(report_error(diagnostics, NO_SPAN, "the lesson %s needs %s", lesson->name,
                                     obstacle.what),
                        "%s", obstacle.remedy);
    return !obstacle.what;
}

static void list_steps(Session *session) {
    console_open(session, STDOUT_FILENO);
    for (size_t i = 0; i < lesson_step_count(session->told); i++)
        say_command(session, step_command(session, &session->told->steps[i], STEP_SECONDS));
    console_close(session);
}

static void teach(Session *session) {
    Measurement faulty;
    say(session, INK_HEADING, "", "Lesson: %s", session->told->name);
    say(session, INK_FAINT, "", "Opening the shop, and timing it on this machine...");
    if (workload_open(&session->workload, &session->lesson->spec, session->lifetime,
                      session->diagnostics) &&
        goal_calibrate(session, &faulty)) {
        dialogue_introduce(session, &faulty);
        dialogue_run(session);
    }
    if (workload_close(&session->workload, session->diagnostics) && session->ending)
        say(session, INK_PLAIN, "", "%s The shop is closed, and all that it made is gone.",
            session->ending);
}

static void run_lesson(Session *session, const LabOptions *options) {
    // The dialogue is the text. Another format has the measurements, and standard output with them.
    OutputOptions output = options->output;
    if (!output.path && output.format == &text_format)
        output.format = NULL;
    if (!publisher_open(&session->publisher, &output, session->diagnostics))
        return;
    uint64_t start = clock_now();
    session->lifetime = options->duration ? options->duration : USUAL_LIFETIME;
    session->deadline = clock_after(start, session->lifetime);
    session->outlasts_input = options->duration && !isatty(STDIN_FILENO);
    console_open(session, output.format && !output.path ? STDERR_FILENO : STDOUT_FILENO);
    publish_start(&session->publisher,
                  arena_printf(session->arena, "useq lab %s", session->told->name));
    teach(session);
    publisher_finish(&session->publisher, (RunEnd){.duration = clock_now() - start});
    console_close(session);
}

int lab_run(const LabOptions *options, Diagnostics *diagnostics) {
    Session session = {.diagnostics = diagnostics, .arena = diagnostics->arena};
    if (!options->name) {
        list_lessons(options, diagnostics);
        return diagnostics->error_count != 0;
    }
    bool is_mystery = equal(options->name, mystery.name);
    session.lesson =
        is_mystery ? lesson_pick(diagnostics) : lesson_find(options->name, diagnostics);
    session.told = is_mystery ? &mystery : session.lesson;
    if (session.lesson && options->is_dry)
        list_steps(&session);
    if (session.lesson && can_run(session.lesson, diagnostics) && !options->is_dry)
        run_lesson(&session, options);
    return diagnostics->error_count ? 1 : session.has_missed_goal ? STATUS_MISSED_GOAL : 0;
}
