#include "runtime/stacks/unwind/memory_cap.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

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

MemoryCap memory_cap_set(size_t room) {
    size_t used = data_bytes();
    MemoryCap cap = {.ceiling = used + room + SLACK, .room = room};
    getrlimit(RLIMIT_DATA, &cap.before);
    if (used && cap.ceiling < cap.before.rlim_cur)
        setrlimit(RLIMIT_DATA, &(struct rlimit){cap.ceiling, cap.before.rlim_max});
    return cap;
}

size_t memory_cap_lift(const MemoryCap *cap) {
    setrlimit(RLIMIT_DATA, &cap->before);
    size_t used = data_bytes(), left = used < cap->ceiling ? cap->ceiling - used : 0;
    return left < cap->room ? left : cap->room;
}
