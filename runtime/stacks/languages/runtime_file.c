#include "runtime/stacks/languages/runtime_file.h"

#include <string.h>
#include <unistd.h>

#include "base/file_version.h"
#include "base/text.h"
#include "runtime/stacks/symbols/elf_symbols.h"

enum { MAX_SEGMENTS = 256 };

static const Language *const languages[] = {&python_language, &hotspot_language, &v8_language};

bool runtime_file_is_likely(const char *name) {
    for (size_t i = 0; i < COUNT_OF(languages); i++)
        for (const char *const *pattern = languages[i]->file_names; *pattern; pattern++)
            if (wildcard_match(*pattern, name))
                return true;
    return false;
}

static bool read_as_linked(void *source, uint64_t address, void *bytes, size_t size) {
    const ElfFile *file = source;
    GElf_Phdr segment;
    for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && address + size > segment.p_vaddr &&
            address < segment.p_vaddr + segment.p_filesz)
            return pread(file->fd, bytes, size,
                         (off_t)(address - segment.p_vaddr + segment.p_offset)) == (ssize_t)size;
    return false;
}

static const Language *language_of(const SymbolTable *table) {
    vec_each (symbol, &table->symbols)
        for (size_t i = 0; i < COUNT_OF(languages); i++)
            if (equal(symbol->name, languages[i]->symbol))
                return languages[i];
    return NULL;
}

static void find_code(KnownRuntime *runtime, Elf *elf) {
    GElf_Phdr segment;
    for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
            continue;
        if (!runtime->code.end) {
            runtime->code.start = segment.p_vaddr;
            runtime->code_offset = segment.p_offset;
        }
        runtime->code.end = segment.p_vaddr + segment.p_memsz;
    }
}

static KnownRuntime *describe(Arena *arena, Arena *scratch, ElfFile *elf) {
    // Only a static program needs its full table searched.
    SymbolTable table = {0};
    symbol_table_read(scratch, elf->elf, SHT_DYNSYM, &table);
    if (!table.symbols.count || language_of(&table))
        symbol_table_read(scratch, elf->elf, SHT_SYMTAB, &table);
    KnownRuntime runtime = {.language = language_of(&table)};
    if (!runtime.language)
        return NULL;
    RuntimeFile file = {.arena = arena};
    vec_each (symbol, &table.symbols)
        table_set(scratch, &file.symbols, symbol->name, symbol);
    memory_open(&file.memory, read_as_linked, elf);
    runtime.state = runtime.language->describe(&file);
    runtime.problem = file.problem;
    find_code(&runtime, elf->elf);
    fstat(elf->fd, &runtime.status);
    return arena_copy(arena, &runtime, sizeof runtime);
}

static bool is_of_file(const KnownRuntime *runtime, int fd) {
    struct stat status;
    return runtime && fstat(fd, &status) == 0 && status.st_dev == runtime->status.st_dev &&
           status.st_ino == runtime->status.st_ino &&
           file_is_at(&status, file_version(&runtime->status));
}

static KnownRuntime *read_and_close(Arena *arena, ElfFile *elf, KnownRuntime *early) {
    Arena scratch = {0};
    KnownRuntime *runtime = is_of_file(early, elf->fd)        ? early
                            : elf_has_modest_tables(elf->elf) ? describe(arena, &scratch, elf)
                                                              : NULL;
    arena_free(&scratch);
    elf_file_close(elf);
    return runtime;
}

KnownRuntime *runtime_file_read(Arena *arena, MappedFile *file, KnownRuntime *early) {
    ElfFile elf;
    return mapped_file_open_elf(file, &elf) ? read_and_close(arena, &elf, early) : NULL;
}

KnownRuntime *runtime_file_read_early(Arena *arena, const char *path) {
    ElfFile elf;
    return runtime_file_is_likely(basename(path)) && elf_file_open(&elf, NULL, path)
               ? read_and_close(arena, &elf, NULL)
               : NULL;
}

bool runtime_file_bias(const KnownRuntime *runtime, const Mapping *mapping, uint64_t *bias) {
    uint64_t within = runtime->code_offset - mapping->offset;
    *bias = mapping->start + within - runtime->code.start;
    return within < mapping->end - mapping->start;
}
