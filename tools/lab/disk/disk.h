// A disk that is equally slow on every machine: ext4 on a loop device, whose backing file is served
// from memory, through FUSE, by a process that takes as long as a spinning disk would.
//
// Neither file system is attached to any folder, and the device clears itself. So all of it goes
// with the last descriptor, however the lesson ends.
#pragma once

#include "base/arena.h"

enum { DISK_BLOCK_SIZE = 4096, DISK_SIZE = 64 << 20, DISK_MAX_FILES = 2 };

// It is there from the start, full of zeros.
typedef struct {
    const char *name; // null for none
    uint32_t size;
} DiskFile;

// A zeroed one is closed.
typedef struct {
    int server;    // its pid
    int folder;    // the root of the file system
    char path[24]; // of the device
} Disk;

bool disk_is_possible(void);
// `files` has DISK_MAX_FILES items.
// Returns null, or what could not be done, with errno set. disk_close() must follow either way.
const char *disk_open(Disk *disk, const DiskFile *files);
// False if some other program keeps the device open.
bool disk_close(const Disk *disk);

// The parts. The image has DISK_SIZE bytes, and starts as zeros.
void disk_format(uint8_t *image, const DiskFile *files);
// Returns once the kernel has let go of the file system.
void disk_serve(int fuse, uint8_t *image);
