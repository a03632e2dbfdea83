// Every lesson runs the same five services of a web shop, so that their names give no lesson away.
// A WorkloadSpec says what some of them do, and has a fault that can be switched on and off.
#pragma once

#include <stdatomic.h>

#include "tools/lab/disk/disk.h"
#include "tools/lab/groups.h"

typedef enum { STOREFRONT, CATALOG, LEDGER, INDEXER, MAILER, SERVICE_COUNT } Service;

extern const char *const service_names[SERVICE_COUNT];

typedef struct Workload Workload;

// The body of a service. It never returns.
typedef void Role(const Workload *workload);

typedef struct {
    Role *roles[SERVICE_COUNT]; // a service with none does a little harmless work
    const char *controller;     // of cgroups, if it sets a limit
    DiskFile files[DISK_MAX_FILES];
    // The part of the fault that is not in the roles' code. False with errno set. May be null.
    bool (*configure)(const Workload *workload, bool is_faulty);
} WorkloadSpec;

enum { BOARD_REQUESTS = 1 << 16 };

typedef struct {
    _Atomic uint64_t start, latency;
} Request;

// Memory that the lesson and its services share.
typedef struct {
    atomic_uint is_faulty; // a futex
    _Atomic uint64_t request_count;
    Request requests[BOARD_REQUESTS]; // the latest, as a ring
} Board;

struct Workload {
    const WorkloadSpec *spec;
    Board *board;
    Groups groups;
    Disk disk;
    uint64_t turns_per_millisecond; // of compute()
    struct {
        int pid;
        int listener;
        uint16_t port;
    } services[SERVICE_COUNT];
};

typedef struct {
    const char *what; // null when nothing is in the way
    const char *remedy;
} Obstacle;

bool workload_needs_root(const WorkloadSpec *spec);
Obstacle workload_obstacle(const WorkloadSpec *spec, Arena *arena);

// Starts the services, without the fault. They end with this process, or after `lifetime`.
// workload_close() must follow, even after an error.
bool workload_open(Workload *workload, const WorkloadSpec *spec, uint64_t lifetime,
                   Diagnostics *diagnostics);
bool workload_set_fault(const Workload *workload, bool is_faulty, Diagnostics *diagnostics);
// False, after reporting it, if a service has ended.
bool workload_is_whole(Workload *workload, Diagnostics *diagnostics);
// False, after a warning, if something is left.
bool workload_close(Workload *workload, Diagnostics *diagnostics);
