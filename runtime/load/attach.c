#include "runtime/load/attach.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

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

// The raw tracepoint call also attaches the programs whose target was named when they were loaded.
static int attach_typed(int program, const PlanProbe *probe, bool is_return, int cpu) {
    (void)probe, (void)is_return, (void)cpu;
    return bpf_raw_tracepoint_open(NULL, program);
}

static int attach_raw_tracepoint(int program, const PlanProbe *probe, bool is_return, int cpu) {
    (void)is_return, (void)cpu;
    return bpf_raw_tracepoint_open(probe->event, program);
}

static int attach_iterator(int program, const PlanProbe *probe, bool is_return, int cpu) {
    (void)probe, (void)is_return, (void)cpu;
    return bpf_link_create(program, 0, BPF_TRACE_ITER, NULL);
}

// The link keeps the event open.
static int link_to_event(int program, const PlanProbe *probe, struct perf_event_attr *attributes,
                         int pid, int cpu) {
    attributes->size = sizeof *attributes;
    int event = (int)syscall(SYS_perf_event_open, attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (event < 0)
        return -errno;
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = probe_cookie(probe));
    int link = bpf_link_create(program, event, BPF_PERF_EVENT, &options);
    close(event);
    return link;
}

// A program on a tracing event runs on every CPU, whichever one the event was opened on.
static int link_to_tracing_event(int program, const PlanProbe *probe,
                                 struct perf_event_attr *attributes) {
    if (probe->pid && probe->path)
        return link_to_event(program, probe, attributes, probe->pid, -1);
    int cpu = sched_getcpu();
    return link_to_event(program, probe, attributes, -1, cpu < 0 ? 0 : cpu);
}

static int attach_tracepoint(int program, const PlanProbe *probe, bool is_return, int cpu) {
    (void)is_return, (void)cpu;
    struct perf_event_attr attributes = {.type = PERF_TYPE_TRACEPOINT,
                                         .config = probe->perf_config};
    return link_to_tracing_event(program, probe, &attributes);
}

static int attach_perf_event(int program, const PlanProbe *probe, bool is_return, int cpu) {
    (void)is_return;
    struct perf_event_attr attributes = {.type = probe->perf_type,
                                         .config = probe->perf_config,
                                         .freq = probe->frequency != 0,
                                         .sample_period =
                                             probe->frequency ? probe->frequency : probe->period};
    return link_to_event(program, probe, &attributes, -1, cpu);
}

static int attach_dynamic(int program, const PlanProbe *probe, bool is_return, const char *source,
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
    return exists ? link_to_tracing_event(program, probe, &attributes) : -ENODEV;
}

static int attach_kprobe(int program, const PlanProbe *probe, bool is_return, int cpu) {
    (void)cpu;
    if (!probe->event)
        return attach_dynamic(program, probe, is_return, "kprobe", NULL);
    char name[PATH_MAX];
    bool in_module = probe->module && !equal(probe->module, "vmlinux");
    snprintf(name, sizeof name, "%s%s%s", in_module ? probe->module : "", in_module ? ":" : "",
             probe->event);
    return attach_dynamic(program, probe, is_return, "kprobe", name);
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

static int attach_uprobe(int program, const PlanProbe *probe, bool is_return, int cpu) {
    (void)cpu;
    if (probed_file_has_changed(probe))
        return -ESTALE;
    return attach_dynamic(program, probe, is_return, "uprobe", probe->path);
}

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

// One kprobe cannot fire inside another, and a return probe has room for only so many calls at
// once.
static uint64_t kprobe_misses(int link) {
    KprobeLinkInfo info;
    uint32_t size = sizeof info;
    memset(&info, 0, size);
    if (bpf_obj_get_info_by_fd(link, &info, &size) != 0)
        return 0;
    return info.type == BPF_LINK_TYPE_KPROBE_MULTI ? info.bulk.missed : info.single.missed;
}

// A bulk link has no offsets, and it searches every kernel symbol, which one probe does not repay.
// But it needs no perf event, which Debian's kernels keep for CAP_SYS_ADMIN.
static size_t kprobes_in_bulk(const PlanProbe *probes, size_t count) {
    size_t length = 0;
    while (length < count && !probes[length].offset)
        length++;
    return length > 1 || machine_lacks_sys_admin() ? length : 0;
}

static size_t uprobes_in_bulk(const PlanProbe *probes, size_t count) {
    size_t length = 1;
    while (length < count && equal(probes[length].path, probes->path))
        length++;
    return length;
}

// A program that does nothing.
static int load_empty(AttachKind kind, bool is_for_bulk) {
    const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                       {.code = BPF_JMP | BPF_EXIT}};
    const AttachMethod *method = attach_method(kind);
    LIBBPF_OPTS(bpf_prog_load_opts, options,
                .expected_attach_type =
                    is_for_bulk ? method->bulk_attach_type : method->attach_type);
    return bpf_prog_load(method->program_type, "useq_trial", "GPL", nothing, COUNT_OF(nothing),
                         &options);
}

int attach_to_self(AttachKind kind, PlanProbe probe) {
    const AttachMethod *method = attach_method(kind);
    bool is_bulk = method->bulk_works();
    int program = load_empty(kind, is_bulk);
    if (program < 0)
        return program;
    probe.pid = getpid();
    int link = is_bulk ? method->attach_bulk(program, &probe, 1, method->is_return)
                       : method->attach(program, &probe, method->is_return, 0);
    close(program);
    return link;
}

// How the kernel refuses `probe`, which cannot be attached, tells what it understands.
static int bulk_refusal(AttachKind kind, PlanProbe probe) {
    int program = load_empty(kind, true);
    if (program < 0)
        return 0;
    int link = attach_method(kind)->attach_bulk(program, &probe, 1, false);
    if (link >= 0)
        close(link);
    close(program);
    return -link;
}

static bool kprobe_multi_works(void) {
    int error = bulk_refusal(ATTACH_KPROBE, (PlanProbe){.event = "useq_no_such_function"});
    return error == ESRCH || error == ENOENT;
}

// At first the link took a pid to mean one thread. The change that made it mean a process also made
// it refuse a negative pid before looking at the path.
static bool uprobe_multi_works(void) {
    return bulk_refusal(ATTACH_UPROBE, (PlanProbe){.path = "/"}) == EBADF &&
           bulk_refusal(ATTACH_UPROBE, (PlanProbe){.path = "/", .pid = -1}) == EINVAL;
}

#define TYPED(type, function)                                                                      \
    {BPF_PROG_TYPE_TRACING, .attach_type = (type), .is_typed = true, .attach = (function)}
#define KPROBE(returns)                                                                            \
    {BPF_PROG_TYPE_KPROBE,                                                                         \
     .is_return = (returns),                                                                       \
     .attach = attach_kprobe,                                                                      \
     .attach_bulk = attach_kprobes,                                                                \
     .bulk_length = kprobes_in_bulk,                                                               \
     .bulk_attach_type = BPF_TRACE_KPROBE_MULTI,                                                   \
     .bulk_works = kprobe_multi_works,                                                             \
     .missed = kprobe_misses}
#define UPROBE(returns)                                                                            \
    {BPF_PROG_TYPE_KPROBE,                                                                         \
     .is_return = (returns),                                                                       \
     .attach = attach_uprobe,                                                                      \
     .attach_bulk = attach_uprobes,                                                                \
     .bulk_length = uprobes_in_bulk,                                                               \
     .bulk_attach_type = UPROBE_MULTI_ATTACH_TYPE,                                                 \
     .bulk_works = uprobe_multi_works}

const AttachMethod *attach_method(AttachKind kind) {
    static const AttachMethod hooks[] = {
        [ATTACH_BEGIN] = {.program_type = BPF_PROG_TYPE_RAW_TRACEPOINT},
        [ATTACH_END] = {.program_type = BPF_PROG_TYPE_RAW_TRACEPOINT},
        [ATTACH_INTERVAL] = {.program_type = BPF_PROG_TYPE_RAW_TRACEPOINT},
        [ATTACH_BTF_TRACEPOINT] = TYPED(BPF_TRACE_RAW_TP, attach_typed),
        [ATTACH_RAW_TRACEPOINT] = {BPF_PROG_TYPE_RAW_TRACEPOINT, .attach = attach_raw_tracepoint},
        [ATTACH_TRACEPOINT] = {BPF_PROG_TYPE_TRACEPOINT, .attach = attach_tracepoint},
        [ATTACH_KPROBE] = KPROBE(false),
        [ATTACH_KRETPROBE] = KPROBE(true),
        [ATTACH_FENTRY] = TYPED(BPF_TRACE_FENTRY, attach_typed),
        [ATTACH_FEXIT] = TYPED(BPF_TRACE_FEXIT, attach_typed),
        [ATTACH_UPROBE] = UPROBE(false),
        [ATTACH_URETPROBE] = UPROBE(true),
        [ATTACH_PERF_EVENT] = {BPF_PROG_TYPE_PERF_EVENT, .is_on_every_cpu = true,
                               .attach = attach_perf_event},
        [ATTACH_ITERATOR] = TYPED(BPF_TRACE_ITER, attach_iterator),
    };
    return &hooks[kind];
}

// ---- Closing

enum { MAX_CLOSERS = 32, CLOSER_STACK_SIZE = 256 * 1024 };

typedef struct {
    const Descriptors *links;
    size_t next;
} Closing;

static void *close_links(void *argument) {
    Closing *closing = argument;
    size_t i = 0;
    while ((i = __atomic_fetch_add(&closing->next, 1, __ATOMIC_RELAXED)) < closing->links->count)
        close(closing->links->items[i]);
    return NULL;
}

void close_together(const Descriptors *links) {
    Closing closing = {.links = links};
    pthread_t closers[MAX_CLOSERS];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, CLOSER_STACK_SIZE);
    size_t count = 0;
    while (count < MAX_CLOSERS && count + 1 < links->count &&
           pthread_create(&closers[count], &attributes, close_links, &closing) == 0)
        count++;
    pthread_attr_destroy(&attributes);
    close_links(&closing);
    while (count)
        pthread_join(closers[--count], NULL);
}
