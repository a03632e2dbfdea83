#include "host/kernel/machine.h"

#include <linux/capability.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"

#define POSSIBLE_CPUS "/sys/devices/system/cpu/possible"
#define ONLINE_CPUS "/sys/devices/system/cpu/online"

// The kernel gives its first namespaces fixed inode numbers.
#define FIRST_PID_NAMESPACE 0xeffffffcU
#define FIRST_USER_NAMESPACE 0xeffffffdU
#define FIRST_CGROUP_NAMESPACE 0xeffffffbU
#define FIRST_TIME_NAMESPACE 0xeffffffaU

enum { LONGEST_CPU_LIST = 1 << 16, LONGEST_OFFSETS = 256 };

// Reads a list such as "0-3,8" and counts its CPUs. Flags those that are below `flag_count`.
static uint32_t read_cpu_list(const char *path, bool *flags, uint32_t flag_count) {
    Text text = {0};
    uint32_t count = 0;
    char *at = text_read_file(&text, path, LONGEST_CPU_LIST) ? text.bytes : NULL;
    while (at && *at >= '0' && *at <= '9') {
        unsigned long first = strtoul(at, &at, 10);
        unsigned long last = *at == '-' ? strtoul(at + 1, &at, 10) : first;
        for (unsigned long cpu = first; cpu <= last && cpu < flag_count; cpu++)
            flags[cpu] = true;
        count += (uint32_t)(last - first + 1);
        at += *at == ',';
    }
    text_free(&text);
    return count;
}

uint32_t machine_possible_cpus(void) {
    uint32_t count = read_cpu_list(POSSIBLE_CPUS, NULL, 0);
    return count ? count : (uint32_t)sysconf(_SC_NPROCESSORS_CONF);
}

const bool *machine_online_cpus(Arena *arena) {
    uint32_t count = machine_possible_cpus();
    bool *online = arena_array(arena, bool, count);
    if (read_cpu_list(ONLINE_CPUS, online, count) == 0)
        for (uint32_t cpu = 0; cpu < count; cpu++)
            online[cpu] = true;
    return online;
}

uint32_t machine_online_cpu_count(void) {
    uint32_t count = read_cpu_list(ONLINE_CPUS, NULL, 0);
    return count ? count : machine_possible_cpus();
}

// This folder is made afresh each time.
uint64_t machine_cpu_life(uint32_t cpu) {
    char path[64];
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%u/topology", cpu);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

static bool is_below_first_namespace(const char *path, ino_t first) {
    struct stat status;
    return stat(path, &status) == 0 && status.st_ino != first;
}

bool machine_in_pid_namespace(void) {
    return is_below_first_namespace("/proc/self/ns/pid", FIRST_PID_NAMESPACE);
}

bool machine_in_cgroup_namespace(void) {
    return is_below_first_namespace("/proc/self/ns/cgroup", FIRST_CGROUP_NAMESPACE);
}

bool machine_in_user_namespace(void) {
    return is_below_first_namespace("/proc/self/ns/user", FIRST_USER_NAMESPACE);
}

const char *machine_other_root(void) {
    struct stat own, first;
    bool is_other = !machine_in_pid_namespace() && stat("/", &own) == 0 &&
                    stat(FIRST_PROCESS_ROOT, &first) == 0 &&
                    (own.st_dev != first.st_dev || own.st_ino != first.st_ino);
    return is_other ? FIRST_PROCESS_ROOT : NULL;
}

static int64_t read_clock_shift(const char *name) {
    // The file describes the namespace of future children, which unshare(2) alone does not enter.
    if (!is_below_first_namespace("/proc/self/ns/time", FIRST_TIME_NAMESPACE))
        return 0;
    Text text = {0};
    text_read_file(&text, "/proc/self/timens_offsets", LONGEST_OFFSETS);
    char *at = strstr(text_string(&text), name);
    int64_t shift = at ? strtoll(at + strlen(name), &at, 10) * 1000000000 : 0;
    shift += at ? strtoll(at, NULL, 10) : 0;
    text_free(&text);
    return shift;
}

// NOLINTNEXTLINE(*-non-const-global-variables): a process's clocks never change
static int64_t boot_shift, monotonic_shift;

static void read_clock_shifts(void) {
    boot_shift = read_clock_shift("boottime");
    monotonic_shift = read_clock_shift("monotonic");
}

int64_t machine_clock_shift(clockid_t clock) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_clock_shifts);
    return clock == CLOCK_BOOTTIME ? boot_shift : clock == CLOCK_MONOTONIC ? monotonic_shift : 0;
}

bool machine_has_kprobes(void) {
    return access("/sys/bus/event_source/devices/kprobe/type", F_OK) == 0;
}

bool machine_has_capability(unsigned capability) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) != 0 ||
           sets[CAP_TO_INDEX(capability)].effective & (1U << (capability % 32));
}

bool machine_lacks_sys_admin(void) {
    return !machine_has_capability(CAP_SYS_ADMIN);
}

const char *machine_missing_capabilities(void) {
    // Root in a rootless container holds every capability, and the kernel honours none for BPF.
    if (machine_in_user_namespace())
        return "CAP_BPF and CAP_PERFMON in the host's user namespace";
    if (machine_has_capability(CAP_SYS_ADMIN))
        return NULL;
    if (machine_has_capability(CAP_BPF))
        return machine_has_capability(CAP_PERFMON) ? NULL : "CAP_PERFMON";
    return machine_has_capability(CAP_PERFMON) ? "CAP_BPF" : "CAP_BPF and CAP_PERFMON";
}

void machine_reserve_descriptors(size_t count) {
    int next = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    int last = next < 0 ? -1 : fcntl(next, F_DUPFD_CLOEXEC, next + (int)count);
    if (next >= 0)
        close(next);
    if (last >= 0)
        close(last);
}

void machine_raise_file_limit(void) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

bool machine_proc_is_ours(void) {
    char self[16] = "";
    return readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

void machine_mount_own_proc(void) {
    if (!machine_proc_is_ours() && unshare(CLONE_NEWNS) == 0 &&
        mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0)
        mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL);
}

bool machine_stop_is_pending(void) {
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
           sigismember(&pending, SIGHUP);
}
