// Adds maps and counters to the plan.
#include <linux/bpf.h>

#include "compiler/program.h"
#include "host/kernel/features.h"

// A table's reserve for bursts, which is allocated at the start.
enum { MIN_SPILL_ENTRIES = 512, ENTRIES_PER_SPILL_ENTRY = 256 };

// Of a map that would grow, where it has to be allocated whole.
enum { MAX_WHOLE_BYTES = 16 << 20, MAX_WHOLE_ROWS = 16384, ELEMENT_BYTES = 64 };

bool kernel_types_pointers(void) {
    return kernel_has(FEATURE_LOOP) && kernel_has(FEATURE_TYPED_TASK);
}

static void allocate_whole(const Compiler *c, PlanMap *map) {
    bool is_per_cpu = map->type == BPF_MAP_TYPE_PERCPU_HASH;
    uint64_t copies = is_per_cpu ? c->plan->cpu_count : 1;
    uint64_t most = MAX_WHOLE_BYTES / (ELEMENT_BYTES + map->key_size + map->value_size * copies);
    most = is_per_cpu && most > MAX_WHOLE_ROWS ? MAX_WHOLE_ROWS : most;
    most = c->options->saves_memory ? most / 4 : most;
    // A key may have two chunks of buckets.
    uint64_t asked = c->settings.max_map_keys * (is_per_cpu ? 1 : 2);
    most = asked > most ? asked : most;
    map->max_entries = map->max_entries < most ? map->max_entries : (uint32_t)most + !most;
    map->flags &= ~(uint32_t)BPF_F_NO_PREALLOC;
}

int plan_map(Compiler *c, const char *purpose, PlanMap map) {
    Plan *plan = c->plan;
    if (map.flags & BPF_F_NO_PREALLOC && map.type != BPF_MAP_TYPE_TASK_STORAGE &&
        !kernel_has(FEATURE_GROWING_MAPS))
        allocate_whole(c, &map);
    map.symbol = arena_printf(c->arena, "%s_%zu", purpose, plan->maps.count);
    vec_push(c->arena, &plan->maps, map);
    return (int)plan->maps.count - 1;
}

int plan_array(Compiler *c, const char *purpose, uint32_t value_size, uint32_t entries) {
    return plan_map(c, purpose,
                    (PlanMap){.type = BPF_MAP_TYPE_ARRAY,
                              .flags = BPF_F_MMAPABLE,
                              .key_size = sizeof(uint32_t),
                              .value_size = value_size,
                              .max_entries = entries,
                              .is_addressed = entries == 1});
}

PlanTable plan_growing_table(Compiler *c, const char *purpose, PlanMap map) {
    PlanMap spill = map;
    uint32_t reserve = map.max_entries / ENTRIES_PER_SPILL_ENTRY;
    reserve = reserve > MIN_SPILL_ENTRIES ? reserve : MIN_SPILL_ENTRIES;
    spill.max_entries = map.max_entries < reserve ? map.max_entries : reserve;
    map.flags = BPF_F_NO_PREALLOC;
    int growing = plan_map(c, purpose, map);
    return (PlanTable){growing, plan_map(c, "spill", spill)};
}

int plan_counter(Compiler *c, PlanCounter counter) {
    const char *identity =
        arena_printf(c->arena, "%d %p %u %s", counter.kind, (void *)counter.span.file,
                     counter.span.start, counter.message);
    const int *index = table_get(&c->counter_numbers, identity);
    if (!index) {
        index = arena_make(c->arena, int, (int)c->plan->counters.count);
        table_set(c->arena, &c->counter_numbers, identity, index);
        vec_push(c->arena, &c->plan->counters, counter);
    }
    return *index;
}

PlanCounter lost_key_counter(Compiler *c, const Store *store, const char *trouble) {
    uint32_t capacity = c->plan->maps.items[store->plan.generations[0].rows.map].max_entries;
    const char *remedy =
        store->capacity && !store->is_private
            ? arena_printf(c->arena, "declare it larger: `let %s = hash(%u)`", store->name,
                           capacity * 4)
            : arena_printf(c->arena, "raise it: `config = { max_map_keys = %u }`", capacity * 4);
    const char *message =
        arena_printf(c->arena, store->query ? "`%s` %s" : "%s %s", store->plan.name, trouble);
    return (PlanCounter){COUNTER_LOST_KEYS, store->span, message, remedy};
}
