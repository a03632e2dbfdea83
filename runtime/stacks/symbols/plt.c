// The order of the stubs need not be that of the relocations, so each stub's jump is decoded to the
// slot that it goes through, and the slot's relocation gives the name.
#include "runtime/stacks/symbols/plt.h"

#include <string.h>

#include "base/table.h"
#include "base/text.h"
#include "host/arch/arch.h"
#include "host/elf/symbol_table.h"

enum { LARGEST_SECTION = 64 << 20, MAX_NAME_BYTES = 16 << 20, USUAL_STUB_SIZE = 16 };

typedef struct {
    uint64_t start, size, slot;
} Stub;

static Elf_Data *read_section(Elf_Scn *section, GElf_Shdr *header) {
    bool is_sane = section && gelf_getshdr(section, header) && header->sh_size <= LARGEST_SECTION;
    Elf_Data *data = is_sane ? elf_getdata(section, NULL) : NULL;
    return data && data->d_buf ? data : NULL;
}

static void find_stubs(Arena *scratch, Elf_Scn *section, Table *by_slot) {
    GElf_Shdr header;
    const Elf_Data *data = read_section(section, &header);
    if (!data)
        return;
    // Where instructions are aligned, stubs of any length can be looked for at each.
    const Arch *arch = arch_native();
    uint64_t step = arch->instruction_alignment > 1            ? arch->instruction_alignment
                    : header.sh_entsize == USUAL_STUB_SIZE / 2 ? header.sh_entsize
                                                               : USUAL_STUB_SIZE;
    for (size_t at = 0, size = 0; at + step <= data->d_size; at += size) {
        Instruction jump;
        uint64_t start = header.sh_addr + at;
        size = step;
        if (!arch->read_stub((const uint8_t *)data->d_buf + at, data->d_size - at, start, &jump))
            continue;
        size = round_up(jump.end - start, step);
        Stub *kept = arena_make(scratch, Stub, start, size, jump.reference);
        *table_slot(scratch, by_slot, &kept->slot, sizeof kept->slot) = kept;
    }
}

static void name_stubs(Arena *arena, Elf *elf, Elf_Scn *section, const Table *by_slot,
                       NameIndex *names, size_t *name_bytes) {
    GElf_Shdr header, symbols_header;
    Elf_Data *relocations = read_section(section, &header);
    Elf_Data *symbols =
        relocations ? read_section(elf_getscn(elf, header.sh_link), &symbols_header) : NULL;
    if (!symbols)
        return;
    GElf_Rela relocation;
    for (int i = 0; *name_bytes < MAX_NAME_BYTES && gelf_getrela(relocations, i, &relocation);
         i++) {
        const Stub *stub = table_find(by_slot, &relocation.r_offset, sizeof relocation.r_offset);
        GElf_Sym symbol;
        if (!stub || !gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
            continue;
        const char *name = elf_strptr(elf, symbols_header.sh_link, symbol.st_name);
        if (!name || !*name)
            continue;
        name = arena_printf(arena, "%s" PLT_SUFFIX, name);
        *name_bytes += strlen(name);
        name_index_add(names, stub->start, stub->size, name, 0);
    }
}

void plt_add_stubs(Arena *arena, Elf *elf, NameIndex *names) {
    static const char *const stubs[] = {".plt", ".plt.sec", ".plt.got"};
    static const char *const relocations[] = {".rela.plt", ".rela.dyn"};
    GElf_Ehdr file_header;
    if (!gelf_getehdr(elf, &file_header) || file_header.e_machine != arch_native()->elf_machine)
        return;
    Arena scratch = {0};
    Table by_slot = {0};
    GElf_Shdr header;
    size_t name_bytes = 0;
    for (size_t i = 0; i < COUNT_OF(stubs); i++)
        find_stubs(&scratch, elf_section_named(elf, stubs[i], &header), &by_slot);
    for (size_t i = 0; by_slot.count && i < COUNT_OF(relocations); i++)
        name_stubs(arena, elf, elf_section_named(elf, relocations[i], &header), &by_slot, names,
                   &name_bytes);
    arena_free(&scratch);
}
