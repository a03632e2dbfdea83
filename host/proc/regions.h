// The code that a process has mapped.
#pragma once

#include <stdint.h>

#include "base/vec.h"

// An executable mapping, as /proc and perf both report it.
typedef struct Region {
    uint64_t start, end, offset;
    uint64_t device, inode; // the inode is 0 without a file
    uint64_t generation;    // the inode's, or 0 when unknown
    const char *name;
    // From /proc only: mappings, of code or not, just below it and just above it.
    const struct Region *neighbours[2];
} Region;

typedef VEC(Region) Regions;

// False when the process has gone, has no address space, or is not ours to read.
bool regions_read(Arena *arena, int pid, Regions *regions);
// The length of its name without the mark that the kernel adds for a deleted file.
size_t region_path_length(const Region *region);
// A file in name only. Some JIT compilers keep their code in one, so as to map it twice.
bool region_is_shared_memory(const Region *region);
