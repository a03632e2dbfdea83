#include "host/elf/debug_file.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <zlib.h>

#include "base/text.h"
#include "host/elf/source/cursor.h"
#include "host/kernel/machine.h"

enum { CHECKSUM_BLOCK_SIZE = 16384 };
// A sparse file can claim any size at no cost to its owner, and libelf reads a section whole. So a
// file is believed up to this size, or this many times what it takes on a disk that may compress.
enum { ALWAYS_BELIEVED = 256 << 20, BEST_COMPRESSION = 16 };

static void close_keeping_errno(int fd) {
    int error = errno;
    close(fd);
    errno = error;
}

// O_PATH names the file without running its driver's open.
static int open_handle(const char *root, const char *path) {
    if (!root || !*root)
        return open(path, O_PATH | O_CLOEXEC);
    int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root_fd < 0)
        return -1;
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    int handle = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof how);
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

static uint64_t believable_size(int fd) {
    struct stat status;
    uint64_t stored = fstat(fd, &status) == 0 ? (uint64_t)status.st_blocks * S_BLKSIZE : 0;
    return ALWAYS_BELIEVED + stored * BEST_COMPRESSION;
}

// libelf makes room for every header as it opens a file. Only the objects of a linker's input need
// the extended numbering, by which there can be billions.
static bool has_too_many_headers(int fd) {
    union {
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
    } header = {0};
    if (pread(fd, &header, sizeof header, 0) < SELFMAG || memcmp(&header, ELFMAG, SELFMAG) != 0)
        return false;
    if (header.wide.e_ident[EI_CLASS] != ELFCLASS64)
        return header.narrow.e_phnum == PN_XNUM ||
               (!header.narrow.e_shnum && header.narrow.e_shoff);
    return header.wide.e_phnum == PN_XNUM || (!header.wide.e_shnum && header.wide.e_shoff);
}

bool elf_section_is_compressed(const ElfFile *file, const GElf_Shdr *section,
                               CompressedSection *compressed) {
    union {
        Elf32_Chdr narrow;
        Elf64_Chdr wide;
        struct __attribute__((packed)) {
            char magic[4];
            uint64_t big_endian_size;
        } gnu;
    } header = {0};
    if (section->sh_flags & SHF_ALLOC ||
        pread(file->fd, &header, sizeof header, (off_t)section->sh_offset) <= 0)
        return false;
    if (!(section->sh_flags & SHF_COMPRESSED)) {
        *compressed = (CompressedSection){ELFCOMPRESS_ZLIB, sizeof header.gnu,
                                          be64toh(header.gnu.big_endian_size)};
        // The size's first byte is 0, where a section of strings might go on "ZLIB_VERSION".
        return memcmp(&header, "ZLIB", sizeof "ZLIB") == 0;
    }
    *compressed =
        gelf_getclass(file->elf) == ELFCLASS64
            ? (CompressedSection){header.wide.ch_type, sizeof header.wide, header.wide.ch_size}
            : (CompressedSection){header.narrow.ch_type, sizeof header.narrow,
                                  header.narrow.ch_size};
    return true;
}

// What reaches past the end of the file costs nothing, since libelf refuses to read it.
static bool claims_too_much(Elf *elf, int fd) {
    struct stat status;
    uint64_t length = fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
    unsigned __int128 claimed = 0;
    GElf_Shdr section;
    for (Elf_Scn *at = NULL; (at = elf_nextscn(elf, at)) && gelf_getshdr(at, &section);) {
        if (section.sh_type == SHT_NOBITS || section.sh_size > length)
            continue;
        claimed += section.sh_size;
        // libdw inflates every debug section as it opens a file, and zlib packs zeros a thousand
        // to one.
        CompressedSection compressed;
        if (elf_section_is_compressed(&(ElfFile){fd, elf}, &section, &compressed))
            claimed += compressed.size;
    }
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        claimed += segment.p_type != PT_LOAD && segment.p_filesz <= length ? segment.p_filesz : 0;
    // With no section to bound it, an unwind table is read to the end of the file.
    if (!elf_section_named(elf, ".eh_frame", NULL))
        claimed += length;
    return claimed > believable_size(fd);
}

bool elf_file_adopt(ElfFile *file, int fd) {
    *file = (ElfFile){0};
    if (fd < 0)
        return false;
    elf_version(EV_CURRENT);
    bool is_inflated = has_too_many_headers(fd);
    Elf *elf = is_inflated ? NULL : elf_begin(fd, ELF_C_READ, NULL);
    bool is_elf = elf && elf_kind(elf) == ELF_K_ELF;
    is_inflated |= is_elf && claims_too_much(elf, fd);
    if (!is_elf || is_inflated) {
        elf_end(elf);
        close(fd);
        errno = is_inflated ? EFBIG : ENOEXEC;
        return false;
    }
    *file = (ElfFile){.fd = fd, .elf = elf};
    return true;
}

bool elf_file_open(ElfFile *file, const char *root, const char *path) {
    return elf_file_adopt(file, open_regular_file(root, path));
}

void elf_file_close(ElfFile *file) {
    if (file->elf) {
        elf_end(file->elf);
        close(file->fd);
    }
    *file = (ElfFile){0};
}

size_t elf_file_build_id(const ElfFile *file, const uint8_t **bytes) {
    const void *found = NULL;
    ssize_t length = dwelf_elf_gnu_build_id(file->elf, &found);
    *bytes = found;
    return length > 0 ? (size_t)length : 0;
}

const char *path_of_descriptor(Arena *arena, int fd) {
    char path[PATH_MAX];
    ssize_t length = readlink(arena_printf(arena, "/proc/self/fd/%d", fd), path, sizeof path);
    return length > 0 ? arena_strndup(arena, path, (size_t)length) : NULL;
}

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

Elf_Scn *elf_section_named(Elf *elf, const char *name, GElf_Shdr *header) {
    size_t names = 0;
    GElf_Shdr unwanted;
    header = header ? header : &unwanted;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *candidate =
            gelf_getshdr(section, header) ? elf_strptr(elf, names, header->sh_name) : NULL;
        if (candidate && equal(candidate, name))
            return section;
    }
    return NULL;
}

bool elf_has_dwarf(const ElfFile *file) {
    GElf_Shdr header;
    return (elf_section_named(file->elf, ".debug_info", &header) ||
            elf_section_named(file->elf, ".zdebug_info", &header)) &&
           header.sh_type != SHT_NOBITS;
}

Elf_Scn *elf_section_of_type(Elf *elf, GElf_Word type, GElf_Shdr *header) {
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type == type)
            return section;
    return NULL;
}
