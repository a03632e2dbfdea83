// Uses memory.
//   pages fault COUNT FILE   touches COUNT new pages, and as many of FILE that are not cached
//   pages hold MIB           touches that much, prints "ready", and waits for its input to end
//   pages huge COUNT         has the kernel gather up to COUNT huge pages, and gives them back
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "../workload.h"

enum { PAGE = 4096 };

static char *map(long pages, int fd) {
    size_t size = (size_t)pages * PAGE;
    char *start =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
    if (start == MAP_FAILED)
        err(1, "mmap");
    // Either would bring in many pages with one fault.
    madvise(start, size, fd < 0 ? MADV_NOHUGEPAGE : MADV_RANDOM);
    return start;
}

static void touch(volatile char *start, long pages) {
    for (long i = 0; i < pages; i++)
        start[i * PAGE] = 1;
}

static struct rusage usage(void) {
    struct rusage used;
    getrusage(RUSAGE_SELF, &used);
    return used;
}

static void fault(long pages, const char *path) {
    int fd = open(path, O_RDWR);
    if (fd < 0)
        err(1, "%s", path);
    char *fresh = map(pages, -1), *stored = map(pages, fd);
    long before = usage().ru_majflt;
    touch(fresh, pages);
    touch(stored, pages);
    report("{\"fresh\":%lu,\"stored\":%lu,\"major\":%ld}", (uintptr_t)fresh, (uintptr_t)stored,
           usage().ru_majflt - before);
}

static void hold(long pages) {
    touch(map(pages, -1), pages);
    char byte = 0;
    if (write(STDOUT_FILENO, "ready\n", 6) != 6)
        err(1, "write");
    while (read(STDIN_FILENO, &byte, 1) > 0)
        continue;
}

static void gather(const char *count) {
    int fd = open("/proc/sys/vm/nr_hugepages", O_WRONLY);
    long start = now_ns();
    if (write(fd, count, strlen(count)) < 0 || pwrite(fd, "0", 1, 0) < 0)
        err(1, "nr_hugepages");
    report("{\"elapsed\":%ld}", now_ns() - start);
}

int main(int argc, char **argv) {
    need_arguments(argc, 2, "pages fault COUNT FILE | hold MIB | huge COUNT");
    if (strcmp(argv[1], "fault") == 0 && argc > 3)
        fault(number(argv[2]), argv[3]);
    else if (strcmp(argv[1], "hold") == 0)
        hold(number(argv[2]) * (1 << 20) / PAGE);
    else if (strcmp(argv[1], "huge") == 0)
        gather(argv[2]);
    else
        errx(2, "no such use: %s", argv[1]);
    return 0;
}
