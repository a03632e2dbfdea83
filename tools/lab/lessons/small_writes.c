#include <sys/mman.h>
#include <unistd.h>

#include "tools/lab/lesson.h"
#include "tools/lab/work.h"

enum { STATEMENT_SIZE = 128 << 10, FIELD_SIZE = 16, BUFFER_SIZE = 64 << 10 };

static FRAME void export_statement(const Workload *workload, void *state) {
    static const char text[BUFFER_SIZE];
    int fd = *(const int *)state;
    size_t piece = is_faulty(workload) ? FIELD_SIZE : BUFFER_SIZE;
    lseek(fd, 0, SEEK_SET);
    for (size_t written = 0; written < STATEMENT_SIZE; written += piece)
        require(write(fd, text, piece) > 0, "write a statement");
}

static FRAME void run_totals(const Workload *workload) {
    int fd = memfd_create("statement.csv", MFD_CLOEXEC);
    require(fd >= 0, "make a file");
    serve(workload, export_statement, &fd, 10 * MILLISECOND);
}

const Lesson small_writes_lesson = {
    .name = "small-writes",
    .summary = "a file is written a few bytes at a time",
    .symptom = "Exporting a statement of 128 KiB takes far longer than copying one. No disk is "
               "busy, and every single write is fast.",
    .goal = {50, MILLISECOND},
    .spec = {.roles = {[LEDGER] = run_totals}},
    .steps =
        {
            {.subcommand = "use",
             .reading = "No disk is busy, and no queue is long. Some CPU time is in use: by whom, "
                        "and on what?"},
            {"syscall: rate(), p50(latency) by comm, name top 5",
             .reading = "One call is made at a great rate. Each is quick, so no percentile of its "
                        "latency would ever raise an alarm."},
            {"fs: count(), sum(bytes), avg(bytes) by comm, file, op top 5",
             .reading = "Here is the load itself. Look at how little each call carries."},
        },
    .hints = {"Time is the cost of a call, times the number of calls.",
              "Count the system calls by name, then look at their sizes with the `fs` source.",
              "The ledger makes 8,192 calls for each statement."},
    .cause = "small-io",
    .culprit = LEDGER,
    .explanation = "The ledger writes each field of 16 bytes with a system call of its own. The "
                   "time goes in entering the kernel and finding the page, 8,192 times over. The "
                   "quickest work is work that is not done.",
    .fix = "The ledger now writes through a buffer of 64 KiB.",
};
