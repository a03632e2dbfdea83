#include "tests/host/support.h"

#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LARGEST_OUTPUT = 64 << 20, OPEN_FOLDERS = 16 };

int bench_set_up(void **state) {
    Arena *arena = must_realloc(NULL, sizeof(Arena));
    *arena = (Arena){0};
    Bench *bench = *state = arena_new(arena, Bench);
    *bench = (Bench){
        .arena = arena,
        .folder = mkdtemp(arena_strdup(arena, "/tmp/useq-unit-XXXXXX")),
        .binaries = binaries_open(arena),
        .types = kernel_types_open(arena),
    };
    return bench->folder ? chdir(bench->folder) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int bench_tear_down(void **state) {
    Bench *bench = *state;
    if (bench->child > 0) {
        kill(bench->child, SIGKILL);
        waitpid(bench->child, NULL, 0);
    }
    binaries_close(bench->binaries);
    kernel_types_close(bench->types);
    int failed =
        chdir("/") || nftw(bench->folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    Arena *arena = bench->arena;
    arena_free(arena);
    free(arena);
    return failed;
}

const char *shell(Bench *bench, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *command = arena_vprintf(bench->arena, format, arguments);
    va_end(arguments);
    FILE *pipe = popen(command, "r");
    require(pipe);
    Text output = {0};
    text_read_fd(&output, fileno(pipe), LARGEST_OUTPUT);
    output.length -= ends_with(text_string(&output), "\n");
    const char *result = text_finish(&output, bench->arena);
    if (pclose(pipe) != 0)
        fail_msg("`%s` failed", command);
    return result;
}

uint64_t hex(const char *text) {
    char *end = NULL;
    uint64_t value = strtoull(text, &end, 16);
    require(end != text);
    return value;
}

void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    require(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

Binary *must_open(Bench *bench, const char *path) {
    const char *problem = NULL;
    Binary *binary = binary_open(bench->binaries, path, &problem);
    if (!binary)
        fail_msg("%s", problem);
    return binary;
}

Strings fixtures_matching(Bench *bench, const char *pattern) {
    Strings paths = {0};
    glob_t matches;
    require(glob(arena_printf(bench->arena, FIXTURES "/%s", pattern), 0, NULL, &matches) == 0);
    for (size_t i = 0; i < matches.gl_pathc; i++)
        vec_push(bench->arena, &paths, arena_strdup(bench->arena, matches.gl_pathv[i]));
    globfree(&matches);
    return paths;
}

CMember must_find_member(const CType *type, const char *name) {
    CMember member = {0};
    bool is_in_union = false;
    require(type && ctype_find_member(type, name, &member, &is_in_union));
    return member;
}
