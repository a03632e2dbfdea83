// A walk's state in the kernel, and how it reads memory there.
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>
#include <stddef.h>

#include "runtime/stacks/unwind/walk.h"

#define FUNCTION __attribute__((section("unwinder"), noinline))

// A function that the verifier checks apart from its callers. It is told that each takes five
// numbers, and `weak` keeps the optimiser from dropping those that are not used.
#define UNUSED __attribute__((unused))
#define GLOBAL_FUNCTION(name, first, second, third)                                                \
    __attribute__((weak)) FUNCTION uint64_t name(uint64_t first, UNUSED uint64_t second,           \
                                                 UNUSED uint64_t third, UNUSED uint64_t fourth,    \
                                                 UNUSED uint64_t fifth)

#ifdef BOUNDED
enum { HAS_LANGUAGES = false, TALLEST_TREE = 40 };
#else
enum { HAS_LANGUAGES = true, TALLEST_TREE = 8 };
#endif

// The plan's maps.
extern char stacks[], spilled_stacks[], unwinder_spaces[], code_chunks[], stack_copies[];
extern char space_layouts[];
extern uint64_t noted_frames[];
extern const UnwindRule unwind_rules[];

enum {
    MAX_COPIED_PAGES = 64,
    MAX_COPIED_STACKS = 3, // the one that is in use, and the two of a Go thread
    BLOCK_WORDS = 32,
    BLOCK_BYTES = BLOCK_WORDS * 8,
    WINDOW_BYTES = 512,
    RECENT_BITS = 9,
    HINT_BITS = 6,
};

typedef struct {
    uint64_t start, end, offset;
    uint64_t is_code, has_rules;
} Area;

typedef struct {
    uint64_t place; // a hash of the address and of Walker.space
    UnwindRule rule;
} RecentRule;

struct Walker {
    uint64_t is_taken, index, is_idle;
#ifdef BOUNDED
    union {
        KernelLayout layout;
        BoundedLayout whole_layout;
    };
#else
    KernelLayout layout;
#define whole_layout layout
#endif
    uint64_t has_layout, mm, next_return;
    uint64_t space;           // stands for the task's mappings as they are now; 0 if nothing can
    uint64_t described_space; // that describe_space() last read
    uint64_t window_start;    // of the part of the stack that was read last
    uint8_t window[WINDOW_BYTES + 8];
    uint64_t sought, is_at_leaf;
    Area area; // the mapping that was found last
    CodeRange copied[MAX_COPIED_STACKS];
    uint64_t copy_start, lowest_address, lacks_room;
    uint64_t word, block[BLOCK_WORDS + SAVED_REGISTER_WORDS];
    uint64_t code_start; // of the program
    uint64_t number, excerpt_start, excerpt_end;
    uint64_t thread_hints[1 << HINT_BITS];
    FrameNote note;
    Walk walk;
    RecentRule recent[1 << RECENT_BITS];
};

_Static_assert(sizeof(Walker) <= UNWINDER_SPACE_BYTES, "the compiler plans the map of spaces");

// 0 if it cannot be read.
WALK_INLINE uint64_t member(Walker *walker, uint64_t object, KernelMember which) {
    bpf_probe_read_kernel(&walker->word, 8, (const void *)(object + walker->layout.offsets[which]));
    return walker->word;
}

WALK_INLINE void forget_window(Walker *walker) {
    walker->window_start = 1ULL << 63;
}

// A read costs the same for one word as for the next few frames. A window is aligned, and so lies
// in one page, unless the word itself crosses its end.
WALK_INLINE bool walk_read(Walker *walker, uint64_t address, uint64_t *word) {
    if (address - walker->window_start > WINDOW_BYTES - 8) {
        uint64_t start = (address + 7) / WINDOW_BYTES * WINDOW_BYTES;
        walker->window_start = start - 8 * opaque(opaque(address - start) >> 63);
        if (bpf_probe_read_user(walker->window, WINDOW_BYTES, (const void *)walker->window_start)) {
            forget_window(walker);
            return false;
        }
    }
    *word =
        *(const uint64_t *)&walker->window[opaque(address - walker->window_start) % WINDOW_BYTES];
    return true;
}

WALK_INLINE uint64_t walk_slot(Walker *walker, uint64_t address) {
    return walk_word(walker, address);
}

WALK_INLINE void walk_fetch(Walker *walker, uint64_t address, void *bytes, uint32_t size) {
    (void)walker;
    bpf_probe_read_user(bytes, size, (const void *)address);
}

WALK_INLINE uint64_t walk_number(Walker *walker, uint64_t address, uint32_t size) {
    walker->number = 0;
    walk_fetch(walker, address, &walker->number, size);
    return walker->number;
}

WALK_INLINE Walk *walk_of(Walker *walker) {
    return &walker->walk;
}

#ifndef BOUNDED
WALK_INLINE void walk_repeat(uint64_t count, LoopBody *body, Walker *walker) {
    bpf_loop((uint32_t)count, (void *)body, &walker, 0);
}
#endif

WALK_INLINE Walker *find_walker(uint64_t index) {
    return bpf_map_lookup_elem(unwinder_spaces, &(uint32_t){(uint32_t)index});
}
