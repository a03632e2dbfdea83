#include "compiler/type.h"

#include <string.h>

#include "base/text.h"

const Type type_unknown = {.kind = TYPE_UNKNOWN, .size = 8};
const Type type_void = {.kind = TYPE_VOID};
const Type type_bool = {.kind = TYPE_BOOL, .size = 8, .bits = 8};
const Type type_int64 = {.kind = TYPE_INTEGER, .size = 8, .bits = 64, .sign = SIGN_SIGNED};
const Type type_uint64 = {.kind = TYPE_INTEGER, .size = 8, .bits = 64, .sign = SIGN_UNSIGNED};
const Type type_duration = {
    .kind = TYPE_INTEGER, .size = 8, .bits = 64, .sign = SIGN_SIGNED, .unit = {.nanoseconds = 1}};

// Sizes stop here, far past what any check lets through, so that they cannot wrap.
static uint32_t size_in_words(uint64_t bytes) {
    const uint64_t ceiling = 1U << 30;
    return (uint32_t)round_up(bytes == 0 ? 1 : bytes < ceiling ? bytes : ceiling, 8);
}

const Type *type_copy(Arena *arena, Type type) {
    return arena_copy(arena, &type, sizeof type);
}

const Type *type_integer(Arena *arena, unsigned bits, Sign sign) {
    return arena_make(arena, Type, .kind = TYPE_INTEGER, .size = 8, .bits = (uint8_t)bits,
                      .sign = sign);
}

const Type *type_string(Arena *arena, uint64_t capacity) {
    return arena_make(arena, Type, .kind = TYPE_STRING, .size = size_in_words(capacity),
                      .capacity = (uint32_t)capacity);
}

const Type *type_opaque(Arena *arena, ShapeKind shape, uint64_t size, const char *text) {
    return arena_make(arena, Type, .kind = size == 8 ? TYPE_TOKEN : TYPE_BLOB,
                      .size = size_in_words(size), .shape = shape, .text = text);
}

const Type *type_stack(Arena *arena, StackStyle style) {
    return arena_make(arena, Type, TYPE_TOKEN, 8, .shape = SHAPE_STACK, .stack_style = style);
}

const Type *type_named(Arena *arena, Type number, const Labels *labels, LabelNaming naming) {
    number.labels = labels;
    number.naming = naming;
    return type_copy(arena, number);
}

const Type *type_record(Arena *arena, TypeMembers members) {
    uint64_t size = 0;
    vec_each (member, &members) {
        member->offset = (uint32_t)size;
        size += member->type->size;
    }
    return arena_make(arena, Type, .kind = TYPE_RECORD, .size = size_in_words(size),
                      .members = members);
}

const Type *type_optional(Arena *arena, const Type *value) {
    if (value->kind == TYPE_UNKNOWN)
        return value;
    Type type = {.kind = TYPE_OPTIONAL, .size = 8 + value->size};
    vec_push(arena, &type.members, (TypeMember){.type = value, .offset = 8});
    return type_copy(arena, type);
}

static bool is_string(const CType *ctype) {
    return ctype->kind == CTYPE_ARRAY && ctype->target->is_char;
}

const Type *type_of_c(Arena *arena, const CType *ctype, bool is_direct) {
    Type type = {.kind = TYPE_FOREIGN, .size = 8, .ctype = ctype};
    switch (ctype->kind) {
    case CTYPE_VOID:
        return &type_void;
    case CTYPE_BOOL:
        return &type_bool;
    case CTYPE_INTEGER:
        type = *type_integer(arena, (unsigned)ctype->size * 8,
                             ctype->is_signed ? SIGN_SIGNED : SIGN_UNSIGNED);
        type.labels = ctype->labels;
        break;
    case CTYPE_POINTER:
        type.kind = TYPE_POINTER;
        type.is_direct = is_direct && ctype->is_verifier_typed;
        break;
    default:
        if (is_string(ctype) && ctype->count)
            return type_string(arena, ctype->count);
        if (ctype_is_record(ctype))
            ctype_members(ctype); // which completes its size
        type.size = size_in_words(ctype->size);
        type.is_direct = is_direct;
    }
    return type_copy(arena, type);
}

const Type *type_stored(Arena *arena, const Type *type) {
    if (!type->is_direct)
        return type;
    Type stored = *type;
    stored.is_direct = false;
    return type_copy(arena, stored);
}

const Type *type_of_labels(Arena *arena, const Labels *labels) {
    size_t longest = 0;
    vec_each (label, &labels->names)
        longest = strlen(label->name) > longest ? strlen(label->name) : longest;
    return type_string(arena, longest + 1);
}

bool type_is_scalar(const Type *type) {
    return type->kind >= TYPE_BOOL && type->kind <= TYPE_TOKEN;
}

bool type_is_number(const Type *type) {
    return type->kind >= TYPE_BOOL && type->kind <= TYPE_POINTER;
}

bool type_is_signed(const Type *type) {
    return type->kind == TYPE_INTEGER && type->sign != SIGN_UNSIGNED;
}

bool type_is_text(const Type *type) {
    return type->kind == TYPE_STRING || (type->labels && type->naming != NAMING_NUMBER);
}

bool type_is_stack(const Type *type) {
    return type->kind == TYPE_TOKEN && type->shape == SHAPE_STACK;
}

static const char *const stack_part_names[] = {"",     "user",  "kernel",  "leaf",
                                               "line", "__own", "__tested"};

bool find_stack_part(const char *name, StackPart *part) {
    for (*part = STACK_PART_USER; *part < COUNT_OF(stack_part_names); ++*part)
        if (equal(name, stack_part_names[*part]))
            return true;
    return false;
}

bool type_has_firm_unit(const Type *type) {
    return !unit_is_none(type->unit) && !type->is_loose;
}

static bool same_text(const char *left, const char *right) {
    return left == right || (left && right && equal(left, right));
}

// A script may describe a type again that the kernel or another binary has described.
static bool same_ctype(const CType *left, const CType *right) {
    return left == right || (left && right && left->kind == right->kind &&
                             left->size == right->size && equal(left->name, right->name));
}

bool type_equal(const Type *left, const Type *right) {
    if (left == right)
        return true;
    if (left->kind != right->kind || left->size != right->size || left->bits != right->bits ||
        left->sign != right->sign || !unit_equal(left->unit, right->unit) ||
        left->is_loose != right->is_loose || left->is_register != right->is_register ||
        left->is_untyped_result != right->is_untyped_result || left->labels != right->labels ||
        left->naming != right->naming || !same_ctype(left->ctype, right->ctype) ||
        left->is_direct != right->is_direct || left->pointee != right->pointee ||
        left->shape != right->shape || !same_text(left->text, right->text) ||
        left->stack_style != right->stack_style || left->stack_part != right->stack_part ||
        left->members.count != right->members.count)
        return false;
    for (size_t i = 0; i < left->members.count; i++) {
        const TypeMember *a = &left->members.items[i], *b = &right->members.items[i];
        if (!same_text(a->name, b->name) || !type_equal(a->type, b->type))
            return false;
    }
    return true;
}

static bool same_capacities(const Type *left, const Type *right) {
    return left->capacity == right->capacity &&
           !vec_any(member, &left->members,
                    !same_capacities(member->type,
                                     right->members.items[member - left->members.items].type));
}

bool type_identical(const Type *left, const Type *right) {
    return type_equal(left, right) && same_capacities(left, right);
}

static bool is_plain_literal(const Type *type) {
    return type->kind != TYPE_POINTER && type->sign == SIGN_EITHER && unit_is_none(type->unit);
}

static unsigned bits_when_signed(const Type *type) {
    return type->sign == SIGN_SIGNED || type->bits == 64 ? type->bits : type->bits * 2U;
}

// An enumerator keeps its names beside a literal, but not beside another enum's or the result of
// arithmetic. Then the type takes a sign, so that no later join brings the names back.
static void join_enumerator(Type *joined, const Type *enumerator, const Type *other) {
    bool keeps_names = !other->labels && other->bits < 64;
    joined->labels = keeps_names ? enumerator->labels : NULL;
    if (!keeps_names)
        *joined = type_int64;
}

static const Type *join_integers(Arena *arena, const Type *left, const Type *right) {
    bool left_is_firm = type_has_firm_unit(left), right_is_firm = type_has_firm_unit(right);
    if (left_is_firm && right_is_firm && !unit_equal(left->unit, right->unit))
        return NULL;
    Type type = type_int64;
    type.sign = left->sign > right->sign ? left->sign : right->sign;
    unsigned left_bits = type.sign == SIGN_SIGNED ? bits_when_signed(left) : left->bits;
    unsigned right_bits = type.sign == SIGN_SIGNED ? bits_when_signed(right) : right->bits;
    type.bits = (uint8_t)(left_bits > right_bits ? left_bits : right_bits);

    type.is_register = left->is_register || right->is_register;
    type.is_untyped_result = left->is_untyped_result || right->is_untyped_result;

    // A plain literal leaves the other side's meaning as it is.
    const Type *lead = is_plain_literal(left) || (right_is_firm && !left_is_firm) ? right : left;
    const Type *other = lead == left ? right : left;
    if (is_plain_literal(other) || type_has_firm_unit(lead) ||
        unit_equal(lead->unit, other->unit)) {
        type.unit = lead->unit;
        type.is_loose = lead->is_loose;
    }
    if (is_plain_literal(other) || lead->labels == other->labels) {
        type.labels = lead->labels;
        type.naming = lead->naming;
    }
    if (is_plain_literal(left) && is_plain_literal(right) && left->labels != right->labels)
        join_enumerator(&type, left->labels ? left : right, left->labels ? right : left);
    return type_copy(arena, type);
}

static const Type *join_numbers(Arena *arena, const Type *left, const Type *right) {
    if (left->kind != TYPE_POINTER && right->kind != TYPE_POINTER)
        return join_integers(arena, left, right);
    if (left->kind != right->kind) {
        const Type *pointer = left->kind == TYPE_POINTER ? left : right;
        return is_plain_literal(pointer == left ? right : left) ? type_stored(arena, pointer)
                                                                : &type_uint64;
    }
    if (left->pointee && left->pointee == right->pointee)
        return right;
    if (same_ctype(left->ctype, right->ctype) && left->pointee != right->pointee)
        return type_of_c(arena, left->ctype, false);
    if (same_ctype(left->ctype, right->ctype))
        return left->is_direct ? right : left;
    return type_of_c(arena, ctype_pointer_to(arena, ctype_basic("void")), false);
}

// Named members match by name, in any order.
static const Type *join_records(Arena *arena, const Type *left, const Type *right) {
    if (left->members.count != right->members.count)
        return NULL;
    TypeMembers members = {0};
    vec_each (member, &left->members) {
        const TypeMember *other = &right->members.items[members.count];
        vec_each (candidate, &right->members)
            if (member->name && same_text(candidate->name, member->name))
                other = candidate;
        const Type *type = type_join(arena, member->type, other->type);
        if (!type || !same_text(member->name, other->name))
            return NULL;
        vec_push(arena, &members, (TypeMember){member->name, type, 0});
    }
    return type_record(arena, members);
}

static const Type *value_of(const Type *type) {
    return type->kind == TYPE_OPTIONAL ? type->members.items[0].type : type;
}

static const Type *as_string(Arena *arena, const Type *type) {
    return type->labels ? type_of_labels(arena, type->labels) : type;
}

const Type *type_join(Arena *arena, const Type *left, const Type *right) {
    if (left->kind == TYPE_UNKNOWN)
        return right;
    if (right->kind == TYPE_UNKNOWN || type_identical(left, right))
        return left;
    if (left->kind == TYPE_OPTIONAL || right->kind == TYPE_OPTIONAL) {
        const Type *value = type_join(arena, value_of(left), value_of(right));
        return value ? type_optional(arena, value) : NULL;
    }
    if (type_is_text(left) && type_is_text(right) &&
        (!left->labels || left->labels != right->labels)) {
        left = as_string(arena, left);
        right = as_string(arena, right);
        return left->size < right->size || left->capacity < right->capacity ? right : left;
    }
    if (type_is_number(left) && type_is_number(right))
        return join_numbers(arena, left, right);
    if (left->kind != right->kind)
        return NULL;
    if (left->kind == TYPE_RECORD)
        return join_records(arena, left, right);
    if (left->kind == TYPE_FOREIGN)
        return same_ctype(left->ctype, right->ctype) ? type_stored(arena, left) : NULL;
    if (left->shape != right->shape || !same_text(left->text, right->text))
        return NULL;
    return left->size < right->size ? right : left;
}

const char *unit_text(Arena *arena, Unit unit) {
    if (unit_is_none(unit))
        return "plain number";
    return unit_equal(unit, UNIT_DURATION) ? "duration"
           : unit_equal(unit, UNIT_SIZE)   ? "size"
                                           : unit_symbol(arena, unit);
}

static const char *record_text(Arena *arena, const Type *type) {
    Text text = {0};
    text_add(&text, "(");
    vec_each (member, &type->members)
        text_printf(&text, "%s%s%s%s", text.length > 1 ? ", " : "",
                    member->name ? member->name : "", member->name ? " = " : "",
                    type_text(arena, member->type));
    text_add(&text, ")");
    return text_finish(&text, arena);
}

const char *type_text(Arena *arena, const Type *type) {
    static const char *const opaque[] = {
        [SHAPE_BUFFER] = "buffer",    [SHAPE_INET] = "inet",
        [SHAPE_MAC] = "mac_address",  [SHAPE_USERNAME] = "username",
        [SHAPE_CGROUP] = "cgroup",    [SHAPE_CGROUP_PATHS] = "cgroup_path",
        [SHAPE_TIME] = "timestamp",   [SHAPE_KERNEL_SYMBOL] = "ksym",
        [SHAPE_USER_SYMBOL] = "usym", [SHAPE_STACK] = "stack",
    };
    if (type_is_text(type))
        return "string";
    if (type->stack_part)
        return arena_printf(arena, "stack.%s", stack_part_names[type->stack_part]);
    switch (type->kind) {
    case TYPE_BOOL:
        return "bool";
    case TYPE_INTEGER:
        if (type_has_firm_unit(type))
            return unit_text(arena, type->unit);
        return type->sign == SIGN_EITHER
                   ? "integer"
                   : arena_printf(arena, "%sint%d", type_is_signed(type) ? "" : "u", type->bits);
    case TYPE_POINTER:
    case TYPE_FOREIGN:
        return type->ctype->name;
    case TYPE_TOKEN:
    case TYPE_BLOB:
        return type->shape == SHAPE_GROUP_NAME ? type->text : opaque[type->shape];
    case TYPE_RECORD:
        return record_text(arena, type);
    case TYPE_OPTIONAL:
        return type_text(arena, value_of(type));
    default:
        return "nothing";
    }
}
