// Gives a stack its id, and stores it once.
#pragma once

#include "runtime/stacks/unwind/kernel/state.h"

WALK_INLINE void mix(Walk *walk, uint64_t word) {
    walk->id = mixed(walk->id, word);
}

// A turn costs more than a word does. The words past the end count as 0.
enum { WORDS_A_TURN = 12, RECORD_TURNS = (sizeof(StackRecord) / 8 - 1) / WORDS_A_TURN + 1 };

WALK_FUNCTION long mix_record_words(uint64_t index, Walker **context) {
    Walk *walk = &(*context)->walk;
    index = opaque(index);
    if (index >= RECORD_TURNS)
        return LOOP_STOP;
    const uint64_t *words = (const uint64_t *)&walk->record + index * WORDS_A_TURN;
    uint64_t left = stack_record_used_size(&walk->record) / 8 - index * WORDS_A_TURN, id = walk->id;
    for (uint64_t i = 0; i < WORDS_A_TURN; i++)
        id = mixed(id, words[i] & (uint64_t)((int64_t)opaque(i - left) >> 63));
    walk->id = id;
    return LOOP_GO_ON;
}

WALK_INLINE void hash_record(Walker *walker) {
    uint64_t words = stack_record_used_size(&walker->walk.record) / 8;
    walker->walk.id = 0;
    walk_repeat((words + WORDS_A_TURN - 1) / WORDS_A_TURN, mix_record_words, walker);
    walker->walk.id |= 1;
}

// A word that cannot be an address cannot steer a walk. Leaving those out gives the turns of a busy
// loop one id and one copy, though its counters change.
WALK_INLINE void mix_if_address(Walker *walker, uint64_t word) {
    const uint64_t user_space_end = 1ULL << 56;
    word &= CODE_ADDRESS_MASK;
    uint64_t is_address =
        opaque((word - user_space_end) & ~(word - walker->lowest_address) & ~word) >> 63;
    mix(&walker->walk, word * opaque(is_address));
}

WALK_FUNCTION long mix_stack_block(uint64_t index, Walker **context) {
    Walker *walker = *context;
    bpf_probe_read_user(walker->block, BLOCK_BYTES,
                        (const void *)(walker->copy_start + (uint32_t)index * BLOCK_BYTES));
    for (int i = 0; i < BLOCK_WORDS; i++)
        mix_if_address(walker, walker->block[i]);
    return 0;
}

WALK_INLINE bool is_stored(Walker *walker) {
    Walk *walk = &walker->walk;
    StackRecord *stored = bpf_map_lookup_elem(stacks, &walk->id);
    stored = stored ? stored : bpf_map_lookup_elem(spilled_stacks, &walk->id);
    if (stored && walker->is_idle)
        stored->is_of_idle_task = true;
    return stored != NULL;
}

// Another CPU may store it first, which is as good.
WALK_INLINE bool store(Walker *walker) {
    enum { ALREADY_THERE = -17, MAP_IS_FULL = -7 };
    Walk *walk = &walker->walk;
    walk->record.is_of_idle_task = (uint8_t)walker->is_idle;
    int status = (int)bpf_map_update_elem(stacks, &walk->id, &walk->record, BPF_NOEXIST);
    if (status && status != ALREADY_THERE && status != MAP_IS_FULL)
        status = (int)bpf_map_update_elem(spilled_stacks, &walk->id, &walk->record, BPF_NOEXIST);
    walk->record.is_of_idle_task = false;
    return !status || status == ALREADY_THERE;
}

WALK_INLINE uint64_t keep(Walker *walker) {
    Walk *walk = &walker->walk;
    if (!walk->record.kernel_frames && !walk->record.user_frames && !walk->record.ending)
        return 0;
    hash_record(walker);
    return is_stored(walker) || store(walker) ? walk->id : LOST_STACK;
}
