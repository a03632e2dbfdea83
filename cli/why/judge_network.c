// Connections that are turned away, and packets that are lost.
#include <string.h>
#include <unistd.h>

#include "cli/why/rules.h"
#include "runtime/clock.h"
#include "runtime/use/thresholds.h"

// One or two can be a single unlucky moment.
#define FEWEST_LOSSES 4
// What a lost packet costs when too few follow it to show the gap: the shortest timeout, in
// seconds.
#define COST_OF_A_LOSS 0.2

static bool is_network_in_question(const Ruling *ruling, const Network *network) {
    return network->has_target || !has_target(ruling->facts);
}

const char *name_of_peer(const Ruling *ruling, const char *address, int port) {
    return arena_printf(ruling->arena, strchr(address, ':') ? "[%s]:%d" : "%s:%d", address, port);
}

bool is_socket_in_question(const Ruling *ruling, const Network *network, const Socket *socket) {
    if (!has_target(ruling->facts))
        return true;
    vec_each (subject, &ruling->facts->census.subjects)
        if ((*subject)->is_target && (*subject)->is_present && (*subject)->network == network->id)
            vec_each (descriptor, descriptors_held_by(ruling, (*subject)->pid))
                if (socket->inode && descriptor->socket == socket->inode)
                    return true;
    return false;
}

// ---- listen-overflow

static bool has_seen_call(const Ruling *ruling, StepKind step, int port) {
    vec_each (line, ruling->facts->answers[step].lines)
        if (line->rport == port && line_is_in_question(ruling->facts, line))
            return true;
    return false;
}

static bool is_called_by_question(const Ruling *ruling, const Network *network, int port) {
    vec_each (socket, tcp_sockets_in(ruling, network))
        if (socket->rport == port && socket->is_client &&
            is_socket_in_question(ruling, network, socket))
            return true;
    return has_seen_call(ruling, STEP_RETRANSMITS, port) ||
           has_seen_call(ruling, STEP_CONNECTS, port);
}

// Of those that have dropped any in this run, and that the question is about.
static const Socket *overflowing_listener(const Ruling *ruling, const Network *network) {
    const Socket *worst = NULL;
    vec_each (socket, tcp_sockets_in(ruling, network))
        if (socket->is_listening && socket->drops > (worst ? worst->drops : 0) &&
            (is_socket_in_question(ruling, network, socket) ||
             is_called_by_question(ruling, network, socket->lport)))
            worst = socket;
    return worst;
}

static void accuse_listener(Ruling *ruling, const Network *network, const Socket *listener,
                            const char *command) {
    const Subject *owner = listener ? owner_of_socket(ruling, network, listener) : NULL;
    double rate = network_rate(network, TRAFFIC_OVERFLOWS);
    // Each costs a client at least a second.
    accuse(ruling, fmax(rate, SEVERITY_THAT_SPREADS), owner ? owner->pid : 0, NULL,
           "%s accepts too slowly, so the kernel drops connections to %s",
           owner ? name_of(ruling, owner->pid, NULL) : "a server",
           listener ? arena_printf(ruling->arena, "port %d", listener->lport) : "it");
    testify(ruling, command, "a listener's queue overflowed %s times, at %s",
            figure(ruling, "overflows", network->count[TRAFFIC_OVERFLOWS], UNIT_NONE),
            figure(ruling, "rate", rate, UNIT_RATE));
    if (!listener)
        return;
    add_culprit(ruling, "port", arena_printf(ruling->arena, "%d", listener->lport));
    testify(ruling,
            command_on_machine(ruling, arena_printf(ruling->arena,
                                                    "tcp.connect: hist(latency) where rport == %d",
                                                    listener->lport)),
            "port %d has %s connections waiting, a backlog of %s, and %s drops in this run",
            listener->lport, figure(ruling, "queued", listener->queued, UNIT_NONE),
            figure(ruling, "backlog", listener->backlog, UNIT_NONE),
            figure(ruling, "drops", listener->drops, UNIT_NONE));
}

// The counters are those of the reader's namespace.
static const char *command_in(const Ruling *ruling, const Network *network) {
    const Network *own = network_of_subject(ruling, census_find(&ruling->facts->census, getpid()));
    const char *command = command_of_counters(ruling, RESOURCE_TCP);
    return network == own || !network->pid || ruling->facts->target->kind == TARGET_COMMAND
               ? command
               : arena_printf(ruling->arena, "nsenter -n -t %d %s", network->pid, command);
}

void judge_listen_overflow(Ruling *ruling) {
    const Network *worst = NULL;
    bool are_there_any = false;
    vec_each (network, &ruling->facts->networks) {
        double overflows = network->count[TRAFFIC_OVERFLOWS];
        if (!is_network_in_question(ruling, network) || overflows == 0)
            continue;
        are_there_any = true;
        bool matters = !has_target(ruling->facts) || overflowing_listener(ruling, network);
        if (matters && (!worst || overflows > worst->count[TRAFFIC_OVERFLOWS]))
            worst = network;
        // A client's socket that is seen now may be gone by the last ruling.
        if (has_target(ruling->facts)) {
            consult(ruling, STEP_RETRANSMITS, 0);
            consult(ruling, STEP_CONNECTS, 0);
        }
    }
    if (worst)
        accuse_listener(ruling, worst, overflowing_listener(ruling, worst),
                        command_in(ruling, worst));
    else
        acquit(ruling, command_of_counters(ruling, ALL_COUNTERS), "%s",
               are_there_any ? "a queue overflows, but not one that the target uses"
                             : "no queue overflowed");
}

// ---- packet-loss

static double resent_share(const Network *network) {
    double resent = network->count[TRAFFIC_RESENT];
    return resent > 0 ? resent / (resent + network->count[TRAFFIC_SENT]) : 0;
}

// On one machine, what the peer has to send again delays the target just as much.
static bool concerns_question(const Ruling *ruling, const Network *network, const Line *line) {
    if (line_is_in_question(ruling->facts, line))
        return true;
    vec_each (socket, tcp_sockets_in(ruling, network))
        if (socket->lport == line->rport && is_socket_in_question(ruling, network, socket))
            return true;
    return false;
}

// Losses come in bursts with long pauses between, which a short trace can miss. Open connections
// have their own counts.
static Lines lossy_connections(const Ruling *ruling, const Network *network) {
    LINES_WHERE(lines, ruling->arena, ruling->facts->answers[STEP_RETRANSMITS].lines,
                concerns_question(ruling, network, line));
    if (lines.count)
        return lines_group(ruling->arena, &lines, BY_PID | BY_PLACE);
    // A socket's own counts go back to its birth, so it must at least have sent in this run.
    double watched = (double)(clock_now() - network->first_seen);
    const Socket *worst = NULL;
    vec_each (socket, tcp_sockets_in(ruling, network))
        if (socket->resent > (worst ? worst->resent : 0) && socket->since_sending <= watched &&
            reaches(socket->resent / socket->sent, THRESHOLD_RETRANSMIT_SHARE) &&
            is_socket_in_question(ruling, network, socket))
            worst = socket;
    const Subject *owner = worst ? owner_of_socket(ruling, network, worst) : NULL;
    if (worst)
        vec_push(ruling->arena, &lines,
                 (Line){owner ? owner->pid : 0, .comm = "", .place = worst->raddr,
                        .rport = worst->rport, .count = worst->resent});
    return lines;
}

static void accuse_of_loss(Ruling *ruling, const Network *network, const Lines *lines) {
    // The one that was asked about, or else one that has an owner.
    const Line *line = lines->count ? lines->items : NULL;
    vec_each (other, lines)
        if (other->pid && line_is_in_question(ruling->facts, other) &&
            !(line->pid && line_is_in_question(ruling->facts, line)))
            line = other;
    double rate = network_rate(network, TRAFFIC_RESENT);
    const char *peer = line ? name_of_peer(ruling, line->place, line->rport) : NULL;
    accuse(ruling, fmax(rate * COST_OF_A_LOSS, SEVERITY_THAT_SPREADS), line ? line->pid : 0,
           line ? line->comm : NULL, "%s of TCP's segments have to be sent again%s",
           amount(ruling, resent_share(network), UNIT_SHARE),
           line ? arena_printf(ruling->arena, ", as from %s to %s",
                               name_of(ruling, line->pid, line->comm), peer)
                : "");
    add_culprit(ruling, "peer", peer);
    testify(ruling, command_in(ruling, network), "%s segments were sent again, at %s",
            figure(ruling, "retransmits", network->count[TRAFFIC_RESENT], UNIT_NONE),
            figure(ruling, "rate", rate, UNIT_RATE));
    if (line)
        testify(ruling,
                line->rate > 0 ? command_of_step(ruling, STEP_RETRANSMITS, 0)
                               : command_on_machine(
                                     ruling, "tcp.retransmit: count() by pid, comm, raddr, rport"),
                "%s sent %s packets to %s again%s", name_of(ruling, line->pid, line->comm),
                figure(ruling, "resent", line->count, UNIT_NONE), peer,
                line->rate > 0 ? "" : ", since it connected");
}

static bool accuse_slow_reader(Ruling *ruling, const Network *network) {
    Sockets sockets = network_sockets(ruling->arena, network, SOCKETS_UDP);
    const Socket *worst = NULL;
    vec_each (socket, &sockets)
        if (socket->drops > (worst ? worst->drops : 0) &&
            is_socket_in_question(ruling, network, socket))
            worst = socket;
    if (!worst)
        return false;
    const Subject *owner = owner_of_socket(ruling, network, worst);
    accuse(ruling, SEVERITY_THAT_SPREADS, owner ? owner->pid : 0, NULL,
           "%s reads UDP port %d too slowly, so the kernel drops its datagrams",
           owner ? name_of(ruling, owner->pid, NULL) : "a process", worst->lport);
    add_culprit(ruling, "port", arena_printf(ruling->arena, "%d", worst->lport));
    testify(ruling, command_on_machine(ruling, "net.drop: rate() by reason"),
            "datagrams find no room at %s; that socket has dropped %s in this run",
            figure(ruling, "rate", network_rate(network, TRAFFIC_DATAGRAMS_DROPPED), UNIT_RATE),
            figure(ruling, "drops", worst->drops, UNIT_NONE));
    return true;
}

static bool accuse_interface(Ruling *ruling) {
    vec_each (row, &ruling->facts->counters) {
        if (row->resource != RESOURCE_NET || row->verdict < VERDICT_SATURATED ||
            has_target(ruling->facts) ||
            !(reaches(row->saturation.mean, THRESHOLD_NET_DROPS) || row->errors >= FEWEST_LOSSES))
            continue;
        accuse(ruling, SEVERITY_THAT_SPREADS, 0, NULL, "the interface %s loses packets",
               row->instance);
        add_culprit(ruling, "device", row->instance);
        testify(ruling, command_of_counters(ruling, RESOURCE_NET), "it drops %s; errors: %s",
                figure(ruling, "drops", row->saturation.mean, UNIT_RATE),
                figure(ruling, "errors", row->errors, UNIT_NONE));
        return true;
    }
    return false;
}

void judge_packet_loss(Ruling *ruling) {
    double worst_share = 0;
    vec_each (network, &ruling->facts->networks) {
        if (!is_network_in_question(ruling, network))
            continue;
        if (reaches(network_rate(network, TRAFFIC_DATAGRAMS_DROPPED), THRESHOLD_NET_DROPS) &&
            accuse_slow_reader(ruling, network))
            return;
        worst_share = fmax(worst_share, resent_share(network));
        if (!reaches(resent_share(network), THRESHOLD_RETRANSMIT_SHARE))
            continue;
        consult(ruling, STEP_RETRANSMITS, 0);
        Lines lines = lossy_connections(ruling, network);
        if (network->count[TRAFFIC_RESENT] >= FEWEST_LOSSES &&
            (lines.count || !has_target(ruling->facts))) {
            accuse_of_loss(ruling, network, &lines);
            return;
        }
    }
    if (!accuse_interface(ruling))
        acquit(ruling, command_of_counters(ruling, ALL_COUNTERS),
               "%s of segments were sent again%s", figure(ruling, "share", worst_share, UNIT_SHARE),
               !reaches(worst_share, THRESHOLD_RETRANSMIT_SHARE) ? ""
               : has_target(ruling->facts) ? ", but few or none of the target's"
                                           : ", but only a few in all");
}
