#include "runtime/stack_sweep.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>

#include "runtime/clock.h"
#include "runtime/symbols/tracker.h"

#define SWEEP_PERIOD (5 * NANOSECONDS_PER_SECOND)

enum { SWEEP_REST = 50 }; // times the CPU time that the last one took

typedef struct {
    uint64_t id;
    ProcessImage image;
    // An id can move between maps while they are read, so it takes two sweeps to condemn it.
    bool is_orphan;
} KnownStack;

// Every word that may be a stack's id, or the start time by which an address names its process.
typedef struct {
    Arena arena;
    Table words;
    size_t key_size, value_size; // of the part of each entry to look at
} Marks;

static bool is_marked(const Marks *marks, uint64_t word) {
    return table_find(&marks->words, &word, sizeof word) != NULL;
}

static void mark(Marks *marks, const void *bytes, size_t size) {
    for (size_t at = 0; at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
        const uint8_t *word = (const uint8_t *)bytes + at;
        if (!table_find(&marks->words, word, sizeof(uint64_t))) {
            void *copy = arena_copy(&marks->arena, word, sizeof(uint64_t));
            *table_slot(&marks->arena, &marks->words, copy, sizeof(uint64_t)) = copy;
        }
    }
}

static void mark_entry(void *context, const uint8_t *key, const uint8_t *value) {
    Marks *marks = context;
    mark(marks, key, marks->key_size);
    mark(marks, value, marks->value_size);
}

static bool names_a_process(const Shape *shape) {
    return shape->kind == SHAPE_STACK || shape->kind == SHAPE_USER_SYMBOL;
}

static bool mark_map(Marks *marks, const Decoder *decoder, const PlanStore *store, int index) {
    if (index == NONE)
        return true;
    const Map *map = &decoder->maps->items[index];
    marks->key_size = shape_has(store->key, names_a_process) ? map->layout->key_size : 0;
    marks->value_size = shape_has(store->value, names_a_process) ? map->layout->value_size : 0;
    if (!marks->key_size && !marks->value_size)
        return true;
    if (!map->memory)
        return map_each(map, decoder->plan->cpu_count, false, mark_entry, marks) == 0;
    mark(marks, map->memory, map_stride(map) * map->layout->max_entries);
    return true;
}

static bool mark_stores(Marks *marks, const Decoder *decoder) {
    vec_each (store, &decoder->plan->stores) {
        for (size_t i = 0; i < COUNT_OF(store->generations); i++) {
            PlanTable rows = store->generations[i].rows;
            if (!mark_map(marks, decoder, store, rows.map) ||
                !mark_map(marks, decoder, store, rows.spill_map))
                return false;
        }
    }
    return true;
}

static bool has_gone(ProcessImage image) {
    return image.pid && kill((pid_t)image.pid, 0) != 0 && errno == ESRCH;
}

// Files what stays under `next`, and marks its process.
static void sweep_map(const StackSweep *last, StackSweep *next, Marks *marks, const Map *map) {
    uint64_t id = 0, following = 0;
    // Each is removed after the step past it: from a missing key, a walk starts all over again.
    bool has_next = bpf_map_get_next_key(map->fd, NULL, &following) == 0;
    for (uint32_t seen = 0; has_next && seen < map->layout->max_entries; seen++) {
        id = following;
        has_next = bpf_map_get_next_key(map->fd, &id, &following) == 0;
        const KnownStack *before = table_find(&last->known, &id, sizeof id);
        StackRecord record;
        if (!before && bpf_map_lookup_elem(map->fd, &id, &record) != 0)
            continue;
        KnownStack stack = {id, before ? before->image : record.image, false};
        stack.is_orphan = !is_marked(marks, id) && has_gone(stack.image);
        if (stack.is_orphan && before && before->is_orphan &&
            bpf_map_delete_elem(map->fd, &id) == 0)
            continue;
        KnownStack *kept = arena_copy(&next->arena, &stack, sizeof stack);
        *table_slot(&next->arena, &next->known, &kept->id, sizeof id) = kept;
        mark(marks, &stack.image.started, sizeof stack.image.started);
    }
}

static bool is_wanted(void *marks, ProcessImage image) {
    return is_marked(marks, image.started);
}

// Where every result waits for the end, nothing is ever let go of.
static bool lets_go(const Plan *plan) {
    vec_each (query, &plan->queries)
        if (query->every)
            return true;
    return plan->actions.count > 0;
}

void stack_sweep_if_due(StackSweep *sweep, Decoder *decoder) {
    const Plan *plan = decoder->plan;
    if (!plan->has_user_addresses)
        return;
    uint64_t now = clock_now();
    sweep->due = sweep->due ? sweep->due : now + SWEEP_PERIOD;
    if (now < sweep->due || !lets_go(plan))
        return;
    uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    Marks marks = {0};
    if (mark_stores(&marks, decoder)) {
        StackSweep next = {0};
        const int maps[] = {plan->stacks.map, plan->stacks.spill_map};
        for (size_t i = 0; i < COUNT_OF(maps) && maps[i] != NONE; i++)
            sweep_map(sweep, &next, &marks, &decoder->maps->items[maps[i]]);
        stack_sweep_close(sweep);
        *sweep = next;
        decoder_keep_stacks(decoder, &sweep->known);
        tracker_forget_unwanted(symbols_tracker(decoder->symbols), 2 * SWEEP_PERIOD, is_wanted,
                                &marks);
    }
    arena_free(&marks.arena);
    uint64_t rest = SWEEP_REST * (clock_read(CLOCK_THREAD_CPUTIME_ID) - began);
    sweep->due = clock_now() + (rest > SWEEP_PERIOD ? rest : SWEEP_PERIOD);
}

void stack_sweep_close(StackSweep *sweep) {
    arena_free(&sweep->arena);
}
