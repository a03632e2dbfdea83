// A hash table from byte strings to pointers, in an arena. A zeroed one is empty.
#pragma once

#include "base/arena.h"

typedef struct {
    const void *key;
    size_t key_size;
    uint64_t hash;
    void *value;
} TableEntry;

typedef struct {
    TableEntry *entries; // `capacity` slots; an unused one has no key
    size_t count, capacity;
} Table;

uint64_t hash_bytes(const void *bytes, size_t size);

// Null when absent.
void *table_find(const Table *table, const void *key, size_t key_size);
// The place of the key's value, null at first. The key is not copied, and the place moves when
// another key is added.
void **table_slot(Arena *arena, Table *table, const void *key, size_t key_size);

void *table_get(const Table *table, const char *name);
void table_set(Arena *arena, Table *table, const char *name, const void *value);
