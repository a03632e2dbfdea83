// Steps through V8's generated code and its builtins, which keep frame pointers and have no rules.
//
// A JavaScript frame holds its closure. Any other holds a small number where that has its context.
// The innermost code may have no frame, in which case its caller's address is near the top of the
// stack. Closures move within milliseconds, so before a probe leaves a walk to the runtime, it
// names whatever looks like a frame on the rest of the stack.
#pragma once

#include "runtime/stacks/languages/v8_notes.h"

// No frame takes more; and code with no frame pushes no more.
enum { V8_NEARBY = 1 << 20, V8_FRAMELESS_BYTES = 128 };
enum {
    V8_MARKERS = 128,
    V8_CLOSURE_TYPES = 17,
    V8_LARGEST_SEARCH = 256 << 10,
    V8_MAX_TASKS = 1 << 16
};

// V8Cursor.slots ends with the caller's frame pointer and the return address.
enum { V8_SLOTS = 8, V8_FRAME_SLOT = 6 };

WALK_INLINE void v8_read_slots(Walker *walker, V8Cursor *at) {
    uint64_t first = at->frame - V8_FRAME_SLOT * sizeof(uint64_t);
    if (!WALK_IS_LATE)
        walk_fetch(walker, first, at->slots, sizeof at->slots);
    for (unsigned i = 0; WALK_IS_LATE && i < V8_SLOTS; i++)
        at->slots[i] = walk_slot(walker, first + 8 * i);
}

// 0 if it has not been pushed.
WALK_INLINE uint64_t v8_frame_slot(const V8Cursor *at, uint64_t depth) {
    uint64_t is_pushed = opaque(depth - 1 - (at->frame - at->floor)) >> 63;
    return is_pushed * at->slots[opaque(V8_FRAME_SLOT - depth / 8) % V8_SLOTS];
}

// No closure or function is smaller.
WALK_INLINE void v8_read_members(Walker *walker, V8Cursor *at, uint64_t object) {
    walk_fetch(walker, object - 1, at->members, 7 * 8);
}

WALK_INLINE uint64_t v8_read_member(const V8Cursor *at, uint64_t offset) {
    return at->members[opaque(offset / 8) % 8];
}

// 0 unless it is a JavaScript frame.
WALK_INLINE uint64_t v8_frame_function(Walker *walker, Walk *walk) {
    const V8Layout *layout = &walk->layout.v8;
    V8Cursor *at = &walk->v8;
    uint64_t closure = v8_frame_slot(at, layout->frame_closure);
    if (!v8_is_object(at->marker) || !v8_is_object(closure))
        return 0;
    v8_read_members(walker, at, closure);
    return v8_type_of_map(walker, walk, at->members[0]) - layout->first_closure_type <
                   V8_CLOSURE_TYPES
               ? v8_read_member(at, layout->closure_function)
               : 0;
}

// Sets the cursor's `function`, to 0 if this is none, and its `script` and `members`.
WALK_INLINE void v8_read_function(Walker *walker, Walk *walk, uint64_t function) {
    const V8Layout *layout = &walk->layout.v8;
    V8Cursor *at = &walk->v8;
    at->function = at->script = 0;
    if (!function)
        return;
    v8_read_members(walker, at, function);
    if (at->members[0] != at->shared_map &&
        v8_type_of_map(walker, walk, at->members[0]) != layout->shared_type)
        return;
    at->shared_map = at->members[0];
    at->function = function;
    if (v8_read_member(at, layout->shared_script) != at->script_member) {
        at->script_member = v8_read_member(at, layout->shared_script);
        at->known_script = v8_script(walker, walk, at->script_member);
        at->script_number =
            at->known_script ? v8_member(walker, at->known_script, layout->script_number) : 0;
    }
    at->script = at->known_script;
}

// For a copy of a stack, whose closure may since have given its place to another. Optimised code
// names its own function.
WALK_INLINE bool v8_frame_runs_function(Walker *walker, Walk *walk) {
    const V8Layout *layout = &walk->layout.v8;
    V8Cursor *at = &walk->v8;
    if (!at->script)
        return !at->is_interpreted && (!walk->is_generated || walk->is_exact);
    if (!at->is_interpreted && at->address) {
        v8_find_code(walker, walk);
        if (v8_is_optimised(at))
            return true;
    }
    // Baseline code, or the interpreter's own data, may stand between the two.
    uint64_t data = v8_member(walker, at->function, layout->shared_data);
    return at->bytecode == data || at->bytecode == v8_member(walker, data, layout->code_data) ||
           at->bytecode == v8_member(walker, data, layout->interpreter_bytecode);
}

// What a search finds is held in pairs, a key and a word or 0, which count as placed.
WALK_INLINE void v8_add_word(Walk *walk, uint64_t word) {
    walk->v8.has_found = true;
    if (!walk->v8.stack_end) {
        if (word)
            walk_add_frame(walk, word);
    } else if (walk->held_count < MAX_HELD_FRAMES - 4) {
        walk_hold(walk, walk->held_count++, walk->v8.key);
        walk_hold(walk, walk->held_count++, word);
        walk->held_placed = walk->held_count;
    }
}

// As in V8's own traces, builtins with no name are left out, such as those that resolve promises.
WALK_INLINE uint64_t v8_word_of_function(Walker *walker, Walk *walk) {
    const V8Layout *layout = &walk->layout.v8;
    V8Cursor *at = &walk->v8;
    if (WALK_IS_LATE && !v8_frame_runs_function(walker, walk)) {
        at->function = at->address = at->is_interpreted = 0;
    } else if (!at->script) {
        at->address = at->is_interpreted = 0;
        if (!v8_is_name(walker, walk, v8_read_member(at, layout->shared_name)))
            return 0;
    }
    // A script's number, and a function's name, tell them from others that had their addresses.
    walk_begin_frame(walk, at->function,
                     at->is_interpreted ? at->saved_offset : 2 * at->address + at->is_exact);
    walk_mix_frame(walk, v8_read_member(at, layout->shared_name));
    walk_mix_frame(walk, at->script ^ at->script_number);
    if (at->address && !at->is_interpreted)
        walk_mix_frame(walk, at->instructions);
    if (walk_end_frame(walker, walk))
        at->task = V8_FIND_PLACE;
    return walk->found.word;
}

// ---- The innermost code

WALK_FUNCTION long v8_try_return_address(uint64_t index, Walker **context) {
    (void)index;
    Walker *walker = *context;
    V8Cursor *at = &walk_of(walker)->v8;
    if (at->next_slot >= at->frame || at->next_slot >= at->floor + V8_FRAMELESS_BYTES)
        return LOOP_STOP;
    uint64_t word = walk_slot(walker, at->next_slot);
    at->next_slot += 8;
    if (!(uint32_t)word || !v8_follows_call(walk_word(walker, word - 8)))
        return LOOP_GO_ON;
    at->address = word;
    return LOOP_STOP;
}

WALK_INLINE void v8_leave_frameless_code(Walker *walker, V8Cursor *at) {
    uint64_t link = HAS_LINK_REGISTER && at->is_exact
                        ? walk_of(walker)->registers[REGISTER_BASE] & CODE_ADDRESS_MASK
                        : 0;
    at->is_exact = 0;
    at->address = link && v8_follows_call(walk_word(walker, link - 8)) ? link : 0;
    if (!at->address)
        walk_repeat(V8_FRAMELESS_BYTES / 8, v8_try_return_address, walker);
    at->is_loose = at->may_be_generated = at->address != 0;
}

// For optimised code and a frame of the same function: whether that is its caller's, because it is
// about to push the frame pointer or has just popped it.
WALK_INLINE bool v8_has_called_itself(Walker *walker, const Walk *walk) {
    const V8Cursor *at = &walk->v8;
    const V8Layout *layout = &walk->layout.v8;
    return at->is_exact && (at->address - at->start < layout->entry_check_bytes ||
                            frame_bytes_before_pointer((uint32_t)at->instructions) ||
                            (walk_slot(walker, at->floor - 8) == at->frame &&
                             walk_slot(walker, at->floor) - at->start <
                                 v8_small_member(walker, at->code, layout->code_size)));
}

// A bytecode's handler has the offset in a register, and saves it only for a call.
WALK_INLINE bool v8_is_in_handler(Walker *walker, Walk *walk) {
    V8Cursor *at = &walk->v8;
    if (!at->is_exact || (uint32_t)at->saved_offset || !at->saved_offset ||
        walk->registers[V8_BYTECODE_REGISTER] != at->bytecode)
        return false;
    uint64_t offset = walk->registers[V8_OFFSET_REGISTER];
    if (offset + 1 - walk->layout.v8.bytecode_start <
        v8_member(walker, at->bytecode, V8_ARRAY_LENGTH) >> V8_SMALL_SHIFT)
        at->saved_offset = offset << V8_SMALL_SHIFT;
    return true;
}

// For code that may not be the frame's own. If it is not, this sets `is_frameless`, and leaves in
// `function` whatever should be shown for it.
WALK_INLINE void v8_examine_loose_code(Walker *walker, Walk *walk) {
    const V8Layout *layout = &walk->layout.v8;
    V8Cursor *at = &walk->v8;
    at->tier = V8_NO_TIER;
    if (at->may_be_generated && at->marker != layout->wasm_marker)
        v8_find_code(walker, walk);
    if (v8_is_optimised(at)) {
        uint64_t function = v8_function_of_code(walker, walk);
        at->is_frameless = at->frame - at->floor >= layout->frame_closure &&
                           (function != at->function || v8_has_called_itself(walker, walk));
        // Optimised code makes no call without a frame, so such an address is a stale one.
        v8_read_function(walker, walk, at->is_frameless && !at->is_exact ? 0 : function);
        at->is_javascript = true;
    } else if (at->tier == V8_BASELINE) {
        at->is_frameless = v8_member(walker, at->code, layout->code_data) != at->bytecode;
        at->is_javascript = true;
        at->function = at->is_frameless ? 0 : at->function;
    } else if (at->script) {
        at->is_interpreted = v8_is_in_handler(walker, walk);
        at->is_frameless = !at->is_interpreted;
        at->function = at->is_frameless ? 0 : at->function;
    }
}

// ---- Frames

WALK_INLINE void v8_read_frame(Walker *walker, Walk *walk) {
    const V8Layout *layout = &walk->layout.v8;
    V8Cursor *at = &walk->v8;
    v8_read_slots(walker, at);
    at->marker = v8_frame_slot(at, layout->frame_context);
    at->bytecode = v8_frame_slot(at, layout->frame_bytecode);
    at->saved_offset = v8_frame_slot(at, layout->frame_offset);
    v8_read_function(walker, walk, v8_frame_function(walker, walk));
    at->is_javascript = at->function;
    at->is_frameless = false;
    at->instructions =
        at->address && (at->function || at->is_loose) ? walk_word(walker, at->address) : 0;
    at->is_interpreted = v8_is_interpreter(at->instructions, layout->closure_function);
}

WALK_INLINE void v8_take_frame(Walker *walker, Walk *walk) {
    V8Cursor *at = &walk->v8;
    v8_read_frame(walker, walk);
    if (at->is_loose && !at->is_interpreted)
        v8_examine_loose_code(walker, walk);
    at->task = V8_LEAVE_FRAME;
    if (at->is_javascript)
        v8_add_word(walk, at->function ? v8_word_of_function(walker, walk) : 0);
}

WALK_INLINE void v8_go_to_frame(V8Cursor *at, uint64_t frame, uint64_t floor, uint64_t address) {
    at->key = mixed(mixed(0, at->frame = frame), at->address = address);
    at->floor = at->next_slot = floor;
    at->task = frame - floor < V8_NEARBY && frame % 8 == 0 ? V8_TAKE_FRAME : V8_SEEK_FRAME;
}

// Libraries need not keep frame pointers, so any word may be one. What is left of calls that have
// returned does no harm, since no step asks for it.
WALK_INLINE long v8_seek_frame(Walker *walker, V8Cursor *at) {
    uint64_t record = at->next_record;
    if (record >= at->stack_end)
        return LOOP_STOP;
    at->next_record += 8;
    at->is_loose = at->is_exact = false;
    uint64_t frame = walk_slot(walker, record);
    if (frame - record < V8_NEARBY)
        v8_go_to_frame(at, frame, record + FRAME_RECORD_BYTES,
                       walk_slot(walker, record + RETURN_ADDRESS_BYTES));
    return LOOP_GO_ON;
}

// One loop does everything, since BPF nests only eight calls; and between its turns the verifier
// forgets which ways were taken.
WALK_FUNCTION long v8_do_task(uint64_t index, Walker **context) {
    (void)index;
    Walker *walker = *context;
    Walk *walk = walk_of(walker);
    V8Cursor *at = &walk->v8;
    switch (at->task) {
    case V8_TAKE_FRAME:
        v8_take_frame(walker, walk);
        break;
    case V8_FIND_PLACE:
        v8_find_place(walker, walk);
        at->task = V8_BEGIN_PART;
        break;
    case V8_BEGIN_PART:
        v8_begin_part(walker, walk);
        break;
    case V8_COPY_STRING:
        v8_copy_string(walker, walk);
        break;
    case V8_LEAVE_FRAME:
        at->task = at->is_frameless ? V8_TAKE_FRAME : V8_SEEK_FRAME;
        if (at->is_frameless)
            v8_leave_frameless_code(walker, at);
        break;
    default:
        return v8_seek_frame(walker, at);
    }
    return LOOP_GO_ON;
}

// Adds the frames that a probe found for this one, if it did.
WALK_INLINE void v8_recall(Walk *walk) {
    uint64_t last = 0;
    for (uint32_t i = 0; i + 1 < walk->held_count && i + 1 < MAX_HELD_FRAMES; i += 2) {
        bool is_match = walk->held[i] == walk->v8.key;
        if (!is_match && walk->v8.has_found)
            return;
        if (is_match && (!last || walk->held[i + 1] != last))
            v8_add_word(walk, last = walk->held[i + 1]);
    }
}

// The main thread's stack ends at its first stack pointer, and another's at its thread pointer.
WALK_INLINE uint64_t v8_stack_end(const Walk *walk) {
    uint64_t pointer = walk->registers[REGISTER_SP], size = V8_LARGEST_SEARCH;
    size = walk->thread_pointer - pointer < size ? walk->thread_pointer - pointer : size;
    return walk->space.first_stack_pointer - pointer < size ? walk->space.first_stack_pointer
                                                            : pointer + size;
}

// Whether the registers' frame or code is JavaScript's. If so, its frames have been added.
WALK_INLINE bool v8_add_frames(Walker *walker, Walk *walk) {
    V8Cursor *at = &walk->v8;
    const uint64_t *registers = walk->registers;
    at->has_found = false;
    at->is_loose = at->is_exact = walk->is_exact;
    at->may_be_generated = walk->is_generated;
    at->next_record = registers[REGISTER_SP];
    v8_go_to_frame(at, registers[REGISTER_FP], registers[REGISTER_SP], registers[REGISTER_IP]);
    if (WALK_IS_LATE)
        v8_recall(walk);
    if (at->has_found)
        v8_read_slots(walker, at);
    else
        walk_repeat(V8_MAX_TASKS, v8_do_task, walker);
    return at->has_found;
}

// Leaves out the native frames that JavaScript's stand for, and the builtins that pass calls on.
// What else is generated, such as WebAssembly or a regular expression, keeps its address.
WALK_INLINE LanguageStep v8_step(Walker *walker, Walk *walk) {
    V8Cursor *at = &walk->v8;
    uint64_t *registers = walk->registers;
    at->stack_end = walk->record.ending == STACK_COPIED ? v8_stack_end(walk) : 0;
    at->marker = 0;
    if (!walk->has_met_javascript)
        at->shared_map = at->script_member = UINT64_MAX;
    uint32_t count = walk->record.user_frames;
    if (walk->is_exact && !walk->is_generated && !at->stack_end)
        walk_add_frame(walk, registers[REGISTER_IP] % FRAME_OF_LANGUAGE | FRAME_IS_EXACT);
    bool is_javascript = v8_add_frames(walker, walk);
    if (!is_javascript || at->stack_end) {
        walk->record.user_frames = count;
        walk->record.lacks_language_frames |= walk->is_generated && v8_is_object(at->marker);
        if (at->stack_end || walk->is_generated || walk->is_exact || !walk->has_met_javascript ||
            at->marker - 1 >= V8_MARKERS)
            return STEP_DECLINED;
    }
    walk->has_met_javascript = true;
    registers[REGISTER_IP] = at->slots[V8_FRAME_SLOT + 1];
    registers[REGISTER_FP] = at->slots[V8_FRAME_SLOT];
    registers[REGISTER_SP] = at->frame + FRAME_RECORD_BYTES;
    registers[REGISTER_BASE] = 0;
    return registers[REGISTER_IP] ? STEP_TAKEN : STEP_FAILED;
}
