// One step up a user stack. The same code runs in the kernel and in the runtime.
//
// A probe finds each address's file in the kernel's own tree of mappings, and that file's rules in
// a map. So nothing is kept for a process, and nothing goes stale at a fork, an exec or a dlclose.
// When the rules are not there yet, the probe sends its Walk and a copy of the stack to the
// runtime, which takes the remaining steps and adds the rules that they needed to the map.
//
// Code that a language generates is that language's to step through. Frames that an interpreter
// keeps elsewhere are collected first, and put in the place of the native frames that run them.
#pragma once

#include "runtime/stacks/languages/go_walk.h"
#include "runtime/stacks/languages/hotspot_walk.h"
#include "runtime/stacks/languages/python_walk.h"
#include "runtime/stacks/languages/v8_walk.h"

typedef enum { RULE_FOUND, RULE_NOT_LOADED, RULE_NOT_CODE } RuleSearch;

// Sets Walk.rule, which starts as RULE_ABSENT, and Walk.is_generated.
WALK_INLINE RuleSearch walk_find_rule(Walker *walker, uint64_t address);
// Calls language_step(). In the kernel it is a function of its own, which is verified only once.
WALK_INLINE LanguageStep walk_step_language(Walker *walker);
// Likewise for go_switch_stack().
WALK_INLINE LanguageStep walk_switch_stack(Walker *walker);

// Before the first step.
WALK_INLINE void language_collect(Walker *walker, Walk *walk) {
    if (walk->layout.language == LANGUAGE_PYTHON)
        python_collect(walker, walk);
}

// For code that has no rules; and for V8, once more if the walk ends in a copy.
WALK_INLINE LanguageStep language_step(Walker *walker, Walk *walk) {
    if (walk->layout.language == LANGUAGE_V8)
        return v8_step(walker, walk);
    return walk->layout.language == LANGUAGE_HOTSPOT ? hotspot_step(walker, walk) : STEP_DECLINED;
}

// One at a time, since those of tail calls and of frames that longjmp left do not match.
WALK_INLINE bool walk_undo_diversion(Walk *walk) {
    uint32_t index = walk->diversions_passed++;
    if (index >= walk->diversion_count)
        return walk_end(walk, STACK_TRUNCATED);
    const Diversion *diversion = &walk->diversions[opaque(index) % MAX_DIVERSIONS];
    if (diversion->slot == walk->registers[REGISTER_SP] - PUSHED_BY_CALL)
        walk->registers[REGISTER_IP] = diversion->address;
    return true;
}

// The stack pointer is at the kernel's ucontext_t.
WALK_INLINE bool walk_leave_signal(Walker *walker, Walk *walk) {
    uint64_t *registers = walk->registers, context = registers[REGISTER_SP];
    walk->is_exact = true;
    walk->is_sp_too_low = false;
    return (walk_read(walker, context + SIGNAL_FP, &registers[REGISTER_FP]) &&
            walk_read(walker, context + SIGNAL_BASE, &registers[REGISTER_BASE]) &&
            walk_read(walker, context + SIGNAL_SP, &registers[REGISTER_SP]) &&
            walk_read(walker, context + SIGNAL_IP, &registers[REGISTER_IP])) ||
           walk_end(walk, STACK_TRUNCATED);
}

WALK_INLINE void walk_assume_frame_pointer(Walk *walk) {
    uint8_t frameless_bytes = walk->depth ? 0 : walk->frameless_bytes;
    UnwindRule *rule = &walk->rule;
    rule->base = frameless_bytes ? REGISTER_SP : REGISTER_FP;
    rule->offset = frameless_bytes ? frameless_bytes : FRAME_RECORD_BYTES;
    rule->return_register = REGISTER_IP;
    rule->fp_place = frameless_bytes == RETURN_ADDRESS_BYTES ? SAVED_IN_PLACE : SAVED_BY_FRAME;
    rule->fp_offset = -FRAME_RECORD_BYTES;
    rule->base_place = frameless_bytes ? SAVED_IN_PLACE : SAVED_NOWHERE;
    if (HAS_LINK_REGISTER) {
        rule->offset = frameless_bytes == RETURN_ADDRESS_BYTES ? 0 : rule->offset;
        rule->base_place = rule->fp_place;
        rule->base_offset = -RETURN_ADDRESS_BYTES;
    }
}

// A register that cannot be recovered becomes 0, and only matters if a later frame rests on it.
WALK_INLINE void walk_restore(Walker *walker, Walk *walk, uint64_t *value, uint8_t place,
                              int64_t offset, uint64_t frame) {
    uint64_t base = place == SAVED_BY_FRAME ? frame : walk->registers[REGISTER_FP];
    if (HAS_LINK_REGISTER && place == SAVED_BY_RULE_BASE)
        base = frame - (uint64_t)(int64_t)walk->rule.offset;
    if (place == SAVED_NOWHERE ||
        (place != SAVED_IN_PLACE && !walk_read(walker, base + (uint64_t)offset, value)))
        *value = 0;
}

// A function that has saved the frame pointer has also pointed it there, which shows its frame.
WALK_INLINE void walk_correct_stack_pointer(Walk *walk) {
    const UnwindRule *rule = &walk->rule;
    uint64_t pointer = walk->registers[REGISTER_FP] - (uint64_t)(int64_t)rule->fp_offset;
    if (rule->fp_place == SAVED_BY_FRAME)
        walk->registers[REGISTER_SP] = pointer - (uint64_t)(int64_t)rule->offset;
    else if (rule->fp_place == SAVED_BY_RULE_BASE)
        walk->registers[REGISTER_SP] = pointer;
}

// Once the caller's registers are in place. Its own return address is in the link register only if
// it was interrupted.
WALK_INLINE bool walk_return_by_link(Walker *walker, Walk *walk) {
    uint64_t *registers = walk->registers;
    if (walk->rule.return_register == REGISTER_IP)
        registers[REGISTER_IP] = registers[REGISTER_BASE];
    registers[REGISTER_IP] &= CODE_ADDRESS_MASK;
    registers[REGISTER_BASE] = 0;
    walk->is_sp_too_low = walk->rule.kind == RULE_ABSENT && walk->rule.offset;
    if (walk->rule.kind == RULE_INJECTED) {
        registers[REGISTER_BASE] = walk_slot(walker, registers[REGISTER_SP]);
        registers[REGISTER_SP] += GO_PUSHED_BY_INJECTION;
    }
    // An outermost frame says so, and here 0 is also an address that could not be read.
    return registers[REGISTER_IP] || walk_end(walk, STACK_TRUNCATED);
}

WALK_INLINE bool walk_leave_frame(Walker *walker, Walk *walk) {
    const UnwindRule *rule = &walk->rule;
    uint64_t *registers = walk->registers;
    // Only the innermost frame has all its registers.
    if (walk->depth++ &&
        (rule->return_register != REGISTER_IP || !(KEPT_REGISTERS >> rule->base & 1)))
        return walk_end(walk, STACK_TRUNCATED);
    if (HAS_LINK_REGISTER && walk->is_sp_too_low && rule->base == REGISTER_SP)
        walk_correct_stack_pointer(walk);
    uint64_t frame = registers[opaque(rule->base) % REGISTER_IP] + (uint64_t)(int64_t)rule->offset;
    if (rule->kind == RULE_INDIRECT) {
        if (!walk_read(walker, frame, &registers[REGISTER_IP]))
            return walk_end(walk, STACK_TRUNCATED);
        frame = registers[REGISTER_IP] + rule->addend;
    }
    if (frame < registers[REGISTER_SP])
        return walk_end(walk, STACK_TRUNCATED);
    if (rule->return_register != REGISTER_IP)
        registers[REGISTER_IP] = registers[opaque(rule->return_register) % REGISTER_IP];
    else if (!HAS_LINK_REGISTER &&
             !walk_read(walker, frame - RETURN_ADDRESS_BYTES, &registers[REGISTER_IP]))
        return walk_end(walk, STACK_TRUNCATED);
    walk_restore(walker, walk, &registers[REGISTER_BASE], rule->base_place, rule->base_offset,
                 frame);
    walk_restore(walker, walk, &registers[REGISTER_FP], rule->fp_place, rule->fp_offset, frame);
    registers[REGISTER_SP] = frame;
    walk->is_exact = rule->kind == RULE_INJECTED;
    walk->follows_frame_pointer = rule->kind == RULE_ABSENT;
    if (HAS_LINK_REGISTER)
        return walk_return_by_link(walker, walk);
    return registers[REGISTER_IP] ||
           walk_end(walk, rule->kind == RULE_ABSENT ? STACK_TRUNCATED : STACK_WHOLE);
}

WALK_INLINE bool walk_step_native(Walker *walker, Walk *walk) {
    StackRecord *record = &walk->record;
    uint64_t *registers = walk->registers;
    // A language's frames may yet take the place of those that there are.
    if (record->user_frames >= record->wanted_frames && !walk->layout.language)
        return walk_end(walk, STACK_WHOLE);
    if (walk->trampoline && registers[REGISTER_IP] - walk->trampoline < PAGE_BYTES)
        return registers[REGISTER_IP] == walk->trampoline ? walk_undo_diversion(walk)
                                                          : walk_end(walk, STACK_TRUNCATED);

    // A call may be the last instruction that its rule covers.
    walk->rule.kind = RULE_ABSENT;
    walk->is_generated = false;
    RuleSearch search = walk_find_rule(walker, registers[REGISTER_IP] - 1 + walk->is_exact);
    if (search == RULE_NOT_LOADED &&
        (walk->is_exact ||
         !range_count(walk->layout.keeps_frame_pointers, registers[REGISTER_IP]))) {
        walk_end(walk, STACK_COPIED);
        if (walk->layout.language == LANGUAGE_V8)
            walk_step_language(walker);
        return false;
    }
    if (search == RULE_NOT_CODE) {
        if (walk->depth)
            return walk_end(walk, STACK_TRUNCATED);
        walk->rule.kind = RULE_UNUSABLE;
    }
    if (walk->rule.kind == RULE_ABSENT && walk->layout.language) {
        LanguageStep step = walk_step_language(walker);
        if (step != STEP_DECLINED) {
            walk->depth++;
            walk->is_exact = walk->follows_frame_pointer = false;
            if (HAS_LINK_REGISTER) {
                registers[REGISTER_IP] &= CODE_ADDRESS_MASK;
                registers[REGISTER_BASE] = 0;
                walk->is_sp_too_low = walk->layout.language == LANGUAGE_V8;
            }
            return step == STEP_TAKEN || walk_end(walk, STACK_TRUNCATED);
        }
    }
    // A handler returns to the trampoline's first instruction, which follows no call.
    bool is_exact = walk->is_exact || walk->rule.kind == RULE_SIGNAL;
    if (!walk_add_frame(walk,
                        registers[REGISTER_IP] % FRAME_OF_LANGUAGE | is_exact * FRAME_IS_EXACT))
        return false;

    switch (walk->rule.kind) {
    case RULE_OUTERMOST:
        return walk_end(walk, STACK_WHOLE);
    case RULE_UNUSABLE:
        return walk_end(walk, STACK_TRUNCATED);
    case RULE_SIGNAL:
        walk->depth++;
        return walk_leave_signal(walker, walk);
    case RULE_GO_SWITCH: {
        LanguageStep step = walk_switch_stack(walker);
        if (step != STEP_DECLINED)
            return step == STEP_TAKEN;
        break;
    }
    case RULE_ABSENT:
        // The dynamic loader's entry point has no rule, and a chain of frame pointers ends in 0.
        if (registers[REGISTER_SP] == walk->space.first_stack_pointer ||
            (walk->follows_frame_pointer && !registers[REGISTER_FP]))
            return walk_end(walk, STACK_WHOLE);
        walk_assume_frame_pointer(walk);
        break;
    default:
        break;
    }
    return walk_leave_frame(walker, walk);
}

WALK_INLINE uint64_t walk_next_held(const Walk *walk) {
    uint64_t index = opaque(walk->held_placed);
    return index < MAX_HELD_FRAMES ? walk->held[index] : 0;
}

// After a step from `address`: whether that frame ran the next of the held ones.
WALK_INLINE bool walk_has_passed_anchor(const Walk *walk, uint64_t address) {
    enum { LARGEST_FRAME = 1 << 20 };
    uint64_t anchor = walk_next_held(walk);
    if (anchor)
        return walk->registers[REGISTER_SP] - anchor - 1 < LARGEST_FRAME;
    return range_count(walk->layout.loops[0], address) +
           range_count(walk->layout.loops[1], address);
}

// Adds at most one frame. False at the end, which StackRecord.ending then describes.
WALK_INLINE bool walk_step(Walker *walker, Walk *walk) {
    if (++walk->steps == MAX_STEPS)
        return walk_end(walk, STACK_TRUNCATED);
    bool holds_more = walk->held_placed < walk->held_count;
    // Where the native stack gives out, the frames that are left still follow.
    if (holds_more && (walk_next_held(walk) & FRAME_OF_LANGUAGE || walk->has_left_stack)) {
        uint64_t word = walk_next_held(walk);
        walk->held_placed++;
        return !(word & FRAME_OF_LANGUAGE) || walk_add_frame(walk, word);
    }
    if (walk->has_left_stack)
        return !walk_can_hold_frame(walk) && walk_end(walk, STACK_TRUNCATED);

    walk->last_address = walk->registers[REGISTER_IP] - 1 + walk->is_exact;
    walk->last_count = walk->record.user_frames;
    walk->record.ending = STACK_TRUNCATED;
    walk->has_left_stack = !walk_step_native(walker, walk) && walk->record.ending != STACK_COPIED;
    if (walk->record.ending == STACK_COPIED)
        return false;
    if (walk->held_placed < walk->held_count && walk_has_passed_anchor(walk, walk->last_address))
        walk->held_placed++;
    if (walk->held_placed && !walk->has_left_stack &&
        range_count(walk->layout.hidden, walk->last_address))
        walk->record.user_frames = walk->last_count;
    return true;
}

#ifdef BOUNDED
enum { RULE_ROOM = MAX_BOUNDED_RULES };
#else
enum { RULE_ROOM = MAX_RULES };
#endif

// The index of the last rule that starts at or before `offset`, in a range that is not empty. It
// has no branches, of which the verifier would follow every combination.
WALK_INLINE uint64_t rule_index(const UnwindRule *rules, RuleRange range, uint64_t offset) {
    uint64_t first = range.first, count = range.count;
    for (int step = 0; step < CHUNK_BITS; step++) {
        uint64_t half = count / 2, start = rules[opaque(first + half) % RULE_ROOM].start;
        first += half * opaque(opaque(start - offset - 1) >> 63);
        count -= half;
    }
    return opaque(first) % RULE_ROOM;
}
