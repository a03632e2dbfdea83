// The names of disks and of network interfaces.
#pragma once

#include "base/text.h"

typedef struct {
    const char *name;  // the kernel's; null if there is no such device
    bool is_partition; // then `name` is its disk's
} DiskName;

// `text` is a kernel's name, a device mapper's name, or any path to a block device.
DiskName disk_find(Arena *arena, const char *text);
Strings disk_names(Arena *arena);
// In useq's own network namespace.
Strings interface_names(Arena *arena);
