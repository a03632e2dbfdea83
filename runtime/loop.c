// The event loop, and every other place where a run waits.
//
// The kernel wakes a ring buffer's reader only when that reader had caught up, and a wakeup costs
// the traced task more than its probe does. So while records flow the loop naps instead of waiting
// on the buffer, and lets them pile up a little.
#include <errno.h>
#include <string.h>

#include "host/kernel/stop_signals.h"
#include "host/kernel/wait.h"
#include "runtime/run_state.h"

#define NAP MILLISECOND
// The longest that the loop goes without looking for a signal or for exit().
#define SLICE (50 * MILLISECOND)
// An interval that falls further behind, as after Ctrl-Z, skips ticks rather than fire in a burst.
#define LONGEST_LAG NANOSECONDS_PER_SECOND

#define LOSSES_PERIOD (5 * NANOSECONDS_PER_SECOND)

// A buffer that fills by this fraction between two drains has no room for a nap.
enum { BUSY_FRACTION = 8 };

typedef struct {
    const Callable *callable;
    uint64_t due;
} Timer;

typedef struct {
    Run *run;
    VEC(Timer) timers;
    uint64_t deadline;
    uint64_t losses_due; // in a recorded run
} Loop;

bool run_take_signals(Run *run) {
    int signal = stop_signals_take(run->signal_fd);
    run->was_signalled |= signal != 0;
    run->stop_signal = run->stop_signal ? run->stop_signal : signal;
    return signal != 0;
}

bool run_call(Run *run, const Callable *callable) {
    int error = callable_run(callable);
    if (error)
        report_error(run->diagnostics, callable->probe->span, "the kernel would not run %s: %s",
                     callable->probe->name, strerror(error));
    return !error;
}

// Null when there are none. Of two that are due together, the first in the program.
static Timer *next_timer(const Loop *loop) {
    Timer *next = NULL;
    vec_each (timer, &loop->timers)
        if (!next || timer->due < next->due)
            next = timer;
    return next;
}

static uint64_t next_tick(const Loop *loop) {
    const Timer *timer = next_timer(loop);
    return timer ? timer->due : NEVER;
}

// One tick at a time, so that what it asks for is done before the next.
static bool tick(Loop *loop, uint64_t now) {
    Timer *timer = next_timer(loop);
    now = clock_earlier(now, loop->deadline);
    if (!timer || timer->due > now)
        return true;
    uint64_t period = timer->callable->probe->period;
    if (now - timer->due > LONGEST_LAG) {
        uint64_t skipped = (now - timer->due) / period;
        // The library's intervals only tidy up, and a late one does all that was due.
        const SourceFile *file = timer->callable->probe->span.file;
        loop->run->skipped_ticks += file && file->is_library ? 0 : skipped;
        timer->due += skipped * period;
    }
    timer->due = clock_after(timer->due, period);
    return run_call(loop->run, timer->callable);
}

static bool has_room(const Run *run) {
    return sink_backlog(&run->out.sink) < BACKLOG_LIMIT;
}

static bool wants_to_write(const Run *run) {
    return sink_backlog(&run->out.sink) >=
           (run->options->buffering == BUFFER_FULL ? BACKLOG_WORTH_WRITING : 1);
}

// A wakeup costs more than these do, so in a recorded run they wait a while for one.
static uint64_t next_maintenance(const Run *run) {
    uint64_t due = clock_earlier(cpu_links_due(&run->probes.cpus), run->overhead.due);
    bool may_wait = run->options->is_recorded && run->options->max_overhead <= 0 && due != NEVER;
    return may_wait ? clock_after(due, NANOSECONDS_PER_SECOND) : due;
}

static uint64_t next_due(const Loop *loop) {
    uint64_t window = has_room(loop->run) ? windows_next_due(loop->run) : NEVER;
    window = clock_earlier(window, loop->run->groups.due);
    return clock_earlier(clock_earlier(next_tick(loop), window),
                         clock_earlier(loop->deadline, next_maintenance(loop->run)));
}

// Sleeps until `time` at the latest. False when the run should end.
static bool wait_for_work(Loop *loop, uint64_t time, bool watches_ring) {
    enum { SIGNALS, PROCESS, READER, RING, SYMBOLS, STACKS };
    Run *run = loop->run;
    TargetProcess *process = run->options->process;
    bool writes = wants_to_write(run);
    int reader = writes ? sink_fd(&run->out.sink) : run->out.sink.streams[STREAM_OUTPUT].fd;
    int ring = watches_ring && run->ring.size ? run->maps.items[run->plan->event_map].fd : -1;
    struct pollfd watched[] = {[SIGNALS] = {run->signal_fd, POLLIN, 0},
                               [PROCESS] = {process ? process->fd : -1, POLLIN, 0},
                               [READER] = {reader, writes ? POLLOUT : 0, 0},
                               [RING] = {ring, POLLIN, 0},
                               [SYMBOLS] = {symbols_fd(run->decoder.symbols), POLLIN, 0},
                               [STACKS] = {unwinder_fd(run->decoder.unwinder), POLLIN, 0}};
    wait_for_any(watched, COUNT_OF(watched), clock_earlier(time, next_due(loop)));
    if (watched[SYMBOLS].revents)
        symbols_catch_up(run->decoder.symbols);
    if (watched[STACKS].revents)
        unwinder_catch_up(run->decoder.unwinder);
    // With nothing asked of it, the output can only report that its reader has gone.
    if (watched[READER].revents && !writes)
        run->out.sink.error = EPIPE;
    return !(watched[SIGNALS].revents && run_take_signals(run)) &&
           !(watched[PROCESS].revents && process_have_all_ended(process));
}

static void refresh_file(Run *run) {
    losses_read_missed_runs(run);
    Losses so_far = losses_count(run, &run->scratch);
    publisher_refresh(&run->out, &so_far);
    arena_free(&run->scratch);
}

static void tell_losses(Loop *loop) {
    Run *run = loop->run;
    if (run->options->saves_memory)
        unwinder_economize(run->decoder.unwinder);
    losses_read_missed_runs(run);
    Losses so_far = losses_count(run, &run->scratch);
    run->out.options.format->losses(&run->out.page, &so_far);
    sink_commit(&run->out.sink, STREAM_OUTPUT, false);
    arena_free(&run->scratch);
    loop->losses_due = clock_now() + LOSSES_PERIOD;
}

// False when the run should end.
static bool turn(Loop *loop) {
    Run *run = loop->run;
    decoder_check_clock(&run->decoder);
    cpu_links_follow(&run->probes.cpus);
    if (!overhead_watch(run) || !tick(loop, clock_now()))
        return false;
    size_t waiting = ring_begin(&run->ring);
    uint64_t pause =
        clock_earlier(clock_now() + SLICE, clock_earlier(windows_next_due(run), loop->deadline));
    bool is_drained = actions_drain(run, pause);
    if (has_room(run))
        actions_catch_up(run);
    groups_catch_up(run, false);

    // The window that ends with the run is the last, and prints with the other results.
    uint64_t now = clock_now();
    if (run_exit_requested(run) || (now >= loop->deadline && next_tick(loop) > loop->deadline))
        return false;
    if (has_room(run) && now < loop->deadline && next_tick(loop) > windows_next_due(run))
        windows_close_due(run);
    publisher_push_saved(&run->out);
    if (run->options->is_recorded && now >= loop->losses_due)
        tell_losses(loop);
    if (run->out.is_file_stale)
        refresh_file(run);
    if (wants_to_write(run))
        publisher_push(&run->out);
    if (run->out.sink.error)
        return false;

    if (is_drained)
        stack_sweep_if_due(&run->sweep, &run->decoder);
    if (!has_room(run))
        return wait_for_work(loop, clock_now() + SLICE, false);
    if (!is_drained || waiting > run->ring.size / BUSY_FRACTION)
        return wait_for_work(loop, 0, false);
    return waiting ? wait_for_work(loop, clock_now() + NAP, false)
                   : wait_for_work(loop, NEVER, true);
}

void loop_until_end(Run *run) {
    uint64_t duration = run->duration;
    Loop loop = {.run = run, .deadline = duration ? clock_after(run->started, duration) : NEVER};
    vec_each (callable, &run->probes.callables)
        if (callable->kind == ATTACH_INTERVAL)
            vec_push(run->arena, &loop.timers,
                     (Timer){callable, clock_after(run->started, callable->probe->period)});
    while (turn(&loop))
        continue;
}
