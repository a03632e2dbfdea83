// What costs too much to read for every process, and is read only when a rule asks for it.
#pragma once

#include <sched.h>

#include "host/kernel/mounts.h"
#include "tools/why/networks.h"

typedef struct {
    int number;
    uint64_t socket; // its inode, or 0 for anything else
    const char *path;
    // These two are filled in only by LOOKUP_FILES.
    unsigned long flags; // as open() took them
    dev_t device;        // of its file system
} Descriptor;

typedef VEC(Descriptor) OpenFiles;

// Each comment says what the id is, and which member of Lookup holds the answer.
typedef enum {
    LOOKUP_DESCRIPTORS,   // a pid; `files`, with all that it has open
    LOOKUP_FILES,         // a pid; `files`, without sockets and pipes
    LOOKUP_BLOCKED_READS, // a pid; `files`, only the numbers of those that its threads wait to read
    LOOKUP_UNSIGNALLED,   // a pid; `number`, its threads on a condition that was never signalled
    LOOKUP_LOCK_HOLDER,   // a pid; `number`, who holds the file lock that it waits for, or 0
    LOOKUP_THREAD_NAME,   // a tid; `name`, which is null if it has gone
    LOOKUP_AFFINITY,      // a tid; `cpus`
    LOOKUP_TCP_SOCKETS,   // a network's id; `sockets`
    LOOKUP_UDP_SOCKETS,   // likewise
    LOOKUP_MOUNTS,        // 0; `mounts`, as useq sees them
} LookupKind;

typedef struct {
    uint64_t kind, id; // of one size, since padding would be hashed too
} LookupKey;

typedef struct {
    LookupKey key;
    OpenFiles files;
    int number;
    const char *name;
    cpu_set_t cpus;
    Sockets sockets;
    Mounts mounts;
} Lookup;

// Fills in the answer to `lookup->key` from this machine.
void lookup_read(Arena *arena, const Networks *networks, Lookup *lookup);
