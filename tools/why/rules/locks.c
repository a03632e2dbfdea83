// Threads that compete for a futex or for a file's lock, as against those that wait for work.
#include "tools/why/delays/runtimes.h"
#include "tools/why/rules.h"

static const char *const futex_calls[] = {"futex", "futex_waitv", "futex_wait", NULL};
static const char *const file_lock_calls[] = {"flock", "fcntl", NULL};
static const char *const accept_calls[] = {"accept", "accept4", NULL};

static void report_file_lock(RuleContext *context, const StepRow *waits) {
    int holder = look_up(context, LOOKUP_LOCK_HOLDER, waits->pid)->number;
    report_cause(
        context, waits->threads, holder ? holder : waits->pid, holder ? NULL : waits->comm,
        "%s waits for a lock on a file%s", name_of(context, waits->pid, waits->comm),
        holder ? arena_printf(context->arena, ", which %s holds", name_of(context, holder, NULL))
               : "");
    add_evidence(context, command_of_step(context, STEP_WAITS, waits->pid),
                 "processes are blocked in %s for %s", waits->call,
                 figure_of_time(context, "blocked", waits->threads));
}

static void report_futex(RuleContext *context, const StepRows *locks, const StepRow *process) {
    ROWS_WHERE(own, context->arena, locks, row->pid == process->pid);
    StepRow lock = rows_group(context->arena, &own, BY_PLACE).items[0];
    ROWS_WHERE(released, context->arena, &own, equal(row->place, lock.place) && row->stack.count);
    report_cause(context, process->threads, process->pid, NULL, "%s loses %s queueing for a lock",
                 name_of(context, process->pid, NULL),
                 figure_of_time(context, "blocked", process->threads));
    add_culprit(context, "lock", lock.place);
    const char *command = command_of_step(context, STEP_LOCKS, process->pid);
    add_evidence(context, command,
                 "waits for that lock come at %s, last %s on average, and add up to %s",
                 figure(context, "waits", lock.rate, UNIT_RATE),
                 figure(context, "latency", row_latency(&lock), UNIT_DURATION),
                 figure_of_time(context, "blocked", lock.threads));
    if (!released.count) {
        add_evidence(context, command, "it was not released once during the trace");
        return;
    }
    show_stack(context, &released.items[0]);
    add_evidence(context, command,
                 "the stack shown is the holder's, as it ended %s of that waiting",
                 figure(context, "share", released.items[0].threads / lock.threads, UNIT_SHARE));
}

// Some pools take turns at accept() under a mutex, and are idle while they queue for it.
static bool is_queueing_to_accept(const StepRows *waits, int pid, double threads) {
    vec_each (row, waits)
        if (row->pid == pid && is_one_of(row->call, accept_calls) &&
            row->threads > 1 - BOUND_BY_WAITS && row->threads < fmin(threads, 1) + BOUND_BY_WAITS)
            return true;
    return false;
}

// Tracing locks costs something for every system call, so it is spared where each sleep lasted the
// whole trace, and none can be a deadlock.
static bool is_dormant(const RuleContext *context, const StepRow *sleeps) {
    return sleeps->count <= round(sleeps->threads) &&
           look_up(context, LOOKUP_UNSIGNALLED, sleeps->pid)->number >= sleeps->count;
}

void check_lock_contention(RuleContext *context) {
    const StepRows *waits = request_step(context, STEP_WAITS, 0);
    if (!waits)
        return;
    ROWS_WHERE(on_files, context->arena, waits,
               is_one_of(row->call, file_lock_calls) && !row->is_uninterruptible);
    StepRow file_waits = rows_total(context->arena, &on_files);
    ROWS_WHERE(on_futexes, context->arena, waits, is_one_of(row->call, futex_calls));
    StepRows sleepers = rows_group(context->arena, &on_futexes, BY_PID);
    // Every machine has pools asleep on futexes, so those that are woken most are looked at first.
    ROWS_WHERE(suspects, context->arena, &sleepers,
               row->threads >= BOUND_BY_WAITS && !is_dormant(context, row));
    vec_each (suspect, &suspects)
        suspect->threads = 0;
    suspects = rows_group(context->arena, &suspects, BY_PID);
    const StepRows *locks = NULL;
    vec_each (suspect, &suspects)
        locks = request_step(context, STEP_LOCKS, suspect->pid);
    StepRow worst = {0};
    if (locks) {
        ROWS_WHERE(queues, context->arena, locks,
                   !is_queueing_to_accept(waits, row->pid, row->threads) &&
                       !is_interpreter_lock(row->place));
        worst = queues.count ? rows_group(context->arena, &queues, BY_PID).items[0] : worst;
    }
    note_closeness(context, fmax(worst.threads, file_waits.threads), BOUND_BY_WAITS);
    if (locks && worst.threads >= BOUND_BY_WAITS && worst.threads >= file_waits.threads)
        report_futex(context, locks, &worst);
    else if (file_waits.threads >= BOUND_BY_WAITS)
        report_file_lock(context, &file_waits);
    else if (locks)
        rule_out(context, command_of_step(context, STEP_LOCKS, suspects.items[0].pid),
                 "threads wait on futexes, but for work: competing for one takes %s",
                 figure_of_time(context, "blocked", worst.threads));
    else if (!suspects.count && sleepers.count && sleepers.items[0].threads >= BOUND_BY_WAITS)
        rule_out(context, command_of_step(context, STEP_WAITS, 0),
                 "threads sleep on futexes, but for work that has not come");
    else if (!suspects.count)
        rule_out(context, command_of_step(context, STEP_WAITS, 0), "waits for locks took %s",
                 figure_of_time(
                     context, "blocked",
                     fmax(file_waits.threads, sleepers.count ? sleepers.items[0].threads : 0)));
}

// Where threads serve no requests, no delay shows it.
void check_interpreter_lock(RuleContext *context) {
    const StepRows *locks = rows_if_run(context, STEP_LOCKS);
    ROWS_WHERE(queues, context->arena, context->snapshot->step_results[STEP_LOCKS].rows,
               is_interpreter_lock(row->place));
    StepRows processes = rows_group(context->arena, &queues, BY_PID);
    if (!locks || !processes.count || processes.items[0].threads < 2 * BOUND_BY_WAITS) {
        note_closeness(context, processes.count ? processes.items[0].threads : 0,
                       2 * BOUND_BY_WAITS);
        check_delays(context);
        return;
    }
    const StepRow *worst = processes.items;
    report_cause(context, worst->threads, worst->pid, NULL,
                 "threads of %s wait for Python's interpreter lock",
                 name_of(context, worst->pid, NULL));
    add_evidence(context, command_of_step(context, STEP_LOCKS, worst->pid), "they lose %s to it",
                 figure_of_time(context, "blocked", worst->threads));
    add_running_stack(context, worst->pid, 0);
}
