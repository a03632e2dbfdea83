// A main thread, a second thread and a child each touch pages, compute and nap. It reports their
// getrusage() at the start of main() and at the end. With "wait", it prints "ready" once all three
// exist, and starts at a line of input.
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "../workload.h"

enum { PAGE = 4096 };

typedef struct {
    long pages, milliseconds, naps;
    int gate[2];
} Job;

static long thread_time(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

static void *work(void *argument) {
    const Job *job = argument;
    char token = 0;
    size_t size = (size_t)(job->pages + 1) * PAGE;
    volatile char *pages =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || read(job->gate[0], &token, 1) != 1)
        err(1, "cannot start");
    madvise((void *)pages, size, MADV_NOHUGEPAGE);
    for (long i = 0; i < job->pages; i++)
        pages[i * PAGE] = 1;
    while (thread_time() < job->milliseconds * MILLISECOND)
        for (int i = 0; i < 10000; i++)
            pages[0]++;
    for (long i = 0; i < job->naps; i++)
        usleep(200);
    return NULL;
}

static long time_of(const struct rusage *usage) {
    return (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * 1000 * MILLISECOND +
           (usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * 1000;
}

static void report_usage(const struct rusage *own, const struct rusage *children) {
    report("{\"on CPU\": %ld, \"page faults\": %ld, \"context switches\": %ld}",
           time_of(own) + time_of(children),
           own->ru_minflt + own->ru_majflt + children->ru_minflt + children->ru_majflt,
           own->ru_nvcsw + own->ru_nivcsw + children->ru_nvcsw + children->ru_nivcsw);
}

int main(int argc, char **argv) {
    need_arguments(argc, 3, "toil PAGES MILLISECONDS NAPS [wait]");
    struct rusage start, own, children;
    getrusage(RUSAGE_SELF, &start);
    Job job = {number(argv[1]), number(argv[2]), .naps = number(argv[3])};
    pid_t child = pipe(job.gate) ? -1 : fork();
    if (child < 0)
        err(1, "fork");
    if (child == 0)
        _exit(work(&job) != NULL);
    pthread_t thread = start_thread(work, &job);
    if (argc > 4 && (puts("ready") < 0 || fflush(stdout) || getchar() == EOF))
        errx(1, "no input");
    if (write(job.gate[1], "123", 3) != 3)
        err(1, "write");
    work(&job);
    pthread_join(thread, NULL);
    waitpid(child, NULL, 0);
    getrusage(RUSAGE_SELF, &own);
    getrusage(RUSAGE_CHILDREN, &children);
    report_usage(&start, &(struct rusage){0});
    report_usage(&own, &children);
    return 0;
}
