// Uses the file "data" in the current folder with no call of read or write. Usage: async_files WAY
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <string.h>
#include <sys/mman.h>

#include "../workload.h"

enum { BLOCK = 4096, BLOCKS = 10, ENTRIES = 16 };

static char buffer[BLOCK] __attribute__((aligned(BLOCK)));

typedef struct {
    int fd;
    struct io_uring_params layout;
    char *rings;
    struct io_uring_sqe *entries;
} Ring;

static Ring open_ring(void) {
    Ring ring = {0};
    ring.fd = (int)syscall(SYS_io_uring_setup, ENTRIES, &ring.layout);
    if (ring.fd < 0)
        err(1, "io_uring_setup");
    int access = PROT_READ | PROT_WRITE;
    ring.rings = mmap(NULL, BLOCK, access, MAP_SHARED, ring.fd, IORING_OFF_SQ_RING);
    ring.entries = mmap(NULL, BLOCK, access, MAP_SHARED, ring.fd, IORING_OFF_SQES);
    return ring;
}

static uint32_t *word(const Ring *ring, uint32_t offset) {
    return (uint32_t *)(ring->rings + offset);
}

static void submit(Ring *ring, struct io_uring_sqe request, int awaited) {
    uint32_t tail = *word(ring, ring->layout.sq_off.tail), slot = tail % ENTRIES;
    ring->entries[slot] = request;
    word(ring, ring->layout.sq_off.array)[slot] = slot;
    __atomic_store_n(word(ring, ring->layout.sq_off.tail), tail + 1, __ATOMIC_RELEASE);
    if (syscall(SYS_io_uring_enter, ring->fd, 1, awaited, IORING_ENTER_GETEVENTS, NULL, 0) != 1)
        err(1, "io_uring_enter");
}

static int perform(Ring *ring, struct io_uring_sqe request) {
    submit(ring, request, 1);
    uint32_t head = (*word(ring, ring->layout.cq_off.head))++;
    struct io_uring_cqe *results = (void *)word(ring, ring->layout.cq_off.cqes);
    return results[head % ring->layout.cq_entries].res;
}

static struct io_uring_sqe transfer(uint8_t code, int fd, uint64_t block, uint8_t flags) {
    return (struct io_uring_sqe){.opcode = code,
                                 .flags = flags,
                                 .fd = fd,
                                 .off = block * BLOCK,
                                 .addr = (uintptr_t)buffer,
                                 .len = BLOCK};
}

static void use_ring(int file, int read_only) {
    Ring ring = open_ring();
    long written = 0, got = 0;
    if (syscall(SYS_io_uring_register, ring.fd, IORING_REGISTER_FILES, &file, 1) != 0)
        err(1, "io_uring_register");
    for (uint64_t i = 0; i < BLOCKS; i++)
        written += perform(&ring, transfer(IORING_OP_WRITE, file, i, i % 2 ? IOSQE_ASYNC : 0));
    for (uint64_t i = 0; i <= BLOCKS; i++)
        got += perform(&ring, transfer(IORING_OP_READ, 0, i, IOSQE_FIXED_FILE));
    perform(&ring, (struct io_uring_sqe){.opcode = IORING_OP_FSYNC, .fd = file});
    perform(&ring, transfer(IORING_OP_WRITE, read_only, 0, 0));
    perform(&ring, transfer(IORING_OP_WRITE, open("/dev/null", O_WRONLY), 0, 0));
    perform(&ring, (struct io_uring_sqe){
                       .opcode = IORING_OP_OPENAT, .fd = AT_FDCWD, .addr = (uintptr_t)"missing"});
    report("{\"written\": %ld, \"read\": %ld}", written, got);
}

static long perform_aio(aio_context_t context, uint16_t code, int fd, int count, int collects) {
    struct iocb blocks[BLOCKS + 1], *list[BLOCKS + 1];
    struct io_event results[BLOCKS + 1];
    for (int i = 0; i < count; i++) {
        list[i] = &blocks[i];
        blocks[i] = (struct iocb){.aio_lio_opcode = code, .aio_fildes = (uint32_t)fd};
        if (code != IOCB_CMD_FSYNC) {
            blocks[i].aio_buf = (uintptr_t)buffer;
            blocks[i].aio_nbytes = BLOCK;
            blocks[i].aio_offset = (int64_t)i * BLOCK;
        }
    }
    long total = 0;
    if (syscall(SYS_io_submit, context, (long)count, list) == count && collects &&
        syscall(SYS_io_getevents, context, (long)count, (long)count, results, NULL) == count)
        for (int i = 0; i < count; i++)
            total += results[i].res;
    return total;
}

static void use_aio(int file, int read_only, int collects) {
    aio_context_t context = 0;
    if (syscall(SYS_io_setup, 4 * ENTRIES, &context) != 0)
        err(1, "io_setup");
    long written = perform_aio(context, IOCB_CMD_PWRITE, file, BLOCKS, collects);
    long got = perform_aio(context, IOCB_CMD_PREAD, file, BLOCKS + 1, collects);
    perform_aio(context, IOCB_CMD_FSYNC, file, 1, collects);
    perform_aio(context, IOCB_CMD_PWRITE, read_only, 2, collects);
    report("{\"written\": %ld, \"read\": %ld}", written, got);
}

// Among enough others to give the kernel's tree of mappings several levels.
static char *map(int file, int access, int flags) {
    char *mapped = NULL;
    if (ftruncate(file, BLOCK) != 0)
        err(1, "ftruncate");
    for (int i = 0; i < 1000; i++) {
        if (mmap(NULL, BLOCK, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
            MAP_FAILED)
            err(1, "mmap");
        mapped = i == 500 ? mmap(NULL, BLOCK, access, flags, file, 0) : mapped;
    }
    return mapped;
}

int main(int argc, char **argv) {
    need_arguments(argc, 1, "async_files WAY");
    const char *way = argv[1];
    int file = open("data", O_RDWR | O_CREAT, 0600), read_only = open("data", O_RDONLY);
    if (!strcmp(way, "io_uring")) {
        use_ring(file, read_only);
    } else if (!strcmp(way, "aio") || !strcmp(way, "uncollected")) {
        use_aio(file, read_only, !strcmp(way, "aio"));
    } else if (!strcmp(way, "skip")) {
        Ring ring = open_ring();
        submit(&ring, transfer(IORING_OP_WRITE, file, 0, IOSQE_CQE_SKIP_SUCCESS), 0);
    } else if (!strcmp(way, "overflow")) {
        Ring ring = open_ring();
        for (int i = 0; i < 3 * ENTRIES; i++)
            submit(&ring, transfer(IORING_OP_READ, file, 0, 0), 0);
    } else if (!strcmp(way, "sync")) {
        msync(map(file, PROT_READ | PROT_WRITE, MAP_SHARED), BLOCK, MS_SYNC);
        fsync(open(".", O_RDONLY));
    } else if (!strcmp(way, "load")) {
        return *map(file, PROT_READ, MAP_PRIVATE);
    } else if (!strcmp(way, "protect")) {
        char *mapped = map(file, PROT_NONE, MAP_SHARED);
        mprotect(mapped, BLOCK, PROT_READ | PROT_WRITE);
        *mapped = 1;
    } else {
        *map(strcmp(way, "memory") ? file : memfd_create("data", 0), PROT_READ | PROT_WRITE,
             MAP_SHARED) = 1;
        dprintf(STDERR_FILENO, "stored\n");
        while (!strcmp(way, "stay"))
            pause();
    }
}
