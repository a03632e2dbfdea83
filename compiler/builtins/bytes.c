// Reading a payload, and building a value a piece at a time.
#include <string.h>

#include "compiler/builtins/builtin.h"

// A buffer's length comes first.
enum { BUFFER_HEADER = 8, LARGEST_PEEK = 1024 };
static const uint64_t EACH_BYTE = 0x0101010101010101;

static Node *fold_ord(Compiler *c, Node *call) {
    if (!has_literals(c, call, 1))
        return NULL;
    const char *text = call->list.items[0]->text;
    if (!*text || strlen(text) > 8)
        error_at(c, call->span, "`ord` takes from 1 to 8 bytes");
    uint64_t value = 0;
    for (; *text; text++)
        value = value << 8 | (uint8_t)*text;
    return make_integer(c, call->span, value);
}

// ---- Buffers

static const Type *check_peek(Checker *k, Node *call) {
    Wide most = 1;
    expect_number(k, call->list.items[0]);
    expect_number(k, call->list.items[1]);
    expect_constant(k, call->list.items[2], 1, LARGEST_PEEK, &most);
    detail_of(k->c, call)->number = (uint64_t)most;
    return type_opaque(k->arena, SHAPE_BUFFER, BUFFER_HEADER + (uint64_t)most, NULL);
}

static void generate_peek(Generator *g, Node *call, IrValue into) {
    Ir *ir = g->ir;
    uint32_t most = (uint32_t)call->detail->number;
    IrValue address = generate_number(g, call->list.items[0]);
    IrValue length = clamped_length(g, call->list.items[1], most);
    // In line, since a parser does this for each window.
    for (uint32_t at = 0; at < call->type->size; at += 8)
        zero_bytes(g, ir_offset(ir, into, at), 8);
    IrBlock done = ir_when(ir, length);
    IrValue result =
        read_memory(g, ir_offset(ir, into, BUFFER_HEADER), ir_at_most(ir, length, most), address);
    ir_jump_if(ir, ir_test_with(ir, IR_LESS, result, 0), done);
    ir_store(ir, into, length, 8);
    ir_enter(ir, done);
}

static bool is_buffer(const Type *type) {
    return type->kind == TYPE_BLOB && type->shape == SHAPE_BUFFER;
}

static const Type *check_buflen(Checker *k, Node *call) {
    expect(k, call->list.items[0], is_buffer(call->list.items[0]->type), "a buffer");
    return &type_uint64;
}

static IrValue generate_buflen(Generator *g, Node *call) {
    return ir_load(g->ir, generate(g, call->list.items[0]), 8);
}

typedef struct {
    IrValue start;
    uint32_t size; // a multiple of 8
} ByteRange;

static ByteRange bytes_of(Generator *g, Node *node) {
    uint32_t header = is_buffer(node->type) ? BUFFER_HEADER : 0;
    return (ByteRange){ir_offset(g->ir, generate(g, node), header), node->type->size - header};
}

static void expect_bytes(Checker *k, Node *call) {
    const Node *bytes = call->list.items[0];
    expect(k, bytes, is_buffer(bytes->type) || bytes->type->kind == TYPE_STRING,
           "a buffer or a string");
    for (size_t i = 1; i < call->list.count; i++)
        expect_number(k, call->list.items[i]);
}

static const Type *check_byte_at(Checker *k, Node *call) {
    expect_bytes(k, call);
    return &type_uint64;
}

static IrValue generate_byte_at(Generator *g, Node *call) {
    Ir *ir = g->ir;
    ByteRange bytes = bytes_of(g, call->list.items[0]);
    IrValue index = generate_number(g, call->list.items[1]), byte = ir_variable(ir, ir_int(ir, 0));
    IrBlock outside = ir_when(ir, ir_test_with(ir, IR_BELOW, index, bytes.size));
    ir_store(ir, byte,
             ir_load(ir, ir_offset_by(ir, bytes.start, ir_at_most(ir, index, bytes.size - 1)), 1),
             8);
    ir_enter(ir, outside);
    return ir_load(ir, byte, 8);
}

static const Type *check_index_of(Checker *k, Node *call) {
    expect_bytes(k, call);
    return &type_int64;
}

// A word at a time. Words are aligned, as the verifier wants them on the stack.
static IrValue generate_index_of(Generator *g, Node *call) {
    Ir *ir = g->ir;
    const Node *source = call->list.items[0];
    ByteRange bytes = bytes_of(g, call->list.items[0]);
    IrValue byte = ir_narrow(ir, generate_number(g, call->list.items[1]), 8, false);
    IrValue from = call->list.count > 2 ? generate_number(g, call->list.items[2]) : ir_int(ir, 0);
    IrValue pattern = ir_with(ir, IR_MULTIPLY, byte, EACH_BYTE);
    // These bits hide the bytes of the first word that lie before `from`.
    IrValue skipped = ir_with(ir, IR_SHIFT_LEFT, ir_with(ir, IR_AND, from, 7), 3);
    IrValue hidden = ir_variable(
        ir, ir_with(ir, IR_SUBTRACT, ir_apply(ir, IR_SHIFT_LEFT, ir_int(ir, 1), skipped), 1));
    IrValue found = ir_variable(ir, ir_int(ir, UINT64_MAX));
    IrBlock done = ir_block(ir);
    CountedLoop loop = begin_counted_loop(g, bytes.size / 8);
    IrValue index = ir_apply(ir, IR_ADD, ir_with(ir, IR_SHIFT_RIGHT, from, 3), loop.index);
    ir_jump_unless(ir, ir_test_with(ir, IR_BELOW, index, bytes.size / 8), done);
    IrValue offset = ir_with(ir, IR_SHIFT_LEFT, ir_at_most(ir, index, bytes.size / 8 - 1), 3);
    IrValue word =
        ir_apply(ir, IR_XOR, ir_load(ir, ir_offset_by(ir, bytes.start, offset), 8), pattern);
    IrValue zeros = zero_byte_marks(g, ir_apply(ir, IR_OR, word, ir_load(ir, hidden, 8)));
    IrBlock next = ir_when(ir, zeros);
    // The product moves the number of the first marked byte to the top.
    IrValue first = ir_apply(ir, IR_AND, zeros, ir_apply(ir, IR_SUBTRACT, ir_int(ir, 0), zeros));
    IrValue product =
        ir_with(ir, IR_MULTIPLY, ir_with(ir, IR_SHIFT_RIGHT, first, 7), 0x0001020304050607);
    IrValue place = ir_apply(ir, IR_ADD, offset, ir_with(ir, IR_SHIFT_RIGHT, product, 56));
    if (is_buffer(source->type)) {
        IrValue length = ir_load(ir, ir_offset(ir, bytes.start, (uint64_t)-BUFFER_HEADER), 8);
        ir_jump_unless(ir, ir_test(ir, IR_BELOW, place, length), done);
    }
    ir_store(ir, found, place, 8);
    ir_jump(ir, done);
    ir_enter(ir, next);
    ir_store(ir, hidden, ir_int(ir, 0), 8);
    end_counted_loop(g, loop);
    ir_enter(ir, done);
    return ir_load(ir, found, 8);
}

// ---- `$record.member = value` and `$string[index] = byte`, which become __set(part, value)

// The type of the part's variable, if the part had this one.
static const Type *type_around(Checker *k, const Node *part, const Type *type) {
    if (!part->left)
        return type;
    TypeMembers members = {0};
    vec_each (member, &part->left->type->members)
        vec_push(k->arena, &members,
                 (TypeMember){member->name,
                              .type = member->offset == part->integer ? type : member->type});
    return type_around(k, part->left, type_record(k->arena, members));
}

static bool sets_byte(const Node *part) {
    return part->kind == NODE_INDEX && part->left->type->kind == TYPE_STRING;
}

static const Type *check_set(Checker *k, Node *call) {
    Node *part = call->list.items[0], **value = &call->list.items[1];
    if (part->type->kind == TYPE_UNKNOWN)
        return &type_void;
    for (const Node *at = sets_byte(part) ? part->left : part; at->left; at = at->left)
        if (at->left->type->kind != TYPE_RECORD)
            return reject(k, part,
                          "only a record's member or a string's byte can be assigned to: useq "
                          "never changes the memory that it reads");
    const Type *type = type_join(k->arena, part->type, type_stored(k->arena, (*value)->type));
    if (sets_byte(part)) {
        expect_number(k, *value);
    } else if (expect(k, *value, type != NULL, type_text(k->arena, part->type))) {
        Variable *variable = whole_of(part)->variable;
        learn(k, &variable->type, type_around(k, part, type), *value, variable->span,
              variable->name);
        coerce(k, value, part->type);
    }
    return &type_void;
}

static IrValue address_of_part(Generator *g, Node *part) {
    if (part->kind == NODE_VARIABLE)
        return generate(g, part);
    return ir_offset(g->ir, address_of_part(g, part->left), (uint64_t)part->integer);
}

static bool reads_part(const Node *node, const void *context) {
    const Node *part = context;
    return node->kind == part->kind && (!part->text || equal(node->text, part->text)) &&
           whole_of(node)->variable == whole_of(part)->variable;
}

static IrValue generate_set(Generator *g, Node *call) {
    Ir *ir = g->ir;
    Node *part = call->list.items[0], *value = call->list.items[1];
    if (sets_byte(part)) {
        // The last byte is the string's NUL.
        uint32_t last = part->left->type->size - 2;
        IrValue byte = generate_number(g, value), index = generate_number(g, part->right);
        IrBlock outside = ir_when(ir, ir_test_with(ir, IR_BELOW_EQUAL, index, last));
        ir_store(ir, ir_offset_by(ir, address_of_part(g, part->left), ir_at_most(ir, index, last)),
                 byte, 1);
        ir_enter(ir, outside);
    } else if (value->kind == NODE_CALL && !tree_has(value, reads_part, part)) {
        generate_into(g, value, address_of_part(g, part));
    } else {
        IrValue whole = generate(g, value);
        store_value(g, address_of_part(g, part), whole, part->type);
    }
    return NULL;
}

const Builtin byte_builtins[] = {
    {"ord", 1, 1, .fold = fold_ord},
    {"peek", 3, 3, .check = check_peek, .generate_into = generate_peek},
    {"buflen", 1, 1, .check = check_buflen, .generate = generate_buflen},
    {"byte_at", 2, 2, .check = check_byte_at, .generate = generate_byte_at},
    {"index_of", 2, 3, .check = check_index_of, .generate = generate_index_of},
    {"__set", 2, 2, .check = check_set, .generate = generate_set},
    {0},
};
