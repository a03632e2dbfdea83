// The recorder's side of its tracers: starting them, and taking in what they print.
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "host/kernel/wait.h"
#include "tools/watch/recorder/state.h"

#define FIRST_RESTART_PAUSE (10 * SECOND)

// ---- What the tracers print

static void take_entry(void *context, const Entry *entry) {
    Recorder *recorder = context;
    if (entry->kind == ENTRY_CHECK)
        detector_take_check(&recorder->detector, entry->check);
    announcer_add_metrics(recorder->announcer, entry);
}

static void take_endings(void *context, const Entry *entry) {
    if (entry->kind == ENTRY_RESULT)
        process_sampler_add_endings(((Recorder *)context)->processes, entry->result);
}

static void take_kill(void *context, const Entry *entry) {
    if (entry->kind == ENTRY_EVENT)
        detector_take_kill(&((Recorder *)context)->detector, entry->event);
}

// A reader keeps something of each event and check, so only results share a lasting one.
static void parse_line(Recorder *recorder, Bytes line, Listener *listener) {
    Arena arena = {0};
    SavedReader passing = {.context = recorder, .diagnostics = &(Diagnostics){.arena = &arena}};
    SavedReader *reader =
        line_starts_with(line, LINE_OF_TYPE("result")) ? &recorder->results : &passing;
    reader->listener = listener;
    lines_parse(reader, line, NULL);
    arena_free(&arena);
}

static void take_line(Recorder *recorder, Tracer *tracer, Bytes line, Text *lines) {
    bool is_result = line_starts_with(line, LINE_OF_TYPE("result"));
    bool is_check = line_starts_with(line, LINE_OF_TYPE("check"));
    if (line_starts_with(line, LIVE_LINE)) {
        tracer->is_live = true;
        return;
    }
    if (tracer->is_built_in && line_starts_with(line, ENDINGS_LINE)) {
        static const char NO_ROWS[] = "\"rows\":[]}\n";
        if (!line_starts_with((Bytes){line.bytes + line.length - strlen(NO_ROWS), strlen(NO_ROWS)},
                              NO_ROWS))
            parse_line(recorder, line, take_endings);
        return;
    }
    text_append((is_result || is_check) && recorder->held.end ? &recorder->held_lines : lines,
                line.bytes, line.length);
    if (tracer->is_built_in && line_starts_with(line, LINE_OF_TYPE("event")))
        parse_line(recorder, line, take_kill);
    else if (is_check || (recorder->options->run->output.path &&
                          (is_result || line_starts_with(line, LINE_OF_TYPE("losses")))))
        parse_line(recorder, line, take_entry);
}

static void plan_restart(Recorder *recorder, Tracer *tracer) {
    uint64_t now = clock_now();
    tracer->is_live = false;
    // The recorder stopped it, or else the script is over.
    if (tracer->child.status == TRACER_DONE) {
        if (!tracer->restart_at && !tracer->is_built_in)
            announcer_note(recorder->announcer, "the script has stopped, and the rest goes on");
        else
            tracer->restart_at = now;
        return;
    }
    tracer->pause = now - tracer->started_at > HOUR || !tracer->pause
                        ? FIRST_RESTART_PAUSE
                        : MIN(HOUR, 2 * tracer->pause);
    tracer->restart_at = now + tracer->pause;
    announcer_warn(recorder->announcer, "%s ended with status %d, and will start again in %llus",
                   tracer->name, tracer->child.status, tracer->pause / SECOND);
}

void recorder_read_tracers(Recorder *recorder, Text *lines, bool is_last) {
    for (Tracer *tracer = recorder->tracers; tracer < recorder->tracers + TRACER_COUNT; tracer++) {
        bool has_ended = tracer->child.pid && !child_read(&tracer->child);
        Bytes rest = {tracer->child.output.bytes, tracer->child.output.length};
        for (Bytes line; (line = take_whole_line(&rest)).length;)
            take_line(recorder, tracer, line, lines);
        child_take(&tracer->child, tracer->child.output.length - rest.length);
        if (has_ended && !is_last)
            plan_restart(recorder, tracer);
    }
}

void recorder_tend_tracers(Recorder *recorder, bool is_new_minute) {
    for (Tracer *tracer = recorder->tracers; tracer < recorder->tracers + TRACER_COUNT; tracer++) {
        if (!tracer->child.pid && tracer->restart_at && clock_now() >= tracer->restart_at &&
            !tracer_start(tracer))
            tracer->restart_at = clock_now() + FIRST_RESTART_PAUSE;
        // It keeps the symbols of every program that it has met.
        if (is_new_minute && tracer->is_built_in && tracer_has_grown(tracer))
            child_signal(&tracer->child, SIGTERM);
    }
}

// ---- Starting

static void note_missing(Recorder *recorder, const char *words) {
    vec_push(recorder->arena, &recorder->session.missing, words);
    announcer_warn(recorder->announcer, "not recorded: %s", words);
}

// False if a signal came first.
static bool await_tracer(Recorder *recorder, Tracer *tracer) {
    const Text *output = &tracer->child.output;
    while (child_read(&tracer->child) && !strstr(text_string(output), LIVE_LINE)) {
        struct pollfd watched[] = {{recorder->signals, POLLIN, 0}, {tracer->child.fd, POLLIN, 0}};
        wait_for_any(watched, COUNT_OF(watched), NEVER);
        if (watched[0].revents)
            return false;
    }
    tracer->is_live = strstr(text_string(output), LIVE_LINE) != NULL;
    return true;
}

static bool start_tracer(Recorder *recorder, Tracer *tracer) {
    if (tracer_start(tracer))
        return await_tracer(recorder, tracer);
    report_error(recorder->diagnostics, NO_SPAN, "cannot start a process: %s", strerror(errno));
    return false;
}

bool recorder_start_script(Recorder *recorder) {
    const RecorderOptions *options = recorder->options;
    Tracer *tracer = &recorder->tracers[SCRIPT];
    *tracer = (Tracer){"the script", options->script, *options->compile, options->run->max_overhead,
                       .hides_warnings = recorder->diagnostics->hide_warnings};
    if (!start_tracer(recorder, tracer))
        return false;
    if (tracer->is_live)
        return true;
    if (tracer->child.status == TRACER_FAILED && machine_missing_capabilities()) {
        note_missing(recorder, "the script's queries, which take root");
        return true;
    }
    report_error(recorder->diagnostics, NO_SPAN,
                 "the script did not start, so nothing is recorded");
    return false;
}

bool recorder_start_built_in(Recorder *recorder) {
    const char *traced = "short-lived processes, latency histograms, the profile and OOM victims";
    if (geteuid() != 0)
        note_missing(recorder, "the disk I/O of each process, which takes root");
    if (machine_missing_capabilities()) {
        note_missing(recorder, arena_printf(recorder->arena, "%s, which take root", traced));
        return true;
    }
    Tracer *tracer = &recorder->tracers[BUILT_IN];
    *tracer = (Tracer){"the recorder's own tracer",
                       tracer_built_in_program(recorder->arena, !leaves_out(recorder, PART_LATENCY),
                                               !leaves_out(recorder, PART_PROFILE)),
                       {.target = recorder->options->compile->target, .saves_memory = true},
                       .is_built_in = true,
                       .hides_warnings = true};
    if (!start_tracer(recorder, tracer))
        return false;
    if (!tracer->is_live)
        note_missing(recorder,
                     arena_printf(recorder->arena, "%s: the probes did not load", traced));
    return true;
}
