// The counters of interfaces and of TCP, which are those of the reader's network namespace.
#pragma once

#include "host/proc/scan.h"

// In the order of /proc/net/dev.
typedef enum {
    NET_RX_BYTES,
    NET_RX_PACKETS,
    NET_RX_ERRORS,
    NET_RX_DROPS,
    NET_RX_FIFO,
    NET_RX_FRAME,
    NET_RX_COMPRESSED,
    NET_RX_MULTICAST,
    NET_TX_BYTES,
    NET_TX_PACKETS,
    NET_TX_ERRORS,
    NET_TX_DROPS,
    NET_TX_FIFO,
    NET_TX_COLLISIONS,
    NET_TX_CARRIER,
    NET_TX_COMPRESSED,
    NET_FIELD_COUNT,
} NetField;

typedef struct {
    const char *name;
    double fields[NET_FIELD_COUNT];
} InterfaceCounters;

typedef VEC(InterfaceCounters) NetDev;

NetDev parse_net_dev(Arena *arena, const char *text);
InterfaceCounters interface_increase(const InterfaceCounters *before,
                                     const InterfaceCounters *after);
// Both ways. Drivers differ on whether a particular loss or error is also among the general ones,
// so these count the larger of the two.
double interface_drops(const InterfaceCounters *increase);
double interface_errors(const InterfaceCounters *increase);

// By its header, from /proc/net/snmp ("Tcp", "RetransSegs") or /proc/net/netstat ("TcpExt",
// "ListenOverflows").
double parse_protocol_counter(const char *text, const char *protocol, const char *name);
// From /proc/net/sockstat: ("TCP", "mem").
double parse_sockstat(const char *text, const char *protocol, const char *name);
// By its header, from a file of /proc/net/stat: the sum over the CPUs, modulo 2^32 as each is.
double parse_per_cpu_counter(const char *text, const char *name);
