// The least that the two latency questions can cost, written by hand: typed raw tracepoints, task
// storage for the start, and a log-linear histogram in a per-CPU array.
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

enum { FINE_BITS = 5, BUCKETS = 2048 };

struct task_struct {
    unsigned __state;
    int pid;
} __attribute__((preserve_access_index));

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, __u64);
} starts SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, BUCKETS);
    __type(key, __u32);
    __type(value, __u64);
} counts SEC(".maps");

static __always_inline void start(struct task_struct *task) {
    __u64 *since = bpf_task_storage_get(&starts, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (since)
        *since = bpf_ktime_get_ns();
}

static __always_inline void finish(struct task_struct *task) {
    __u64 *since = bpf_task_storage_get(&starts, task, 0, 0);
    if (!since || !*since)
        return;
    __u64 latency = bpf_ktime_get_ns() - *since;
    *since = 0;
    __u32 shift = 0;
#pragma unroll
    for (__u32 half = 32; half; half /= 2)
        shift += latency >> (shift + half - 1) >> (FINE_BITS + 1) ? half : 0;
    __u32 bucket = (shift << FINE_BITS) + (__u32)(latency >> shift);
    __u64 *count = bpf_map_lookup_elem(&counts, &bucket);
    if (count)
        ++*count;
}

SEC("tp_btf/sys_enter") int syscall_enter(__u64 *arguments __attribute__((unused))) {
    start(bpf_get_current_task_btf());
    return 0;
}

SEC("tp_btf/sys_exit") int syscall_exit(__u64 *arguments __attribute__((unused))) {
    finish(bpf_get_current_task_btf());
    return 0;
}

SEC("tp_btf/sched_wakeup") int cpu_wakeup(__u64 *arguments) {
    start((struct task_struct *)arguments[0]);
    return 0;
}

SEC("tp_btf/sched_wakeup_new") int cpu_wakeup_new(__u64 *arguments) {
    start((struct task_struct *)arguments[0]);
    return 0;
}

SEC("tp_btf/sched_switch") int cpu_switch(__u64 *arguments) {
    struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
    if (previous->pid && (arguments[0] || !previous->__state))
        start(previous);
    if (next->pid)
        finish(next);
    return 0;
}

SEC("tp_btf/sys_enter") int empty_enter(__u64 *arguments __attribute__((unused))) {
    return 0;
}

SEC("tp_btf/sys_exit") int empty_exit(__u64 *arguments __attribute__((unused))) {
    return 0;
}

char terms[] SEC("license") = "GPL";
