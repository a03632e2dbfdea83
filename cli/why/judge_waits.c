// What is left when every counter is clean: a thread is blocked, and is either waiting or idle.
#include <poll.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "cli/why/rules.h"
#include "runtime/clock.h"

// With no target: a client that is answered sooner is a busy one, and not a victim. One long wait
// may be a subscription.
#define SLOW_REPLY (10.0 * MILLISECOND)
#define FEWEST_REPLIES 2
// The kernel times a socket's silence in ticks of up to this.
#define SHORTEST_SILENCE (10.0 * MILLISECOND)
#define HUNG_SILENCE (1.0 * NANOSECONDS_PER_SECOND)
// Up to this many segments a second, watching every one costs too little to think about.
#define LIGHT_TRAFFIC 5000

// ---- dependency-wait

// Tracing replies costs something for every packet, so under heavy traffic it takes a sign first.
static bool may_wait_for_replies(const Ruling *ruling, const Network *network) {
    double traffic = network_rate(network, TRAFFIC_SENT);
    if (traffic < LIGHT_TRAFFIC)
        return traffic > 0;
    vec_each (socket, tcp_sockets_in(ruling, network))
        if (socket->is_client &&
            (has_target(ruling->facts)
                 ? is_socket_in_question(ruling, network, socket)
                 : socket->is_unanswered && socket->since_sending > SHORTEST_SILENCE &&
                       socket->since_sending < HUNG_SILENCE))
            return true;
    return false;
}

// A read with a timeout is a poll of one descriptor. -1 for any other call.
static int descriptor_polled(int pid, const BlockedCall *call) {
    if ((call->number != SYS_poll && call->number != SYS_ppoll) || call->arguments[1] != 1)
        return -1;
    struct pollfd polled;
    struct iovec ours = {&polled, sizeof polled};
    struct iovec theirs = {(void *)(uintptr_t)call->arguments[0], sizeof polled};
    return process_vm_readv(pid, &ours, 1, &theirs, 1, 0) == sizeof polled && polled.events & POLLIN
               ? polled.fd
               : -1;
}

static bool is_reading(const Ruling *ruling, int pid, int descriptor) {
    BlockedCalls calls = blocked_calls_of(ruling, pid);
    vec_each (call, &calls) {
        bool reads = call->number == SYS_read || call->number == SYS_readv ||
                     call->number == SYS_recvfrom || call->number == SYS_recvmsg;
        if (reads ? call->arguments[0] == descriptor : descriptor_polled(pid, call) == descriptor)
            return true;
    }
    return false;
}

// A reply that never comes makes no event.
static Line hung_exchange_of(const Ruling *ruling, const Subject *subject) {
    const Network *network = network_of_subject(ruling, subject);
    if (!subject->is_target || !subject->is_present || !network)
        return (Line){0};
    vec_each (socket, tcp_sockets_in(ruling, network)) {
        if (!socket->is_client || !socket->is_unanswered || socket->since_sending < HUNG_SILENCE)
            continue;
        vec_each (descriptor, descriptors_held_by(ruling, subject->pid))
            if (descriptor->socket == socket->inode &&
                is_reading(ruling, subject->pid, descriptor->number))
                return (Line){subject->pid,           .comm = subject->comm,
                              .place = socket->raddr, .rport = socket->rport,
                              .threads = 1,           .longest = socket->since_sending};
    }
    return (Line){0};
}

// Its process if that is on this machine, and the round trip to it if a connection is still open.
static const Subject *find_server(const Ruling *ruling, const Line *line, double *rtt) {
    const Network *network =
        network_of_subject(ruling, census_find(&ruling->facts->census, line->pid));
    if (!network)
        network = network_of_subject(ruling, census_find(&ruling->facts->census, getpid()));
    if (!network)
        return NULL;
    bool is_local = starts_with(line->place, "127.") || equal(line->place, "::1");
    vec_each (socket, tcp_sockets_in(ruling, network)) {
        if (socket->rport == line->rport && socket->is_established &&
            equal(socket->raddr, line->place)) {
            is_local |= socket->is_local;
            *rtt = fmin(*rtt, socket->rtt);
        }
    }
    vec_each (socket, tcp_sockets_in(ruling, network))
        if (is_local && socket->is_listening && socket->lport == line->rport)
            return owner_of_socket(ruling, network, socket);
    return NULL;
}

static void accuse_server(Ruling *ruling, const Line *sum) {
    double rtt = NAN;
    const Subject *server = find_server(ruling, sum, &rtt);
    const char *peer = name_of_peer(ruling, sum->place, sum->rport);
    const char *client = name_of(ruling, sum->pid, sum->comm);
    LINES_WHERE(parts, ruling->arena, ruling->facts->answers[STEP_REPLIES].lines,
                sum->count && line->rport == sum->rport && equal(line->place, sum->place));
    const char *query =
        arena_printf(ruling->arena, "tcp.rtt: hist(rtt) where rport == %d", sum->rport);
    accuse(ruling, sum->threads, server ? server->pid : sum->pid, server ? NULL : sum->comm,
           "%s spends %s waiting for %s%s", name_of_sum(ruling, sum, &parts),
           figure_of_time(ruling, "waiting", sum->threads), peer,
           server ? arena_printf(ruling->arena, ", which is %s", name_of(ruling, server->pid, NULL))
                  : "");
    add_culprit(ruling, "peer", peer);
    add_culprit(ruling, "client", server ? client : NULL);
    if (sum->count)
        testify(ruling, command_of_step(ruling, STEP_REPLIES, sum->pid),
                "replies come at %s, and take %s on average and up to %s",
                figure(ruling, "replies", sum->rate, UNIT_RATE),
                figure(ruling, "latency", line_latency(sum), UNIT_DURATION),
                figure(ruling, "longest", sum->longest, UNIT_DURATION));
    else
        testify(ruling,
                command_on_target(ruling, "offcpu: sum(latency) by comm, syscall, stack top 10"),
                "it sent its request %s ago, has had no answer, and is blocked reading",
                figure(ruling, "silence", sum->longest, UNIT_DURATION));
    if (!isnan(rtt))
        testify(ruling, command_on_target(ruling, query),
                "the network's round trip accounts for %s of each wait",
                figure(ruling, "rtt", rtt, UNIT_DURATION));
    show_histogram(ruling, STEP_REPLIES, sum,
                   "tcp.reply: hist(latency) where raddr == %s && rport == %d",
                   program_quote(ruling->arena, sum->place), sum->rport);
}

void judge_dependency_wait(Ruling *ruling) {
    const Facts *facts = ruling->facts;
    bool is_suspected = false;
    vec_each (network, &facts->networks)
        is_suspected |=
            (network->has_target || !has_target(facts)) && may_wait_for_replies(ruling, network);
    const Lines *replies =
        is_suspected ? consult(ruling, STEP_REPLIES, 0) : recall(ruling, STEP_REPLIES);
    Lines peers = lines_group(ruling->arena, facts->answers[STEP_REPLIES].lines, BY_PLACE);
    LINES_WHERE(slow, ruling->arena, &peers,
                has_target(facts) ||
                    (line_latency(line) >= SLOW_REPLY && line->count >= FEWEST_REPLIES));
    Line worst = slow.count ? slow.items[0] : (Line){0};
    vec_each (subject, &facts->census.subjects) {
        Line hung = worst.threads < BOUND_BY_WAITS ? hung_exchange_of(ruling, *subject) : (Line){0};
        worst = hung.pid ? hung : worst;
    }
    if (worst.threads >= BOUND_BY_WAITS)
        accuse_server(ruling, &worst);
    else if (replies)
        acquit(ruling, command_of_step(ruling, STEP_REPLIES, 0), "waits for %s took %s",
               has_target(facts) ? "replies" : "slow replies",
               figure_of_time(ruling, "waiting", worst.threads));
    else if (!is_suspected)
        acquit(ruling,
               command_on_target(
                   ruling, "tcp.reply: hist(latency) by raddr, rport where role == \"client\""),
               "no TCP request was seen waiting for an answer");
}

// ---- none

enum { MOST_CALLS_NAMED = 4 };

void judge_none(Ruling *ruling) {
    const Facts *facts = ruling->facts;
    accuse(ruling, 0, 0, NULL, "found nothing %s",
           has_target(facts)
               ? arena_printf(ruling->arena, "that slows %s", facts->target->description)
               : "wrong with this machine");
    double cpu = 0;
    vec_each (subject, &facts->census.subjects)
        if (is_in_question(facts, *subject))
            cpu += subject_cpu(&facts->census, *subject);
    testify(ruling, command_of_cpu_time(ruling), "%s %s of a CPU",
            has_target(facts) ? "it uses" : "processes use",
            figure(ruling, "cpu", cpu, UNIT_SHARE));
    Lines calls = lines_group(ruling->arena, facts->answers[STEP_WAITS].lines, BY_CALL);
    double all = lines_total(ruling->arena, &calls).threads;
    Text named = {0};
    for (size_t i = 0; has_target(facts) && i < calls.count && i < MOST_CALLS_NAMED; i++)
        if (calls.items[i].threads >= all / 100)
            text_printf(&named, "%s%s (%s)", i ? ", " : "",
                        *calls.items[i].call ? calls.items[i].call : "page faults",
                        amount(ruling, calls.items[i].threads / all, UNIT_SHARE));
    if (named.length)
        testify(ruling, command_of_step(ruling, STEP_WAITS, 0),
                "when its threads are blocked, it is in %s", named.bytes);
    text_free(&named);
}
