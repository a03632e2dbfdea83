// Finds and opens saved runs.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/saved/reader.h"

const char *saved_name(const char *path) {
    return equal(path, "-") ? "standard input" : path;
}

int saved_open(const char *path, Diagnostics *diagnostics) {
    int fd = equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        report_error(diagnostics, NO_SPAN, "cannot read %s: %s", saved_name(path), strerror(errno));
    return fd;
}

bool saved_read_file(SavedReader *reader, const char *path) {
    int fd = saved_open(path, reader->diagnostics);
    if (fd < 0)
        return false;
    uint64_t size = UINT64_MAX;
    bool is_read = saved_read_fd(reader, saved_name(path), fd, &size);
    close(fd);
    return is_read;
}

static int is_saved_run(const struct dirent *entry) {
    return entry->d_name[0] != '.' && output_format_for_file(entry->d_name) == &json_format;
}

Strings saved_paths(const Strings *operands, Diagnostics *diagnostics) {
    Arena *arena = diagnostics->arena;
    Strings paths = {0};
    vec_each (operand, operands) {
        struct dirent **entries = NULL;
        int count =
            equal(*operand, "-") ? -1 : scandir(*operand, &entries, is_saved_run, versionsort);
        if (count < 0)
            vec_push(arena, &paths, *operand);
        else if (!count)
            report_error(diagnostics, NO_SPAN, "there is no .json file in %s", *operand);
        for (int i = 0; i < count; i++) {
            vec_push(arena, &paths,
                     arena_printf(arena, "%s%s%s", *operand, ends_with(*operand, "/") ? "" : "/",
                                  entries[i]->d_name));
            free(entries[i]);
        }
        free((void *)entries);
    }
    return paths;
}
