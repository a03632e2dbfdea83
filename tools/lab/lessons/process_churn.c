#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/lab/lesson.h"
#include "tools/lab/work.h"

enum { RECIPIENTS = 8 };

static FRAME void fill_template(const Workload *workload) {
    compute(workload, MILLISECOND / 100);
}

static FRAME void run_helper(const Workload *workload) {
    int pid = fork();
    require(pid >= 0, "start a process");
    if (pid == 0) {
        prctl(PR_SET_NAME, "template");
        fill_template(workload);
        _exit(0);
    }
    waitpid(pid, NULL, 0);
}

static FRAME void send_receipts(const Workload *workload, void *state) {
    (void)state;
    Role *prepare = is_faulty(workload) ? run_helper : fill_template;
    for (int i = 0; i < RECIPIENTS; i++)
        prepare(workload);
}

static FRAME void run_mailer(const Workload *workload) {
    serve(workload, send_receipts, NULL, 5 * MILLISECOND);
}

const Lesson process_churn_lesson = {
    .name = "process-churn",
    .summary = "short-lived processes that top never sees",
    .symptom = "Receipts go out slowly. The machine uses more CPU time than the processes in top "
               "add up to.",
    .goal = {50, MILLISECOND},
    .spec = {.roles = {[MAILER] = run_mailer}},
    .steps =
        {
            {.subcommand = "use",
             .reading = "CPU time is in use, and nothing is saturated. A tool that looks once a "
                        "second misses whatever lives for less."},
            {"process.exit: rate(), p50(duration) by comm, cgroup",
             .reading = "Tracing sees every process, however brief. Look at how many there are, "
                        "and how long they live."},
            {"syscall: count() by comm, stack where name == \"clone\" && ret > 0 top 1",
             .reading = "The one to blame is the one that starts them, and this is where."},
        },
    .hints = {"What can use CPU time, and be gone before top looks?",
              "Count `process.exit` by comm. Then find who the parent is.",
              "The mailer forks once for each recipient."},
    .cause = "process-churn",
    .culprit = MAILER,
    .explanation = "The mailer starts a process for each recipient, to do 10us of work. Making and "
                   "destroying an address space costs many times that, and each is gone before "
                   "top looks.",
    .fix = "The mailer now fills its templates itself.",
};
