// The places where the compiler put a function's body inside its callers.
#include <string.h>

#include "base/text.h"
#include "host/elf/code_ranges.h"
#include "host/elf/debug_info.h"
#include "host/elf/demangle.h"

typedef VEC(Dwarf_Die) Instances;

// As the symbol table would have it.
static const char *linked_name(Dwarf_Die *function) {
    Dwarf_Attribute attribute;
    const char *name =
        dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
    return name ? name : die_name(function);
}

// GCC may split a function in two, and then shows the rest as inlined into the start, at the place
// where the function is declared.
static bool is_second_half(Dwarf_Die *instance, const char *caller) {
    return equal(linked_name(instance), caller) &&
           die_number_or(instance, DW_AT_call_line, 0) ==
               die_number_or(instance, DW_AT_decl_line, 0) &&
           die_number_or(instance, DW_AT_call_column, 0) ==
               die_number_or(instance, DW_AT_decl_column, 0);
}

static void index_instances(DebugInfo *info, Dwarf_Die *scope, const char *caller, unsigned depth) {
    for (Dwarf_Die child = {0}; depth < DEEPEST_DWARF && die_next_child(scope, &child);) {
        int tag = dwarf_tag(&child);
        bool is_instance = tag == DW_TAG_inlined_subroutine;
        if (is_instance && !is_second_half(&child, caller)) {
            const char *name = linked_name(&child);
            Instances *instances = table_get(&info->inlined, name);
            if (!instances)
                table_set(info->arena, &info->inlined, name,
                          instances = arena_new(info->arena, Instances));
            vec_push(info->arena, instances, child);
        }
        if (is_instance || tag == DW_TAG_subprogram)
            index_instances(info, &child, linked_name(&child), depth + 1);
        else if (tag == DW_TAG_lexical_block || tag == DW_TAG_namespace)
            index_instances(info, &child, caller, depth + 1);
    }
}

static const Table *indexed_instances(DebugInfo *info) {
    Dwarf_Die unit;
    for (Dwarf_CU *cursor = NULL;
         !info->has_indexed_inlined && debug_info_next_unit(info->dwarf, &cursor, &unit);)
        index_instances(info, &unit, "", 0);
    info->has_indexed_inlined = true;
    return &info->inlined;
}

static const char *place_of(Arena *arena, Dwarf_Die *instance) {
    Dwarf_Die unit;
    Dwarf_Files *files = NULL;
    const char *path =
        dwarf_diecu(instance, &unit, NULL, NULL) && dwarf_getsrcfiles(&unit, &files, NULL) == 0
            ? dwarf_filesrc(files, die_number_or(instance, DW_AT_call_file, 0), NULL, NULL)
            : NULL;
    return arena_printf(arena, "%s:%llu", path ? basename(path) : "?",
                        (unsigned long long)die_number_or(instance, DW_AT_call_line, 0));
}

static bool loops_back(const Code *code, Dwarf_Die *instance, uint64_t entry) {
    Dwarf_Addr base = 0, start = 0, end = 0;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(instance, at, &base, &start, &end)) > 0;)
        for (Instruction next = {.end = start};
             next.end < end && code_decode(code, next.end, &next);)
            if (next.target == entry && next.address >= entry)
                return true;
    return false;
}

// The linker leaves the entries of the code that it discards, with addresses that mean nothing.
static void add_site(Binary *binary, Dwarf_Die *instance, InlineSites *sites) {
    Dwarf_Addr entry = 0;
    Code *code = binary_code(binary);
    const FunctionRange *range = die_entry(instance, &entry) ? code_range_at(code, entry) : NULL;
    if (!range)
        return;
    const Piece *piece = code_explore(code, range->start);
    InlineSite site = {entry, dwarf_dieoffset(instance), place_of(binary->arena, instance), NULL};
    if (!piece_can_probe(piece, entry))
        site.problem = "its first instruction cannot be probed";
    else if (loops_back(code, instance, entry))
        site.problem = "it starts with the top of a loop";
    vec_push(binary->arena, sites, site);
}

static void add_sites(Binary *binary, const Instances *instances, InlineSites *sites) {
    for (size_t i = 0; instances && i < instances->count; i++)
        add_site(binary, &instances->items[i], sites);
}

// To find them takes reading all of the DWARF. A global function is in one unit alone, which says
// whether it was inlined.
InlineSites binary_inline_sites(Binary *binary, const BinarySymbol *function) {
    InlineSites sites = {0};
    DebugInfo *info = binary_debug_info(binary);
    if (!info)
        return go_inline_sites(binary, function->name);
    Dwarf_Die die;
    if (debug_info_function(info, function->address, &die) &&
        (!function->is_global || dwarf_hasattr(&die, DW_AT_abstract_origin)) &&
        (binary_abi(binary, function) != ABI_C || !binary_is_clone_name(function->name)))
        add_sites(binary, table_get(indexed_instances(info), linked_name(&die)), &sites);
    return sites;
}

InlineSites binary_inline_sites_named(Binary *binary, const char *name) {
    InlineSites sites = {0};
    DebugInfo *info = binary_debug_info(binary);
    if (!info)
        return go_inline_sites(binary, name);
    const Table *index = indexed_instances(info);
    table_each (entry, index) {
        const char *linked = entry->key;
        Arena scratch = {0};
        if (equal(linked, name) || equal(demangle(&scratch, linked, false), name))
            add_sites(binary, entry->value, &sites);
        arena_free(&scratch);
    }
    return sites;
}
