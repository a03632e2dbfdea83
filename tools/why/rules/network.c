// Connections that are turned away, and packets that are lost.
#include <string.h>

#include "runtime/use/thresholds.h"
#include "tools/why/rules.h"

// One or two can be a single unlucky moment.
#define MIN_LOSSES 4
// What a lost packet costs when too few follow it to show the gap: the shortest timeout, in
// seconds.
#define COST_OF_A_LOSS 0.2

static bool is_network_in_question(const RuleContext *context, const Network *network) {
    return network->has_target || !has_target(context->facts);
}

const char *name_of_peer(const RuleContext *context, const char *address, int port) {
    return arena_printf(context->arena, strchr(address, ':') ? "[%s]:%d" : "%s:%d", address, port);
}

// ---- listen-overflow

static bool has_seen_call(const RuleContext *context, StepKind step, int port) {
    vec_each (line, context->facts->answers[step].lines)
        if (line->rport == port && line_is_in_question(context->facts, line))
            return true;
    return false;
}

static bool is_called_by_question(const RuleContext *context, const Network *network, int port) {
    vec_each (socket, tcp_sockets_in(context, network))
        if (socket->rport == port && socket->is_client &&
            is_socket_in_question(context, network, socket))
            return true;
    return has_seen_call(context, STEP_RETRANSMITS, port) ||
           has_seen_call(context, STEP_CONNECTS, port);
}

// Of those that have dropped any in this run, and that the question is about.
static const Socket *overflowing_listener(const RuleContext *context, const Network *network) {
    const Socket *worst = NULL;
    vec_each (socket, tcp_sockets_in(context, network))
        if (socket->is_listening && socket->drops > (worst ? worst->drops : 0) &&
            (is_socket_in_question(context, network, socket) ||
             is_called_by_question(context, network, socket->lport)))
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
    const Network *own = network_of_process(context, context->facts->processes.own_pid);
    const char *command = command_of_counters(context, RESOURCE_TCP);
    return network == own || !network->pid || context->facts->target->kind == TARGET_COMMAND
               ? command
               : arena_printf(context->arena, "nsenter -n -t %d %s", network->pid, command);
}

void judge_listen_overflow(RuleContext *context) {
    const Network *worst = NULL;
    bool are_there_any = false;
    vec_each (network, &context->facts->networks) {
        double overflows = network->count[TRAFFIC_OVERFLOWS];
        if (!is_network_in_question(context, network) || overflows == 0)
            continue;
        are_there_any = true;
        bool matters = !has_target(context->facts) || overflowing_listener(context, network);
        if (matters && (!worst || overflows > worst->count[TRAFFIC_OVERFLOWS]))
            worst = network;
        // A client's socket that is seen now may be gone by the last ruling.
        if (has_target(context->facts)) {
            consult(context, STEP_RETRANSMITS, 0);
            consult(context, STEP_CONNECTS, 0);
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
static bool concerns_question(const RuleContext *context, const Network *network,
                              const StepRow *line) {
    if (line_is_in_question(context->facts, line))
        return true;
    vec_each (socket, tcp_sockets_in(context, network))
        if (socket->lport == line->rport && is_socket_in_question(context, network, socket))
            return true;
    return false;
}

// Losses come in bursts with long pauses between, which a short trace can miss. Open connections
// have their own counts.
static Lines lossy_connections(const RuleContext *context, const Network *network) {
    LINES_WHERE(lines, context->arena, context->facts->answers[STEP_RETRANSMITS].lines,
                concerns_question(context, network, line));
    if (lines.count)
        return lines_group(context->arena, &lines, BY_PID | BY_PLACE);
    // A socket's own counts go back to its birth, so it must at least have sent in this run.
    double watched = (double)(context->facts->now - network->first_seen);
    const Socket *worst = NULL;
    vec_each (socket, tcp_sockets_in(context, network))
        if (socket->resent > (worst ? worst->resent : 0) && socket->since_sending <= watched &&
            reaches(socket->resent / socket->sent, THRESHOLD_RETRANSMIT_SHARE) &&
            is_socket_in_question(context, network, socket))
            worst = socket;
    const Process *owner = worst ? owner_of_socket(context, network, worst) : NULL;
    if (worst)
        vec_push(context->arena, &lines,
                 (StepRow){owner ? owner->pid : 0, .comm = "", .place = worst->raddr,
                           .rport = worst->rport, .count = worst->resent});
    return lines;
}

static void report_of_loss(RuleContext *context, const Network *network, const Lines *lines) {
    // The one that was asked about, or else one that has an owner.
    const StepRow *line = lines->count ? lines->items : NULL;
    vec_each (other, lines)
        if (other->pid && line_is_in_question(context->facts, other) &&
            !(line->pid && line_is_in_question(context->facts, line)))
            line = other;
    double rate = network_rate(network, TRAFFIC_RESENT);
    const char *peer = line ? name_of_peer(context, line->place, line->rport) : NULL;
    report_cause(context, fmax(rate * COST_OF_A_LOSS, SEVERITY_THAT_SPREADS), line ? line->pid : 0,
                 line ? line->comm : NULL, "%s of TCP's segments have to be sent again%s",
                 amount(context, resent_share(network), UNIT_SHARE),
                 line ? arena_printf(context->arena, ", as from %s to %s",
                                     name_of(context, line->pid, line->comm), peer)
                      : "");
    add_culprit(context, "peer", peer);
    add_evidence(context, command_in(context, network), "%s segments were sent again, at %s",
                 figure(context, "retransmits", network->count[TRAFFIC_RESENT], UNIT_NONE),
                 figure(context, "rate", rate, UNIT_RATE));
    if (line)
        add_evidence(
            context,
            line->rate > 0
                ? command_of_step(context, STEP_RETRANSMITS, 0)
                : command_on_machine(context, "tcp.retransmit: count() by pid, comm, raddr, rport"),
            "%s sent %s packets to %s again%s", name_of(context, line->pid, line->comm),
            figure(context, "resent", line->count, UNIT_NONE), peer,
            line->rate > 0 ? "" : ", since it connected");
}

static bool report_slow_reader(RuleContext *context, const Network *network) {
    const Socket *worst = NULL;
    vec_each (socket, &look_up(context, LOOKUP_UDP_SOCKETS, network->id)->sockets)
        if (socket->drops > (worst ? worst->drops : 0) &&
            is_socket_in_question(context, network, socket))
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
    vec_each (row, &context->facts->counters) {
        if (row->resource != RESOURCE_NET || row->verdict < VERDICT_SATURATED ||
            has_target(context->facts) ||
            !(reaches(row->saturation.mean, THRESHOLD_NET_DROPS) || row->errors >= MIN_LOSSES))
            continue;
        report_cause(context, SEVERITY_THAT_SPREADS, 0, NULL, "the interface %s loses packets",
                     row->instance);
        add_culprit(context, "device", row->instance);
        add_evidence(context, command_of_counters(context, RESOURCE_NET), "it drops %s; errors: %s",
                     figure(context, "drops", row->saturation.mean, UNIT_RATE),
                     figure(context, "errors", row->errors, UNIT_NONE));
        return true;
    }
    return false;
}

void judge_packet_loss(RuleContext *context) {
    double worst_share = 0;
    vec_each (network, &context->facts->networks) {
        if (!is_network_in_question(context, network))
            continue;
        if (reaches(network_rate(network, TRAFFIC_DATAGRAMS_DROPPED), THRESHOLD_NET_DROPS) &&
            report_slow_reader(context, network))
            return;
        worst_share = fmax(worst_share, resent_share(network));
        if (!reaches(resent_share(network), THRESHOLD_RETRANSMIT_SHARE))
            continue;
        consult(context, STEP_RETRANSMITS, 0);
        Lines lines = lossy_connections(context, network);
        if (network->count[TRAFFIC_RESENT] >= MIN_LOSSES &&
            (lines.count || !has_target(context->facts))) {
            report_of_loss(context, network, &lines);
            return;
        }
    }
    if (!report_interface(context))
        rule_out(context, command_of_counters(context, ALL_COUNTERS),
                 "%s of segments were sent again%s",
                 figure(context, "share", worst_share, UNIT_SHARE),
                 !reaches(worst_share, THRESHOLD_RETRANSMIT_SHARE) ? ""
                 : has_target(context->facts) ? ", but few or none of the target's"
                                              : ", but only a few in all");
}
