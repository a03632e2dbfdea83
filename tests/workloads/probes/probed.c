// Calls f(long) and s(char *) for uprobes to see. Each argument is one step:
//   NUMBER      f(NUMBER)                      s=TEXT      s(TEXT)
//   keys=N      f(0) to f(N - 1)               dirty=TEXT  s(TEXT), with fresh bytes after its NUL
//   flood=N     N calls of f on every CPU      absent=TEXT s(TEXT), in a page that is not resident
//   cpu=N       move to the Nth CPU            pause       wait to be killed
//   report      report the calls of f so far
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include "../workload.h"

static atomic_long calls;
static int cpus[CPU_SETSIZE], cpu_count;

__attribute__((noinline)) long f(long value) {
    __asm__ volatile("" : : : "memory");
    return (long)((unsigned long)value * 2);
}

__attribute__((noinline)) void s(const char *text) {
    __asm__ volatile("" : : "r"(text) : "memory");
}

static void call_f(long value) {
    long doubled = f(value);
    calls++;
    __asm__ volatile("" : : "r"(doubled));
}

static void *call_repeatedly(void *count) {
    static atomic_int threads;
    pin_to_cpu(cpus[threads++ % cpu_count]);
    for (long i = 0; i < *(long *)count; i++)
        call_f(i % 8);
    return NULL;
}

static void flood(long count) {
    static pthread_t threads[MAX_THREADS];
    int thread_count = cpu_count;
    for (int i = 0; i < thread_count; i++)
        threads[i] = start_thread(call_repeatedly, &count);
    for (int i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
}

static void show_dirty(const char *text) {
    static char buffer[2048], filler = 'A';
    memset(buffer, filler++, sizeof buffer - 1);
    snprintf(buffer, sizeof buffer, "%s", text);
    s(buffer);
}

static void show_absent(const char *text) {
    int fd = memfd_create("absent", 0);
    if (fd < 0 || write(fd, text, strlen(text) + 1) < 0)
        err(1, "memfd");
    const char *untouched = mmap(NULL, strlen(text) + 1, PROT_READ, MAP_PRIVATE, fd, 0);
    if (untouched == MAP_FAILED)
        err(1, "mmap");
    s(untouched);
    close(fd);
}

static void take_step(const char *name, const char *value) {
    if (strcmp(name, "s") == 0)
        s(value);
    else if (strcmp(name, "dirty") == 0)
        show_dirty(value);
    else if (strcmp(name, "absent") == 0)
        show_absent(value);
    else if (strcmp(name, "cpu") == 0)
        pin_to_cpu(cpus[number(value) % cpu_count]);
    else if (strcmp(name, "flood") == 0)
        flood(number(value));
    else if (strcmp(name, "keys") == 0)
        for (long key = 0, count = number(value); key < count; key++)
            call_f(key);
    else if (strcmp(name, "report") == 0)
        report("{\"pid\": %d, \"ppid\": %d, \"cpu\": %d, \"threads\": %d, \"calls\": %ld}",
               getpid(), getppid(), sched_getcpu(), cpu_count, (long)calls);
    else if (strcmp(name, "pause") == 0)
        pause();
    else
        call_f(number(name));
}

int main(int argc, char **argv) {
    cpu_count = allowed_cpus(cpus);
    if (!cpu_count)
        errx(1, "no CPU is allowed");
    for (int i = 1; i < argc; i++) {
        char *value = argv[i] + strcspn(argv[i], "=");
        if (*value)
            *value++ = '\0';
        take_step(argv[i], value);
    }
    return 0;
}
