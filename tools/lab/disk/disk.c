#include "tools/lab/disk/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/loop.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/kernel/clock.h"
#include "tools/lab/child.h"

#define LOOP_CONTROL "/dev/loop-control"
#define FUSE_DEVICE "/dev/fuse"

enum { LOOP_TRIES = 16, CLOSING_TRIES = 1000 };

bool disk_is_possible(void) {
    return access(LOOP_CONTROL, W_OK) == 0 && access(FUSE_DEVICE, W_OK) == 0;
}

static void release(int fd) {
    int error = errno;
    if (fd >= 0)
        close(fd);
    errno = error;
}

// `options` are names and values in turn, then a null. Returns the root, or -1.
static int mount_detached(const char *type, const char *const *options) {
    int context = fsopen(type, FSOPEN_CLOEXEC), root = -1;
    bool is_ready = context >= 0;
    for (; is_ready && *options; options += 2)
        is_ready = fsconfig(context, FSCONFIG_SET_STRING, options[0], options[1], 0) == 0;
    if (is_ready && fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
        root = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOATIME);
    release(context);
    return root;
}

// It outlives a lesson that is killed, for just as long as the kernel needs to unmount cleanly.
// It must hold nothing of the disk but `fuse`, or it would wait for itself.
static _Noreturn void run_server(int fuse, const DiskFile *files) {
    setsid();
    child_take_name("lab-disk");
    dup2(fuse, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    uint8_t *image =
        mmap(NULL, DISK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (image == MAP_FAILED)
        _exit(1);
    disk_format(image, files);
    disk_serve(STDIN_FILENO, image);
    _exit(0);
}

// The file system's root is itself the one file.
static int open_backing_file(Disk *disk, const DiskFile *files) {
    int fuse = open(FUSE_DEVICE, O_RDWR | O_CLOEXEC);
    if (fuse < 0)
        return -1;
    char word[32];
    snprintf(word, sizeof word, "%d", fuse);
    int root = mount_detached("fuse", (const char *[]){"fd", word, "rootmode", "100600", "user_id",
                                                       "0", "group_id", "0", NULL});
    int server = root < 0 ? -1 : child_fork(0);
    if (server == 0)
        run_server(fuse, files);
    release(fuse);
    int file = -1;
    if (server > 0) {
        *disk = (Disk){server, .folder = -1};
        snprintf(word, sizeof word, "/proc/self/fd/%d", root);
        // The loop device takes the size that the kernel last heard, so have it ask.
        struct stat status;
        file = stat(word, &status) == 0 ? open(word, O_RDWR | O_CLOEXEC) : -1;
    }
    release(root);
    return file;
}

static int open_loop_device(Disk *disk, int backing_file) {
    struct loop_config config = {
        .fd = (uint32_t)backing_file,
        .block_size = DISK_BLOCK_SIZE,
        .info = {.lo_flags = LO_FLAGS_AUTOCLEAR, .lo_file_name = "useq-lab"}};
    int control = open(LOOP_CONTROL, O_RDWR | O_CLOEXEC), device = -1;
    // Another program can take the free device first.
    for (int tries = 0; control >= 0 && device < 0 && tries < LOOP_TRIES; tries++) {
        int number = ioctl(control, LOOP_CTL_GET_FREE);
        if (number < 0)
            break;
        snprintf(disk->path, sizeof disk->path, "/dev/loop%d", number);
        device = open(disk->path, O_RDWR | O_CLOEXEC);
        if (device >= 0 && ioctl(device, LOOP_CONFIGURE, &config) != 0) {
            release(device);
            device = -1;
        }
    }
    release(control);
    return device;
}

const char *disk_open(Disk *disk, const DiskFile *files) {
    int backing_file = open_backing_file(disk, files);
    if (backing_file < 0)
        return "serve a file through FUSE";
    int device = open_loop_device(disk, backing_file);
    release(backing_file);
    if (device < 0)
        return "set up a loop device";
    disk->folder = mount_detached("ext4", (const char *[]){"source", disk->path, NULL});
    release(device);
    return disk->folder < 0 ? "mount ext4 on its loop device" : NULL;
}

bool disk_close(const Disk *disk) {
    if (!disk->server)
        return true;
    release(disk->folder);
    for (int tries = 0; tries < CLOSING_TRIES; tries++) {
        if (waitpid(disk->server, NULL, WNOHANG) != 0)
            return true;
        clock_nap(10 * MILLISECOND);
    }
    return false;
}
