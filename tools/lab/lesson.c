#include "tools/lab/lesson.h"

#include <stdlib.h>

const Lesson *const lessons[] = {
    &cpu_saturation_lesson,  &hot_thread_lesson,      &throttled_cgroup_lesson,
    &memory_pressure_lesson, &disk_tail_lesson,       &small_writes_lesson,
    &slow_sync_lesson,       &lock_contention_lesson, &slow_dependency_lesson,
    &listen_overflow_lesson, &process_churn_lesson,   &service_chain_lesson,
    &rare_stall_lesson,      &deadlock_lesson,        NULL,
};

const Lesson mystery = {
    .name = "mystery",
    .summary = "one of the above, and you are not told which",
    .symptom = "Customers say that the shop is slow. Nobody admits to having changed anything.",
    .steps =
        {
            {.subcommand = "use",
             .reading = "Is any resource saturated, or failing? If so, ask who uses it. If not, "
                        "the time goes in one thread, or in waiting."},
            {"wall: sum(time) by comm, state",
             .reading = "Every service sleeps between jobs, so look at the other states. `running` "
                        "is work, `runnable` is a wait for a CPU, and `uninterruptible` is usually "
                        "a wait for a disk."},
            {"syscall: count(), sum(latency) by comm, name top 12",
             .reading = "Look for a call that is made far too often, or one that takes long and is "
                        "not a plain sleep."},
            {"wall: sum(time) by comm, stack where state != \"sleep\" top 3",
             .reading = "This is the code that runs, or is held up. If it comes to little, the "
                        "requests are asleep: try the sources `lock`, `tcp.reply` and "
                        "`tcp.connect`."},
        },
};

const Lesson *lesson_find(const char *name, Diagnostics *diagnostics) {
    Suggestion suggestion = {.word = name};
    suggestion_offer(&suggestion, mystery.name);
    for (const Lesson *const *lesson = lessons; *lesson; lesson++) {
        if (equal((*lesson)->name, name))
            return *lesson;
        suggestion_offer(&suggestion, (*lesson)->name);
    }
    Diagnostic *diagnostic = report_error(diagnostics, NO_SPAN, "there is no lesson `%s`", name);
    if (!diagnostic_suggest(diagnostic, &suggestion))
        diagnostic_help(diagnostic, "`useq lab` lists the lessons");
    return NULL;
}

const Lesson *lesson_pick(Diagnostics *diagnostics) {
    const Lesson *possible[COUNT_OF(lessons)];
    uint32_t count = 0;
    for (const Lesson *const *lesson = lessons; *lesson; lesson++)
        if (!workload_obstacle(&(*lesson)->spec, diagnostics->arena).what)
            possible[count++] = *lesson;
    if (!count)
        report_error(diagnostics, NO_SPAN, "no lesson can run here");
    return count ? possible[arc4random_uniform(count)] : NULL;
}

size_t lesson_step_count(const Lesson *lesson) {
    size_t count = 0;
    while (count < MAX_STEPS && lesson->steps[count].reading)
        count++;
    return count;
}
