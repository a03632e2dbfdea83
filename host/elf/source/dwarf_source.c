#include "host/elf/source/dwarf_source.h"

#include "base/text.h"
#include "host/elf/demangle.h"
#include "host/elf/source/inlined_calls.h"
#include "host/elf/source/split_units.h"
#include "host/elf/source/unit_index.h"

// From a call to the function's definition, and on to its declaration.
enum { MAX_REFERENCES = 8 };

typedef struct {
    uint64_t start;
    bool is_split, was_searched_thoroughly;
    LineTable *lines; // or null
    CodeSpans functions;
    Table bodies;  // a function's offset, to its FunctionBody
    Table callees; // of a split unit, whose places are its own
} KnownUnit;

typedef struct {
    const char *name;      // null if it cannot be found
    uint64_t line, column; // where it is declared
} Callee;

struct DwarfSource {
    Arena arena;
    Effort *effort;
    const char *program;
    uint64_t code_start;
    DwarfFile holder, shared;
    SplitFiles split;
    UnitIndex index;
    Arena learnt;
    Table units;   // by start
    Table callees; // an EntryPlace, to a Callee
};

// One address on its way to its places.
typedef struct {
    DwarfSource *source;
    const char *root;
    Arena scratch;
    KnownUnit *unit;
    bool has_tried_to_open;
    OpenUnit entries; // the unit, or its split half; it has no `dwarf` unless it is open
} SourceSearch;

static uint64_t start_of_code(Elf *elf) {
    uint64_t start = UINT64_MAX;
    GElf_Shdr header;
    for (Elf_Scn *at = NULL; (at = elf_nextscn(elf, at)) && gelf_getshdr(at, &header);)
        if ((header.sh_flags & SHF_EXECINSTR) && header.sh_addr < start)
            start = header.sh_addr;
    return start;
}

DwarfSource *dwarf_source_open(ElfFile *holder, ElfFile *shared, const char *program,
                               Effort *effort) {
    DwarfSource *source = must_realloc(NULL, sizeof *source);
    *source = (DwarfSource){.effort = effort, .code_start = start_of_code(holder->elf)};
    source->program = program ? arena_strdup(&source->arena, program) : NULL;
    dwarf_file_adopt(&source->holder, holder, "", effort);
    if (shared->elf)
        dwarf_file_adopt(&source->shared, shared, "", effort);
    // Most of it would be inflated once, and parts of it again.
    if (dwarf_file_compressed_size(&source->holder) + dwarf_file_compressed_size(&source->shared) >
        effort->inflatable / 4 * 3)
        effort_stop(effort, EFFORT_TOO_COMPRESSED);
    return source;
}

void dwarf_source_forget(DwarfSource *source) {
    arena_free(&source->learnt);
    source->units = source->callees = (Table){0};
}

void dwarf_source_close(DwarfSource *source) {
    dwarf_source_forget(source);
    split_files_close(&source->split);
    dwarf_file_close(&source->holder);
    dwarf_file_close(&source->shared);
    arena_free(&source->arena);
    free(source);
}

size_t dwarf_source_learnt_memory(const DwarfSource *source) {
    return arena_size(&source->learnt);
}

size_t dwarf_source_fixed_memory(const DwarfSource *source) {
    return arena_size(&source->arena) + dwarf_file_memory(&source->holder) +
           dwarf_file_memory(&source->shared) + dwarf_file_memory(&source->split.package) +
           dwarf_file_memory(&source->split.last);
}

static SpanLimits limits_in(const DwarfSource *source, Arena *arena) {
    return (SpanLimits){arena, source->effort, source->code_start};
}

static bool open_split_half(SourceSearch *search, OpenUnit *skeleton, OpenUnit *split) {
    DwarfSource *source = search->source;
    SplitSearch places = {search->root, source->program, &source->holder.sections,
                          &source->shared.sections, source->effort};
    return split_unit_open(&search->scratch, &source->split, &places, skeleton, split);
}

// Null if they can no longer be read.
static OpenUnit *open_entries(SourceSearch *search) {
    OpenUnit whole, split;
    if (!search->has_tried_to_open &&
        unit_open(&search->scratch, &search->source->holder.sections, search->unit->start,
                  &whole) &&
        (!search->unit->is_split || open_split_half(search, &whole, &split)))
        search->entries = search->unit->is_split ? split : whole;
    search->has_tried_to_open = true;
    return search->entries.dwarf ? &search->entries : NULL;
}

static void list_functions(SourceSearch *search, bool is_thorough) {
    KnownUnit *unit = search->unit;
    SpanLimits limits = limits_in(search->source, &search->scratch);
    unit->was_searched_thoroughly = is_thorough;
    if (!open_entries(search))
        return;
    unit->functions = unit_functions(&limits, &search->entries, is_thorough);
    vec_move_to(&search->source->learnt, &unit->functions);
}

static void find_unit(SourceSearch *search, uint64_t start) {
    DwarfSource *source = search->source;
    search->unit = table_find(&source->units, &start, sizeof start);
    if (search->unit)
        return;
    KnownUnit *unit = search->unit = arena_make(&source->learnt, KnownUnit, .start = start);
    table_put(&source->learnt, &source->units, &start, sizeof start, unit);
    OpenUnit *whole = open_entries(search), split;
    if (!whole)
        return;
    SpanLimits limits = limits_in(source, &search->scratch);
    unit->lines =
        line_table_read(&source->learnt, &limits, &source->holder.sections,
                        entry_number(&whole->root, DW_AT_stmt_list, UINT64_MAX),
                        unit_string(whole, &source->shared.sections, &whole->root, DW_AT_comp_dir));
    unit->is_split = open_split_half(search, whole, &split);
    if (unit->is_split)
        search->entries = split;
    list_functions(search, false);
}

// Null for code that is in no function, as assembly is.
static const FunctionBody *find_body(SourceSearch *search, uint64_t address) {
    KnownUnit *unit = search->unit;
    if (!unit->was_searched_thoroughly && !spans_find(&unit->functions, address))
        list_functions(search, true);
    const CodeSpan *function = spans_find(&unit->functions, address);
    if (!function)
        return NULL;
    FunctionBody *body = table_find(&unit->bodies, &function->where, sizeof function->where);
    if (body || !open_entries(search))
        return body;
    Arena *learnt = &search->source->learnt;
    SpanLimits limits = limits_in(search->source, &search->scratch);
    body = arena_new(learnt, FunctionBody);
    *body = unit_function_body(&limits, &search->entries, function->where);
    vec_move_to(learnt, &body->calls);
    vec_move_to(learnt, &body->spans);
    table_put(learnt, &unit->bodies, &function->where, sizeof function->where, body);
    return body;
}

// Link-time optimization and dwz refer to other units, which are opened in `arena`.
static bool open_entry(SourceSearch *search, Arena *arena, EntryPlace place, OpenUnit *unit,
                       Dwarf_Die *entry) {
    uint64_t offset = place & ~ENTRY_IS_SHARED, start = 0;
    DwarfFile *file = place == offset ? &search->source->holder : &search->source->shared;
    const OpenUnit *own = place == offset ? open_entries(search) : NULL;
    if (own && own->header.start <= offset && offset < own->header.end)
        *unit = *own;
    else if (search->unit->is_split || !dwarf_file_find_unit(file, offset, &start) ||
             !unit_open(arena, &file->sections, start, unit))
        return false;
    return offset >= unit->header.first_entry &&
           dwarf_offdie(unit->dwarf, offset - unit->header.start, entry);
}

// A mangled name has the scope and the parameters. In C, a linkage name is only an alias.
static Callee read_callee(SourceSearch *search, EntryPlace place) {
    const DebugSections *shared = &search->source->shared.sections;
    Arena others = {0};
    Callee callee = {0};
    const char *mangled = NULL;
    OpenUnit unit;
    Dwarf_Die entry;
    for (size_t i = 0; place && !mangled && i < MAX_REFERENCES &&
                       open_entry(search, &others, place, &unit, &entry);
         i++) {
        const char *linked = unit_string(&unit, shared, &entry, DW_AT_linkage_name);
        linked = linked ? linked : unit_string(&unit, shared, &entry, DW_AT_MIPS_linkage_name);
        mangled = linked && is_mangled(linked) ? linked : NULL;
        callee.name = callee.name ? callee.name : unit_string(&unit, shared, &entry, DW_AT_name);
        callee.line = callee.line ? callee.line : entry_number(&entry, DW_AT_decl_line, 0);
        callee.column = callee.column ? callee.column : entry_number(&entry, DW_AT_decl_column, 0);
        bool is_shared = place & ENTRY_IS_SHARED;
        place = entry_reference(&unit, is_shared, &entry, DW_AT_abstract_origin);
        place = place ? place : entry_reference(&unit, is_shared, &entry, DW_AT_specification);
    }
    const char *name = mangled ? mangled : callee.name;
    size_t length = name ? strnlen(name, MAX_DEMANGLED_NAME) : 0;
    callee.name = length ? arena_strndup(&search->source->learnt, name, length) : NULL;
    arena_free(&others);
    return callee;
}

static const Callee *find_callee(SourceSearch *search, EntryPlace place) {
    Table *known = search->unit->is_split ? &search->unit->callees : &search->source->callees;
    Callee *callee = table_find(known, &place, sizeof place);
    if (!callee) {
        Arena *learnt = &search->source->learnt;
        callee = arena_new(learnt, Callee);
        *callee = read_callee(search, place);
        table_put(learnt, known, &place, sizeof place, callee);
    }
    return callee;
}

static SourcePlace place_at(const KnownUnit *unit, const char *function, FileAndLine place) {
    const char *path = unit->lines && place.line ? line_table_path(unit->lines, place.file) : NULL;
    return (SourcePlace){function, path, .line = path ? place.line : 0};
}

// GCC may split a function in two, and then shows the rest as inlined into the start, at the place
// where the function is declared.
static bool is_second_half(const FunctionBody *body, const InlinedCall *call,
                           const Callee *callee) {
    return call->callee == body->calls.items[call->caller].callee &&
           call->place.line == callee->line && call->column == callee->column;
}

static SourcePlaces find_places(SourceSearch *search, uint64_t address, Arena *arena) {
    const KnownUnit *unit = search->unit;
    FileAndLine place = unit->lines ? line_table_find(unit->lines, address) : (FileAndLine){0};
    const FunctionBody *body = find_body(search, address);
    SourcePlaces places = {0};
    for (uint32_t number = body ? function_body_find(body, address) : 0; number;) {
        const InlinedCall *call = &body->calls.items[number];
        const Callee *callee = find_callee(search, call->callee);
        number = call->caller;
        if (is_second_half(body, call, callee))
            continue;
        // One with no name is left out, as it would be with no debug information.
        if (callee->name)
            vec_push(arena, &places, place_at(unit, callee->name, place));
        place = call->place;
    }
    vec_push(arena, &places, place_at(unit, NULL, place));
    return places;
}

SourcePlaces dwarf_source_find(DwarfSource *source, const char *root, uint64_t address,
                               Arena *arena) {
    if (dwarf_file_has_changed(&source->holder) || dwarf_file_has_changed(&source->shared))
        effort_stop(source->effort, EFFORT_DAMAGED);
    if (source->effort->state)
        return (SourcePlaces){0};
    paged_sections_begin();
    SpanLimits limits = limits_in(source, &source->arena);
    const CodeSpan *unit =
        unit_index_find(&source->index, &limits, &source->holder.sections, address);
    SourceSearch search = {source, .root = root};
    SourcePlaces places = {0};
    if (unit) {
        find_unit(&search, unit->where);
        places = find_places(&search, address, arena);
    }
    arena_free(&search.scratch);
    paged_sections_end();
    return source->effort->state ? (SourcePlaces){0} : places;
}
