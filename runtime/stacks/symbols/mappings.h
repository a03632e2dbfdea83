// The executable mappings of one address space, through time. The kernel reports no unmapping, so a
// mapping counts until another takes its place; one address may then have had several meanings.
#pragma once

#include "runtime/stacks/symbols/mapped_file.h"

typedef struct {
    uint64_t start, end;
    uint64_t offset;   // of `start` in the file
    MappedFile *file;  // null for anonymous memory
    Period mapped;     // the first and the last time that it was
    bool is_contested; // by a mapping for which there was no room
} Mapping;

// A zeroed one is empty. It holds a reference to each file.
typedef struct {
    Mapping *items;
    size_t count, capacity;
} Mappings;

// Takes over the reference to the file.
void mappings_add(Mappings *mappings, Mapping mapping);
void mappings_inherit(Mappings *child, const Mappings *parent);
void mappings_free(Mappings *mappings);

// Whether both put the same bytes of one file at any address that they share.
bool mappings_agree(const Mapping *left, const Mapping *right);

typedef struct {
    const Mapping *mapping; // null when there is none, or no telling which
    bool is_ambiguous;
} Covering;

// What held `address` at some moment of `period`.
Covering mappings_find(const Mappings *mappings, uint64_t address, Period period);
// The nearest mapping of a file below the address, or above it: the code of a file whose data may
// be there. Null when there is none, or no telling which.
const Mapping *mappings_nearest_file(const Mappings *mappings, uint64_t address, bool is_below,
                                     Period period);
