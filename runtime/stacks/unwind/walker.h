// A walk's surroundings outside the kernel. Whoever includes this defines walk_read() and
// walk_find_rule(), and learns of each new frame of a language through `note_frame`.
#pragma once

#include "runtime/stacks/languages/memory.h"
#include "runtime/stacks/unwind/walk.h"

struct Walker {
    Walk walk;
    Memory memory; // of the process, as it is now
    uint64_t thread_hint;
    bool (*knows_frame)(Walker *walker, uint64_t word);
    void (*note_frame)(Walker *walker, const FrameNote *note);
    void *context;
};

WALK_INLINE Walk *walk_of(Walker *walker) {
    return &walker->walk;
}

WALK_INLINE void walk_repeat(uint64_t count, LoopBody *body, Walker *walker) {
    for (uint64_t i = 0; i < count && body(i, &walker) == LOOP_GO_ON; i++)
        continue;
}

WALK_INLINE uint64_t walk_slot(Walker *walker, uint64_t address) {
    uint64_t word = 0;
    return walk_read(walker, address, &word) ? word : 0;
}

WALK_INLINE void walk_fetch(Walker *walker, uint64_t address, void *bytes, uint32_t size) {
    memory_read(&walker->memory, address, bytes, size);
}

WALK_INLINE uint64_t walk_number(Walker *walker, uint64_t address, uint32_t size) {
    return memory_number(&walker->memory, address, size);
}

WALK_INLINE uint64_t *walk_thread_hint(Walker *walker) {
    return &walker->thread_hint;
}

WALK_INLINE bool walk_begin_note(Walker *walker) {
    return !walker->knows_frame(walker, walker->walk.found.word);
}

// The process is at hand, so a note needs none.
WALK_INLINE void walk_excerpt(Walker *walker, uint64_t address, uint64_t size) {
    (void)walker, (void)address, (void)size;
}

WALK_INLINE bool walk_send_note(Walker *walker) {
    FrameNote note;
    walk_fill_note(&walker->walk, &note);
    note.excerpt_count = 0;
    walker->note_frame(walker, &note);
    return true;
}

WALK_INLINE LanguageStep walk_step_language(Walker *walker) {
    return language_step(walker, &walker->walk);
}

WALK_INLINE LanguageStep walk_switch_stack(Walker *walker) {
    return go_switch_stack(walker, &walker->walk);
}
