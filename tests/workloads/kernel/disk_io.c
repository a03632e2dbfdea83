// Direct I/O on a block device, in the patterns that mislead tracers. Reports the time that the
// operations took by its own clock.
#include <linux/aio_abi.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>

#include "../workload.h"

enum { BLOCK = 4096, BATCH = 8, CROWD = 12, MAX_OPERATIONS = 10000, PAUSE_MICROSECONDS = 3000 };

typedef struct {
    int fd;
    char *buffer; // BATCH blocks
    aio_context_t aio;
} Device;

// Operations leave gaps between them, so that only those meant to merge can.
static off_t place_of(long index) {
    return index % 512 * 2 * BATCH * BLOCK;
}

static void read_block(Device *device, long index) {
    if (pread(device->fd, device->buffer, BLOCK, place_of(index)) != BLOCK)
        err(1, "read");
}

static void flush(Device *device, long index) {
    (void)index;
    if (fsync(device->fd) != 0)
        err(1, "fsync");
}

static void write_and_flush(Device *device, long index) {
    if (pwrite(device->fd, device->buffer, BLOCK, place_of(index)) != BLOCK)
        err(1, "write");
    flush(device, index);
}

static void discard(Device *device, long index) {
    uint64_t range[] = {(uint64_t)place_of(index), BLOCK};
    if (ioctl(device->fd, BLKDISCARD, range) != 0)
        err(1, "discard");
}

// Neighbouring reads submitted in one call, which the block layer joins into one request.
static void read_batch(Device *device, long index, int is_backwards) {
    struct iocb reads[BATCH], *list[BATCH];
    for (long i = 0; i < BATCH; i++) {
        long offset = (is_backwards ? BATCH - 1 - i : i) * BLOCK;
        reads[i] = (struct iocb){.aio_lio_opcode = IOCB_CMD_PREAD,
                                 .aio_fildes = (uint32_t)device->fd,
                                 .aio_buf = (uintptr_t)(device->buffer + offset),
                                 .aio_nbytes = BLOCK,
                                 .aio_offset = place_of(index) + offset};
        list[i] = &reads[i];
    }
    struct io_event done[BATCH];
    if ((!device->aio && syscall(SYS_io_setup, (long)BATCH, &device->aio) != 0) ||
        syscall(SYS_io_submit, device->aio, (long)BATCH, list) != BATCH ||
        syscall(SYS_io_getevents, device->aio, (long)BATCH, (long)BATCH, done, NULL) != BATCH)
        err(1, "asynchronous read");
}

static void back_merge(Device *device, long index) {
    read_batch(device, index, 0);
}

static void front_merge(Device *device, long index) {
    read_batch(device, index, 1);
}

static void *read_for_ever(void *device) {
    for (long index = gettid();; index += 7)
        read_block(device, index);
    return NULL;
}

// Keeps the queue full until the process is killed.
static void hog(Device *device, long index) {
    (void)index;
    for (int i = 1; i < CROWD; i++)
        start_thread(read_for_ever, device);
    read_for_ever(device);
}

static const struct {
    const char *name;
    void (*perform)(Device *device, long index);
} patterns[] = {
    {"read", read_block}, {"flush", flush},           {"write-and-flush", write_and_flush},
    {"discard", discard}, {"back-merge", back_merge}, {"front-merge", front_merge},
    {"hog", hog},
};

static void measure(Device *device, void (*perform)(Device *, long), long count) {
    static long times[MAX_OPERATIONS];
    if (count < 1 || count > MAX_OPERATIONS)
        errx(2, "from 1 to %d operations", MAX_OPERATIONS);
    long total = 0;
    for (long i = 0; i < count; i++) {
        long start = now_ns();
        perform(device, i);
        times[i] = now_ns() - start;
        total += times[i];
        // Without a pause, the next operation would take the tag that this one has just freed.
        usleep(PAUSE_MICROSECONDS);
    }
    report("{\"pid\": %d, \"total\": %ld, \"p50\": %ld, \"max\": %ld}", getpid(), total,
           percentile(times, count, 50), percentile(times, count, 100));
}

int main(int argc, char **argv) {
    need_arguments(argc, 3, "disk_io PATTERN DEVICE COUNT");
    static _Alignas(BLOCK) char buffer[BATCH * BLOCK];
    Device device = {.fd = open(argv[2], O_RDWR | O_DIRECT), .buffer = buffer};
    if (device.fd < 0)
        err(1, "%s", argv[2]);
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++) {
        if (strcmp(argv[1], patterns[i].name) == 0) {
            measure(&device, patterns[i].perform, number(argv[3]));
            return 0;
        }
    }
    errx(2, "no pattern is called %s", argv[1]);
}
