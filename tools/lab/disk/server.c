// The drive: a FUSE server of one file, which does one thing at a time and takes its time.
#include <errno.h>
#include <linux/fuse.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "host/kernel/clock.h"
#include "tools/lab/disk/disk.h"

#define SEEK_TIME (2 * MILLISECOND)
#define FLUSH_TIME (10 * MILLISECOND)

enum { LARGEST_WRITE = 128 << 10, BUFFER_SIZE = LARGEST_WRITE + FUSE_MIN_READ_BUFFER };

typedef struct {
    int fuse;
    uint8_t *image;
    uint64_t head; // where the last transfer ended
    const struct fuse_in_header *request;
} Drive;

static void reply(const Drive *drive, int error, void *body, size_t size) {
    struct fuse_out_header header = {(uint32_t)(sizeof header + size), -error,
                                     drive->request->unique};
    // It fails only for a request that was abandoned.
    (void)!writev(drive->fuse, (struct iovec[]){{&header, sizeof header}, {body, size}}, 2);
}

// False, having replied, for a transfer that is not on the disk.
static bool seek(Drive *drive, uint64_t offset, uint32_t size) {
    if (offset > DISK_SIZE || size > DISK_SIZE - offset) {
        reply(drive, EIO, NULL, 0);
        return false;
    }
    if (offset != drive->head)
        clock_nap(SEEK_TIME);
    drive->head = offset + size;
    return true;
}

static void handle(Drive *drive) {
    const void *body = drive->request + 1;
    switch (drive->request->opcode) {
    case FUSE_INIT: {
        struct fuse_init_out terms = {FUSE_KERNEL_VERSION, FUSE_KERNEL_MINOR_VERSION,
                                      .flags = FUSE_BIG_WRITES, .max_write = LARGEST_WRITE};
        reply(drive, 0, &terms, sizeof terms);
        break;
    }
    case FUSE_GETATTR: {
        struct fuse_attr_out file = {
            .attr_valid = UINT32_MAX,
            .attr = {.ino = FUSE_ROOT_ID, .size = DISK_SIZE, .mode = S_IFREG | 0600, .nlink = 1}};
        reply(drive, 0, &file, sizeof file);
        break;
    }
    case FUSE_OPEN: {
        struct fuse_open_out uncached = {.open_flags = FOPEN_DIRECT_IO};
        reply(drive, 0, &uncached, sizeof uncached);
        break;
    }
    case FUSE_READ: {
        const struct fuse_read_in *wanted = body;
        if (seek(drive, wanted->offset, wanted->size))
            reply(drive, 0, drive->image + wanted->offset, wanted->size);
        break;
    }
    case FUSE_WRITE: {
        const struct fuse_write_in *given = body;
        struct fuse_write_out written = {.size = given->size};
        if (seek(drive, given->offset, given->size)) {
            memcpy(drive->image + given->offset, given + 1, given->size);
            reply(drive, 0, &written, sizeof written);
        }
        break;
    }
    case FUSE_FSYNC:
        clock_nap(FLUSH_TIME);
        reply(drive, 0, NULL, 0);
        break;
    case FUSE_FORGET:
    case FUSE_BATCH_FORGET:
        break;
    default:
        reply(drive, ENOSYS, NULL, 0);
    }
}

void disk_serve(int fuse, uint8_t *image) {
    void *buffer = must_realloc(NULL, BUFFER_SIZE);
    Drive drive = {fuse, image, .request = buffer};
    for (;;) {
        if (read(fuse, buffer, BUFFER_SIZE) > 0)
            handle(&drive);
        else if (errno != EINTR && errno != ENOENT)
            break;
    }
    free(buffer);
}
