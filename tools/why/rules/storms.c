// Calls and requests that are made again and again, and achieve nothing.
#include "tools/why/rules.h"

// Any client that backs off makes fewer.
#define RETRY_RATE 30
// A server's failures may only follow its own load. A storm multiplies that.
#define AMPLIFICATION 2.5
#define POLL_RATE 400
// A loop that spends more than this on each turn is doing work between its calls.
#define LONGEST_TURN (200e-6)
#define NEARLY_ALL 0.9
// Few things matter less than wasted effort that holds nobody up, but it is rarely that.
#define SEVERITY_OF_WASTE 0.1

static bool is_of_relevant(const RuleContext *context, int pid) {
    const Process *process = process_table_find(&context->snapshot->processes, pid);
    return process ? is_relevant(context->snapshot, process) : !has_target(context->snapshot);
}

static double severity_of_storm(const RuleContext *context, int pid) {
    const ProcessTable *processes = &context->snapshot->processes;
    const Process *process = process_table_find(processes, pid);
    return fmax(SEVERITY_OF_WASTE, process ? process_cpu(processes, process) : 0);
}

static double served_rate(const RuleContext *context, int pid) {
    const ProcessLog *log = context->delays ? index_process(context->delays->index, pid) : NULL;
    return log ? (double)log->served_count / context->snapshot->step_results[STEP_EXCHANGES].seconds
               : 0;
}

// A server's rows are put down to their clients.
static StepRows rows_by_client(const RuleContext *context, const StepRows *rows) {
    StepRows clients = {0};
    vec_each (each, rows) {
        StepRow row = *each;
        bool is_served = equal(row.op, "server");
        if (is_served && (!row.peer_pid || is_of_relevant(context, row.peer_pid)))
            continue;
        row.pid = is_served ? each->peer_pid : each->pid;
        row.peer_pid = is_served ? each->pid : each->peer_pid;
        row.comm = is_served ? "" : row.comm;
        vec_push(context->arena, &clients, row);
    }
    return rows_group(context->arena, &clients, BY_PID | BY_PLACE);
}

static bool is_storm(const RuleContext *context, const StepRow *row, double least_rate) {
    return row->rate >= least_rate && row->rate >= AMPLIFICATION * served_rate(context, row->pid);
}

// ---- retry-storm

static bool report_refused_connects(RuleContext *context) {
    bool are_any_refused =
        vec_any(network, &context->snapshot->networks,
                network_rate(network, TRAFFIC_FAILED_CONNECTS) >= RETRY_RATE / 2.0);
    const StepRows *connects = are_any_refused ? request_step(context, STEP_CONNECTS, 0) : NULL;
    if (!connects)
        return are_any_refused;
    ROWS_WHERE(refused, context->arena, connects, equal(row->error, "ECONNREFUSED"));
    StepRows peers = rows_group(context->arena, &refused, BY_PID | BY_PLACE);
    const StepRow *worst = vec_find(row, &peers, is_storm(context, row, RETRY_RATE));
    if (!worst)
        return false;
    const char *peer = name_of_peer(context, worst->place, worst->rport);
    report_cause(context, severity_of_storm(context, worst->pid), worst->pid, worst->comm,
                 "%s keeps connecting to %s, where nothing listens",
                 name_of(context, worst->pid, worst->comm), peer);
    add_culprit(context, "peer", peer);
    add_evidence(context,
                 command_on_process(context,
                                    process_table_find(&context->snapshot->processes, worst->pid),
                                    "tcp.connect: rate() by raddr, rport, error"),
                 "it is refused at %s", figure(context, "rate", worst->rate, UNIT_RATE));
    return true;
}

void check_retry_storm(RuleContext *context) {
    if (report_refused_connects(context))
        return;
    StepRows routes =
        rows_by_client(context, &context->snapshot->step_results[STEP_REQUESTS].rows[0]);
    const StepRow *worst = vec_find(
        row, &routes,
        2 * row->failures > row->count &&
            is_storm(context, row, is_of_relevant(context, row->pid) ? RETRY_RATE : POLL_RATE / 2));
    const char *query = "http: rate() by comm, role, route, status top 5";
    const StepRow *near = vec_find(
        row, &routes, 2 * row->failures > row->count && is_storm(context, row, RETRY_RATE / 2.0));
    if (!worst && near) {
        near_miss(context, "%s asks for %s at %s, and mostly fails",
                  name_of(context, near->pid, near->comm), near->place,
                  amount(context, near->rate, UNIT_RATE));
        return;
    }
    if (!worst) {
        if (rows_if_run(context, STEP_REQUESTS) || !context->requests[STEP_REQUESTS].is_wanted)
            rule_out(context, command_on_target(context, query),
                     "no client keeps failing at a high rate");
        return;
    }
    report_cause(
        context, severity_of_storm(context, worst->pid), worst->pid, worst->comm,
        "%s keeps asking %s for %s, which keeps failing", name_of(context, worst->pid, worst->comm),
        worst->peer_pid ? name_of(context, worst->peer_pid, NULL) : "a server", worst->place);
    add_culprit(context, "route", worst->place);
    add_evidence(context,
                 command_on_process(
                     context, process_table_find(&context->snapshot->processes, worst->pid), query),
                 "it asks at %s, and %s of the answers are 429 or 5xx",
                 figure(context, "rate", worst->rate, UNIT_RATE),
                 figure(context, "failed", worst->failures / worst->count, UNIT_SHARE));
}

// ---- busy-polling

static bool is_look_at_file(const char *call) {
    return equals_one_of(call, "stat", "lstat", "newfstatat", "statx", "access", "faccessat",
                         "faccessat2");
}

static bool is_transfer(const char *call) {
    return starts_with(call, "read") || starts_with(call, "write") || starts_with(call, "pread") ||
           starts_with(call, "pwrite") || starts_with(call, "recv") || starts_with(call, "send") ||
           starts_with(call, "accept") || starts_with(call, "getdents") ||
           starts_with(call, "open") ||
           equals_one_of(call, "splice", "io_getevents", "io_submit", "io_uring_enter", "flock",
                         "wait4");
}

static bool is_poll(const char *call) {
    return starts_with(call, "epoll_wait") || starts_with(call, "epoll_pwait") ||
           equals_one_of(call, "poll", "ppoll", "select", "pselect6", "sched_yield");
}

// Gives `failures` the calls that found nothing, and `count` those and the ones that moved data.
static StepRows futile_calls(const RuleContext *context, const StepRows *calls) {
    StepRows rows = {0};
    vec_each (each, calls) {
        StepRow row = *each;
        // These return 0 when they succeed.
        if ((is_look_at_file(row.call) || equal(row.call, "flock")) && *row.error != 'E')
            row.failures = 0;
        row.count = is_poll(row.call) ? row.failures : row.count;
        row.rate = row.failures * each->rate / each->count;
        row.threads = row.rate;
        if (is_look_at_file(row.call) || is_poll(row.call) || is_transfer(row.call))
            vec_push(context->arena, &rows, row);
    }
    step_rows_sort(&rows);
    return rows_group(context->arena, &rows, BY_PID);
}

static bool is_polling(const RuleContext *context, const StepRow *row) {
    const ProcessTable *processes = &context->snapshot->processes;
    const Process *process = process_table_find(processes, row->pid);
    return process && row->rate >= POLL_RATE && row->failures >= NEARLY_ALL * row->count &&
           process_cpu(processes, process) <= row->rate * LONGEST_TURN &&
           (process_cpu(processes, process) >= SEVERITY_OF_WASTE / 2 || row->rate >= 5 * POLL_RATE);
}

static double count_of_process(const StepRows *rows, int pid) {
    double count = 0;
    vec_each (row, rows)
        count += row->pid == pid ? row->count : 0;
    return count;
}

static bool report_polled_queue(RuleContext *context) {
    StepRows commands =
        rows_by_client(context, &context->snapshot->step_results[STEP_REQUESTS].rows[1]);
    const StepRow *worst = vec_find(
        row, &commands,
        row->failures >= NEARLY_ALL * row->count && is_storm(context, row, POLL_RATE) &&
            (equals_one_of(row->place, "LPOP", "RPOP", "SPOP", "LMOVE", "RPOPLPUSH", "ZPOPMIN") ||
             (equal(row->place, "GET") &&
              !starts_with(comm_of(context, row->pid, row->comm), "redis-bench"))) &&
            row->count >= NEARLY_ALL * count_of_process(&commands, row->pid));
    if (!worst)
        return false;
    report_cause(context, severity_of_storm(context, worst->pid), worst->pid, worst->comm,
                 "%s keeps asking Redis for work with %s, and there is none",
                 name_of(context, worst->pid, worst->comm), worst->place);
    add_evidence(context,
                 command_on_process(context,
                                    process_table_find(&context->snapshot->processes, worst->pid),
                                    "redis: rate(), avg(bytes) by command"),
                 "it asks at %s, and %s of the answers are empty",
                 figure(context, "rate", worst->rate, UNIT_RATE),
                 figure(context, "empty", worst->failures / worst->count, UNIT_SHARE));
    return true;
}

void check_busy_polling(RuleContext *context) {
    const Snapshot *snapshot = context->snapshot;
    vec_each (process, &snapshot->processes.all)
        if (is_in_scope(snapshot, *process) &&
            process_rate(&snapshot->processes, *process, WORK_SYSTEM) >= SEVERITY_OF_WASTE &&
            !(*process)->is_kernel)
            request_step(context, STEP_FAILURES, (*process)->pid);
    if (report_polled_queue(context))
        return;
    StepRows processes = futile_calls(context, &snapshot->step_results[STEP_FAILURES].rows[1]);
    const StepRow *worst = vec_find(row, &processes, is_polling(context, row));
    const char *query = "syscall: rate(), count(ret == 0) as zero by name, error top 5";
    const StepRow *near = vec_find(
        row, &processes, row->rate >= POLL_RATE / 2.0 && row->failures >= NEARLY_ALL * row->count);
    if (!worst && near) {
        near_miss(context, "%s makes calls that find nothing at %s",
                  name_of(context, near->pid, near->comm), amount(context, near->rate, UNIT_RATE));
        return;
    }
    if (!worst) {
        if (rows_if_run(context, STEP_FAILURES) || !context->requests[STEP_FAILURES].is_wanted)
            rule_out(context, command_on_target(context, query),
                     "no process keeps making calls in vain");
        return;
    }
    const Process *process = process_table_find(&snapshot->processes, worst->pid);
    report_cause(context, severity_of_storm(context, worst->pid), worst->pid, worst->comm,
                 "%s keeps calling %s without waiting, and finds nothing to do",
                 name_of(context, worst->pid, worst->comm), worst->call);
    add_evidence(context, command_on_process(context, process, query),
                 "it makes calls that achieve nothing at %s, and uses %s of a CPU",
                 figure(context, "rate", worst->rate, UNIT_RATE),
                 figure(context, "cpu", process_cpu(&snapshot->processes, process), UNIT_SHARE));
    add_running_stack(context, worst->pid, 0);
}
