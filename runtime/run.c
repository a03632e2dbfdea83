// The order of a run. Everything is attached while Control.is_live is 0, so that all probes start
// and stop counting at one instant, however long attaching takes.
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "host/kernel/machine.h"
#include "host/kernel/stop_signals.h"
#include "host/proc/priority.h"
#include "runtime/pictures.h"
#include "runtime/run_state.h"

static void add_pids(const Map *targets, const int *pids, size_t count) {
    uint64_t *bits = (uint64_t *)targets->memory;
    for (size_t i = 0; i < count; i++) {
        if (targets->layout->value_size == MAX_PIDS)
            targets->memory[pids[i]] = 1;
        else
            bits[pids[i] / 64] |= 1ULL << pids[i] % 64;
    }
}

static void describe_run_to_probes(Run *run) {
    const Plan *plan = run->plan;
    const Target *target = &run->options->target;
    run->control = maps_control(&run->maps, plan);
    run->control->own_pid = (uint64_t)getpid();
    run->control->command_pid = (uint64_t)target->command_pid;
    if (plan->target_map == NONE)
        return;
    const Map *targets = &run->maps.items[plan->target_map];
    if (target->pid)
        add_pids(targets, &target->pid, 1);
    add_pids(targets, target->other_pids, target->other_pid_count);
    add_pids(targets, target->pids.items, target->pids.count);
}

static bool set_up_kernel(Run *run) {
    const Plan *plan = run->plan;
    if (plan->only_counters) {
        run->control = arena_new(run->arena, Control);
        return true;
    }
    libbpf_set_print(NULL);
    machine_raise_file_limit();
    if (!maps_create(&run->maps, plan, run->diagnostics))
        return false;
    describe_run_to_probes(run);
    int error = plan->event_map == NONE
                    ? 0
                    : ring_open(&run->ring, &run->maps.items[plan->event_map], SIZE_MAX);
    if (error)
        report_error(run->diagnostics, NO_SPAN, "cannot map the event buffer: %s", strerror(error));
    return !error && probes_attach(&run->probes, plan, &run->maps, &run->options->target,
                                   run->options->is_verbose, run->diagnostics);
}

static void prepare_readers(Run *run) {
    const Plan *plan = run->plan;
    const Target *target = &run->options->target;
    decoder_open(&run->decoder, plan, &run->maps);
    if (run->options->saves_memory)
        symbols_economize(run->decoder.symbols);
    const OutputOptions *output = &run->options->output;
    run->stores = (Stores){plan,
                           &run->maps,
                           &run->decoder,
                           run->diagnostics,
                           arena_array(run->arena, bool, plan->stores.count),
                           .keeps_lines =
                               output->format && output->format->shows_lines && !output->save_path};
    actions_prepare(run);
    results_prepare(run);
    groups_prepare(run);
    if (!plan->has_user_addresses)
        return;
    symbols_use_sightings(run->decoder.symbols, run->maps.items[plan->sighting_map].fd);
    if (plan->unwinder.copy_map != NONE) {
        run->decoder.unwinder = unwinder_open(plan, target, &run->maps, run->decoder.symbols);
        if (!run->decoder.unwinder)
            report_error(run->diagnostics, NO_SPAN, "cannot map the buffer for stacks: %s",
                         strerror(errno));
    }
    const char *problem = symbols_follow_processes(
        run->decoder.symbols, target->sees_all || plan->names_outsiders ? 0 : target->pid);
    if (problem)
        report_warning(run->diagnostics, NO_SPAN,
                       "addresses in processes that have ended will have no names: %s", problem);
}

// A program of blocks alone prints what bpftrace would, in the formats that bpftrace has.
static bool is_framed(const Run *run) {
    const OutputOptions *output = &run->out.options;
    return run->plan->queries.count || output->save_path ||
           (output->format && (output->format->draws || output->format->frames_every_run));
}

static void print_start(Run *run) {
    if (is_framed(run))
        publish_program_start(&run->out, run->plan->program_text, !run->plan->queries.count);
}

static JobEnd job_end(const Run *run) {
    bool was_stopped = run->was_signalled || run_exit_requested(run) ||
                       (run->duration && run->stopped - run->started >= run->duration);
    const TargetProcess *process = run->options->process;
    int status = process && !was_stopped ? process_exit_status(process) : -1;
    return (JobEnd){status >= 0, status};
}

static void print_end(Run *run) {
    RunEnd end = {run->stopped - run->started, losses_count(run, run->arena), job_end(run)};
    if (is_framed(run))
        publish(&run->out, (Entry){ENTRY_END, .end = &end});
}

// False if one of them failed or asked to exit. Every end block runs regardless.
static bool call_each(Run *run, AttachKind kind) {
    vec_each (callable, &run->probes.callables) {
        if (callable->kind != kind || callable->probe->moment != MOMENT_AFTER_BEGIN)
            continue;
        bool has_run = run_call(run, callable);
        actions_drain_all(run);
        if (kind != ATTACH_END && (!has_run || run_exit_requested(run)))
            return false;
    }
    return true;
}

static void iterate_at(Run *run, Moment moment) {
    vec_each (callable, &run->probes.callables)
        if (callable->probe->moment == moment)
            run_call(run, callable);
}

static bool has_reason_to_wait(const Run *run) {
    return !run->plan->only_begin_and_end || run->options->process || run->options->duration;
}

static void trace(Run *run) {
    run->missed_before = probes_missed_runs(&run->probes, run->plan, run->arena);
    run->missed_runs = arena_array(run->arena, uint64_t, run->plan->programs.count);
    windows_start_counters(run);
    run->control->live_from = run->started = clock_now();
    __atomic_store_n(&run->control->is_live, 1, __ATOMIC_SEQ_CST);
    windows_open(run);
    overhead_start(run);
    groups_start(run);
    iterate_at(run, MOMENT_START);
    // Whoever waits for the status line, or for begin's, can now count on the probes.
    publisher_push(&run->out);
    run->control->command_started = clock_now();
    if (run->options->process)
        process_release(run->options->process);

    loop_until_end(run);

    __atomic_store_n(&run->control->is_live, 0, __ATOMIC_SEQ_CST);
    run->control->live_until = run->stopped = clock_now();
    run_take_signals(run);
    run->early_end = doubts_early_end(run);
    losses_read_missed_runs(run);
    if (run->probes.has_kernel_events)
        wait_for_runs_in_flight();
    iterate_at(run, MOMENT_STOP);
    actions_drain_backlog(run);
    groups_catch_up(run, true);
}

static void finish(Run *run) {
    run_take_signals(run);
    maps_flush_slots(&run->maps, run->plan);
    call_each(run, ATTACH_END);
    // With no reader left, the exit status and the saved file still count.
    if (!run->out.sink.error || run->plan->has_checks || run->out.options.save_path) {
        windows_close_last(run);
        results_print_last_maps(run);
        windows_give_verdicts(run);
        print_end(run);
        notices_explain_silence(run);
        notices_explain_stacks(run);
        overhead_report(run);
    }
    if (run->options->process) {
        // A signal that ended the run has usually reached the command too.
        if (!run->was_signalled)
            run->has_command_failed = process_report_end(run->options->process, run->diagnostics);
        process_ask_to_end(run->options->process);
    }
    bool had_reader = !run->out.sink.error;
    publisher_flush(&run->out);
    if (!run->out.sink.error || (had_reader && run->diagnostics->error_count))
        losses_report(run);
    // The verdicts had nowhere to go, so the exit status would have no reason.
    else if (run->early_end && score_status(&run->score) == 3)
        report_warning(run->diagnostics, NO_SPAN, "the checks are UNKNOWN: %s", run->early_end);
}

static void perform_run(Run *run) {
    prepare_readers(run);
    if (run->options->has_yielded)
        priority_restore(getpid());
    diagnostics_flush(run->diagnostics, stderr);
    run->signal_fd = stop_signals_open();
    notices_announce(run);
    print_start(run);
    run->control->started = clock_now();
    if (call_each(run, ATTACH_BEGIN) && call_each(run, ATTACH_ITERATOR) &&
        has_reason_to_wait(run) && target_uprobes_start(run->probes.target_uprobes) &&
        !run_take_signals(run)) {
        trace(run);
    } else {
        run->control->live_until = run->started = run->stopped = clock_now();
        windows_open(run);
    }
    finish(run);
}

// One look at the counters ends by itself.
static uint64_t duration_of(const Plan *plan, const RunOptions *options) {
    bool is_one_look = plan->only_counters && !options->target.command_pid &&
                       !vec_any(query, &plan->queries, query->every);
    return !options->duration && is_one_look ? NANOSECONDS_PER_SECOND : options->duration;
}

static int exit_status(const Run *run) {
    uint8_t asked = (uint8_t)run->control->exit_status;
    if (asked || !run->plan->has_checks)
        return asked;
    return run->has_command_failed ? 1 : score_status(&run->score);
}

int run_plan(const Plan *plan, const RunOptions *options, Diagnostics *diagnostics) {
    Run run = {.plan = plan,
               .options = options,
               .diagnostics = diagnostics,
               .arena = diagnostics->arena,
               .duration = duration_of(plan, options),
               .signal_fd = -1,
               .shell_deadline = NEVER};
    int status = 0;
    if (pictures_check(options->output.format, plan, diagnostics) && set_up_kernel(&run) &&
        !options->is_dry && publisher_open(&run.out, &options->output, diagnostics)) {
        perform_run(&run);
        publisher_close(&run.out);
        status = exit_status(&run);
    }
    windows_free(&run);
    probes_close(&run.probes);
    stack_sweep_close(&run.sweep);
    decoder_close(&run.decoder);
    ring_close(&run.ring);
    maps_close(&run.maps);
    if (run.signal_fd >= 0)
        close(run.signal_fd);
    arena_free(&run.scratch);
    text_free(&run.message);
    return diagnostics->error_count ? 1 : status;
}
