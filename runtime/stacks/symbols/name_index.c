#include "runtime/stacks/symbols/name_index.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

// A damaged file could put every range inside one huge one, and make each search linear.
enum { MAX_STEPS_BACK = 1024 };

void name_index_add(NameIndex *index, uint64_t start, uint64_t size, const char *name,
                    uint64_t obscurity) {
    if (start + size <= start)
        return;
    if (index->count == index->capacity) {
        index->capacity = index->count ? index->count * 2 : 64;
        index->items = must_realloc(index->items, index->capacity * sizeof(NamedRange));
    }
    index->items[index->count++] =
        (NamedRange){.start = start, .end = start + size, .name = name, .obscurity = obscurity};
}

// A search goes backwards, so the better of two comes later.
static int compare_ranges(const void *left_pointer, const void *right_pointer) {
    const NamedRange *left = left_pointer, *right = right_pointer;
    if (left->start != right->start)
        return left->start < right->start ? -1 : 1;
    if (left->end != right->end)
        return left->end > right->end ? -1 : 1;
    if (left->obscurity != right->obscurity)
        return left->obscurity > right->obscurity ? -1 : 1;
    return strcmp(right->name, left->name);
}

void name_index_sort(NameIndex *index) {
    if (index->count)
        qsort(index->items, index->count, sizeof(NamedRange), compare_ranges);
    uint64_t reach = 0;
    vec_each (range, index)
        range->reach = reach = range->end > reach ? range->end : reach;
}

void name_index_free(NameIndex *index) {
    free(index->items);
    *index = (NameIndex){0};
}

static size_t count_starting_by(const NameIndex *index, uint64_t address) {
    size_t low = 0, high = index->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (index->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const NamedRange *find(const NameIndex *index, uint64_t address, bool must_be_undisputed) {
    const NamedRange *found = NULL;
    size_t at = count_starting_by(index, address);
    for (size_t steps = 0; at > 0 && index->items[at - 1].reach > address; steps++) {
        const NamedRange *range = &index->items[--at];
        if (steps == MAX_STEPS_BACK)
            return NULL;
        if (range->end <= address)
            continue;
        if (!must_be_undisputed)
            return range;
        if (found && !equal(found->name, range->name))
            return NULL;
        found = found ? found : range;
    }
    return found;
}

const NamedRange *name_index_innermost(const NameIndex *index, uint64_t address) {
    return find(index, address, false);
}

const NamedRange *name_index_undisputed(const NameIndex *index, uint64_t address) {
    return find(index, address, true);
}
