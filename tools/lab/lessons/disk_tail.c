#include <fcntl.h>
#include <linux/aio_abi.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tools/lab/lesson.h"
#include "tools/lab/work.h"

enum { FILE_SIZE = 16 << 20, SEGMENTS = 96 };

#define ROUND_PAUSE (400 * MILLISECOND)

static off_t any_block(void) {
    return (off_t)arc4random_uniform(FILE_SIZE / DISK_BLOCK_SIZE) * DISK_BLOCK_SIZE;
}

static FRAME void fetch_order(const Workload *workload, void *fd) {
    (void)workload;
    _Alignas(DISK_BLOCK_SIZE) char block[DISK_BLOCK_SIZE];
    require(pread(*(const int *)fd, block, sizeof block, any_block()) > 0, "read an order");
}

static FRAME void run_storefront(const Workload *workload) {
    int fd = open_data(workload, &workload->spec->files[0], O_RDONLY | O_DIRECT);
    serve(workload, fetch_order, &fd, 8 * MILLISECOND);
}

static FRAME void save_segments(aio_context_t context, int fd, long count) {
    _Alignas(DISK_BLOCK_SIZE) char block[DISK_BLOCK_SIZE] = {0};
    struct iocb writes[SEGMENTS], *list[SEGMENTS];
    struct io_event results[SEGMENTS];
    for (long i = 0; i < count; i++) {
        writes[i] = (struct iocb){.aio_lio_opcode = IOCB_CMD_PWRITE,
                                  .aio_fildes = (uint32_t)fd,
                                  .aio_buf = (uintptr_t)block,
                                  .aio_nbytes = sizeof block,
                                  .aio_offset = any_block()};
        list[i] = &writes[i];
    }
    long left = syscall(SYS_io_submit, context, count, list);
    require(left > 0, "write its index");
    while (left > 0) {
        long done = syscall(SYS_io_getevents, context, left, left, results, NULL);
        left -= done > 0 ? done : 0;
    }
}

static FRAME void run_indexer(const Workload *workload) {
    int fd = open_data(workload, &workload->spec->files[1], O_WRONLY | O_DIRECT);
    aio_context_t context = 0;
    require(syscall(SYS_io_setup, SEGMENTS, &context) == 0, "set up asynchronous I/O");
    for (;;) {
        long count = is_faulty(workload) ? SEGMENTS : 1;
        uint64_t start = clock_now(), pause = ROUND_PAUSE * (uint64_t)count / SEGMENTS;
        save_segments(context, fd, count);
        // On a slow machine too, the disk is left alone for half of the time.
        uint64_t taken = clock_now() - start;
        clock_nap(taken > pause ? taken : pause);
    }
}

const Lesson disk_tail_lesson = {
    .name = "disk-tail",
    .summary = "a slow disk whose average hides its tail",
    .symptom = "Now and then an order takes an age to open. The average is a few milliseconds, so "
               "the storage team says that the disk is fine.",
    .goal = {99, 80 * MILLISECOND},
    .spec = {.roles = {[STOREFRONT] = run_storefront, [INDEXER] = run_indexer},
             .files = {{"orders.db", FILE_SIZE}, {"search.idx", FILE_SIZE}}},
    .steps =
        {
            {.subcommand = "use",
             .reading = "A loop device has many requests outstanding on average, although it is "
                        "not busy all of the time. So they must come in bursts."},
            {"disk: hist(latency) where op == \"read\"",
             .reading = "There are two humps, and the average lies between them, where hardly any "
                        "read is. Compare p50 with p99."},
            {"disk: heatmap(latency)",
             .reading = "The slow requests come at regular times. Something has a schedule."},
            {"disk: count(), sum(bytes), p50(latency), p99(latency) by comm, op",
             .reading = "The storefront only reads, a block at a time. See who else uses the disk, "
                        "and how long its typical request is in the queue."},
        },
    .hints = {"An average is one number. Look at the whole distribution, and at it over time.",
              "Who else uses that disk?",
              "A read that arrives just after the indexer's 96 writes waits for them all."},
    .cause = "disk-saturation",
    .culprit = INDEXER,
    .explanation = "The indexer hands the disk 96 scattered writes at once, and then rests. Only "
                   "a few reads in a hundred land behind such a burst, too few to move the average "
                   "much, but each of them waits for all of it.",
    .fix = "The indexer now spreads the same writes out, one at a time.",
};
