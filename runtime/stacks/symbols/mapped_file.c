// A file is held by an O_PATH descriptor, which reads nothing and wakes no driver, and which keeps
// the inode's number from being used again. Past a bound the stalest is let go, and looked for by
// name if it is wanted after all. Whatever is found must prove to be the file that was mapped.
#include "runtime/stacks/symbols/mapped_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file_version.h"
#include "base/text.h"
#include "host/elf/debug_file.h"
#include "host/kernel/clock.h"
#include "runtime/stacks/symbols/vdso.h"

#define VDSO_NAME "[vdso]"

enum {
    BUCKET_COUNT = 4096,
    MAX_HELD_FILES = 4096,
    DESCRIPTOR_SHARE = 4, // the rest of useq needs the other three quarters
    MAX_DELETED_BYTES = 1 << 30,
    PROC_PATH_SIZE = 80,
};

struct MappedFile {
    MappedFiles *files;
    LIST_ENTRY(MappedFile) in_bucket;
    TAILQ_ENTRY(MappedFile) in_held;
    uint64_t id;
    size_t references;
    uint64_t device, inode, generation; // a folder has its mount's id for a generation
    int64_t first_mapped;
    int handle; // -1 unless held
    bool was_reached;
    FileVersion version;
    MappedFile *root; // null for useq's own
    // Where it was last seen, for a file that has no name left.
    int thread;
    uint64_t start, end;
    char path[];
};

struct MappedFiles {
    LIST_HEAD(, MappedFile) buckets[BUCKET_COUNT];
    TAILQ_HEAD(, MappedFile) held; // the stalest first
    size_t held_count, max_held;
    uint64_t last_id;
    struct statx own_root;
};

// From the cache, so that a dead file server cannot stall useq.
static bool describe(int fd, const char *path, struct statx *status) {
    return statx(fd, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS | STATX_MNT_ID,
                 status) == 0;
}

static int64_t date_of(struct statx_timestamp stamp) {
    return (int64_t)((uint64_t)stamp.tv_sec * NANOSECONDS_PER_SECOND + stamp.tv_nsec);
}

static uint64_t device_of(const struct statx *status) {
    return makedev(status->stx_dev_major, status->stx_dev_minor);
}

MappedFiles *mapped_files_open(void) {
    MappedFiles *files = memset(must_realloc(NULL, sizeof *files), 0, sizeof *files);
    TAILQ_INIT(&files->held);
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t share = limit.rlim_cur / DESCRIPTOR_SHARE + 1;
    files->max_held = share < MAX_HELD_FILES ? share : MAX_HELD_FILES;
    describe(AT_FDCWD, "/", &files->own_root);
    return files;
}

void mapped_files_close(MappedFiles *files) {
    free(files);
}

static void close_handle(MappedFile *file) {
    if (file->handle < 0)
        return;
    close(file->handle);
    file->handle = -1;
    TAILQ_REMOVE(&file->files->held, file, in_held);
    file->files->held_count--;
}

static void hold(MappedFile *file, int handle) {
    MappedFiles *files = file->files;
    if (files->held_count == files->max_held)
        close_handle(TAILQ_FIRST(&files->held));
    file->handle = handle;
    TAILQ_INSERT_TAIL(&files->held, file, in_held);
    files->held_count++;
}

static void mark_used(MappedFile *file) {
    if (file && file->handle >= 0) {
        TAILQ_REMOVE(&file->files->held, file, in_held);
        TAILQ_INSERT_TAIL(&file->files->held, file, in_held);
    }
}

static uint64_t deleted_bytes(const MappedFile *file) {
    struct statx status;
    bool is_deleted = describe(file->handle, "", &status) && !status.stx_nlink;
    return is_deleted ? status.stx_blocks * S_BLKSIZE : 0;
}

void mapped_files_trim(MappedFiles *files) {
    int64_t excess = -MAX_DELETED_BYTES;
    MappedFile *file, *next;
    TAILQ_FOREACH(file, &files->held, in_held) {
        excess += (int64_t)deleted_bytes(file);
    }
    for (file = TAILQ_FIRST(&files->held); file && excess > 0; file = next) {
        next = TAILQ_NEXT(file, in_held);
        uint64_t bytes = deleted_bytes(file);
        excess -= (int64_t)bytes;
        if (bytes)
            close_handle(file);
    }
}

// The newest entry for that inode and name.
static MappedFile *find(MappedFiles *files, uint64_t device, uint64_t inode, const char *path,
                        size_t length, const uint64_t *generation) {
    MappedFile *file;
    LIST_FOREACH(file, &files->buckets[inode % BUCKET_COUNT], in_bucket) {
        if (file->inode == inode && file->device == device &&
            (!generation || file->generation == *generation) &&
            strncmp(file->path, path, length) == 0 && !file->path[length])
            return file;
    }
    return NULL;
}

static MappedFile *add(MappedFiles *files, const Region *region, size_t length) {
    MappedFile *file = must_realloc(NULL, sizeof *file + length + 1);
    *file = (MappedFile){.files = files,
                         .id = ++files->last_id,
                         .device = region->device,
                         .inode = region->inode,
                         .generation = region->generation,
                         .handle = -1};
    memcpy(file->path, region->name, length);
    file->path[length] = '\0';
    LIST_INSERT_HEAD(&files->buckets[file->inode % BUCKET_COUNT], file, in_bucket);
    return file;
}

MappedFile *mapped_file_retain(MappedFile *file) {
    if (file)
        file->references++;
    return file;
}

void mapped_file_release(MappedFile *file) {
    if (!file || --file->references)
        return;
    close_handle(file);
    LIST_REMOVE(file, in_bucket);
    mapped_file_release(file->root);
    free(file);
}

static int open_root(int thread) {
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/root", thread);
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

// Owns `handle` from now on.
static MappedFile *adopt_folder(MappedFiles *files, int handle) {
    struct statx status;
    if (handle < 0)
        return NULL;
    MappedFile *folder = NULL;
    if (describe(handle, "", &status)) {
        Region key = {.device = device_of(&status),
                      .inode = status.stx_ino,
                      .generation = status.stx_mnt_id,
                      .name = ""};
        folder = find(files, key.device, key.inode, "", 0, &key.generation);
        folder = mapped_file_retain(folder ? folder : add(files, &key, 0));
    }
    if (folder && folder->handle < 0)
        hold(folder, handle);
    else
        close(handle);
    mark_used(folder);
    return folder;
}

MappedFile *mapped_files_get_folder(MappedFiles *files, int thread, const char *path) {
    int root = open_root(thread);
    if (root < 0)
        return NULL;
    MappedFile *folder = adopt_folder(files, open_handle_within(root, path, O_DIRECTORY));
    close(root);
    return folder;
}

// On these, stat() gives a layer's or a subvolume's device, and a mapping gives another. An overlay
// may also put the layer in the inode's top bits.
static bool is_that_inode(const MappedFile *file, int handle, const struct statx *status) {
    if ((uint32_t)status->stx_ino != (uint32_t)file->inode)
        return false;
    if (status->stx_ino == file->inode && device_of(status) == file->device)
        return true;
    struct statfs system;
    return fstatfs(handle, &system) == 0 &&
           (system.f_type == OVERLAYFS_SUPER_MAGIC ||
            (system.f_type == BTRFS_SUPER_MAGIC && status->stx_ino == file->inode));
}

static FileVersion version_of(const struct statx *status) {
    return (FileVersion){(off_t)status->stx_size,
                         {status->stx_mtime.tv_sec, status->stx_mtime.tv_nsec}};
}

static bool is_that_version(const MappedFile *file, const struct statx *status) {
    if (file->was_reached)
        return file_versions_equal(version_of(status), file->version);
    // A write sets the date to the present. One in the future is from another machine's clock.
    int64_t modified = date_of(status->stx_mtime);
    return modified <= file->first_mapped || modified > clock_date(clock_now());
}

// Owns `handle` from now on.
static bool try_handle(MappedFile *file, int handle) {
    struct statx status;
    if (handle < 0)
        return false;
    if (!describe(handle, "", &status) || !S_ISREG(status.stx_mode) ||
        !is_that_inode(file, handle, &status) || !is_that_version(file, &status)) {
        close(handle);
        return false;
    }
    file->was_reached = true;
    file->version = version_of(&status);
    hold(file, handle);
    return true;
}

static bool try_root_of(MappedFile *file, int thread) {
    int root = thread ? open_root(thread) : -1;
    if (root < 0)
        return false;
    bool found = try_handle(file, open_handle_within(root, file->path, 0));
    const struct statx *own = &file->files->own_root;
    struct statx status;
    if (found && !file->root && describe(root, "", &status) &&
        (status.stx_mnt_id != own->stx_mnt_id || status.stx_ino != own->stx_ino))
        file->root = adopt_folder(file->files, root);
    else
        close(root);
    return found;
}

static bool try_mapping(MappedFile *file) {
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, file->thread,
             file->start, file->end);
    if (try_handle(file, open(path, O_PATH | O_CLOEXEC)))
        return true;
    // map_files needs CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE, and this does not.
    snprintf(path, sizeof path, "/proc/%d/exe", file->thread);
    return try_handle(file, open(path, O_PATH | O_CLOEXEC));
}

// A process too brief to be asked most likely shared its parent's mounts, or useq's.
static bool reach(MappedFile *file, int parent) {
    return file->handle >= 0 || try_root_of(file, file->thread) || try_mapping(file) ||
           try_root_of(file, parent) ||
           (file->root &&
            try_handle(file, open_handle_within(file->root->handle, file->path, 0))) ||
           try_handle(file, open(file->path, O_PATH | O_CLOEXEC));
}

static bool is_unchanged(const MappedFile *file) {
    struct statx status;
    return describe(file->handle, "", &status) && is_that_version(file, &status);
}

// Whether an entry with the same inode and name stands for what has been mapped now. Shared memory
// changes all the time, and would take an entry for each mapping.
static bool is_current(MappedFile *file, const Region *region, int parent) {
    if (file->handle >= 0)
        return region_is_shared_memory(region) || is_unchanged(file);
    if (file->generation && region->generation && file->generation != region->generation)
        return false;
    return reach(file, parent);
}

static void note_place(MappedFile *file, const Region *region, int thread) {
    file->thread = thread;
    file->start = region->start;
    file->end = region->end;
}

MappedFile *mapped_files_get(MappedFiles *files, const Region *region, MapperIds mapper,
                             int64_t date) {
    size_t length = region_path_length(region);
    if (!region->inode) {
        if (!equal(region->name, VDSO_NAME))
            return NULL;
        // A 32-bit process has another vDSO, of which useq has no copy.
        Region key = {.name = VDSO_NAME, .generation = region->start <= UINT32_MAX};
        MappedFile *vdso = find(files, 0, 0, VDSO_NAME, length, &key.generation);
        return mapped_file_retain(vdso ? vdso : add(files, &key, length));
    }
    MappedFile *file = find(files, region->device, region->inode, region->name, length, NULL);
    if (file)
        note_place(file, region, mapper.thread);
    if (!file || !is_current(file, region, mapper.parent)) {
        MappedFile *namesake = file;
        file = add(files, region, length);
        file->first_mapped = date;
        note_place(file, region, mapper.thread);
        // A file that is never within reach must not take a new entry each time it is mapped.
        if (!reach(file, mapper.parent) && namesake && !namesake->was_reached) {
            mapped_file_release(mapped_file_retain(file));
            file = namesake;
        }
    }
    mark_used(file);
    mark_used(file->root);
    return mapped_file_retain(file);
}

uint64_t mapped_file_id(const MappedFile *file) {
    return file->id;
}

const char *mapped_file_path(const MappedFile *file) {
    return file->path;
}

bool mapped_file_same(const MappedFile *left, const MappedFile *right) {
    return left == right || (left && right && left->inode && left->inode == right->inode &&
                             file_versions_equal(left->version, right->version));
}

static const char *descriptor_path(int fd, char path[static PROC_PATH_SIZE]) {
    snprintf(path, PROC_PATH_SIZE, "/proc/self/fd/%d", fd);
    return path;
}

// The number may have passed to a new file before the old one could be held.
static bool is_that_generation(const MappedFile *file, int fd) {
    long generation = 0; // most file systems write an int
    return !file->generation || ioctl(fd, FS_IOC_GETVERSION, &generation) != 0 ||
           (uint32_t)generation == (uint32_t)file->generation;
}

bool mapped_file_open_elf(MappedFile *file, ElfFile *elf) {
    *elf = (ElfFile){0};
    if (!file->inode)
        return !file->generation && elf_file_adopt(elf, vdso_open_copy());
    char path[PROC_PATH_SIZE];
    if (!reach(file, 0) || !is_unchanged(file) ||
        !elf_file_open(elf, NULL, descriptor_path(file->handle, path)))
        return false;
    mark_used(file);
    if (!is_that_generation(file, elf->fd))
        elf_file_close(elf);
    return elf->elf != NULL;
}

const char *mapped_file_root(const MappedFile *file, Arena *arena) {
    char path[PROC_PATH_SIZE];
    bool has_root = file->root && file->root->handle >= 0;
    return has_root ? arena_strdup(arena, descriptor_path(file->root->handle, path)) : NULL;
}

bool mapped_file_open_debug(const MappedFile *file, const ElfFile *elf, ElfFile *debug) {
    Arena scratch = {0};
    bool is_found = debug_file_open_local(elf, mapped_file_root(file, &scratch),
                                          file->inode ? file->path : NULL, debug);
    arena_free(&scratch);
    return is_found;
}

bool mapped_file_root_has(const MappedFile *file, const char *path) {
    int handle = *path != '/' ? -1
                 : file->root ? open_handle_within(file->root->handle, path, 0)
                              : open(path, O_PATH | O_CLOEXEC);
    if (handle >= 0)
        close(handle);
    return handle >= 0;
}

int mapped_folder_open_file(MappedFile *folder, const char *name) {
    mark_used(folder);
    int handle = openat(folder->handle, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (handle < 0)
        return -1;
    struct statx status;
    char path[PROC_PATH_SIZE];
    bool is_regular = describe(handle, "", &status) && S_ISREG(status.stx_mode);
    int fd = is_regular ? open_regular_file(NULL, descriptor_path(handle, path)) : -1;
    close(handle);
    return fd;
}
