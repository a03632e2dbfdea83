#include "tools/why/lookups.h"

#include <limits.h>
#include <linux/futex.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static OpenFiles descriptors_of(Arena *arena, CounterFiles *proc, int pid) {
    static const char SOCKET[] = "socket:[";
    OpenFiles descriptors = {0};
    Pids numbers = list_tasks(arena, counter_folder(proc, "/proc/%d/fd", pid));
    vec_each (number, &numbers) {
        char path[PATH_MAX];
        ssize_t length =
            readlink(arena_printf(arena, "/proc/%d/fd/%d", pid, *number), path, sizeof path);
        if (length <= 0)
            continue;
        Descriptor descriptor = {*number, .path = arena_strndup(arena, path, (size_t)length)};
        if (starts_with(descriptor.path, SOCKET))
            descriptor.socket = strtoull(descriptor.path + strlen(SOCKET), NULL, 10);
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

static bool is_poll(BlockedCall call) {
#ifdef SYS_poll // newer processors have only ppoll
    if (call.number == SYS_poll)
        return true;
#endif
    return call.number == SYS_ppoll;
}

// -1 for a call that does not read. A read with a timeout is a poll of one descriptor.
static int descriptor_read_by(int pid, BlockedCall call) {
    if (call.number == SYS_read || call.number == SYS_readv || call.number == SYS_recvfrom ||
        call.number == SYS_recvmsg)
        return call.arguments[0] <= INT_MAX ? (int)call.arguments[0] : -1;
    if (!is_poll(call) || call.arguments[1] != 1)
        return -1;
    struct pollfd polled;
    struct iovec ours = {&polled, sizeof polled};
    struct iovec theirs = {(void *)(uintptr_t)call.arguments[0], sizeof polled};
    return process_vm_readv(pid, &ours, 1, &theirs, 1, 0) == sizeof polled && polled.events & POLLIN
               ? polled.fd
               : -1;
}

static OpenFiles blocked_reads_of(Arena *arena, CounterFiles *proc, int pid) {
    Pids tids = procfs_threads(arena, pid);
    OpenFiles descriptors = {0};
    vec_each (tid, &tids) {
        int descriptor = descriptor_read_by(pid, blocked_call_of(proc, pid, *tid));
        if (descriptor >= 0)
            vec_push(arena, &descriptors, (Descriptor){.number = descriptor});
    }
    return descriptors;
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

static const char *thread_name(Arena *arena, CounterFiles *proc, int tid) {
    const char *comm = counter_file(proc, "/proc/%d/task/%d/comm", tid, tid);
    return comm ? arena_strndup(arena, comm, strcspn(comm, "\n")) : NULL;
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
    case LOOKUP_BLOCKED_READS:
        lookup->files = blocked_reads_of(arena, &proc, task);
        break;
    case LOOKUP_UNSIGNALLED:
        lookup->number = count_unsignalled(arena, &proc, task);
        break;
    case LOOKUP_LOCK_HOLDER:
        lookup->number = holder_of_file_lock(&proc, task);
        break;
    case LOOKUP_THREAD_NAME:
        lookup->name = thread_name(arena, &proc, task);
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
