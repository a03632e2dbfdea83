// Opening ELF files that belong to other people, and finding their separate debug files.
//
// `root` is the folder that stands for "/" in a path, such as "/proc/812/root" for a process in
// another mount namespace, or null for useq's own.
#pragma once

#include <gelf.h>

#include "base/arena.h"

#define DEBUG_FOLDER "/usr/lib/debug"

// A read-only descriptor, or -1 with errno set: EISDIR for a folder, and EINVAL for anything else
// but a regular file. It never opens a device or waits on a FIFO, and no link leads out of `root`.
int open_regular_file(const char *root, const char *path);
// The path by which the kernel knows an open file, or null.
const char *path_of_descriptor(Arena *arena, int fd);
// Whether a uprobe on one is on the other too, as for one file in the overlays of two containers.
bool paths_share_file(const char *left, const char *right);

// A zeroed one is closed. The file is read and not mapped, so its owner may truncate it.
typedef struct {
    int fd;
    Elf *elf;
} ElfFile;

// Both are false, with errno set, unless the file is ELF (ENOEXEC) and its headers claim no more
// than it can really hold (EFBIG).
bool elf_file_open(ElfFile *file, const char *root, const char *path);
// Owns `fd` from now on, whatever the outcome.
bool elf_file_adopt(ElfFile *file, int fd);
void elf_file_close(ElfFile *file);

// The first such section, or null. By name, `header` may be null.
Elf_Scn *elf_section_named(Elf *elf, const char *name, GElf_Shdr *header);
Elf_Scn *elf_section_of_type(Elf *elf, GElf_Word type, GElf_Shdr *header);
bool elf_has_dwarf(const ElfFile *file);

typedef struct {
    uint32_t type;              // ELFCOMPRESS_*
    uint64_t header_size, size; // before the stream, and once it is inflated
} CompressedSection;

bool elf_section_is_compressed(const ElfFile *file, const GElf_Shdr *section,
                               CompressedSection *compressed);

// The length of the build id, or 0 when there is none. The bytes last until the close.
size_t elf_file_build_id(const ElfFile *file, const uint8_t **bytes);

// Finds the debug file of `file`, which is at `path` under `root`: by build id, then by debug link,
// then from the servers in DEBUGINFOD_URLS. One from another build is never taken.
bool debug_file_open(const ElfFile *file, const char *root, const char *path, ElfFile *debug);

// Leads to the file that dwz made for several debug files.
typedef struct {
    const char *path;
    const uint8_t *id;
    size_t id_length;
} SharedLink;

// False when there is none.
bool debug_file_shared_link(Arena *arena, const ElfFile *holder, SharedLink *link);
bool debug_file_open_shared(const char *root, const SharedLink *link, ElfFile *shared);

// The steps of those two searches, for a caller that cannot wait for a server.
bool debug_file_open_local(const ElfFile *file, const char *root, const char *path, ElfFile *debug);
bool debug_file_open_shared_local(const char *root, const SharedLink *link, ElfFile *shared);
bool debug_file_has_servers(void);
// A descriptor, or less than 0. `path`, unless null, gets the file's place, for the caller to free.
int debug_file_download(const uint8_t *build_id, size_t length, char **path);
bool debug_file_open_downloaded(const char *path, const uint8_t *build_id, size_t length,
                                ElfFile *debug);
