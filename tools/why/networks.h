// The counters and sockets of every network namespace that has a process in it. A container's
// retransmits and overflows do not show in the host's.
#pragma once

#include "host/proc/sockets.h"
#include "tools/why/process_table.h"

typedef enum {
    TRAFFIC_SENT, // TCP's segments
    TRAFFIC_RECEIVED,
    TRAFFIC_RESENT,
    TRAFFIC_FAILED_CONNECTS,
    TRAFFIC_OVERFLOWS, // of a listener's queue
    TRAFFIC_DATAGRAMS_DROPPED,
    TRAFFIC_COUNT,
} Traffic;

typedef struct {
    uint64_t id;
    int pid; // of some process in it, or 0 when none is left
    bool has_target;
    uint64_t first_seen, last_seen;
    double first[TRAFFIC_COUNT], count[TRAFFIC_COUNT];
    Table earlier_drops; // by inode: a socket counts them from its birth
} Network;

typedef VEC(Network) Networks;

// After each scan of /proc.
void networks_count(Networks *networks, ProcessTable *processes);
// For each second.
double network_rate(const Network *network, Traffic traffic);

// As read_sockets(), but that drops count from the start of the run.
Sockets network_sockets(Arena *arena, const Network *network, SocketKind kind);
