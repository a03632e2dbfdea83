// Sends the runtime a walk that the probe cannot finish, with a copy of its stack.
#pragma once

#include "runtime/stacks/unwind/kernel/ids.h"
#include "runtime/stacks/unwind/kernel/mappings.h"

// A page that is not resident is left out: most likely it is part of a buffer that was never used.
WALK_FUNCTION long send_page(uint64_t index, Walker **context) {
    Walker *walker = *context;
    CopiedPage *page = bpf_ringbuf_reserve(stack_copies, sizeof *page, 0);
    if (!page) {
        walker->lacks_room = true;
        return 1;
    }
    page->message = MESSAGE_PAGE;
    page->id = walker->walk.id;
    page->address = (walker->copy_start / PAGE_BYTES + (uint32_t)index) * PAGE_BYTES;
    if (bpf_probe_read_user(page->bytes, PAGE_BYTES, (const void *)page->address) == 0)
        bpf_ringbuf_submit(page, BPF_RB_NO_WAKEUP);
    else
        bpf_ringbuf_discard(page, BPF_RB_NO_WAKEUP);
    return 0;
}

// Makes that stack the one that is read, and returns the end of its copy.
WALK_INLINE uint64_t begin_copy(Walker *walker, uint64_t index) {
    index = opaque(index);
    if (index >= MAX_COPIED_STACKS)
        return walker->copy_start = 0;
    walker->copy_start = walker->copied[index].start / BLOCK_BYTES * BLOCK_BYTES;
    return walker->copied[index].end;
}

WALK_FUNCTION long mix_stack(uint64_t index, Walker **context) {
    Walker *walker = *context;
    uint64_t end = begin_copy(walker, index);
    walk_repeat((end - walker->copy_start + BLOCK_BYTES - 1) / BLOCK_BYTES, mix_stack_block,
                walker);
    return 0;
}

WALK_FUNCTION long send_stack(uint64_t index, Walker **context) {
    Walker *walker = *context;
    uint64_t end = begin_copy(walker, index);
    walk_repeat((end + PAGE_BYTES - 1) / PAGE_BYTES - walker->copy_start / PAGE_BYTES, send_page,
                walker);
    return 0;
}

// Gives the walk an id that covers all that the remaining steps could read.
WALK_INLINE void hash_copy(Walker *walker) {
    const uint64_t lowest_library = 1 << 30;
    Walk *walk = &walker->walk;
    walker->lowest_address =
        walker->code_start < lowest_library ? walker->code_start : lowest_library;
    hash_record(walker);
    mix(walk, walk->knows_chunk * ((uint64_t)walk->chunk.inode << 32 | walk->chunk.nanoseconds));
    mix(walk, walk->held_hash);
    for (int i = 0; i < REGISTER_COUNT; i++)
        mix_if_address(walker, walk->registers[i]);
    mix(walk, walk->go.address ? walk->go.goroutine.pointer ^ walk->go.goroutine.address : 0);
    walk_repeat(MAX_COPIED_STACKS, mix_stack, walker);
    walk->id |= 1;
}

WALK_INLINE void copy_nothing(Walker *walker) {
    for (int i = 0; i < MAX_COPIED_STACKS; i++)
        walker->copied[i].start = walker->copied[i].end = 0;
}

// The runtime may have to follow a Go thread to its other stacks, which will have changed by then.
GLOBAL_FUNCTION(choose_go_stacks, index, second, third) {
    Walker *walker = find_walker(index);
    if (!walker)
        return 0;
    Walk *walk = &walker->walk;
    const GoThread *go = &walk->go;
    go_find_thread(walker, walk, GO_LOCALS_OF_PROGRAM);
    if (!go->address)
        return 0;
    if (!go_stack_holds(&go->goroutine, walk->registers[REGISTER_SP]))
        walker->copied[1] = go_goroutine_to_copy(go, MAX_COPIED_PAGES * PAGE_BYTES);
    else if (go->goroutine.top < walker->copied[0].end)
        walker->copied[0].end = go->goroutine.top;
    walker->copied[2] = go_system_to_copy(go, MAX_COPIED_PAGES * PAGE_BYTES);
    return 0;
}

WALK_INLINE void choose_what_to_copy(Walker *walker) {
    const Walk *walk = &walker->walk;
    uint64_t pointer = walk->registers[REGISTER_SP];
    CodeRange *own = &walker->copied[0];
    own->start = pointer - RED_ZONE;
    own->end = (pointer / PAGE_BYTES + MAX_COPIED_PAGES) * PAGE_BYTES;
    if (pointer <= walk->space.first_stack_pointer && walk->space.first_stack_pointer < own->end) {
        own->end = walk->space.first_stack_pointer;
    } else if (find_vma(walker, pointer)) {
        uint64_t end = member(walker, walker->word, VMA_END);
        if (pointer < end && end < own->end)
            own->end = end;
    }
    choose_go_stacks(walker->index, 0, 0, 0, 0);
}

// With the pages that have been chosen. False if there was no room.
WALK_INLINE bool send_walk(Walker *walker) {
    Walk *walk = &walker->walk;
    if (is_stored(walker))
        return true;
    if (!store(walker))
        return false;
    walk->time = bpf_ktime_get_boot_ns();
    walk->message = MESSAGE_WALK;
    walk_repeat(MAX_COPIED_STACKS, send_stack, walker);
    uint64_t size =
        opaque(walk->held_count ? sizeof *walk
                                : offsetof(Walk, record) + stack_record_used_size(&walk->record));
    if (!walker->lacks_room && size <= sizeof *walk &&
        bpf_ringbuf_output(stack_copies, walk, size, BPF_RB_FORCE_WAKEUP) == 0)
        return true;
    bpf_map_delete_elem(stacks, &walk->id);
    bpf_map_delete_elem(spilled_stacks, &walk->id);
    return false;
}

// A walk that has ended, but is too deep to be stored, needs no pages.
WALK_INLINE bool send_copy(Walker *walker) {
    Walk *walk = &walker->walk;
    copy_nothing(walker);
    if (walk->record.ending == STACK_COPIED) {
        choose_what_to_copy(walker);
        hash_copy(walker);
    } else {
        hash_record(walker);
    }
    return send_walk(walker);
}

// A probe cannot read another process's memory, so no page goes with it.
WALK_INLINE bool send_sleeper(Walker *walker, uint64_t task, uint64_t tid) {
    Walk *walk = &walker->walk;
    walk->sleeper = tid;
    walk->switches = member(walker, task, TASK_SLEEPS);
    walk->switches += member(walker, task, TASK_PREEMPTIONS);
    walk->knows_chunk = false;
    walk->record.ending = STACK_COPIED;
    copy_nothing(walker);
    hash_record(walker);
    mix(walk, tid);
    mix(walk, walk->switches);
    walk->id |= 1;
    return send_walk(walker);
}
