// Follows a Go thread from one of its stacks to another. Within a stack, ordinary rules serve: see
// runtime/stacks/unwind/go_rules.h.
//
// A thread (Go's `m`) runs a goroutine on that goroutine's stack, and the scheduler and C code on
// its system stack. Each stack belongs to a `g`, which holds the stack pointer while the thread is
// on the other.
#pragma once

#include "runtime/stacks/unwind/walk_state.h"

// These offsets are the same in every release.
enum { GO_G_LOW = 0, GO_G_TOP = 8, GO_G_THREAD = 48, GO_G_SAVED_SP = 56, GO_G_SAVED_IP = 64 };
enum { GO_THREAD_SYSTEM_G = 0 };
// The thread's goroutine is in the first of these from 1.25 on, and in the second before.
enum { GO_THREAD_GOROUTINE = 184, GO_THREAD_OLDER_GOROUTINE = 192 };
// Likewise for its saved link register.
enum { GO_G_SAVED_LINK = 88, GO_G_OLDER_SAVED_LINK = 96 };

// The running `g` is a thread-local variable. It is the first of them, unless C code has such
// variables too. A library's lie further on.
enum { GO_LOCALS_OF_PROGRAM = 32, GO_LOCALS_OF_LIBRARY = 512 };

// False unless `g` is one of this thread's.
WALK_INLINE bool go_read_stack(Walker *walker, uint64_t thread, uint64_t g, GoStack *stack) {
    if (!g || walk_word(walker, g + GO_G_THREAD) != thread)
        return false;
    stack->low = walk_word(walker, g + GO_G_LOW);
    stack->pointer = walk_word(walker, g + GO_G_SAVED_SP);
    stack->address = walk_word(walker, g + GO_G_SAVED_IP);
    stack->top = walk_word(walker, g + GO_G_TOP);
    return true;
}

WALK_INLINE bool go_stack_holds(const GoStack *stack, uint64_t address) {
    return range_count((CodeRange){stack->low, stack->top + 1}, address);
}

WALK_FUNCTION long go_try_local(uint64_t index, Walker **context) {
    Walker *walker = *context;
    Walk *walk = walk_of(walker);
    GoThread *go = &walk->go;
    uint64_t g = HAS_LINK_REGISTER && !index
                     ? walk->registers[GO_GOROUTINE_REGISTER]
                     : walk_word(walker, walk->thread_pointer + THREAD_LOCAL_STEP * (index + 1));
    uint64_t thread = g && g % 8 == 0 ? walk_word(walker, g + GO_G_THREAD) : 0;
    if (!thread ||
        !go_read_stack(walker, thread, walk_word(walker, thread + GO_THREAD_SYSTEM_G),
                       &go->system) ||
        !go->system.low || !go_stack_holds(&go->system, go->system.pointer))
        return LOOP_GO_ON;
    go->address = thread;
    return LOOP_STOP;
}

// Sets Walk.go, once for a walk.
WALK_INLINE void go_find_thread(Walker *walker, Walk *walk, uint64_t locals) {
    GoThread *go = &walk->go;
    if (go->was_sought)
        return;
    go->was_sought = true;
    go->address = go->goroutine.low = go->goroutine.top = go->goroutine.pointer = 0;
    walk_repeat(locals, go_try_local, walker);
    if (!go->address)
        return;
    uint64_t g = walk_word(walker, go->address + GO_THREAD_GOROUTINE);
    bool is_older = !go_read_stack(walker, go->address, g, &go->goroutine);
    if (is_older) {
        g = walk_word(walker, go->address + GO_THREAD_OLDER_GOROUTINE);
        go_read_stack(walker, go->address, g, &go->goroutine);
    }
    if (HAS_LINK_REGISTER)
        go->goroutine.link =
            walk_word(walker, g + (is_older ? GO_G_OLDER_SAVED_LINK : GO_G_SAVED_LINK));
}

WALK_INLINE LanguageStep go_end_walk(Walk *walk, StackEnding ending) {
    walk_end(walk, ending);
    return STEP_FAILED;
}

// STEP_DECLINED leaves the step to the frame's rule, with the stack pointer where that expects it.
// STEP_FAILED is any end of the walk.
WALK_INLINE LanguageStep go_switch_stack(Walker *walker, Walk *walk) {
    GoThread *go = &walk->go;
    uint64_t *pointer = &walk->registers[REGISTER_SP];
    GoSwitch kind = walk->rule.addend;
    walk->is_sp_too_low &= kind == GO_IN_SCHEDULER;
    if (kind == GO_BY_FRAME_POINTER) {
        *pointer = walk->registers[REGISTER_FP] + (RETURN_ADDRESS_BYTES - PUSHED_BY_CALL);
        return STEP_DECLINED;
    }
    if (kind == GO_IN_SCHEDULER) {
        go->is_scheduling = true;
        return STEP_DECLINED;
    }
    go_find_thread(walker, walk, GO_LOCALS_OF_LIBRARY);
    if (!go->address)
        return go_end_walk(walk, STACK_TRUNCATED);
    if (kind == GO_IN_CALLBACK) {
        // Each callback keeps what the two `g`s held before it, for the calls further out.
        go->goroutine.pointer = *pointer + (uint64_t)(int64_t)walk->rule.offset;
        *pointer = go->system.pointer;
        go->system.pointer = walk_slot(walker, *pointer + GO_SAVED_SP_IN_CALLBACK);
        return STEP_DECLINED;
    }
    // A goroutine that is preempted gives up its thread, which may have chosen another by now.
    if (kind == GO_FOR_GROWTH && (go->is_scheduling || !go->goroutine.top))
        return go_end_walk(walk, STACK_WHOLE);
    if (!go->goroutine.pointer || !go_stack_holds(&go->goroutine, go->goroutine.pointer))
        return go_end_walk(walk, STACK_TRUNCATED);
    *pointer = go->goroutine.pointer;
    go->goroutine.pointer = 0;
    if (kind != GO_FOR_GROWTH)
        return STEP_DECLINED;
    // The return address is not among what is copied to a larger stack.
    walk->registers[REGISTER_IP] = go->goroutine.address;
    if (HAS_LINK_REGISTER)
        walk->registers[REGISTER_BASE] = go->goroutine.link;
    walk->is_exact = walk->follows_frame_pointer = false;
    walk->depth++;
    return STEP_TAKEN;
}

// ---- What a copy must hold of the stacks that the walk has yet to reach, in `most` bytes each

WALK_INLINE CodeRange go_goroutine_to_copy(const GoThread *go, uint64_t most) {
    const GoStack *stack = &go->goroutine;
    // The vDSO and signal handlers are entered without saving the stack pointer.
    uint64_t start = stack->top - stack->low > most ? stack->top - most : stack->low;
    if (stack->pointer < start && go_stack_holds(stack, stack->pointer))
        start = stack->pointer;
    return (CodeRange){start, stack->top - start > most ? start + most : stack->top};
}

WALK_INLINE CodeRange go_system_to_copy(const GoThread *go, uint64_t most) {
    // A signal may have interrupted code below the saved pointer. Go only guesses at the top of a
    // stack that C made.
    enum { MARGIN = 2 * PAGE_BYTES };
    uint64_t start = go->system.pointer - MARGIN, end = go->system.top + MARGIN;
    return (CodeRange){start, end - start > most ? start + most : end};
}
