// Which of a program's probes has fired.
#include "compiler/generate/generator.h"
#include "compiler/probes/provider.h"

IrValue syscall_probe_index(Generator *g) {
    Ir *ir = g->ir;
    IrValue number = equal(g->probe->plan.event, "sys_enter")
                         ? read_context(g, g->function->context, 8, 8)
                         : read_register(g, g->c->arch->syscall_number);
    if (g->block->probes.count == 1)
        return ir_select(ir, ir_test_with(ir, IR_EQUAL, number, g->probe->syscall->number),
                         ir_int(ir, g->probe->plan.index), ir_int(ir, 0));
    uint32_t end = 0;
    vec_each (probe, &g->block->probes)
        end = probe->syscall->number < end ? end : probe->syscall->number + 1;
    uint32_t *indexes = arena_array(g->c->arena, uint32_t, end + 1);
    vec_each (probe, &g->block->probes)
        indexes[probe->syscall->number] = probe->plan.index;
    IrValue table = ir_constant_bytes(ir, indexes, (end + 1) * sizeof *indexes);
    return ir_load(
        ir, ir_offset_by(ir, table, ir_with(ir, IR_SHIFT_LEFT, ir_at_most(ir, number, end), 2)), 4);
}

// While a tracefs event runs its program, the task points to the record of the probe that fired.
static const struct {
    const char *type, *member;
} path_to_offset[] = {{"struct task_struct", "utask"},
                      {"struct uprobe_task", "vaddr"},
                      {"struct uprobe_dispatch_data", "tu"},
                      {"struct trace_uprobe", "offset"}};

bool can_tell_uprobes_apart(Compiler *c) {
    CMember member;
    for (size_t i = 0; i < COUNT_OF(path_to_offset); i++)
        if (!find_kernel_member(c, path_to_offset[i].type, path_to_offset[i].member, &member))
            return false;
    return true;
}

IrValue site_cookie(Generator *g) {
    Ir *ir = g->ir;
    const Plan *plan = g->c->plan;
    IrValue given = !kernel_has(FEATURE_COOKIES) || g->function->is_apart
                        ? ir_as_number(ir, ir_symbol(ir, PROBE_COOKIE_SYMBOL))
                        : ir_helper(ir, BPF_FUNC_get_attach_cookie, g->function->context);
    if (g->probe->plan.reach == REACH_EVERY_PROCESS || plan->site_map == NONE)
        return given;
    IrValue cookie = ir_variable(ir, given), word = g->function->array_key;
    IrBlock done = ir_when(ir, ir_with(ir, IR_AND, given, COOKIE_IS_SHARED));
    IrValue at = ir_steady_helper(ir, BPF_FUNC_get_current_task, false);
    for (size_t i = 0; i < COUNT_OF(path_to_offset); i++) {
        CMember member;
        find_kernel_member(g->c, path_to_offset[i].type, path_to_offset[i].member, &member);
        ir_helper(ir, BPF_FUNC_probe_read_kernel, word, ir_int(ir, 8),
                  ir_with(ir, IR_ADD, at, member.bit_offset / 8));
        at = ir_load(ir, word, 8);
    }
    ir_store(ir, word, ir_apply(ir, IR_ADD, given, at), 8);
    IrValue own = ir_helper(ir, BPF_FUNC_map_lookup_elem, map_symbol(g, plan->site_map), word);
    ir_jump_unless(ir, own, done);
    ir_store(ir, cookie, ir_load(ir, own, 8), 8);
    ir_enter(ir, done);
    return ir_load(ir, cookie, 8);
}

IrValue probe_cookie_of(Generator *g) {
    return g->probe->attach == ATTACH_URETPROBE
               ? ir_load(g->ir, scratch_at(g, offsetof(ScratchHeader, returning_probe)), 8)
               : site_cookie(g);
}

IrValue probe_index(Generator *g) {
    if (g->block->probes.count == 1)
        return ir_int(g->ir, g->probe->plan.index);
    if (g->probe->syscall)
        return syscall_probe_index(g);
    if (g->probe->attach == ATTACH_TRACEPOINT || probe_has(g->probe, PROVIDER_REGISTERS))
        return probe_cookie_of(g);
    return ir_as_number(g->ir, ir_symbol(g->ir, PROBE_INDEX_SYMBOL));
}
