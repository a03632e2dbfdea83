#include "host/elf/source/dwarf_file.h"

#include "base/text.h"

// Ten times the most that a compiler writes for one unit. libdw allocates for each one that it
// meets.
enum { MAX_ABBREVIATION_BYTES = 256 << 10, MAX_UNITS = 1 << 20 };

static const char *const section_names[DEBUG_SECTIONS] = {
    [DEBUG_INFO] = "info",         [DEBUG_ABBREV] = "abbrev",
    [DEBUG_STR] = "str",           [DEBUG_STR_OFFSETS] = "str_offsets",
    [DEBUG_LINE] = "line",         [DEBUG_LINE_STR] = "line_str",
    [DEBUG_ADDR] = "addr",         [DEBUG_RANGES] = "ranges",
    [DEBUG_RNGLISTS] = "rnglists", [DEBUG_ARANGES] = "aranges",
    [DEBUG_CU_INDEX] = "cu_index"};

void dwarf_file_adopt(DwarfFile *file, ElfFile *elf, const char *suffix, Effort *effort) {
    *file = (DwarfFile){.elf = *elf};
    *elf = (ElfFile){0};
    struct stat status;
    if (fstat(file->elf.fd, &status) != 0)
        return;
    file->version = file_version(&status);
    for (DebugSection i = 0; i < DEBUG_SECTIONS; i++) {
        const char *name =
            arena_printf(&file->arena, "%s%s", section_names[i], i == DEBUG_CU_INDEX ? "" : suffix);
        if (section_reader_open(&file->arena, &file->elf, name, &file->readers[i]))
            file->sections.of[i] = paged_section_map(&file->arena, &file->readers[i], effort);
    }
}

void dwarf_file_close(DwarfFile *file) {
    arena_free(&file->arena);
    elf_file_close(&file->elf);
    *file = (DwarfFile){0};
}

size_t dwarf_file_memory(const DwarfFile *file) {
    size_t memory = arena_size(&file->arena);
    for (DebugSection i = 0; i < DEBUG_SECTIONS; i++)
        memory += section_reader_memory(&file->readers[i]);
    return memory;
}

uint64_t dwarf_file_compressed_size(const DwarfFile *file) {
    uint64_t size = 0;
    for (DebugSection i = 0; i < DEBUG_SECTIONS; i++)
        size += file->readers[i].inflater ? file->sections.of[i].left : 0;
    return size;
}

bool dwarf_file_has_changed(const DwarfFile *file) {
    struct stat status;
    return file->elf.elf &&
           (fstat(file->elf.fd, &status) != 0 || !file_is_at(&status, file->version));
}

bool dwarf_file_find_unit(DwarfFile *file, uint64_t offset, uint64_t *start) {
    UnitHeader header = {.end = file->unit_ends.count ? vec_last(&file->unit_ends) : 0};
    while (header.end <= offset) {
        if (file->unit_ends.count == MAX_UNITS ||
            !unit_header_read(&file->sections, header.end, &header))
            return false;
        vec_push(&file->arena, &file->unit_ends, header.end);
    }
    size_t earlier = vec_bisect(end, &file->unit_ends, *end <= offset);
    *start = earlier ? file->unit_ends.items[earlier - 1] : 0;
    return true;
}

bool unit_header_read(const DebugSections *sections, uint64_t start, UnitHeader *header) {
    ByteCursor all = sections->of[DEBUG_INFO], rest = cursor_after(all, start);
    *header = (UnitHeader){.start = start, .type = DW_UT_compile};
    ByteCursor unit = cursor_take_table(&rest, &header->offset_size);
    header->version = (uint16_t)cursor_number(&unit, 2);
    if (header->version >= 5) {
        header->type = (uint8_t)cursor_number(&unit, 1);
        header->address_size = (uint8_t)cursor_number(&unit, 1);
    }
    header->abbreviations = cursor_number(&unit, header->offset_size);
    if (header->version < 5)
        header->address_size = (uint8_t)cursor_number(&unit, 1);
    if (header->type == DW_UT_skeleton || header->type == DW_UT_split_compile)
        header->split_id = cursor_number(&unit, 8);
    header->end = all.left - rest.left;
    header->first_entry = header->end - unit.left;
    return unit.at != NULL;
}

// An ELF file that has each section by name. Their contents are set once libelf has opened it.
typedef struct {
    Elf64_Ehdr header;
    Elf64_Shdr sections[2 + DEBUG_SECTIONS];
    char names[DEBUG_SECTIONS * sizeof ".debug_str_offsets"];
} EmptyElf;

enum { NAMES_SECTION = 1, FIRST_DEBUG_SECTION };

static EmptyElf *empty_elf(Arena *arena) {
    EmptyElf *elf = arena_new(arena, EmptyElf);
    elf->header =
        (Elf64_Ehdr){{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                     .e_type = ET_DYN,
                     .e_version = EV_CURRENT,
                     .e_shoff = offsetof(EmptyElf, sections),
                     .e_ehsize = sizeof(Elf64_Ehdr),
                     .e_shentsize = sizeof(Elf64_Shdr),
                     .e_shnum = COUNT_OF(elf->sections),
                     .e_shstrndx = NAMES_SECTION};
    elf->sections[NAMES_SECTION] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                                .sh_offset = offsetof(EmptyElf, names),
                                                .sh_size = sizeof elf->names};
    char *name = elf->names + 1;
    for (DebugSection i = 0; i < DEBUG_SECTIONS; i++) {
        elf->sections[FIRST_DEBUG_SECTION + i] =
            (Elf64_Shdr){(Elf64_Word)(name - elf->names), SHT_PROGBITS, .sh_size = 1};
        name = stpcpy(stpcpy(name, ".debug_"), section_names[i]) + 1;
    }
    return elf;
}

static void close_elf(void *elf) {
    elf_end(elf);
}

static void close_dwarf(void *dwarf) {
    dwarf_end(dwarf);
}

static Dwarf *open_sections(Arena *arena, const DebugSections *sections) {
    Elf *elf = elf_memory((char *)empty_elf(arena), sizeof(EmptyElf));
    arena_on_free(arena, close_elf, elf);
    for (DebugSection i = 0; i < DEBUG_SECTIONS; i++) {
        Elf_Data *data = elf_getdata(elf_getscn(elf, FIRST_DEBUG_SECTION + i), NULL);
        if (!data)
            return NULL;
        data->d_buf = (void *)sections->of[i].at;
        data->d_size = sections->of[i].left;
    }
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    arena_on_free(arena, close_dwarf, dwarf);
    return dwarf;
}

bool unit_open(Arena *arena, const DebugSections *sections, uint64_t start, OpenUnit *unit) {
    *unit = (OpenUnit){0};
    const UnitHeader *header = &unit->header;
    if (!unit_header_read(sections, start, &unit->header) || header->first_entry == header->end)
        return false;
    DebugSections shown = *sections;
    ByteCursor *info = &shown.of[DEBUG_INFO], *abbreviations = &shown.of[DEBUG_ABBREV];
    *info = (ByteCursor){info->at + start, header->end - start};
    unit->end = info->at + info->left;
    if (cursor_after(*abbreviations, header->abbreviations).left > MAX_ABBREVIATION_BYTES)
        abbreviations->left = header->abbreviations + MAX_ABBREVIATION_BYTES;
    shown.of[DEBUG_CU_INDEX] = (ByteCursor){0};
    unit->dwarf = open_sections(arena, &shown);
    return dwarf_offdie(unit->dwarf, header->first_entry - start, &unit->root) != NULL;
}

uint64_t entry_number(Dwarf_Die *entry, unsigned attribute, uint64_t otherwise) {
    Dwarf_Attribute found;
    Dwarf_Word number = 0;
    return dwarf_formudata(dwarf_attr(entry, attribute, &found), &number) == 0 ? number : otherwise;
}

uint64_t unit_raw_offset(const OpenUnit *unit, const Dwarf_Attribute *attribute) {
    const UnitHeader *header = &unit->header;
    unsigned form = attribute->form;
    size_t size = form == DW_FORM_ref_sup4                           ? 4
                  : form == DW_FORM_ref_sup8                         ? 8
                  : form == DW_FORM_ref_addr && header->version == 2 ? header->address_size
                                                                     : header->offset_size;
    return cursor_number_at((ByteCursor){attribute->valp, (uint64_t)(unit->end - attribute->valp)},
                            0, size);
}

const char *unit_string(const OpenUnit *unit, const DebugSections *shared, Dwarf_Die *entry,
                        unsigned attribute) {
    Dwarf_Attribute found;
    if (!dwarf_attr(entry, attribute, &found))
        return NULL;
    if (found.form != DW_FORM_GNU_strp_alt && found.form != DW_FORM_strp_sup)
        return dwarf_formstring(&found);
    return (const char *)cursor_after(shared->of[DEBUG_STR], unit_raw_offset(unit, &found)).at;
}

bool unit_add_spans(const OpenUnit *unit, Dwarf_Die *entry, uint64_t where,
                    const SpanLimits *limits, CodeSpans *spans) {
    size_t before = spans->count;
    bool needs_base = unit->base_address && dwarf_hasattr(entry, DW_AT_ranges);
    Dwarf_Addr base = 0, start = 0, end = 0;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;) {
        // libdw has not seen the skeleton, and so counts from 0 until the list gives a base.
        uint64_t shift = needs_base && !base ? unit->base_address : 0;
        if (!spans_add(limits, spans, (CodeSpan){start + shift, end + shift, where}))
            break;
    }
    return spans->count > before;
}
