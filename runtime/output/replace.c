#include "runtime/output/replace.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_is_replaceable(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

// With no contents, the draft is made and thrown away.
static int replace_by_draft(const char *path, const char *draft, const Text *contents) {
    // One that a killed run left may bear this pid.
    unlink(draft);
    struct stat old;
    bool has_old = stat(path, &old) == 0;
    // Nobody may read the draft who may not read the file.
    int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, has_old ? 0600 : 0666);
    if (fd < 0)
        return errno;
    int error = contents ? text_write_fd(contents, fd) : 0;
    if (!error && has_old) {
        // Only root may give a file away, and anyone else's run is still worth its results.
        bool has_owner = fchown(fd, old.st_uid, old.st_gid) == 0 || errno == EPERM;
        error = has_owner && fchmod(fd, old.st_mode & ACCESSPERMS) == 0 ? 0 : errno;
    }
    if (close(fd) != 0 && !error)
        error = errno;
    if (contents && !error && rename(draft, path) != 0)
        error = errno;
    if (error || !contents)
        unlink(draft);
    return error;
}

int file_replace(const char *path, const Text *contents) {
    char *target = realpath(path, NULL);
    path = target ? target : path;
    // Beside the file, for rename(), and with another ending, so that no collector reads it.
    Text draft = {0};
    text_printf(&draft, "%s.%d.tmp", path, getpid());
    int error = replace_by_draft(path, draft.bytes, contents);
    text_free(&draft);
    free(target);
    return error;
}
