// One run of a lesson, as its parts share it.
#pragma once

#include "base/numbers.h"
#include "results/formats/text/text.h"
#include "tools/lab/lab.h"
#include "tools/lab/lesson.h"

#define MINUTE (60 * NANOSECONDS_PER_SECOND)

typedef struct {
    const Lesson *lesson; // what is running
    const Lesson *told;   // what the student is told: the same, or the mystery
    Diagnostics *diagnostics;
    Arena *arena;
    Publisher publisher; // of the measurements
    Workload workload;
    Goal goal;

    Page page; // of the dialogue
    Text spoken, typed;
    int output_fd, signal_fd;
    bool outlasts_input; // -d was given, and the input is no terminal
    bool yields_ctrl_c;  // to the step that is running
    uint64_t lifetime, deadline;
    const char *ending; // why the lesson is over, or null while it is not

    size_t next_step, hints_given;
    bool is_solved, has_missed_goal;
} Session;

// ---- console.c

void console_open(Session *session, int output_fd);
void console_close(Session *session);
// A paragraph, with `lead` before its first line.
void say(Session *session, Ink ink, const char *lead, const char *format, ...) PRINTF_LIKE(4);
// Never broken, so that it can be copied.
void say_command(Session *session, const char *command);
void say_gap(Session *session);
// Waits for `fd`, unless that is -1, for at most `duration`. True only if it has become readable.
// A signal, the deadline or a service's death sets `ending`.
bool console_wait(Session *session, int fd, uint64_t duration);
// Null when the lesson is over.
char *console_read_line(Session *session);

// ---- goal.c: these return false when the lesson is over

typedef struct {
    size_t count;
    uint64_t average, p50, judged; // the last is at the goal's percentile
} Measurement;

// Of the requests that start from now on, by the shop's own clock.
bool goal_measure(Session *session, Measurement *measurement);
// Measures without the fault and with it, sets a goal between the two, and leaves the fault on.
bool goal_calibrate(Session *session, Measurement *faulty);
// Says whether the goal is met, and returns that.
bool goal_report(Session *session, const Measurement *measurement);
// As "p99 at most 80ms".
const char *goal_text(const Session *session);

// ---- steps.c

// As it would be typed.
const char *step_command(const Session *session, const LessonStep *step, unsigned seconds);
void step_run(Session *session, const LessonStep *step, unsigned seconds);

enum { STEP_SECONDS = 5 };

// ---- answer.c

// Tells the student how near it is. True if it is right.
bool answer_check(Session *session, char *words);
bool answer_is_cause(const char *word);
void answer_list_causes(Session *session);

// ---- dialogue.c

void dialogue_introduce(Session *session, const Measurement *faulty);
void dialogue_run(Session *session);
