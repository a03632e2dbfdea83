// A whole ELF file: the inlined functions and lines of its code, and the symbols embedded in it.
#include <string.h>

#include "host/elf/debug_file.h"
#include "host/elf/embedded_symbols.h"
#include "host/elf/source/dwarf_source.h"
#include "tests/fuzz/fuzz.h"

enum { ADDRESSES = 128, INFLATABLE = 16 << 20 };

static void look_up(DwarfSource *source, uint64_t address) {
    Arena arena = {0};
    SourcePlaces places = dwarf_source_find(source, NULL, address, &arena);
    vec_each (place, &places) {
        EXPECT(place == &vec_last(&places) ? !place->function : strlen(place->function) > 0);
        EXPECT(!place->source == !place->line);
    }
    arena_free(&arena);
}

void fuzz_source(const char *bytes, size_t size) {
    ElfFile file, embedded;
    if (!elf_file_adopt(&file, file_holding(bytes, size)))
        return;
    embedded_symbols_open(&file, &embedded);
    elf_file_close(&embedded);
    Arena arena = {0};
    debug_file_shared_link(&arena, &file, &(SharedLink){0});
    arena_free(&arena);
    GElf_Shdr code = {0};
    elf_section_named(file.elf, ".text", &code);
    Effort effort = {INFLATABLE, .deadline = NEVER};
    DwarfSource *source = dwarf_source_open(&file, &(ElfFile){0}, NULL, &effort);
    for (uint64_t i = 0; i < ADDRESSES; i++) {
        look_up(source, code.sh_addr + i);
        if (i == ADDRESSES / 2)
            dwarf_source_forget(source);
    }
    dwarf_source_close(source);
}
