// Types as the runtime sees them.
#include "compiler/type.h"

static const Labels *printed_labels(Arena *arena, const Labels *labels, Naming naming) {
    if (!labels || naming != NAMING_NUMBER)
        return labels;
    // A C enum's 0 is a number like any other, even where it has no name.
    Labels *numeric = arena_copy(arena, labels, sizeof *labels);
    numeric->unnamed_prefix = "";
    return numeric;
}

static const Shape *shape_of_c(Arena *arena, const CType *ctype);

static void add_c_members(Arena *arena, Shape *shape, const CType *ctype, uint64_t base) {
    vec_each (member, ctype_members(ctype)) {
        uint64_t bit = base + member->bit_offset;
        if (!*member->name) {
            if (ctype_is_record(member->type))
                add_c_members(arena, shape, member->type, bit);
            continue;
        }
        const Shape *inner = shape_of_c(arena, member->type);
        vec_push(arena, &shape->members,
                 (ShapeMember){member->name, (uint32_t)(bit / 8), (uint8_t)(bit % 8),
                               (uint8_t)member->bit_width, inner});
    }
}

static const Shape *shape_of_c(Arena *arena, const CType *ctype) {
    Shape *shape = arena_new(arena, Shape);
    *shape = (Shape){.kind = SHAPE_RECORD, .size = (uint32_t)ctype->size};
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
        add_c_members(arena, shape, ctype, 0);
    }
    return shape;
}

const Shape *type_shape(Arena *arena, const Type *type) {
    if (type->kind == TYPE_FOREIGN)
        return shape_of_c(arena, type->ctype);
    Shape *shape = arena_new(arena, Shape);
    *shape = (Shape){.kind = type->shape,
                     .size = type->size,
                     .is_signed = type_is_signed(type),
                     .bits = type->kind == TYPE_INTEGER ? type->bits : 64,
                     .labels = printed_labels(arena, type->labels, type->naming),
                     .unit = type->is_loose ? UNIT_NONE : type->unit,
                     .text = type->text,
                     .stack_style = type->stack_style};
    switch (type->kind) {
    case TYPE_BOOL:
        shape->kind = SHAPE_BOOL;
        break;
    case TYPE_INTEGER:
        shape->kind = SHAPE_INTEGER;
        break;
    case TYPE_POINTER:
        shape->kind = SHAPE_ADDRESS;
        break;
    case TYPE_STRING:
        shape->kind = SHAPE_STRING;
        shape->marks_cuts = true;
        break;
    case TYPE_OPTIONAL:
        shape->kind = SHAPE_OPTIONAL;
        shape->element = type_shape(arena, type->members.items[0].type);
        break;
    case TYPE_RECORD:
        shape->kind =
            type->members.count && type->members.items[0].name ? SHAPE_RECORD : SHAPE_TUPLE;
        vec_each (member, &type->members)
            vec_push(arena, &shape->members,
                     (ShapeMember){.name = member->name,
                                   .offset = member->offset,
                                   .shape = type_shape(arena, member->type)});
        break;
    default:
        break;
    }
    return shape;
}
