// Opening ELF files that belong to other people. `root` is as in foreign_files.h.
#pragma once

#include <gelf.h>

#include "host/proc/foreign_files.h"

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

// The most that a file is believed to hold, from what it takes on its disk.
uint64_t believable_size(int fd);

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
