// The slots of a `tseries`, from every CPU, as one value.
#pragma once

#include "base/plan.h"
#include "results/model/value.h"

typedef VEC(SeriesSlot) SeriesSlots;

// Adds those of one CPU's row that are in use.
void series_slots_add(Arena *arena, SeriesSlots *slots, const PlanStore *store, const uint8_t *row);
// As Result.series_interval describes it. `boot_time` is in nanoseconds since the epoch.
Value series_slots_value(Arena *arena, SeriesSlots *slots, const PlanStore *store,
                         uint64_t boot_time);
