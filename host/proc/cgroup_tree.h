// The cgroups that a sample covers, in hierarchies of either version or a mixture.
#pragma once

#include "base/target.h"
#include "host/kernel/mounts.h"
#include "host/proc/counter_files.h"
#include "host/proc/task.h"

typedef enum {
    CONTROLLER_CPU,
    CONTROLLER_CPUACCT,
    CONTROLLER_CPUSET,
    CONTROLLER_MEMORY,
    CONTROLLER_PIDS,
    CONTROLLER_COUNT,
} Controller;

typedef struct {
    const char *path;     // from the root of the hierarchy
    unsigned controllers; // a bit for each in whose hierarchy it is
    bool is_followed;     // it holds the target, or without one useq, or is above one that does
    bool is_ancestor;     // only above
} Cgroup;

typedef struct {
    const Mount *mounts[CONTROLLER_COUNT]; // null where there is none
    VEC(Cgroup *) groups;
    bool counts_as_large;
} CgroupTree;

// All that can be seen.
CgroupTree *cgroup_tree_read(Arena *arena, CounterFiles *files);
// The groups of these processes and at these paths, and their ancestors.
CgroupTree *cgroup_tree_read_some(Arena *arena, CounterFiles *files, Pids pids, Strings paths);
// useq's own groups and their ancestors.
CgroupTree *cgroup_tree_read_own(Arena *arena, CounterFiles *files);
bool cgroup_tree_is_v1(const CgroupTree *tree, Controller controller);
// So large that groups in which nothing happens are read only now and then.
bool cgroup_tree_is_large(const CgroupTree *tree);
// Whether a quiet group of a large tree is due to be read anyway.
bool cgroup_is_due(const CgroupTree *tree, size_t index, uint64_t now);
// The flag that confines a command to a group.
const char *cgroup_flags(Arena *arena, const CgroupTree *tree, Controller controller,
                         const char *path);

// One group's files.
typedef struct {
    CounterFiles *files;
    const CgroupTree *tree;
    const Cgroup *group;
} CgroupReader;

// As counter_file().
const char *cgroup_file(const CgroupReader *reader, Controller controller, const char *name);
