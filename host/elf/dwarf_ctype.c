// Turns DWARF types into CTypes, each once and only when it is reached.
#include "host/elf/debug_info.h"

typedef struct {
    DebugInfo *info;
    Dwarf_Die die;
} Origin;

static const CType *ctype_of(DebugInfo *info, Dwarf_Die *type, unsigned depth);

static const CType *ctype_within(DebugInfo *info, Dwarf_Die *owner, unsigned depth) {
    Dwarf_Attribute attribute;
    Dwarf_Die type;
    if (depth > DEEPEST_DWARF ||
        !dwarf_formref_die(dwarf_attr_integrate(owner, DW_AT_type, &attribute), &type))
        return ctype_basic("void");
    return ctype_of(info, &type, depth + 1);
}

const CType *debug_info_ctype_of(DebugInfo *info, Dwarf_Die *owner) {
    return ctype_within(info, owner, 0);
}

// A base class is an anonymous member. It goes last, so that a member hides those that it inherits.
static void add_members(CType *record, Origin *origin, int tag) {
    for (Dwarf_Die child = {0}; die_next_child(&origin->die, &child);) {
        CMember member = {0};
        if (dwarf_tag(&child) != tag || !die_member_offset(&child, &member.bit_offset))
            continue;
        member.name = die_name(&child);
        member.type = debug_info_ctype_of(origin->info, &child);
        member.bit_width = (uint32_t)die_number_or(&child, DW_AT_bit_size, 0);
        if (!member.type->size && ctype_is_record(member.type))
            ctype_members(member.type); // one that is defined in another unit gets its size
        vec_push(origin->info->arena, &record->members, member);
    }
}

static void load_members(CType *record) {
    Origin *origin = record->origin;
    if (!debug_info_complete(origin->info, &origin->die))
        return;
    record->size = die_number_or(&origin->die, DW_AT_byte_size, 0);
    add_members(record, origin, DW_TAG_member);
    add_members(record, origin, DW_TAG_inheritance);
}

static const CType *convert_record(DebugInfo *info, Dwarf_Die *type) {
    CTypeKind kind = dwarf_tag(type) == DW_TAG_union_type ? CTYPE_UNION : CTYPE_STRUCT;
    CType *record = ctype_new_record(info->arena, kind, die_name(type),
                                     die_number_or(type, DW_AT_byte_size, 0));
    record->load_members = load_members;
    record->origin = arena_make(info->arena, Origin, info, *type);
    return record;
}

static bool is_signed_encoding(uint64_t encoding) {
    return encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
}

static const CType *convert_number(DebugInfo *info, Dwarf_Die *type) {
    uint64_t encoding = die_number_or(type, DW_AT_encoding, 0);
    uint64_t size = die_number_or(type, DW_AT_byte_size, 0);
    if (encoding == DW_ATE_boolean && size == 1)
        return ctype_basic("bool");
    return ctype_new_number(info->arena, die_name(type), size, is_signed_encoding(encoding));
}

static const CType *convert_enum(DebugInfo *info, Dwarf_Die type, unsigned depth) {
    debug_info_complete(info, &type);
    const CType *underlying = ctype_within(info, &type, depth);
    bool is_signed =
        underlying->is_signed || is_signed_encoding(die_number_or(&type, DW_AT_encoding, 0));
    Labels labels = {0};
    for (Dwarf_Die child = {0}; die_next_child(&type, &child);) {
        uint64_t value = 0;
        if (dwarf_tag(&child) == DW_TAG_enumerator && die_number(&child, DW_AT_const_value, &value))
            vec_push(info->arena, &labels.names, (Label){(int64_t)value, die_name(&child)});
        is_signed |= (int64_t)value < 0 && underlying->kind == CTYPE_VOID;
    }
    uint64_t size = die_number_or(&type, DW_AT_byte_size, underlying->size);
    return ctype_new_enum(info->arena, die_name(&type), size, is_signed, labels);
}

static const CType *convert_array(DebugInfo *info, Dwarf_Die *type, unsigned depth) {
    uint64_t counts[DEEPEST_DWARF];
    size_t dimensions = 0;
    for (Dwarf_Die child = {0}; dimensions < COUNT_OF(counts) && die_next_child(type, &child);) {
        if (dwarf_tag(&child) == DW_TAG_subrange_type)
            counts[dimensions++] = die_subrange_length(&child);
    }
    const CType *array = ctype_within(info, type, depth);
    if (!array->size && ctype_is_record(array))
        ctype_members(array);
    while (dimensions)
        array = ctype_array_of(info->arena, array, counts[--dimensions]);
    return array;
}

static const CType *convert(DebugInfo *info, Dwarf_Die *type, unsigned depth) {
    switch (dwarf_tag(type)) {
    case DW_TAG_base_type:
        return convert_number(info, type);
    case DW_TAG_enumeration_type:
        return convert_enum(info, *type, depth);
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type: {
        CType *pointer = ctype_pointer_to(info->arena, ctype_within(info, type, depth));
        pointer->points_to_user = true;
        return pointer;
    }
    case DW_TAG_array_type:
        return convert_array(info, type, depth);
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
        return convert_record(info, type);
    case DW_TAG_typedef: {
        const CType *meaning = ctype_within(info, type, depth);
        if (*die_name(type))
            ctype_name_anonymous((CType *)meaning, die_name(type));
        return meaning;
    }
    case DW_TAG_const_type:
    case DW_TAG_volatile_type:
    case DW_TAG_restrict_type:
    case DW_TAG_atomic_type:
        return ctype_within(info, type, depth);
    default:
        return ctype_basic("void");
    }
}

static const CType *ctype_of(DebugInfo *info, Dwarf_Die *type, unsigned depth) {
    if (dwarf_hasattr(type, DW_AT_signature)) // stands for a type that has a unit to itself
        debug_info_complete(info, type);
    const void *key = (const void *)&type->addr;
    const CType *converted = table_find(&info->converted, key, sizeof type->addr);
    if (!converted) {
        converted = convert(info, type, depth);
        table_put(info->arena, &info->converted, key, sizeof type->addr, converted);
    }
    return converted;
}

const CType *binary_type(Binary *binary, const char *name) {
    DebugInfo *info = binary_debug_info(binary);
    Dwarf_Die type;
    if (!info || !debug_info_type(info, name, &type))
        return NULL;
    const CType *converted = ctype_of(info, &type, 0);
    if (!converted->size && ctype_is_record(converted))
        ctype_members(converted);
    return converted;
}
