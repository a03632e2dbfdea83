// A function's parameters, and where each is at its first instruction.
//
// DWARF's own locations often hold only after the prologue, so the calling convention comes first.
// Where the compiler was free to depart from it, only what DWARF says of that very instruction is
// believed.
#include "base/text.h"
#include "host/elf/calling_convention.h"

#define CHANGED                                                                                    \
    "the compiler changed how this function is called, and did not record where the argument is"
#define UNPLACED                                                                                   \
    "neither the types nor the debug information say where it is at the function's entry"
#define UNRECORDED                                                                                 \
    "the function was inlined, and the compiler did not keep the argument in a register"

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

// Go lists a function's results among its parameters.
static const CType *go_result(DebugInfo *info, Dwarf_Die *function, Dies *parameters) {
    Dwarf_Die *result = vec_find(each, parameters, die_flag(each, DW_AT_variable_parameter));
    return debug_info_ctype_of(info, result ? result : function);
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
    return vec_find(copy, copies, original_of(*copy).addr == parameter->addr);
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

// Where DWARF says that a parameter is at one address.
typedef struct {
    Dwarf_Op *steps;
    size_t count;
    bool starts_there;
} Recorded;

static Recorded recorded_at(Dwarf_Die *parameter, uint64_t address) {
    Dwarf_Attribute location;
    if (!parameter || !dwarf_attr(parameter, DW_AT_location, &location))
        return (Recorded){0};
    Dwarf_Addr base = 0, start = 0, end = 0;
    Dwarf_Op *steps = NULL;
    size_t count = 0;
    for (ptrdiff_t at = 0;
         (at = dwarf_getlocations(&location, at, &base, &start, &end, &steps, &count)) > 0;)
        // An empty range counts: it has the argument, before the function assigns to it.
        if (start == address || (address >= start && address < end))
            return (Recorded){steps, count, start == address};
    return (Recorded){0};
}

static bool register_numbered(size_t number, Register *place) {
    const Arch *arch = arch_native();
    if (number < arch->dwarf_register_count)
        *place = arch->dwarf_registers[number];
    return number < arch->dwarf_register_count;
}

static bool is_in_register(Recorded recorded, Register *place) {
    return recorded.count == 1 &&
           register_numbered((size_t)recorded.steps->atom - DW_OP_reg0, place);
}

// One location for the whole function may be where the prologue moves the argument to.
static bool is_passed_in_register(Recorded recorded, Register *place) {
    return is_in_register(recorded, place) &&
           (recorded.starts_there || is_argument_register(*place));
}

// A constant, or a register plus one.
static bool is_computed(Recorded recorded, Operand *operand) {
    if (recorded.count != 2 || recorded.steps[1].atom != DW_OP_stack_value)
        return false;
    uint8_t atom = recorded.steps->atom;
    bool is_literal = atom >= DW_OP_lit0 && atom <= DW_OP_lit31;
    operand->displacement = is_literal ? atom - DW_OP_lit0 : (int64_t)recorded.steps->number;
    return is_literal || (atom >= DW_OP_const1u && atom <= DW_OP_consts) ||
           register_numbered((size_t)atom - DW_OP_breg0, &operand->base);
}

static Operand recorded_location(Dwarf_Die *parameter, uint64_t address, const CType *type,
                                 bool is_inlined, const char *problem) {
    if (!parameter || !ctype_integer(type->size, false) || ctype_is_record(type))
        return (Operand){.problem = problem};
    Recorded recorded = recorded_at(parameter, address);
    Register place = {0};
    if (is_inlined ? is_in_register(recorded, &place) : is_passed_in_register(recorded, &place))
        return operand_in_register(place, type);
    Operand operand = {.size = (uint8_t)type->size, .is_signed = type->is_signed};
    uint64_t constant = 0;
    if (is_computed(recorded, &operand))
        return operand;
    if (!die_number(parameter, DW_AT_const_value, &constant))
        return (Operand){.problem = problem};
    operand.displacement = (int64_t)constant;
    return operand;
}

static bool contradicts(Dwarf_Die *parameter, uint64_t address, const Operand *expected) {
    Register place = {0};
    return !expected->problem && expected->size &&
           is_passed_in_register(recorded_at(parameter, address), &place) &&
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
    Dwarf_Die unit;
    bool is_go = dwarf_srclang(dwarf_diecu(&function, &unit, NULL, NULL)) == DW_LANG_Go;
    signature->result =
        is_go ? go_result(info, &function, &copies) : debug_info_ctype_of(info, &function);
    Convention convention = convention_begin(info, &function);
    signature->is_rewritten = die_number_or(&function, DW_AT_calling_convention, 0) == DW_CC_nocall;
    bool is_changed = binary_is_clone(binary, address) || is_go || signature->is_rewritten;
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
            parameter.location = recorded_location(copy, address, parameter.type, false, UNPLACED);
        // Some compilers change a static function and leave no mark of it.
        is_changed |=
            !die_flag(&function, DW_AT_external) && contradicts(copy, address, &parameter.location);
        vec_push(arena, &signature->parameters, parameter);
        vec_push(arena, &recorded, copy);
    }
    for (size_t i = 0; is_changed && i < recorded.count; i++) {
        BinaryParameter *parameter = &signature->parameters.items[i];
        parameter->location =
            recorded_location(recorded.items[i], address, parameter->type, false, CHANGED);
    }
    return signature;
}

const BinarySignature *binary_inline_signature(Binary *binary, const InlineSite *site) {
    DebugInfo *info = binary_debug_info(binary);
    Dwarf_Die instance;
    if (!dwarf_offdie(info->dwarf, site->id, &instance))
        return NULL;
    Dwarf_Die original = original_of(instance);
    Dies declared = {0}, copies = {0};
    list_parameters(info->arena, &original, &declared);
    list_parameters(info->arena, &instance, &copies);
    BinarySignature *signature = arena_new(info->arena, BinarySignature);
    vec_each (die, &declared) {
        BinaryParameter parameter = {.name = die_name(die), .type = debug_info_ctype_of(info, die)};
        parameter.location = recorded_location(copy_of(&copies, die), site->address, parameter.type,
                                               true, UNRECORDED);
        vec_push(info->arena, &signature->parameters, parameter);
    }
    return signature;
}
