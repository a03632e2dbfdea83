// A lesson's own cgroup, /useq-lab, with one below it for each service. A second lesson at the same
// time gets /useq-lab-2.
#pragma once

#include "base/diagnostic.h"

// With no `path` there are none.
typedef struct {
    const char *path; // from the root of the hierarchy
    int root, folder;
} Groups;

// Where cgroup v2 is mounted, or null.
const char *groups_root(Arena *arena);

// These return false with errno set. The first also removes what lessons that were killed left.
bool groups_open(Groups *groups, Arena *arena);
bool groups_add(const Groups *groups, const char *name);
bool groups_write(const Groups *groups, const char *name, const char *file, const char *value);
// Moves the calling process, if there are groups.
bool groups_enter(const Groups *groups, const char *name);
bool groups_close(const Groups *groups);
