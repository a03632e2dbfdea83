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
// Sets the value of a key, which is copied if it is new.
void table_put(Arena *arena, Table *table, const void *key, size_t key_size, const void *value);
// For a table that is a set. Copies the key, and says whether it is new.
bool table_add(Arena *arena, Table *table, const void *key, size_t key_size);

// The same for names. table_set() does not copy one.
void *table_get(const Table *table, const char *name);
void table_set(Arena *arena, Table *table, const char *name, const void *value);
bool table_add_name(Arena *arena, Table *table, const char *name);
// The one copy of a string that the table keeps. Null for null.
const char *table_keep(Arena *arena, Table *table, const char *string);

// `entry` points at each that has a value, in no particular order.
#define table_each(entry, table)                                                                   \
    for (const TableEntry *entry = (table)->entries;                                               \
         entry && entry < (table)->entries + (table)->capacity; entry++)                           \
        if (entry->value)
