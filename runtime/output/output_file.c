#include "runtime/output/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

bool output_file_open(OutputFile *file, const char *path) {
    const int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY;
    *file = (OutputFile){path, STDOUT_FILENO, .is_begun = !path};
    if (!path)
        return true;
    file->fd = open(path, flags | O_EXCL, 0666);
    file->is_new = file->fd >= 0;
    if (!file->is_new && errno == EEXIST)
        file->fd = open(path, flags, 0666);
    return file->fd >= 0;
}

int output_file_begin(OutputFile *file) {
    struct stat status;
    bool has_old = !file->is_begun && fstat(file->fd, &status) == 0 && S_ISREG(status.st_mode) &&
                   status.st_size > 0;
    file->is_begun = true;
    return has_old && ftruncate(file->fd, 0) != 0 ? errno : 0;
}

int output_file_close(OutputFile *file) {
    if (!file->path || file->fd < 0)
        return 0;
    if (file->is_new && !file->is_begun && output_file_is_path(file, file->path))
        unlink(file->path);
    int error = close(file->fd) != 0 ? errno : 0;
    file->fd = -1;
    return error;
}

static bool is_same(const OutputFile *file, const struct stat *other) {
    struct stat own;
    return S_ISREG(other->st_mode) && fstat(file->fd, &own) == 0 && own.st_dev == other->st_dev &&
           own.st_ino == other->st_ino;
}

bool output_file_is_fd(const OutputFile *file, int fd) {
    struct stat other;
    return fstat(fd, &other) == 0 && is_same(file, &other);
}

bool output_file_is_path(const OutputFile *file, const char *path) {
    struct stat other;
    return stat(path, &other) == 0 && is_same(file, &other);
}
