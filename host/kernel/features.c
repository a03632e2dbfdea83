#include "host/kernel/features.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/vec.h"

// The kernel's own errno for an instruction that its JIT compiler lacks.
enum { NOT_SUPPORTED = 524, LOG_BYTES = 1024 };

static const struct {
    FeatureFacts facts;
    int helper; // 0 if it is not one
} features[FEATURE_COUNT] = {
    [FEATURE_TYPED_TASK] = {{"bpf_get_current_task_btf", "5.11", "probes cost more"},
                            BPF_FUNC_get_current_task_btf},
    [FEATURE_TASK_STORAGE] = {{"task storage", "5.12",
                               "`self.` variables have room for a fixed number of threads"},
                              BPF_FUNC_task_storage_get},
    [FEATURE_ATOMICS] = {{"fetching atomics", "5.12", "the value of `@map++` cannot be used"}, 0},
    [FEATURE_MAP_LOOP] = {{"bpf_for_each_map_elem", "5.13", "a loop over a map costs more"},
                          BPF_FUNC_for_each_map_elem},
    [FEATURE_SNPRINTF] = {{"bpf_snprintf", "5.13", "nothing is lost"}, BPF_FUNC_snprintf},
    [FEATURE_THREAD_EVENTS] = {{"perf events for threads alone", "5.13",
                                "a block's uprobes under -c or -p also slow the target's children"},
                               0},
    [FEATURE_COOKIES] = {{"bpf_get_attach_cookie", "5.15",
                          "a block on many probes may be loaded once for each"},
                         BPF_FUNC_get_attach_cookie},
    [FEATURE_TASK_REGISTERS] = {{"bpf_task_pt_regs", "5.15", "nothing is lost"},
                                BPF_FUNC_task_pt_regs},
    [FEATURE_LOOP] = {{"bpf_loop", "5.17",
                       "loops end after 65536 turns, and stacks lack Python's, Java's and Node's "
                       "frames"},
                      BPF_FUNC_loop},
    [FEATURE_TASK_MEMORY] = {{"bpf_copy_from_user_task", "5.18",
                              "an iterator cannot read a process's memory"},
                             BPF_FUNC_copy_from_user_task},
    [FEATURE_OTHER_CPUS] = {{"bpf_map_lookup_percpu_elem", "5.19",
                             "a probe cannot read a keyed `count()`, `sum()` or the like"},
                            BPF_FUNC_map_lookup_percpu_elem},
    [FEATURE_TAI] = {{"bpf_ktime_get_tai_ns", "6.1", "there is no `nsecs(tai)`"},
                     BPF_FUNC_ktime_get_tai_ns},
    [FEATURE_GROWING_MAPS] = {{"maps that grow in probes", "6.1",
                               "maps are allocated at the start, and hold fewer keys by default"},
                              0},
    [FEATURE_LONG_KEYS] = {{"keys of over 512 bytes", "5.11",
                            "strings are cut at 200 bytes by default"},
                           0},
};

const FeatureFacts *feature_facts(KernelFeature feature) {
    return &features[feature].facts;
}

// Returns 0 or an errno.
static int offer(enum bpf_prog_type type, const struct bpf_insn *code, size_t length, char *log) {
    LIBBPF_OPTS(bpf_prog_load_opts, options, .log_buf = log, .log_size = log ? LOG_BYTES : 0,
                .log_level = log ? 1 : 0);
    int fd = bpf_prog_load(type, NULL, "GPL", code, length, &options);
    if (fd >= 0)
        close(fd);
    return fd < 0 ? -fd : 0;
}

// The verifier stops at the register that was never set, so the kernel compiles nothing.
static bool has_helper(int helper) {
    const struct bpf_insn code[] = {{.code = BPF_JMP | BPF_CALL, .imm = helper},
                                    {.code = BPF_ALU64 | BPF_MOV | BPF_X, .src_reg = 9},
                                    {.code = BPF_JMP | BPF_EXIT}};
    char log[LOG_BYTES] = "";
    offer(BPF_PROG_TYPE_TRACEPOINT, code, COUNT_OF(code), log);
    // One that sleeps is "unknown" to this type of program, even where it exists.
    return !strstr(log, "invalid func") &&
           (helper == BPF_FUNC_copy_from_user_task || !strstr(log, "unknown func"));
}

static bool has_atomics(void) {
    const struct bpf_insn code[] = {
        {.code = BPF_ALU64 | BPF_MOV | BPF_K},
        {.code = BPF_STX | BPF_MEM | BPF_DW, .dst_reg = 10, .off = -8},
        {.code = BPF_STX | BPF_ATOMIC | BPF_DW, .dst_reg = 10, .off = -8, .imm = BPF_XCHG},
        {.code = BPF_JMP | BPF_EXIT}};
    int error = offer(BPF_PROG_TYPE_TRACEPOINT, code, COUNT_OF(code), NULL);
    return error != EINVAL && error != NOT_SUPPORTED;
}

// Older kernels refuse such a map to a perf event's program. They let other probes use it, but log
// a warning, since it can deadlock. This program has no result, so it is refused either way.
static bool has_growing_maps(void) {
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_NO_PREALLOC);
    int map = bpf_map_create(BPF_MAP_TYPE_HASH, NULL, 8, 8, 1, &options);
    if (map < 0)
        return true;
    const struct bpf_insn code[] = {
        {.code = BPF_LD | BPF_DW, .dst_reg = 1, .src_reg = BPF_PSEUDO_MAP_FD, .imm = map},
        {0},
        {.code = BPF_JMP | BPF_EXIT}};
    char log[LOG_BYTES] = "";
    offer(BPF_PROG_TYPE_PERF_EVENT, code, COUNT_OF(code), log);
    close(map);
    return !strstr(log, "preallocated");
}

static bool has_long_keys(void) {
    int map = bpf_map_create(BPF_MAP_TYPE_HASH, NULL, LONGEST_OLD_KEY + 8, 8, 1, NULL);
    if (map >= 0)
        close(map);
    return map != -E2BIG;
}

// The kernel looks for unknown flags before it looks for the process.
static bool has_thread_events(void) {
    struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                         .size = sizeof attributes,
                                         .config = PERF_COUNT_SW_DUMMY,
                                         .inherit = true,
                                         .inherit_thread = true};
    return syscall(SYS_perf_event_open, &attributes, INT_MAX, -1, -1, 0) >= 0 || errno != EINVAL;
}

bool kernel_has(KernelFeature feature) {
    static _Atomic enum { UNASKED, PRESENT, ABSENT } answers[FEATURE_COUNT];
    if (answers[feature] == UNASKED) {
        bool is_present = features[feature].helper           ? has_helper(features[feature].helper)
                          : feature == FEATURE_ATOMICS       ? has_atomics()
                          : feature == FEATURE_LONG_KEYS     ? has_long_keys()
                          : feature == FEATURE_THREAD_EVENTS ? has_thread_events()
                                                             : has_growing_maps();
        answers[feature] = is_present ? PRESENT : ABSENT;
    }
    return answers[feature] == PRESENT;
}
