// Which container, pod and unit each cgroup of the unified hierarchy is in.
#pragma once

#include "base/target.h"
#include "host/services/group_path.h"

typedef struct {
    const char *path;
    uint64_t id; // of the last group that had the path, or 0
    GroupPath parsed;
    // By GroupKind, and null where there is none. A container that no file names has its short id.
    const char *names[GROUP_CGROUP];
    bool lacks_name; // a file may yet give one
} NamedGroup;

typedef VEC(NamedGroup *) NamedGroups;

typedef struct GroupDirectory GroupDirectory;

// It lasts as long as the arena, and a group keeps its names when it has gone. `root` stands for
// "/" in every path; with null, that is the machine's own, even from inside a container.
GroupDirectory *directory_open(Arena *arena, const char *root);
// The groups that exist now, parents first.
NamedGroups directory_list(GroupDirectory *directory, Arena *arena);
// Names a group, which need not exist any more. `id` is 0 if it is not known.
NamedGroup *directory_add(GroupDirectory *directory, const char *path, uint64_t id);
// These two give null for one that was neither listed nor added.
const NamedGroup *directory_at(const GroupDirectory *directory, const char *path);
const NamedGroup *directory_find(const GroupDirectory *directory, uint64_t id);
// Where its files are; null if it cannot be seen from here.
const char *directory_folder(const GroupDirectory *directory, Arena *arena, const char *path);

bool directory_matches(const GroupDirectory *directory, const NamedGroup *group,
                       const GroupName *name);
// Those that exist now and have one of the names, without any that is below another.
NamedGroups directory_select(GroupDirectory *directory, Arena *arena, const GroupNames *names);
// Whether something has the name that is not running: a stopped container, or a unit's file.
bool directory_expects(GroupDirectory *directory, const GroupName *name);
// The names in use, to follow "there is no container x": "; did you mean ...?", or a list.
const char *directory_alternatives(GroupDirectory *directory, Arena *arena, const GroupName *name);

// In a report, a container's unit would only repeat its id.
bool group_shows_name(const NamedGroup *group, GroupKind kind);
// A unit's name may be written without ".service".
const char *group_name_in_full(Arena *arena, GroupKind kind, const char *text);
