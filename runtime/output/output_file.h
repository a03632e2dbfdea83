// A file that results go to. What it held is kept until there is something to put in its place.
#pragma once

#include "base/diagnostic.h"

typedef struct {
    const char *path; // null for standard output
    int fd;           // -1 when there is no file
    bool is_new, is_begun;
} OutputFile;

// False, with errno set, when it cannot be written.
bool output_file_open(OutputFile *file, const char *path);
// Empties it, the first time. Returns 0 or an errno.
int output_file_begin(OutputFile *file);
// One that was never begun is left as it was found, or not left at all. Returns 0 or an errno.
int output_file_close(OutputFile *file);
// By what they are, not by their names. Only a regular file can be spoilt by sharing it.
bool output_file_is_fd(const OutputFile *file, int fd);
bool output_file_is_path(const OutputFile *file, const char *path);
