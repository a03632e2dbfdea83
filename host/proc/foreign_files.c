#include "host/proc/foreign_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

static void close_keeping_errno(int fd) {
    int error = errno;
    close(fd);
    errno = error;
}

int open_handle_within(int folder, const char *path, uint64_t flags) {
    struct open_how how = {.flags = O_PATH | O_CLOEXEC | flags, .resolve = RESOLVE_IN_ROOT};
    return (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
}

static int open_handle(const char *root, const char *path) {
    if (!root || !*root)
        return open(path, O_PATH | O_CLOEXEC);
    int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root_fd < 0)
        return -1;
    int handle = open_handle_within(root_fd, path, 0);
    close_keeping_errno(root_fd);
    return handle;
}

int open_regular_file(const char *root, const char *path) {
    int handle = open_handle(root, path);
    if (handle < 0)
        return -1;
    int fd = -1;
    struct stat status;
    if (fstat(handle, &status) == 0) {
        char link[sizeof "/proc/self/fd/2147483647"];
        snprintf(link, sizeof link, "/proc/self/fd/%d", handle);
        if (S_ISREG(status.st_mode))
            fd = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC); // a lease would make it wait
        else
            errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    }
    close_keeping_errno(handle);
    return fd;
}

static bool is_in_overlay(const char *path) {
    struct statfs system;
    return statfs(path, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC;
}

// An overlay has a device of its own, and may put a layer's number in an inode's high bits.
bool paths_share_file(const char *left, const char *right) {
    struct stat a, b;
    if (stat(left, &a) != 0 || stat(right, &b) != 0 || (uint32_t)a.st_ino != (uint32_t)b.st_ino)
        return false;
    return (a.st_dev == b.st_dev && a.st_ino == b.st_ino) ||
           (a.st_size == b.st_size && a.st_ctim.tv_sec == b.st_ctim.tv_sec &&
            a.st_ctim.tv_nsec == b.st_ctim.tv_nsec &&
            (is_in_overlay(left) || is_in_overlay(right)));
}

const char *path_of_descriptor(Arena *arena, int fd) {
    char path[PATH_MAX];
    ssize_t length = readlink(arena_printf(arena, "/proc/self/fd/%d", fd), path, sizeof path);
    return length > 0 ? arena_strndup(arena, path, (size_t)length) : NULL;
}
