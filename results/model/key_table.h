// A hash table whose keys are values. Two keys are one if they read the same, so that a live row
// and its saved copy are too: a stack is the names of its frames, and an address is its text.
#pragma once

#include "base/table.h"
#include "results/model/value.h"

typedef struct KeyEntry {
    const Value *key; // not copied: point it to a copy if the table outlasts it
    void *value;
    uint64_t hash;
    struct KeyEntry *next; // with the same hash
} KeyEntry;

// A zeroed one is empty.
typedef struct {
    Table by_hash;
    bool has_block_stacks; // a stack is all that a block prints of it, offsets included
} KeyTable;

// Null when absent.
void *key_table_find(const KeyTable *table, const Value *key);
// Adds the key if it is new, with a null value.
KeyEntry *key_table_entry(Arena *arena, KeyTable *table, const Value *key);
