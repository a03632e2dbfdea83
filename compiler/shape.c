// Types as the runtime sees them.
#include "compiler/type.h"

static const Shape *shape_of_c(Arena *arena, const CType *ctype) {
    Shape *shape = arena_make(arena, Shape, .kind = SHAPE_RECORD, .size = (uint32_t)ctype->size);
    if (ctype->kind == CTYPE_BOOL) {
        shape->kind = SHAPE_BOOL;
    } else if (ctype->kind == CTYPE_INTEGER) {
        shape->kind = SHAPE_INTEGER;
        shape->is_signed = ctype->is_signed;
        shape->bits = (uint8_t)(ctype->size * 8);
    } else if (ctype->kind == CTYPE_POINTER) {
        shape->kind = SHAPE_ADDRESS;
    } else if (ctype->kind == CTYPE_ARRAY) {
        shape->kind = ctype->target->is_char || !ctype->target->size ? SHAPE_STRING : SHAPE_ARRAY;
        shape->element = shape_of_c(arena, ctype->target);
    } else if (ctype_is_record(ctype)) {
        CMembers members = ctype_named_members(arena, ctype);
        vec_each (member, &members)
            vec_push(arena, &shape->members,
                     (ShapeMember){member->name, (uint32_t)(member->bit_offset / 8),
                                   (uint8_t)(member->bit_offset % 8), (uint8_t)member->bit_width,
                                   shape_of_c(arena, member->type)});
    }
    return shape;
}

static ShapeKind kind_of(const Type *type) {
    static const ShapeKind plain[] = {[TYPE_BOOL] = SHAPE_BOOL,
                                      [TYPE_INTEGER] = SHAPE_INTEGER,
                                      [TYPE_POINTER] = SHAPE_ADDRESS,
                                      [TYPE_STRING] = SHAPE_STRING,
                                      [TYPE_OPTIONAL] = SHAPE_OPTIONAL};
    if (type->kind == TYPE_RECORD)
        return type->members.count && type->members.items[0].name ? SHAPE_RECORD : SHAPE_TUPLE;
    return type->kind == TYPE_TOKEN || type->kind == TYPE_BLOB ? type->shape : plain[type->kind];
}

const Shape *type_shape(Arena *arena, const Type *type) {
    if (type->kind == TYPE_FOREIGN)
        return shape_of_c(arena, type->ctype);
    Shape *shape =
        arena_make(arena, Shape, .kind = kind_of(type), .marks_cuts = type->kind == TYPE_STRING,
                   .size = type->size, .is_signed = type_is_signed(type),
                   .bits = type->kind == TYPE_INTEGER ? type->bits : 64, .labels = type->labels,
                   .unit = type->is_loose ? UNIT_NONE : type->unit, .text = type->text,
                   .stack_style = type->stack_style, .stack_part = type->stack_part);
    if (type->kind == TYPE_OPTIONAL)
        shape->element = type_shape(arena, type->members.items[0].type);
    else
        vec_each (member, &type->members)
            vec_push(arena, &shape->members,
                     (ShapeMember){member->name, member->offset,
                                   .shape = type_shape(arena, member->type)});
    return shape;
}
