#include "tools/watch/recorder/recorder.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "host/kernel/stop_signals.h"
#include "host/kernel/wait.h"
#include "results/model/table.h"
#include "tools/watch/recorder/state.h"
#include "tools/watch/roll_up.h"

// A look that is this close to its second counts as on it, so that windows have round times.
#define ON_TIME (100 * MILLISECOND)
#define SHORTEST_WINDOW (300 * MILLISECOND)
#define LATE_WINDOW (5 * SECOND)
// NTP changes the rate of both clocks alike, so any more than this is a step.
#define SMALLEST_STEP SECOND
// A clock that was set wrongly must not delete history, so a step is not believed at once.
#define STEP_DOUBT HOUR
#define STALLED_DISK (10 * SECOND)
// For a tracer to print its last windows. A stop is slow only on a machine in deep trouble.
#define STOP_TIMEOUT (20 * SECOND)

static int64_t read_offset(void) {
    return (int64_t)clock_read(CLOCK_REALTIME) - (int64_t)clock_now();
}

// ---- Each second

static void store_held_window(Recorder *recorder) {
    recorder->held.lines = (Bytes){recorder->held_lines.bytes, recorder->held_lines.length};
    if (recorder->held.end)
        watch_store_window(recorder->store, &recorder->session, &recorder->held,
                           time_of_expiry(recorder));
    text_free(&recorder->held_lines);
    recorder->held = (StoredWindow){0};
}

static void add_processes(Recorder *recorder, Arena *arena, const UseReport *report, Text *lines) {
    Result results[2] = {{.start = report->start, report->duration, SECOND}};
    results[1] = results[0];
    ProcessActivities all =
        process_sampler_look(recorder->processes, arena, recorder->tracers[BUILT_IN].is_live);
    activity_results(arena, &all, geteuid() == 0, results);
    segment_add_entry(lines, &(Entry){ENTRY_RESULT, .result = &results[0]});
    // Each process would be a new series, so only containers are metrics.
    if (results[1].rows.count) {
        segment_add_entry(lines, &(Entry){ENTRY_RESULT, .result = &results[1]});
        announcer_add_metrics(recorder->announcer, &(Entry){ENTRY_RESULT, .result = &results[1]});
    }
}

static void write_metrics(Recorder *recorder, Arena *arena, const UseReport *report) {
    ResultTable table = {"watch", .title = "Recorder"};
    table_define(arena, &table, {.name = "incidents"}, {.name = "open_incidents"},
                 {"write_delay", .unit = UNIT_DURATION});
    table_add_cells(arena, &table, integer_value(recorder->incident_count),
                    integer_value(recorder->detector.incidents.count),
                    integer_value(watch_store_health(recorder->store).delay));
    announcer_add_metrics(recorder->announcer, &(Entry){ENTRY_TABLE, .table = &table});
    announcer_add_metrics(recorder->announcer, &(Entry){ENTRY_USE, .use = report});
    announcer_write_metrics(recorder->announcer);
}

// Otherwise the tracers are asleep at this moment, and not worth a look.
static unsigned count_own_threads(const Recorder *recorder) {
    unsigned count =
        child_runnable_threads(&recorder->why) + child_runnable_threads(&recorder->roll_up);
    for (size_t i = 0; recorder->why.pid && i < TRACER_COUNT; i++)
        count += child_runnable_threads(&recorder->tracers[i].child);
    return count;
}

static void close_window(Recorder *recorder, uint64_t end, bool is_last) {
    Arena arena = {0};
    Text lines = {0};
    uint64_t start = recorder->window_start;
    recorder->detector.own_threads = count_own_threads(recorder);
    UseReport report = use_close_window(recorder->monitor, &arena);
    report.start = start;
    report.duration = end - start;
    segment_add_entry(&lines, &(Entry){ENTRY_USE, .use = &report});
    detector_take_sweep(&recorder->detector, &report, start, end);
    recorder_read_tracers(recorder, &lines, is_last);
    add_processes(recorder, &arena, &report, &lines);
    recorder_collect_diagnosis(recorder);
    if (!is_last)
        recorder_start_diagnosis(recorder, &report);
    store_held_window(recorder);
    recorder->held = (StoredWindow){start, end, .is_late = end - start >= LATE_WINDOW};
    recorder->held_lines = lines;
    recorder->window_start = end;
    recorder_save_incidents(recorder);
    // A second after the tracers' windows, which it then has.
    if (recorder->options->run->output.path &&
        (is_last || (start - SECOND) / SYNC_PERIOD != (end - SECOND) / SYNC_PERIOD))
        write_metrics(recorder, &arena, &report);
    arena_free(&arena);
}

static void report_health(Recorder *recorder, StoreHealth health) {
    const char *path = recorder->options->path;
    StoreHealth *told = &recorder->told;
    bool is_well = !health.error && health.delay < STALLED_DISK;
    bool was_well = !told->error && told->delay < STALLED_DISK;
    if (health.error == EFBIG && health.error != told->error)
        announcer_warn(recorder->announcer, "a window was too large for --max-size, and is lost");
    else if (health.error && health.error != told->error)
        announcer_warn(recorder->announcer,
                       "cannot write to %s: %s; sampling goes on, and waits in memory", path,
                       strerror(health.error));
    else if (!is_well && was_well)
        announcer_warn(recorder->announcer,
                       "the disk of %s has stalled; sampling goes on, and waits in memory", path);
    if (is_well && !was_well)
        announcer_warn(recorder->announcer, "writing to %s again; windows lost so far: %" PRIu64,
                       path, health.dropped_count);
    *told = health;
}

static void tend_roll_up(Recorder *recorder, uint64_t closed_segments) {
    if (child_read(&recorder->roll_up) || recorder->rolled_segments == closed_segments + 1)
        return;
    RollUpOrder order = {recorder->folder, recorder->options->retention, recorder->first_session,
                         time_of_expiry(recorder)};
    if (child_start(&recorder->roll_up, roll_up, &order, SIGKILL, recorder->folder.fd))
        recorder->rolled_segments = closed_segments + 1;
}

// ---- Sessions

static void begin_session(Recorder *recorder, int64_t step) {
    recorder->session.number++;
    recorder->session.clock_step = step;
    recorder->session.run.start = time_of_day(recorder);
    recorder->window_start = recorder->session.run.start / MILLISECOND * MILLISECOND;
}

static void end_session(Recorder *recorder) {
    uint64_t end = round_up(time_of_day(recorder), MILLISECOND);
    close_window(recorder, MAX(end, recorder->window_start + MILLISECOND), true);
    store_held_window(recorder);
    vec_each (open, &recorder->detector.incidents)
        recorder_save_incident(recorder, *open);
    detector_free(&recorder->detector);
    child_close(&recorder->why);
}

// False if the clock has been set, which begins a new session.
static bool follow_clock(Recorder *recorder) {
    int64_t offset = read_offset(), step = offset - recorder->offset;
    // This thread may have been held up between the two clocks.
    if (llabs(step) >= (int64_t)SMALLEST_STEP && llabs(read_offset() - offset) > (int64_t)ON_TIME)
        return true;
    if (llabs(step) < (int64_t)SMALLEST_STEP) {
        recorder->offset = offset;
        if (clock_now() > recorder->stepped_at + STEP_DOUBT)
            recorder->trusted_offset = offset;
        return true;
    }
    end_session(recorder);
    recorder->offset = offset;
    recorder->stepped_at = clock_now();
    begin_session(recorder, step);
    announcer_warn(recorder->announcer, "the clock was set %s by %.0fs",
                   step < 0 ? "back" : "forward", (double)llabs(step) / SECOND);
    return false;
}

static void look(Recorder *recorder) {
    if (!follow_clock(recorder))
        return;
    uint64_t now = time_of_day(recorder) + MILLISECOND, start = recorder->window_start;
    uint64_t end = now - now % (now % SECOND < ON_TIME ? SECOND : MILLISECOND);
    if (end < start + SHORTEST_WINDOW || end / SECOND == start / SECOND)
        return;
    // Children are forked before the threads are given work, while those are most likely idle.
    StoreHealth health = watch_store_health(recorder->store);
    tend_roll_up(recorder, health.closed_segments);
    recorder_tend_tracers(recorder, start / MINUTE != end / MINUTE);
    close_window(recorder, end, false);
    report_health(recorder, health);
}

static void record_until_stopped(Recorder *recorder) {
    const RunOptions *run = recorder->options->run;
    uint64_t deadline = run->duration ? clock_after(clock_now(), run->duration) : NEVER;
    for (;;) {
        uint64_t due = round_up(recorder->window_start + SHORTEST_WINDOW, SECOND);
        struct pollfd watched[] = {{recorder->signals, POLLIN, 0},
                                   {run->process ? run->process->fd : -1, POLLIN, 0}};
        wait_for_any(watched, COUNT_OF(watched), MIN(due - (uint64_t)recorder->offset, deadline));
        if (watched[0].revents || clock_now() >= deadline ||
            (watched[1].revents && process_have_all_ended(run->process)))
            return;
        look(recorder);
    }
}

// ---- Starting and stopping

static void describe_session(Recorder *recorder) {
    const RecorderOptions *options = recorder->options;
    Arena *arena = recorder->arena, scratch = {0};
    WatchFiles files = folder_list(&scratch, recorder->folder.fd);
    struct utsname system = {0};
    uname(&system);
    char *boot = file_contents(arena, "/proc/sys/kernel/random/boot_id", 64);
    recorder->session = (RecordingSession){
        files.count ? vec_last(&files).session : 0,
        {arena_strdup(arena, system.nodename), arena_strdup(arena, system.release),
         options->script ? arena_printf(arena, "// useq watch\n%s", options->script->text)
                         : "useq watch",
         .version = USEQ_VERSION, .settings = options->run->output.settings},
        .boot = strsep(&boot, "\n")};
    recorder->first_session = recorder->session.number + 1;
    arena_free(&scratch);
    for (RecorderPart part = 0; recorder_part_names[part]; part++)
        if (leaves_out(recorder, part))
            vec_push(
                arena, &recorder->session.missing,
                arena_printf(arena, "what --without %s leaves out", recorder_part_names[part]));
}

// Each then prints what it has so far.
static void stop_children(Recorder *recorder) {
    ChildProcess *children[] = {&recorder->tracers[BUILT_IN].child,
                                &recorder->tracers[SCRIPT].child, &recorder->why};
    uint64_t deadline = clock_now() + STOP_TIMEOUT;
    for (size_t i = 0; i < COUNT_OF(children); i++)
        child_signal(children[i], SIGTERM);
    for (size_t i = 0; i < TRACER_COUNT; i++)
        while (child_read(children[i]) && clock_now() < deadline)
            wait_to_read(children[i]->fd, ON_TIME);
    for (recorder_collect_diagnosis(recorder); recorder->why.pid && clock_now() < deadline;
         recorder_collect_diagnosis(recorder))
        wait_to_read(recorder->why.fd, ON_TIME);
}

static void run_sessions(Recorder *recorder) {
    const RecorderOptions *options = recorder->options;
    const RunOptions *run = options->run;
    machine_raise_file_limit();
    recorder->monitor = use_open(ALL_RESOURCES, NULL);
    use_economize(recorder->monitor);
    recorder->processes = process_sampler_open(&run->target, geteuid() == 0);
    recorder->offset = recorder->trusted_offset = read_offset();
    begin_session(recorder, 0);
    announcer_add_metrics(recorder->announcer,
                          &(Entry){ENTRY_START, .start = &recorder->session.run});
    release_unused_memory();
    // Code that was evicted would have to be read from a disk that may have stalled.
    mlockall(MCL_CURRENT | MCL_ONFAULT);
    announcer_note(recorder->announcer, "Recording %s to %s. Press Ctrl-C to stop.",
                   target_confines(&run->target) ? run->target.description : "this machine",
                   options->path);
    if (run->process)
        process_release(run->process);
    record_until_stopped(recorder);
    stop_children(recorder);
    end_session(recorder);
    process_sampler_close(recorder->processes);
    use_close(recorder->monitor);
    if (run->process && !stop_signals_came())
        process_report_end(run->process, recorder->diagnostics);
}

static void record_to_folder(Recorder *recorder) {
    const RecorderOptions *options = recorder->options;
    recorder->store = watch_store_open(recorder->folder, options->retention);
    if (!recorder->store) {
        report_error(recorder->diagnostics, NO_SPAN, "cannot start a thread: %s", strerror(errno));
        return;
    }
    describe_session(recorder);
    if ((!options->script || recorder_start_script(recorder)) && recorder_start_built_in(recorder))
        run_sessions(recorder);
    for (size_t i = 0; i < TRACER_COUNT; i++)
        child_close(&recorder->tracers[i].child);
    child_close(&recorder->roll_up);
    int error = watch_store_close(recorder->store);
    if (error)
        report_error(recorder->diagnostics, NO_SPAN, "the last windows were not written to %s: %s",
                     options->path, error == ETIMEDOUT ? "its disk has stalled" : strerror(error));
}

int record(const RecorderOptions *options, Diagnostics *diagnostics) {
    Recorder recorder = {options, diagnostics, diagnostics->arena,
                         .unheard.arena = diagnostics->arena};
    recorder.results = (SavedReader){.context = &recorder, .diagnostics = &recorder.unheard};
    if (!folder_open_to_record(&recorder.folder, &recorder.lock, options->path, diagnostics))
        return 1;
    recorder.signals = stop_signals_open();
    recorder.announcer =
        announcer_open(options->run->output.path, options->run->is_quiet, diagnostics);
    if (recorder.announcer) {
        record_to_folder(&recorder);
        announcer_close(recorder.announcer);
    }
    close(recorder.signals);
    close(recorder.lock);
    return diagnostics->error_count > 0;
}
