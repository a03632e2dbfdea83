// The counters and sockets of every network namespace that has a process in it. A container's
// retransmits and overflows do not show in the host's.
#pragma once

#include "cli/why/census.h"

typedef enum {
    TRAFFIC_SENT, // TCP's segments
    TRAFFIC_RECEIVED,
    TRAFFIC_RESENT,
    TRAFFIC_OVERFLOWS, // of a listener's queue
    TRAFFIC_DATAGRAMS_DROPPED,
    TRAFFIC_COUNT,
} Traffic;

typedef struct {
    uint64_t inode; // 0 for one that no process holds
    bool is_udp, is_listening, is_established, is_client;
    bool is_local; // both ends have one address
    int lport, rport;
    const char *raddr;
    double queued, backlog; // a listener's connections, and how many it may have
    double drops, sent, resent;
    double rtt, since_sending; // nanoseconds
    bool is_unanswered;        // it has sent data, and received none since
} Socket;

typedef VEC(Socket) Sockets;

typedef struct {
    uint64_t id;
    int pid; // of some process in it, or 0 when none is left
    bool has_target;
    uint64_t first_seen, last_seen;
    double first[TRAFFIC_COUNT], count[TRAFFIC_COUNT];
} Network;

typedef VEC(Network) Networks;

// After each census.
void networks_count(Networks *networks, Census *census);
// For each second.
double network_rate(const Network *network, Traffic traffic);
// Empty if they cannot be listed: in another namespace, that takes root.
Sockets network_sockets(Arena *arena, const Network *network, bool is_udp);

typedef struct {
    int number;
    uint64_t socket; // its inode, or 0 for anything else
    const char *path;
} Descriptor;

typedef VEC(Descriptor) Descriptors;

Descriptors descriptors_of(Arena *arena, int pid);
