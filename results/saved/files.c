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

static bool read_saved(SavedReader *reader, const SavedFile *file, uint64_t *size) {
    if (file->copy)
        lseek(fileno(file->copy), 0, SEEK_SET);
    int fd = file->copy ? fileno(file->copy) : saved_open(file->path, reader->diagnostics);
    bool is_read = fd >= 0 && saved_read_fd(reader, saved_name(file->path), fd, size);
    if (fd >= 0 && !file->copy)
        close(fd);
    return is_read;
}

bool saved_read_file(SavedReader *reader, const char *path) {
    return read_saved(reader, &(SavedFile){.path = path}, &(uint64_t){UINT64_MAX});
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

static bool make_copy(SavedFile *file, Diagnostics *diagnostics) {
    int fd = saved_open(file->path, diagnostics);
    if (fd < 0)
        return false;
    file->copy = tmpfile();
    if (file->copy)
        arena_on_free(diagnostics->arena, close_copy, file->copy);
    bool is_copied = file->copy && copy_all(fd, file->copy);
    if (!is_copied)
        report_error(diagnostics, NO_SPAN, "cannot copy %s to a temporary file: %s",
                     saved_name(file->path), strerror(errno));
    close(fd);
    return is_copied;
}

bool saved_read_first(SavedReader *reader, const char *path, SavedFile *file) {
    *file = (SavedFile){path, .size = UINT64_MAX};
    struct stat status;
    bool is_stream = equal(path, "-") || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode));
    return (!is_stream || make_copy(file, reader->diagnostics)) &&
           read_saved(reader, file, &file->size);
}

bool saved_read_again(SavedReader *reader, const SavedFile *file) {
    uint64_t size = file->size;
    bool is_read = read_saved(reader, file, &size);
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
