#include "host/elf/debug_file.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/text.h"
#include "host/elf/source/cursor.h"
#include "host/kernel/machine.h"

enum { CHECKSUM_BLOCK_SIZE = 16384 };

static ByteCursor read_small_section(Arena *arena, const ElfFile *file, const char *name) {
    GElf_Shdr header;
    if (!elf_section_named(file->elf, name, &header) || header.sh_size > 2 * PATH_MAX)
        return (ByteCursor){0};
    uint8_t *bytes = arena_alloc(arena, header.sh_size);
    ssize_t got = pread(file->fd, bytes, header.sh_size, (off_t)header.sh_offset);
    return got > 0 ? (ByteCursor){bytes, (uint64_t)got} : (ByteCursor){0};
}

// In DWARF 5's form of the link, the shared file has such a section too, and no build id.
static bool read_standard_link(Arena *arena, const ElfFile *file, bool is_shared,
                               SharedLink *link) {
    ByteCursor rest = read_small_section(arena, file, ".debug_sup");
    if (cursor_number(&rest, 2) != 5 || cursor_number(&rest, 1) != is_shared)
        return false;
    const char *path = cursor_string(&rest);
    ByteCursor id = cursor_take(&rest, cursor_leb128(&rest, false));
    *link = (SharedLink){path, id.at, id.left};
    return path && id.left > 0;
}

bool debug_file_shared_link(Arena *arena, const ElfFile *holder, SharedLink *link) {
    ByteCursor rest = read_small_section(arena, holder, ".gnu_debugaltlink");
    const char *path = cursor_string(&rest);
    *link = (SharedLink){path, rest.at, rest.left};
    if ((!path || !rest.left) && !read_standard_link(arena, holder, false, link))
        return false;
    const char *holder_path = path_of_descriptor(arena, holder->fd);
    const char *slash = holder_path ? strrchr(holder_path, '/') : NULL;
    if (*link->path != '/' && slash)
        link->path =
            arena_printf(arena, "%.*s/%s", (int)(slash - holder_path), holder_path, link->path);
    return true;
}

typedef struct {
    Arena arena;
    const uint8_t *build_id;
    size_t build_id_length;
    const char *link;
    GElf_Word checksum; // the link's
    struct stat original;
    ElfFile *debug;
} DebugFileSearch;

static uint32_t checksum_of(int fd) {
    unsigned char block[CHECKSUM_BLOCK_SIZE];
    uLong checksum = 0;
    ssize_t got = 0;
    for (off_t at = 0; (got = pread(fd, block, sizeof block, at)) > 0; at += got)
        checksum = crc32(checksum, block, (uInt)got);
    return (uint32_t)checksum;
}

static bool belongs(const DebugFileSearch *search, const ElfFile *candidate) {
    struct stat status;
    if (fstat(candidate->fd, &status) != 0 ||
        (status.st_dev == search->original.st_dev && status.st_ino == search->original.st_ino))
        return false;
    if (!search->build_id_length)
        return (uint64_t)status.st_size <= believable_size(candidate->fd) &&
               checksum_of(candidate->fd) == search->checksum;
    Arena scratch = {0};
    SharedLink own = {0};
    if (!read_standard_link(&scratch, candidate, true, &own))
        own.id_length = elf_file_build_id(candidate, &own.id);
    bool is_same = own.id_length == search->build_id_length &&
                   memcmp(own.id, search->build_id, own.id_length) == 0;
    arena_free(&scratch);
    return is_same;
}

static bool try_descriptor(DebugFileSearch *search, int fd) {
    if (elf_file_adopt(search->debug, fd) && belongs(search, search->debug))
        return true;
    elf_file_close(search->debug);
    return false;
}

static bool find_by_build_id(DebugFileSearch *search, const char *root) {
    if (!search->build_id_length)
        return false;
    Text path = {0};
    text_printf(&path, DEBUG_FOLDER "/.build-id/%02x/", search->build_id[0]);
    for (size_t i = 1; i < search->build_id_length; i++)
        text_printf(&path, "%02x", search->build_id[i]);
    text_add(&path, ".debug");
    return try_descriptor(search, open_regular_file(root, text_finish(&path, &search->arena)));
}

// A container seldom holds debug files, but its host may have those of the same build.
static bool find_anywhere_by_build_id(DebugFileSearch *search, const char *root) {
    return find_by_build_id(search, root) || (root && find_by_build_id(search, NULL));
}

static bool find_by_link(DebugFileSearch *search, const char *root, const char *path) {
    if (!search->link || !path || strchr(search->link, '/'))
        return false;
    const char *slash = strrchr(path, '/');
    const char *folder = slash ? arena_strndup(&search->arena, path, (size_t)(slash - path)) : ".";
    const char *places[] = {
        arena_printf(&search->arena, "%s/%s", folder, search->link),
        arena_printf(&search->arena, "%s/.debug/%s", folder, search->link),
        arena_printf(&search->arena, DEBUG_FOLDER "/%s/%s", folder, search->link),
    };
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (try_descriptor(search, open_regular_file(root, places[i])))
            return true;
    return false;
}

#ifdef USEQ_STATIC
// The client is a shared library, which a static program cannot load safely.
bool debug_file_has_servers(void) {
    return false;
}

int debug_file_download(const uint8_t *build_id, size_t length, char **path) {
    (void)build_id, (void)length, (void)path;
    return -1;
}
#else
typedef int Progress(void *client, long done, long total);

// A run blocks its signals, and the client would wait minutes for each file from a silent server.
static int give_up_on_signal(void *client, long done, long total) {
    (void)client, (void)done, (void)total;
    return machine_stop_is_pending();
}

bool debug_file_has_servers(void) {
    const char *servers = getenv("DEBUGINFOD_URLS");
    return servers && *servers;
}

// The client is loaded only when asked for: with curl and TLS, it would double the start-up time.
int debug_file_download(const uint8_t *build_id, size_t length, char **path) {
    if (!length || !debug_file_has_servers() || machine_stop_is_pending())
        return -1;
    void *library = dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_NODELETE);
    if (!library)
        return -1;
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    int (*find)(void *, const uint8_t *, int, char **) =
        dlsym(library, "debuginfod_find_debuginfo");
    void (*end)(void *) = dlsym(library, "debuginfod_end");
    void (*watch)(void *, Progress *) = dlsym(library, "debuginfod_set_progressfn");
    void *client = begin && find && end && watch ? begin() : NULL;
    int fd = -1;
    if (client) {
        // Whoever asks for the client's own display of progress keeps it.
        if (!getenv("DEBUGINFOD_PROGRESS"))
            watch(client, give_up_on_signal);
        fd = find(client, build_id, (int)length, path);
        end(client);
    }
    dlclose(library);
    return fd;
}
#endif

static bool find_on_servers(DebugFileSearch *search) {
    int fd = debug_file_download(search->build_id, search->build_id_length, NULL);
    return try_descriptor(search, fd);
}

bool debug_file_open_downloaded(const char *path, const uint8_t *build_id, size_t length,
                                ElfFile *debug) {
    DebugFileSearch search = {.build_id = build_id, .build_id_length = length, .debug = debug};
    return try_descriptor(&search, open_regular_file(NULL, path));
}

bool debug_file_open_local(const ElfFile *file, const char *root, const char *path,
                           ElfFile *debug) {
    *debug = (ElfFile){0};
    DebugFileSearch search = {.debug = debug};
    search.build_id_length = elf_file_build_id(file, &search.build_id);
    search.link = dwelf_elf_gnu_debuglink(file->elf, &search.checksum);
    bool found = fstat(file->fd, &search.original) == 0 &&
                 (find_anywhere_by_build_id(&search, root) || find_by_link(&search, root, path));
    arena_free(&search.arena);
    return found;
}

bool debug_file_open(const ElfFile *file, const char *root, const char *path, ElfFile *debug) {
    DebugFileSearch search = {.debug = debug};
    search.build_id_length = elf_file_build_id(file, &search.build_id);
    return debug_file_open_local(file, root, path, debug) || find_on_servers(&search);
}

bool debug_file_open_shared_local(const char *root, const SharedLink *link, ElfFile *shared) {
    DebugFileSearch search = {
        .build_id = link->id, .build_id_length = link->id_length, .debug = shared};
    bool found = try_descriptor(&search, open_regular_file(root, link->path)) ||
                 (root && try_descriptor(&search, open_regular_file(NULL, link->path))) ||
                 find_anywhere_by_build_id(&search, root);
    arena_free(&search.arena);
    return found;
}

bool debug_file_open_shared(const char *root, const SharedLink *link, ElfFile *shared) {
    DebugFileSearch search = {
        .build_id = link->id, .build_id_length = link->id_length, .debug = shared};
    return debug_file_open_shared_local(root, link, shared) || find_on_servers(&search);
}
