// What a cgroup's path says of the container, the pod and the unit that it is in.
#pragma once

#include <sys/types.h>

#include "base/text.h"

enum { CONTAINER_ID_LENGTH = 64, SHORT_ID_LENGTH = 12 };

// Folders inside a container say nothing, since the container names those itself.
typedef struct {
    const char *container_id, *pod_uid;
    const char *unit; // the first that is no slice; below a user's manager, the user's own
    Strings units;    // that one, and the slices and the manager above it
    uid_t user;       // whose manager or slice it is in, or 0
} GroupPath;

GroupPath group_path_parse(Arena *arena, const char *path);
bool is_container_id(const char *text);
// Whether it ends as the name of a unit that can have a cgroup does.
bool has_unit_suffix(const char *name);
