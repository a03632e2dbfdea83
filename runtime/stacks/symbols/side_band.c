#include "runtime/stacks/symbols/side_band.h"

#include <errno.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "base/table.h"
#include "host/kernel/clock.h"
#include "host/kernel/machine.h"

enum {
    RING_SIZE = 256 << 10, // a few hundred execs
    SMALLEST_RING_SIZE = 32 << 10,
    LONGEST_RECORD = PATH_MAX + 256,
    MAX_THREAD_EVENTS = 512, // a descriptor for each thread on each CPU
    MAX_ATTACH_ROUNDS = 4,
};

typedef struct {
    int fd;
    struct perf_event_mmap_page *page; // null while the CPU has no ring
    size_t mapped_size;
    uint64_t last_time;
    uint64_t cpu_life;
} PerfRing;

typedef struct {
    ProcessChange change;
    uint64_t arrival; // orders those of one instant
} Pending;

struct SideBand {
    Arena arena;
    int epoll;
    bool sees_all;
    uint32_t cpu_count;
    PerfRing *rings;
    VEC(int) thread_events;
    VEC(Pending) pending; // each owns its region's name
    uint64_t arrivals;
    uint64_t resumed; // the end of the last gap
    uint64_t cpus_checked;
};

// The kernel describes these in comments only. With sample_id_all, each ends with its time.
typedef struct {
    struct perf_event_header header;
    uint32_t pid, thread;
    uint64_t start, length, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
} MapRecord;

typedef union {
    struct perf_event_header header;
    MapRecord map;
    struct {
        struct perf_event_header header;
        uint32_t pid, parent, thread;
    } task;
    struct {
        struct perf_event_header header;
        uint32_t pid;
    } comm;
    char bytes[LONGEST_RECORD];
} PerfRecord;

static int open_event(int thread, uint32_t cpu, bool reports) {
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_BOOTTIME,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .inherit = thread > 0,
        .mmap = reports,
        .mmap2 = reports,
        .comm = reports,
        .comm_exec = reports,
        .task = reports,
        // Wake at once: a file is surest to be reached while its process lives.
        .watermark = 1,
        .wakeup_watermark = 1,
    };
    return (int)syscall(SYS_perf_event_open, &attributes, thread, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static void close_ring(PerfRing *ring) {
    if (ring->page) {
        munmap(ring->page, ring->mapped_size);
        close(ring->fd);
    }
    *ring = (PerfRing){0};
}

// Where threads are followed, the ring belongs to a silent event of useq's own. A followed thread's
// event would poll as hung up for ever once that thread had gone.
static bool open_ring(SideBand *band, uint32_t cpu) {
    uint64_t cpu_life = machine_cpu_life(cpu);
    int fd = open_event(band->sees_all ? -1 : 0, cpu, band->sees_all);
    if (fd < 0)
        return false;
    // A user may lock only so much memory.
    for (size_t size = RING_SIZE; size >= SMALLEST_RING_SIZE; size /= 2) {
        size_t mapped_size = size + (size_t)sysconf(_SC_PAGESIZE);
        void *page = mmap(NULL, mapped_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (page == MAP_FAILED)
            continue;
        band->rings[cpu] = (PerfRing){fd, page, mapped_size, clock_now(), cpu_life};
        struct epoll_event readable = {.events = EPOLLIN};
        return epoll_ctl(band->epoll, EPOLL_CTL_ADD, fd, &readable) == 0;
    }
    close(fd);
    errno = ENOMEM;
    return false;
}

static bool open_rings(SideBand *band) {
    for (uint32_t cpu = 0; cpu < band->cpu_count; cpu++)
        if (!open_ring(band, cpu) && errno != ENODEV) // offline
            return false;
    return true;
}

static void close_events(SideBand *band) {
    vec_each (event, &band->thread_events)
        close(*event);
    band->thread_events.count = 0;
    for (uint32_t cpu = 0; cpu < band->cpu_count; cpu++)
        close_ring(&band->rings[cpu]);
}

static bool attach_thread(SideBand *band, int thread) {
    for (uint32_t cpu = 0; cpu < band->cpu_count; cpu++) {
        if (!band->rings[cpu].page)
            continue;
        if (band->thread_events.count == MAX_THREAD_EVENTS) {
            errno = EMFILE;
            return false;
        }
        int event = open_event(thread, cpu, true);
        if (event < 0)
            return false;
        vec_push(&band->arena, &band->thread_events, event);
        if (ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, band->rings[cpu].fd) != 0)
            return false;
    }
    return true;
}

// A thread may start another before its own turn comes, so look again until none is new. One that
// had inherited the events after all reports twice, which does no harm.
static bool attach_family(SideBand *band, Arena *scratch, int pid) {
    Table known = {0};
    int refusal = ESRCH;
    for (int round = 0; round < MAX_ATTACH_ROUNDS; round++) {
        size_t known_before = known.count;
        Pids family = procfs_family(scratch, pid);
        vec_each (process, &family) {
            Pids threads = procfs_threads(scratch, *process);
            vec_each (thread, &threads) {
                void **slot = table_slot(scratch, &known, thread, sizeof *thread);
                if (!*slot && !attach_thread(band, *thread))
                    refusal = errno;
                if (refusal == EMFILE)
                    return false;
                *slot = thread;
            }
        }
        if (known.count == known_before)
            break;
    }
    errno = refusal;
    return band->thread_events.count > 0;
}

static bool open_events(SideBand *band, int pid) {
    if (pid) {
        Arena scratch = {0};
        bool attached = open_rings(band) && attach_family(band, &scratch, pid);
        arena_free(&scratch);
        if (attached || errno != EMFILE)
            return attached;
        close_events(band);
    }
    band->sees_all = true;
    return open_rings(band);
}

SideBand *side_band_open(int pid) {
    SideBand *band = must_realloc(NULL, sizeof *band);
    *band = (SideBand){.cpu_count = machine_possible_cpus(), .cpus_checked = clock_now()};
    band->rings = arena_array(&band->arena, PerfRing, band->cpu_count);
    band->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (band->epoll >= 0 && open_events(band, pid))
        return band;
    int error = errno;
    side_band_close(band);
    errno = error;
    return NULL;
}

void side_band_close(SideBand *band) {
    if (!band)
        return;
    close_events(band);
    if (band->epoll >= 0)
        close(band->epoll);
    vec_each (pending, &band->pending)
        free((char *)pending->change.region.name);
    arena_free(&band->arena);
    free(band);
}

bool side_band_sees_all(const SideBand *band) {
    return band->sees_all;
}

int side_band_fd(const SideBand *band) {
    return band->epoll;
}

static Region decode_region(const PerfRecord *record) {
    const MapRecord *map = &record->map;
    const char *name = record->bytes + sizeof *map;
    size_t length = strnlen(name, map->header.size - sizeof *map);
    char *copy = memcpy(must_realloc(NULL, length + 1), name, length);
    copy[length] = '\0';
    return (Region){.start = map->start,
                    .end = map->start + map->length,
                    .offset = map->offset,
                    .device = makedev(map->major, map->minor),
                    .inode = map->inode,
                    .generation = map->generation,
                    .name = copy};
}

// A process outside useq's PID namespace has pid 0.
static bool decode(const PerfRecord *record, ProcessChange *change) {
    switch (record->header.type) {
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        change->kind = record->header.type == PERF_RECORD_FORK ? CHANGE_FORK : CHANGE_EXIT;
        change->pid = (int)record->task.pid;
        change->parent = (int)record->task.parent;
        return change->pid > 0 && record->task.pid == record->task.thread;
    case PERF_RECORD_COMM:
        change->kind = CHANGE_EXEC;
        change->pid = (int)record->comm.pid;
        return change->pid > 0 && (record->header.misc & PERF_RECORD_MISC_COMM_EXEC);
    case PERF_RECORD_MMAP2:
        change->kind = CHANGE_MAP;
        change->pid = (int)record->map.pid;
        change->thread = (int)record->map.thread;
        if (change->pid > 0)
            change->region = decode_region(record);
        return change->pid > 0;
    default:
        return false;
    }
}

static void copy_out(const PerfRing *ring, uint64_t position, void *to, size_t size) {
    const char *data = (const char *)ring->page + ring->page->data_offset;
    size_t at = position % ring->page->data_size;
    size_t before_wrap = ring->page->data_size - at < size ? ring->page->data_size - at : size;
    memcpy(to, data + at, before_wrap);
    memcpy((char *)to + before_wrap, data, size - before_wrap);
}

// Returns the time from which records may be missing, or NEVER. The kernel admits to a loss only
// with the next record on that CPU, which may never come; but it loses none until it is nearly
// full.
static uint64_t drain_ring(SideBand *band, PerfRing *ring) {
    uint64_t position = ring->page->data_tail;
    uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
    if (position == head)
        return NEVER;
    uint64_t nearly_full = position + ring->page->data_size - LONGEST_RECORD;
    while (position < head && position < nearly_full) {
        PerfRecord record;
        copy_out(ring, position, &record.header, sizeof record.header);
        size_t size = record.header.size;
        if (size < sizeof record.header + sizeof ring->last_time || size > sizeof record)
            break;
        copy_out(ring, position, &record, size);
        position += size;
        memcpy(&ring->last_time, record.bytes + size - sizeof(uint64_t), sizeof(uint64_t));
        Pending pending = {.change.time = ring->last_time, .arrival = band->arrivals++};
        if (ring->last_time > band->resumed && decode(&record, &pending.change))
            vec_push(&band->arena, &band->pending, pending);
    }
    __atomic_store_n(&ring->page->data_tail, head, __ATOMIC_SEQ_CST);
    bool is_whole =
        position == head && __atomic_load_n(&ring->page->data_head, __ATOMIC_SEQ_CST) < nearly_full;
    return is_whole ? NEVER : ring->last_time;
}

// A CPU that goes offline loses its event for good, as all but one do in a suspend. Returns as
// drain_ring() does.
static uint64_t follow_cpu_changes(SideBand *band, uint64_t now) {
    if (!band->sees_all || now - band->cpus_checked < NANOSECONDS_PER_SECOND)
        return NEVER;
    uint64_t gap = NEVER;
    Arena scratch = {0};
    const bool *online = machine_online_cpus(&scratch);
    for (uint32_t cpu = 0; cpu < band->cpu_count; cpu++) {
        if (!online[cpu] || machine_cpu_life(cpu) != band->rings[cpu].cpu_life)
            close_ring(&band->rings[cpu]);
        if (online[cpu] && !band->rings[cpu].page && open_ring(band, cpu))
            gap = band->cpus_checked;
    }
    arena_free(&scratch);
    band->cpus_checked = now;
    return gap;
}

static int compare_pending(const void *left_pointer, const void *right_pointer) {
    const Pending *left = left_pointer, *right = right_pointer;
    if (left->change.time != right->change.time)
        return left->change.time < right->change.time ? -1 : 1;
    return (left->arrival > right->arrival) - (left->arrival < right->arrival);
}

static uint64_t earlier(uint64_t left, uint64_t right) {
    return left < right ? left : right;
}

// A change from after the call began has to wait: its cause may be in a ring that was read too
// early. Those within a gap are dropped on every CPU, since a part of the story would mislead.
void side_band_read(SideBand *band, void (*handle)(void *context, const ProcessChange *),
                    void *context) {
    uint64_t horizon = clock_now(), gap = NEVER;
    for (uint32_t cpu = 0; cpu < band->cpu_count; cpu++)
        if (band->rings[cpu].page)
            gap = earlier(gap, drain_ring(band, &band->rings[cpu]));
    gap = earlier(gap, follow_cpu_changes(band, horizon));
    horizon = earlier(horizon, gap);
    if (gap != NEVER)
        band->resumed = clock_now();

    if (band->pending.count)
        qsort(band->pending.items, band->pending.count, sizeof(Pending), compare_pending);
    size_t waiting = 0;
    vec_each (pending, &band->pending) {
        if (pending->change.time > horizon && gap == NEVER) {
            band->pending.items[waiting++] = *pending;
            continue;
        }
        if (pending->change.time <= horizon)
            handle(context, &pending->change);
        free((char *)pending->change.region.name);
    }
    band->pending.count = waiting;
    if (gap != NEVER)
        handle(context,
               &(ProcessChange){.kind = CHANGE_GAP, .time = horizon, .resumed = band->resumed});
}
