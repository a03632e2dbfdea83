#include "host/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

// A sparse file can claim any size at no cost to its owner, and libelf reads a section whole. So a
// file is believed up to this size, or this many times what it takes on a disk that may compress.
enum { ALWAYS_BELIEVED = 256 << 20, BEST_COMPRESSION = 16 };

uint64_t believable_size(int fd) {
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
