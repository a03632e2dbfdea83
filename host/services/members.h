// The processes that are in a target's cgroups now.
#pragma once

#include "host/proc/task.h"
#include "host/services/directory.h"

// Those of one folder of a cgroup hierarchy. useq is never among them.
Pids members_of_folder(Arena *arena, const char *folder);
// Of --cgroup, --container, --pod and --unit. `directory` may be null if the target has no groups.
Pids target_members(Arena *arena, const Target *target, GroupDirectory *directory);
// Those, and the rest of a set's processes.
Pids target_processes(Arena *arena, const Target *target, GroupDirectory *directory);
// One process for each program that the target is running in each root.
Pids target_examples(Arena *arena, const Target *target);
