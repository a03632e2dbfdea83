// Small facts about the running system.
#pragma once

#include <time.h>

#include "base/target.h"
#include "base/vec.h"

uint32_t machine_possible_cpus(void);
// One flag for each possible CPU.
const bool *machine_online_cpus(Arena *arena);
uint32_t machine_online_cpu_count(void);
// Changes whenever the CPU comes online, and so shows one that went and came between two looks. It
// is 0 while the CPU is offline.
uint64_t machine_cpu_life(uint32_t cpu);
// Whether useq runs below the first PID namespace.
bool machine_in_pid_namespace(void);
bool machine_in_cgroup_namespace(void);
bool machine_in_user_namespace(void);
#define FIRST_PROCESS_ROOT "/proc/1/root"
// A container that shares the machine's processes has none of its files. This is the way to them,
// or null if useq's own root is the machine's or the machine's is out of reach.
const char *machine_other_root(void);
// How far a time namespace has moved one of useq's clocks from the kernel's own, which probes read.
int64_t machine_clock_shift(clockid_t clock);
bool machine_has_kprobes(void);
// True if the kernel will not say, so that no capability is blamed in error.
bool machine_has_capability(unsigned capability);
// The capabilities that tracing needs and this process lacks, such as "CAP_BPF and CAP_PERFMON";
// null when it has them.
const char *machine_missing_capabilities(void);
// Some kinds of probe take this too, on some kernels.
bool machine_lacks_sys_admin(void);
// A wildcard, or a counter on every thread, can take thousands of descriptors.
void machine_raise_file_limit(void);
// Makes room for so many more. Once threads share the table of descriptors, growing it waits for an
// RCU grace period.
void machine_reserve_descriptors(size_t count);
// Whether SIGINT, SIGTERM or SIGHUP has come, and is blocked.
bool machine_stop_is_pending(void);
// A /proc of another PID namespace has other processes under the same numbers.
bool machine_proc_is_ours(void);
// Where it is not, gives this process one of its own, in a mount namespace that no other sees. That
// takes CAP_SYS_ADMIN, and does nothing without it.
void machine_mount_own_proc(void);
