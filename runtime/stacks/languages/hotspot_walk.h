// Steps through a frame of HotSpot's generated code, which need not keep a frame pointer.
//
// The code cache's segment map leads from an address to its blob, which gives the frame's size. An
// interpreted frame hangs from its frame pointer. Only the innermost frame can be half built, and
// every way to leave it is checked: Java's callers are all in the code cache.
#pragma once

#include "runtime/stacks/languages/hotspot_numbers.h"
#include "runtime/stacks/unwind/walk_state.h"

enum { HOTSPOT_MAX_HOPS = 1024, HOTSPOT_FREE_SEGMENT = 0xff };
// No frame's arguments and locals take more.
enum { HOTSPOT_NEARBY = 64 << 10, HOTSPOT_LONGEST_NAME = 3 * EXCERPT_BYTES };
enum {
    HOTSPOT_MAX_HALVINGS = 32,
    HOTSPOT_MAX_INLINING = 256,
    HOTSPOT_LINE_BYTES = 4 * EXCERPT_BYTES
};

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

// ---- Notes. `found.function` is a ConstMethod, and `found.position` is 1 + the index of a
// bytecode.

// Sets Walk.words to where its class's name, its own and its file's are pointed to. Gives its pool.
WALK_INLINE uint64_t hotspot_find_names(Walker *walker, Walk *walk) {
    const HotSpotLayout *layout = &walk->layout.hotspot;
    uint64_t pool = walk_word(walker, walk->found.function + layout->constants_pool);
    walk->words[0] = walk_word(walker, pool + layout->pool_class) + layout->class_name;
    walk->words[1] = pool + layout->pool_entries +
                     8 * walk_number(walker, walk->found.function + layout->constants_name, 2);
    return pool;
}

WALK_INLINE bool hotspot_note_method(Walker *walker, Walk *walk) {
    const HotSpotLayout *layout = &walk->layout.hotspot;
    uint64_t constants = walk->found.function, pool = hotspot_find_names(walker, walk);
    walk->words[2] =
        pool + layout->pool_entries + 8 * walk_number(walker, pool + layout->pool_source_file, 2);
    walk_excerpt(walker, constants, layout->constants_code);
    walk_excerpt(walker, pool, layout->pool_entries);
    for (int i = 0; i < 3; i++) {
        uint64_t symbol = walk_word(walker, walk->words[i]);
        uint64_t size =
            layout->symbol_text + walk_number(walker, symbol + layout->symbol_length, 2);
        walk_excerpt(walker, walk->words[i], 8);
        walk_excerpt(walker, symbol, size < HOTSPOT_LONGEST_NAME ? size : HOTSPOT_LONGEST_NAME);
    }
    // The table of lines follows the bytecodes, and is mostly shorter.
    uint64_t size = walk_number(walker, constants + layout->constants_code_size, 2);
    walk_excerpt(walker, constants + layout->constants_code + size,
                 size < HOTSPOT_LINE_BYTES ? size + 16 : HOTSPOT_LINE_BYTES);
    return walk_send_note(walker);
}

WALK_INLINE uint32_t hotspot_next_number(Walker *walker, Walk *walk) {
    uint64_t *at = &walk->hotspot.next_byte;
    return hotspot_take_number(walk_word(walker, *at), walk->layout.hotspot.lowest_byte, at);
}

// A scope is the offset of its caller's, which comes earlier, a method's number, and a position.
WALK_FUNCTION long hotspot_note_scope(uint64_t index, Walker **context) {
    Walker *walker = *context;
    Walk *walk = walk_of(walker);
    HotSpotCursor *at = &walk->hotspot;
    walk->found.part = (uint32_t)index;
    if (at->scope) {
        at->next_byte = at->scopes + at->scope;
        uint64_t caller = hotspot_next_number(walker, walk);
        at->scope = caller < at->scope ? caller : 0;
        uint64_t method =
            walk_word(walker, at->methods + 8 * (uint64_t)hotspot_next_number(walker, walk) - 8);
        walk->found.function = walk_word(walker, method + walk->layout.hotspot.method_constants);
        walk->found.position = hotspot_next_number(walker, walk);
    }
    // Where no bytecode is running, as in a prologue, the first stands in.
    walk->found.position += !walk->found.position;
    walk->found.has_more = at->scope != 0;
    return hotspot_note_method(walker, walk) && at->scope ? LOOP_GO_ON : LOOP_STOP;
}

WALK_FUNCTION long hotspot_halve_records(uint64_t index, Walker **context) {
    (void)index;
    Walk *walk = walk_of(*context);
    const HotSpotLayout *layout = &walk->layout.hotspot;
    HotSpotCursor *at = &walk->hotspot;
    if (at->low >= at->high)
        return LOOP_STOP;
    uint64_t middle = at->low + (at->high - at->low) / 2;
    uint64_t record = at->records + middle * layout->record_size;
    if ((int32_t)walk_number(*context, record + layout->record_offset, 4) < (int64_t)at->sought) {
        at->low = middle + 1;
    } else {
        at->high = middle;
        at->scope = walk_number(*context, record + layout->record_scope, 4);
    }
    return LOOP_GO_ON;
}

// That of the first record at or after the address in `found.position`, if there is one.
WALK_INLINE void hotspot_find_scope(Walker *walker, Walk *walk) {
    const HotSpotLayout *layout = &walk->layout.hotspot;
    HotSpotCursor *at = &walk->hotspot;
    uint64_t blob = at->blob;
    at->methods = layout->mutable_data ? walk_word(walker, blob + layout->mutable_data) : blob;
    at->methods += walk_number(walker, blob + layout->metadata, 4);
    at->sought = walk->found.position - hotspot_place(walker, walk, layout->blob_code);
    uint64_t data = layout->debug_data ? walk_word(walker, blob + layout->debug_data) : blob;
    at->scopes = layout->debug_data ? data + walk_number(walker, blob + layout->scopes, 4)
                                    : walk_word(walker, blob + layout->scopes);
    at->records = data + walk_number(walker, blob + layout->records, 4);
    at->low = walk->found.position = 0;
    at->high = (data + walk_number(walker, blob + layout->records_end, 4) - at->records) /
               layout->record_size;
    walk_repeat(HOTSPOT_MAX_HALVINGS, hotspot_halve_records, walker);
}

// The addresses of an interpreted method's names tell it from one that was unloaded.
WALK_INLINE bool hotspot_add_method(Walker *walker, Walk *walk) {
    if (!walk->hotspot.is_compiled) {
        hotspot_find_names(walker, walk);
        for (int i = 0; i < 2; i++)
            walk_mix_frame(walk, walk_word(walker, walk->words[i]));
    }
    if (walk_end_frame(walker, walk)) {
        walk->hotspot.scope = 0;
        if (walk->hotspot.is_compiled && walk->found.position)
            hotspot_find_scope(walker, walk);
        walk_repeat(HOTSPOT_MAX_INLINING, hotspot_note_scope, walker);
    }
    return walk_add_frame(walk, walk->found.word);
}

// ---- Steps

// Goes to the caller, if `address` can be its return address.
WALK_INLINE bool hotspot_return_to(Walk *walk, uint64_t address, uint64_t stack_pointer) {
    address &= CODE_ADDRESS_MASK;
    if (!hotspot_is_code(walk, address))
        return false;
    walk->registers[REGISTER_IP] = address;
    walk->registers[REGISTER_SP] = stack_pointer;
    return true;
}

// The same, for a frame of that size, with the caller's frame pointer below the return address.
WALK_INLINE bool hotspot_pop(Walker *walker, Walk *walk, uint64_t size, bool has_pointer) {
    uint64_t end = walk->registers[REGISTER_SP] + size;
    uint64_t address = HAS_LINK_REGISTER && !has_pointer
                           ? walk->registers[REGISTER_BASE]
                           : walk_slot(walker, end - RETURN_ADDRESS_BYTES);
    if (!hotspot_return_to(walk, address, end))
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
           ((!HAS_LINK_REGISTER &&
             hotspot_return_to(walk, walk_slot(walker, registers[REGISTER_SP]), caller)) ||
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
        walk_begin_frame(walk, constants, index < size ? index + 1 : 1);
        walk->hotspot.has_method = true;
    }
    uint64_t caller =
        height ? walk_slot(walker, frame - HOTSPOT_CALLER_SP) : registers[HOTSPOT_ENTRY_SP];
    // On arm64 a frame takes the room that an interpreted caller has kept for its operands.
    if (HAS_LINK_REGISTER && caller <= frame)
        caller = frame + FRAME_RECORD_BYTES;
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

WALK_INLINE void hotspot_describe_nmethod(Walker *walker, Walk *walk, bool is_in_body) {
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
                     is_in_body ? address + walk->is_exact : 0);
    // Code is freed and its place used again, but no other compilation has this id.
    walk_mix_frame(walk, walk_number(walker, blob + layout->nmethod_id, 4));
    walk->hotspot.is_compiled = true;
    walk->hotspot.has_method = walk->found.function != 0;
}

// Stubs are not shown. Those with no size of their own either keep a frame pointer or push nothing.
WALK_INLINE bool hotspot_leave_compiled(Walker *walker, Walk *walk) {
    const HotSpotLayout *layout = &walk->layout.hotspot;
    uint64_t *registers = walk->registers, blob = walk->hotspot.blob;
    CompiledFrameState state = COMPILED_FRAME_WHOLE;
    if (HAS_LINK_REGISTER)
        registers[REGISTER_SP] +=
            hotspot_pushed_for_call(walk_word(walker, registers[REGISTER_IP] - 8),
                                    walk_word(walker, registers[REGISTER_IP]));
    if (walk_number(walker, blob + layout->blob_header_size, 2) == layout->nmethod_size) {
        state = walk->is_exact ? hotspot_state_of_nmethod(walker, walk) : state;
        hotspot_describe_nmethod(walker, walk,
                                 state == COMPILED_FRAME_WHOLE &&
                                     registers[REGISTER_IP] != walk->hotspot.entry_check);
    } else if (hotspot_is_return_barrier(walk_word(walker, registers[REGISTER_IP]))) {
        // The callers are in the heap. What lies next on the stack is the carrier's.
        return false;
    }
    uint64_t size = 8 * walk_number(walker, blob + layout->blob_frame_words, 4);
    size = state == COMPILED_FRAME_NONE      ? PUSHED_BY_CALL
           : state == COMPILED_FRAME_POINTER ? FRAME_RECORD_BYTES
                                             : size;
    if (size && size < HOTSPOT_NEARBY &&
        hotspot_pop(walker, walk, size,
                    state == COMPILED_FRAME_POINTER || state == COMPILED_FRAME_WHOLE))
        return true;
    // After a method's own call, the link register leads back into that method.
    bool may_be_frameless = !HAS_LINK_REGISTER ||
                            registers[REGISTER_BASE] - blob >= walk->hotspot.blob_size ||
                            state == COMPILED_FRAME_NONE;
    if (walk->is_exact && may_be_frameless && hotspot_pop(walker, walk, PUSHED_BY_CALL, false))
        return true;
    uint64_t frame = registers[REGISTER_FP];
    if (!walk->hotspot.has_method && hotspot_is_nearby(walk, frame)) {
        // The stub through which the VM calls Java returns to native code.
        registers[REGISTER_IP] = walk_slot(walker, frame + RETURN_ADDRESS_BYTES);
        registers[REGISTER_FP] = walk_slot(walker, frame);
        registers[REGISTER_SP] = frame + FRAME_RECORD_BYTES;
        if (registers[REGISTER_IP] == HOTSPOT_ENTRY_CHECK_MARK) {
            registers[REGISTER_IP] = walk->hotspot.entry_check =
                walk_slot(walker, registers[REGISTER_SP]);
            registers[REGISTER_SP] += RETURN_ADDRESS_BYTES;
        }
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
    at->has_method = at->is_compiled = false;
    if (!hotspot_find_blob(walker, walk, address))
        return STEP_FAILED;
    at->has_left = walk->layout.hotspot.interpreter - at->blob < at->blob_size
                       ? hotspot_leave_interpreted(walker, walk)
                       : hotspot_leave_compiled(walker, walk);
    if (at->has_method && !hotspot_add_method(walker, walk))
        return STEP_FAILED;
    return at->has_left ? STEP_TAKEN : STEP_FAILED;
}
