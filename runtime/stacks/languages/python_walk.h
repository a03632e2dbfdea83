// Collects a thread's CPython frames, which are not on the native stack.
//
// The thread's state is found in its interpreter's list, by an id that is at or just below its
// thread pointer with both glibc and musl. Each native call of the evaluation loop leaves an object
// on the native stack (a cframe, or from 3.12 an entry frame), whose address anchors the frames
// that this call runs.
#pragma once

#include "runtime/stacks/unwind/walk_state.h"

enum { PYTHON_MAX_THREADS = 8192, PYTHON_FIRST_ENTRY_OWNER = 3, PYTHON_TAG_BITS = 3 };
enum { PYTHON_NAME_EXCERPTS = 2, PYTHON_LINE_EXCERPTS = 10 };

// False unless it is this thread's, and is running Python. A state that has been freed is not.
WALK_INLINE bool python_enter_thread(Walker *walker, Walk *walk, uint64_t thread) {
    const PythonLayout *layout = &walk->layout.python;
    PythonCursor *at = &walk->python;
    if (!thread || walk->thread_pointer - walk_word(walker, thread + layout->thread_id) >
                       LARGEST_THREAD_RECORD)
        return false;
    at->cframe = layout->thread_cframe ? walk_word(walker, thread + layout->thread_cframe) : 0;
    uint64_t frame = walk_word(walker, layout->thread_frame ? thread + layout->thread_frame
                                                            : at->cframe + layout->cframe_frame);
    // From 3.15 an idle thread still has one entry frame.
    if (layout->frame_owner && !walk_word(walker, frame + layout->frame_previous))
        return false;
    at->frame = frame;
    return frame != 0;
}

WALK_FUNCTION long python_try_thread(uint64_t index, Walker **context) {
    (void)index;
    Walker *walker = *context;
    Walk *walk = walk_of(walker);
    const PythonLayout *layout = &walk->layout.python;
    PythonCursor *at = &walk->python;
    if (!at->thread) {
        if (!at->interpreter)
            return LOOP_STOP;
        at->thread = walk_word(walker, at->interpreter + layout->first_thread);
        at->interpreter = walk_word(walker, at->interpreter + layout->next_interpreter);
        return LOOP_GO_ON;
    }
    if (python_enter_thread(walker, walk, at->thread))
        return LOOP_STOP;
    at->thread = walk_word(walker, at->thread + layout->next_thread);
    return LOOP_GO_ON;
}

// Code that is generated and freed in a loop comes back at the same addresses, with other names.
WALK_INLINE void python_mix_string(Walker *walker, Walk *walk, uint64_t string) {
    enum { TAIL_WORDS = 3 }; // a short string's reach back into its header, but not to its counts
    const PythonLayout *layout = &walk->layout.python;
    uint64_t end =
        string + layout->string_ascii + walk_word(walker, string + layout->string_length);
    walk_fetch(walker, end - TAIL_WORDS * 8, walk->words, TAIL_WORDS * 8);
    walk_mix_frame(walk, end);
    for (int i = 0; i < TAIL_WORDS; i++)
        walk_mix_frame(walk, walk->words[i]);
}

WALK_INLINE void python_note_frame(Walker *walker, Walk *walk) {
    const PythonLayout *layout = &walk->layout.python;
    uint64_t code = walk->found.function;
    walk_excerpt(walker, code, EXCERPT_BYTES);
    // The longest header is that of a string that is not ASCII, at up to four bytes a character.
    const uint16_t strings[] = {layout->code_name, layout->code_file};
    for (int i = 0; i < 2; i++)
        walk_excerpt(walker, walk_word(walker, code + strings[i]),
                     PYTHON_NAME_EXCERPTS * EXCERPT_BYTES);
    uint64_t lines = walk_word(walker, code + layout->code_lines);
    uint64_t size = walk_word(walker, lines + layout->bytes_length) + layout->string_ascii;
    walk_excerpt(
        walker, lines,
        size < PYTHON_LINE_EXCERPTS * EXCERPT_BYTES ? size : PYTHON_LINE_EXCERPTS * EXCERPT_BYTES);
    walk_send_note(walker);
}

// The first of those that the frame runs. The copies are listed after their count.
WALK_INLINE uint64_t python_instructions(Walker *walker, const PythonLayout *layout, uint64_t frame,
                                         uint64_t code) {
    if (!layout->code_copies)
        return code + layout->code_instructions;
    return walk_word(walker, walk_word(walker, code + layout->code_copies) + 8 +
                                 8 * walk_number(walker, frame + layout->frame_copy, 4));
}

// False if the frame makes no sense.
WALK_INLINE bool python_add_frame(Walker *walker, Walk *walk, uint64_t frame) {
    const PythonLayout *layout = &walk->layout.python;
    uint64_t code = walk_word(walker, frame + layout->frame_code) & ~(uint64_t)PYTHON_TAG_BITS;
    if (walk_word(walker, code + layout->object_type) != layout->code_type)
        return false;
    uint64_t first_line = walk_number(walker, code + layout->code_first_line, 4);
    // The interpreter's own trampoline, from __init__ back to a class's caller, has none.
    if (!first_line)
        return true;
    uint64_t position = walk_word(walker, frame + layout->frame_position);
    if (layout->code_instructions)
        position -= python_instructions(walker, layout, frame, code);
    walk_begin_frame(walk, code, (uint32_t)position);
    walk_mix_frame(walk, first_line);
    python_mix_string(walker, walk, walk_word(walker, code + layout->code_name));
    python_mix_string(walker, walk, walk_word(walker, code + layout->code_file));
    if (walk_end_frame(walker, walk))
        python_note_frame(walker, walk);
    walk_hold_frame(walk);
    return true;
}

WALK_FUNCTION long python_take_frame(uint64_t index, Walker **context) {
    (void)index;
    Walker *walker = *context;
    Walk *walk = walk_of(walker);
    const PythonLayout *layout = &walk->layout.python;
    PythonCursor *at = &walk->python;
    uint64_t frame = at->frame;
    if (!frame || !walk_can_hold_frame(walk))
        return LOOP_STOP;
    at->frame = walk_word(walker, frame + layout->frame_previous);
    if (layout->frame_owner &&
        walk_number(walker, frame + layout->frame_owner, 1) >= PYTHON_FIRST_ENTRY_OWNER) {
        walk_anchor_held_frames(walk, frame);
        return LOOP_GO_ON;
    }
    if (!python_add_frame(walker, walk, frame)) {
        walk_drop_held_frames(walk);
        return LOOP_STOP;
    }
    if (layout->frame_owner ||
        (layout->frame_is_entry && !walk_number(walker, frame + layout->frame_is_entry, 1)))
        return LOOP_GO_ON;
    walk_anchor_held_frames(walk, at->cframe);
    at->cframe = at->cframe ? walk_word(walker, at->cframe + layout->cframe_previous) : 0;
    return LOOP_GO_ON;
}

WALK_INLINE void python_collect(Walker *walker, Walk *walk) {
    PythonCursor *at = &walk->python;
    at->frame = 0;
    if (!python_enter_thread(walker, walk, *walk_thread_hint(walker))) {
        at->interpreter = walk_word(walker, walk->layout.python.interpreters);
        at->thread = 0;
        walk_repeat(PYTHON_MAX_THREADS, python_try_thread, walker);
        *walk_thread_hint(walker) = at->thread;
    }
    walk_repeat(2 * MAX_HELD_FRAMES, python_take_frame, walker);
}
