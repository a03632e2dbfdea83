// The TCP and UDP sockets of a network namespace, as `ss` lists them.
#pragma once

#include "base/vec.h"

typedef struct {
    uint64_t inode; // 0 for one that no process holds
    bool is_listening, is_established, is_client;
    bool is_local; // both ends have one address
    int lport, rport;
    const char *laddr, *raddr;
    double queued, backlog; // a listener's connections, and how many it may have
    double drops;           // since it was made
    double sent, resent;
    double rtt, since_sending; // nanoseconds
    bool is_unanswered;        // it has sent data, and received none since
} Socket;

typedef VEC(Socket) Sockets;

typedef enum { SOCKETS_TCP, SOCKETS_LISTENING, SOCKETS_UDP } SocketKind;

// Those in the namespace of `pid`. Empty if they cannot be listed: in another, that takes root.
Sockets read_sockets(Arena *arena, int pid, SocketKind kind);
