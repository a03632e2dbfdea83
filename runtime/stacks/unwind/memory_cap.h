// A bound on what a library may allocate. It holds for the whole process, so keep it brief.
#pragma once

#include <stddef.h>
#include <sys/resource.h>

typedef struct {
    struct rlimit before;
    size_t ceiling, room;
} MemoryCap;

// From now on, malloc() fails once the process has grown by `room`.
MemoryCap memory_cap_set(size_t room);
// Returns the room that is left.
size_t memory_cap_lift(const MemoryCap *cap);
