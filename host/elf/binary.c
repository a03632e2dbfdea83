// Opens programs and libraries, and maps their addresses to places in the file.
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "host/elf/binary_file.h"
#include "host/elf/debug_file.h"

const char *elf_unsuitability(Elf *elf) {
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header))
        return "a damaged ELF file";
    if (header.e_ident[EI_CLASS] != ELFCLASS64)
        return "a 32-bit ELF file, and useq probes only 64-bit ones";
    if (header.e_machine != arch_native()->elf_machine || header.e_ident[EI_DATA] != ELFDATA2LSB)
        return "built for another processor";
    if (header.e_type != ET_EXEC && header.e_type != ET_DYN)
        return "an ELF file, but neither a program nor a shared library";
    return NULL;
}

// A file that is reached through /proc/PID has its debug files under that process's root.
static const char *root_of(Arena *arena, const char *path) {
    if (!starts_with(path, "/proc/"))
        return NULL;
    const char *pid = path + strlen("/proc/");
    size_t digits = strspn(pid, "0123456789");
    return digits ? arena_printf(arena, "/proc/%.*s/root", (int)digits, pid) : NULL;
}

static bool has_go_section(Elf *elf) {
    return elf_section_named(elf, ".go.buildinfo", NULL) ||
           elf_section_named(elf, ".gopclntab", NULL) ||
           elf_section_named(elf, ".note.go.buildid", NULL);
}

static Binary *new_binary(Arena *arena, ElfFile file, const char *path) {
    GElf_Ehdr header = {0};
    gelf_getehdr(file.elf, &header);
    Binary *binary = arena_make(arena, Binary, arena, root_of(arena, path), .file = file);
    binary->info = (BinaryInfo){.path = path_of_descriptor(arena, file.fd),
                                .handle = arena_printf(arena, "/proc/self/fd/%d", file.fd),
                                .entry = header.e_entry,
                                .has_fixed_addresses = header.e_type == ET_EXEC,
                                .is_go = has_go_section(file.elf)};
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file.elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            vec_push(arena, &binary->segments, segment);
    return binary;
}

static const char *describe_failure(Arena *arena, const char *path, int error) {
    if (error == ENOEXEC)
        return arena_printf(arena, "%s is not an ELF file; for a script, probe its interpreter",
                            path);
    if (error == EFBIG)
        return arena_printf(arena, "%s is damaged: its headers claim far more than it holds", path);
    if (error == EINVAL || error == EISDIR)
        return arena_printf(arena, "%s is not a regular file", path);
    return arena_printf(arena, "cannot read %s: %s", path, strerror(error));
}

Binary *binary_open(Binaries *binaries, const char *path, const char **problem) {
    Arena *arena = binaries->arena;
    ElfFile file;
    struct stat status;
    *problem = NULL;
    if (!elf_file_open(&file, NULL, path) || fstat(file.fd, &status) != 0) {
        *problem = describe_failure(arena, path, errno);
        elf_file_close(&file);
        return NULL;
    }
    FileIdentity identity = {status.st_dev, status.st_ino};
    Binary *binary = table_find(&binaries->by_identity, &identity, sizeof identity);
    // Containers of one image share its files, and a second probe there would count calls twice.
    vec_each (known, &binaries->all)
        if (!binary && file_is_at(&status, (*known)->info.version) &&
            paths_share_file(path, (*known)->info.handle))
            binary = *known;
    const char *unsuitability = elf_unsuitability(file.elf);
    if (unsuitability)
        *problem = arena_printf(arena, "%s is %s", path, unsuitability);
    if (binary || unsuitability) {
        elf_file_close(&file);
        return binary;
    }
    binary = new_binary(arena, file, path);
    binary->info.version = file_version(&status);
    table_put(arena, &binaries->by_identity, &identity, sizeof identity, binary);
    vec_push(arena, &binaries->all, binary);
    return binary;
}

const BinaryInfo *binary_info(const Binary *binary) {
    return &binary->info;
}

bool binary_file_offset(Binary *binary, uint64_t address, uint64_t *file_offset) {
    const GElf_Phdr *segment =
        vec_find(each, &binary->segments,
                 address >= each->p_vaddr && address - each->p_vaddr < each->p_filesz);
    if (segment)
        *file_offset = address - segment->p_vaddr + segment->p_offset;
    return segment != NULL;
}

const ElfFile *binary_debug_file(Binary *binary) {
    if (!binary->has_looked_for_debug_file) {
        binary->has_looked_for_debug_file = true;
        debug_file_open(&binary->file, binary->root, binary->info.path, &binary->debug_file);
    }
    return binary->debug_file.elf ? &binary->debug_file : NULL;
}
