#include "tools/why/lookups.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "host/proc/processes.h"

static OpenFiles descriptors_of(Arena *arena, CounterFiles *proc, int pid) {
    static const char SOCKET[] = "socket:[", PIPE[] = "pipe:[";
    OpenFiles descriptors = {0};
    Pids numbers = list_tasks(arena, counter_folder(proc, "/proc/%d/fd", pid));
    vec_each (number, &numbers) {
        char path[PATH_MAX];
        const char *link = arena_printf(arena, "/proc/%d/fd/%d", pid, *number);
        ssize_t length = readlink(link, path, sizeof path);
        if (length <= 0)
            continue;
        Descriptor descriptor = {*number, .path = arena_strndup(arena, path, (size_t)length)};
        if (starts_with(descriptor.path, SOCKET))
            descriptor.socket = strtoull(descriptor.path + strlen(SOCKET), NULL, 10);
        struct stat status;
        if (starts_with(descriptor.path, PIPE) && lstat(link, &status) == 0) {
            descriptor.pipe = strtoull(descriptor.path + strlen(PIPE), NULL, 10);
            descriptor.flags = status.st_mode & S_IRUSR ? O_RDONLY : O_WRONLY;
        }
        vec_push(arena, &descriptors, descriptor);
    }
    return descriptors;
}

static OpenFiles files_of(Arena *arena, CounterFiles *proc, int pid) {
    const char *text = counter_file(proc, "/proc/%d/mountinfo", pid);
    Mounts mounts = mounts_parse(arena, text ? text : "");
    OpenFiles descriptors = descriptors_of(arena, proc, pid), files = {0};
    vec_each (file, &descriptors) {
        if (file->path[0] != '/')
            continue;
        text = counter_file(proc, "/proc/%d/fdinfo/%d", pid, file->number);
        const char *flags = after_label(text, "flags");
        file->flags = flags ? strtoul(flags, NULL, 8) : 0;
        double mount_id = labelled_number(text, "mnt_id");
        vec_each (mount, &mounts)
            file->device = (double)mount->id == mount_id ? mount->device : file->device;
        vec_push(arena, &files, *file);
    }
    return files;
}

// These are NAN for a thread that is running, or that is not ours to look at.
typedef struct {
    double number, arguments[3];
} BlockedCall;

static BlockedCall blocked_call_of(CounterFiles *proc, int pid, int tid) {
    const char *text = counter_file(proc, "/proc/%d/task/%d/syscall", pid, tid);
    BlockedCall call = {.number = scan_number(&text)};
    for (size_t i = 0; i < COUNT_OF(call.arguments); i++)
        call.arguments[i] = scan_hex(&text);
    return call;
}

// glibc keeps the owner after a mutex's word and its count. The word of a mutex that inherits
// priority is its owner, and that of a join is the thread.
static int owner_of_mutex(CounterFiles *proc, int tid) {
    enum { WORD, COUNT, OWNER, CONTENDED = 2 };
    BlockedCall call = blocked_call_of(proc, tid, tid);
    uint32_t words[OWNER + 1];
    if (call.number != SYS_futex || !(call.arguments[0] > 0))
        return 0;
    if (!process_read_memory(tid, (uint64_t)call.arguments[0], words, sizeof words))
        return 0;
    bool is_private = (uint32_t)call.arguments[1] & FUTEX_PRIVATE_FLAG;
    int owner = (int)(words[WORD] == CONTENDED                     ? words[OWNER]
                      : words[WORD] & FUTEX_WAITERS || !is_private ? words[WORD] & FUTEX_TID_MASK
                                                                   : 0);
    // In a container, threads know each other by its numbers.
    Arena scratch = {0};
    Pids tids = owner > 0 ? procfs_threads(&scratch, tid) : (Pids){0};
    int own_number = 0;
    const int *found = vec_find(
        each, &tids, procfs_identity(*each, &own_number, &(uid_t){0}) && own_number == owner);
    owner = found ? *found : 0;
    arena_free(&scratch);
    return owner;
}

// No contended mutex holds 0, and a condition that has never been signalled does.
static int count_unsignalled(Arena *arena, CounterFiles *proc, int pid) {
    Pids tids = procfs_threads(arena, pid);
    int count = 0;
    vec_each (tid, &tids) {
        BlockedCall call = blocked_call_of(proc, pid, *tid);
        double command = fmod(call.arguments[1], FUTEX_PRIVATE_FLAG);
        count += call.number == SYS_futex && call.arguments[2] == 0 &&
                 (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET);
    }
    return count;
}

// /proc/locks puts those who wait, marked "->", under the holder: "1: FLOCK ADVISORY WRITE 812
// ...". It has -1 for a lock that belongs to an open file, and less for a remote one.
static int holder_of_file_lock(CounterFiles *proc, int waiter) {
    enum { PID_WORD = 4 };
    int holder = 0;
    for (const char *line = counter_file(proc, "/proc/locks"); line; line = next_line(line)) {
        if (!isnan(nth_number(line, PID_WORD)))
            holder = (int)fmax(0, nth_number(line, PID_WORD));
        else if (holder && nth_number(line, PID_WORD + 1) == waiter)
            return holder;
    }
    return 0;
}

// A backend rewrites its command line to say what it is doing: "postgres: USER DATABASE HOST idle".
// A cluster with a name, as Debian's have, puts "NAME: " before the user.
static int state_of_backend(Arena *arena, CounterFiles *proc, int pid) {
    const char *title = counter_file(proc, "/proc/%d/cmdline", pid);
    if (!title || !starts_with(title, "postgres: "))
        return 0;
    const char *at = title + strlen("postgres: "), *after_name = strstr(at, ": ");
    at = after_name ? after_name + strlen(": ") : at;
    const char *words[4];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = scan_word(arena, &at);
    if (!words[3] || !*words[3])
        return 0;
    BackendState state = strstr(title, " idle in transaction") ? BACKEND_IDLE_IN_TRANSACTION
                         : strstr(title, " idle") || strstr(title, " waiting")
                             ? BACKEND_HOLDS_NOBODY_UP
                             : BACKEND_ACTIVE;
    return (int)((hash_bytes(words[1], strlen(words[1])) & UINT16_MAX) * BACKEND_STATES + state);
}

static int file_limit_of(CounterFiles *proc, int pid) {
    double limit = labelled_number(counter_file(proc, "/proc/%d/limits", pid), "Max open files");
    return limit < INT_MAX ? (int)limit : 0;
}

// "Num RefCount Protocol Flags Type St Inode Path"
static Sockets named_unix_sockets(Arena *arena, CounterFiles *proc, int pid) {
    enum { INODE_WORD = 6 };
    Sockets sockets = {0};
    for (const char *line = counter_file(proc, "/proc/%d/net/unix", pid); line;
         line = next_line(line)) {
        const char *at = line;
        for (int i = 0; i < INODE_WORD; i++)
            scan_word(arena, &at);
        double inode = scan_count(&at);
        const char *path = scan_word(arena, &at);
        if (inode > 0 && path && *path)
            vec_push(arena, &sockets, (Socket){(uint64_t)inode, .laddr = path, .raddr = ""});
    }
    return sockets;
}

static bool leads_back(CounterFiles *proc, int start, int (*holder_of)(CounterFiles *, int)) {
    enum { LONGEST_CYCLE = 16 };
    int task = start;
    for (int i = 0; task && i < LONGEST_CYCLE; i++) {
        task = holder_of(proc, task);
        if (task == start)
            return true;
    }
    return false;
}

// A process's file lock may be held by another of its own threads, which is no cycle.
bool has_lock_cycle(int pid) {
    CounterFiles proc = {0};
    Arena scratch = {0};
    Pids tids = procfs_threads(&scratch, pid);
    bool has_cycle = (tids.count == 1 && leads_back(&proc, pid, holder_of_file_lock)) ||
                     vec_any(tid, &tids, leads_back(&proc, *tid, owner_of_mutex));
    arena_free(&scratch);
    counter_files_close(&proc);
    return has_cycle;
}

void lookup_index(Arena *arena, Lookup *lookup) {
    vec_each (file, &lookup->files)
        if (file->socket)
            *table_slot(arena, &lookup->by_inode, &file->socket, sizeof file->socket) = file;
    vec_each (socket, &lookup->sockets)
        if (socket->inode)
            *table_slot(arena, &lookup->by_inode, &socket->inode, sizeof socket->inode) = socket;
}

void lookup_read(Arena *arena, const Networks *networks, Lookup *lookup) {
    CounterFiles proc = {0};
    LookupKind kind = (LookupKind)lookup->key.kind;
    int task = (int)lookup->key.id;
    switch (kind) {
    case LOOKUP_DESCRIPTORS:
        lookup->files = descriptors_of(arena, &proc, task);
        break;
    case LOOKUP_FILES:
        lookup->files = files_of(arena, &proc, task);
        break;
    case LOOKUP_UNSIGNALLED:
        lookup->number = count_unsignalled(arena, &proc, task);
        break;
    case LOOKUP_LOCK_HOLDER:
        lookup->number = holder_of_file_lock(&proc, task);
        break;
    case LOOKUP_MUTEX_OWNER:
        lookup->number = owner_of_mutex(&proc, task);
        break;
    case LOOKUP_IDLE_TRANSACTION:
        lookup->number = state_of_backend(arena, &proc, task);
        break;
    case LOOKUP_FILE_LIMIT:
        lookup->number = file_limit_of(&proc, task);
        break;
    case LOOKUP_UNIX_SOCKETS:
        vec_each (network, networks)
            if (network->id == lookup->key.id)
                lookup->sockets = named_unix_sockets(arena, &proc, network->pid);
        break;
    case LOOKUP_AFFINITY:
        if (sched_getaffinity(task, sizeof lookup->cpus, &lookup->cpus) != 0)
            memset(&lookup->cpus, UINT8_MAX, sizeof lookup->cpus);
        break;
    case LOOKUP_TCP_SOCKETS:
    case LOOKUP_UDP_SOCKETS:
        vec_each (network, networks)
            if (network->id == lookup->key.id)
                lookup->sockets = network_sockets(
                    arena, network, kind == LOOKUP_TCP_SOCKETS ? SOCKETS_TCP : SOCKETS_UDP);
        break;
    case LOOKUP_MOUNTS:
        lookup->mounts = mounts_read(arena);
        break;
    }
    counter_files_close(&proc);
}
