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

static inline bool file_is_at(const struct stat *status, FileVersion version) {
    return status->st_size == version.size && status->st_mtim.tv_sec == version.modified.tv_sec &&
           status->st_mtim.tv_nsec == version.modified.tv_nsec;
}
