// The language's values as C would see them: `typeof`, `sizeof` and addresses.
#include <sys/param.h>

#include "compiler/check/checker.h"

static const CType *as_ctype(Checker *k, const Type *type);

static const CType *record_as_ctype(Checker *k, const Type *type) {
    CType *record = ctype_new_record(k->arena, CTYPE_STRUCT, NULL, 0);
    record->alignment = 1;
    vec_each (member, &type->members) {
        const CType *part = as_ctype(k, member->type);
        record->size = round_up(record->size, alignment_of(part)) + part->size;
        record->alignment = MAX(record->alignment, alignment_of(part));
    }
    record->size = round_up(record->size, record->alignment);
    return record;
}

static const CType *as_ctype(Checker *k, const Type *type) {
    switch (type->kind) {
    case TYPE_BOOL:
        return ctype_basic("bool");
    case TYPE_INTEGER:
        return ctype_integer(type->bits / 8U, type->sign == SIGN_SIGNED);
    case TYPE_POINTER:
    case TYPE_FOREIGN:
        return type->ctype;
    case TYPE_STRING:
        return ctype_array_of(k->arena, ctype_basic("char"), MAX(type->capacity, 1));
    case TYPE_RECORD:
        return record_as_ctype(k, type);
    default:
        return ctype_array_of(k->arena, ctype_integer(8, false), type->size / 8);
    }
}

uint64_t size_as_in_c(Checker *k, const Type *type) {
    return as_ctype(k, type)->size;
}

// A map that is named without its key stands for the key.
static const Type *check_operand(Checker *k, Node *operand) {
    if (operand->kind != NODE_MAP || operand->list.count ||
        (operand->store->first_access && !operand->store->key))
        return type_stored(k->arena, check_value(k, operand));
    operand->type = &type_void;
    is_ever_written(k, operand);
    return operand->store->key ? operand->store->key : &type_unknown;
}

const Type *check_type_name(Checker *k, Node *node) {
    const TypeName *name = node->type_name;
    if (!name->operand)
        return resolve_type(k->c, k->diagnostics, node->scope, first_probe(k)->binary, name);
    const Type *type = check_operand(k, node->third);
    if (type->kind == TYPE_UNKNOWN || (!name->stars && !name->dimensions.count))
        return type;
    if (!type_is_number(type) && type->kind != TYPE_STRING && type->kind != TYPE_FOREIGN)
        return reject(k, node->third, "%s is not a C type, so it has no pointers or arrays",
                      type_text(k->arena, type));
    const CType *ctype =
        apply_declarator(k->c, k->diagnostics, node->scope, as_ctype(k, type), name);
    return ctype ? type_of_c(k->arena, ctype, false) : &type_unknown;
}

static const Type *pointer_to(Checker *k, const CType *target) {
    return type_of_c(k->arena, ctype_pointer_to(k->arena, target), false);
}

static const Type *pointer_to_own(Checker *k, const Type *const *pointee) {
    const Type *type = *pointee;
    if (type->kind == TYPE_UNKNOWN)
        return type;
    // A tuple is not laid out as C would have it, so only `pointee` can describe it.
    Type pointer = *pointer_to(k, type->members.count ? ctype_basic("void") : as_ctype(k, type));
    pointer.pointee = pointee;
    return type_copy(k->arena, pointer);
}

// That of a plain value; for anything else, the map's own.
static const Type *check_map_address(Checker *k, Node *map) {
    Store *store = map->store;
    map->type = &type_void;
    if (map->list.count)
        check_key(k, map);
    if (!is_ever_written(k, map))
        return &type_unknown;
    if (store->measures.count && map->list.count)
        return reject(k, map, "each CPU has its own part of this, so it has no one address");
    return store->measures.count || (store->key && !map->list.count)
               ? pointer_to(k, ctype_basic("void"))
               : pointer_to_own(k, &store->value);
}

const Type *check_address(Checker *k, Node *node) {
    Node *operand = node->left;
    if (operand->kind == NODE_MAP)
        return check_map_address(k, operand);
    if (check_value(k, operand)->kind == TYPE_UNKNOWN)
        return &type_unknown;
    if (operand->kind == NODE_VARIABLE)
        return pointer_to_own(k, &operand->variable->type);
    if (!is_place(operand) || operand->detail->member.bit_width)
        return reject(
            k, node,
            "only a variable, a map, or a member or an element in traced memory has an address");
    return pointer_to(k, operand->detail->member.type);
}
