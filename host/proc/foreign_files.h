// Opening files that belong to other people, who may have put anything at a path.
//
// `root` is the folder that stands for "/" in a path, such as "/proc/812/root" for a process in
// another mount namespace, or null for useq's own.
#pragma once

#include "base/arena.h"

// An O_PATH descriptor, which names the file without running its driver's open; or -1. No link
// leads out of the folder.
int open_handle_within(int folder, const char *path, uint64_t flags);
// A read-only descriptor, or -1 with errno set: EISDIR for a folder, and EINVAL for anything else
// but a regular file. It never opens a device or waits on a FIFO, and no link leads out of `root`.
int open_regular_file(const char *root, const char *path);
// The path by which the kernel knows an open file, or null.
const char *path_of_descriptor(Arena *arena, int fd);
// Whether a uprobe on one is on the other too, as for one file in the overlays of two containers.
bool paths_share_file(const char *left, const char *right);
