// When useq runs in a container, what it lacks is given by that container's flags, not by sudo.
#pragma once

#include "base/arena.h"

typedef enum {
    NEEDS_BPF,
    NEEDS_SYS_ADMIN,
    NEEDS_SYSLOG,
    NEEDS_OTHERS_FILES,
    NEEDS_BPF_CALL, // which a seccomp filter refuses
    NEEDS_BTF,
    NEEDS_TRACEFS,
    NEEDS_PROCESSES,
    NEEDS_CGROUPS,
    NEEDS_ROOT,
    NEEDS_USERS, // the machine's user namespace
} ContainerNeed;

bool is_in_container(void);
// What to change in the container's settings; outside a container, `otherwise`.
const char *container_advice(ContainerNeed need, const char *otherwise);
// The same, for a process that may not load BPF programs.
const char *privilege_advice(const char *otherwise);
// Advice on the next thing that hides other containers from this one, or null.
const char *container_advice_on_names(void);
