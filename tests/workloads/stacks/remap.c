// Copies its own code onto anonymous pages, as programs do to get huge ones, and then shows a value
// from main > outer > inner for each line of its input.
//   remap all|middle fixed|moved     which pages; mapped in place, or elsewhere and then moved
#include <string.h>
#include <sys/mman.h>

#include "../workload.h"

enum { PAGE = 4096 };

extern const char _init[], etext[]; // NOLINT(bugprone-reserved-identifier)

__attribute__((noinline, aligned(PAGE))) static void inner(void) {
    show_value(1, 0);
    __asm__ volatile("");
}

__attribute__((noinline)) static void outer(void) {
    inner();
    __asm__ volatile("");
}

// Each call replaces the pages at once, since this function is on them.
static void remap(char *start, size_t size, int is_moved) {
    int fd = memfd_create("code", 0);
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE,
                      is_moved ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED,
                      ftruncate(fd, (off_t)size) == 0 && !is_moved ? fd : -1, 0);
    if (copy == MAP_FAILED ||
        mprotect(memcpy(copy, start, size), size, PROT_READ | PROT_EXEC) != 0 ||
        (is_moved
             ? mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start)
             : mmap(start, size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, 0)) != start)
        err(1, "cannot remap");
}

int main(int argc, char **argv) {
    need_arguments(argc, 2, "remap all|middle fixed|moved");
    uintptr_t first = (argv[1][0] == 'a' ? (uintptr_t)_init : (uintptr_t)inner) / PAGE * PAGE;
    remap((char *)first, ((uintptr_t)etext + PAGE - 1) / PAGE * PAGE - first, argv[2][0] == 'm');
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF) {
        outer();
        usleep(20000);
    }
}
