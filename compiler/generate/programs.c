// Each block becomes a BPF program.
#include <string.h>
#include <unistd.h>

#include "base/parallel.h"
#include "compiler/generate/generator.h"

// Of one block, before optimising. LLVM would work for minutes on more, and BPF then refuse it.
enum { MAX_OPERATIONS = 250000 };
// Setting up a module takes as long as compiling a few hundred operations.
enum { WORTH_A_THREAD = 400 };
enum { KERNEL_STACK_BYTES = 16384 };

// Buffers may take this much of the 512 bytes of stack; variables and LLVM's spills have the rest.
// The frames of loops and of the unwinder share it.
static uint32_t stack_room(const Generator *g, bool is_loop_body) {
    unsigned sharers = g->block->loop_depth + g->block->calls_unwinder;
    if (g->saves_stack || sharers > 1)
        return 0;
    return sharers == 0 ? 224 : is_loop_body ? 32 : 96;
}

void begin_function(Generator *g, Function *function, bool is_loop_body) {
    *function = (Function){.scratch = ir_zeroed_variable(g->ir),
                           .clock = ir_zeroed_variable(g->ir),
                           .array_key = ir_stack(g->ir, 8),
                           .stack_left = stack_room(g, is_loop_body)};
    if (g->block->loop_depth && !kernel_has(FEATURE_LOOP))
        function->scratch_index = ir_zeroed_variable(g->ir);
    g->function = function;
}

void report_missing(Generator *g, KernelFeature feature, const char *what) {
    const FeatureFacts *facts = feature_facts(feature);
    if (!g->c->diagnostics->error_count)
        diagnostic_help(
            error_at(g->c, g->span, "%s needs %s, which this kernel lacks", what, facts->name),
            "Linux has had it since %s; `useq doctor` lists what works here", facts->since);
}

void require_feature(Generator *g, KernelFeature feature, const char *what) {
    if (!kernel_has(feature))
        report_missing(g, feature, what);
}

IrValue context_for(Generator *g, const char *what) {
    if (g->function->is_apart)
        report_missing(g, FEATURE_LOOP, arena_printf(g->c->arena, "%s inside a loop", what));
    return g->function->context;
}

IrValue current_task(Generator *g) {
    return kernel_types_pointers() ? ir_steady_helper(g->ir, BPF_FUNC_get_current_task_btf, true)
                                   : ir_steady_helper(g->ir, BPF_FUNC_get_current_task, false);
}

uint64_t saved_registers_offset(Compiler *c) {
    const CType *registers = kernel_type(c->kernel, "struct pt_regs");
    if (registers)
        ctype_members(registers); // which completes its size
    // The stack is doubled for KASAN, and is at least a page.
    bool has_kasan = kernel_hooks(c->kernel, HOOK_FUNCTION, "vmlinux", "kasan_report").count > 0;
    uint64_t size = (uint64_t)KERNEL_STACK_BYTES << has_kasan, page = (uint64_t)getpagesize();
    return (size > page ? size : page) - (registers ? registers->size : 0);
}

IrValue current_cpu(Generator *g) {
    return ir_steady_helper(g->ir, BPF_FUNC_get_smp_processor_id, false);
}

IrValue in_compat_syscall(Generator *g, IrValue task) {
    const Arch *arch = g->c->arch;
    const char *path = arena_printf(g->c->arena, "thread_info.%s", arch->compat_member);
    IrValue flags = read_kernel_member(g, task, "struct task_struct", path);
    return ir_with(g->ir, IR_AND, flags, arch->compat_mask);
}

IrValue read_clock(Generator *g) {
    return ir_call_helper(g->ir, BPF_FUNC_ktime_get_boot_ns, NULL, 0);
}

static void skip_when_idle(Generator *g, IrBlock done) {
    Ir *ir = g->ir;
    AttachKind attach = g->probe->attach;
    if (attach == ATTACH_ITERATOR) {
        // An iterator ends with one more call, for no task.
        ir_jump_unless(ir, ir_load_context(ir, g->function->context, 8, 8), done);
    } else if (attach != ATTACH_BEGIN && attach != ATTACH_END && !g->probe->is_paired) {
        // Paired calls go on being seen to end, so that those that remain are known to be open.
        ir_jump_unless(ir, ir_load_exactly(ir, control_at(g, offsetof(Control, is_live)), 8), done);
    }
}

static void skip_other_calls(Generator *g, IrBlock done) {
    if (!g->probe->syscall)
        return;
    ir_jump_unless(g->ir, syscall_probe_index(g), done);
    // A 32-bit program's numbers mean other calls.
    ir_jump_if(g->ir, in_compat_syscall(g, current_task(g)), done);
}

typedef struct {
    IrPosition position;
    IrBlock after;
    bool had_scratch;
} Gap;

typedef VEC(Gap) Gaps;

static void leave_gap(Generator *g, Gaps *gaps) {
    Gap gap = {.had_scratch = g->uses_scratch};
    gap.position = ir_leave_gap(g->ir, &gap.after);
    vec_push(g->c->arena, gaps, gap);
}

// Scratch space is claimed in the last gap before its first use, which is after the block's filters
// where they need none: an event that is filtered out then costs nothing more.
static void generate_body(Generator *g, IrBlock done) {
    Gaps gaps = {0};
    leave_gap(g, &gaps);
    vec_each (variable, &g->block->hoisted) {
        open_variable(g, *variable);
        write_variable(g, *variable, NULL);
    }
    Node *node = g->block->body;
    while ((node->kind == NODE_BLOCK && node->list.count == 1) ||
           (node->kind == NODE_IF && !node->third)) {
        if (node->kind == NODE_IF) {
            SpaceMark mark = mark_space(g);
            generate_jump_unless(g, node->left, done);
            release_space(g, mark);
            leave_gap(g, &gaps);
        }
        node = node->kind == NODE_IF ? node->right : node->list.items[0];
    }
    generate_statement(g, node);
    ir_jump(g->ir, done);
    vec_each (gap, &gaps) {
        ir_resume(g->ir, gap->position);
        if (!gap->had_scratch && (gap == &vec_last(&gaps) ? g->uses_scratch : gap[1].had_scratch))
            claim_scratch(g, done);
        ir_jump(g->ir, gap->after);
    }
}

static void generate_program(Generator *g, size_t index) {
    Block *block = g->block = g->c->blocks.items[index];
    g->probe = &block->probes.items[0];
    g->uses_scratch = false;
    g->scratch_used = sizeof(ScratchHeader);
    g->taken.count = 0;
    mark_site(g, block->span);
    IrValue program = ir_begin_program(g->ir, g->c->plan->programs.items[index].symbol);
    Function function;
    begin_function(g, &function, false);
    function.context = ir_parameter(g->ir, 0);
    IrBlock done = function.on_return = ir_block(g->ir);
    IrBlock idle = ir_block(g->ir);
    skip_when_idle(g, idle);
    IrValue meter = is_run_by_kernel(g->probe->attach) ? begin_metering(g, index) : NULL;
    skip_other_calls(g, done);
    // Such a block has no filter, and useq has the breakpoints itself while it sets them.
    if (g->probe->plan.reach == REACH_PROCESS)
        skip_own_calls(g, done);
    generate_body(g, done);
    ir_enter(g->ir, done);
    if (g->uses_scratch)
        release_scratch(g);
    if (meter)
        end_metering(g, meter);
    ir_enter(g->ir, idle);
    ir_return(g->ir, ir_int(g->ir, 0));
    g->function = NULL;
    if (ir_end_program(g->ir, program) > MAX_OPERATIONS)
        diagnostic_help(error_at(g->c, block->span,
                                 "this block is too long: it has over %d operations",
                                 MAX_OPERATIONS),
                        "split it into several blocks, or use a loop");
}

typedef VEC(Ir *) Modules;

// The programs are shared among modules, which are compiled at the same time.
static Ir *shortest_module(Compiler *c, Modules *modules, size_t most) {
    Ir *shortest = NULL;
    vec_each (module, modules)
        if (!shortest || ir_length(*module) < ir_length(shortest))
            shortest = *module;
    if (shortest && (modules->count == most || ir_length(shortest) < WORTH_A_THREAD))
        return shortest;
    vec_push(c->arena, modules, ir_open(c->arena));
    return vec_last(modules);
}

// Returns null, or LLVM's error.
static const char *take_results(Generator *g, IrResult *results, size_t count) {
    Compiler *c = g->c;
    const char *failure = NULL;
    c->plan->objects.count = 0;
    for (IrResult *result = results; result < results + count; result++) {
        size_t size = result->output.length;
        vec_push(c->arena, &c->plan->objects,
                 (PlanObject){text_finish(&result->output, c->arena), size});
        if (result->failure.length)
            failure = text_finish(&result->failure, c->arena);
    }
    for (IrResult *result = results; !failure && result < results + count; result++) {
        if (!result->uses_atomic_result)
            continue;
        g->span = result->atomic_line ? c->plan->sites.items[result->atomic_line - 1] : NO_SPAN;
        report_missing(g, FEATURE_ATOMICS, "using the value of `++` or `--` on a map");
    }
    return failure;
}

static const char *generate_objects(Generator *g) {
    Compiler *c = g->c;
    EmitKind emit = c->options->emit;
    Modules modules = {0};
    size_t most = emit == EMIT_NOTHING ? parallel_cpu_count() : 1;
    vec_push(c->arena, &modules, ir_open(c->arena));
    for (size_t i = 0; i < c->blocks.count; i++) {
        g->ir = shortest_module(c, &modules, most);
        generate_program(g, i);
    }
    if (c->diagnostics->error_count) {
        vec_each (module, &modules)
            ir_close(*module);
        return NULL;
    }
    IrOptions options = {emit == EMIT_LLVM       ? IR_TEXT
                         : emit == EMIT_ASSEMBLY ? IR_ASSEMBLY
                                                 : IR_OBJECT,
                         .keeps_values_short = g->saves_stack,
                         .finds_atomic_result = !kernel_has(FEATURE_ATOMICS)};
    IrResult *results = arena_array(c->arena, IrResult, modules.count);
    ir_finish(modules.items, modules.count, &options, results);
    return take_results(g, results, modules.count);
}

void generate_pass(Compiler *c, Text *emitted) {
    Generator g = {.c = c, .scratch_map = NONE, .lock_map = NONE};
    const char *failure = generate_objects(&g);
    if (failure && strstr(failure, "stack limit")) {
        g.saves_stack = true;
        failure = generate_objects(&g);
    }
    if (failure)
        error_at(c, NO_SPAN, "LLVM cannot compile this, which is a bug in useq: %s", failure);
    Plan *plan = c->plan;
    plan->maps.items[plan->control_map].value_size +=
        (uint32_t)(plan->counters.count * sizeof(uint64_t));
    if (g.scratch_map != NONE)
        plan->maps.items[g.scratch_map].value_size = (uint32_t)round_up(g.scratch_size, 64);
    if (c->options->emit != EMIT_NOTHING && !c->diagnostics->error_count)
        text_append(emitted, plan->objects.items->bytes, plan->objects.items->size);
}
