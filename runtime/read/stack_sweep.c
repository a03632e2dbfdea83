#include "runtime/read/stack_sweep.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <malloc.h>
#include <signal.h>

#include "host/kernel/clock.h"
#include "runtime/stacks/symbols/tracker.h"

#define SWEEP_PERIOD (5 * NANOSECONDS_PER_SECOND)

enum {
    SWEEP_REST = 50,     // times the CPU time that the last one took
    QUIET_SLOWDOWN = 12, // where every result waits for the end, and so keeps its stacks
    // Sweeps in a row that find a stack unused. The first step spares most of those that recur in
    // every window; the second is two later, since one sweep can miss an id that is on the move.
    SWEEPS_TO_RETIRE = 2,
    SWEEPS_TO_FORGET = 4,
};

typedef struct {
    uint64_t id;
    ProcessImage image;
    unsigned unused_for; // sweeps
} KnownStack;

// Every word that may be a stack's id, or the start time by which an address names its process.
typedef struct {
    Arena arena;
    Table words;
    size_t key_size, value_size; // of the part of each entry to look at
    bool has_unseen_threads;     // which may hold stacks too
} Marks;

static bool is_marked(const Marks *marks, uint64_t word) {
    return table_find(&marks->words, &word, sizeof word) != NULL;
}

static void mark(void *context, const void *bytes, size_t size) {
    Marks *marks = context;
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

typedef struct {
    const Plan *plan;
    const StackTables *last;
    StackTables next;
    Marks marks;
} SweepPass;

static unsigned unused_for(const SweepPass *pass, const KnownStack *stack) {
    bool may_be_held = pass->marks.has_unseen_threads && !has_gone(stack->image);
    return may_be_held || is_marked(&pass->marks, stack->id) ? 0 : stack->unused_for + 1;
}

// Keeps its process too. `retired` is null while the kernel has the record.
static void keep(SweepPass *pass, KnownStack stack, const StackRecord *retired) {
    StackTables *next = &pass->next;
    KnownStack *kept = arena_copy(&next->arena, &stack, sizeof stack);
    *table_slot(&next->arena, &next->known, &kept->id, sizeof kept->id) = kept;
    if (retired)
        *table_slot(&next->arena, &next->retired, &kept->id, sizeof kept->id) =
            arena_copy(&next->arena, retired, stack_record_used_size(retired));
    mark(&pass->marks, &stack.image.started, sizeof stack.image.started);
}

// No iterator shows the idle tasks, whose `self.` variables are therefore unknown.
static bool retire(const SweepPass *pass, const Map *map, uint64_t id, StackRecord *record) {
    return bpf_map_lookup_elem(map->fd, &id, record) == 0 &&
           !(record->is_of_idle_task && pass->plan->held_stacks.map != NONE) &&
           bpf_map_delete_elem(map->fd, &id) == 0;
}

static void sweep_stored(SweepPass *pass, const Map *map, uint64_t id) {
    const KnownStack *before = table_find(&pass->last->known, &id, sizeof id);
    StackRecord record;
    if (!before && bpf_map_lookup_elem(map->fd, &id, &record) != 0)
        return;
    KnownStack stack = before ? *before : (KnownStack){id, record.image, 0};
    // A probe has stored it again.
    if (table_find(&pass->last->retired, &id, sizeof id))
        stack.unused_for = 0;
    stack.unused_for = unused_for(pass, &stack);
    bool is_retired = stack.unused_for >= SWEEPS_TO_RETIRE && retire(pass, map, id, &record);
    if (is_retired)
        stack.unused_for = SWEEPS_TO_RETIRE;
    keep(pass, stack, is_retired ? &record : NULL);
}

static void sweep_map(SweepPass *pass, const Map *map) {
    uint64_t id = 0, following = 0;
    // Each is removed after the step past it: from a missing key, a walk starts all over again.
    bool has_next = bpf_map_get_next_key(map->fd, NULL, &following) == 0;
    for (uint32_t seen = 0; has_next && seen < map->layout->max_entries; seen++) {
        id = following;
        has_next = bpf_map_get_next_key(map->fd, &id, &following) == 0;
        sweep_stored(pass, map, id);
    }
}

// Those that were retired, and any that the walk of a changing map did not reach.
static void sweep_the_rest(SweepPass *pass) {
    const StackTables *last = pass->last;
    for (size_t i = 0; i < last->known.capacity; i++) {
        const KnownStack *before = last->known.entries[i].value;
        if (!before || table_find(&pass->next.known, &before->id, sizeof before->id))
            continue;
        KnownStack stack = {before->id, before->image, unused_for(pass, before)};
        if (stack.unused_for < SWEEPS_TO_FORGET)
            keep(pass, stack, table_find(&last->retired, &stack.id, sizeof stack.id));
    }
}

static bool is_wanted(void *marks, ProcessImage image) {
    return is_marked(marks, image.started);
}

static uint64_t period_of(const Plan *plan) {
    bool lets_go = plan->actions.count > 0;
    vec_each (query, &plan->queries)
        lets_go |= query->every != 0;
    return lets_go ? SWEEP_PERIOD : QUIET_SLOWDOWN * SWEEP_PERIOD;
}

// Threads come first, since it is from them that ids move into maps.
static void sweep_once(StackSweep *sweep, Decoder *decoder) {
    const Plan *plan = decoder->plan;
    SweepPass pass = {.plan = plan, .last = &sweep->tables};
    pass.marks.has_unseen_threads =
        plan->held_stacks.map != NONE &&
        !self_reader_visit(&sweep->threads, &decoder->maps->items[plan->held_stacks.map],
                           plan->held_stacks.task_iterator, mark, &pass.marks);
    if (mark_stores(&pass.marks, decoder)) {
        const int maps[] = {plan->stacks.map, plan->stacks.spill_map};
        for (size_t i = 0; i < COUNT_OF(maps) && maps[i] != NONE; i++)
            sweep_map(&pass, &decoder->maps->items[maps[i]]);
        sweep_the_rest(&pass);
        arena_free(&sweep->tables.arena);
        sweep->tables = pass.next;
        decoder->retired_stacks = &sweep->tables.retired;
        decoder_keep_stacks(decoder, &sweep->tables.known);
        tracker_forget_unwanted(symbols_tracker(decoder->symbols), 2 * SWEEP_PERIOD, is_wanted,
                                &pass.marks);
    }
    arena_free(&pass.marks.arena);
    // Otherwise useq stays as large as its busiest moment, since free() trims only the heap's end.
    malloc_trim(0);
}

void stack_sweep_if_due(StackSweep *sweep, Decoder *decoder) {
    const Plan *plan = decoder->plan;
    if (!plan->has_user_addresses && plan->stacks.map == NONE)
        return;
    uint64_t now = clock_now();
    sweep->due = sweep->due ? sweep->due : now + period_of(plan);
    if (now < sweep->due)
        return;
    uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    sweep_once(sweep, decoder);
    uint64_t rest = SWEEP_REST * (clock_read(CLOCK_THREAD_CPUTIME_ID) - began);
    sweep->due = clock_now() + (rest > period_of(plan) ? rest : period_of(plan));
}

void stack_sweep_close(StackSweep *sweep) {
    self_reader_close(&sweep->threads);
    arena_free(&sweep->tables.arena);
}
