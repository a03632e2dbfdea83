#include "host/elf/source/inlined_calls.h"

// Rust's iterators and C++'s templates are inlined dozens deep, with blocks in between.
enum { DEEPEST_ENTRY = 512 };

EntryPlace entry_reference(const OpenUnit *unit, bool is_shared, Dwarf_Die *entry,
                           unsigned attribute) {
    Dwarf_Attribute found;
    Dwarf_Die target;
    EntryPlace file = is_shared ? ENTRY_IS_SHARED : 0;
    switch (dwarf_attr(entry, attribute, &found) ? found.form : DW_FORM_ref_sig8) {
    case DW_FORM_ref_sig8:
        return 0;
    case DW_FORM_ref_addr:
        return file | unit_raw_offset(unit, &found);
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_ref_sup4:
    case DW_FORM_ref_sup8:
        return ENTRY_IS_SHARED | unit_raw_offset(unit, &found);
    default:
        return dwarf_formref_die(&found, &target)
                   ? file | (unit->header.start + dwarf_dieoffset(&target))
                   : 0;
    }
}

typedef struct EntryWalk EntryWalk;

struct EntryWalk {
    // Says whether to visit the entry's children, which are given `*outer` as it leaves it.
    bool (*visit)(EntryWalk *walk, Dwarf_Die *entry, uint32_t *outer);
    const SpanLimits *limits;
    const OpenUnit *unit;
    bool is_thorough;
    FunctionBody found;
};

// Returns where the children end, or null. Without that, libdw would read them all again to find
// the parent's sibling, since clang and rustc do not say where it is.
static uint8_t *walk_children(EntryWalk *walk, Dwarf_Die *parent, uint32_t outer, unsigned depth) {
    Dwarf_Die entry;
    if (depth == DEEPEST_ENTRY || dwarf_child(parent, &entry) != 0)
        return NULL;
    while (effort_goes_on(walk->limits->effort)) {
        uint32_t inner = outer;
        uint8_t *next = walk->visit(walk, &entry, &inner)
                            ? walk_children(walk, &entry, inner, depth + 1)
                            : NULL;
        if (!next) {
            Dwarf_Die sibling = {0};
            next = dwarf_siblingof(&entry, &sibling) >= 0 ? sibling.addr : NULL;
        }
        if (!next || next >= walk->unit->end)
            return NULL;
        if (!*next)
            return next + 1;
        entry = (Dwarf_Die){.addr = next, .cu = entry.cu};
    }
    return NULL;
}

static bool visit_function(EntryWalk *walk, Dwarf_Die *entry, uint32_t *outer) {
    (void)outer;
    int tag = dwarf_tag(entry);
    if (tag == DW_TAG_subprogram)
        unit_add_spans(walk->unit, entry, dwarf_dieoffset(entry), walk->limits, &walk->found.spans);
    return walk->is_thorough || tag == DW_TAG_namespace || tag == DW_TAG_module;
}

CodeSpans unit_functions(const SpanLimits *limits, OpenUnit *unit, bool is_thorough) {
    EntryWalk walk = {visit_function, limits, unit, .is_thorough = is_thorough};
    walk_children(&walk, &unit->root, 0, 0);
    spans_sort(&walk.found.spans);
    return walk.found.spans;
}

static bool visit_call(EntryWalk *walk, Dwarf_Die *entry, uint32_t *outer) {
    int tag = dwarf_tag(entry);
    if (tag != DW_TAG_inlined_subroutine)
        return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
    FunctionBody *body = &walk->found;
    InlinedCall call = {entry_reference(walk->unit, false, entry, DW_AT_abstract_origin),
                        {(uint32_t)entry_number(entry, DW_AT_call_file, UINT32_MAX),
                         (uint32_t)entry_number(entry, DW_AT_call_line, 0)},
                        (uint32_t)entry_number(entry, DW_AT_call_column, 0),
                        *outer};
    if (!unit_add_spans(walk->unit, entry, body->calls.count, walk->limits, &body->spans))
        return false;
    *outer = (uint32_t)body->calls.count;
    vec_push(walk->limits->arena, &body->calls, call);
    return true;
}

FunctionBody unit_function_body(const SpanLimits *limits, OpenUnit *unit, uint64_t function) {
    EntryWalk walk = {visit_call, limits, .unit = unit};
    Dwarf_Die entry;
    if (dwarf_offdie(unit->dwarf, function, &entry)) {
        vec_push(
            limits->arena, &walk.found.calls,
            (InlinedCall){.callee = entry_reference(unit, false, &entry, DW_AT_abstract_origin)});
        walk_children(&walk, &entry, 0, 0);
    }
    return walk.found;
}

uint32_t function_body_find(const FunctionBody *body, uint64_t address) {
    for (size_t i = body->spans.count; i-- > 0;)
        if (body->spans.items[i].start <= address && address < body->spans.items[i].end)
            return (uint32_t)body->spans.items[i].where;
    return 0;
}
