#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const FuzzTarget targets[] = {
    {"script", fuzz_script}, {"usdt", fuzz_usdt},
    {"unwind", fuzz_unwind}, {"counters", fuzz_counters},
    {"saved", fuzz_saved},   {"source", fuzz_source},
    {"go", fuzz_go},
};

const FuzzTarget *fuzz_target(const char *name) {
    unsetenv("DEBUGINFOD_URLS");
    for (size_t i = 0; name && i < COUNT_OF(targets); i++)
        if (equal(targets[i].name, name))
            return &targets[i];
    fputs("name a target, as scripts/fuzz does\n", stderr);
    _Exit(1);
}

void fuzz_run(const FuzzTarget *target, const void *bytes, size_t size) {
    char *copy = must_realloc(NULL, size + 1);
    if (size)
        memcpy(copy, bytes, size);
    copy[size] = '\0';
    target->run(copy, size);
    free(copy);
}

int file_holding(const char *bytes, size_t size) {
    int fd = memfd_create("input", MFD_CLOEXEC);
    EXPECT(fd >= 0 && pwrite(fd, bytes, size, 0) == (ssize_t)size);
    return fd;
}

void fuzz_fail(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: expected %s\n", file, line, condition);
    abort();
}
