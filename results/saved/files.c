// Finds and opens saved runs.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "results/formats/output.h"
#include "results/saved/reader.h"

const char *saved_name(const char *path) {
    return equal(path, "-") ? "standard input" : path;
}

static int saved_open(const char *path, Diagnostics *diagnostics) {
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

static void close_copy(void *copy) {
    fclose(copy);
}

static bool copy_all(int from, FILE *to) {
    char bytes[BUFSIZ];
    for (ssize_t length = 1; length != 0;) {
        length = read(from, bytes, sizeof bytes);
        if (length < 0 || fwrite(bytes, 1, (size_t)length, to) != (size_t)length)
            return false;
    }
    return fflush(to) == 0;
}

static bool read_copy(SavedReader *reader, const SavedFile *file, uint64_t *size) {
    lseek(fileno(file->copy), 0, SEEK_SET);
    return saved_read_fd(reader, saved_name(file->path), fileno(file->copy), size);
}

static bool read_through_copy(SavedReader *reader, int fd, SavedFile *file) {
    file->copy = tmpfile();
    if (file->copy)
        arena_on_free(reader->diagnostics->arena, close_copy, file->copy);
    if (file->copy && copy_all(fd, file->copy))
        return read_copy(reader, file, &file->size);
    report_error(reader->diagnostics, NO_SPAN, "cannot copy %s to a temporary file: %s",
                 saved_name(file->path), strerror(errno));
    return false;
}

bool saved_read_first(SavedReader *reader, const char *path, SavedFile *file) {
    *file = (SavedFile){path, .size = UINT64_MAX};
    int fd = saved_open(path, reader->diagnostics);
    if (fd < 0)
        return false;
    struct stat status;
    bool is_stream = equal(path, "-") || (fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode));
    bool is_read = is_stream ? read_through_copy(reader, fd, file)
                             : saved_read_fd(reader, path, fd, &file->size);
    close(fd);
    return is_read;
}

bool saved_read_again(SavedReader *reader, const SavedFile *file) {
    uint64_t size = file->size;
    int fd = file->copy ? -1 : saved_open(file->path, reader->diagnostics);
    bool is_read = file->copy ? read_copy(reader, file, &size)
                              : fd >= 0 && saved_read_fd(reader, file->path, fd, &size);
    if (fd >= 0)
        close(fd);
    if (is_read && size != file->size)
        report_error(reader->diagnostics, NO_SPAN, "%s changed while it was being read",
                     file->path);
    return is_read && size == file->size;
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
