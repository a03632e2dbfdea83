// What is mounted, as this process sees it.
#pragma once

#include <sys/types.h>

#include "base/vec.h"

typedef struct {
    uint64_t id;
    dev_t device;
    const char *root; // the folder of the file system that shows at `path`
    const char *path;
    const char *type, *source;
    const char *options; // the file system's own, joined by commas
    // A cgroup mount that was made outside useq's cgroup namespace shows so many levels above that
    // namespace's root. Its `root` is then "/", so that groups have the names that they have
    // outside.
    unsigned outer_levels;
} Mount;

typedef VEC(Mount) Mounts;

// In the order of mounting. Empty when /proc cannot be read.
Mounts mounts_read(Arena *arena);
// From the text of a mountinfo file.
Mounts mounts_parse(Arena *arena, const char *mountinfo);
