#include "runtime/stacks/symbols/mappings.h"

#include <stdlib.h>

// The largest programs map about a thousand files.
enum { MAX_MAPPINGS = 4096 };

static bool covers(const Mapping *mapping, uint64_t address) {
    return mapping->start <= address && address < mapping->end;
}

static bool overlaps(const Mapping *left, const Mapping *right) {
    return left->start < right->end && right->start < left->end;
}

static bool contains(const Mapping *outer, const Mapping *inner) {
    return outer->start <= inner->start && inner->end <= outer->end;
}

bool mappings_agree(const Mapping *left, const Mapping *right) {
    return mapped_file_same(left->file, right->file) &&
           (!left->file || left->start - left->offset == right->start - right->offset);
}

static bool has_rival(const Mappings *mappings, const Mapping *mapping) {
    vec_each (other, mappings) {
        if (overlaps(other, mapping) && !mappings_agree(other, mapping))
            return true;
    }
    return false;
}

static void append(Mappings *mappings, Mapping mapping) {
    if (mappings->count == mappings->capacity) {
        mappings->capacity = mappings->count ? mappings->count * 2 : 4;
        mappings->items = must_realloc(mappings->items, mappings->capacity * sizeof mapping);
    }
    mappings->items[mappings->count++] = mapping;
}

// A JIT compiler reports the same and neighbouring pages without end, each time it protects them.
static bool can_absorb(const Mappings *mappings, const Mapping *known, const Mapping *mapping) {
    if (known->end < mapping->start || mapping->end < known->start ||
        !mappings_agree(known, mapping))
        return false;
    if (known->start == mapping->start && known->end == mapping->end)
        return true;
    return (!known->file || contains(known, mapping)) && !has_rival(mappings, known) &&
           !has_rival(mappings, mapping);
}

void mappings_add(Mappings *mappings, Mapping mapping) {
    vec_each (known, mappings) {
        if (!can_absorb(mappings, known, &mapping))
            continue;
        if (mapping.start < known->start)
            known->start = mapping.start;
        if (mapping.end > known->end)
            known->end = mapping.end;
        if (mapping.mapped.until > known->mapped.until)
            known->mapped.until = mapping.mapped.until;
        mapped_file_release(mapping.file);
        return;
    }
    if (mappings->count < MAX_MAPPINGS) {
        append(mappings, mapping);
        return;
    }
    vec_each (known, mappings)
        known->is_contested |= overlaps(known, &mapping) && !mappings_agree(known, &mapping);
    mapped_file_release(mapping.file);
}

static bool was_replaced(const Mappings *mappings, const Mapping *mapping, uint64_t address,
                         uint64_t time) {
    vec_each (other, mappings) {
        uint64_t latest = other->mapped.until <= time ? other->mapped.until : other->mapped.from;
        if (covers(other, address) && mapping->mapped.until < latest && latest <= time)
            return true;
    }
    return false;
}

void mappings_inherit(Mappings *child, const Mappings *parent) {
    vec_each (mapping, parent) {
        mapped_file_retain(mapping->file);
        append(child, *mapping);
    }
}

void mappings_free(Mappings *mappings) {
    vec_each (mapping, mappings)
        mapped_file_release(mapping->file);
    free(mappings->items);
    *mappings = (Mappings){0};
}

Covering mappings_find(const Mappings *mappings, uint64_t address, Period period) {
    Covering found = {0};
    vec_each (mapping, mappings) {
        if (!covers(mapping, address) || mapping->mapped.from > period.until ||
            was_replaced(mappings, mapping, address, period.from))
            continue;
        if (mapping->is_contested || (found.mapping && !mappings_agree(found.mapping, mapping)))
            return (Covering){.is_ambiguous = true};
        found.mapping = mapping;
    }
    return found;
}

const Mapping *mappings_nearest_file(const Mappings *mappings, uint64_t address, bool is_below,
                                     Period period) {
    const Mapping *nearest = NULL;
    vec_each (mapping, mappings) {
        if (!mapping->file || (mapping->start <= address) != is_below)
            continue;
        if (!nearest || (is_below ? mapping->end > nearest->end : mapping->start < nearest->start))
            nearest = mapping;
    }
    if (!nearest)
        return NULL;
    return mappings_find(mappings, is_below ? nearest->end - 1 : nearest->start, period).mapping;
}
