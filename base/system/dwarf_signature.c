// A function's parameters, and where each is at its first instruction.
//
// DWARF's own locations often hold only after the prologue, so the calling convention comes first.
// Where the compiler was free to depart from it, only what DWARF says of that very instruction is
// believed.
#include "base/system/calling_convention.h"
#include "base/text.h"

#define CHANGED                                                                                    \
    "the compiler changed how this function is called, and did not record where the argument is"
#define UNPLACED "its place on entry follows neither from the types nor from the debug information"

typedef VEC(Dwarf_Die) Dies;

// An out-of-line copy of a function, and each of its parameters, refers to the one in the source.
static Dwarf_Die original_of(Dwarf_Die die) {
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    for (unsigned depth = 0;
         depth < DEEPEST_DWARF &&
         dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &attribute), &origin);
         depth++)
        die = origin;
    return die;
}

static void list_parameters(Arena *arena, Dwarf_Die *function, Dies *parameters) {
    for (Dwarf_Die child = {0}; die_next_child(function, &child);) {
        if (dwarf_tag(&child) == DW_TAG_formal_parameter)
            vec_push(arena, parameters, child);
        if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack)
            for (Dwarf_Die packed = {0}; die_next_child(&child, &packed);)
                vec_push(arena, parameters, packed);
    }
}

static Dwarf_Die *copy_of(Dies *copies, const Dwarf_Die *parameter) {
    vec_each (copy, copies)
        if (original_of(*copy).addr == parameter->addr)
            return copy;
    return NULL;
}

// GCC gives these to the pattern of a constructor, and then only to the variants that need them.
static bool is_optional(Dwarf_Die *parameter) {
    return equal(die_name(parameter), "__in_chrg") || equal(die_name(parameter), "__vtt_parm");
}

static bool is_argument_register(Register place) {
    const Arch *arch = arch_native();
    for (size_t i = 0; i < arch->argument_count; i++)
        if (arch->arguments[i].offset == place.offset)
            return true;
    return false;
}

static bool recorded_register(Dwarf_Die *parameter, uint64_t address, Register *place) {
    const Arch *arch = arch_native();
    Dwarf_Attribute location;
    if (!parameter || !dwarf_attr(parameter, DW_AT_location, &location))
        return false;
    Dwarf_Addr base = 0, start = 0, end = 0;
    Dwarf_Op *steps = NULL;
    size_t count = 0;
    for (ptrdiff_t at = 0;
         (at = dwarf_getlocations(&location, at, &base, &start, &end, &steps, &count)) > 0;) {
        // An empty range counts: it has the argument, before the function assigns to it.
        if (start != address && (address < start || address >= end))
            continue;
        size_t number = count == 1 ? (size_t)steps->atom - DW_OP_reg0 : SIZE_MAX;
        if (number >= arch->dwarf_register_count)
            return false;
        *place = arch->dwarf_registers[number];
        // One location for the whole function may be where the prologue moves the argument to.
        return start == address || is_argument_register(*place);
    }
    return false;
}

static Operand recorded_location(Dwarf_Die *parameter, uint64_t address, const CType *type,
                                 const char *problem) {
    Register place = {0};
    uint64_t constant = 0;
    if (!parameter || !ctype_integer(type->size, false) || ctype_is_record(type))
        return (Operand){.problem = problem};
    if (recorded_register(parameter, address, &place))
        return operand_in_register(place, type);
    if (die_number(parameter, DW_AT_const_value, &constant))
        return (Operand){.displacement = (int64_t)constant,
                         .size = (uint8_t)type->size,
                         .is_signed = type->is_signed};
    return (Operand){.problem = problem};
}

static bool contradicts(Dwarf_Die *parameter, uint64_t address, const Operand *expected) {
    Register place = {0};
    return !expected->problem && expected->size && recorded_register(parameter, address, &place) &&
           place.offset != expected->base.offset;
}

const BinarySignature *binary_signature(Binary *binary, uint64_t address) {
    DebugInfo *info = binary_debug_info(binary);
    Dwarf_Die function;
    if (!info || !debug_info_function(info, address, &function))
        return NULL;
    Arena *arena = info->arena;
    Dwarf_Die original = original_of(function);
    Dies declared = {0}, copies = {0};
    list_parameters(arena, &original, &declared);
    list_parameters(arena, &function, &copies);

    BinarySignature *signature = arena_new(arena, BinarySignature);
    signature->result = debug_info_ctype_of(info, &function);
    Convention convention = convention_begin(info, &function);
    bool is_changed = binary_is_clone(binary, address) ||
                      die_number_or(&function, DW_AT_calling_convention, 0) == DW_CC_nocall;
    VEC(Dwarf_Die *) recorded = {0};
    vec_each (die, &declared) {
        Dwarf_Die *copy = copy_of(&copies, die);
        if (!copy && is_optional(die))
            continue;
        BinaryParameter parameter = {.name = die_name(die), .type = debug_info_ctype_of(info, die)};
        if (!parameter.type->size && ctype_is_record(parameter.type))
            ctype_members(parameter.type);
        parameter.location = convention_place(&convention, die, parameter.type);
        if (convention.is_lost)
            parameter.location = recorded_location(copy, address, parameter.type, UNPLACED);
        // Some compilers change a static function and leave no mark of it.
        is_changed |=
            !die_flag(&function, DW_AT_external) && contradicts(copy, address, &parameter.location);
        vec_push(arena, &signature->parameters, parameter);
        vec_push(arena, &recorded, copy);
    }
    for (size_t i = 0; is_changed && i < recorded.count; i++) {
        BinaryParameter *parameter = &signature->parameters.items[i];
        parameter->location =
            recorded_location(recorded.items[i], address, parameter->type, CHANGED);
    }
    return signature;
}
