#include "host/elf/source/split_units.h"

#include <limits.h>

#include "base/text.h"
#include "host/elf/debug_file.h"

void split_files_close(SplitFiles *files) {
    dwarf_file_close(&files->package);
    dwarf_file_close(&files->last);
}

// DWARF 5 made a standard of GNU's extension, with other numbers.
static uint64_t split_id_of(OpenUnit *unit) {
    return unit->header.split_id ? unit->header.split_id
                                 : entry_number(&unit->root, DW_AT_GNU_dwo_id, 0);
}

static bool open_half(Arena *arena, DebugSections sections, const SplitSearch *search,
                      OpenUnit *skeleton, OpenUnit *split) {
    Dwarf_Die *root = &skeleton->root;
    bool is_standard = skeleton->header.version >= 5;
    sections.of[DEBUG_ADDR] = cursor_after(
        search->sections->of[DEBUG_ADDR],
        entry_number(root, is_standard ? DW_AT_addr_base : DW_AT_GNU_addr_base, UINT64_MAX));
    sections.of[DEBUG_RANGES] = cursor_after(search->sections->of[DEBUG_RANGES],
                                             entry_number(root, DW_AT_GNU_ranges_base, 0));
    uint64_t id = split_id_of(skeleton);
    for (UnitHeader header = {0};
         effort_goes_on(search->effort) && unit_header_read(&sections, header.end, &header);) {
        if (is_standard && header.split_id != id)
            continue;
        if (unit_open(arena, &sections, header.start, split) && split_id_of(split) == id) {
            dwarf_lowpc(root, &split->base_address);
            return true;
        }
        if (!is_standard)
            break; // such a file has one unit
    }
    return false;
}

// A package's index is a hash table from a unit's id to a row, which has the unit's part of each
// section. The sections are empty if the unit is not there.
static DebugSections part_of_package(const DebugSections *package, uint64_t id) {
    enum { MAX_COLUMNS = 16, MAX_PROBES = 4096 };
    ByteCursor index = package->of[DEBUG_CU_INDEX];
    uint64_t version = cursor_number(&index, 4), columns = cursor_number(&index, 4);
    uint64_t units = cursor_number(&index, 4), slots = cursor_number(&index, 4);
    ByteCursor ids = cursor_take(&index, slots * 8), rows = cursor_take(&index, slots * 4);
    uint64_t slot = id & (slots - 1);
    for (size_t i = 0; i < MAX_PROBES && cursor_number_at(ids, slot * 8, 8) != id &&
                       cursor_number_at(rows, slot * 4, 4);
         i++)
        slot = (slot + (id >> 32 | 1)) & (slots - 1);
    uint64_t row = cursor_number_at(rows, slot * 4, 4);
    DebugSections part = {0};
    if (!row || row > units || columns > MAX_COLUMNS || cursor_number_at(ids, slot * 8, 8) != id)
        return part;
    part.of[DEBUG_STR] = package->of[DEBUG_STR];
    for (uint64_t column = 0; column < columns; column++) {
        uint64_t kind = cursor_number_at(index, column * 4, 4);
        DebugSection section = kind == DW_SECT_INFO                       ? DEBUG_INFO
                               : kind == DW_SECT_ABBREV                   ? DEBUG_ABBREV
                               : kind == DW_SECT_STR_OFFSETS              ? DEBUG_STR_OFFSETS
                               : kind == DW_SECT_RNGLISTS && version >= 5 ? DEBUG_RNGLISTS
                                                                          : DEBUG_SECTIONS;
        if (section == DEBUG_SECTIONS)
            continue;
        ByteCursor rest = cursor_after(package->of[section],
                                       cursor_number_at(index, (row * columns + column) * 4, 4));
        part.of[section] =
            cursor_take(&rest, cursor_number_at(index, ((units + row) * columns + column) * 4, 4));
    }
    return part;
}

static bool open_file(DwarfFile *file, const char *root, const char *path, Effort *effort) {
    ElfFile elf;
    if (!elf_file_open(&elf, root, path))
        return false;
    dwarf_file_close(file);
    dwarf_file_adopt(file, &elf, ".dwo", effort);
    return true;
}

static void look_for_package(Arena *arena, SplitFiles *files, const SplitSearch *search) {
    files->has_looked_for_package = true;
    const char *const folders[] = {"", DEBUG_FOLDER};
    for (size_t i = 0; search->program && i < COUNT_OF(folders); i++)
        if (open_file(&files->package, search->root,
                      arena_printf(arena, "%s%s.dwp", folders[i], search->program), search->effort))
            return;
}

// Where the compiler wrote it, and then beside the program, which may have moved with it.
static Strings places_of_half(Arena *arena, const SplitSearch *search, OpenUnit *skeleton) {
    unsigned attribute = skeleton->header.version >= 5 ? DW_AT_dwo_name : DW_AT_GNU_dwo_name;
    const char *name = unit_string(skeleton, search->shared, &skeleton->root, attribute);
    const char *folder = unit_string(skeleton, search->shared, &skeleton->root, DW_AT_comp_dir);
    Strings places = {0};
    if (!name)
        return places;
    name = arena_strndup(arena, name, strnlen(name, PATH_MAX));
    if (*name == '/')
        vec_push(arena, &places, name);
    else if (folder && *folder == '/')
        vec_push(arena, &places,
                 arena_printf(arena, "%s/%s",
                              arena_strndup(arena, folder, strnlen(folder, PATH_MAX)), name));
    const char *const endings[] = {name, basename(name)};
    for (size_t i = 0; search->program && i < COUNT_OF(endings); i++)
        vec_push(arena, &places,
                 arena_printf(arena, "%.*s%s", (int)(basename(search->program) - search->program),
                              search->program, endings[i]));
    return places;
}

bool split_unit_open(Arena *arena, SplitFiles *files, const SplitSearch *search, OpenUnit *skeleton,
                     OpenUnit *split) {
    uint64_t id = split_id_of(skeleton);
    if (!id)
        return false;
    if (!files->has_looked_for_package)
        look_for_package(arena, files, search);
    // A build may have written these again since they were opened.
    if (dwarf_file_has_changed(&files->package))
        dwarf_file_close(&files->package);
    if (dwarf_file_has_changed(&files->last))
        dwarf_file_close(&files->last);
    if (open_half(arena, part_of_package(&files->package.sections, id), search, skeleton, split) ||
        open_half(arena, files->last.sections, search, skeleton, split))
        return true;
    Strings places = places_of_half(arena, search, skeleton);
    // A container seldom holds them, but it may have been built on its host.
    for (int is_host = 0; is_host <= (search->root != NULL); is_host++)
        vec_each (place, &places)
            if (open_file(&files->last, is_host ? NULL : search->root, *place, search->effort) &&
                open_half(arena, files->last.sections, search, skeleton, split))
                return true;
    return false;
}
