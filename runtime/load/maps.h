// The plan's maps, in the kernel.
#pragma once

#include <linux/bpf.h>

#include "base/plan.h"

typedef struct {
    const PlanMap *layout;
    int fd;
    uint8_t *memory; // of a mapped array
} Map;

typedef VEC(Map) Maps;

// False after reporting why not. Either way, maps_close() frees what was made.
bool maps_create(Maps *maps, const Plan *plan, Diagnostics *diagnostics);
void maps_close(Maps *maps);

static inline Control *maps_control(const Maps *maps, const Plan *plan) {
    return (Control *)maps->items[plan->control_map].memory;
}

// "useq_" and as much of `symbol` as the kernel takes, so that bpftool shows whose an object is.
void kernel_name(char name[BPF_OBJ_NAME_LEN], const char *symbol);

// The distance between the values of a mapped array, or between the CPUs' values for one key.
size_t map_stride(const Map *map);
// How many values a key has: one for each CPU, or one.
uint32_t map_copies(const Map *map, uint32_t cpu_count);

typedef void MapVisitor(void *context, const uint8_t *key, const uint8_t *values);

// Visits every entry of a hash map, and with `take` removes it. Returns 0 or an errno.
int map_each(const Map *map, uint32_t cpu_count, bool take, MapVisitor *visit, void *context);

// Returns once every run of a BPF program that had begun before the call has ended.
void wait_for_runs_in_flight(void);
// Moves the entries of every ThreadSlot to their hash maps, once no probe runs.
void maps_flush_slots(const Maps *maps, const Plan *plan);
