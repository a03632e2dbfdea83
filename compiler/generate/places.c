// Reading traced memory. Where the verifier knows a pointer's type, that is a plain load. Anywhere
// else it is a helper call, for the kernel or for the process as the address itself tells.
#include <string.h>

#include "compiler/builtins/builtin.h"

// Up to here a char array is copied whole and tidied in line.
enum { LONGEST_TIDIED = 128 };
enum { LARGEST_ERRNO = 4095 };

typedef enum { PLACE_ANYWHERE, PLACE_DIRECT, PLACE_CONTEXT } PlaceKind;

typedef struct {
    PlaceKind kind;
    IrValue base; // a direct one may be null
    uint64_t offset;
    bool may_be_wild; // from a probe's argument, which can be a small number or an errno
} Place;

static IrValue address_of(Generator *g, Place place) {
    IrValue base = place.kind == PLACE_ANYWHERE ? place.base : ir_as_number(g->ir, place.base);
    return ir_with(g->ir, IR_ADD, base, place.offset);
}

static IrValue read_with(Generator *g, unsigned kernel_helper, unsigned user_helper, IrValue to,
                         IrValue size, IrValue address) {
    Ir *ir = g->ir;
    IrValue result = ir_stack(ir, 8);
    IrBlock in_user =
        ir_when(ir, ir_test_with(ir, IR_ABOVE_EQUAL, address, g->c->arch->first_kernel_address));
    ir_store(ir, result, ir_helper(ir, kernel_helper, to, size, address), 8);
    IrBlock after = ir_otherwise(ir, in_user);
    ir_store(ir, result, ir_helper(ir, user_helper, to, size, address), 8);
    ir_enter(ir, after);
    return ir_load(ir, result, 8);
}

IrValue read_memory(Generator *g, IrValue to, IrValue size, IrValue address) {
    IrValue result =
        read_with(g, BPF_FUNC_probe_read_kernel, BPF_FUNC_probe_read_user, to, size, address);
    if (g->c->options->warn_on_failed_reads) {
        IrBlock after = ir_when(g->ir, ir_test_with(g->ir, IR_LESS, result, 0));
        count_warning(g, "this could not be read, and gave zero", NULL);
        ir_enter(g->ir, after);
    }
    return result;
}

IrValue read_terminated(Generator *g, IrValue to, IrValue size, IrValue address) {
    Ir *ir = g->ir;
    IrValue length = read_with(g, BPF_FUNC_probe_read_kernel_str, BPF_FUNC_probe_read_user_str, to,
                               size, address);
    IrBlock after = ir_when(ir, ir_test_with(ir, IR_LESS, length, 0));
    ir_jump_unless(ir, address, after);
    count_warning(g, "this string could not be read, and is empty",
                  "a probe cannot read a page that is not in memory: read it once the call has "
                  "used it, at its exit");
    ir_enter(ir, after);
    return length;
}

void mark_if_cut(Generator *g, IrValue string, IrValue length, uint32_t most) {
    Ir *ir = g->ir;
    IrBlock whole = ir_when(ir, ir_test_with(ir, IR_GREATER, length, most));
    ir_store(ir, ir_offset(ir, string, most - 1), ir_int(ir, 0), 1);
    ir_store(ir, ir_offset(ir, string, most), ir_int(ir, STRING_CUT_MARK), 1);
    ir_enter(ir, whole);
}

// One byte more than is kept is read, to learn whether there was more.
void read_string(Generator *g, IrValue to, uint32_t size, IrValue address, uint32_t most) {
    zero_bytes(g, to, size);
    mark_if_cut(g, to, read_terminated(g, to, ir_int(g->ir, most + 1), address), most);
}

IrValue zero_byte_marks(Generator *g, IrValue word) {
    Ir *ir = g->ir;
    return ir_apply(ir, IR_AND, ir_with(ir, IR_SUBTRACT, word, 0x0101010101010101),
                    ir_with(ir, IR_AND, ir_with(ir, IR_XOR, word, UINT64_MAX), 0x8080808080808080));
}

void clear_after_end(Generator *g, IrValue string, uint32_t size) {
    Ir *ir = g->ir;
    IrValue is_alive = ir_int(ir, UINT64_MAX);
    for (uint32_t at = 0; at < size; at += 8) {
        IrValue place = ir_offset(ir, string, at),
                word = ir_apply(ir, IR_AND, ir_load(ir, place, 8), is_alive);
        IrValue zeros = zero_byte_marks(g, word);
        IrValue below = ir_apply(ir, IR_AND, ir_with(ir, IR_SUBTRACT, zeros, 1),
                                 ir_with(ir, IR_XOR, zeros, UINT64_MAX));
        ir_store(ir, place, ir_apply(ir, IR_AND, word, below), 8);
        is_alive = ir_with(ir, IR_SHIFT_SIGNED, below, 63);
    }
}

static bool loads_plainly(Place place, uint64_t size) {
    return place.kind == PLACE_DIRECT || (place.kind == PLACE_CONTEXT && place.offset % size == 0);
}

IrValue read_kernel_number(Generator *g, IrValue base, uint64_t offset, unsigned size) {
    Ir *ir = g->ir;
    IrValue word = g->function->array_key;
    ir_helper(ir, BPF_FUNC_probe_read_kernel, word, ir_int(ir, size),
              ir_with(ir, IR_ADD, base, offset));
    return ir_load(ir, word, size);
}

IrValue read_context(Generator *g, IrValue context, uint64_t offset, unsigned size) {
    if (!g->function->is_apart)
        return ir_load_context(g->ir, context, offset, size);
    // The verifier rewrites each load from such a context.
    if (g->probe->attach == ATTACH_PERF_EVENT)
        context_for(g, "reading a sample's registers");
    return read_kernel_number(g, context, offset, size);
}

static IrValue load_unsigned(Generator *g, Place place, unsigned size) {
    Ir *ir = g->ir;
    if (!loads_plainly(place, size)) {
        SpaceMark mark = mark_space(g);
        IrValue word = take_space(g, 8);
        ir_store(ir, word, ir_int(ir, 0), 8);
        read_memory(g, word, ir_int(ir, size), address_of(g, place));
        IrValue value = ir_load(ir, word, 8);
        release_space(g, mark);
        return value;
    }
    if (place.kind == PLACE_CONTEXT)
        return read_context(g, place.base, place.offset, size);
    if (!kernel_types_pointers())
        return read_kernel_number(g, place.base, place.offset, size);
    IrValue result = ir_variable(ir, ir_int(ir, 0));
    IrBlock after = ir_when(ir, place.base);
    // Newer kernels trust such a pointer, and would not catch the fault.
    if (place.may_be_wild)
        ir_jump_unless(ir, ir_test_with(ir, IR_LESS, place.base, (uint64_t)-LARGEST_ERRNO), after);
    ir_store(ir, result, ir_load_exactly(ir, ir_offset(ir, place.base, place.offset), size), 8);
    ir_enter(ir, after);
    return ir_load(ir, result, 8);
}

static IrValue as_type(Generator *g, IrValue bits, const Type *type, bool came_directly) {
    // The verifier may have a type of its own for a pointer that we treat as a number.
    if (type->kind == TYPE_POINTER)
        return came_directly && (!type->is_direct || !kernel_types_pointers())
                   ? ir_as_number(g->ir, bits)
                   : bits;
    return convert_scalar(g, type->kind == TYPE_BOOL ? ir_narrow(g->ir, bits, 8, false) : bits,
                          &type_uint64, type);
}

static IrValue load_bit_field(Generator *g, Place place, const CMember *member, const Type *type) {
    Ir *ir = g->ir;
    unsigned skipped = member->bit_offset % 8, width = member->bit_width;
    unsigned bytes = (skipped + width + 7) / 8;
    IrValue bits =
        ir_with(ir, IR_SHIFT_RIGHT, load_unsigned(g, place, bytes < 8 ? bytes : 8), skipped);
    if (bytes > 8) {
        place.offset += 8;
        bits = ir_apply(ir, IR_OR, bits,
                        ir_with(ir, IR_SHIFT_LEFT, load_unsigned(g, place, 1), 64 - skipped));
    }
    return ir_with(ir, type_is_signed(type) ? IR_SHIFT_SIGNED : IR_SHIFT_RIGHT,
                   ir_with(ir, IR_SHIFT_LEFT, bits, 64 - width), 64 - width);
}

static void load_bytes(Generator *g, Place place, const CType *ctype, const Type *type,
                       IrValue into) {
    Ir *ir = g->ir;
    bool is_string = type->kind == TYPE_STRING;
    if (is_string && type->size > LONGEST_TIDIED) {
        zero_bytes(g, into, type->size);
        read_terminated(g, into,
                        ir_int(ir, ctype->size < type->size ? ctype->size + 1 : ctype->size),
                        address_of(g, place));
        return;
    }
    if (is_string && ctype->size == type->size && loads_plainly(place, 8)) {
        for (uint32_t at = 0; at < type->size; at += 8, place.offset += 8)
            ir_store(ir, ir_offset(ir, into, at), load_unsigned(g, place, 8), 8);
    } else {
        zero_bytes(g, ir_offset(ir, into, type->size - 8), 8);
        read_memory(g, into, ir_int(ir, ctype->size), address_of(g, place));
    }
    if (is_string)
        clear_after_end(g, into, type->size);
}

static IrValue part_of(Ir *ir, IrValue whole, Register place) {
    return ir_narrow(ir, ir_with(ir, IR_SHIFT_RIGHT, whole, place.offset % 8 * 8ULL),
                     place.size * 8U, false);
}

IrValue read_site_register(Generator *g, Register place) {
    Ir *ir = g->ir;
    IrValue registers =
        g->probe->syscall ? read_context(g, g->function->context, 0, 8) : g->function->context;
    // The verifier knows that struct's members, and lets no load pass the end of one.
    if (g->probe->syscall && place.size == sizeof(uint32_t))
        return read_context(g, registers, place.offset, place.size);
    return part_of(ir, read_context(g, registers, place.offset & ~7U, 8), place);
}

IrValue read_register(Generator *g, Register place) {
    const Arch *arch = g->c->arch;
    bool is_stack_pointer = place.offset == arch->stack_pointer.offset;
    if (g->probe->attach != ATTACH_URETPROBE ||
        (!is_stack_pointer && place.offset != arch->instruction_pointer.offset))
        return read_site_register(g, place);
    IrValue whole = scratch_at(g, is_stack_pointer ? offsetof(ScratchHeader, caller_stack_pointer)
                                                   : offsetof(ScratchHeader, return_address));
    return part_of(g->ir, ir_load(g->ir, whole, 8), place);
}

IrValue read_kernel_member(Generator *g, IrValue pointer, const char *type, const char *path) {
    CMember member;
    if (find_kernel_member(g->c, type, path, &member))
        return kernel_types_pointers()
                   ? ir_load_exactly(g->ir, ir_offset(g->ir, pointer, member.bit_offset / 8),
                                     (unsigned)member.type->size)
                   : read_kernel_number(g, pointer, member.bit_offset / 8,
                                        (unsigned)member.type->size);
    if (require_btf(g->c, g->span))
        error_at(g->c, g->span, "this kernel's %s has no `%s`", type, path);
    return ir_int(g->ir, 0);
}

static IrValue operand_sum(Generator *g, const Operand *operand) {
    Ir *ir = g->ir;
    IrValue sum = ir_int(ir, (uint64_t)operand->displacement);
    if (operand->base.size)
        sum = ir_apply(ir, IR_ADD, read_register(g, operand->base), sum);
    if (operand->index.size) {
        IrValue index = read_register(g, operand->index);
        if (operand->is_index_signed)
            index = ir_narrow(ir, index, operand->index.size * 8U, true);
        sum = ir_apply(ir, IR_ADD, sum, ir_with(ir, IR_MULTIPLY, index, operand->scale));
    }
    if (operand->is_probe_relative)
        sum = ir_apply(ir, IR_ADD, sum, read_register(g, g->c->arch->instruction_pointer));
    return sum;
}

static Place argument_place(Generator *g, const Argument *argument) {
    Ir *ir = g->ir;
    if (argument->place == AT_CONTEXT)
        return (Place){.kind = argument->is_direct ? PLACE_ANYWHERE : PLACE_CONTEXT,
                       argument->is_direct ? ir_as_number(ir, g->function->context)
                                           : g->function->context,
                       argument->offset};
    IrValue sum = operand_sum(g, &argument->operand);
    if (argument->operand.is_in_memory)
        return (Place){.kind = PLACE_ANYWHERE, sum, 0};
    // A small struct that came in a register.
    IrValue copy = take_space(g, 8);
    ir_store(ir, copy, sum, 8);
    return (Place){.kind = PLACE_ANYWHERE, ir_as_number(ir, copy), 0};
}

static IrValue read_dynamic(Generator *g, const Node *node, IrValue into) {
    Ir *ir = g->ir;
    const Argument *argument = &node->detail->argument;
    Place start = {.kind = PLACE_CONTEXT, g->function->context, argument->offset};
    IrValue offset = ir_narrow(ir, load_unsigned(g, start, 4), 16, false);
    start.offset = argument->place == AT_RELATIVE ? argument->offset + 4 : 0;
    IrValue address = ir_apply(ir, IR_ADD, address_of(g, start), offset);
    if (into)
        read_string(g, into, node->type->size, address, (uint32_t)g->c->settings.max_strlen);
    return address;
}

static IrValue read_argument(Generator *g, const Node *node, IrValue into) {
    const Argument *argument = &node->detail->argument;
    const Operand *operand = &argument->operand;
    if (argument->place == AT_DYNAMIC || argument->place == AT_RELATIVE)
        return read_dynamic(g, node, into);
    IrValue bits = NULL;
    if (argument->place == AT_CONTEXT)
        bits =
            load_unsigned(g, (Place){.kind = PLACE_CONTEXT, g->function->context, argument->offset},
                          argument->size < 8 ? argument->size : 8);
    else if (operand->is_in_memory)
        bits = load_unsigned(g, argument_place(g, argument), operand->size ? operand->size : 8);
    else
        bits = operand_sum(g, operand);
    if (argument->is_direct && node->type->kind != TYPE_POINTER &&
        argument->type->kind == CTYPE_POINTER)
        return ir_as_number(g->ir, bits);
    if (argument->type->kind == CTYPE_INTEGER)
        bits =
            ir_narrow(g->ir, bits, (unsigned)argument->type->size * 8, argument->type->is_signed);
    return as_type(g, bits, node->type, argument->is_direct);
}

static Place place_of(Generator *g, Node *node);

// Where the members or elements of a value are.
static Place contents_of(Generator *g, Node *node) {
    if (type_is_scalar(node->type))
        return (Place){node->type->is_direct ? PLACE_DIRECT : PLACE_ANYWHERE, generate(g, node), 0,
                       !is_place(node) && !is_call_to(node, "curtask")};
    if (is_place(node))
        return place_of(g, node);
    return (Place){.kind = PLACE_ANYWHERE, ir_as_number(g->ir, generate(g, node)), 0};
}

static Place element_of(Generator *g, Node *node, Place place) {
    Ir *ir = g->ir;
    const CType *element = node->detail->member.type;
    IrValue index = generate_number(g, node->right);
    uint64_t count = (uint64_t)node->integer;
    Wide constant = 0;
    if (constant_value(NULL, node->right, &constant) && (!count || (uint64_t)constant < count)) {
        place.offset += (uint64_t)constant * element->size;
        return place;
    }
    IrValue address = ir_variable(ir, ir_apply(ir, IR_ADD, address_of(g, place),
                                               ir_with(ir, IR_MULTIPLY, index, element->size)));
    if (count) {
        IrBlock inside = ir_when(ir, ir_test_with(ir, IR_ABOVE_EQUAL, index, count));
        // Past its capacity, a string is zeros as it is past its end.
        if (node->left->type->kind != TYPE_STRING)
            count_warning(g, "this index was outside its array, and gave zero", NULL);
        ir_store(ir, address, ir_int(ir, 0), 8);
        ir_enter(ir, inside);
    }
    return (Place){.kind = PLACE_ANYWHERE, ir_load(ir, address, 8), 0};
}

static Place place_of(Generator *g, Node *node) {
    const NodeDetail *detail = node->detail;
    if (detail->argument.type)
        return argument_place(g, &detail->argument);
    Place place = contents_of(g, node->left);
    if (node->kind == NODE_INDEX) {
        if (node->left->type->kind == TYPE_STRING && is_place(node->left))
            node->integer = node->left->detail->member.type->size;
        place = element_of(g, node, place);
    }
    place.offset += detail->member.bit_offset / 8;
    if (place.kind == PLACE_DIRECT ? !detail->is_direct : detail->member.bit_width != 0)
        place = (Place){.kind = PLACE_ANYWHERE, address_of(g, place), 0};
    return place;
}

IrValue generate_place(Generator *g, Node *node, IrValue into) {
    if (!is_place(node))
        return read_argument(g, node, into);
    const CMember *member = &node->detail->member;
    Place place = place_of(g, node);
    if (into) {
        load_bytes(g, place, member->type, node->type, into);
        return NULL;
    }
    if (member->bit_width)
        return load_bit_field(g, place, member, node->type);
    return as_type(g, load_unsigned(g, place, (unsigned)member->type->size), node->type,
                   place.kind == PLACE_DIRECT);
}

IrValue generate_address(Generator *g, Node *node) {
    bool is_address_of = node->kind == NODE_UNARY && node->op == OP_ADDRESS && is_place(node->left);
    return address_of(g, is_address_of ? place_of(g, node->left) : contents_of(g, node));
}
