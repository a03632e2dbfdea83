// Strings and buffers.
#include <string.h>

#include "compiler/builtins/builtin.h"

// The text of a literal or of a script's argument, less what `+ N` skips of it; or null.
static const char *given_text(const Node *node) {
    if (node->kind == NODE_STRING || (node->detail && node->detail->is_script_argument))
        return node->text;
    if (node->kind != NODE_BINARY || node->op != OP_ADD)
        return NULL;
    const char *left = given_text(node->left), *text = left ? left : given_text(node->right);
    Wide skipped = 0;
    if (!text || !constant_value(NULL, left ? node->right : node->left, &skipped) || skipped < 0)
        return NULL;
    return text + strnlen(text, (size_t)skipped);
}

static Node *fold_str(Compiler *c, Node *call) {
    Node **argument = &call->list.items[0];
    const char *text = given_text(*argument);
    Wide length = INT64_MAX;
    if (!text)
        return NULL;
    *argument = make_named(c, NODE_STRING, (*argument)->span, text, NULL);
    if (call->list.count > 1 && (!constant_value(NULL, call->list.items[1], &length) || length < 0))
        return NULL;
    return make_named(c, NODE_STRING, call->span,
                      arena_strndup(c->arena, text, strnlen(text, (size_t)length)), NULL);
}

static bool has_address(Checker *k, Node **argument) {
    const Type *type = (*argument)->type;
    if (type_is_text(type))
        return expect_string(k, argument);
    return expect(k, *argument, type_is_number(type) || type->kind == TYPE_FOREIGN,
                  "an address or an array");
}

// The most bytes that a length allows, or `most` if that is known only at run time.
static uint64_t bound_of(Checker *k, const Node *call, uint64_t most) {
    Wide length = most;
    if (call->list.count > 1 && expect_number(k, call->list.items[1]) &&
        constant_value(NULL, call->list.items[1], &length) &&
        !expect_constant(k, call->list.items[1], 0, UINT64_MAX, &length))
        return most;
    return length < most ? (uint64_t)length : most;
}

static const Type *check_str(Checker *k, Node *call) {
    if (!has_address(k, &call->list.items[0]))
        return &type_unknown;
    const Type *given = call->list.items[0]->type;
    if (type_is_text(given) && call->list.count == 1)
        return given->labels ? type_of_labels(k->arena, given->labels) : given;
    return type_string(
        k->arena,
        (detail_of(k->c, call)->number = bound_of(k, call, k->c->settings.max_strlen)) + 1);
}

IrValue clamped_length(Generator *g, Node *length, uint32_t most) {
    IrValue value = generate_number(g, length);
    if (type_is_signed(length->type))
        value = ir_select(g->ir, ir_test_with(g->ir, IR_LESS, value, 0), ir_int(g->ir, 0), value);
    return ir_at_most(g->ir, value, most);
}

static void generate_str(Generator *g, Node *call, IrValue into) {
    Ir *ir = g->ir;
    Node *source = call->list.items[0];
    if (source->type->kind == TYPE_STRING && call->list.count == 1) {
        generate_into(g, source, into);
        return;
    }
    uint32_t most = (uint32_t)call->detail->number;
    IrValue address = generate_address(g, source);
    IrValue length =
        call->list.count > 1 ? clamped_length(g, call->list.items[1], most) : ir_int(ir, most);
    zero_bytes(g, into, call->type->size);
    IrValue got = read_terminated(g, into, ir_with(ir, IR_ADD, length, 1), address);
    if (most == g->c->settings.max_strlen)
        mark_if_cut(g, into, got, most);
}

static const Type *check_buf(Checker *k, Node *call) {
    Node **source = &call->list.items[0];
    if (!has_address(k, source))
        return &type_unknown;
    const Type *type = (*source)->type;
    uint64_t most = k->c->settings.max_strlen, own = 0;
    if (!type_is_scalar(type))
        own = is_place(*source)                ? (*source)->detail->member.type->size
              : (*source)->kind == NODE_STRING ? strlen((*source)->text) + 1
              : type->ctype                    ? type->ctype->size
                                               : type->size;
    if (!own && call->list.count == 1)
        return reject(k, call, "`buf` needs a length for this");
    uint64_t size = detail_of(k->c, call)->number =
        bound_of(k, call, own && own < most ? own : most);
    return type_opaque(k->arena, SHAPE_BUFFER, 8 + (size ? size : 1), NULL);
}

static void generate_buf(Generator *g, Node *call, IrValue into) {
    Ir *ir = g->ir;
    uint32_t most = (uint32_t)call->detail->number;
    IrValue address = generate_address(g, call->list.items[0]);
    IrValue length =
        call->list.count > 1 ? clamped_length(g, call->list.items[1], most) : ir_int(ir, most);
    zero_bytes(g, into, call->type->size);
    ir_store(ir, into, length, 8);
    IrBlock read = ir_when(ir, ir_test_with(ir, IR_LESS,
                                            read_memory(g, ir_offset(ir, into, 8),
                                                        ir_at_most(ir, length, most), address),
                                            0));
    count_warning(g, "this buffer could not be read, and is zeros", NULL);
    ir_enter(ir, read);
}

static const Type *check_strlen(Checker *k, Node *call) {
    expect_string(k, &call->list.items[0]);
    return &type_uint64;
}

static IrValue generate_strlen(Generator *g, Node *call) {
    Node *string = call->list.items[0];
    return string_length(g, generate(g, string), string->type->size);
}

static const Type *check_strncmp(Checker *k, Node *call) {
    expect_string(k, &call->list.items[0]);
    expect_string(k, &call->list.items[1]);
    fit_to_comm(k->c, call->list.items[0], call->list.items[1]);
    fit_to_comm(k->c, call->list.items[1], call->list.items[0]);
    expect_number(k, call->list.items[2]);
    return &type_uint64;
}

// 0 if the first bytes are the same, and otherwise 1.
static IrValue generate_strncmp(Generator *g, Node *call) {
    Ir *ir = g->ir;
    uint32_t size = 0;
    for (size_t i = 0; i < 2; i++)
        size = call->list.items[i]->type->size > size ? call->list.items[i]->type->size : size;
    Wide constant = 0;
    if (constant_value(NULL, call->list.items[2], &constant) && constant >= 0 && constant < size)
        size = (uint32_t)constant;
    uint32_t room = (uint32_t)round_up(size + 1, 8);
    IrValue starts[2], strings[2];
    for (size_t i = 0; i < 2; i++) {
        // A string that fills its room has no NUL to stop at.
        const Type *type = call->list.items[i]->type;
        strings[i] = take_space(g, type->size + 8);
        generate_into(g, call->list.items[i], strings[i]);
        zero_bytes(g, ir_offset(ir, strings[i], type->size), 8);
    }
    IrValue length = ir_with(ir, IR_ADD, clamped_length(g, call->list.items[2], size), 1);
    for (size_t i = 0; i < 2; i++) {
        zero_bytes(g, starts[i] = take_space(g, room), room);
        ir_helper(ir, BPF_FUNC_probe_read_kernel_str, starts[i], ir_at_most(ir, length, size + 1),
                  strings[i]);
    }
    return ir_with(ir, IR_XOR, bytes_equal(g, starts[0], room, starts[1], room), 1);
}

// Gives its second argument, cut to fit if the first is a thread's name.
static const Type *check_needle(Checker *k, Node *call) {
    fit_to_comm(k->c, call->list.items[0], call->list.items[1]);
    if (k->is_last_round)
        *call = *call->list.items[1];
    return k->is_last_round ? call->type : call->list.items[1]->type;
}

static const Type *check_concat(Checker *k, Node *call) {
    vec_each (part, &call->list)
        expect_string(k, part);
    return type_string(k->arena, k->c->settings.max_strlen + 1);
}

static void generate_concat(Generator *g, Node *call, IrValue into) {
    Ir *ir = g->ir;
    uint32_t most = (uint32_t)g->c->settings.max_strlen;
    IrValue joined = take_space(g, 2 * (most + 1)), used = ir_variable(ir, ir_int(ir, 0));
    vec_each (part, &call->list) {
        SpaceMark mark = mark_space(g);
        IrValue string = generate(g, *part), at = ir_at_most(ir, ir_load(ir, used, 8), most);
        uint32_t size = (*part)->type->size < most ? (*part)->type->size : most;
        IrValue copied = ir_helper(ir, BPF_FUNC_probe_read_kernel_str, ir_offset_by(ir, joined, at),
                                   ir_int(ir, size + 1), string);
        ir_store(ir, used, ir_with(ir, IR_SUBTRACT, ir_apply(ir, IR_ADD, at, copied), 1), 8);
        release_space(g, mark);
    }
    zero_bytes(g, into, call->type->size);
    mark_if_cut(g, into,
                ir_helper(ir, BPF_FUNC_probe_read_kernel_str, into, ir_int(ir, most + 1), joined),
                most);
}

// `__format("%u", number)` is the kernel's snprintf, for a few numbers.
static const Type *check_format(Checker *k, Node *call) {
    enum { LONGEST = 47 };
    for (size_t i = 1; i < call->list.count; i++)
        expect_number(k, call->list.items[i]);
    return type_string(k->arena, LONGEST + 1);
}

static void generate_format(Generator *g, Node *call, IrValue into) {
    Ir *ir = g->ir;
    uint32_t size = 8 * (uint32_t)(call->list.count - 1);
    IrValue numbers = take_space(g, size);
    for (size_t i = 1; i < call->list.count; i++)
        ir_store(ir, ir_offset(ir, numbers, 8 * (i - 1)), generate_number(g, call->list.items[i]),
                 8);
    zero_bytes(g, into, call->type->size);
    const char *format = call->list.items[0]->text;
    if (!kernel_has(FEATURE_SNPRINTF)) {
        format_numbers(g, into, call->type->size, format, numbers);
        return;
    }
    ir_helper(ir, BPF_FUNC_snprintf, into, ir_int(ir, call->type->size),
              ir_constant_bytes(ir, format, strlen(format) + 1), numbers, ir_int(ir, size));
}

static const Labels *error_descriptions(Checker *k) {
    if (!k->c->error_descriptions.names.count) {
        k->c->error_descriptions.unnamed_prefix = "Unknown error ";
        for (int number = 0; number < 256; number++)
            if (strerrordesc_np(number))
                vec_push(k->arena, &k->c->error_descriptions.names,
                         (Label){number, strerrordesc_np(number)});
    }
    return &k->c->error_descriptions;
}

static const Labels *signal_names(Checker *k) {
    if (!k->c->signal_names.names.count) {
        k->c->signal_names = *find_ctype(k->c, k->c->library, NULL, "enum signal")->labels;
        k->c->signal_names.unnamed_prefix = "SIG";
    }
    return &k->c->signal_names;
}

static const Type *check_name_of(Checker *k, Node *call) {
    expect_number(k, call->list.items[0]);
    const Labels *labels = is_call_to(call, "strerror")      ? error_descriptions(k)
                           : is_call_to(call, "signal_name") ? signal_names(k)
                                                             : syscall_names(k->c);
    return type_named(k->arena, type_int64, labels, NAMING_OPEN);
}

static IrValue generate_name_of(Generator *g, Node *call) {
    IrValue number = ir_narrow(g->ir, generate_number(g, call->list.items[0]), 32, true);
    // The kernel returns an error as its negative.
    return is_call_to(call, "strerror") ? absolute(g, number) : number;
}

const Builtin string_builtins[] = {
    {"str", 1, 2, .fold = fold_str, .check = check_str, .generate_into = generate_str},
    {"buf", 1, 2, .check = check_buf, .generate_into = generate_buf},
    {"strlen", 1, 1, .check = check_strlen, .generate = generate_strlen},
    {"strncmp", 3, 3, .check = check_strncmp, .generate = generate_strncmp},
    {"__needle_for", 2, 2, .check = check_needle},
    {"concat", 1, ANY_NUMBER, .check = check_concat, .generate_into = generate_concat},
    {"__format", 2, 6, .check = check_format, .generate_into = generate_format},
    {"strerror", 1, 1, .check = check_name_of, .generate = generate_name_of},
    {"signal_name", 1, 1, .check = check_name_of, .generate = generate_name_of},
    {"syscall_name", 1, 1, .check = check_name_of, .generate = generate_name_of},
    {0},
};
