// A lesson holds a lock on its cgroup's folder, so one that nobody holds is stale.
#include "tools/lab/groups.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/kernel/clock.h"
#include "host/proc/cgroup.h"
#include "tools/lab/workload.h"

#define RETRY_PAUSE (50 * MILLISECOND)

enum { MAX_LESSONS_AT_ONCE = 64, TRIES = 100 };

const char *groups_root(Arena *arena) {
    const Mount *mount = cgroup_unified_mount(mounts_read(arena));
    return mount && equal(mount->root, "/") ? mount->path : NULL;
}

static int open_folder(int parent, const char *name) {
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

// Only the names that a lesson makes. The kernel refuses a group that holds anything else.
static bool remove_groups(const Groups *groups) {
    for (Service service = 0; service < SERVICE_COUNT; service++)
        unlinkat(groups->folder, service_names[service], AT_REMOVEDIR);
    return unlinkat(groups->root, groups->path + 1, AT_REMOVEDIR) == 0;
}

static void remove_if_stale(int root, const char *path) {
    Groups groups = {path, root, open_folder(root, path + 1)};
    if (groups.folder < 0)
        return;
    if (flock(groups.folder, LOCK_EX | LOCK_NB) == 0)
        remove_groups(&groups);
    close(groups.folder);
}

bool groups_open(Groups *groups, Arena *arena) {
    const char *root_path = groups_root(arena);
    int root = root_path ? open_folder(AT_FDCWD, root_path) : -1;
    if (root < 0)
        return false;
    // Keeps another lesson from sweeping a group away between its making and its locking.
    // Any user can hold this lock, so it is not waited for long.
    for (int tries = 0; flock(root, LOCK_EX | LOCK_NB) != 0 && tries < TRIES; tries++)
        clock_nap(RETRY_PAUSE);
    int error = 0;
    for (int number = 1; number <= MAX_LESSONS_AT_ONCE; number++) {
        const char *path = number == 1 ? "/useq-lab" : arena_printf(arena, "/useq-lab-%d", number);
        remove_if_stale(root, path);
        if (groups->path)
            continue;
        int folder = mkdirat(root, path + 1, 0755) == 0 ? open_folder(root, path + 1) : -1;
        error = errno;
        if (folder >= 0) {
            flock(folder, LOCK_EX | LOCK_NB);
            *groups = (Groups){path, root, folder};
        }
    }
    flock(root, LOCK_UN);
    if (!groups->path)
        close(root);
    errno = error;
    return groups->path != NULL;
}

bool groups_add(const Groups *groups, const char *name) {
    return mkdirat(groups->folder, name, 0755) == 0;
}

bool groups_write(const Groups *groups, const char *name, const char *file, const char *value) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", name, file);
    int fd = openat(groups->folder, path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_written = write(fd, value, strlen(value)) >= 0;
    close(fd);
    return is_written;
}

bool groups_enter(const Groups *groups, const char *name) {
    return !groups->path || groups_write(groups, name, "cgroup.procs", "0");
}

bool groups_close(const Groups *groups) {
    if (!groups->path)
        return true;
    // A service's own children may take a moment longer to die.
    bool is_removed = remove_groups(groups);
    for (int tries = 1; !is_removed && tries < TRIES; tries++) {
        clock_nap(RETRY_PAUSE);
        is_removed = remove_groups(groups);
    }
    close(groups->folder);
    close(groups->root);
    return is_removed;
}
