// Control groups: by path, by id and by process. cgroup_tree.h reads their counters.
#pragma once

#include "base/target.h"
#include "host/kernel/mounts.h"
#include "host/proc/counter_files.h"

// What follows `folder` in `path`: "" or "/a/b". Null when the path is elsewhere.
const char *cgroup_path_below(const char *path, const char *folder);
// The mount that shows the most of the unified hierarchy, or null.
const Mount *cgroup_unified_mount(Mounts mounts);
// Whether a file such as cgroup.controllers or cgroup.procs lists the word.
bool cgroup_file_lists(const char *folder, const char *file, const char *word);

typedef struct {
    const char *path; // from the root of the hierarchy
    uint64_t id;      // 0 if its folder cannot be opened
} CgroupEntry;

typedef VEC(CgroupEntry) CgroupEntries;

// All that a mount shows, parents first.
CgroupEntries cgroup_list(Arena *arena, CounterFiles *files, const Mount *mount);

// `path` is a folder of a mounted hierarchy, or a path from the root of the unified one
// ("/system.slice"). Fills in the target's kind, description and cgroup fields. Returns null, or
// what is wrong.
const char *cgroup_find(Arena *arena, const char *path, Target *target);

typedef struct CgroupNames CgroupNames;

CgroupNames *cgroup_names_open(Arena *arena);
void cgroup_names_close(CgroupNames *names);
// The path from the root of the unified hierarchy, or null. Remembers the groups that it has seen,
// so that one that is later removed keeps its name.
const char *cgroup_name(CgroupNames *names, uint64_t id);
// Notes every group that exists now.
void cgroup_names_refresh(CgroupNames *names);
// "unified:/a/b"; or "" if the group has gone, or `filter` does not match "unified".
const char *cgroup_paths(CgroupNames *names, uint64_t id, const char *filter);

// /proc/PID/cgroup gives paths from the root of the reader's cgroup namespace. These are where
// those roots are, for the hierarchies whose mounts show more.
typedef struct {
    const char *hierarchy; // the number that starts its line
    const char *path;
} CgroupRoot;

typedef VEC(CgroupRoot) CgroupRoots;

CgroupRoots cgroup_roots(Arena *arena);
// The text of /proc/PID/cgroup, with the paths that the mounts show; or "". A pid of 0 is useq.
const char *cgroup_memberships(Arena *arena, CounterFiles *files, const CgroupRoots *roots,
                               int pid);
// The group in a version 1 controller's hierarchy, or with null, in the unified one; or "".
const char *cgroup_path_in(Arena *arena, const char *memberships, const char *controller);
// Whether one of the memberships, in any hierarchy, is `path` or below it.
bool cgroup_contains(const char *path, const char *memberships);
