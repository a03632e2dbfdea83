#include "runtime/stacks/symbols/elf_symbols.h"

#include <stdlib.h>
#include <string.h>

#include "base/table.h"
#include "host/elf/embedded_symbols.h"
#include "host/elf/go_table.h"
#include "host/elf/symbol_table.h"
#include "runtime/stacks/symbols/names_in_file.h"
#include "runtime/stacks/symbols/plt.h"

// The largest browsers and compilers stay well below these.
enum {
    MAX_TABLE_BYTES = 1 << 30,
    MAX_NAME_BYTES = 512 << 20,
    MAX_SEGMENTS = 256,
};
enum { FEW_SYMBOLS = 500 };

struct ElfSymbols {
    Arena arena;
    VEC(GElf_Phdr) segments; // those that are loaded
    NameIndex names;
    NamesInFile names_in_file; // most of them, if memory is to be saved
    GoTable *go;               // or null
    size_t name_bytes;
    bool awaits_download;
    FileSource *dwarf;
    Table sources; // an address as linked, to its SourcePlaces
    size_t source_bytes;
};

bool elf_has_modest_tables(Elf *elf) {
    uint64_t room = MAX_TABLE_BYTES;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header))
            return false;
        if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM &&
            header.sh_type != SHT_STRTAB && header.sh_type != SHT_GNU_versym &&
            header.sh_type != SHT_NOTE)
            continue;
        if (header.sh_size > room || (header.sh_flags & SHF_COMPRESSED))
            return false;
        room -= header.sh_size;
    }
    return true;
}

// The names last only while `scratch` and `elf` do.
static void add_table(ElfSymbols *symbols, Arena *scratch, Elf *elf, GElf_Word type) {
    SymbolTable table = {0};
    symbol_table_read(scratch, elf, type, &table);
    size_t bytes = 0;
    vec_each (symbol, &table.symbols) {
        // With no size, a function's name is sure only of its first byte; and a label's, of none.
        uint64_t size = symbol->size ? symbol->size : symbol->type == STT_FUNC;
        if (!size || bytes > MAX_NAME_BYTES / 2)
            continue;
        size_t length = strnlen(symbol->name, LONGEST_SYMBOL_NAME);
        bytes += length + 1;
        name_index_add(&symbols->names, symbol->address, size,
                       symbol->name[length] ? arena_strndup(scratch, symbol->name, length)
                                            : symbol->name,
                       symbol_obscurity(symbol));
    }
}

static bool download(ElfSymbols *symbols, Downloads *downloads, const ElfFile *elf,
                     ElfFile *debug) {
    const uint8_t *build_id = NULL;
    size_t length = elf_file_build_id(elf, &build_id);
    DownloadStatus status = downloads_fetch(downloads, build_id, length, debug);
    symbols->awaits_download = status == DOWNLOAD_PENDING;
    return status == DOWNLOAD_FOUND;
}

static void add_names(ElfSymbols *symbols, MappedFile *file, const ElfFile *elf,
                      Downloads *downloads, bool saves_memory) {
    Arena scratch = {0};
    add_table(symbols, &scratch, elf->elf, SHT_DYNSYM);
    GElf_Shdr header;
    ElfFile debug = {0};
    bool has_debug = false;
    if (elf_section_of_type(elf->elf, SHT_SYMTAB, &header)) {
        add_table(symbols, &scratch, elf->elf, SHT_SYMTAB);
    } else {
        has_debug = mapped_file_open_debug(file, elf, &debug) ||
                    download(symbols, downloads, elf, &debug) || embedded_symbols_open(elf, &debug);
        if (has_debug && elf_has_modest_tables(debug.elf))
            add_table(symbols, &scratch, debug.elf, SHT_SYMTAB);
    }
    plt_add_stubs(&scratch, elf->elf, &symbols->names);
    name_index_sort(&symbols->names);
    if (saves_memory && symbols->names.count > FEW_SYMBOLS)
        names_in_file_take(&symbols->names_in_file, elf->elf, &symbols->names);
    vec_each (range, &symbols->names) {
        range->name = arena_strdup(&symbols->arena, range->name);
        symbols->name_bytes += strlen(range->name) + 1;
    }
    if (has_debug)
        elf_file_close(&debug);
    arena_free(&scratch);
}

ElfSymbols *elf_symbols_read(MappedFile *file, Downloads *downloads, Sources *sources,
                             bool saves_memory) {
    ElfFile elf;
    if (!mapped_file_open_elf(file, &elf))
        return NULL;
    ElfSymbols *symbols = memset(must_realloc(NULL, sizeof *symbols), 0, sizeof *symbols);
    GElf_Phdr segment;
    for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(elf.elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            vec_push(&symbols->arena, &symbols->segments, segment);
    symbols->go = go_table_open(&elf);
    if (elf_has_modest_tables(elf.elf))
        add_names(symbols, file, &elf, downloads, saves_memory);
    // A file that has its names is not worth a download.
    symbols->dwarf =
        file_source_new(sources, !elf_section_of_type(elf.elf, SHT_SYMTAB, &(GElf_Shdr){0}));
    elf_file_close(&elf);
    return symbols;
}

bool elf_symbols_await_download(const ElfSymbols *symbols) {
    return symbols->awaits_download || file_source_awaits_download(symbols->dwarf);
}

void elf_symbols_free(ElfSymbols *symbols) {
    if (!symbols)
        return;
    file_source_free(symbols->dwarf);
    name_index_free(&symbols->names);
    names_in_file_free(&symbols->names_in_file);
    go_table_close(symbols->go);
    arena_free(&symbols->arena);
    free(symbols);
}

size_t elf_symbols_memory(const ElfSymbols *symbols) {
    return symbols->name_bytes + symbols->names.capacity * sizeof(NamedRange) +
           symbols->names_in_file.count * sizeof(RangeInFile) +
           (symbols->go ? go_table_memory(symbols->go) : 0) + file_source_memory(symbols->dwarf) +
           symbols->source_bytes + symbols->sources.capacity * sizeof(TableEntry);
}

// The code segment that has any of `size` bytes at that offset in the file.
static const GElf_Phdr *code_segment(const ElfSymbols *symbols, uint64_t offset, uint64_t size) {
    vec_each (segment, &symbols->segments)
        if ((segment->p_flags & PF_X) && segment->p_offset < offset + size &&
            offset < segment->p_offset + segment->p_filesz)
            return segment;
    return NULL;
}

static bool is_in_data(const ElfSymbols *symbols, uint64_t address) {
    vec_each (segment, &symbols->segments)
        if (!(segment->p_flags & PF_X) && address - segment->p_vaddr < segment->p_memsz)
            return true;
    return false;
}

ElfPlace elf_symbols_find(ElfSymbols *symbols, const Mapping *code, uint64_t address) {
    uint64_t offset = address - code->start + code->offset;
    // A file is first mapped whole, and that counts as code if its first segment is.
    bool is_code =
        code->start <= address && address < code->end && code_segment(symbols, offset, 1);
    const GElf_Phdr *segment = is_code
                                   ? code_segment(symbols, offset, 1)
                                   : code_segment(symbols, code->offset, code->end - code->start);
    if (!segment)
        return (ElfPlace){0};
    // A file's segments keep their distances, wherever it is loaded.
    uint64_t as_linked = offset - segment->p_offset + segment->p_vaddr;
    GoFunction function;
    if (symbols->go && go_function_at(symbols->go, as_linked, &function))
        return (ElfPlace){go_shown_name(symbols->go, function.name), as_linked - function.entry};
    if (!is_code && !is_in_data(symbols, as_linked))
        return (ElfPlace){0};
    const NamedRange *range = name_index_innermost(&symbols->names, as_linked);
    if (range)
        return (ElfPlace){range->name, as_linked - range->start};
    uint64_t start = 0;
    const char *name = names_in_file_find(&symbols->names_in_file, code->file, as_linked, &start);
    return name ? (ElfPlace){name, as_linked - start} : (ElfPlace){0};
}

// The strings must last as long as `symbols`.
static SourcePlaces read_source(ElfSymbols *symbols, MappedFile *file, uint64_t as_linked,
                                Arena *scratch) {
    GoFunction function;
    if (symbols->go && go_function_at(symbols->go, as_linked, &function))
        return go_source(symbols->go, as_linked, scratch);
    return file_source_find(symbols->dwarf, file, as_linked, scratch);
}

SourcePlaces elf_symbols_source(ElfSymbols *symbols, const Mapping *code, uint64_t address) {
    uint64_t offset = address - code->start + code->offset;
    const GElf_Phdr *segment = code_segment(symbols, offset, 1);
    if (!segment)
        return (SourcePlaces){0};
    uint64_t as_linked = offset - segment->p_offset + segment->p_vaddr;
    const SourcePlaces *known = table_find(&symbols->sources, &as_linked, sizeof as_linked);
    if (known)
        return *known;
    Arena scratch = {0}, *arena = &symbols->arena;
    SourcePlaces places = read_source(symbols, code->file, as_linked, &scratch);
    if (places.count) {
        size_t size = places.count * sizeof(SourcePlace);
        places = (SourcePlaces){arena_copy(arena, places.items, size), places.count, places.count};
        table_put(arena, &symbols->sources, &as_linked, sizeof as_linked,
                  arena_dup(arena, &places));
        symbols->source_bytes += size + sizeof places + sizeof as_linked;
    }
    arena_free(&scratch);
    return places;
}
