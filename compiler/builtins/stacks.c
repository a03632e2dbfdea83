// Stacks and user addresses. A stack is stored once, under the 64-bit hash of its frames, and that
// id stands for it in keys and events; the kernel's own stack map has too few ids and loses stacks.
#include "compiler/builtins/builtin.h"

enum { STACKS = 65536, SIGHTINGS = 16384 };

static const Type *check_stack(Checker *k, Node *call) {
    static const char *const styles[] = {"bpftrace", "perf", "raw"};
    Type type = *type_opaque(k->arena, SHAPE_STACK, 8, NULL);
    type.stack_style = (StackStyle)k->c->settings.stack_mode;
    Wide depth = MOST_STACK_FRAMES;
    vec_each (argument, &call->list) {
        if ((*argument)->kind != NODE_STRING) {
            expect_constant(k, *argument, 1, MOST_STACK_FRAMES, &depth);
            continue;
        }
        size_t style = 0;
        while (style < COUNT_OF(styles) && !equal(styles[style], (*argument)->text))
            style++;
        if (style == COUNT_OF(styles))
            return reject(k, *argument, "a stack prints as bpftrace, perf or raw");
        type.stack_style = (StackStyle)style;
    }
    detail_of(k->c, call)->number = (uint64_t)depth;
    return type_copy(k->arena, type);
}

// Writes the running process's ProcessImage, and tells the runtime that it was seen. `process` is
// the library's (pid and exec id, start time, end of code); the last is 0 where there is no image.
static void note_image(Generator *g, Node *process, Value image, Spot no_image) {
    Ir *ir = g->ir;
    Plan *plan = g->c->plan;
    plan->has_user_addresses = true;
    if (plan->sighting_map == NONE)
        plan->sighting_map = plan_map(g->c, "sightings",
                                      (PlanMap){.type = BPF_MAP_TYPE_LRU_HASH,
                                                .key_size = sizeof(ProcessImage),
                                                .value_size = sizeof(ImageSighting),
                                                .max_entries = SIGHTINGS});
    Value facts = generate(g, process), map = map_symbol(g, plan->sighting_map);
    Value code_end = ir_load(ir, ir_offset(ir, facts, sizeof(ProcessImage)), 8);
    ir_jump_unless(ir, code_end, no_image);
    copy_bytes(g, image, facts, sizeof(ProcessImage));
    Spot known = ir_spot(ir);
    ir_jump_if(ir, ir_helper(ir, BPF_FUNC_map_lookup_elem, map, image), known);
    Value sighting = take_space(g, sizeof(ImageSighting));
    ir_store(ir, ir_offset(ir, sighting, offsetof(ImageSighting, time)), read_clock(g), 8);
    ir_store(ir, ir_offset(ir, sighting, offsetof(ImageSighting, code_end)), code_end, 8);
    ir_helper(ir, BPF_FUNC_map_update_elem, map, image, sighting, ir_int(ir, BPF_NOEXIST));
    ir_enter(ir, known);
}

static Value hash_record(Generator *g, Value record, Value frame_count) {
    Ir *ir = g->ir;
    const uint64_t header = offsetof(StackRecord, frames) / 8;
    Value hash = ir_variable(ir, ir_int(ir, 0)), end = ir_with(ir, IR_ADD, frame_count, header);
    CountedLoop loop = begin_counted_loop(g, header + MOST_STACK_FRAMES);
    ir_jump_unless(ir, ir_test(ir, IR_BELOW, loop.index, end), loop.done);
    Value word =
        ir_load(ir, ir_offset_by(ir, record, ir_with(ir, IR_SHIFT_LEFT, loop.index, 3)), 8);
    Value mixed = ir_with(ir, IR_MULTIPLY, ir_apply(ir, IR_XOR, ir_load(ir, hash, 8), word),
                          0x9e3779b97f4a7c15);
    ir_store(ir, hash, ir_apply(ir, IR_XOR, mixed, ir_with(ir, IR_SHIFT_RIGHT, mixed, 29)), 8);
    end_counted_loop(g, loop);
    return ir_with(ir, IR_OR, ir_load(ir, hash, 8), 1);
}

static void store_record(Generator *g, Value id, Value record, Spot lost) {
    Ir *ir = g->ir;
    Plan *plan = g->c->plan;
    if (plan->stacks.map == NONE) {
        uint32_t entries =
            g->c->settings.max_map_keys > STACKS ? (uint32_t)g->c->settings.max_map_keys : STACKS;
        plan->stacks = plan_growing_table(g->c, "stacks",
                                          (PlanMap){.type = BPF_MAP_TYPE_HASH,
                                                    .key_size = 8,
                                                    .value_size = sizeof(StackRecord),
                                                    .max_entries = entries});
    }
    Spot stored = ir_spot(ir);
    const int maps[] = {plan->stacks.map, plan->stacks.spill_map};
    for (size_t i = 0; i < COUNT_OF(maps); i++) {
        Value map = map_symbol(g, maps[i]);
        ir_jump_if(ir, ir_helper(ir, BPF_FUNC_map_lookup_elem, map, id), stored);
        ir_helper(ir, BPF_FUNC_map_update_elem, map, id, record, ir_int(ir, BPF_NOEXIST));
        ir_jump_if(ir, ir_helper(ir, BPF_FUNC_map_lookup_elem, map, id), stored);
    }
    ir_jump(ir, lost);
    ir_enter(ir, stored);
}

static Value generate_stack(Generator *g, Node *call, Value into) {
    (void)into;
    Ir *ir = g->ir;
    bool is_user = call->left != NULL;
    Value id = take_space(g, 8), record = take_space(g, sizeof(StackRecord));
    Spot done = ir_spot(ir), lost = ir_spot(ir);
    ir_store(ir, id, ir_int(ir, 0), 8);
    zero_bytes(g, record, offsetof(StackRecord, frames));
    if (is_user)
        note_image(g, call->left, record, done);
    Value bytes =
        ir_helper(ir, BPF_FUNC_get_stack, g->function->context,
                  ir_offset(ir, record, offsetof(StackRecord, frames)),
                  ir_int(ir, call->detail->number * 8), ir_int(ir, is_user ? BPF_F_USER_STACK : 0));
    ir_jump_unless(ir, ir_test_with(ir, IR_GREATER, bytes, 0), done);
    Value count = ir_with(ir, IR_SHIFT_RIGHT, bytes, 3);
    ir_store(ir,
             ir_offset(ir, record,
                       is_user ? offsetof(StackRecord, user_frames)
                               : offsetof(StackRecord, kernel_frames)),
             count, 4);
    ir_store(ir, ir_offset(ir, record, offsetof(StackRecord, is_truncated)),
             ir_test_with(ir, IR_EQUAL, count, MOST_STACK_FRAMES), 8);
    ir_store(ir, id, hash_record(g, record, count), 8);
    store_record(g, id, record, lost);
    ir_jump(ir, done);
    ir_enter(ir, lost);
    ir_store(ir, id, ir_int(ir, 0), 8);
    count_event(g, (PlanCounter){COUNTER_LOST_STACKS, NO_SPAN, "the table of stacks was full",
                                 "raise it: `config = { max_map_keys = 262144 }`"});
    ir_enter(ir, done);
    return ir_load(ir, id, 8);
}

static const Type *check_usym(Checker *k, Node *call) {
    expect_number(k, call->list.items[0]);
    return type_opaque(k->arena, SHAPE_USER_SYMBOL, sizeof(UserAddress), NULL);
}

static Value generate_usym(Generator *g, Node *call, Value into) {
    Value address = generate_number(g, call->list.items[0]);
    Spot done = ir_spot(g->ir);
    zero_bytes(g, into, sizeof(UserAddress));
    ir_store(g->ir, into, address, 8);
    note_image(g, call->left, ir_offset(g->ir, into, offsetof(UserAddress, image)), done);
    ir_enter(g->ir, done);
    return NULL;
}

enum { STACK = BUILTIN_BARE | BUILTIN_OF_TASK | BUILTIN_PRINTS_ALONE };

const Builtin stack_builtins[] = {
    {"kstack", 0, 2, STACK, " bpftrace perf raw ", .check = check_stack,
     .generate = generate_stack},
    {"ustack", 0, 2, STACK, " bpftrace perf raw ", "__process", .check = check_stack,
     .generate = generate_stack},
    {"usym", 1, 1, .implicit = "__process", .check = check_usym, .generate = generate_usym},
    {0},
};
