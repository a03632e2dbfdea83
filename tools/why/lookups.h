// What costs too much to read for every process, and is read only when a rule asks for it.
#pragma once

#include <sched.h>

#include "host/kernel/mounts.h"
#include "tools/why/networks.h"

typedef struct {
    int number;
    uint64_t socket, pipe; // its inode, or 0 for anything else
    const char *path;
    // These two are filled in only by LOOKUP_FILES, but that a pipe has O_RDONLY or O_WRONLY.
    unsigned long flags; // as open() took them
    dev_t device;        // of its file system
} Descriptor;

typedef VEC(Descriptor) OpenFiles;

typedef enum {
    BACKEND_HOLDS_NOBODY_UP,
    BACKEND_IDLE_IN_TRANSACTION,
    BACKEND_ACTIVE,
    BACKEND_STATES
} BackendState;

// Each comment says what the id is, and which member of Lookup holds the answer.
typedef enum {
    LOOKUP_DESCRIPTORS,      // a pid; `files`, with all that it has open
    LOOKUP_FILES,            // a pid; `files`, without sockets and pipes
    LOOKUP_UNSIGNALLED,      // a pid; `number`, its threads on a condition that was never signalled
    LOOKUP_LOCK_HOLDER,      // a pid; `number`, who holds the file lock that it waits for, or 0
    LOOKUP_MUTEX_OWNER,      // a tid; `number`, the thread whose mutex or end it waits for, or 0
    LOOKUP_IDLE_TRANSACTION, // a pid; `number`, a hash of its database * BACKEND_STATES + its state
    LOOKUP_FILE_LIMIT,       // a pid; `number`, how many descriptors it may have
    LOOKUP_AFFINITY,         // a tid; `cpus`
    LOOKUP_TCP_SOCKETS,      // a network's id; `sockets`
    LOOKUP_UDP_SOCKETS,      // likewise
    LOOKUP_UNIX_SOCKETS,     // likewise, those with a path, which is in `laddr`
    LOOKUP_MOUNTS,           // 0; `mounts`, as useq sees them
} LookupKind;

typedef struct {
    uint64_t kind, id; // of one size, since padding would be hashed too
} LookupKey;

typedef struct {
    LookupKey key;
    OpenFiles files;
    int number;
    cpu_set_t cpus;
    Sockets sockets;
    Mounts mounts;
    Table by_inode; // a socket's inode to its item in `files` or `sockets`
} Lookup;

// Fills in the answer to `lookup->key` from this machine.
void lookup_read(Arena *arena, const Networks *networks, Lookup *lookup);
// Then fills in `by_inode`, since a server may have a hundred thousand sockets.
void lookup_index(Arena *arena, Lookup *lookup);
// Whether threads of the process wait for each other's mutexes, or it is in a cycle of file locks.
bool has_lock_cycle(int pid);
