// What every workload needs: arguments, a clock, CPU pinning, and a way to report what it did.
#pragma once

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { MILLISECOND = 1000000, MAX_THREADS = CPU_SETSIZE };

static inline void need_arguments(int argc, int count, const char *usage) {
    if (argc <= count)
        errx(2, "usage: %s", usage);
}

static inline long number(const char *text) {
    char *end = NULL;
    errno = 0;
    long value = strtol(text, &end, 0);
    if (errno || end == text || *end)
        errx(2, "not a number: %s", text);
    return value;
}

static inline long now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

static inline int ascending(const void *left, const void *right) {
    long first = *(const long *)left, second = *(const long *)right;
    return (first > second) - (first < second);
}

// By nearest rank. Sorts the values.
static inline long percentile(long *values, long count, int percent) {
    qsort(values, (size_t)count, sizeof *values, ascending);
    return values[(count * percent + 99) / 100 - 1];
}

// Appends one JSON object to the file named by WORKLOAD_REPORT, or else to standard output.
// It avoids stdio, whose lseek calls would be taken for those of show_value().
__attribute__((format(printf, 1, 2))) static inline void report(const char *format, ...) {
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (length < 0 || (size_t)length >= sizeof line)
        errx(1, "the report is too long");
    line[length++] = '\n';
    const char *path = getenv("WORKLOAD_REPORT");
    int fd = path ? open(path, O_WRONLY | O_APPEND | O_CREAT, 0644) : dup(STDOUT_FILENO);
    if (fd < 0 || write(fd, line, (size_t)length) != length)
        err(1, "cannot report");
    close(fd);
}

// Hands a value to a tracer as `args.offset` of sys_enter_lseek, and a group as `args.whence`.
// The descriptor is not open, so the call does nothing and fails with EBADF.
static inline void show_value(long value, long group) {
    enum { CLOSED_DESCRIPTOR = 987 };
    syscall(SYS_lseek, (long)CLOSED_DESCRIPTOR, value, group);
}

// Returns how many CPUs the process may use, and their numbers.
static inline int allowed_cpus(int cpus[CPU_SETSIZE]) {
    cpu_set_t set;
    if (sched_getaffinity(0, sizeof set, &set) != 0)
        err(1, "sched_getaffinity");
    int count = 0;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &set))
            cpus[count++] = cpu;
    return count;
}

static inline void pin_to_cpu(int cpu) {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    if (sched_setaffinity(0, sizeof set, &set) != 0)
        err(1, "cannot move to CPU %d", cpu);
}

static inline void read_text(const char *path, char *text, size_t size) {
    int fd = open(path, O_RDONLY);
    ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);
    if (length <= 0)
        err(1, "%s", path);
    text[length] = '\0';
    close(fd);
}

static inline pthread_t start_thread(void *(*body)(void *), void *argument) {
    pthread_t thread;
    errno = pthread_create(&thread, NULL, body, argument);
    if (errno)
        err(1, "pthread_create");
    return thread;
}

// arm64 has only the calls that take a folder.
#ifdef SYS_open
#define OLDEST_OPEN SYS_open
#define open_the_oldest_way(...) syscall(SYS_open, __VA_ARGS__)
#define stat_the_oldest_way(...) syscall(SYS_stat, __VA_ARGS__)
#else
#define OLDEST_OPEN SYS_openat
#define open_the_oldest_way(...) syscall(SYS_openat, AT_FDCWD, __VA_ARGS__)
#define stat_the_oldest_way(...) syscall(SYS_newfstatat, AT_FDCWD, __VA_ARGS__, 0)
#endif
