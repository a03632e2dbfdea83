// Finding an ELF file's separate debug files. `root` is as in foreign_files.h.
#pragma once

#include "host/elf/elf_file.h"

#define DEBUG_FOLDER "/usr/lib/debug"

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
