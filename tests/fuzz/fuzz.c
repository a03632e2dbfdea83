#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const FuzzTarget targets[] = {
    {"script", fuzz_script},
    {"usdt", fuzz_usdt},
    {"unwind", fuzz_unwind},
    {"counters", fuzz_counters},
    {"saved", fuzz_saved},
    {"source", fuzz_source},
    {"go", fuzz_go},
    {"compared", fuzz_compared},
    {"recording", fuzz_recording},
    {"containers", fuzz_containers},
    {"arguments", fuzz_arguments},
    {"symbols", fuzz_symbols},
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

// In memory, since what is written there is synced.
static char scratch_folder[] = "/dev/shm/useq-fuzz-XXXXXX"; // NOLINT(*-non-const-global-variables)

enum { OPEN_FOLDERS = 16 };

static int remove_file(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)place;
    return kind == FTW_F ? unlink(path) : kind == FTW_DP ? rmdir(path) : 0;
}

static void remove_folder(void) {
    nftw(scratch_folder, remove_file, OPEN_FOLDERS, FTW_PHYS | FTW_DEPTH);
}

const char *empty_folder(void) {
    if (ends_with(scratch_folder, "XXXXXX"))
        EXPECT(mkdtemp(scratch_folder) && atexit(remove_folder) == 0);
    EXPECT(nftw(scratch_folder, remove_file, OPEN_FOLDERS, FTW_PHYS) == 0);
    return scratch_folder;
}

void write_in_folder(const char *folder, const char *path, Bytes contents) {
    Arena arena = {0};
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
        mkdir(arena_printf(&arena, "%s/%.*s", folder, (int)(slash - path), path), 0700);
    int fd = open(arena_printf(&arena, "%s/%s", folder, path),
                  O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    EXPECT(fd >= 0 && write(fd, contents.bytes, contents.length) == (ssize_t)contents.length);
    close(fd);
    arena_free(&arena);
}

Bytes take_part(Bytes *rest) {
    const char *end = memchr(rest->bytes, '\f', rest->length);
    Bytes part = {rest->bytes, end ? (size_t)(end - rest->bytes) : rest->length};
    size_t taken = part.length + (end != NULL);
    *rest = (Bytes){rest->bytes + taken, rest->length - taken};
    return part;
}

int output_hide(void) {
    int hidden = dup(STDOUT_FILENO), output = file_holding("", 0);
    EXPECT(hidden >= 0 && dup2(output, STDOUT_FILENO) >= 0);
    close(output);
    return hidden;
}

void output_restore(int hidden) {
    dup2(hidden, STDOUT_FILENO);
    close(hidden);
}

Direction no_direction(const char *program, const char *query, const char *column) {
    (void)program, (void)query, (void)column;
    return (Direction){0};
}

void fuzz_fail(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: expected %s\n", file, line, condition);
    abort();
}
