#include "host/kernel/own_container.h"

#include <linux/capability.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "host/kernel/machine.h"

#define FLAGS(flags) "add `" flags "` to the container's flags"
#define CAPABILITIES(names)                                                                        \
    "add " names " to the container's `securityContext.capabilities.add`, or give `kubectl "       \
    "debug` the flag `--profile=sysadmin`"
#define MOUNT(path)                                                                                \
    {FLAGS("-v " path ":" path ":ro"), "mount a `hostPath` volume of " path " at the same path"}

static const struct {
    const char *in_container, *in_pod;
} advice[] = {
    [NEEDS_BPF] = {FLAGS("--cap-add BPF --cap-add PERFMON"), CAPABILITIES("BPF and PERFMON")},
    [NEEDS_SYS_ADMIN] = {FLAGS("--cap-add SYS_ADMIN"), CAPABILITIES("SYS_ADMIN")},
    [NEEDS_SYSLOG] = {FLAGS("--cap-add SYSLOG"), CAPABILITIES("SYSLOG")},
    [NEEDS_OTHERS_FILES] = {FLAGS("--cap-add SYS_PTRACE --cap-add DAC_READ_SEARCH"),
                            CAPABILITIES("SYS_PTRACE and DAC_READ_SEARCH")},
    [NEEDS_BPF_CALL] = {FLAGS("--security-opt seccomp=unconfined"),
                        "set the container's `securityContext.seccompProfile.type` to Unconfined"},
    [NEEDS_BTF] = MOUNT("/sys/kernel/btf"),
    [NEEDS_TRACEFS] = MOUNT("/sys/kernel/tracing"),
    [NEEDS_PROCESSES] = {FLAGS("--pid=host"), "set `hostPID: true` in the pod"},
    [NEEDS_CGROUPS] = {FLAGS("--cgroupns=host"),
                       "mount a `hostPath` volume of /sys/fs/cgroup at the same path"},
    [NEEDS_ROOT] = {FLAGS("--user 0"), "set the container's `securityContext.runAsUser` to 0"},
    [NEEDS_USERS] = {"start the container as root, with `--userns=host`",
                     "set `hostUsers: true` in the pod"},
};

static bool is_in_pod(void) {
    return getenv("KUBERNETES_SERVICE_HOST") != NULL;
}

// A machine that was made from an image has Docker's file too, but not its kind of root.
bool is_in_container(void) {
    struct statfs root;
    return is_in_pod() || getenv("container") || access("/run/.containerenv", F_OK) == 0 ||
           (access("/.dockerenv", F_OK) == 0 && statfs("/", &root) == 0 &&
            root.f_type == OVERLAYFS_SUPER_MAGIC);
}

const char *container_advice(ContainerNeed need, const char *otherwise) {
    if (!is_in_container())
        return otherwise;
    return is_in_pod() ? advice[need].in_pod : advice[need].in_container;
}

const char *privilege_advice(const char *otherwise) {
    return container_advice(machine_in_user_namespace() ? NEEDS_USERS
                            : geteuid() != 0            ? NEEDS_ROOT
                                                        : NEEDS_BPF,
                            otherwise);
}

const char *container_advice_on_names(void) {
    if (machine_in_pid_namespace())
        return container_advice(NEEDS_PROCESSES, NULL);
    if (!machine_has_capability(CAP_SYS_PTRACE))
        return container_advice(NEEDS_OTHERS_FILES, NULL);
    // Only the machine's own root cgroup lacks this file.
    if (access("/sys/fs/cgroup/cgroup.type", F_OK) == 0)
        return container_advice(NEEDS_CGROUPS, NULL);
    if (!is_in_container() || access(FIRST_PROCESS_ROOT, F_OK) == 0)
        return NULL;
    return is_in_pod() ? "set the container's `securityContext.appArmorProfile.type` to Unconfined"
                       : FLAGS("--security-opt apparmor=unconfined --security-opt label=disable");
}
