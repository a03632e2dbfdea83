// Names for ranges of addresses. An address outside every range has no name.
#pragma once

#include "base/arena.h"

typedef struct {
    uint64_t start, end;
    const char *name;   // must outlast the index
    uint64_t reach;     // the largest `end` so far, once sorted
    uint64_t obscurity; // among names for the same range, the lowest wins
} NamedRange;

// A zeroed one is empty.
typedef struct {
    NamedRange *items;
    size_t count, capacity;
} NameIndex;

// Ignores an empty range, and one that would wrap around.
void name_index_add(NameIndex *index, uint64_t start, uint64_t size, const char *name,
                    uint64_t obscurity);
// Call it after adding, and before finding.
void name_index_sort(NameIndex *index);
void name_index_free(NameIndex *index);

// The innermost range that holds the address, or null.
const NamedRange *name_index_innermost(const NameIndex *index, uint64_t address);
// The same, but null where ranges with different names hold it.
const NamedRange *name_index_undisputed(const NameIndex *index, uint64_t address);
