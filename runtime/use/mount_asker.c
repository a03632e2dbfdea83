#include "runtime/use/mount_asker.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/text.h"
#include "host/kernel/wait.h"

enum { REAPING_MILLISECONDS = 20 };

// All in memory that the two processes share.
struct MountAsker {
    int pid, pidfd;
    const Mount *mounts; // in the child
    size_t count;
    atomic_size_t claimed, answered;
    struct {
        MountSpace space;
        atomic_bool is_answered;
    } questions[];
};

MountSpace unknown_space(int error) {
    return (MountSpace){error, NAN, NAN, NAN, NAN, NAN, false};
}

// Once shut down, these refuse even to look for an attribute. Anyone may look for one of this kind.
static bool is_shut_down(const Mount *mount) {
    return (starts_with(mount->type, "ext") || equal(mount->type, "xfs")) &&
           getxattr(mount->path, "security.useq", NULL, 0) < 0 && errno == EIO;
}

MountSpace mount_space(const Mount *mount) {
    int fd = open(mount->path, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return unknown_space(errno);
    struct statx found = {0};
    struct statvfs status = {0};
    statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &found);
    bool is_hidden = found.stx_mask & STATX_MNT_ID && found.stx_mnt_id != mount->id;
    int error = is_hidden ? ENOENT : fstatvfs(fd, &status) == 0 ? 0 : errno;
    close(fd);
    double block = (double)status.f_frsize;
    return error ? unknown_space(error)
                 : (MountSpace){0,
                                (double)status.f_blocks * block,
                                ((double)status.f_blocks - (double)status.f_bfree) * block,
                                (double)status.f_bavail * block,
                                (double)status.f_files,
                                (double)status.f_ffree,
                                is_shut_down(mount)};
}

static void *ask_in_turn(void *argument) {
    MountAsker *asker = argument;
    for (size_t i = asker->claimed++; i < asker->count; i = asker->claimed++) {
        asker->questions[i].space = mount_space(&asker->mounts[i]);
        asker->questions[i].is_answered = true;
        if (++asker->answered == asker->count)
            _exit(0);
    }
    return NULL;
}

// It keeps no descriptor, or a reader of useq's output would wait for it. Threads are added until
// every question is taken, so that a mount that hangs holds up no other.
static _Noreturn void be_the_asker(MountAsker *asker, pid_t parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(0);
    if (close_range(0, ~0U, 0) != 0)
        for (int fd = 0; fd < FD_SETSIZE; fd++)
            close(fd);
    for (pthread_t thread; asker->claimed + 1 < asker->count; clock_nap(MILLISECOND))
        if (pthread_create(&thread, NULL, ask_in_turn, asker) != 0)
            break;
    ask_in_turn(asker);
    for (;;)
        pause();
}

static size_t size_for(size_t count) {
    return sizeof(MountAsker) + count * sizeof((MountAsker *)NULL)->questions[0];
}

MountAsker *mount_asker_start(const Mount *mounts, size_t count) {
    MountAsker *asker =
        mmap(NULL, size_for(count), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (asker == MAP_FAILED)
        return NULL;
    asker->mounts = mounts;
    asker->count = count;
    pid_t parent = getpid(), pid = fork();
    if (pid == 0)
        be_the_asker(asker, parent);
    if (pid < 0) {
        munmap(asker, size_for(count));
        return NULL;
    }
    asker->pid = pid;
    asker->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    return asker;
}

const MountSpace *mount_asker_answer(const MountAsker *asker, size_t index) {
    return asker->questions[index].is_answered ? &asker->questions[index].space : NULL;
}

void mount_asker_wait(const MountAsker *asker, int milliseconds) {
    wait_to_read(asker->pidfd, (uint64_t)milliseconds * MILLISECOND);
}

void mount_asker_close(MountAsker *asker) {
    kill(asker->pid, SIGKILL);
    // With every answer given, nothing can keep it from ending.
    if (asker->answered < asker->count)
        mount_asker_wait(asker, REAPING_MILLISECONDS);
    waitpid(asker->pid, NULL, asker->answered < asker->count ? WNOHANG : 0);
    close(asker->pidfd);
    munmap(asker, size_for(asker->count));
}
