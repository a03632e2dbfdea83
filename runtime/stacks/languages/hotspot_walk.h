// Steps through a frame of HotSpot's generated code, which need not keep a frame pointer.
//
// The code cache's segment map leads from an address to its blob, which gives the frame's size. An
// interpreted frame hangs from its frame pointer. Only the innermost frame can be half built, and
// every way to leave it is checked: Java's callers are all in the code cache.
#pragma once

#include "runtime/stacks/unwind/walk_state.h"

enum { HOTSPOT_MAX_HOPS = 1024, HOTSPOT_FREE_SEGMENT = 0xff };
// No frame's arguments and locals take more.
enum { HOTSPOT_NEARBY = 64 << 10, HOTSPOT_LONGEST_NAME = 3 * EXCERPT_BYTES };

WALK_INLINE bool hotspot_is_code(const Walk *walk, uint64_t address) {
    uint64_t count = 0;
    for (int i = 0; i < MAX_CODE_HEAPS; i++)
        count += range_count(walk->layout.hotspot.heaps[i].code, address);
    return count != 0;
}

// Each byte of the map says how many segments back the next one to look at is.
WALK_FUNCTION long hotspot_hop(uint64_t index, Walker **context) {
    (void)index;
    HotSpotCursor *at = &walk_of(*context)->hotspot;
    at->hop = walk_number(*context, at->segment_map + at->segment, 1);
    if (!at->hop || at->hop == HOTSPOT_FREE_SEGMENT || at->hop > at->segment)
        return LOOP_STOP;
    at->segment -= at->hop;
    return LOOP_GO_ON;
}

// Sets HotSpotCursor.blob. False for code that is free.
WALK_INLINE bool hotspot_find_blob(Walker *walker, Walk *walk, uint64_t address) {
    const HotSpotLayout *layout = &walk->layout.hotspot;
    HotSpotCursor *at = &walk->hotspot;
    uint64_t index = 0;
    for (uint64_t i = 0; i < MAX_CODE_HEAPS; i++)
        index += i * range_count(layout->heaps[i].code, address);
    const CodeHeap *heap = &layout->heaps[opaque(index) % MAX_CODE_HEAPS];
    at->segment_map = heap->segment_map;
    at->segment = (address - heap->code.start) >> (layout->segment_bits & 63);
    at->blob = heap->code.start + layout->block_header_size;
    walk_repeat(HOTSPOT_MAX_HOPS, hotspot_hop, walker);
    at->blob += at->segment << (layout->segment_bits & 63);
    at->blob_size = walk_number(walker, at->blob + layout->blob_size, 4);
    return !at->hop && address - at->blob < at->blob_size;
}

// A member of the blob that is an address in older releases, and an offset in newer ones.
WALK_INLINE uint64_t hotspot_place(Walker *walker, const Walk *walk, uint16_t member) {
    uint64_t blob = walk->hotspot.blob, value = walk_word(walker, blob + member);
    return walk->layout.hotspot.has_offsets ? blob + (uint32_t)value : value;
}

// `found.function` is a ConstMethod. Its names' addresses tell it from one that was unloaded.
WALK_INLINE void hotspot_add_method(Walker *walker, Walk *walk) {
    const HotSpotLayout *layout = &walk->layout.hotspot;
    uint64_t constants = walk->found.function;
    uint64_t pool = walk_word(walker, constants + layout->constants_pool);
    uint64_t *places = walk->words; // of the two names' addresses
    places[0] = walk_word(walker, pool + layout->pool_class) + layout->class_name;
    places[1] = pool + layout->pool_entries +
                8 * walk_number(walker, constants + layout->constants_name, 2);
    for (int i = 0; i < 2; i++)
        walk_mix_frame(walk, walk_word(walker, places[i]));
    if (walk_end_frame(walker, walk)) {
        walk_excerpt(walker, constants, layout->constants_code);
        walk_excerpt(walker, pool, layout->pool_entries);
        for (int i = 0; i < 2; i++) {
            uint64_t symbol = walk_word(walker, places[i]);
            uint64_t size =
                layout->symbol_text + walk_number(walker, symbol + layout->symbol_length, 2);
            walk_excerpt(walker, places[i], 8);
            walk_excerpt(walker, symbol, size < HOTSPOT_LONGEST_NAME ? size : HOTSPOT_LONGEST_NAME);
        }
        walk_send_note(walker);
    }
}

// Goes to the caller, if `address` can be its return address.
WALK_INLINE bool hotspot_return_to(Walk *walk, uint64_t address, uint64_t stack_pointer) {
    if (!hotspot_is_code(walk, address))
        return false;
    walk->registers[REGISTER_IP] = address;
    walk->registers[REGISTER_SP] = stack_pointer;
    return true;
}

// The same, for a frame of that size, with the caller's frame pointer below the return address.
WALK_INLINE bool hotspot_pop(Walker *walker, Walk *walk, uint64_t size, bool has_pointer) {
    uint64_t end = walk->registers[REGISTER_SP] + size;
    if (!hotspot_return_to(walk, walk_slot(walker, end - RETURN_ADDRESS_BYTES), end))
        return false;
    if (has_pointer)
        walk->registers[REGISTER_FP] = walk_slot(walker, end - FRAME_RECORD_BYTES);
    return true;
}

// Whether `address` is on the stack, at or a little above the stack pointer.
WALK_INLINE bool hotspot_is_nearby(const Walk *walk, uint64_t address) {
    return address - walk->registers[REGISTER_SP] < HOTSPOT_NEARBY;
}

// ---- The interpreter

// Between two methods the caller's stack pointer is in a register, and the frame pointer is its
// own.
WALK_INLINE bool hotspot_leave_between_methods(Walker *walker, Walk *walk, int pointer_register,
                                               int return_register) {
    uint64_t *registers = walk->registers, caller = registers[pointer_register];
    return hotspot_is_nearby(walk, caller) &&
           registers[REGISTER_FP] - registers[REGISTER_SP] >= caller - registers[REGISTER_SP] &&
           (hotspot_return_to(walk, walk_slot(walker, registers[REGISTER_SP]), caller) ||
            hotspot_return_to(walk, registers[return_register], caller));
}

WALK_INLINE bool hotspot_leave_interpreted(Walker *walker, Walk *walk) {
    const HotSpotLayout *layout = &walk->layout.hotspot;
    uint64_t *registers = walk->registers;
    if (!walk->depth &&
        (hotspot_leave_between_methods(walker, walk, HOTSPOT_ENTRY_SP, HOTSPOT_ENTRY_RETURN) ||
         hotspot_leave_between_methods(walker, walk, HOTSPOT_EXIT_SP, HOTSPOT_EXIT_RETURN)))
        return true;
    uint64_t frame = registers[REGISTER_FP], height = frame - registers[REGISTER_SP];
    if (height >= HOTSPOT_NEARBY)
        return false;
    if (height >= HOTSPOT_FIXED_PART) {
        uint64_t method = walk_slot(walker, frame - HOTSPOT_METHOD);
        uint64_t constants = walk_word(walker, method + layout->method_constants);
        uint64_t size = walk_number(walker, constants + layout->constants_code_size, 2);
        // A running method has it in a register, and saves it for a call. A native one has none.
        uint64_t index = registers[HOTSPOT_BYTECODE_REGISTER] - constants - layout->constants_code;
        if (walk->depth || index >= size)
            index =
                walk_slot(walker, frame - HOTSPOT_BYTECODE) - constants - layout->constants_code;
        if (!constants)
            return false;
        walk_begin_frame(walk, constants, index < size ? index : 0);
        walk->hotspot.has_method = true;
    }
    uint64_t caller =
        height ? walk_slot(walker, frame - HOTSPOT_CALLER_SP) : registers[HOTSPOT_ENTRY_SP];
    registers[REGISTER_FP] = walk_slot(walker, frame);
    return caller > frame &&
           hotspot_return_to(walk, walk_slot(walker, frame + RETURN_ADDRESS_BYTES), caller);
}

// ---- Compiled code

WALK_INLINE CompiledFrameState hotspot_state_of_nmethod(Walker *walker, Walk *walk) {
    const HotSpotLayout *layout = &walk->layout.hotspot;
    uint64_t blob = walk->hotspot.blob, address = walk->registers[REGISTER_IP];
    uint64_t entry = walk_word(walker, blob + layout->nmethod_entry);
    if (layout->has_offsets)
        entry = hotspot_place(walker, walk, layout->blob_code) + (uint16_t)entry;
    if (address <= entry || address >= blob + walk_number(walker, blob + layout->nmethod_stubs, 4))
        return COMPILED_FRAME_NONE;
    return hotspot_frame_state(walk_word(walker, address - 8), walk_word(walker, address));
}

WALK_INLINE void hotspot_describe_nmethod(Walker *walker, Walk *walk) {
    const HotSpotLayout *layout = &walk->layout.hotspot;
    uint64_t blob = walk->hotspot.blob, address = walk->registers[REGISTER_IP];
    // A frame that is to be deoptimised returns to a handler, and has kept where it was.
    if (!walk->is_exact &&
        (address == hotspot_place(walker, walk, layout->nmethod_deopt_handlers[0]) ||
         address == hotspot_place(walker, walk, layout->nmethod_deopt_handlers[1])))
        address = walk_slot(walker, walk->registers[REGISTER_SP] +
                                        walk_number(walker, blob + layout->nmethod_original_pc, 4));
    uint64_t method = walk_word(walker, blob + layout->nmethod_method);
    // A call's record is at its return address, and any other instruction belongs to the next one.
    walk_begin_frame(walk, walk_word(walker, method + layout->method_constants),
                     address + walk->is_exact);
    walk->found.code = blob;
    walk->found.check = walk_number(walker, blob + layout->nmethod_id, 4);
    walk_mix_frame(walk, walk->found.check);
    walk->hotspot.has_method = walk->found.function != 0;
}

// Stubs are not shown. Those with no size of their own either keep a frame pointer or push nothing.
WALK_INLINE bool hotspot_leave_compiled(Walker *walker, Walk *walk) {
    const HotSpotLayout *layout = &walk->layout.hotspot;
    uint64_t *registers = walk->registers, blob = walk->hotspot.blob;
    CompiledFrameState state = COMPILED_FRAME_WHOLE;
    if (walk_number(walker, blob + layout->blob_header_size, 2) == layout->nmethod_size) {
        hotspot_describe_nmethod(walker, walk);
        state = walk->is_exact ? hotspot_state_of_nmethod(walker, walk) : state;
    }
    uint64_t size = 8 * walk_number(walker, blob + layout->blob_frame_words, 4);
    size = state == COMPILED_FRAME_NONE      ? RETURN_ADDRESS_BYTES
           : state == COMPILED_FRAME_POINTER ? FRAME_RECORD_BYTES
                                             : size;
    if (size && size < HOTSPOT_NEARBY &&
        hotspot_pop(walker, walk, size,
                    state == COMPILED_FRAME_POINTER || state == COMPILED_FRAME_WHOLE))
        return true;
    if (walk->is_exact && hotspot_pop(walker, walk, RETURN_ADDRESS_BYTES, false))
        return true;
    uint64_t frame = registers[REGISTER_FP];
    if (!walk->hotspot.has_method && hotspot_is_nearby(walk, frame)) {
        // The stub through which the VM calls Java returns to native code.
        registers[REGISTER_IP] = walk_slot(walker, frame + RETURN_ADDRESS_BYTES);
        registers[REGISTER_FP] = walk_slot(walker, frame);
        registers[REGISTER_SP] = frame + FRAME_RECORD_BYTES;
        return registers[REGISTER_IP] != 0;
    }
    return !walk->depth &&
           (hotspot_leave_between_methods(walker, walk, HOTSPOT_ENTRY_SP, HOTSPOT_ENTRY_RETURN) ||
            hotspot_pop(walker, walk, FRAME_RECORD_BYTES, true));
}

WALK_INLINE LanguageStep hotspot_step(Walker *walker, Walk *walk) {
    HotSpotCursor *at = &walk->hotspot;
    uint64_t address = walk->registers[REGISTER_IP];
    if (!hotspot_is_code(walk, address))
        return STEP_DECLINED;
    at->has_method = false;
    if (!hotspot_find_blob(walker, walk, address))
        return STEP_FAILED;
    at->has_left = walk->layout.hotspot.interpreter - at->blob < at->blob_size
                       ? hotspot_leave_interpreted(walker, walk)
                       : hotspot_leave_compiled(walker, walk);
    if (at->has_method) {
        hotspot_add_method(walker, walk);
        if (!walk_add_frame(walk, walk->found.word))
            return STEP_FAILED;
    }
    return at->has_left ? STEP_TAKEN : STEP_FAILED;
}
