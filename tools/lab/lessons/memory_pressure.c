#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tools/lab/lesson.h"
#include "tools/lab/work.h"

enum { TABLE_SIZE = 16 << 20, LOOKUPS = 24 };

static FRAME void load_products(int fd) {
    char chunk[64 << 10];
    for (off_t at = 0; at < TABLE_SIZE; at += (off_t)sizeof chunk)
        require(pread(fd, chunk, sizeof chunk, at) > 0, "read its table");
}

static FRAME void look_up_products(const Workload *workload, const volatile char *table) {
    for (int i = 0; i < LOOKUPS; i++)
        (void)table[arc4random_uniform(TABLE_SIZE)];
    compute(workload, MILLISECOND / 5);
}

static FRAME void run_catalog(const Workload *workload) {
    int fd = open_data(workload, &workload->spec->files[0], O_RDONLY);
    char *table = mmap(NULL, TABLE_SIZE, PROT_READ, MAP_SHARED, fd, 0);
    require(table != MAP_FAILED && madvise(table, TABLE_SIZE, MADV_RANDOM) == 0, "map its table");
    for (bool had_room = false;; clock_nap(15 * MILLISECOND)) {
        // Page by page, the cache would take many seconds to fill again.
        bool has_room = !is_faulty(workload);
        if (has_room && !had_room)
            load_products(fd);
        had_room = has_room;
        uint64_t start = clock_now();
        look_up_products(workload, table);
        record_request(workload, start);
    }
}

static bool set_limit(const Workload *workload, bool is_tight) {
    const char *name = service_names[CATALOG];
    // The lesson must not push anything into the machine's swap, where it has any.
    return (groups_write(&workload->groups, name, "memory.swap.max", "0") || errno == ENOENT) &&
           groups_write(&workload->groups, name, "memory.max", is_tight ? "8M" : "64M");
}

const Lesson memory_pressure_lesson = {
    .name = "memory-pressure",
    .summary = "a working set does not fit its memory limit",
    .symptom = "Product lookups used to come from memory in no time. Now they are slow and a disk "
               "is busy, although the machine has plenty of memory free.",
    .goal = {50, 6 * MILLISECOND},
    .spec = {.roles = {[CATALOG] = run_catalog},
             .controller = "memory",
             .files = {{"products.db", TABLE_SIZE}},
             .configure = set_limit},
    .steps =
        {
            {.subcommand = "use",
             .reading = "The machine has memory to spare, but one cgroup's cache does not fit its "
                        "limit. A disk "
                        "is busy too: which of the two is the cause, and which the effect?"},
            {"memory.fault: count(major) as major, count() by comm top 5",
             .reading = "A major fault waits for a disk. One service keeps reading pages that it "
                        "had before."},
            {"memory: count(), sum(latency) by cgroup, kind, at_limit",
             .reading = "To bring a page in, it must first throw another out. `at_limit` says that "
                        "it is the cgroup that is short, and not the machine."},
        },
    .hints = {"Why would a service read the same file from the disk again and again?",
              "The page cache counts against a cgroup's memory limit.",
              "Compare memory.max in the catalog's cgroup with its table of 16 MiB."},
    .cause = "memory-pressure",
    .culprit = CATALOG,
    .explanation = "The catalog maps a table of 16 MiB, and its cgroup may hold 8 MiB. Every page "
                   "that it reads pushes out one that it will soon want. The busy disk is only the "
                   "effect, and nothing is killed, so no log says a word.",
    .fix = "The catalog's limit is now 64 MiB, and it has read its table in again.",
};
