// walk_repeat() for a kernel without bpf_loop. Only probe.bpf.c includes this, after the bodies.
//
// Each body is wrapped in a global function, which the verifier checks once, and a plain loop calls
// that. The verifier follows such a loop turn by turn, so a long one is made of two short ones.
#pragma once

enum { TURNS = 64 };

#define ONE_TURN(body)                                                                             \
    GLOBAL_FUNCTION(body##_turn, index, turn, count) {                                             \
        Walker *walker = turn < count ? find_walker(index) : NULL;                                 \
        return walker ? body(turn, &walker) : LOOP_STOP;                                           \
    }

#define MANY_TURNS(body)                                                                           \
    ONE_TURN(body)                                                                                 \
    GLOBAL_FUNCTION(body##_turns, index, first, count) {                                           \
        _Pragma("nounroll") for (uint64_t i = 0; i < TURNS; i++) {                                 \
            if (body##_turn(index, first + i, count, 0, 0))                                        \
                return LOOP_STOP;                                                                  \
        }                                                                                          \
        return LOOP_GO_ON;                                                                         \
    }

ONE_TURN(descend)
ONE_TURN(note_diversion)
ONE_TURN(mix_stack)
ONE_TURN(send_stack)
ONE_TURN(send_page)
ONE_TURN(go_try_local)
MANY_TURNS(take_step)
MANY_TURNS(mix_record_words)
MANY_TURNS(mix_stack_block)

// The optimiser keeps only the one whose body it is.
#define REPEAT(name, function, stride, most)                                                       \
    if (body == name) {                                                                            \
        _Pragma("nounroll") for (uint64_t i = 0; i < (most); i += (stride)) {                      \
            if (function(walker->index, i, count, 0, 0))                                           \
                return;                                                                            \
        }                                                                                          \
    }

WALK_INLINE void walk_repeat(uint64_t count, LoopBody *body, Walker *walker) {
    enum { MAX_PAGES_SENT = MAX_COPIED_PAGES + 2 };
    REPEAT(descend, descend_turn, 1, TALLEST_TREE)
    REPEAT(note_diversion, note_diversion_turn, 1, MAX_DIVERSIONS)
    REPEAT(mix_stack, mix_stack_turn, 1, MAX_COPIED_STACKS)
    REPEAT(send_stack, send_stack_turn, 1, MAX_COPIED_STACKS)
    REPEAT(send_page, send_page_turn, 1, MAX_PAGES_SENT)
    REPEAT(go_try_local, go_try_local_turn, 1, GO_LOCALS_OF_LIBRARY)
    REPEAT(take_step, take_step_turns, TURNS, MAX_STEPS)
    REPEAT(mix_record_words, mix_record_words_turns, TURNS, RECORD_TURNS)
    REPEAT(mix_stack_block, mix_stack_block_turns, TURNS, MAX_PAGES_SENT * PAGE_BYTES / BLOCK_BYTES)
}
