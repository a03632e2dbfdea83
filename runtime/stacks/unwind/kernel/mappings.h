// Finds an address's file in the kernel's own tree of mappings, and then its rule.
#pragma once

#include "runtime/stacks/unwind/kernel/state.h"

typedef enum { AREA_FOUND, AREA_NONE, AREA_UNKNOWN } AreaSearch;

// A node of the kernel's maple tree is its parent, the last address of each slot, then the slots.
// The low byte of a pointer to it holds its type.
enum { NODE_LEAF = 1, NODE_WITH_GAPS = 3, WIDE_PIVOTS = 15, NARROW_PIVOTS = 9 };

#ifdef BOUNDED
// Before Linux 6.1 it is a red-black tree, whose nodes are parts of the mappings.
WALK_INLINE long descend_red_black(Walker *walker) {
    enum { RIGHT_CHILD = 8, LEFT_CHILD = 16 };
    uint64_t node = walker->word, vma = node - walker->whole_layout.tree_node;
    if (!node) {
        // A rotation can hide a mapping, so this does not show that there is none.
        return 1;
    }
    bool is_below = walker->sought < member(walker, vma, VMA_START);
    if (!is_below && walker->sought < member(walker, vma, VMA_END)) {
        walker->word = vma;
        walker->is_at_leaf = true;
        return 1;
    }
    bpf_probe_read_kernel(&walker->word, 8,
                          (const void *)(node + (is_below ? LEFT_CHILD : RIGHT_CHILD)));
    return 0;
}
#endif

// One level down, from the node in Walker.word to its slot for Walker.sought.
WALK_FUNCTION long descend(uint64_t index, Walker **context) {
    (void)index;
    Walker *walker = *context;
#ifdef BOUNDED
    if (walker->whole_layout.tree_node != NO_SUCH_MEMBER)
        return descend_red_black(walker);
#endif
    uint64_t node = walker->word, type = node >> 3 & 15, slot = 0, is_further = 1;
    bpf_probe_read_kernel(walker->block, BLOCK_BYTES, (const void *)(node & ~255ULL));
    // A narrow node's first slot is a kernel address, which ends the count.
    for (int i = 1; i <= WIDE_PIVOTS; i++) {
        is_further &= opaque(opaque(walker->block[i] / 2 - walker->sought / 2) >> 63);
        slot += is_further;
    }
    slot += 1 + (type == NODE_WITH_GAPS ? NARROW_PIVOTS : WIDE_PIVOTS);
    walker->word = walker->block[opaque(slot) % BLOCK_WORDS];
    if (type != NODE_LEAF)
        return 0;
    walker->is_at_leaf = true;
    return 1;
}

// Leaves Walker.word as the address's mapping, or 0. False if the search led nowhere.
WALK_INLINE bool find_vma(Walker *walker, uint64_t address) {
    walker->sought = address;
    walker->is_at_leaf = false;
    member(walker, walker->mm, MM_MAPPINGS);
    walk_repeat(TALLEST_TREE, descend, walker);
    return walker->is_at_leaf;
}

// bpf_find_vma() works only once in an interrupt. This takes no lock, so it checks what it finds;
// if the tree was changing, or is of another kind, the runtime's own record of mappings serves.
WALK_INLINE AreaSearch find_area(Walker *walker, uint64_t address) {
    enum { VM_EXEC = 4 };
    Area *area = &walker->area;
    area->end = 0;
    if (!find_vma(walker, address))
        return AREA_UNKNOWN;
    uint64_t vma = walker->word;
    if (!vma)
        return AREA_NONE;
    area->start = member(walker, vma, VMA_START);
    if (address < area->start || address >= member(walker, vma, VMA_END))
        return AREA_UNKNOWN;
    area->end = walker->word;
    area->is_code = member(walker, vma, VMA_FLAGS) & VM_EXEC;
    area->offset = member(walker, vma, VMA_PAGE_OFFSET) * walker->layout.page_bytes;
    area->has_rules = member(walker, vma, VMA_FILE);
    uint64_t inode = member(walker, area->has_rules, FILE_INODE);
    CodeChunk *chunk = &walker->walk.chunk;
    chunk->inode = (uint32_t)member(walker, inode, INODE_NUMBER);
    chunk->size = (uint32_t)member(walker, inode, INODE_SIZE);
    chunk->seconds = (uint32_t)member(walker, inode, INODE_SECONDS);
    chunk->nanoseconds = (uint32_t)member(walker, inode, INODE_NANOSECONDS);
    if (area->start == member(walker, walker->mm, MM_VDSO)) {
        area->has_rules = true;
        area->offset = 0;
    }
    return AREA_FOUND;
}

// Since Linux 6.4 the kernel counts the changes to a process's mappings. Until the next one, an
// address keeps its rule.
WALK_INLINE void name_space(Walker *walker) {
    const ProcessImage *image = &walker->walk.record.image;
    walker->space = 0;
    if (walker->layout.offsets[MM_CHANGES] == NO_SUCH_MEMBER)
        return;
    uint64_t version = member(walker, walker->mm, MM_CHANGES) << 32 | image->exec_id;
    walker->space = mixed(mixed(mixed(0, image->started), walker->mm), version);
}

WALK_INLINE void enter_remapped_code(Walker *walker) {
    const RemappedCode *code = &walker->walk.layout.remapped;
    walker->area = (Area){code->range.start, code->range.end, code->offset, .is_code = true,
                          .has_rules = true};
    walker->walk.chunk = code->file;
}

WALK_INLINE RecentRule *recent_rule(Walker *walker, uint64_t place) {
    return &walker->recent[opaque(place) >> (64 - RECENT_BITS)];
}

// Or null.
WALK_INLINE const UnwindRule *known_rule(Walker *walker, uint64_t address) {
    uint64_t place = mixed(walker->space, address);
    const RecentRule *recent = recent_rule(walker, place);
    return walker->space && recent->place == place ? &recent->rule : NULL;
}

WALK_INLINE RuleSearch walk_find_rule(Walker *walker, uint64_t address) {
    Walk *walk = &walker->walk;
    const Area *area = &walker->area;
    walk->knows_chunk = false;
    const UnwindRule *known = known_rule(walker, address);
    if (known) {
        walk->rule = *known;
        return RULE_FOUND;
    }
    if (range_count(walk->layout.remapped.range, address)) {
        enter_remapped_code(walker);
    } else if (address < area->start || address >= area->end) {
        AreaSearch search = find_area(walker, address);
        if (search != AREA_FOUND)
            return search == AREA_NONE ? RULE_NOT_CODE : RULE_NOT_LOADED;
    }
    if (!area->is_code)
        return RULE_NOT_CODE;
    // Once for each process, the runtime is asked what has generated it; and once more if it is
    // where the program's own code was.
    if (!area->has_rules) {
        walk->is_generated = true;
        bool is_remapped =
            !walk->layout.remapped.range.end &&
            range_count((CodeRange){walker->code_start, walk->space.code_end}, address);
        walk->is_in_unknown_code = (!walk->has_layout || is_remapped) && walk->record.image.pid;
        return walk->is_in_unknown_code ? RULE_NOT_LOADED : RULE_FOUND;
    }
    uint64_t offset = address - area->start + area->offset;
    walk->chunk.chunk = offset / CHUNK_BYTES;
    walk->offset = offset;
    walk->knows_chunk = true;
    const RuleRange *range = bpf_map_lookup_elem(code_chunks, &walk->chunk);
    if (!range)
        return RULE_NOT_LOADED;
    walk->rule = unwind_rules[rule_index(unwind_rules, *range, offset % CHUNK_BYTES)];
    // The first range stands for a file that could not be read, but may yet be.
    uint64_t place = mixed(walker->space, address);
    if (range->first)
        *recent_rule(walker, place) = (RecentRule){place, walk->rule};
    return RULE_FOUND;
}
