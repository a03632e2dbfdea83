// Opens a binary's DWARF, and finds entries in it by name and by address.
#include "host/elf/debug_info.h"

#include <string.h>

#include "base/text.h"
#include "host/elf/debug_file.h"

// ---- Attributes

const char *die_name(Dwarf_Die *die) {
    const char *name = dwarf_diename(die);
    return name ? name : "";
}

bool die_flag(Dwarf_Die *die, unsigned attribute) {
    Dwarf_Attribute found;
    bool flag = false;
    return dwarf_formflag(dwarf_attr_integrate(die, attribute, &found), &flag) == 0 && flag;
}

bool die_number(Dwarf_Die *die, unsigned attribute, uint64_t *number) {
    Dwarf_Attribute found;
    // A negative constant has a signed form, which this reads as its two's complement.
    return dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), number) == 0;
}

uint64_t die_number_or(Dwarf_Die *die, unsigned attribute, uint64_t otherwise) {
    uint64_t number = 0;
    return die_number(die, attribute, &number) ? number : otherwise;
}

bool die_plain_type(Dwarf_Die *owner, Dwarf_Die *type) {
    Dwarf_Attribute found;
    return dwarf_formref_die(dwarf_attr_integrate(owner, DW_AT_type, &found), type) &&
           dwarf_peel_type(type, type) == 0;
}

bool die_is_record(Dwarf_Die *die) {
    int tag = dwarf_tag(die);
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

bool die_member_offset(Dwarf_Die *member, uint64_t *bit_offset) {
    int tag = dwarf_tag(member);
    if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) || die_flag(member, DW_AT_declaration))
        return false;
    if (die_number(member, DW_AT_data_bit_offset, bit_offset))
        return true;
    uint64_t bytes = 0, from_top = 0;
    Dwarf_Attribute location;
    if (dwarf_attr(member, DW_AT_data_member_location, &location) &&
        dwarf_formudata(&location, &bytes) != 0) {
        Dwarf_Op *steps = NULL;
        size_t count = 0;
        if (dwarf_getlocation(&location, &steps, &count) != 0 || count != 1 ||
            steps->atom != DW_OP_plus_uconst)
            return false;
        bytes = steps->number;
    }
    *bit_offset = bytes * 8;
    // Before version 5, a bit-field is counted from the top of the integer that holds it.
    Dwarf_Die type;
    if (die_number(member, DW_AT_bit_offset, &from_top) && die_plain_type(member, &type)) {
        uint64_t holder =
            die_number_or(member, DW_AT_byte_size, die_number_or(&type, DW_AT_byte_size, 0));
        *bit_offset += holder * 8 - from_top - die_number_or(member, DW_AT_bit_size, 0);
    }
    return true;
}

uint64_t die_subrange_length(Dwarf_Die *subrange) {
    uint64_t past_last = die_number_or(subrange, DW_AT_upper_bound, UINT64_MAX) + 1;
    return die_number_or(subrange, DW_AT_count, past_last);
}

// Code in several pieces lists the one with its entry first.
bool die_entry(Dwarf_Die *code, Dwarf_Addr *entry) {
    Dwarf_Addr base = 0, end = 0;
    return dwarf_entrypc(code, entry) == 0 || dwarf_ranges(code, 0, &base, entry, &end) > 0;
}

bool die_next_child(Dwarf_Die *parent, Dwarf_Die *child) {
    return (child->addr ? dwarf_siblingof(child, child) : dwarf_child(parent, child)) == 0;
}

// ---- Opening

// Before 0.190, libdw hands out a string that runs off the end of its section. A sound section ends
// in a zero already, unless its last unit has no entries.
static Dwarf *open_dwarf(Elf *elf) {
    static const char *const holders[] = {"debug_str", "debug_line_str", "debug_info",
                                          "debug_types"};
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    size_t names = 0;
    GElf_Shdr header;
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; dwarf && (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        for (size_t i = 0; name && i < COUNT_OF(holders); i++) {
            Elf_Data *data = strstr(name, holders[i]) && !strstr(name, "offsets")
                                 ? elf_getdata(section, NULL)
                                 : NULL;
            if (data && data->d_buf && data->d_size)
                ((char *)data->d_buf)[data->d_size - 1] = '\0';
        }
    }
    return dwarf;
}

// libdw would open the shared file by itself, but outside the root and whatever kind of file it is.
static bool open_shared_file(DebugInfo *info, const Binary *binary, const ElfFile *holder) {
    // libdw 0.188 follows a reference into DWARF 5's kind of shared file within the holder instead.
    if (elf_section_named(holder->elf, ".debug_sup", NULL))
        return false;
    SharedLink link;
    if (!debug_file_shared_link(info->arena, holder, &link))
        return !elf_section_named(holder->elf, ".gnu_debugaltlink", NULL);
    if (!debug_file_open_shared(binary->root, &link, &info->shared_file))
        return false;
    info->shared = open_dwarf(info->shared_file.elf);
    dwarf_setalt(info->dwarf, info->shared);
    return info->shared != NULL;
}

DebugInfo *binary_debug_info(Binary *binary) {
    DebugInfo *info = binary->debug_info;
    if (!info) {
        info = binary->debug_info = arena_new(binary->arena, DebugInfo);
        info->arena = binary->arena;
        const ElfFile *holder =
            elf_has_dwarf(&binary->file) ? &binary->file : binary_debug_file(binary);
        if (holder && elf_has_dwarf(holder))
            info->dwarf = open_dwarf(holder->elf);
        if (holder && info->dwarf && !open_shared_file(info, binary, holder))
            debug_info_close(info);
    }
    return info->dwarf ? info : NULL;
}

void debug_info_close(DebugInfo *info) {
    if (!info)
        return;
    dwarf_end(info->dwarf);
    dwarf_end(info->shared);
    elf_file_close(&info->shared_file);
    info->dwarf = info->shared = NULL;
}

bool debug_info_next_unit(Dwarf *dwarf, Dwarf_CU **cursor, Dwarf_Die *unit) {
    while (dwarf && dwarf_get_units(dwarf, *cursor, cursor, NULL, NULL, unit, NULL) == 0)
        if (unit->addr)
            return true;
    return false;
}

// Keeps the first entry of each key.
static void remember(DebugInfo *info, Table *table, const void *key, size_t size,
                     const Dwarf_Die *die) {
    if (!table_find(table, key, size))
        table_put(info->arena, table, key, size, arena_copy(info->arena, die, sizeof *die));
}

// ---- Functions

// dwarf_getfuncs() recurses as deep as the file leads it.
static void index_functions(DebugInfo *info, Dwarf_Die *scope, unsigned depth) {
    for (Dwarf_Die child = {0}; depth < DEEPEST_DWARF && die_next_child(scope, &child);) {
        Dwarf_Addr entry = 0;
        if (dwarf_tag(&child) == DW_TAG_subprogram && die_entry(&child, &entry))
            remember(info, &info->functions, &entry, sizeof entry, &child);
        index_functions(info, &child, depth + 1);
    }
}

// Not every compiler writes .debug_aranges, so the units themselves are asked.
static void list_code(DebugInfo *info) {
    info->has_listed_code = true;
    DebugRange range;
    for (Dwarf_CU *cursor = NULL; debug_info_next_unit(info->dwarf, &cursor, &range.unit);) {
        Dwarf_Addr base = 0;
        for (ptrdiff_t at = 0;
             (at = dwarf_ranges(&range.unit, at, &base, &range.start, &range.end)) > 0;)
            vec_push(info->arena, &info->code, range);
    }
}

bool debug_info_function(DebugInfo *info, uint64_t address, Dwarf_Die *function) {
    if (!info->has_listed_code)
        list_code(info);
    vec_each (range, &info->code) {
        Dwarf_Die *unit = &range->unit;
        // A skeleton's functions have no parameters.
        if (address >= range->start && address < range->end &&
            table_add(info->arena, &info->indexed_units, (void *)&unit->addr, sizeof unit->addr) &&
            dwarf_tag(unit) == DW_TAG_compile_unit)
            index_functions(info, unit, 0);
    }
    const Dwarf_Die *found = table_find(&info->functions, &address, sizeof address);
    if (found)
        *function = *found;
    return found != NULL;
}

// ---- Types

// Null for an entry that is not a named kind of type.
static const char *keyword_of(Dwarf_Die *die) {
    switch (dwarf_tag(die)) {
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
        return "struct ";
    case DW_TAG_union_type:
        return "union ";
    case DW_TAG_enumeration_type:
        return "enum ";
    case DW_TAG_typedef:
        return "";
    default:
        return NULL;
    }
}

// Adds "outer::inner::". An entry lies within the last child that starts before it, and so this
// needs no search of the whole unit, which dwarf_getscopes_die() makes by unbounded recursion.
static void add_scope_of(Text *name, Dwarf_Die *die) {
    Dwarf_Die scope;
    if (!dwarf_diecu(die, &scope, NULL, NULL))
        return;
    for (unsigned depth = 0; depth < DEEPEST_DWARF; depth++) {
        Dwarf_Die holder = {0};
        for (Dwarf_Die child = {0}; die_next_child(&scope, &child) && child.addr <= die->addr;)
            holder = child;
        if (!holder.addr || holder.addr == die->addr)
            return;
        text_printf(name, "%s::", die_name(&holder));
        scope = holder;
    }
}

static void remember_type(DebugInfo *info, Table *table, const char *scope, Dwarf_Die *type) {
    Text key = {0};
    text_printf(&key, "%s%s%s", keyword_of(type), scope, die_name(type));
    remember(info, table, key.bytes, key.length, type);
    text_free(&key);
}

static void index_type(DebugInfo *info, const char *scope, Dwarf_Die *type) {
    // GCC's type units define a type at the top, and point to a declaration in its namespace.
    Dwarf_Attribute attribute;
    Dwarf_Die declaration;
    Text declared_scope = {0};
    if (dwarf_formref_die(dwarf_attr(type, DW_AT_specification, &attribute), &declaration)) {
        add_scope_of(&declared_scope, &declaration);
        scope = text_string(&declared_scope);
    }
    remember_type(info, &info->types, scope, type);
    if (*scope)
        remember_type(info, &info->types_in_namespaces, "", type);
    text_free(&declared_scope);
}

// `scope` is "" or "outer::inner::".
static void index_scope(DebugInfo *info, Dwarf_Die *parent, const char *scope, unsigned depth) {
    for (Dwarf_Die child = {0}; die_next_child(parent, &child);) {
        if (dwarf_tag(&child) == DW_TAG_namespace && depth < DEEPEST_DWARF) {
            Text inner = {0};
            text_printf(&inner, "%s%s::", scope, die_name(&child));
            index_scope(info, &child, inner.bytes, depth + 1);
            text_free(&inner);
        } else if (keyword_of(&child) && *die_name(&child) &&
                   !dwarf_hasattr(&child, DW_AT_declaration)) {
            index_type(info, scope, &child);
        }
    }
}

static const Table *indexed_types(DebugInfo *info) {
    Dwarf *files[] = {info->dwarf, info->shared};
    for (size_t i = 0; i < COUNT_OF(files) && !info->has_indexed_types; i++) {
        Dwarf_Die unit;
        for (Dwarf_CU *cursor = NULL; debug_info_next_unit(files[i], &cursor, &unit);)
            index_scope(info, &unit, "", 0);
    }
    info->has_indexed_types = true;
    return &info->types;
}

bool debug_info_type(DebugInfo *info, const char *name, Dwarf_Die *type) {
    const Dwarf_Die *found = table_get(indexed_types(info), name);
    if (!found)
        found = table_get(&info->types_in_namespaces, name);
    if (found)
        *type = *found;
    return found != NULL;
}

bool debug_info_complete(DebugInfo *info, Dwarf_Die *type) {
    Dwarf_Attribute signature;
    if (dwarf_attr(type, DW_AT_signature, &signature))
        return dwarf_formref_die(&signature, type) != NULL;
    if (!dwarf_hasattr(type, DW_AT_declaration))
        return true;
    if (!keyword_of(type))
        return false;
    // Two namespaces may each have a type of this name.
    Text name = {0};
    text_add(&name, keyword_of(type));
    add_scope_of(&name, type);
    text_add(&name, die_name(type));
    const Dwarf_Die *found = table_get(indexed_types(info), text_string(&name));
    text_free(&name);
    if (found)
        *type = *found;
    return found != NULL;
}
