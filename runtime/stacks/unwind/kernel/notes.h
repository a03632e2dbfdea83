// Tells the runtime of each new frame of a language, and takes the languages' steps.
#pragma once

#include "runtime/stacks/unwind/kernel/state.h"

WALK_INLINE uint64_t *walk_thread_hint(Walker *walker) {
    const Walk *walk = &walker->walk;
    uint64_t thread = mixed(mixed(0, walk->record.image.pid), walk->thread_pointer);
    return &walker->thread_hints[opaque(thread) >> (64 - HINT_BITS)];
}

// A frame is remembered in either of two slots. One that is forgotten is only sent again.
WALK_INLINE uint64_t *slots_of_frame(uint64_t word) {
    return &noted_frames[opaque(word) % NOTED_FRAMES & ~1ULL];
}

WALK_INLINE bool walk_begin_note(Walker *walker) {
    uint64_t word = walker->walk.found.word;
    const uint64_t *slots = slots_of_frame(word);
    walker->note.excerpt_count = 0;
    return slots[0] != word && slots[1] != word;
}

// Up to the end of the page, since the next one may not be there. False when there is no more.
WALK_INLINE bool add_excerpt(Walker *walker) {
    uint64_t start = walker->excerpt_start, count = opaque(walker->note.excerpt_count);
    if (start >= walker->excerpt_end || count >= MAX_EXCERPTS)
        return false;
    uint64_t room = PAGE_BYTES - start % PAGE_BYTES;
    uint64_t size = (opaque(room < EXCERPT_BYTES ? room : EXCERPT_BYTES) - 1) % EXCERPT_BYTES + 1;
    Excerpt *excerpt = &walker->note.excerpts[count];
    excerpt->address = start;
    excerpt->size = size;
    walker->excerpt_start += size;
    if (bpf_probe_read_user(excerpt->bytes, (uint32_t)size, (const void *)start) != 0)
        return false;
    walker->note.excerpt_count++;
    return true;
}

// Its loop is a plain one, since BPF nests only eight calls.
GLOBAL_FUNCTION(take_excerpts, index, start, size) {
    Walker *walker = find_walker(index);
    if (!walker)
        return 0;
    walker->excerpt_start = start;
    walker->excerpt_end = start + size;
#pragma nounroll
    for (int i = 0; i < MAX_EXCERPTS && add_excerpt(walker); i++)
        continue;
    return 0;
}

WALK_INLINE void walk_excerpt(Walker *walker, uint64_t address, uint64_t size) {
    take_excerpts(walker->index, address, size, 0, 0);
}

WALK_INLINE bool walk_send_note(Walker *walker) {
    FrameNote *note = &walker->note;
    walk_fill_note(&walker->walk, note);
    note->time = bpf_ktime_get_boot_ns();
    uint64_t count = opaque(note->excerpt_count);
    if (count > MAX_EXCERPTS ||
        bpf_ringbuf_output(stack_copies, note,
                           offsetof(FrameNote, excerpts) + count * sizeof(Excerpt), 0) != 0)
        return false;
    note->excerpt_count = 0;
    if (!note->has_more) {
        uint64_t *slots = slots_of_frame(note->word);
        slots[1] = slots[0];
        slots[0] = note->word;
    }
    return true;
}

GLOBAL_FUNCTION(collect_language_frames, index, second, third) {
    Walker *walker = find_walker(index);
    if (walker && HAS_LANGUAGES)
        language_collect(walker, &walker->walk);
    return 0;
}

GLOBAL_FUNCTION(step_language, index, second, third) {
    Walker *walker = find_walker(index);
    return walker && HAS_LANGUAGES ? language_step(walker, &walker->walk) : STEP_FAILED;
}

WALK_INLINE LanguageStep walk_step_language(Walker *walker) {
    return (LanguageStep)step_language(walker->index, 0, 0, 0, 0);
}

GLOBAL_FUNCTION(switch_stack, index, second, third) {
    Walker *walker = find_walker(index);
    return walker ? go_switch_stack(walker, &walker->walk) : STEP_FAILED;
}

WALK_INLINE LanguageStep walk_switch_stack(Walker *walker) {
    return (LanguageStep)switch_stack(walker->index, 0, 0, 0, 0);
}
