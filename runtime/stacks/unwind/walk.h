// One step up a user stack. The same code runs in the kernel and in the runtime.
//
// A probe finds each address's file in the kernel's own tree of mappings, and that file's rules in
// a map. So nothing is kept for a process, and nothing goes stale at a fork, an exec or a dlclose.
// When the rules are not there yet, the probe sends its Walk and a copy of the stack to the
// runtime, which takes the remaining steps and adds the rules that they needed to the map.
//
// Whoever includes this defines walk_read() and walk_find_rule().
#pragma once

#include <stdbool.h>

#include "runtime/stacks/unwind/rule.h"

// The kernel nests no more return probes than this.
enum { MAX_DIVERSIONS = 64, MAX_STEPS = MAX_STACK_FRAMES + MAX_DIVERSIONS + 1 };
enum { PAGE_BYTES = 4096 };

// A return address that a uretprobe has replaced with that of its trampoline.
typedef struct {
    uint64_t slot, address;
} Diversion;

typedef struct {
    uint64_t id;
    uint64_t time, code_end; // a sighting of the image
    CodeChunk chunk;         // where the walk stands, if `knows_chunk`
    uint64_t registers[REGISTER_COUNT];
    uint64_t first_stack_pointer; // of the process
    uint64_t trampoline;          // at the start of the kernel's page for uprobes, or 0
    // A thread that is not running has no copy. The runtime reads its stack where it lies, and
    // trusts that if the thread has still been switched out only this many times.
    uint64_t sleeper, switches;
    uint32_t diversion_count, diversions_passed;
    // How far the innermost function has moved the stack pointer, counting its return address, if
    // it has not set its frame pointer; otherwise 0.
    uint8_t frameless_bytes;
    uint8_t knows_chunk, is_exact, follows_frame_pointer;
    UnwindRule rule;
    Diversion diversions[MAX_DIVERSIONS]; // innermost first
    StackRecord record;
} Walk;

// The ring of copies holds a stack's pages, then its Walk. Their sizes tell them apart.
typedef struct {
    uint64_t id, address;
    uint8_t bytes[PAGE_BYTES];
} CopiedPage;

typedef enum { RULE_FOUND, RULE_NOT_LOADED, RULE_NOT_CODE } RuleSearch;

#define WALK_INLINE static inline __attribute__((always_inline))

typedef struct Walker Walker;

WALK_INLINE bool walk_read(Walker *walker, uint64_t address, uint64_t *word);
// Sets Walk.rule, which starts as RULE_ABSENT.
WALK_INLINE RuleSearch walk_find_rule(Walker *walker, uint64_t address);

WALK_INLINE bool walk_end(Walk *walk, StackEnding ending) {
    walk->record.ending = (uint16_t)ending;
    return false;
}

// Shows the verifier a bound that the optimiser would take for granted.
WALK_INLINE uint64_t opaque(uint64_t value) {
    __asm__ volatile("" : "+r"(value));
    return value;
}

// One at a time, since those of tail calls and of frames that longjmp left do not match.
WALK_INLINE bool walk_undo_diversion(Walk *walk) {
    uint32_t index = walk->diversions_passed++;
    if (index >= walk->diversion_count)
        return walk_end(walk, STACK_TRUNCATED);
    const Diversion *diversion = &walk->diversions[opaque(index) % MAX_DIVERSIONS];
    if (diversion->slot == walk->registers[REGISTER_SP] - RETURN_ADDRESS_BYTES)
        walk->registers[REGISTER_IP] = diversion->address;
    return true;
}

// The stack pointer is at the kernel's ucontext_t.
WALK_INLINE bool walk_leave_signal(Walker *walker, Walk *walk) {
    uint64_t *registers = walk->registers, context = registers[REGISTER_SP];
    walk->is_exact = true;
    return (walk_read(walker, context + SIGNAL_FP, &registers[REGISTER_FP]) &&
            walk_read(walker, context + SIGNAL_BASE, &registers[REGISTER_BASE]) &&
            walk_read(walker, context + SIGNAL_SP, &registers[REGISTER_SP]) &&
            walk_read(walker, context + SIGNAL_IP, &registers[REGISTER_IP])) ||
           walk_end(walk, STACK_TRUNCATED);
}

WALK_INLINE void walk_assume_frame_pointer(Walk *walk) {
    uint8_t frameless_bytes = walk->record.user_frames == 1 ? walk->frameless_bytes : 0;
    UnwindRule *rule = &walk->rule;
    rule->base = frameless_bytes ? REGISTER_SP : REGISTER_FP;
    rule->offset = frameless_bytes ? frameless_bytes : FRAME_RECORD_BYTES;
    rule->return_register = REGISTER_IP;
    rule->fp_place = frameless_bytes == RETURN_ADDRESS_BYTES ? SAVED_IN_PLACE : SAVED_BY_FRAME;
    rule->fp_offset = -FRAME_RECORD_BYTES;
    rule->base_place = frameless_bytes ? SAVED_IN_PLACE : SAVED_NOWHERE;
}

// A register that cannot be recovered becomes 0, and only matters if a later frame rests on it.
WALK_INLINE void walk_restore(Walker *walker, Walk *walk, uint64_t *value, uint8_t place,
                              int64_t offset, uint64_t frame) {
    uint64_t base = place == SAVED_BY_FRAME ? frame : walk->registers[REGISTER_FP];
    if (place == SAVED_NOWHERE ||
        (place != SAVED_IN_PLACE && !walk_read(walker, base + (uint64_t)offset, value)))
        *value = 0;
}

WALK_INLINE bool walk_leave_frame(Walker *walker, Walk *walk) {
    const UnwindRule *rule = &walk->rule;
    uint64_t *registers = walk->registers;
    // Only the innermost frame has all its registers.
    if (walk->record.user_frames > 1 &&
        (rule->return_register != REGISTER_IP || !(KEPT_REGISTERS >> rule->base & 1)))
        return walk_end(walk, STACK_TRUNCATED);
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
    else if (!walk_read(walker, frame - RETURN_ADDRESS_BYTES, &registers[REGISTER_IP]))
        return walk_end(walk, STACK_TRUNCATED);
    walk_restore(walker, walk, &registers[REGISTER_BASE], rule->base_place, rule->base_offset,
                 frame);
    walk_restore(walker, walk, &registers[REGISTER_FP], rule->fp_place, rule->fp_offset, frame);
    registers[REGISTER_SP] = frame;
    walk->is_exact = false;
    walk->follows_frame_pointer = rule->kind == RULE_ABSENT;
    return registers[REGISTER_IP] ||
           walk_end(walk, rule->kind == RULE_ABSENT ? STACK_TRUNCATED : STACK_WHOLE);
}

// Adds at most one frame. False at the end, which StackRecord.ending then describes.
WALK_INLINE bool walk_step(Walker *walker, Walk *walk) {
    StackRecord *record = &walk->record;
    uint64_t *registers = walk->registers;
    if (record->user_frames >= record->wanted_frames)
        return walk_end(walk, STACK_WHOLE);
    if (walk->trampoline && registers[REGISTER_IP] - walk->trampoline < PAGE_BYTES)
        return registers[REGISTER_IP] == walk->trampoline ? walk_undo_diversion(walk)
                                                          : walk_end(walk, STACK_TRUNCATED);

    // A call may be the last instruction that its rule covers.
    walk->rule.kind = RULE_ABSENT;
    RuleSearch search = walk_find_rule(walker, registers[REGISTER_IP] - 1 + walk->is_exact);
    if (search == RULE_NOT_LOADED)
        return walk_end(walk, STACK_COPIED);
    if (search == RULE_NOT_CODE) {
        if (record->user_frames)
            return walk_end(walk, STACK_TRUNCATED);
        walk->rule.kind = RULE_UNUSABLE;
    }
    uint64_t count = opaque((uint64_t)record->kernel_frames + record->user_frames);
    if (count >= MAX_STACK_FRAMES)
        return walk_end(walk, STACK_TRUNCATED);
    record->frames[count] = registers[REGISTER_IP] | walk->is_exact * FRAME_IS_EXACT;
    record->user_frames++;

    switch (walk->rule.kind) {
    case RULE_OUTERMOST:
        return walk_end(walk, STACK_WHOLE);
    case RULE_UNUSABLE:
        return walk_end(walk, STACK_TRUNCATED);
    case RULE_SIGNAL:
        // A handler returns to the trampoline's first instruction, which follows no call.
        record->frames[count] |= FRAME_IS_EXACT;
        return walk_leave_signal(walker, walk);
    case RULE_ABSENT:
        // The dynamic loader's entry point has no rule, and a chain of frame pointers ends in 0.
        if (registers[REGISTER_SP] == walk->first_stack_pointer ||
            (walk->follows_frame_pointer && !registers[REGISTER_FP]))
            return walk_end(walk, STACK_WHOLE);
        walk_assume_frame_pointer(walk);
        break;
    default:
        break;
    }
    return walk_leave_frame(walker, walk);
}

// The index of the last rule that starts at or before `offset`, in a range that is not empty. It
// has no branches, of which the verifier would follow every combination.
WALK_INLINE uint64_t rule_index(const UnwindRule *rules, RuleRange range, uint64_t offset) {
    uint64_t first = range.first, count = range.count;
    for (int step = 0; step < CHUNK_BITS; step++) {
        uint64_t half = count / 2, start = rules[opaque(first + half) % MAX_RULES].start;
        first += half * opaque(opaque(start - offset - 1) >> 63);
        count -= half;
    }
    return opaque(first) % MAX_RULES;
}
