// What is left when every counter is clean: a thread is blocked, and is either waiting or idle.
#include "host/kernel/clock.h"
#include "tools/why/rules.h"

// With no target: a client that is answered sooner is a busy one, and not a victim. One long wait
// may be a subscription.
#define SLOW_REPLY (10.0 * MILLISECOND)
#define MIN_REPLIES 2
// The kernel times a socket's silence in ticks of up to this.
#define SHORTEST_SILENCE (10.0 * MILLISECOND)
#define HUNG_SILENCE (1.0 * NANOSECONDS_PER_SECOND)
// Up to this many segments a second, watching every one costs too little to think about.
#define LIGHT_TRAFFIC 5000

// ---- dependency-wait

// Tracing replies costs something for every packet, so under heavy traffic it takes a sign first.
static bool may_wait_for_replies(const RuleContext *context, const Network *network) {
    double traffic = network_rate(network, TRAFFIC_SENT);
    if (traffic < LIGHT_TRAFFIC)
        return traffic > 0;
    vec_each (socket, tcp_sockets_in(context, network))
        if (socket->is_client &&
            (has_target(context->snapshot)
                 ? is_socket_in_scope(context, network, socket)
                 : socket->is_unanswered && socket->since_sending > SHORTEST_SILENCE &&
                       socket->since_sending < HUNG_SILENCE))
            return true;
    return false;
}

static bool is_reading(const RuleContext *context, int pid, int descriptor) {
    vec_each (read, &look_up(context, LOOKUP_BLOCKED_READS, pid)->files)
        if (read->number == descriptor)
            return true;
    return false;
}

// A reply that never comes makes no event.
static StepRow hung_exchange_of(const RuleContext *context, const Process *process) {
    const Network *network = network_of_process(context, process->pid);
    if (!process->is_target || !process->is_present || !network)
        return (StepRow){0};
    vec_each (socket, tcp_sockets_in(context, network)) {
        if (!socket->is_client || !socket->is_unanswered || socket->since_sending < HUNG_SILENCE)
            continue;
        vec_each (descriptor, descriptors_held_by(context, process->pid))
            if (descriptor->socket == socket->inode &&
                is_reading(context, process->pid, descriptor->number))
                return (StepRow){process->pid,           .comm = process->comm,
                                 .place = socket->raddr, .rport = socket->rport,
                                 .threads = 1,           .longest = socket->since_sending};
    }
    return (StepRow){0};
}

// Its process if that is on this machine, and the round trip to it if a connection is still open.
static const Process *find_server(const RuleContext *context, const StepRow *row, double *rtt) {
    const Network *network = network_of_process(context, row->pid);
    if (!network)
        network = network_of_process(context, context->snapshot->processes.own_pid);
    if (!network)
        return NULL;
    bool is_local = starts_with(row->place, "127.") || equal(row->place, "::1");
    vec_each (socket, tcp_sockets_in(context, network)) {
        if (socket->rport == row->rport && socket->is_established &&
            equal(socket->raddr, row->place)) {
            is_local |= socket->is_local;
            *rtt = fmin(*rtt, socket->rtt);
        }
    }
    vec_each (socket, tcp_sockets_in(context, network))
        if (is_local && socket->is_listening && socket->lport == row->rport)
            return owner_of_socket(context, network, socket);
    return NULL;
}

static void report_server(RuleContext *context, const StepRow *sum) {
    double rtt = NAN;
    const Process *server = find_server(context, sum, &rtt);
    const char *peer = name_of_peer(context, sum->place, sum->rport);
    const char *client = name_of(context, sum->pid, sum->comm);
    ROWS_WHERE(parts, context->arena, context->snapshot->step_results[STEP_REPLIES].rows,
               sum->count && row->rport == sum->rport && equal(row->place, sum->place));
    const char *query =
        arena_printf(context->arena, "tcp.rtt: hist(rtt) where rport == %d", sum->rport);
    report_cause(
        context, sum->threads, server ? server->pid : sum->pid, server ? NULL : sum->comm,
        "%s spends %s waiting for %s%s", name_of_sum(context, sum, &parts),
        figure_of_time(context, "waiting", sum->threads), peer,
        server ? arena_printf(context->arena, ", which is %s", name_of(context, server->pid, NULL))
               : "");
    add_culprit(context, "peer", peer);
    add_culprit(context, "client", server ? client : NULL);
    if (sum->count)
        add_evidence(context, command_of_step(context, STEP_REPLIES, sum->pid),
                     "replies come at %s, and take %s on average and up to %s",
                     figure(context, "replies", sum->rate, UNIT_RATE),
                     figure(context, "latency", row_latency(sum), UNIT_DURATION),
                     figure(context, "longest", sum->longest, UNIT_DURATION));
    else
        add_evidence(
            context,
            command_on_target(context, "offcpu: sum(latency) by comm, syscall, stack top 10"),
            "it sent its request %s ago, has had no answer, and is blocked reading",
            figure(context, "silence", sum->longest, UNIT_DURATION));
    if (!isnan(rtt))
        add_evidence(context, command_on_target(context, query),
                     "the network's round trip accounts for %s of each wait",
                     figure(context, "rtt", rtt, UNIT_DURATION));
    show_histogram(context, STEP_REPLIES, sum,
                   "tcp.reply: hist(latency) where raddr == %s && rport == %d",
                   program_quote(context->arena, sum->place), sum->rport);
}

void check_dependency_wait(RuleContext *context) {
    const Snapshot *snapshot = context->snapshot;
    bool is_suspected = false;
    vec_each (network, &snapshot->networks)
        is_suspected |= (network->has_target || !has_target(snapshot)) &&
                        may_wait_for_replies(context, network);
    const StepRows *replies =
        is_suspected ? request_step(context, STEP_REPLIES, 0) : rows_if_run(context, STEP_REPLIES);
    StepRows peers =
        rows_group(context->arena, snapshot->step_results[STEP_REPLIES].rows, BY_PLACE);
    ROWS_WHERE(slow, context->arena, &peers,
               has_target(snapshot) ||
                   (row_latency(row) >= SLOW_REPLY && row->count >= MIN_REPLIES));
    StepRow worst = slow.count ? slow.items[0] : (StepRow){0};
    vec_each (process, &snapshot->processes.all) {
        StepRow hung =
            worst.threads < BOUND_BY_WAITS ? hung_exchange_of(context, *process) : (StepRow){0};
        worst = hung.pid ? hung : worst;
    }
    if (worst.threads >= BOUND_BY_WAITS)
        report_server(context, &worst);
    else if (replies)
        rule_out(context, command_of_step(context, STEP_REPLIES, 0), "waits for %s took %s",
                 has_target(snapshot) ? "replies" : "slow replies",
                 figure_of_time(context, "waiting", worst.threads));
    else if (!is_suspected)
        rule_out(context,
                 command_on_target(
                     context, "tcp.reply: hist(latency) by raddr, rport where role == \"client\""),
                 "no TCP request was seen waiting for an answer");
}

// ---- none

enum { MAX_CALLS_NAMED = 4 };

void check_none(RuleContext *context) {
    const Snapshot *snapshot = context->snapshot;
    report_cause(context, 0, 0, NULL, "found nothing %s",
                 has_target(snapshot)
                     ? arena_printf(context->arena, "that slows %s", snapshot->target->description)
                     : "wrong with this machine");
    double cpu = 0;
    vec_each (process, &snapshot->processes.all)
        if (is_in_scope(snapshot, *process))
            cpu += process_cpu(&snapshot->processes, *process);
    add_evidence(context, command_of_cpu_time(context), "%s %s of a CPU",
                 has_target(snapshot) ? "it uses" : "processes use",
                 figure(context, "cpu", cpu, UNIT_SHARE));
    StepRows calls = rows_group(context->arena, snapshot->step_results[STEP_WAITS].rows, BY_CALL);
    double all = rows_total(context->arena, &calls).threads;
    Text named = {0};
    for (size_t i = 0; has_target(snapshot) && i < calls.count && i < MAX_CALLS_NAMED; i++)
        if (calls.items[i].threads >= all / 100)
            text_printf(&named, "%s%s (%s)", i ? ", " : "",
                        *calls.items[i].call ? calls.items[i].call : "page faults",
                        amount(context, calls.items[i].threads / all, UNIT_SHARE));
    if (named.length)
        add_evidence(context, command_of_step(context, STEP_WAITS, 0),
                     "when its threads are blocked, it is in %s", named.bytes);
    text_free(&named);
}
