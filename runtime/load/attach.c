#include "runtime/load/attach.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/parallel.h"
#include "host/kernel/empty_program.h"
#include "host/kernel/features.h"
#include "host/kernel/machine.h"

// From Linux 6.6, and so missing from the headers of older distributions.
enum { UPROBE_MULTI_ATTACH_TYPE = 48, UPROBE_MULTI_RETURN = 1 };

typedef struct {
    uint32_t program, target, attach_type, link_flags;
    uint64_t path, offsets, semaphore_offsets, cookies;
    uint32_t count, flags, pid, padding;
} UprobeMultiRequest;

// The parts of struct bpf_link_info that Linux 6.7 added. An older kernel leaves them zero.
typedef struct {
    uint32_t type, id, program_id;
    union {
        struct {
            uint64_t addresses, count_and_flags, missed;
        } bulk;
        struct {
            uint64_t event_type, name, name_length_and_offset, address, missed;
        } single;
    };
} KprobeLinkInfo;

// The layout of perf_event_attr.config that the kprobe and uprobe event sources publish in sysfs.
enum { RETURN_PROBE_BIT = 1, SEMAPHORE_SHIFT = 32 };

ProgramType program_type_for(AttachKind kind, bool is_for_bulk) {
    static const ProgramType types[] = {
        [ATTACH_BTF_TRACEPOINT] = {BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP},
        [ATTACH_TRACEPOINT] = {.type = BPF_PROG_TYPE_TRACEPOINT},
        [ATTACH_KPROBE] = {BPF_PROG_TYPE_KPROBE, BPF_TRACE_KPROBE_MULTI},
        [ATTACH_KRETPROBE] = {BPF_PROG_TYPE_KPROBE, BPF_TRACE_KPROBE_MULTI},
        [ATTACH_FENTRY] = {BPF_PROG_TYPE_TRACING, BPF_TRACE_FENTRY},
        [ATTACH_FEXIT] = {BPF_PROG_TYPE_TRACING, BPF_TRACE_FEXIT},
        [ATTACH_UPROBE] = {BPF_PROG_TYPE_KPROBE, UPROBE_MULTI_ATTACH_TYPE},
        [ATTACH_URETPROBE] = {BPF_PROG_TYPE_KPROBE, UPROBE_MULTI_ATTACH_TYPE},
        [ATTACH_PERF_EVENT] = {.type = BPF_PROG_TYPE_PERF_EVENT},
        [ATTACH_ITERATOR] = {BPF_PROG_TYPE_TRACING, BPF_TRACE_ITER},
    };
    // A raw tracepoint's type also serves the programs that the runtime calls.
    if (!types[kind].type)
        return (ProgramType){.type = BPF_PROG_TYPE_RAW_TRACEPOINT};
    bool is_single = types[kind].type == BPF_PROG_TYPE_KPROBE && !is_for_bulk;
    return (ProgramType){types[kind].type, is_single ? 0 : types[kind].attach_type};
}

int open_perf_event(struct perf_event_attr attributes, int pid, int cpu) {
    attributes.size = sizeof attributes;
    int event = (int)syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    return event < 0 ? -errno : event;
}

int link_to_event(int program, int event, uint64_t cookie) {
    if (event < 0)
        return event;
    // The event itself then holds the program, and serves as the link.
    if (!kernel_has(FEATURE_COOKIES)) {
        int error = ioctl(event, PERF_EVENT_IOC_SET_BPF, program) == 0 ? 0 : errno;
        if (error)
            close(event);
        return error ? -error : event;
    }
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
    int link = bpf_link_create(program, event, BPF_PERF_EVENT, &options);
    close(event);
    return link;
}

// A program on a tracing event runs on every CPU, whichever one the event was opened on.
static int open_tracing_event(const PlanProbe *probe, struct perf_event_attr attributes) {
    if (probe->pid && probe->path)
        return open_perf_event(attributes, probe->pid, -1);
    int cpu = sched_getcpu();
    return open_perf_event(attributes, -1, cpu < 0 ? 0 : cpu);
}

static int open_dynamic_event(const PlanProbe *probe, bool is_return, const char *source,
                              const char *target) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/sys/bus/event_source/devices/%s/type", source);
    Text type = {0};
    bool exists = text_read_file(&type, path, 32);
    struct perf_event_attr attributes = {.type = (uint32_t)strtoul(text_string(&type), NULL, 10),
                                         .config = probe->semaphore_offset << SEMAPHORE_SHIFT |
                                                   (is_return ? RETURN_PROBE_BIT : 0),
                                         .config1 = (uintptr_t)target,
                                         .config2 = probe->offset};
    text_free(&type);
    return exists ? open_tracing_event(probe, attributes) : -ENODEV;
}

static int open_kprobe(const PlanProbe *probe, bool is_return) {
    char name[PATH_MAX];
    bool in_module = probe->event && probe->module;
    if (in_module)
        snprintf(name, sizeof name, "%s:%s", probe->module, probe->event);
    return open_dynamic_event(probe, is_return, "kprobe", in_module ? name : probe->event);
}

// A process keeps the file that it has mapped, whatever takes its name.
bool probed_file_has_changed(const PlanProbe *probe) {
    struct stat held, named;
    if (!probe->file.name || stat(probe->path, &held) != 0)
        return false;
    return !file_is_at(&held, probe->file.version) ||
           (!probe->file.is_in_use && stat(probe->file.name, &named) == 0 &&
            (named.st_dev != held.st_dev || named.st_ino != held.st_ino));
}

static int open_event(AttachKind kind, const PlanProbe *probe, int cpu) {
    struct perf_event_attr attributes = {.type = PERF_TYPE_TRACEPOINT,
                                         .config = probe->perf_config};
    if (kind == ATTACH_TRACEPOINT)
        return open_tracing_event(probe, attributes);
    if (attach_is_kprobe(kind))
        return open_kprobe(probe, kind == ATTACH_KRETPROBE);
    if (kind != ATTACH_PERF_EVENT)
        return probed_file_has_changed(probe)
                   ? -ESTALE
                   : open_dynamic_event(probe, kind == ATTACH_URETPROBE, "uprobe", probe->path);
    attributes.type = probe->perf_type;
    attributes.freq = probe->frequency != 0;
    attributes.sample_period = probe->frequency ? probe->frequency : probe->period;
    attributes.bp_type = probe->watched_accesses;
    attributes.bp_addr = probe->watched_address;
    attributes.bp_len = probe->watched_length;
    attributes.inherit = probe->pid != 0;
    attributes.inherit_thread = probe->pid && kernel_has(FEATURE_THREAD_EVENTS);
    return open_perf_event(attributes, probe->pid ? probe->pid : -1, cpu);
}

int attach_probe(AttachKind kind, int program, const PlanProbe *probe, int cpu) {
    if (kind == ATTACH_ITERATOR)
        return bpf_link_create(program, 0, BPF_TRACE_ITER, NULL);
    // This call also attaches the programs whose target was named when they were loaded.
    if (kind == ATTACH_RAW_TRACEPOINT || attach_is_typed(kind))
        return bpf_raw_tracepoint_open(attach_is_typed(kind) ? NULL : probe->event, program);
    return link_to_event(program, open_event(kind, probe, cpu), probe_cookie(probe));
}

// ---- Many probes in one link

static int attach_kprobes(int program, const PlanProbe *probes, size_t count, bool is_return) {
    Arena arena = {0};
    const char **names = arena_array(&arena, const char *, count);
    __u64 *cookies = arena_array(&arena, __u64, count);
    for (size_t i = 0; i < count; i++) {
        names[i] = probes[i].event;
        cookies[i] = probe_cookie(&probes[i]);
    }
    LIBBPF_OPTS(bpf_link_create_opts, options,
                .kprobe_multi = {.flags = is_return ? BPF_F_KPROBE_MULTI_RETURN : 0,
                                 .cnt = (uint32_t)count,
                                 .syms = names,
                                 .cookies = cookies});
    int link = bpf_link_create(program, 0, BPF_TRACE_KPROBE_MULTI, &options);
    arena_free(&arena);
    return link;
}

static int attach_uprobes(int program, const PlanProbe *probes, size_t count, bool is_return) {
    if (probed_file_has_changed(probes))
        return -ESTALE;
    uint64_t *offsets = must_realloc(NULL, 3 * count * sizeof(uint64_t));
    uint64_t *semaphore_offsets = offsets + count, *cookies = offsets + 2 * count;
    for (size_t i = 0; i < count; i++) {
        offsets[i] = probes[i].offset;
        semaphore_offsets[i] = probes[i].semaphore_offset;
        cookies[i] = probe_cookie(&probes[i]);
    }
    UprobeMultiRequest request = {.program = (uint32_t)program,
                                  .attach_type = UPROBE_MULTI_ATTACH_TYPE,
                                  .path = (uintptr_t)probes->path,
                                  .offsets = (uintptr_t)offsets,
                                  .semaphore_offsets = (uintptr_t)semaphore_offsets,
                                  .cookies = (uintptr_t)cookies,
                                  .count = (uint32_t)count,
                                  .flags = is_return ? UPROBE_MULTI_RETURN : 0,
                                  .pid = (uint32_t)probes->pid};
    int link = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof request);
    link = link < 0 ? -errno : link;
    free(offsets);
    return link;
}

int attach_in_bulk(AttachKind kind, int program, const PlanProbe *probes, size_t count) {
    return attach_is_kprobe(kind)
               ? attach_kprobes(program, probes, count, kind == ATTACH_KRETPROBE)
               : attach_uprobes(program, probes, count, kind == ATTACH_URETPROBE);
}

// A link of kprobes has no offsets, and it searches every kernel symbol, which one probe does not
// repay. But it needs no perf event, which Debian's kernels keep for CAP_SYS_ADMIN.
size_t attach_bulk_length(AttachKind kind, const PlanProbe *probes, size_t count) {
    size_t length = 0;
    if (attach_is_kprobe(kind)) {
        while (length < count && !probes[length].offset)
            length++;
        return length > 1 || machine_lacks_sys_admin() ? length : 0;
    }
    while (probes->path && length < count && equal(probes[length].path, probes->path))
        length++;
    return length;
}

// Returns how many bytes the kernel filled in, or 0.
static uint32_t describe_link(int link, KprobeLinkInfo *info) {
    uint32_t size = sizeof *info;
    memset(info, 0, size);
    return bpf_obj_get_info_by_fd(link, info, &size) == 0 ? size : 0;
}

// The kernel began to count them in the same series of changes that made its description of a link
// this long.
bool link_counts_misses(int link) {
    KprobeLinkInfo info;
    return describe_link(link, &info) == sizeof info;
}

// One kprobe cannot fire inside another, and a return probe has room for only so many calls at
// once.
uint64_t kprobe_misses(int link) {
    KprobeLinkInfo info;
    if (!describe_link(link, &info))
        return 0;
    return info.type == BPF_LINK_TYPE_KPROBE_MULTI ? info.bulk.missed : info.single.missed;
}

static int load_empty(AttachKind kind, bool is_for_bulk) {
    ProgramType type = program_type_for(kind, is_for_bulk);
    return empty_program_load(type.type, type.attach_type, 0);
}

int attach_to_self(AttachKind kind, PlanProbe probe) {
    bool is_bulk = attach_bulk_works(kind);
    int program = load_empty(kind, is_bulk);
    if (program < 0)
        return program;
    probe.pid = getpid();
    int link =
        is_bulk ? attach_in_bulk(kind, program, &probe, 1) : attach_probe(kind, program, &probe, 0);
    close(program);
    return link;
}

// How the kernel refuses `probe`, which cannot be attached, tells what it understands.
static int bulk_refusal(AttachKind kind, PlanProbe probe) {
    int program = load_empty(kind, true);
    if (program < 0)
        return 0;
    int link = attach_in_bulk(kind, program, &probe, 1);
    if (link >= 0)
        close(link);
    close(program);
    return -link;
}

bool attach_bulk_works(AttachKind kind) {
    if (attach_is_kprobe(kind)) {
        int error = bulk_refusal(ATTACH_KPROBE, (PlanProbe){.event = "useq_no_such_function"});
        return error == ESRCH || error == ENOENT;
    }
    // At first the link took a pid to mean one thread. The change that made it mean a process also
    // made it refuse a negative pid before looking at the path.
    return bulk_refusal(ATTACH_UPROBE, (PlanProbe){.path = "/"}) == EBADF &&
           bulk_refusal(ATTACH_UPROBE, (PlanProbe){.path = "/", .pid = -1}) == EINVAL;
}

// Reading is what drives it.
int iterator_run(int link, IteratorOutput *output, void *context) {
    int fd = bpf_iter_create(link);
    if (fd < 0)
        return -fd;
    uint64_t words[4096];
    ssize_t got = 0;
    while ((got = read(fd, words, sizeof words)) > 0 ||
           (got < 0 && (errno == EAGAIN || errno == EINTR)))
        if (output && got > 0)
            output(context, words, (size_t)got);
    int error = got < 0 ? errno : 0;
    close(fd);
    return error;
}

// ---- Closing

enum { MAX_CLOSERS = 32 };

static void close_link(void *links, size_t index) {
    close(((const int *)links)[index]);
}

void close_together(const Descriptors *links) {
    parallel_each(links->count, MAX_CLOSERS, close_link, links->items);
}
