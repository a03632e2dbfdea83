// Casts, written or implied.
#include <stdlib.h>
#include <string.h>

#include "compiler/generate/generator.h"

// Names whose numbers lie further apart than this go in separate tables.
enum { WIDEST_GAP = 32 };

IrValue convert_scalar(Generator *g, IrValue value, const Type *from, const Type *to) {
    if (from->is_direct && !to->is_direct)
        value = ir_as_number(g->ir, value);
    if (to->kind == TYPE_BOOL)
        return ir_test_with(g->ir, IR_NOT_EQUAL, value, 0);
    if (to->kind == TYPE_INTEGER && to->bits < 64)
        value = ir_narrow(g->ir, value, to->bits, to->sign == SIGN_SIGNED);
    return value;
}

static int by_value(const void *left, const void *right) {
    return COMPARE(((const Label *)left)->value, ((const Label *)right)->value);
}

// A number with no name gives the empty string.
static void write_name(Generator *g, IrValue into, uint32_t size, IrValue number,
                       const Labels *labels) {
    Ir *ir = g->ir;
    Arena *arena = g->c->arena;
    size_t count = labels->names.count;
    Label *sorted = arena_copy(arena, labels->names.items, count * sizeof(Label));
    qsort(sorted, count, sizeof(Label), by_value);
    uint32_t width = type_of_labels(arena, labels)->size;
    zero_bytes(g, into, size);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && (Wide)sorted[end].value - sorted[end - 1].value <= WIDEST_GAP)
            end++;
        uint32_t last = (uint32_t)(sorted[end - 1].value - sorted[first].value);
        char *table = arena_alloc(arena, (size_t)(last + 1) * width);
        for (size_t i = first; i < end; i++)
            strncpy(table + (sorted[i].value - sorted[first].value) * width, sorted[i].name, width);
        IrValue row = ir_with(ir, IR_SUBTRACT, number, (uint64_t)sorted[first].value);
        IrBlock outside = ir_when(ir, ir_test_with(ir, IR_BELOW_EQUAL, row, last));
        IrValue offset = ir_with(ir, IR_MULTIPLY, ir_at_most(ir, row, last), width);
        copy_bytes(
            g, into,
            ir_offset_by(ir, ir_constant_bytes(ir, table, (size_t)(last + 1) * width), offset),
            width);
        ir_enter(ir, outside);
    }
}

static void convert_members(Generator *g, IrValue into, IrValue value, const Type *from,
                            const Type *to) {
    if (to->kind == TYPE_OPTIONAL)
        copy_bytes(g, into, value, 8);
    vec_each (member, &to->members) {
        const TypeMember *source = &from->members.items[member - to->members.items];
        vec_each (other, &from->members)
            if (member->name && equal(member->name, other->name))
                source = other;
        convert_into(g, ir_offset(g->ir, into, member->offset),
                     load_value(g, ir_offset(g->ir, value, source->offset), source->type),
                     source->type, member->type);
    }
}

void convert_into(Generator *g, IrValue into, IrValue value, const Type *from, const Type *to) {
    Ir *ir = g->ir;
    if (type_is_scalar(to)) {
        ir_store(ir, into, convert_scalar(g, value, from, to), 8);
    } else if (to->kind == TYPE_OPTIONAL && from->kind != TYPE_OPTIONAL) {
        ir_store(ir, into, ir_int(ir, 1), 8);
        convert_into(g, ir_offset(ir, into, 8), value, from, to->members.items[0].type);
    } else if (to->members.count) {
        convert_members(g, into, value, from, to);
    } else if (to->kind == TYPE_STRING && from->labels) {
        write_name(g, into, to->size, value, from->labels);
    } else if (type_is_scalar(from)) {
        ir_store(ir, into,
                 ir_narrow(ir, convert_scalar(g, value, from, &type_uint64),
                           (unsigned)to->ctype->size * 8, false),
                 8);
    } else {
        uint32_t shared = from->size < to->size ? from->size : to->size;
        copy_bytes(g, into, value, shared);
        zero_bytes(g, ir_offset(ir, into, shared), to->size - shared);
        for (uint64_t at = to->kind == TYPE_FOREIGN ? to->ctype->size : to->size; at < to->size;
             at++)
            ir_store(ir, ir_offset(ir, into, at), ir_int(ir, 0), 1);
        if (to->kind == TYPE_STRING && from->kind == TYPE_FOREIGN)
            clear_after_end(g, into, to->size);
    }
}

IrValue generate_cast(Generator *g, Node *node, IrValue into) {
    const Type *from = node->left->type, *to = node->type;
    if (to->kind == TYPE_POINTER && !type_is_scalar(from))
        return generate_address(g, node->left);
    IrValue value = generate(g, node->left);
    if (into) {
        convert_into(g, into, value, from, to);
        return NULL;
    }
    if (!type_is_scalar(from))
        value = ir_load(g->ir, value, from->kind == TYPE_STRING ? 1 : 8);
    return convert_scalar(g, value, from, to);
}
