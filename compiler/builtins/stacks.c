// Stacks and user addresses. A stack is stored once, under the 64-bit hash of its frames, and that
// id stands for it in keys and events; the kernel's own stack map has too few ids and loses stacks.
#include "compiler/builtins/builtin.h"
#include "compiler/probes/provider.h"

enum { SIGHTINGS = 16384 };
enum { MAX_TRACER_FRAMES = 12 };

static const Type *check_stack(Checker *k, Node *call) {
    static const char *const styles[] = {"bpftrace", "perf", "raw"};
    StackStyle chosen = (StackStyle)k->c->settings.stack_mode;
    Wide depth = UINT32_MAX;
    vec_each (argument, &call->list) {
        if ((*argument)->kind != NODE_STRING) {
            expect_constant(k, *argument, 1, MAX_STACK_FRAMES, &depth);
            continue;
        }
        size_t style = 0;
        while (style < COUNT_OF(styles) && !equal(styles[style], (*argument)->text))
            style++;
        if (style == COUNT_OF(styles))
            return reject(k, *argument, "a stack prints as bpftrace, perf or raw");
        chosen = (StackStyle)style;
    }
    detail_of(k->c, call)->number = (uint64_t)depth;
    return type_stack(k->arena, chosen);
}

// Writes the running process's ProcessImage, and tells the runtime that it was seen. `process` is
// the library's (pid and exec id, start time, end of code); the last is 0 where there is no image.
static void note_image(Generator *g, Node *process, IrValue image, IrBlock no_image) {
    Ir *ir = g->ir;
    Plan *plan = g->c->plan;
    plan->has_user_addresses = true;
    // As in bpftrace, -c leaves a block to see the whole system, but for its uprobes.
    plan->names_outsiders |= g->c->options->target.kind == TARGET_COMMAND &&
                             g->block->scope == g->c->user && !g->block->query &&
                             !probe_has(g->probe, PROVIDER_USER | PROVIDER_TIMED);
    if (plan->sighting_map == NONE)
        plan->sighting_map = plan_map(g->c, "sightings",
                                      (PlanMap){.type = BPF_MAP_TYPE_LRU_HASH,
                                                .key_size = sizeof(ProcessImage),
                                                .value_size = sizeof(ImageSighting),
                                                .max_entries = SIGHTINGS});
    IrValue facts = generate(g, process), map = map_symbol(g, plan->sighting_map);
    IrValue code_end = ir_load(ir, ir_offset(ir, facts, sizeof(ProcessImage)), 8);
    ir_jump_unless(ir, code_end, no_image);
    copy_bytes(g, image, facts, sizeof(ProcessImage));
    IrBlock known = ir_block(ir);
    ir_jump_if(ir, ir_helper(ir, BPF_FUNC_map_lookup_elem, map, image), known);
    IrValue sighting = take_space(g, sizeof(ImageSighting));
    ir_store(ir, ir_offset(ir, sighting, offsetof(ImageSighting, time)), read_clock(g), 8);
    ir_store(ir, ir_offset(ir, sighting, offsetof(ImageSighting, code_end)), code_end, 8);
    ir_helper(ir, BPF_FUNC_map_update_elem, map, image, sighting, ir_int(ir, BPF_NOEXIST));
    ir_enter(ir, known);
}

// Probes with no registers of their own see the tracer's frames first, which the runtime drops.
static void read_kernel_frames(Generator *g, IrValue record, uint64_t wanted) {
    Ir *ir = g->ir;
    // A probe in a program has none, which matters where the helper cannot be called.
    if (g->function->is_apart && probe_has(g->probe, PROVIDER_USER))
        return;
    bool starts_in_tracer = !probe_has(g->probe, PROVIDER_REGISTERS);
    ir_store(ir, ir_offset(ir, record, offsetof(StackRecord, starts_in_tracer)),
             ir_int(ir, starts_in_tracer), 1);
    uint64_t most = wanted + (starts_in_tracer ? MAX_TRACER_FRAMES : 0);
    most = most < MAX_KERNEL_FRAMES ? most : MAX_KERNEL_FRAMES;
    IrValue bytes = ir_helper(ir, BPF_FUNC_get_stack, context_for(g, "taking a kernel stack"),
                              ir_offset(ir, record, offsetof(StackRecord, frames)),
                              ir_int(ir, most * 8), ir_int(ir, 0));
    IrBlock done = ir_when(ir, ir_test_with(ir, IR_GREATER, bytes, 0));
    IrValue count = ir_with(ir, IR_SHIFT_RIGHT, bytes, 3);
    ir_store(ir, ir_offset(ir, record, offsetof(StackRecord, kernel_frames)), count, 4);
    if (wanted > MAX_KERNEL_FRAMES)
        ir_store(ir, ir_offset(ir, record, offsetof(StackRecord, ending)),
                 ir_select(ir, ir_test_with(ir, IR_EQUAL, count, MAX_KERNEL_FRAMES),
                           ir_int(ir, STACK_TRUNCATED), ir_int(ir, STACK_WHOLE)),
                 1);
    ir_enter(ir, done);
}

static IrValue generate_stack(Generator *g, Node *call) {
    Ir *ir = g->ir;
    IrValue record = take_space(g, STORED_STACK_BYTES);
    zero_bytes(g, record, offsetof(StackRecord, frames));
    ir_store(ir, ir_offset(ir, record, offsetof(StackRecord, wanted_frames)),
             ir_int(ir, call->detail->number), 4);
    if (!is_call_to(call, "ustack"))
        read_kernel_frames(g, record, call->detail->number);
    if (call->left) {
        IrBlock no_image = ir_block(ir);
        note_image(g, call->left, record, no_image);
        ir_enter(ir, no_image);
    }
    return call_unwinder(g, record, call->left != NULL);
}

static const Type *check_stack_of(Checker *k, Node *call) {
    expect_number(k, call->list.items[0]);
    return type_stack(k->arena, (StackStyle)k->c->settings.stack_mode);
}

// __stack_of(task, its process, its tid, its registers), for a task that is not running.
static IrValue generate_stack_of(Generator *g, Node *call) {
    Ir *ir = g->ir;
    IrValue record = take_space(g, STORED_STACK_BYTES), task = generate(g, call->list.items[0]);
    zero_bytes(g, record, offsetof(StackRecord, frames));
    ir_store(ir, ir_offset(ir, record, offsetof(StackRecord, wanted_frames)),
             ir_int(ir, UINT32_MAX), 4);
    // The helper wants a pointer whose type the verifier knows, as that of the iterator's task is.
    IrValue typed = kernel_types_pointers()
                        ? task
                        : ir_load_context(ir, context_for(g, "taking a stack"), 8, 8);
    IrBlock done = ir_when(ir, typed);
    if (typed != task)
        ir_jump_unless(ir, ir_test(ir, IR_EQUAL, ir_as_number(ir, typed), task), done);
    IrValue bytes = ir_helper(ir, BPF_FUNC_get_task_stack, typed,
                              ir_offset(ir, record, offsetof(StackRecord, frames)),
                              ir_int(ir, (uint64_t)MAX_KERNEL_FRAMES * 8), ir_int(ir, 0));
    ir_jump_unless(ir, ir_test_with(ir, IR_GREATER, bytes, 0), done);
    ir_store(ir, ir_offset(ir, record, offsetof(StackRecord, kernel_frames)),
             ir_with(ir, IR_SHIFT_RIGHT, bytes, 3), 4);
    ir_enter(ir, done);
    IrBlock no_image = ir_block(ir);
    note_image(g, call->list.items[1], record, no_image);
    ir_enter(ir, no_image);
    IrValue tid = generate_number(g, call->list.items[2]);
    return call_unwinder_on_sleeper(g, record, task, generate_number(g, call->list.items[3]), tid);
}

static const Type *check_frames(Checker *k, Node *call) {
    Wide count = 1;
    expect_constant(k, call->list.items[0], 1, MAX_KERNEL_FRAMES, &count);
    return type_of_c(k->arena, ctype_array_of(k->arena, ctype_integer(8, false), (uint64_t)count),
                     false);
}

// The helper fills what it does not use with zeros.
static void generate_frames(Generator *g, Node *call, IrValue into) {
    ir_helper(g->ir, BPF_FUNC_get_stack, context_for(g, "taking a stack"), into,
              ir_int(g->ir, call->type->size), ir_int(g->ir, 0));
}

static IrValue generate_no_stack(Generator *g, Node *call) {
    (void)call;
    return ir_int(g->ir, 0);
}

static const Type *check_usym(Checker *k, Node *call) {
    expect_number(k, call->list.items[0]);
    return type_opaque(k->arena, SHAPE_USER_SYMBOL, sizeof(UserAddress), NULL);
}

static void generate_usym(Generator *g, Node *call, IrValue into) {
    IrValue address = generate_number(g, call->list.items[0]);
    IrBlock done = ir_block(g->ir);
    zero_bytes(g, into, sizeof(UserAddress));
    ir_store(g->ir, into, address, 8);
    Node *process = call->left ? call->left : call->list.items[1];
    note_image(g, process, ir_offset(g->ir, into, offsetof(UserAddress, image)), done);
    ir_enter(g->ir, done);
}

static Node *fold_line(Compiler *c, Node *call) {
    return make_named(c, NODE_MEMBER, call->span, "line", call->left);
}

static Node *fold_in_stack(Compiler *c, Node *call) {
    has_literals(c, call, call->list.count);
    return NULL;
}

// A query has none left by now: see query/stack_tests.c.
static const Type *check_in_stack(Checker *k, Node *call) {
    reject(k, call, "`in_stack` needs a query: frames have no names while a block runs");
    advise(k, "write `PROBE: trace(...) where in_stack(\"...\")`");
    return &type_unknown;
}

enum { STACK = BUILTIN_BARE | BUILTIN_OF_TASK | BUILTIN_PRINTS_ALONE | BUILTIN_UNWINDS };

const Builtin stack_builtins[] = {
    {"kstack", 0, 2, STACK, " bpftrace perf raw ", .check = check_stack,
     .generate = generate_stack},
    {"ustack", 0, 2, STACK, " bpftrace perf raw ", "__process", .check = check_stack,
     .generate = generate_stack},
    {"stack", 0, 2, STACK, " bpftrace perf raw ", "__process", .check = check_stack,
     .generate = generate_stack},
    {"line", 0, 0, BUILTIN_BARE | BUILTIN_OF_STACK, .fold = fold_line},
    {"in_stack", 1, ANY_NUMBER, BUILTIN_OF_STACK, .fold = fold_in_stack, .check = check_in_stack},
    {"__no_stack", 0, 0, BUILTIN_BARE, .check = check_stack, .generate = generate_no_stack},
    {"usym", 1, 1, .implicit = "__process", .check = check_usym, .generate_into = generate_usym},
    {"__usym_in", 2, 2, .check = check_usym, .generate_into = generate_usym},
    {"__stack_of", 4, 4, BUILTIN_UNWINDS, .check = check_stack_of, .generate = generate_stack_of},
    {"kframes", 1, 1, BUILTIN_OF_TASK, .check = check_frames, .generate_into = generate_frames},
    {0},
};
