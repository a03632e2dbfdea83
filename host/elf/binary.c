// Opens programs and libraries, and maps their addresses to places in the file.
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "host/elf/binary_file.h"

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

const char *path_of_descriptor(Arena *arena, int fd) {
    char path[PATH_MAX];
    ssize_t length = readlink(arena_printf(arena, "/proc/self/fd/%d", fd), path, sizeof path);
    return length > 0 ? arena_strndup(arena, path, (size_t)length) : NULL;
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
    Binary *binary = arena_new(arena, Binary);
    GElf_Ehdr header;
    *binary = (Binary){
        .arena = arena,
        .root = root_of(arena, path),
        .path = path_of_descriptor(arena, file.fd),
        .file = file,
        .is_go = has_go_section(file.elf),
        .handle = arena_printf(arena, "/proc/self/fd/%d", file.fd),
        .has_fixed_addresses = gelf_getehdr(file.elf, &header) && header.e_type == ET_EXEC,
    };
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
    const char *unsuitability = elf_unsuitability(file.elf);
    if (unsuitability)
        *problem = arena_printf(arena, "%s is %s", path, unsuitability);
    if (binary || unsuitability) {
        elf_file_close(&file);
        return binary;
    }
    binary = new_binary(arena, file, path);
    binary->version = file_version(&status);
    table_put(arena, &binaries->by_identity, &identity, sizeof identity, binary);
    vec_push(arena, &binaries->all, binary);
    return binary;
}

const char *binary_handle(const Binary *binary) {
    return binary->handle;
}

FileVersion binary_version(const Binary *binary) {
    return binary->version;
}

const char *binary_path(const Binary *binary) {
    return binary->path;
}

bool binary_is_go(const Binary *binary) {
    return binary->is_go;
}

bool binary_starts_at(const Binary *binary, uint64_t address) {
    GElf_Ehdr header;
    return gelf_getehdr(binary->file.elf, &header) && header.e_entry == address;
}

bool binary_has_fixed_addresses(Binary *binary) {
    return binary->has_fixed_addresses;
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
        debug_file_open(&binary->file, binary->root, binary->path, &binary->debug_file);
    }
    return binary->debug_file.elf ? &binary->debug_file : NULL;
}
