// Turns the path part of a probe into files.
#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "host/elf/binary_file.h"
#include "host/elf/code.h"
#include "host/proc/processes.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define CACHE_MAGIC "glibc-ld.so.cache1.1"

enum { LARGEST_LIST = 256 << 20 };

typedef struct {
    const char *path; // as the process names it
    const char *link; // in /proc/PID/map_files
    bool is_deleted;
} MappedPath;

typedef struct {
    Arena *arena, *scratch;
    const char *root; // null when the process sees what useq sees
    VEC(MappedPath) mappings;
    Table seen; // FileIdentity
    Strings found;
} BinarySearch;

// ---- Candidates

static bool leads_to(const char *path, const struct stat *file) {
    struct stat status;
    return path && stat(path, &status) == 0 && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

static bool is_probeable(int fd) {
    ElfFile file;
    bool is_suitable = elf_file_adopt(&file, dup(fd)) && !elf_unsuitability(file.elf);
    elf_file_close(&file);
    return is_suitable;
}

// The kernel's path starts at the namespace's root, and a chroot may lie below that.
static const char *below_root(BinarySearch *search, const char *path) {
    char root[PATH_MAX];
    ssize_t length = readlink(search->root, root, sizeof root);
    bool is_below = length > 1 && strncmp(path, root, (size_t)length) == 0 && path[length] == '/';
    return is_below ? path + length : path;
}

// The plainest path by which useq, and so the kernel, reaches an open file of another namespace.
static const char *path_from_here(BinarySearch *search, int fd, const struct stat *file,
                                  const char *last_resort) {
    const char *real = path_of_descriptor(search->scratch, fd);
    if (leads_to(real, file))
        return real;
    const char *rooted = real && search->root ? arena_printf(search->scratch, "%s%s", search->root,
                                                             below_root(search, real))
                                              : NULL;
    return leads_to(rooted, file) ? rooted : last_resort;
}

typedef enum {
    ANY_FILE = 0, // the user named it, and binary_open() will say what is wrong with it
    ONLY_ELF = 1,
    PLAINEST_PATH = 2,
} Choice;

// Says whether the file would do, even if it is already among the results.
static bool add_file(BinarySearch *search, const char *root, const char *path, unsigned choice) {
    int fd = open_regular_file(root, path);
    if (fd < 0)
        return false;
    struct stat file;
    bool will_do = fstat(fd, &file) == 0 && (!(choice & ONLY_ELF) || is_probeable(fd));
    if (will_do && root)
        path = arena_printf(search->scratch, "%s%s", root, path);
    if (will_do && (root || (choice & PLAINEST_PATH)))
        path = path_from_here(search, fd, &file, path);
    close(fd);
    if (!will_do || !leads_to(path, &file))
        return false;
    FileIdentity identity = {file.st_dev, file.st_ino};
    if (table_add(search->scratch, &search->seen, &identity, sizeof identity))
        vec_push(search->arena, &search->found, arena_strdup(search->arena, path));
    return true;
}

// "libc" names libc.so.6 and libc-2.31.so, but neither libcap.so.2 nor libc-client.so.
static bool names_file(const char *name, const char *path) {
    const char *file = basename(path);
    if (wildcard_match(name, file))
        return true;
    if (!starts_with(file, name))
        return false;
    const char *rest = file + strlen(name);
    if (strstr(name, ".so"))
        return *rest == '.';
    if (*rest == '-' && strspn(rest + 1, "0123456789"))
        rest += strspn(rest + 1, "0123456789."); // stops at the last dot
    return equal(rest, ".so") || starts_with(rest, ".so.");
}

// With a `name`, only the files that it names.
static bool add_glob(BinarySearch *search, const char *root, const char *pattern,
                     const char *name) {
    const char *prefix = root ? root : "";
    glob_t matches;
    bool any = false;
    if (glob(arena_printf(search->scratch, "%s%s", prefix, pattern), 0, NULL, &matches) == 0)
        for (size_t i = 0; i < matches.gl_pathc; i++)
            if (!name || names_file(name, matches.gl_pathv[i]))
                any |= add_file(search, root, matches.gl_pathv[i] + strlen(prefix), ONLY_ELF);
    globfree(&matches);
    return any;
}

static bool add_path(BinarySearch *search, const char *root, const char *path) {
    if (*path != '/') // typed at useq's own prompt
        root = NULL;
    return has_wildcard(path) ? add_glob(search, root, path, NULL)
                              : add_file(search, root, path, ANY_FILE);
}

// ---- What a process has mapped

static void inspect_process(BinarySearch *search, int pid) {
    const char *root = arena_printf(search->scratch, "/proc/%d/root", pid);
    const char *mounts = arena_printf(search->scratch, "/proc/%d/ns/mnt", pid);
    struct stat their_root, their_mounts;
    if (stat(root, &their_root) == 0 && stat(mounts, &their_mounts) == 0 &&
        !(leads_to("/", &their_root) && leads_to("/proc/self/ns/mnt", &their_mounts)))
        search->root = root;
    Regions regions = {0};
    regions_read(search->scratch, pid, &regions);
    vec_each (region, &regions) {
        if (*region->name != '/')
            continue;
        size_t length = region_path_length(region);
        const char *link = arena_printf(search->scratch, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
                                        pid, region->start, region->end);
        vec_push(search->scratch, &search->mappings,
                 (MappedPath){arena_strndup(search->scratch, region->name, length), link,
                              .is_deleted = region->name[length] != '\0'});
    }
}

static bool add_mapped(BinarySearch *search, const char *name) {
    bool any = false;
    vec_each (mapping, &search->mappings) {
        if (strchr(name, '/') ? !equal(name, mapping->path) : !names_file(name, mapping->path))
            continue;
        // The link still leads to a file that an upgrade has replaced, but it takes privilege.
        any |= add_file(search, NULL, mapping->link, ONLY_ELF | PLAINEST_PATH) ||
               (!mapping->is_deleted && add_file(search, search->root, mapping->path, ONLY_ELF));
    }
    return any;
}

// ---- Commands and libraries

static bool add_command(BinarySearch *search, const char *name) {
    const char *folders = getenv("PATH");
    // A container's own PATH is unknown, and is likely to be the usual one.
    char *rest = arena_printf(search->scratch, "%s:%s", folders ? folders : "",
                              !folders || search->root ? DEFAULT_PATH : "");
    bool any = false;
    while (rest && (!any || has_wildcard(name))) {
        const char *folder = strsep(&rest, ":");
        if (*folder)
            any |= add_path(search, search->root,
                            arena_printf(search->scratch, "%s/%s", folder, name));
    }
    return any;
}

// `folders` are joined by colons. The first that has the library wins, as with the loader.
static bool add_from_folders(BinarySearch *search, const char *folders, const char *name) {
    for (char *rest = folders ? arena_strdup(search->scratch, folders) : NULL; rest;) {
        const char *folder = strsep(&rest, ":");
        const char *pattern = arena_printf(search->scratch, "%s/%s*", folder, name);
        if (*folder && add_glob(search, *folder == '/' ? search->root : NULL, pattern, name))
            return true;
    }
    return false;
}

typedef struct {
    char magic[sizeof CACHE_MAGIC - 1];
    uint32_t count, other[6];
} CacheHeader;

typedef struct {
    uint32_t flags, name, path, other[3]; // strings are counted from the header
} CacheEntry;

static bool add_from_cache(BinarySearch *search, const char *name) {
    Text cache = {0};
    int fd = open_regular_file(search->root, "/etc/ld.so.cache");
    if (fd < 0)
        return false;
    text_read_fd(&cache, fd, LARGEST_LIST);
    close(fd);
    // Before glibc 2.32, a table in an older format comes first.
    const char *start = memmem(text_string(&cache), cache.length, CACHE_MAGIC, strlen(CACHE_MAGIC));
    size_t size = start ? cache.length - (size_t)(start - cache.bytes) : 0;
    CacheHeader header = {0};
    if (size >= sizeof header)
        memcpy(&header, start, sizeof header);
    bool any = false;
    CacheEntry entry;
    for (size_t i = 0, at = sizeof header; i < header.count && at + sizeof entry <= size;
         i++, at += sizeof entry) {
        memcpy(&entry, start + at, sizeof entry);
        if (entry.path < size && start[entry.path] == '/' && names_file(name, start + entry.path))
            any |= add_file(search, search->root, start + entry.path, ONLY_ELF);
    }
    text_free(&cache);
    return any;
}

Binaries *binaries_open(Arena *arena) {
    Binaries *binaries = arena_new(arena, Binaries);
    binaries->arena = arena;
    return binaries;
}

void binaries_close(Binaries *binaries) {
    if (!binaries)
        return;
    vec_each (binary, &binaries->all) {
        debug_info_close((*binary)->debug_info);
        code_close((*binary)->code);
        go_table_close((*binary)->go_table);
        elf_file_close(&(*binary)->debug_file);
        elf_file_close(&(*binary)->file);
    }
    *binaries = (Binaries){.arena = binaries->arena};
}

static bool add_library(BinarySearch *search, const char *name) {
    const char *arch = arch_native()->name;
    const char *standard = arena_printf(
        search->scratch,
        "/lib/%s-linux-gnu:/usr/lib/%s-linux-gnu:/lib64:/usr/lib64:/lib:/usr/lib:/usr/local/lib",
        arch, arch);
    return add_from_folders(search, search->root ? NULL : getenv("LD_LIBRARY_PATH"), name) ||
           add_from_cache(search, name) || add_from_folders(search, standard, name);
}

// Since glibc 2.34 these are empty shells, and their functions are in libc.
static bool has_moved_into_libc(const char *name) {
    static const char *const shells[] = {"libpthread.so.0", "libdl.so.2", "librt.so.1",
                                         "libutil.so.1"};
    for (size_t i = 0; i < COUNT_OF(shells); i++)
        if (!has_wildcard(name) && names_file(name, shells[i]))
            return true;
    return false;
}

static bool add_by_name(BinarySearch *search, const char *name) {
    if (strchr(name, '/'))
        return add_mapped(search, name) || add_path(search, search->root, name) ||
               (search->root && add_path(search, NULL, name));
    if (!*name || equal(name, "*"))
        return add_mapped(search, "*");
    bool any = add_mapped(search, name) || add_command(search, name) || add_library(search, name);
    if (has_moved_into_libc(name))
        any |= add_mapped(search, "libc") || add_library(search, "libc");
    return any || add_path(search, NULL, arena_printf(search->scratch, "./%s", name));
}

Strings binaries_locate(Binaries *binaries, const char *name, int pid) {
    Arena scratch = {0};
    BinarySearch search = {.arena = binaries->arena, .scratch = &scratch};
    if (pid > 0)
        inspect_process(&search, procfs_live_thread(pid));
    // Whoever opens it can then say what is wrong with it.
    if (!add_by_name(&search, name) && strchr(name, '/') && !has_wildcard(name) &&
        (access(name, F_OK) == 0 || errno == EACCES))
        vec_push(search.arena, &search.found, arena_strdup(search.arena, name));
    arena_free(&scratch);
    return search.found;
}
