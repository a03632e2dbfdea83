#include "tools/why/networks.h"

#include "host/kernel/clock.h"
#include "host/proc/network.h"

static void note_earlier_drops(Network *network, Arena *arena, SocketKind kind) {
    Arena scratch = {0};
    Sockets sockets = network_sockets(&scratch, network, kind);
    vec_each (socket, &sockets) {
        Socket *kept = socket->drops > 0 ? arena_copy(arena, socket, sizeof *socket) : NULL;
        if (kept)
            *table_slot(arena, &network->earlier_drops, &kept->inode, sizeof kept->inode) =
                &kept->drops;
    }
    arena_free(&scratch);
}

static void count(Network *network, ProcessTable *processes) {
    static const struct {
        const char *file, *protocol, *name;
    } counters[TRAFFIC_COUNT] = {
        [TRAFFIC_SENT] = {"snmp", "Tcp", "OutSegs"},
        [TRAFFIC_RECEIVED] = {"snmp", "Tcp", "InSegs"},
        [TRAFFIC_RESENT] = {"snmp", "Tcp", "RetransSegs"},
        [TRAFFIC_FAILED_CONNECTS] = {"snmp", "Tcp", "AttemptFails"},
        [TRAFFIC_OVERFLOWS] = {"netstat", "TcpExt", "ListenOverflows"},
        [TRAFFIC_DATAGRAMS_DROPPED] = {"snmp", "Udp", "RcvbufErrors"},
    };
    const char *text = NULL;
    for (Traffic i = 0; i < TRAFFIC_COUNT; i++) {
        if (!i || !equal(counters[i].file, counters[i - 1].file))
            text =
                counter_file(&processes->files, "/proc/%d/net/%s", network->pid, counters[i].file);
        double now = parse_protocol_counter(text, counters[i].protocol, counters[i].name);
        if (!network->first_seen || isnan(network->first[i]))
            network->first[i] = now;
        else if (now > network->first[i])
            network->count[i] = now - network->first[i];
    }
    if (!network->first_seen && network->first[TRAFFIC_OVERFLOWS] > 0)
        note_earlier_drops(network, processes->arena, SOCKETS_LISTENING);
    if (!network->first_seen && network->first[TRAFFIC_DATAGRAMS_DROPPED] > 0)
        note_earlier_drops(network, processes->arena, SOCKETS_UDP);
    network->last_seen = processes->scanned_at;
    network->first_seen = network->first_seen ? network->first_seen : processes->scanned_at;
}

static Network *network_of(Networks *networks, Arena *arena, uint64_t id) {
    vec_each (network, networks)
        if (network->id == id)
            return network;
    vec_push(arena, networks, (Network){.id = id});
    return &vec_last(networks);
}

void networks_count(Networks *networks, ProcessTable *processes) {
    vec_each (network, networks)
        network->pid = 0;
    vec_each (each, &processes->all) {
        const Process *process = *each;
        if (!process->is_present || process->is_zombie || !process->network)
            continue;
        Network *network = network_of(networks, processes->arena, process->network);
        network->has_target |= process->is_target;
        if (!network->pid || process->pid == processes->own_pid)
            network->pid = process->pid;
    }
    vec_each (network, networks)
        if (network->pid)
            count(network, processes);
}

double network_rate(const Network *network, Traffic traffic) {
    double span = (double)(network->last_seen - network->first_seen);
    return span > 0 ? network->count[traffic] * NANOSECONDS_PER_SECOND / span : 0;
}

Sockets network_sockets(Arena *arena, const Network *network, SocketKind kind) {
    Sockets sockets = network->pid ? read_sockets(arena, network->pid, kind) : (Sockets){0};
    vec_each (socket, &sockets) {
        const double *earlier =
            table_find(&network->earlier_drops, &socket->inode, sizeof socket->inode);
        socket->drops -= earlier ? *earlier : 0;
    }
    return sockets;
}
