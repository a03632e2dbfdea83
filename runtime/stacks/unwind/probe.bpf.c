// The unwinder's half in the kernel. The build compiles it, and runtime/load/object.c links it in.
//
// The entry points are global functions, so the verifier checks each once for a program however
// often it is called. All state is in a Walker in a map: Linux 6.1 checks a loop's body only once,
// and every frame of a program shares 512 bytes of stack.
//
// With BOUNDED it is compiled for kernels from Linux 5.10 on, and leaves out the languages' frames.
#include "runtime/stacks/unwind/kernel/copies.h"
#include "runtime/stacks/unwind/kernel/notes.h"

// ---- The walk

WALK_FUNCTION long note_diversion(uint64_t index, Walker **context) {
    Walker *walker = *context;
    uint64_t instance = walker->next_return;
    if (!instance)
        return 1;
    Diversion *diversion = &walker->walk.diversions[opaque(index) % MAX_DIVERSIONS];
    diversion->slot = member(walker, instance, RETURN_SLOT);
    diversion->address = member(walker, instance, RETURN_ADDRESS);
    walker->walk.diversion_count++;
    walker->next_return = member(walker, instance, RETURN_NEXT);
    return 0;
}

WALK_FUNCTION long take_step(uint64_t index, Walker **context) {
    (void)index;
    return walk_step(*context, &(*context)->walk) ? LOOP_GO_ON : LOOP_STOP;
}

// In code with no rules, only the instructions show that the frame pointer is still the caller's.
WALK_INLINE uint8_t frameless_bytes(Walker *walker) {
    const UnwindRule *rule = known_rule(walker, walker->walk.registers[REGISTER_IP]);
    if (rule && rule->kind == RULE_DIRECT)
        return 0;
    bpf_probe_read_user(&walker->word, 4, (const void *)walker->walk.registers[REGISTER_IP]);
    return frame_bytes_before_pointer((uint32_t)walker->word);
}

// These change only with the mappings.
WALK_INLINE void describe_space(Walker *walker) {
    Walk *walk = &walker->walk;
    name_space(walker);
    if (walker->space && walker->space == walker->described_space)
        return;
    walk->space.first_stack_pointer = member(walker, walker->mm, MM_START_STACK);
    walk->space.code_end = member(walker, walker->mm, MM_END_CODE);
    walker->code_start = member(walker, walker->mm, MM_START_CODE);
    // Reading through a null pointer is safe, but takes a detour.
    uint64_t area = member(walker, walker->mm, MM_UPROBE_AREA);
    walk->trampoline = area ? member(walker, area, UPROBE_AREA_START) : 0;
    walker->described_space = walker->space;
}

WALK_INLINE void find_layout(Walker *walker) {
    Walk *walk = &walker->walk;
    const void *layout = bpf_map_lookup_elem(space_layouts, &walk->space);
    walk->has_layout = layout != NULL;
    walk->layout.language = walk->layout.remapped.range.end = 0;
    walk->layout.keeps_frame_pointers.end = 0;
    if (layout)
        bpf_probe_read_kernel(&walk->layout, sizeof walk->layout, layout);
}

// However the task entered the kernel, its registers are at the top of its kernel stack. False if
// there is nothing to walk.
WALK_INLINE bool begin_walk(Walker *walker, uint64_t task, uint64_t registers) {
    const uint8_t order[] = SAVED_REGISTER_ORDER;
    Walk *walk = &walker->walk;
    bpf_probe_read_kernel(walker->block, SAVED_REGISTER_WORDS * 8, (const void *)registers);
#pragma unroll
    for (int i = 0; i < REGISTER_COUNT; i++)
        walk->registers[i] = walker->block[order[i]];
    // The kernel's workers for a process, such as io_uring's, never run its code.
    if (!walk->registers[REGISTER_IP])
        return false;
    if (frame_is_compat(walker->block)) {
        walk->record.frames[opaque(walk->record.kernel_frames) % 128] =
            walk->registers[REGISTER_IP] | FRAME_IS_EXACT;
        walk->record.user_frames = 1;
        return walk_end(walk, STACK_TRUNCATED);
    }
    walk->is_exact = true;
    walk->follows_frame_pointer = walk->is_sp_too_low = false;
    walk->frameless_bytes = 0;
    walk->is_in_unknown_code = walk->has_left_stack = walk->has_met_javascript = false;
    walk->steps = walk->depth = walk->held_anchor = walk->held_placed = 0;
    walk->diversion_count = walk->diversions_passed = walk->effort = 0;
    walk->go.was_sought = walk->go.is_scheduling = false;
    walker->area.end = 0;
    walker->mm = member(walker, task, TASK_MM);
    walk->thread_pointer = member(walker, task, TASK_THREAD_POINTER);
    forget_window(walker);
    describe_space(walker);
    find_layout(walker);
    if (walk->trampoline) {
        walker->next_return = member(walker, member(walker, task, TASK_UPROBES), UPROBES_RETURNS);
        walk_repeat(MAX_DIVERSIONS, note_diversion, walker);
    }
    return true;
}

// ---- Entry points

#ifdef BOUNDED
#include "runtime/stacks/unwind/kernel/bounded_loops.h"

// The word counts those who want the walker, and it is had by one who finds itself alone.
WALK_INLINE void unlock(Walker *walker) {
    __sync_fetch_and_add(&walker->is_taken, -1);
}

WALK_INLINE bool try_lock(Walker *walker) {
    __sync_fetch_and_add(&walker->is_taken, 1);
    if (*(volatile uint64_t *)&walker->is_taken == 1)
        return true;
    unlock(walker);
    return false;
}

WALK_INLINE uint64_t own_registers(Walker *walker) {
    const BoundedLayout *layout = &walker->whole_layout;
    bpf_probe_read_kernel(&walker->word, 8,
                          (const void *)(bpf_get_current_task() + layout->task_stack));
    return walker->word + layout->saved_registers;
}
#else
WALK_INLINE void unlock(Walker *walker) {
    __sync_lock_test_and_set(&walker->is_taken, 0);
}

WALK_INLINE bool try_lock(Walker *walker) {
    return !__sync_lock_test_and_set(&walker->is_taken, 1);
}

WALK_INLINE uint64_t own_registers(Walker *walker) {
    (void)walker;
    return bpf_task_pt_regs(bpf_get_current_task_btf());
}
#endif

// With the caller's record in it, or null.
WALK_INLINE Walker *claim_walker(uint64_t record_address) {
    enum { USUAL_KERNEL_FRAMES = 20 };
    uint32_t first = bpf_get_smp_processor_id() * UNWINDER_SPACES_PER_CPU;
#pragma nounroll
    for (uint32_t i = 0; i < UNWINDER_SPACES_TRIED; i++) {
        uint32_t index = first + i;
        Walker *walker = bpf_map_lookup_elem(unwinder_spaces, &index);
        if (!walker || !try_lock(walker))
            continue;
        StackRecord *record = &walker->walk.record;
        bpf_probe_read_kernel(record, offsetof(StackRecord, frames[USUAL_KERNEL_FRAMES]),
                              (const void *)record_address);
        if (record->kernel_frames > USUAL_KERNEL_FRAMES)
            bpf_probe_read_kernel(record, offsetof(StackRecord, frames[MAX_KERNEL_FRAMES]),
                                  (const void *)record_address);
        walker->index = index;
        walker->is_idle = !record->image.started && !bpf_get_current_pid_tgid();
        walker->walk.sleeper = walker->walk.held_hash = walker->walk.held_count = 0;
        return walker;
    }
    return NULL;
}

// Every program brings the same one.
WALK_INLINE void take_layout(Walker *walker, uint64_t address) {
    if (!walker->has_layout)
        bpf_probe_read_kernel(&walker->whole_layout, sizeof walker->whole_layout,
                              (const void *)address);
    walker->has_layout = true;
}

WALK_INLINE uint64_t release_walker(Walker *walker, uint64_t id) {
    unlock(walker);
    return id;
}

FUNCTION uint64_t take_kernel_stack(uint64_t record_address) {
    Walker *walker = claim_walker(record_address);
    return walker ? release_walker(walker, keep(walker)) : LOST_STACK;
}

// A return probe's stack starts in the caller, at `return_address`; others give 0 for that.
FUNCTION uint64_t take_whole_stack(uint64_t record_address, uint64_t layout, uint64_t is_at_entry,
                                   uint64_t return_address, uint64_t caller_stack_pointer) {
    Walker *walker = claim_walker(record_address);
    if (!walker)
        return LOST_STACK;
    take_layout(walker, layout);
    StackRecord *record = &walker->walk.record;
    if (record->image.started && !record->ending &&
        begin_walk(walker, bpf_get_current_task(), own_registers(walker))) {
        walker->walk.frameless_bytes = is_at_entry      ? RETURN_ADDRESS_BYTES
                                       : return_address ? 0
                                                        : frameless_bytes(walker);
        if (return_address) {
            walker->walk.registers[REGISTER_IP] = return_address;
            walker->walk.registers[REGISTER_SP] = caller_stack_pointer;
            walker->walk.is_exact = false;
            if (HAS_LINK_REGISTER)
                walker->walk.registers[REGISTER_BASE] = 0;
        }
        if (walker->walk.layout.language)
            collect_language_frames(walker->index, 0, 0, 0, 0);
        walk_repeat(MAX_STEPS, take_step, walker);
    }
    walker->lacks_room = false;
    if (stack_is_sent(record)) {
        // The runtime cannot see into a process outside its PID namespace.
        if (record->image.pid && send_copy(walker))
            return release_walker(walker, walker->walk.id);
        stack_cut_to_store(record);
        walker->lacks_room = record->image.pid != 0;
    }
    uint64_t id = keep(walker);
    return release_walker(walker, id & ~walker->lacks_room);
}

FUNCTION uint64_t take_sleeping_stack(uint64_t record_address, uint64_t layout, uint64_t task,
                                      uint64_t registers, uint64_t tid) {
    Walker *walker = claim_walker(record_address);
    if (!walker)
        return LOST_STACK;
    take_layout(walker, layout);
    StackRecord *record = &walker->walk.record;
    walker->lacks_room = false;
    if (record->image.started && begin_walk(walker, task, registers)) {
        if (tid && send_sleeper(walker, task, tid))
            return release_walker(walker, walker->walk.id);
        record->ending = STACK_TRUNCATED;
        walker->lacks_room = tid != 0;
    }
    uint64_t id = keep(walker);
    return release_walker(walker, id & ~walker->lacks_room);
}
