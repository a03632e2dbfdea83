// Opens, reads, writes and syncs the files `data` and `copy` in a folder, by every call that can.
// It also does the same to things that are not regular files. Reports what it measured.
#include <linux/openat2.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

#include "../workload.h"

static char buffer[8192];

static long must(long result) {
    if (result < 0)
        err(1, "a call failed");
    return result;
}

static long write_every_way(int fd) {
    struct iovec parts[] = {{buffer, 100}, {buffer, 200}};
    long bytes = must(write(fd, buffer, 1000));
    bytes += must(writev(fd, parts, 2));
    bytes += must(pwrite(fd, buffer, 2000, 0));
    bytes += must(pwritev(fd, parts, 2, 2000));
    return bytes + must(pwritev2(fd, parts, 2, 2300, RWF_DSYNC));
}

// The first asks for more than there is.
static long read_every_way(int fd) {
    struct iovec parts[] = {{buffer, 10}, {buffer, 20}};
    long bytes = must(pread(fd, buffer, sizeof buffer, 0));
    bytes += must(read(fd, buffer, 50));
    bytes += must(readv(fd, parts, 2));
    bytes += must(preadv(fd, parts, 2, 0));
    return bytes + must(preadv2(fd, parts, 2, 0, RWF_HIPRI));
}

static long copy_every_way(int from, int to) {
    int ends[2];
    must(pipe(ends));
    long bytes = must(sendfile(to, from, &(off_t){0}, 400));
    bytes += must(copy_file_range(from, &(off_t){0}, to, NULL, 500, 0));
    must(splice(from, &(off_t){0}, ends[1], NULL, 600, 0));
    return bytes + must(splice(ends[0], NULL, to, NULL, 600, 0));
}

static void use_other_things(void) {
    int ends[2], counter = (int)must(eventfd(1, 0)), device = (int)must(open("/dev/zero", O_RDWR));
    must(pipe(ends));
    must(write(ends[1], buffer, 8));
    must(read(ends[0], buffer, 8));
    must(read(counter, buffer, 8));
    must(read(device, buffer, 8));
    if (read(987, buffer, 8) >= 0 || read(-1, buffer, 8) >= 0)
        errx(1, "read a closed descriptor");
}

// The name is in a page that this process has not yet touched.
static void open_every_way(void) {
    int names = (int)must(memfd_create("names", 0));
    must(ftruncate(names, 4096));
    memcpy(mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, names, 0), "untouched", sizeof "untouched");
    open(mmap(NULL, 4096, PROT_READ, MAP_SHARED, names, 0), O_RDONLY);
    open_the_oldest_way("data", O_RDONLY | O_DIRECTORY);
    struct open_how how = {.flags = O_WRONLY | O_APPEND};
    must(syscall(SYS_openat2, AT_FDCWD, "data", &how, sizeof how));
    syscall(SYS_openat, AT_FDCWD, NULL, O_RDONLY);
}

int main(int argc, char **argv) {
    need_arguments(argc, 1, "files FOLDER");
    must(chdir(argv[1]));
    long start = now_ns();
    int data = (int)must(open("data", O_RDWR | O_CREAT, 0600));
    int copy = (int)must(creat("copy", 0600));
    open_every_way();
    long opened = now_ns(), written = write_every_way(data), got = read_every_way(data);
    long copied = copy_every_way(data, copy);
    must(fsync(data));
    must(fdatasync(data));
    must(sync_file_range(data, 0, 0, SYNC_FILE_RANGE_WRITE));
    if (read(copy, buffer, 8) >= 0)
        errx(1, "read a file that is open only for writing");
    long end = now_ns();
    use_other_things();
    report("{\"pid\":%d,\"written\":%ld,\"read\":%ld,\"copied\":%ld,\"opening\":%ld,\"using\":%ld}",
           getpid(), written, got, copied, opened - start, end - opened);
    return 0;
}
