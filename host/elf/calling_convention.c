// Describes each parameter's type from DWARF, asks the Arch how it is passed, and counts the
// registers and the stack that are used.
#include "host/elf/calling_convention.h"

#include <string.h>

#include "base/text.h"

enum {
    WORD = 8,
    LARGEST_VECTOR = 16, // that is passed in one way, whatever the compiler's flags
    MAX_PARTS = 100000,  // ends the walk of a damaged type that holds itself many times
};

typedef struct {
    DebugInfo *info;
    ValueLayout layout;
    unsigned parts;
    bool is_unknown;
    bool is_by_reference; // C++ passes the address of what it may not copy byte by byte
} PassedValue;

static void raise_alignment(PassedValue *value, uint64_t alignment) {
    if (alignment > value->layout.alignment)
        value->layout.alignment = alignment;
}

// The type of `owner`, without typedefs and as it is defined.
static bool complete_type_of(PassedValue *value, Dwarf_Die *owner, Dwarf_Die *type) {
    return die_plain_type(owner, type) && debug_info_complete(value->info, type);
}

static void mark(PassedValue *value, uint64_t offset, uint64_t size, ByteKind kind) {
    for (uint64_t at = offset; at < LARGEST_IN_REGISTERS && at < offset + size; at++)
        if (kind > value->layout.bytes[at])
            value->layout.bytes[at] = kind;
}

// `unit` is the size of each float or vector, or 0 for an integer.
static void note_part(PassedValue *value, uint64_t unit) {
    ValueLayout *layout = &value->layout;
    layout->has_mixed_parts |= !unit || (layout->float_size && layout->float_size != unit);
    layout->float_size = unit;
}

static void align(PassedValue *value, uint64_t offset, uint64_t alignment) {
    if (!alignment)
        return;
    value->layout.is_misaligned |= offset % alignment != 0;
    raise_alignment(value, alignment);
}

static uint64_t size_of_element(PassedValue *value, Dwarf_Die *type) {
    Dwarf_Die target;
    Dwarf_Word size = 0;
    if (dwarf_tag(type) == DW_TAG_ptr_to_member_type) // to a method: an address and an adjustment
        return die_plain_type(type, &target) && dwarf_tag(&target) == DW_TAG_subroutine_type
                   ? 2 * WORD
                   : WORD;
    if (dwarf_tag(type) == DW_TAG_unspecified_type) // nullptr_t
        return WORD;
    value->is_unknown |= dwarf_aggregate_size(type, &size) != 0;
    return size;
}

// libdw cannot measure an array in a unit that names no language, as those that dwz makes, nor one
// of pointers to members or of a type from another unit.
static uint64_t size_of(PassedValue *value, Dwarf_Die *type) {
    Dwarf_Die element = *type;
    uint64_t count = 1;
    for (unsigned depth = 0;
         dwarf_tag(&element) == DW_TAG_array_type && !dwarf_hasattr(&element, DW_AT_byte_size);
         depth++) {
        Dwarf_Die array = element;
        for (Dwarf_Die child = {0}; die_next_child(&array, &child);)
            if (dwarf_tag(&child) == DW_TAG_subrange_type)
                count *= die_subrange_length(&child);
        if (depth > DEEPEST_DWARF || !complete_type_of(value, &array, &element)) {
            value->is_unknown = true;
            return 0;
        }
    }
    return count * size_of_element(value, &element);
}

// ---- C++ classes

// A copy or move constructor takes a reference to its own class, after `this`.
static bool is_copy_constructor(PassedValue *value, Dwarf_Die *record, Dwarf_Die *method) {
    const char *class_name = die_name(record), *name = die_name(method);
    if (strlen(name) != strcspn(class_name, "<") || !starts_with(class_name, name))
        return false;
    for (Dwarf_Die parameter = {0}; die_next_child(method, &parameter);) {
        if (dwarf_tag(&parameter) != DW_TAG_formal_parameter ||
            die_flag(&parameter, DW_AT_artificial))
            continue;
        Dwarf_Die type, target;
        return die_plain_type(&parameter, &type) &&
               (dwarf_tag(&type) == DW_TAG_reference_type ||
                dwarf_tag(&type) == DW_TAG_rvalue_reference_type) &&
               complete_type_of(value, &type, &target) && equal(die_name(&target), class_name);
    }
    return false;
}

// Clang says how a class is passed. With GCC, that has to be told from its methods.
static bool cannot_be_copied_as_bytes(PassedValue *value, Dwarf_Die *record) {
    bool has_deleted_copy = false, has_plain_copy = false;
    for (Dwarf_Die child = {0}; die_next_child(record, &child);) {
        if (die_number_or(&child, DW_AT_virtuality, DW_VIRTUALITY_none) != DW_VIRTUALITY_none)
            return true;
        if (dwarf_tag(&child) != DW_TAG_subprogram)
            continue;
        bool is_copy = is_copy_constructor(value, record, &child);
        if (!is_copy && die_name(&child)[0] != '~')
            continue;
        if (die_flag(&child, DW_AT_deleted))
            has_deleted_copy |= is_copy;
        else if (die_flag(&child, DW_AT_artificial) ||
                 die_number_or(&child, DW_AT_defaulted, DW_DEFAULTED_no) == DW_DEFAULTED_in_class)
            has_plain_copy |= is_copy;
        else
            return true;
    }
    return has_deleted_copy && !has_plain_copy;
}

// ---- Classifying

static void classify_part(PassedValue *value, Dwarf_Die *owner, uint64_t offset, unsigned depth);

static void classify_record(PassedValue *value, Dwarf_Die *record, uint64_t offset,
                            unsigned depth) {
    uint64_t stated = die_number_or(record, DW_AT_calling_convention, 0);
    if (stated ? stated == DW_CC_pass_by_reference : cannot_be_copied_as_bytes(value, record)) {
        value->is_by_reference = true;
        return;
    }
    raise_alignment(value, die_number_or(record, DW_AT_alignment, 1));
    for (Dwarf_Die member = {0}; die_next_child(record, &member);) {
        uint64_t bit_offset = 0, bits = 0;
        if (!die_member_offset(&member, &bit_offset))
            continue;
        raise_alignment(value, die_number_or(&member, DW_AT_alignment, 1));
        if (die_number(&member, DW_AT_bit_size, &bits)) {
            mark(value, offset + bit_offset / 8, (bit_offset % 8 + bits + 7) / 8, BYTE_INTEGER);
            note_part(value, 0);
        } else {
            classify_part(value, &member, offset + bit_offset / 8, depth + 1);
        }
    }
}

static void classify_array(PassedValue *value, Dwarf_Die *array, uint64_t offset, unsigned depth) {
    uint64_t size = size_of(value, array);
    Dwarf_Die element;
    if (die_flag(array, DW_AT_GNU_vector)) {
        value->is_unknown |= size < WORD || size > LARGEST_VECTOR;
        mark(value, offset, WORD, BYTE_FLOAT);
        note_part(value, size);
        align(value, offset, size);
    } else if (complete_type_of(value, array, &element)) {
        uint64_t step = size_of(value, &element);
        for (uint64_t at = 0; at < size && at < LARGEST_IN_REGISTERS; at += step ? step : 1)
            classify_part(value, array, offset + at, depth + 1);
    } else {
        value->is_unknown = true;
    }
}

static void classify_scalar(PassedValue *value, Dwarf_Die *type, uint64_t offset) {
    uint64_t size = size_of(value, type), encoding = die_number_or(type, DW_AT_encoding, 0);
    uint64_t unit = encoding == DW_ATE_complex_float ? size / 2 : size;
    bool is_float = encoding == DW_ATE_float || encoding == DW_ATE_complex_float ||
                    encoding == DW_ATE_decimal_float;
    note_part(value, is_float ? unit : 0);
    if (!is_float)
        mark(value, offset, size, BYTE_INTEGER);
    else if (unit <= WORD)
        mark(value, offset, size, BYTE_FLOAT);
    else if (strstr(die_name(type), "128"))
        mark(value, offset, WORD, BYTE_FLOAT);
    else
        mark(value, offset, size, BYTE_LONG_DOUBLE);
    align(value, offset, dwarf_tag(type) == DW_TAG_ptr_to_member_type ? WORD : unit);
}

static void classify_part(PassedValue *value, Dwarf_Die *owner, uint64_t offset, unsigned depth) {
    Dwarf_Die type;
    if (depth > DEEPEST_DWARF || ++value->parts > MAX_PARTS ||
        !complete_type_of(value, owner, &type)) {
        value->is_unknown = true;
        return;
    }
    if (depth == 0) {
        value->layout.size = size_of(value, &type);
        value->layout.is_record = die_is_record(&type);
    }
    if (die_is_record(&type))
        classify_record(value, &type, offset, depth);
    else if (dwarf_tag(&type) == DW_TAG_array_type)
        classify_array(value, &type, offset, depth);
    else
        classify_scalar(value, &type, offset);
}

static PassedValue classify(Convention *convention, Dwarf_Die *owner) {
    PassedValue value = {.info = convention->info, .layout.alignment = WORD};
    classify_part(&value, owner, 0, 0);
    convention->is_lost |= (value.is_unknown && !value.is_by_reference) ||
                           (value.layout.is_record && !convention->passes_records);
    return value;
}

// ---- Placing

static bool is_c_family(int language) {
    enum { CXX_17 = 0x2a, CXX_20, C_17 }; // elfutils does not name these yet
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11 || language == DW_LANG_C_plus_plus ||
           language == DW_LANG_C_plus_plus_03 || language == DW_LANG_C_plus_plus_11 ||
           language == DW_LANG_C_plus_plus_14 || (language >= CXX_17 && language <= C_17);
}

Convention convention_begin(DebugInfo *info, Dwarf_Die *function) {
    Dwarf_Die unit, type;
    int language = dwarf_srclang(dwarf_diecu(function, &unit, NULL, NULL));
    Convention convention = {.info = info, .passes_records = is_c_family(language)};
    convention.is_lost =
        (!convention.passes_records && language != DW_LANG_Rust) ||
        die_number_or(function, DW_AT_calling_convention, DW_CC_normal) != DW_CC_normal;
    if (!arch_native()->has_result_address_register && die_plain_type(function, &type)) {
        // The caller says where a large result goes, in a hidden first argument.
        PassedValue result = classify(&convention, function);
        if (result.is_by_reference || arch_native()->pass(&result.layout, true).is_in_memory)
            convention.integer_registers = 1;
    }
    return convention;
}

static bool is_scalar(const CType *type) {
    return type->kind == CTYPE_BOOL || type->kind == CTYPE_INTEGER || type->kind == CTYPE_POINTER;
}

Operand operand_in_register(Register place, const CType *type) {
    uint8_t size = ctype_integer(type->size, false) ? (uint8_t)type->size : place.size;
    return (Operand){.base = place, .size = size, .is_signed = type->is_signed};
}

static Operand place_on_stack(Convention *convention, const PassedValue *value, const CType *type) {
    const Arch *arch = arch_native();
    uint64_t offset = round_up(convention->stack_bytes, value->layout.alignment);
    convention->stack_bytes = offset + round_up(value->layout.size, WORD);
    if (value->is_by_reference)
        return (Operand){.problem = "it is passed by an address that is itself on the stack"};
    return (Operand){
        .base = arch->stack_pointer,
        .displacement = (int64_t)(arch->first_stack_argument + offset),
        .is_in_memory = true,
        .size = is_scalar(type) ? (uint8_t)type->size : 0,
        .is_signed = type->is_signed,
    };
}

Operand convention_place(Convention *convention, Dwarf_Die *parameter, const CType *type) {
    const Arch *arch = arch_native();
    PassedValue value = classify(convention, parameter);
    value.is_by_reference |= arch->pass(&value.layout, false).is_by_address;
    if (value.is_by_reference)
        value.layout = (ValueLayout){.size = WORD, .alignment = WORD, .bytes = {BYTE_INTEGER}};
    Passing passing = arch->pass(&value.layout, false);
    size_t integers = passing.integer_registers, floats = passing.float_registers;
    if (passing.starts_at_even_register)
        convention->integer_registers += convention->integer_registers % 2;
    if (passing.is_in_memory || convention->integer_registers + integers > arch->argument_count ||
        convention->float_registers + floats > arch->float_argument_count) {
        if (arch->keeps_arguments_in_order && integers)
            convention->integer_registers = arch->argument_count;
        if (arch->keeps_arguments_in_order && floats)
            convention->float_registers = arch->float_argument_count;
        return place_on_stack(convention, &value, type);
    }

    size_t first = convention->integer_registers;
    convention->integer_registers += integers;
    convention->float_registers += floats;
    if (floats)
        return (Operand){
            .problem = "it is passed in a floating-point register, which a probe cannot read"};
    if (!integers)
        return (Operand){.problem = "it is empty, so nothing is passed"};
    if (value.layout.size > WORD)
        return (Operand){.problem = "it is split between two registers"};
    if (value.is_by_reference)
        return (Operand){.base = arch->arguments[first], .is_in_memory = true};
    return operand_in_register(arch->arguments[first], type);
}
