// The shop: five processes that every lesson runs, so that their names give no lesson away. A
// workload says what some of them do, and has a fault that can be switched on and off.
#pragma once

#include <stdatomic.h>

#include "lab/disk/disk.h"
#include "lab/groups.h"

typedef enum { STOREFRONT, CATALOG, LEDGER, INDEXER, MAILER, SERVICE_COUNT } Service;

extern const char *const service_names[SERVICE_COUNT];

typedef struct Shop Shop;

// The body of a service. It never returns.
typedef void Role(const Shop *shop);

typedef struct {
    Role *roles[SERVICE_COUNT]; // a service with none does a little harmless work
    const char *controller;     // of cgroups, if it sets a limit
    DiskFile files[DISK_MOST_FILES];
    // The part of the fault that is not in the roles' code. False with errno set. May be null.
    bool (*configure)(const Shop *shop, bool is_faulty);
} Workload;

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

struct Shop {
    const Workload *workload;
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

bool workload_needs_root(const Workload *workload);
Obstacle workload_obstacle(const Workload *workload, Arena *arena);

// Starts the services, without the fault. They end with this process, or after `lifetime`.
// shop_close() must follow, even after an error.
bool shop_open(Shop *shop, const Workload *workload, uint64_t lifetime, Diagnostics *diagnostics);
bool shop_set_fault(const Shop *shop, bool is_faulty, Diagnostics *diagnostics);
// False, after reporting it, if a service has ended.
bool shop_is_whole(Shop *shop, Diagnostics *diagnostics);
// False, after a warning, if something is left.
bool shop_close(Shop *shop, Diagnostics *diagnostics);
