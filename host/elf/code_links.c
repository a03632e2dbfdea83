// What the dynamic linker will do: the slots that it fills, and the files and names that it uses.
#include <string.h>

#include "base/text.h"
#include "host/elf/code_ranges.h"

static void read_relocations(Code *code, Elf_Scn *section, const GElf_Shdr *header) {
    Elf *elf = code->binary->file.elf;
    Arena *arena = code->binary->arena;
    const Arch *arch = arch_native();
    GElf_Shdr table = {0};
    Elf_Scn *symbols = elf_getscn(elf, header->sh_link);
    gelf_getshdr(symbols, &table);
    GElf_Rela entry;
    for (int i = 0; gelf_getrela(elf_getdata(section, NULL), i, &entry); i++) {
        uint32_t type = GELF_R_TYPE(entry.r_info);
        GElf_Sym symbol;
        DynamicLink link = {.address = (uint64_t)entry.r_addend, .is_indirect = true};
        if ((type == arch->relocations.jump_slot || type == arch->relocations.address_slot) &&
            gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(entry.r_info), &symbol))
            link = (DynamicLink){symbol.st_shndx ? NULL
                                                 : elf_strptr(elf, table.sh_link, symbol.st_name),
                                 symbol.st_value, GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC, 0};
        else if (type != arch->relocations.indirect_slot)
            continue;
        link.slot = entry.r_offset;
        table_put(arena, &code->slots, &link.slot, sizeof link.slot,
                  arena_copy(arena, &link, sizeof link));
    }
}

static void read_links(Code *code) {
    if (code->has_links)
        return;
    code->has_links = true;
    Elf *elf = code->binary->file.elf;
    Arena *arena = code->binary->arena;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
            header.sh_flags & SHF_ALLOC)
            read_relocations(code, section, &header);
    SymbolTable exported = {0};
    symbol_table_read(arena, elf, SHT_DYNSYM, &exported);
    vec_each (symbol, &exported.symbols) {
        if (!symbol->is_old_version)
            table_set(arena, &code->exports, symbol->name, symbol);
        *table_slot(arena, &code->exported, &symbol->address, sizeof symbol->address) = symbol;
    }
}

const DynamicLink *code_link_of(Code *code, const Instruction *jump) {
    Instruction stub = *jump;
    if (jump->target && !code_read_stub(code, jump->target, &stub))
        return NULL;
    if (stub.flow != FLOW_JUMP || !stub.reference)
        return NULL;
    read_links(code);
    return table_find(&code->slots, &stub.reference, sizeof stub.reference);
}

bool binary_address_slot(Binary *binary, uint64_t address, uint64_t *slot) {
    Code *code = binary_code(binary);
    read_links(code);
    table_each (entry, &code->slots) {
        const DynamicLink *link = entry->value;
        if (link->address == address && !code_is_executable(code, address)) {
            *slot = link->slot;
            return true;
        }
    }
    return false;
}

bool code_export(Code *code, const char *name, DynamicLink *link) {
    read_links(code);
    const ElfSymbol *symbol = table_get(&code->exports, name);
    if (symbol)
        *link = (DynamicLink){NULL, symbol->address, symbol->type == STT_GNU_IFUNC, 0};
    return symbol != NULL;
}

bool code_is_exported(Code *code, uint64_t address) {
    read_links(code);
    return table_find(&code->exported, &address, sizeof address) != NULL;
}

static Strings dynamic_strings(const Binary *binary, int64_t tag) {
    Strings found = {0};
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(elf_section_of_type(binary->file.elf, SHT_DYNAMIC, &header), NULL);
    GElf_Dyn entry;
    for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
        const char *text = entry.d_tag == tag
                               ? elf_strptr(binary->file.elf, header.sh_link, entry.d_un.d_val)
                               : NULL;
        if (text)
            vec_push(binary->arena, &found, text);
    }
    return found;
}

// The folders that the file itself names, with a slash after each.
static Strings own_folders(const Binary *binary) {
    static const char ORIGIN[] = "$ORIGIN";
    Strings lists = dynamic_strings(binary, DT_RUNPATH), folders = {0};
    lists = lists.count ? lists : dynamic_strings(binary, DT_RPATH);
    const char *slash = binary->info.path ? strrchr(binary->info.path, '/') : NULL;
    for (char *rest = lists.count && slash ? arena_strdup(binary->arena, *lists.items) : NULL;
         rest;) {
        const char *folder = strsep(&rest, ":");
        bool is_relative = starts_with(folder, ORIGIN);
        vec_push(binary->arena, &folders,
                 arena_printf(binary->arena, "%.*s%s/",
                              is_relative ? (int)(slash - binary->info.path) : 0, binary->info.path,
                              folder + (is_relative ? strlen(ORIGIN) : 0)));
    }
    return folders;
}

static Binary *open_library(Binaries *binaries, const char *name, int pid) {
    Strings paths = binaries_locate(binaries, name, pid);
    return paths.count ? binary_open(binaries, *paths.items, &(const char *){NULL}) : NULL;
}

// What a running process has mapped needs no search.
const Libraries *code_libraries(Code *code, Binaries *binaries, int pid) {
    if (code->has_libraries)
        return &code->libraries;
    code->has_libraries = true;
    Arena *arena = code->binary->arena;
    Strings names = dynamic_strings(code->binary, DT_NEEDED), folders = own_folders(code->binary);
    vec_each (name, &names) {
        Binary *library = pid ? open_library(binaries, *name, pid) : NULL;
        vec_each (folder, &folders)
            if (!library)
                library = open_library(binaries, arena_printf(arena, "%s%s", *folder, *name), pid);
        library = library ? library : open_library(binaries, *name, pid);
        if (library)
            vec_push(arena, &code->libraries, library);
    }
    return &code->libraries;
}
