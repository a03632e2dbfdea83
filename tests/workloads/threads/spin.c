// Keeps several threads busy on one CPU. Each reports the scheduler's own account of it.
// It then takes a new name, since it may wait again on its way out, after the account was read.
#include "../workload.h"

typedef struct {
    long duration;
    pthread_barrier_t all_started, all_finished;
} Race;

static long read_run_queue_wait(void) {
    char line[128] = "";
    read_text("/proc/thread-self/schedstat", line, sizeof line);
    char *after_run_time = NULL;
    strtol(line, &after_run_time, 10);
    return strtol(after_run_time, NULL, 10);
}

static void *spin(void *argument) {
    Race *race = argument;
    pthread_barrier_wait(&race->all_started);
    long deadline = now_ns() + race->duration;
    while (now_ns() < deadline)
        continue;
    pthread_barrier_wait(&race->all_finished);
    struct timespec ran;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &ran);
    long waited = read_run_queue_wait();
    pthread_setname_np(pthread_self(), "spun");
    report("{\"tid\": %d, \"cpu\": %d, \"ran\": %ld, \"waited\": %ld, \"waited_by_renaming\": %ld}",
           gettid(), sched_getcpu(), ran.tv_sec * 1000 * MILLISECOND + ran.tv_nsec, waited,
           read_run_queue_wait());
    return NULL;
}

int main(int argc, char **argv) {
    need_arguments(argc, 2, "spin THREADS MILLISECONDS");
    static int cpus[CPU_SETSIZE];
    static pthread_t threads[MAX_THREADS];
    long count = number(argv[1]);
    if (count < 1 || count > MAX_THREADS)
        errx(2, "from 1 to %d threads", MAX_THREADS);
    pin_to_cpu(cpus[allowed_cpus(cpus) - 1]);
    Race race = {.duration = number(argv[2]) * MILLISECOND};
    pthread_barrier_init(&race.all_started, NULL, (unsigned)count);
    pthread_barrier_init(&race.all_finished, NULL, (unsigned)count);
    for (long i = 0; i < count; i++)
        threads[i] = start_thread(spin, &race);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
