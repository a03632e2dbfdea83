// What tells that a file has been written to.
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

typedef struct {
    off_t size;
    struct timespec modified;
} FileVersion;

static inline FileVersion file_version(const struct stat *status) {
    return (FileVersion){status->st_size, status->st_mtim};
}

static inline bool file_versions_equal(FileVersion left, FileVersion right) {
    return left.size == right.size && left.modified.tv_sec == right.modified.tv_sec &&
           left.modified.tv_nsec == right.modified.tv_nsec;
}

static inline bool file_is_at(const struct stat *status, FileVersion version) {
    return file_versions_equal(file_version(status), version);
}
