#include "cli/memory.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/stacks/unwind/cfi.h"

// AddressSanitizer holds freed memory back, and would rather stop than let malloc() fail.
#ifdef USEQ_SANITIZE
#include <sanitizer/asan_interface.h>
enum { SLACK = 512 << 20 };

const char *__asan_default_options(void) {
    return "allocator_may_return_null=1";
}
#else
enum { SLACK = 0 };
#endif

// What RLIMIT_DATA bounds, and the stack; or 0 if that is not known. It allocates nothing.
static size_t data_bytes(void) {
    enum { DATA_FIELD = 6 };
    char text[256] = "", *at = text;
    int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    ssize_t length = read(fd, text, sizeof text - 1);
    close(fd);
    size_t pages = 0;
    for (int field = 1; length > 0 && field <= DATA_FIELD; field++)
        pages = strtoull(at, &at, 10);
    return pages * (size_t)getpagesize();
}

static size_t run_within(size_t room, void (*work)(void *), void *context) {
    size_t used = data_bytes(), ceiling = used + room + SLACK;
    struct rlimit before;
    getrlimit(RLIMIT_DATA, &before);
    if (used && ceiling < before.rlim_cur)
        setrlimit(RLIMIT_DATA, &(struct rlimit){ceiling, before.rlim_max});
    work(context);
    setrlimit(RLIMIT_DATA, &before);
    used = data_bytes();
    size_t left = used < ceiling ? ceiling - used : 0;
    return left < room ? left : room;
}

void memory_set_up(void) {
    cfi_use_memory_limit(run_within);
    // The kernel's BTF and LLVM's work come and go in large blocks. Each would otherwise be mapped
    // and faulted in afresh.
    enum { LARGEST_KEPT = 32 << 20 };
    mallopt(M_MMAP_THRESHOLD, LARGEST_KEPT / 2);
    mallopt(M_TRIM_THRESHOLD, LARGEST_KEPT);
}
