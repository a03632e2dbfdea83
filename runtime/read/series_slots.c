#include "runtime/read/series_slots.h"

#include <string.h>

void series_slots_add(Arena *arena, SeriesSlots *slots, const PlanStore *store,
                      const uint8_t *row) {
    const PlanSeries *series = &store->measure.series;
    for (size_t i = 0; i < series->length; i++) {
        SeriesSlot slot;
        memcpy(&slot, row + (size_t)series->first_cell * sizeof(uint64_t) + i * sizeof slot,
               sizeof slot);
        if (slot.count)
            vec_push(arena, slots, slot);
    }
}

static int compare_slots(const void *left_item, const void *right_item) {
    const SeriesSlot *left = left_item, *right = right_item;
    int order = COMPARE(left->interval_number, right->interval_number);
    return order ? order : COMPARE(left->time, right->time);
}

// Of the slots of one interval, in the order of their times.
static Wide combine(const PlanStore *store, const SeriesSlot *slot, const SeriesSlot *end) {
    SeriesKind kind = store->measure.series.kind;
    bool is_signed = store->accumulators.items[0].is_signed;
    Wide sum = 0, count = 0, last = 0;
    uint64_t extreme = 0;
    for (; slot < end; slot++) {
        last = is_signed ? (Wide)(int64_t)slot->value : (Wide)slot->value;
        sum += last;
        count += slot->count;
        extreme = slot->value > extreme ? slot->value : extreme;
    }
    if (kind == SERIES_MAX || kind == SERIES_MIN)
        return (Wide)(kind == SERIES_MAX ? extreme : ~extreme) + (is_signed ? INT64_MIN : 0);
    return kind == SERIES_LAST ? last : kind == SERIES_AVG && count ? sum / count : sum;
}

Value series_slots_value(Arena *arena, SeriesSlots *slots, const PlanStore *store,
                         uint64_t boot_time) {
    const PlanSeries *series = &store->measure.series;
    VEC(Value) points = {0};
    vec_sort(slots, compare_slots);
    for (size_t first = 0, end = 0; first < slots->count; first = end) {
        uint64_t number = slots->items[first].interval_number;
        while (end < slots->count && slots->items[end].interval_number == number)
            end++;
        // An idle CPU still holds intervals that the others have overwritten.
        if (vec_last(slots).interval_number - number >= series->length)
            continue;
        Value point[] = {integer_value(boot_time + number * series->interval),
                         integer_value(combine(store, slots->items + first, slots->items + end))};
        vec_push(arena, &points,
                 (Value){VALUE_TUPLE,
                         .list = {arena_copy(arena, point, sizeof point), NULL, COUNT_OF(point)}});
    }
    return (Value){VALUE_ARRAY, .list = {points.items, NULL, points.count}};
}
