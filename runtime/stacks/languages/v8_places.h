// Leads from an address in V8's code, or an offset in its bytecode, to a place in the source.
#pragma once

#include "runtime/stacks/languages/v8_objects.h"
#include "runtime/stacks/unwind/walk_state.h"

enum {
    V8_MAX_CODE_STEPS = 8192,
    V8_MAX_ZEROS = 8,
    V8_MAX_SAFEPOINTS = 1 << 16,
    V8_NEAR_CHECK = 256
};
// The turns of all these loops in one walk, which take a few milliseconds.
enum { V8_MAX_EFFORT = 1 << 17 };

WALK_INLINE uint64_t v8_member(Walker *walker, uint64_t object, uint64_t offset) {
    return walk_word(walker, object - 1 + offset);
}

WALK_INLINE uint64_t v8_small_member(Walker *walker, uint64_t object, uint64_t offset) {
    return walk_number(walker, object - 1 + offset, 4);
}

WALK_INLINE uint64_t v8_item(Walker *walker, uint64_t array, uint64_t index) {
    return v8_member(walker, array, V8_ARRAY_ITEMS + 8 * index);
}

// An object that the collector has just copied holds the copy's plain address in the place of its
// map, and is otherwise whole.
WALK_INLINE uint64_t v8_type_of_map(Walker *walker, const Walk *walk, uint64_t map) {
    if (!(map & 1))
        map = walk_word(walker, map);
    return walk_number(walker, map - 1 + walk->layout.v8.map_type, 2);
}

WALK_INLINE uint64_t v8_type(Walker *walker, const Walk *walk, uint64_t object) {
    return v8_type_of_map(walker, walk, v8_member(walker, object, 0));
}

WALK_INLINE bool v8_is_tired(Walk *walk) {
    return ++walk->effort >= V8_MAX_EFFORT;
}

// ---- Code

// Instructions follow a header, which points to a Code that points back at them. Memory that cannot
// be read is slow to try, and gives zeros.
WALK_FUNCTION long v8_try_code_start(uint64_t index, Walker **context) {
    (void)index;
    Walker *walker = *context;
    Walk *walk = walk_of(walker);
    const V8Layout *layout = &walk->layout.v8;
    V8Cursor *at = &walk->v8;
    uint64_t code = walk_word(walker, at->start - layout->code_before_start);
    if (v8_is_object(code) && v8_member(walker, code, layout->code_start) == at->start) {
        at->code = code;
        return LOOP_STOP;
    }
    at->start -= V8_CODE_ALIGNMENT;
    at->zeros += !code;
    return at->zeros == V8_MAX_ZEROS || v8_is_tired(walk) ? LOOP_STOP : LOOP_GO_ON;
}

// Of the code at V8Cursor.address, which need not be what its function would run now. Sets the
// cursor's `code`, `start` and `tier`.
WALK_INLINE void v8_find_code(Walker *walker, Walk *walk) {
    const V8Layout *layout = &walk->layout.v8;
    V8Cursor *at = &walk->v8;
    at->start = (at->address - 1 + at->is_exact) / V8_CODE_ALIGNMENT * V8_CODE_ALIGNMENT;
    at->code = at->zeros = 0;
    at->tier = V8_NO_TIER;
    walk_repeat(V8_MAX_CODE_STEPS, v8_try_code_start, walker);
    if (!at->code || at->address - at->start > v8_small_member(walker, at->code, layout->code_size))
        return;
    at->tier = (v8_small_member(walker, at->code, layout->code_flags) & layout->kind_mask) -
               layout->baseline_kind + V8_BASELINE;
}

WALK_INLINE bool v8_is_optimised(const V8Cursor *at) {
    return at->tier == V8_MAGLEV || at->tier == V8_TURBOFAN;
}

// That optimised code was compiled from.
WALK_INLINE uint64_t v8_function_of_code(Walker *walker, const Walk *walk) {
    const V8Layout *layout = &walk->layout.v8;
    uint64_t function =
        v8_item(walker, v8_member(walker, walk->v8.code, layout->code_data), layout->data_function);
    return layout->wrapped_function ? v8_member(walker, function, layout->wrapped_function)
                                    : function;
}

// ---- Places. One holds an offset in a script, and says which inlined call it is in.

// 1 + the offset, or 0.
WALK_INLINE uint64_t v8_place_offset(uint64_t place) {
    return place >> 1 & 0x3fffffff;
}

// 1 + the number of the call, or 0.
WALK_INLINE uint64_t v8_place_call(uint64_t place) {
    return place >> 31 & 0xffff;
}

// An inlined call is a place, which is in an earlier call, and then the index of a literal.
WALK_INLINE uint64_t v8_call_member(Walker *walker, const Walk *walk, uint64_t place, int index) {
    const V8Layout *layout = &walk->layout.v8;
    uint64_t calls =
        v8_item(walker, v8_member(walker, walk->v8.code, layout->code_data), layout->data_calls);
    return v8_item(walker, calls, 2 * (v8_place_call(place) - 1) + (uint64_t)index);
}

// The literal's index is -1 where a function inlines itself.
WALK_INLINE uint64_t v8_function_of_place(Walker *walker, const Walk *walk, uint64_t place) {
    enum { IS_WEAK = 2 };
    const V8Layout *layout = &walk->layout.v8;
    int32_t index = v8_place_call(place) ? (int32_t)v8_call_member(walker, walk, place, 1) : -1;
    if (index < 0)
        return walk->v8.function;
    uint64_t data = v8_member(walker, walk->v8.code, layout->code_data);
    return v8_item(walker, v8_item(walker, data, layout->data_literals), (uint64_t)index) &
           ~(uint64_t)IS_WEAK;
}

// ---- Tables

WALK_INLINE uint64_t v8_word_in(Walker *walker, V8Block *block, uint64_t address) {
    uint64_t offset = opaque(address) % V8_BLOCK_BYTES;
    if (block->start != address - offset) {
        block->start = address - offset;
        walk_fetch(walker, block->start, block->words, V8_BLOCK_BYTES);
        walk_fetch(walker, block->start + V8_BLOCK_BYTES, block->words + V8_BLOCK_BYTES / 8, 8);
    }
    const uint64_t *words = block->words + offset / 8;
    return words[0] >> offset % 8 * 8 | words[1] << 1 << (63 - offset % 8 * 8);
}

// It is left empty if V8 has not made the table.
WALK_INLINE void v8_open_table(Walker *walker, Walk *walk, uint64_t table) {
    V8Cursor *at = &walk->v8;
    at->end = at->next_byte = table - 1 + V8_ARRAY_ITEMS;
    if (v8_type(walker, walk, table) == walk->layout.v8.bytes_type)
        at->end += v8_member(walker, table, V8_ARRAY_LENGTH) >> V8_SMALL_SHIFT;
    at->reached = 0;
}

// Seven bits a byte, with no branch for the verifier to follow.
WALK_INLINE uint64_t v8_take_number(Walker *walker, V8Cursor *at) {
    const uint64_t ones = 0x0101010101010101;
    uint64_t bytes = v8_word_in(walker, &at->table, at->next_byte);
    uint64_t ends = ~bytes & ones << 7, used = ends ^ (ends - 1);
    at->next_byte += (used & ones) * ones >> 56;
    bytes &= used;
    bytes = (bytes & 0x007f007f007f007f) | (bytes & 0x7f007f007f007f00) >> 1;
    bytes = (bytes & 0x00003fff00003fff) | (bytes & 0x3fff00003fff0000) >> 2;
    return (bytes & 0xfffffff) | bytes >> 32 << 28;
}

// A table of positions holds pairs of steps, with their signs in their low bits: in the code, from
// -1, and in the place. The first's sign only marks statements.
WALK_FUNCTION long v8_take_position(uint64_t index, Walker **context) {
    (void)index;
    Walk *walk = walk_of(*context);
    V8Cursor *at = &walk->v8;
    if (at->next_byte >= at->end || v8_is_tired(walk))
        return LOOP_STOP;
    at->reached += v8_take_number(*context, at) >> 1;
    if (at->reached > at->sought + 1)
        return LOOP_STOP;
    uint64_t step = v8_take_number(*context, at);
    at->place += step >> 1 ^ -(step & 1);
    return LOOP_GO_ON;
}

// Baseline code's table holds the size of its prologue, and then of the instructions for each
// bytecode. V8Cursor.found is 1 + the offset of that. The first four bytecodes are prefixes, which
// choose the width of the next one's operands.
WALK_FUNCTION long v8_take_bytecode(uint64_t index, Walker **context) {
    enum { PREFIXES = 4 };
    Walker *walker = *context;
    Walk *walk = walk_of(walker);
    const V8Layout *layout = &walk->layout.v8;
    V8Cursor *at = &walk->v8;
    at->reached += v8_take_number(walker, at);
    if (at->next_byte > at->end || at->reached > at->sought || v8_is_tired(walk))
        return LOOP_STOP;
    uint64_t bytes =
        v8_word_in(walker, &at->program, at->bytecode + layout->bytecode_start + at->found - 2);
    uint64_t has_prefix = opaque((bytes & 0xff) - PREFIXES) >> 63;
    uint64_t entry =
        has_prefix * (1 + bytes % 2) * layout->bytecode_count + (bytes >> 8 * has_prefix & 0xff);
    at->found += index ? has_prefix + walk_number(walker, layout->bytecode_sizes + entry, 1) : 1;
    return LOOP_GO_ON;
}

// ---- Exits. Optimised code leaves by one when it is deoptimised, and has one for each check and
// for most calls. The cursor keeps 1 + the numbers of those on either side of `sought`.

// An entry is the offset of a return address, 1 + the number of its exit, and 1 + the offset of
// that. A frame that is to be deoptimised returns to the exit.
WALK_FUNCTION long v8_try_safepoint(uint64_t index, Walker **context) {
    Walker *walker = *context;
    Walk *walk = walk_of(walker);
    V8Cursor *at = &walk->v8;
    uint64_t entry = at->next_byte + index * at->entry_size,
             offset_mask = ~(~0ULL << at->offset_bits);
    uint64_t head = walk_word(walker, entry), offset = head & offset_mask;
    uint64_t exit = head >> at->offset_bits & ~(~0ULL << at->exit_bits);
    if (!at->is_exact && (walk_word(walker, entry + (at->offset_bits + at->exit_bits) / 8) &
                          offset_mask) == at->sought + 2)
        at->sought = offset - 1;
    if (exit && offset <= at->sought + 1) {
        at->exits[0] = exit;
        at->bounds[0] = offset;
    }
    if (exit && offset > at->sought && offset < at->bounds[1]) {
        at->exits[1] = exit;
        at->bounds[1] = offset;
    }
    return at->bounds[0] == at->bounds[1] || v8_is_tired(walk) ? LOOP_STOP : LOOP_GO_ON;
}

// Their table follows the code.
WALK_INLINE void v8_search_safepoints(Walker *walker, Walk *walk) {
    const V8Layout *layout = &walk->layout.v8;
    V8Cursor *at = &walk->v8;
    at->exits[0] = at->exits[1] = at->bounds[0] = 0;
    at->bounds[1] = v8_small_member(walker, at->code, layout->code_size);
    uint64_t table = at->start + at->bounds[1] + layout->safepoint_count;
    uint64_t head = walk_word(walker, table), sizes = head >> 32, has_exits = sizes & 1;
    uint64_t is_maglev = V8_TURBOFAN - at->tier;
    at->next_byte = table + 8 + is_maglev * layout->maglev_table_extra;
    at->offset_bits = 8 * (sizes >> 4 & 7);
    at->exit_bits = 8 * (sizes >> 7 & 7);
    at->entry_size = (2 * at->offset_bits + at->exit_bits) / 8 + is_maglev + (sizes >> 1 & 7);
    walk_repeat(has_exits * (head % V8_MAX_SAFEPOINTS), v8_try_safepoint, walker);
}

// `next_byte` and `end` are offsets, and `found` is that of the first exit.
WALK_FUNCTION long v8_try_check(uint64_t index, Walker **context) {
    (void)index;
    Walk *walk = walk_of(*context);
    V8Cursor *at = &walk->v8;
    uint64_t offset = at->next_byte++;
    if (offset >= at->end || v8_is_tired(walk))
        return LOOP_STOP;
    uint64_t target =
        offset + v8_check_reach(v8_word_in(*context, &at->program, at->start + offset)) - at->found;
    if (target % V8_EXIT_BYTES || target >= V8_EXIT_BYTES * V8_MAX_SAFEPOINTS)
        return LOOP_GO_ON;
    if (offset < at->sought) {
        at->exits[0] = target / V8_EXIT_BYTES + 1;
        return LOOP_GO_ON;
    }
    at->exits[1] = target / V8_EXIT_BYTES + 1;
    return LOOP_STOP;
}

// Relocations are written backwards, and end with four for each exit: its offset in the script, its
// inlined call, its reason and its number. Each has two bytes of header.
WALK_INLINE uint64_t v8_place_of_exit(Walker *walker, const Walk *walk, uint64_t exit) {
    enum { NUMBER = 0, CALL = 9, OFFSET = 15, RECORD_BYTES = 21 };
    uint64_t stream = walk->v8.start - walk->layout.v8.code_before_start;
    uint64_t record = walk_word(walker, stream + 8) - 1 + V8_ARRAY_ITEMS;
    record +=
        RECORD_BYTES * (__builtin_bswap32((uint32_t)walk_number(walker, record, 4)) + 1 - exit);
    uint64_t number = __builtin_bswap32((uint32_t)walk_number(walker, record + NUMBER, 4));
    uint64_t call = __builtin_bswap32((uint32_t)walk_number(walker, record + CALL, 4)) + 1;
    uint64_t offset = __builtin_bswap32((uint32_t)walk_number(walker, record + OFFSET, 4)) + 1;
    return number + 1 == exit ? call << 31 | offset << 1 : 0;
}

// Moves `place`, or else `found`, out to its caller, until they are in the same call.
WALK_FUNCTION long v8_widen_place(uint64_t index, Walker **context) {
    (void)index;
    Walk *walk = walk_of(*context);
    V8Cursor *at = &walk->v8;
    if (v8_place_call(at->place) == v8_place_call(at->found) || v8_is_tired(walk))
        return LOOP_STOP;
    uint64_t *inner = v8_place_call(at->place) > v8_place_call(at->found) ? &at->place : &at->found;
    *inner = v8_call_member(*context, walk, *inner, 0);
    return LOOP_GO_ON;
}

// Maglev makes a table of positions only for V8's own profiler. A call has its exit's place. Other
// code takes that of the next exit, but is in an inlined call only if the one before is too.
WALK_INLINE void v8_find_place_by_exits(Walker *walker, Walk *walk) {
    const V8Layout *layout = &walk->layout.v8;
    V8Cursor *at = &walk->v8;
    at->found =
        v8_item(walker, v8_member(walker, at->code, layout->code_data), layout->data_calls + 1) >>
        V8_SMALL_SHIFT;
    at->next_byte =
        at->sought - at->bounds[0] + 1 > V8_NEAR_CHECK ? at->sought - V8_NEAR_CHECK : at->bounds[0];
    at->end = at->bounds[1];
    walk_repeat(2 * V8_NEAR_CHECK, v8_try_check, walker);
    at->found = v8_place_of_exit(walker, walk, at->exits[0]);
    at->rough_place = at->place = v8_place_of_exit(walker, walk, at->exits[1]);
    walk_repeat(V8_MAX_EFFORT, v8_widen_place, walker);
    at->bytecode = 0;
    // In some loops every exit has the place of the loop's head. The offset of its bytecode is
    // right, and is the first of three items, after three counts.
    if (at->place && at->place == at->rough_place) {
        at->bytecode =
            v8_member(walker, v8_function_of_place(walker, walk, at->place), layout->shared_data);
        if (v8_type(walker, walk, at->bytecode) == layout->code_type)
            at->bytecode = v8_member(walker, at->bytecode, layout->code_data);
        at->sought = v8_item(walker, v8_member(walker, at->code, layout->code_data),
                             layout->data_calls + 1 + 3 * at->exits[1]) >>
                     V8_SMALL_SHIFT;
        // An exit within an inlined builtin has a number of another kind.
        if (at->sought >= v8_member(walker, at->bytecode, V8_ARRAY_LENGTH) >> V8_SMALL_SHIFT)
            at->bytecode = 0;
    }
    at->rough_place = at->place;
    at->place = 0;
}

// Sets V8Cursor.place, for the cursor's frame; and its function, if the code says which that is.
WALK_INLINE void v8_find_place(Walker *walker, Walk *walk) {
    const V8Layout *layout = &walk->layout.v8;
    V8Cursor *at = &walk->v8;
    at->place = at->found = at->rough_place = 0;
    at->table.start = at->program.start = UINT64_MAX;
    at->tier = V8_NO_TIER;
    if (at->is_interpreted) {
        // The interpreter counts from the pointer to the array.
        at->sought = (at->saved_offset >> V8_SMALL_SHIFT) + 1 - layout->bytecode_start;
    } else {
        if (at->address)
            v8_find_code(walker, walk);
        at->sought = at->address - 1 + at->is_exact - at->start;
        v8_open_table(walker, walk, v8_member(walker, at->code, layout->code_positions));
        if (v8_is_optimised(at)) {
            at->function = v8_function_of_code(walker, walk);
            at->found = at->next_byte;
            v8_search_safepoints(walker, walk);
            at->next_byte = at->found;
        } else if (at->tier == V8_BASELINE && layout->bytecode_count) {
            walk_repeat(V8_MAX_EFFORT, v8_take_bytecode, walker);
            at->sought = at->found - 1;
        } else {
            return;
        }
    }
    bool lacks_table = at->tier == V8_MAGLEV && at->next_byte == at->end;
    if (lacks_table)
        v8_find_place_by_exits(walker, walk);
    if (lacks_table || !v8_is_optimised(at))
        v8_open_table(walker, walk,
                      at->bytecode ? v8_member(walker, at->bytecode, layout->bytecode_positions)
                                   : 0);
    walk_repeat(V8_MAX_EFFORT, v8_take_position, walker);
    at->place = v8_place_offset(at->place) >= v8_place_offset(at->rough_place)
                    ? at->place | v8_place_call(at->rough_place) << 31
                    : at->rough_place;
}
