// Adds maps and counters to the plan.
#include <linux/bpf.h>

#include "compiler/program.h"

// A table's reserve for bursts, which is allocated at the start.
enum { MIN_SPILL_ENTRIES = 512, ENTRIES_PER_SPILL_ENTRY = 256 };

int plan_map(Compiler *c, const char *purpose, PlanMap map) {
    Plan *plan = c->plan;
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
