#include <fcntl.h>
#include <unistd.h>

#include "tools/lab/lesson.h"
#include "tools/lab/work.h"

enum { ENTRIES = 12 };

static FRAME void append_entry(int fd, off_t index) {
    static const char entry[DISK_BLOCK_SIZE];
    require(pwrite(fd, entry, sizeof entry, index * DISK_BLOCK_SIZE) > 0, "write its journal");
}

static FRAME void commit(int fd) {
    require(fdatasync(fd) == 0, "sync its journal");
}

static FRAME void post_payment(const Workload *workload, void *state) {
    int fd = *(const int *)state;
    bool commits_each = is_faulty(workload);
    for (off_t index = 0; index < ENTRIES; index++) {
        append_entry(fd, index);
        if (commits_each || index == ENTRIES - 1)
            commit(fd);
    }
}

static FRAME void run_totals(const Workload *workload) {
    int fd = open_data(workload, &workload->spec->files[0], O_WRONLY);
    serve(workload, post_payment, &fd, 40 * MILLISECOND);
}

const Lesson slow_sync_lesson = {
    .name = "slow-sync",
    .summary = "every record waits for a flush of the disk",
    .symptom = "Payments are slow, though each writes only 48 KiB. The CPUs are idle, and the disk "
               "moves next to no data.",
    .goal = {50, 60 * MILLISECOND},
    .spec = {.roles = {[LEDGER] = run_totals}, .files = {{"payments.log", 1 << 20}}},
    .steps =
        {
            {.subcommand = "use",
             .reading = "A loop device is busy, but has no queue. One caller waits for one request "
                        "at a time."},
            {"fs: sum(latency), count(), p50(latency) by comm, file, op top 5",
             .reading = "The writes only reach the page cache, and cost nothing. Compare the "
                        "number of syncs with the number of writes."},
            {"disk: count(), p50(latency), sum(bytes) by dev, op",
             .reading = "One layer down, each sync ends in a flush. That carries no data, and is "
                        "the slowest request of all."},
            {"offcpu: sum(latency) by comm, stack where state == \"uninterruptible\" top 1",
             .reading = "This is the code that asks for it."},
        },
    .hints = {"The time is not spent on a CPU. What is the service blocked in?",
              "Break the `fs` source down by op.",
              "The ledger syncs twelve times for each payment."},
    .cause = "slow-sync",
    .culprit = LEDGER,
    .explanation = "A payment has twelve entries, and the ledger calls fdatasync after each. A "
                   "flush takes this disk 10ms, however little was written. The customer is told "
                   "nothing until the last entry, so only the last sync promises anything.",
    .fix = "The ledger now syncs once for each payment, before it answers.",
};
