// Calls to the unwinder, with the maps and the facts about this kernel that it needs.
#include <unistd.h>

#include "base/unwind.h"
#include "compiler/generate/generator.h"

enum { STACKS = 131072, COPY_RING_BYTES = 16 << 20, RING_PAGE_BYTES = 4096 };

typedef struct {
    const char *type;
    const char *paths[3]; // the first that this kernel has
} MemberName;

static const MemberName member_names[KERNEL_MEMBER_COUNT] = {
    [TASK_MM] = {"struct task_struct", {"mm"}},
    [TASK_UPROBES] = {"struct task_struct", {"utask"}},
    [TASK_SLEEPS] = {"struct task_struct", {"nvcsw"}},
    [TASK_PREEMPTIONS] = {"struct task_struct", {"nivcsw"}},
    [UPROBES_RETURNS] = {"struct uprobe_task", {"return_instances"}},
    [RETURN_SLOT] = {"struct return_instance", {"stack"}},
    [RETURN_ADDRESS] = {"struct return_instance", {"orig_ret_vaddr"}},
    [RETURN_NEXT] = {"struct return_instance", {"next"}},
    [MM_MAPPINGS] = {"struct mm_struct", {"mm_mt.ma_root", "mm_rb.rb_node"}},
    [MM_CHANGES] = {"struct mm_struct", {"mm_lock_seq"}},
    [MM_START_CODE] = {"struct mm_struct", {"start_code"}},
    [MM_END_CODE] = {"struct mm_struct", {"end_code"}},
    [MM_START_STACK] = {"struct mm_struct", {"start_stack"}},
    [MM_VDSO] = {"struct mm_struct", {"context.vdso"}},
    [MM_UPROBE_AREA] = {"struct mm_struct", {"uprobes_state.xol_area"}},
    [UPROBE_AREA_START] = {"struct xol_area", {"vaddr"}},
    [VMA_START] = {"struct vm_area_struct", {"vm_start"}},
    [VMA_END] = {"struct vm_area_struct", {"vm_end"}},
    [VMA_FLAGS] = {"struct vm_area_struct", {"vm_flags", "flags"}},
    [VMA_PAGE_OFFSET] = {"struct vm_area_struct", {"vm_pgoff"}},
    [VMA_FILE] = {"struct vm_area_struct", {"vm_file"}},
    [FILE_INODE] = {"struct file", {"f_inode"}},
    [INODE_NUMBER] = {"struct inode", {"i_ino"}},
    [INODE_SIZE] = {"struct inode", {"i_size"}},
    [INODE_SECONDS] = {"struct inode", {"i_mtime_sec", "__i_mtime.tv_sec", "i_mtime.tv_sec"}},
    [INODE_NANOSECONDS] = {"struct inode",
                           {"i_mtime_nsec", "__i_mtime.tv_nsec", "i_mtime.tv_nsec"}},
};

static uint64_t offset_of(Compiler *c, const MemberName *name) {
    CMember member;
    for (size_t i = 0; i < COUNT_OF(name->paths) && name->paths[i]; i++)
        if (find_kernel_member(c, name->type, name->paths[i], &member))
            return member.bit_offset / 8;
    return NO_SUCH_MEMBER;
}

static IrValue kernel_layout(Generator *g) {
    KernelLayout layout = {.page_bytes = (uint64_t)getpagesize()};
    for (size_t i = 0; i < KERNEL_MEMBER_COUNT; i++)
        layout.offsets[i] = offset_of(g->c, &member_names[i]);
    layout.offsets[TASK_THREAD_POINTER] =
        offset_of(g->c, &(MemberName){"struct task_struct", {g->c->arch->thread_pointer_member}});
    if (!g->c->plan->has_bounded_unwinder)
        return ir_constant_bytes(g->ir, &layout, sizeof layout);
    BoundedLayout more = {layout, offset_of(g->c, &(MemberName){"struct task_struct", {"stack"}}),
                          saved_registers_offset(g->c),
                          offset_of(g->c, &(MemberName){"struct vm_area_struct", {"vm_rb"}})};
    return ir_constant_bytes(g->ir, &more, sizeof more);
}

// The unwinder was compiled beforehand, and knows its maps by these names.
static int named(Compiler *c, const char *symbol, int map) {
    c->plan->maps.items[map].symbol = symbol;
    return map;
}

static uint32_t room_for_stacks(const Compiler *c) {
    if (c->options->saves_memory)
        return STACKS / 8;
    return c->settings.max_map_keys > STACKS ? (uint32_t)c->settings.max_map_keys : STACKS;
}

static uint32_t copy_ring_bytes(const Compiler *c) {
    uint32_t bytes = c->options->saves_memory ? COPY_RING_BYTES / 16 : COPY_RING_BYTES;
    while (bytes / RING_PAGE_BYTES < c->settings.ring_pages)
        bytes *= 2;
    return bytes;
}

// The first stack in a value, or with `only_parts` the first part of one; or null.
static const Type *stack_in(const Type *type, bool only_parts) {
    vec_each (member, &type->members)
        if (stack_in(member->type, only_parts))
            return stack_in(member->type, only_parts);
    return type_is_stack(type) && (type->stack_part || !only_parts) ? type : NULL;
}

void note_compared(Generator *g, const Type *type) {
    Compiler *c = g->c;
    const Type *part = type ? stack_in(type, true) : NULL;
    c->plan->compares_stacks |= type && stack_in(type, false);
    if (part && !c->diagnostics->error_count)
        diagnostic_help(error_at(c, g->span, "a probe cannot compare `%s`, or look a key up by it",
                                 type_text(c->arena, part)),
                        "only useq has the names; use a whole `stack`, `ustack` or `kstack`");
}

static void plan_held_stacks(Compiler *c) {
    bool are_held = false;
    vec_each (store, &c->stores)
        are_held |= (*store)->kind == STORE_SELF && (*store)->first_write &&
                    stack_in((*store)->value, false);
    if (!are_held)
        return;
    KernelHooks iterators = kernel_hooks(c->kernel, HOOK_ITERATOR, "vmlinux", "task");
    c->plan->held_stacks =
        (PlanHeldStacks){c->self_map, iterators.count ? iterators.items[0].btf_id : 0};
}

static void plan_stack_maps(Compiler *c) {
    c->plan->has_bounded_unwinder = !kernel_types_pointers() || !kernel_has(FEATURE_ATOMICS) ||
                                    !kernel_has(FEATURE_TASK_REGISTERS);
    plan_held_stacks(c);
    PlanTable stacks = plan_growing_table(c, "",
                                          (PlanMap){.type = BPF_MAP_TYPE_HASH,
                                                    .key_size = 8,
                                                    .value_size = STORED_STACK_BYTES,
                                                    .max_entries = room_for_stacks(c)});
    c->plan->stacks =
        (PlanTable){named(c, "stacks", stacks.map), named(c, "spilled_stacks", stacks.spill_map)};
    PlanMap spaces = {.type = BPF_MAP_TYPE_ARRAY,
                      .key_size = 4,
                      .value_size = UNWINDER_SPACE_BYTES,
                      .max_entries =
                          c->plan->cpu_count * UNWINDER_SPACES_PER_CPU + UNWINDER_SPACES_TRIED};
    named(c, "unwinder_spaces", plan_map(c, "", spaces));
}

static void plan_rule_maps(Compiler *c) {
    PlanUnwinder *maps = &c->plan->unwinder;
    PlanMap chunks = {.type = BPF_MAP_TYPE_HASH,
                      .flags = BPF_F_NO_PREALLOC,
                      .key_size = sizeof(CodeChunk),
                      .value_size = sizeof(RuleRange),
                      .max_entries = MAX_CHUNKS};
    PlanMap layouts = {.type = BPF_MAP_TYPE_HASH,
                       .flags = BPF_F_NO_PREALLOC,
                       .key_size = sizeof(SpaceKey),
                       .value_size = SPACE_LAYOUT_BYTES,
                       .max_entries = MAX_SPACES};
    PlanMap copies = {.type = BPF_MAP_TYPE_RINGBUF, .max_entries = copy_ring_bytes(c)};
    uint32_t rules = c->plan->has_bounded_unwinder ? MAX_BOUNDED_RULES : MAX_RULES;
    maps->rule_map = named(c, "unwind_rules", plan_array(c, "", rules * RULE_BYTES, 1));
    maps->chunk_map = named(c, "code_chunks", plan_map(c, "", chunks));
    maps->copy_map = named(c, "stack_copies", plan_map(c, "", copies));
    maps->layout_map = named(c, "space_layouts", plan_map(c, "", layouts));
    named(c, "noted_frames", plan_array(c, "", NOTED_FRAMES * sizeof(uint64_t), 1));
}

static bool is_at_entry(const Block *block) {
    vec_each (probe, &block->probes)
        if (!probe->is_at_entry)
            return false;
    return true;
}

static void plan_maps(Compiler *c, bool wants_user_frames) {
    if (c->plan->stacks.map == NONE)
        plan_stack_maps(c);
    if (wants_user_frames && c->plan->unwinder.rule_map == NONE)
        plan_rule_maps(c);
}

// The id in the unwinder's answer, which also says whether there is a loss to count.
static IrValue id_of_answer(Generator *g, IrValue answer) {
    Ir *ir = g->ir;
    IrValue id = ir_variable(ir, answer);
    IrBlock done = ir_when(ir, answer);
    ir_jump_if(ir, ir_with(ir, IR_AND, answer, 1), done);
    ir_store(ir, id, ir_with(ir, IR_OR, answer, 1), 8);
    IrBlock uncopied = ir_when(ir, ir_test_with(ir, IR_EQUAL, answer, LOST_STACK));
    count_event(
        g, (PlanCounter){COUNTER_LOST_STACKS, NO_SPAN, "the table of stacks was full",
                         arena_printf(g->c->arena, "raise it: `config = { max_map_keys = %u }`",
                                      room_for_stacks(g->c) * 2)});
    IrBlock counted = ir_otherwise(ir, uncopied);
    count_event(g,
                (PlanCounter){COUNTER_LOST_STACKS, NO_SPAN,
                              "stacks in new code came faster than useq could finish them, and "
                              "end in [truncated]",
                              arena_printf(g->c->arena,
                                           "give them more room: `config = { perf_rb_pages = %u }`",
                                           copy_ring_bytes(g->c) / RING_PAGE_BYTES * 4)});
    ir_enter(ir, counted);
    ir_enter(ir, done);
    return ir_load(ir, id, 8);
}

IrValue call_unwinder(Generator *g, IrValue record, bool wants_user_frames) {
    Ir *ir = g->ir;
    plan_maps(g->c, wants_user_frames);
    const Arch *arch = g->c->arch;
    bool has_returned = g->probe->attach == ATTACH_URETPROBE;
    // The kernel is told that every one of these functions takes five numbers.
    IrValue arguments[] = {ir_as_number(ir, record),
                           wants_user_frames ? ir_as_number(ir, kernel_layout(g)) : ir_int(ir, 0),
                           ir_int(ir, is_at_entry(g->block)),
                           has_returned ? read_register(g, arch->instruction_pointer)
                                        : ir_int(ir, 0),
                           has_returned ? read_register(g, arch->stack_pointer) : ir_int(ir, 0)};
    const char *function = wants_user_frames ? WHOLE_STACK_FUNCTION : KERNEL_STACK_FUNCTION;
    return id_of_answer(g, ir_call_external(ir, function, arguments, COUNT_OF(arguments)));
}

IrValue call_unwinder_on_sleeper(Generator *g, IrValue record, IrValue task, IrValue registers,
                                 IrValue tid) {
    Ir *ir = g->ir;
    plan_maps(g->c, true);
    IrValue arguments[] = {ir_as_number(ir, record), ir_as_number(ir, kernel_layout(g)),
                           ir_as_number(ir, task), ir_as_number(ir, registers), tid};
    return id_of_answer(
        g, ir_call_external(ir, SLEEPING_STACK_FUNCTION, arguments, COUNT_OF(arguments)));
}
