// Connections that are turned away, and packets that are lost.
#include "runtime/use/thresholds.h"
#include "tools/why/rules.h"

// One or two can be a single unlucky moment.
#define MIN_LOSSES 4
// What a lost packet costs when too few follow it to show the gap: the shortest timeout, in
// seconds.
#define COST_OF_A_LOSS 0.2

static bool is_network_in_scope(const RuleContext *context, const Network *network) {
    return network->has_target || !has_target(context->snapshot);
}

// ---- listen-overflow

static bool has_seen_call(const RuleContext *context, StepKind step, int port) {
    vec_each (row, context->snapshot->step_results[step].rows)
        if (row->rport == port && is_row_in_scope(context->snapshot, row))
            return true;
    return false;
}

static bool is_called_from_scope(const RuleContext *context, const Network *network, int port) {
    vec_each (socket, tcp_sockets_in(context, network))
        if (socket->rport == port && socket->is_client &&
            is_socket_in_scope(context, network, socket))
            return true;
    return has_seen_call(context, STEP_RETRANSMITS, port) ||
           has_seen_call(context, STEP_CONNECTS, port);
}

// Of those that have dropped any in this run, and that are in scope.
static const Socket *overflowing_listener(const RuleContext *context, const Network *network) {
    const Socket *worst = NULL;
    vec_each (socket, tcp_sockets_in(context, network))
        if (socket->is_listening && socket->drops > (worst ? worst->drops : 0) &&
            (is_socket_in_scope(context, network, socket) ||
             is_called_from_scope(context, network, socket->lport)))
            worst = socket;
    return worst;
}

static void report_listener(RuleContext *context, const Network *network, const Socket *listener,
                            const char *command) {
    const Process *owner = listener ? owner_of_socket(context, network, listener) : NULL;
    double rate = network_rate(network, TRAFFIC_OVERFLOWS);
    // Each costs a client at least a second.
    report_cause(context, fmax(rate, SEVERITY_THAT_SPREADS), owner ? owner->pid : 0, NULL,
                 "%s accepts too slowly, so the kernel drops connections to %s",
                 owner ? name_of(context, owner->pid, NULL) : "a server",
                 listener ? arena_printf(context->arena, "port %d", listener->lport) : "it");
    add_evidence(context, command, "a listener's queue overflowed %s times, at %s",
                 figure(context, "overflows", network->count[TRAFFIC_OVERFLOWS], UNIT_NONE),
                 figure(context, "rate", rate, UNIT_RATE));
    if (!listener)
        return;
    add_culprit(context, "port", arena_printf(context->arena, "%d", listener->lport));
    add_evidence(
        context,
        command_on_machine(context, arena_printf(context->arena,
                                                 "tcp.connect: hist(latency) where rport == %d",
                                                 listener->lport)),
        "port %d has %s connections waiting, a backlog of %s, and %s drops in this run",
        listener->lport, figure(context, "queued", listener->queued, UNIT_NONE),
        figure(context, "backlog", listener->backlog, UNIT_NONE),
        figure(context, "drops", listener->drops, UNIT_NONE));
}

// The counters are those of the reader's namespace.
static const char *command_in(const RuleContext *context, const Network *network) {
    const Network *own = network_of_process(context, context->snapshot->processes.own_pid);
    const char *command = command_of_counters(context, RESOURCE_TCP);
    return network == own || !network->pid || context->snapshot->target->kind == TARGET_COMMAND
               ? command
               : arena_printf(context->arena, "nsenter -n -t %d %s", network->pid, command);
}

void check_listen_overflow(RuleContext *context) {
    const Network *worst = NULL;
    bool are_there_any = false;
    vec_each (network, &context->snapshot->networks) {
        double overflows = network->count[TRAFFIC_OVERFLOWS];
        if (!is_network_in_scope(context, network) || overflows == 0)
            continue;
        are_there_any = true;
        bool matters = !has_target(context->snapshot) || overflowing_listener(context, network);
        if (matters && (!worst || overflows > worst->count[TRAFFIC_OVERFLOWS]))
            worst = network;
        // A client's socket that is seen now may be gone by the last round.
        if (has_target(context->snapshot)) {
            request_step(context, STEP_RETRANSMITS, 0);
            request_step(context, STEP_CONNECTS, 0);
        }
    }
    if (worst)
        report_listener(context, worst, overflowing_listener(context, worst),
                        command_in(context, worst));
    else
        rule_out(context, command_of_counters(context, ALL_COUNTERS), "%s",
                 are_there_any ? "a queue overflows, but not one that the target uses"
                               : "no queue overflowed");
}

// ---- packet-loss

static double resent_share(const Network *network) {
    double resent = network->count[TRAFFIC_RESENT];
    return resent > 0 ? resent / (resent + network->count[TRAFFIC_SENT]) : 0;
}

// On one machine, what the peer has to send again delays the target just as much.
static bool concerns_scope(const RuleContext *context, const Network *network, const StepRow *row) {
    if (is_row_in_scope(context->snapshot, row))
        return true;
    vec_each (socket, tcp_sockets_in(context, network))
        if (socket->lport == row->rport && is_socket_in_scope(context, network, socket))
            return true;
    return false;
}

// Losses come in bursts with long pauses between, which a short trace can miss. Open connections
// have their own counts.
static StepRows lossy_connections(const RuleContext *context, const Network *network) {
    ROWS_WHERE(rows, context->arena, context->snapshot->step_results[STEP_RETRANSMITS].rows,
               concerns_scope(context, network, row));
    if (rows.count)
        return rows_group(context->arena, &rows, BY_PID | BY_PLACE);
    // A socket's own counts go back to its birth, so it must at least have sent in this run.
    double watched = (double)(context->snapshot->now - network->first_seen);
    const Socket *worst = NULL;
    vec_each (socket, tcp_sockets_in(context, network))
        if (socket->resent > (worst ? worst->resent : 0) && socket->since_sending <= watched &&
            reaches(socket->resent / socket->sent, THRESHOLD_RETRANSMIT_SHARE) &&
            is_socket_in_scope(context, network, socket))
            worst = socket;
    const Process *owner = worst ? owner_of_socket(context, network, worst) : NULL;
    if (worst)
        vec_push(context->arena, &rows,
                 (StepRow){owner ? owner->pid : 0, .comm = "", .place = worst->raddr,
                           .rport = worst->rport, .count = worst->resent});
    return rows;
}

static void report_loss(RuleContext *context, const Network *network, const StepRows *rows) {
    // The one that was asked about, or else one that has an owner.
    const StepRow *row = rows->count ? rows->items : NULL;
    vec_each (other, rows)
        if (other->pid && is_row_in_scope(context->snapshot, other) &&
            !(row->pid && is_row_in_scope(context->snapshot, row)))
            row = other;
    double rate = network_rate(network, TRAFFIC_RESENT);
    const char *peer = row ? name_of_peer(context, row->place, row->rport) : NULL;
    report_cause(context, fmax(rate * COST_OF_A_LOSS, SEVERITY_THAT_SPREADS), row ? row->pid : 0,
                 row ? row->comm : NULL, "%s of TCP's segments have to be sent again%s",
                 amount(context, resent_share(network), UNIT_SHARE),
                 row ? arena_printf(context->arena, ", as from %s to %s",
                                    name_of(context, row->pid, row->comm), peer)
                     : "");
    add_culprit(context, "peer", peer);
    add_evidence(context, command_in(context, network), "%s segments were sent again, at %s",
                 figure(context, "retransmits", network->count[TRAFFIC_RESENT], UNIT_NONE),
                 figure(context, "rate", rate, UNIT_RATE));
    if (row)
        add_evidence(
            context,
            row->rate > 0
                ? command_of_step(context, STEP_RETRANSMITS, 0)
                : command_on_machine(context, "tcp.retransmit: count() by pid, comm, raddr, rport"),
            "%s sent %s packets to %s again%s", name_of(context, row->pid, row->comm),
            figure(context, "resent", row->count, UNIT_NONE), peer,
            row->rate > 0 ? "" : ", since it connected");
}

static bool report_slow_reader(RuleContext *context, const Network *network) {
    const Socket *worst = NULL;
    vec_each (socket, &look_up(context, LOOKUP_UDP_SOCKETS, network->id)->sockets)
        if (socket->drops > (worst ? worst->drops : 0) &&
            is_socket_in_scope(context, network, socket))
            worst = socket;
    if (!worst)
        return false;
    const Process *owner = owner_of_socket(context, network, worst);
    report_cause(context, SEVERITY_THAT_SPREADS, owner ? owner->pid : 0, NULL,
                 "%s reads UDP port %d too slowly, so the kernel drops its datagrams",
                 owner ? name_of(context, owner->pid, NULL) : "a process", worst->lport);
    add_culprit(context, "port", arena_printf(context->arena, "%d", worst->lport));
    add_evidence(
        context, command_on_machine(context, "net.drop: rate() by reason"),
        "datagrams find no room at %s; that socket has dropped %s in this run",
        figure(context, "rate", network_rate(network, TRAFFIC_DATAGRAMS_DROPPED), UNIT_RATE),
        figure(context, "drops", worst->drops, UNIT_NONE));
    return true;
}

static bool report_interface(RuleContext *context) {
    vec_each (usage, &context->snapshot->counters) {
        if (usage->resource != RESOURCE_NET || usage->verdict < VERDICT_SATURATED ||
            has_target(context->snapshot) ||
            !(reaches(usage->saturation.mean, THRESHOLD_NET_DROPS) || usage->errors >= MIN_LOSSES))
            continue;
        report_cause(context, SEVERITY_THAT_SPREADS, 0, NULL, "the interface %s loses packets",
                     usage->instance);
        add_culprit(context, "device", usage->instance);
        add_evidence(context, command_of_counters(context, RESOURCE_NET), "it drops %s; errors: %s",
                     figure(context, "drops", usage->saturation.mean, UNIT_RATE),
                     figure(context, "errors", usage->errors, UNIT_NONE));
        return true;
    }
    return false;
}

void check_packet_loss(RuleContext *context) {
    double worst_share = 0;
    vec_each (network, &context->snapshot->networks) {
        if (!is_network_in_scope(context, network))
            continue;
        if (reaches(network_rate(network, TRAFFIC_DATAGRAMS_DROPPED), THRESHOLD_NET_DROPS) &&
            report_slow_reader(context, network))
            return;
        worst_share = fmax(worst_share, resent_share(network));
        if (!reaches(resent_share(network), THRESHOLD_RETRANSMIT_SHARE))
            continue;
        request_step(context, STEP_RETRANSMITS, 0);
        StepRows rows = lossy_connections(context, network);
        if (network->count[TRAFFIC_RESENT] >= MIN_LOSSES &&
            (rows.count || !has_target(context->snapshot))) {
            report_loss(context, network, &rows);
            return;
        }
    }
    if (!reaches(worst_share, THRESHOLD_RETRANSMIT_SHARE))
        note_closeness(context, worst_share, threshold_value(THRESHOLD_RETRANSMIT_SHARE));
    if (!report_interface(context))
        rule_out(context, command_of_counters(context, ALL_COUNTERS),
                 "%s of segments were sent again%s",
                 figure(context, "share", worst_share, UNIT_SHARE),
                 !reaches(worst_share, THRESHOLD_RETRANSMIT_SHARE) ? ""
                 : has_target(context->snapshot) ? ", but few or none of the target's"
                                                 : ", but only a few in all");
}
