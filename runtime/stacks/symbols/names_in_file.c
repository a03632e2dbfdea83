#include "runtime/stacks/symbols/names_in_file.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    uintptr_t in_memory;
    uint64_t in_file, size;
} StringTable;

static StringTable strings_of(Elf *elf, GElf_Word symbols_type) {
    GElf_Shdr symbols, strings;
    if (!elf_section_of_type(elf, symbols_type, &symbols) ||
        !gelf_getshdr(elf_getscn(elf, symbols.sh_link), &strings))
        return (StringTable){0};
    const char *first = elf_strptr(elf, symbols.sh_link, 0);
    return (StringTable){(uintptr_t)first, strings.sh_offset, first ? strings.sh_size : 0};
}

// UINT64_MAX if it is in neither table.
static uint64_t offset_of(const char *name, const StringTable tables[2]) {
    for (const StringTable *table = tables; table < tables + 2; table++)
        if ((uintptr_t)name - table->in_memory < table->size)
            return table->in_file + ((uintptr_t)name - table->in_memory);
    return UINT64_MAX;
}

void names_in_file_take(NamesInFile *names, Elf *elf, NameIndex *index) {
    const StringTable tables[] = {strings_of(elf, SHT_DYNSYM), strings_of(elf, SHT_SYMTAB)};
    names->items = must_realloc(NULL, index->count * sizeof(RangeInFile));
    NameIndex rest = {0};
    uint64_t reach = 0;
    vec_each (range, index) {
        const NamedRange *next = range == &vec_last(index) ? NULL : range + 1;
        // A search never gets past the later of two names for one range.
        if (next && next->start == range->start && next->end == range->end)
            continue;
        uint64_t offset = offset_of(range->name, tables);
        if (reach <= range->start && (!next || range->end <= next->start) &&
            range->end <= UINT32_MAX && offset <= UINT32_MAX)
            names->items[names->count++] = (RangeInFile){
                (uint32_t)range->start, (uint32_t)(range->end - range->start), (uint32_t)offset};
        else
            name_index_add(&rest, range->start, range->end - range->start, range->name,
                           range->obscurity);
        reach = range->reach;
    }
    names->items = must_realloc(names->items, names->count * sizeof(RangeInFile));
    name_index_free(index);
    *index = rest;
    name_index_sort(index);
}

void names_in_file_free(NamesInFile *names) {
    free(names->items);
    text_free(&names->name);
}

const char *names_in_file_find(NamesInFile *names, MappedFile *file, uint64_t address,
                               uint64_t *start) {
    size_t below = vec_bisect(each, names, each->start <= address);
    const RangeInFile *range = below ? &names->items[below - 1] : NULL;
    ElfFile elf;
    if (!range || address - range->start >= range->size || !mapped_file_open_elf(file, &elf))
        return NULL;
    Text *name = &names->name;
    name->length = 0;
    char piece[512];
    ssize_t got = 0;
    size_t length = 0;
    do {
        got = pread(elf.fd, piece, sizeof piece, (off_t)(range->name_offset + name->length));
        length = got > 0 ? strnlen(piece, (size_t)got) : 0;
        text_append(name, piece, length);
    } while (length == sizeof piece && name->length < LONGEST_SYMBOL_NAME);
    elf_file_close(&elf);
    *start = range->start;
    return got > 0 && name->length ? name->bytes : NULL;
}
