// Control groups, by path and by id.
#pragma once

#include "base/target.h"
#include "base/vec.h"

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
    const char *prefix; // of the hierarchy's line, such as "0::"
    const char *path;
} CgroupRoot;

typedef VEC(CgroupRoot) CgroupRoots;

CgroupRoots cgroup_roots(Arena *arena);
// The text of a /proc/PID/cgroup, with the paths that the mounts show.
const char *cgroup_memberships(Arena *arena, const CgroupRoots *roots, const char *text);
