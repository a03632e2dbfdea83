#include "base/table.h"

#include <string.h>

uint64_t hash_bytes(const void *bytes, size_t size) {
    uint64_t hash = size;
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + at, size - at < sizeof word ? size - at : sizeof word);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    return hash;
}

static TableEntry *probe(const Table *table, const void *key, size_t key_size, uint64_t hash) {
    for (size_t at = hash;; at++) {
        TableEntry *entry = &table->entries[at & (table->capacity - 1)];
        if (!entry->key || (entry->hash == hash && entry->key_size == key_size &&
                            memcmp(entry->key, key, key_size) == 0))
            return entry;
    }
}

static void grow(Arena *arena, Table *table) {
    Table old = *table;
    table->capacity = old.capacity ? old.capacity * 2 : 16;
    table->entries = arena_array(arena, TableEntry, table->capacity);
    for (size_t i = 0; i < old.capacity; i++) {
        const TableEntry *entry = &old.entries[i];
        if (entry->key)
            *probe(table, entry->key, entry->key_size, entry->hash) = *entry;
    }
}

void *table_find(const Table *table, const void *key, size_t key_size) {
    return table->count ? probe(table, key, key_size, hash_bytes(key, key_size))->value : NULL;
}

void **table_slot(Arena *arena, Table *table, const void *key, size_t key_size) {
    if (table->count * 4 >= table->capacity * 3)
        grow(arena, table);
    uint64_t hash = hash_bytes(key, key_size);
    TableEntry *entry = probe(table, key, key_size, hash);
    if (!entry->key) {
        *entry = (TableEntry){.key = key, .key_size = key_size, .hash = hash};
        table->count++;
    }
    return &entry->value;
}

void table_put(Arena *arena, Table *table, const void *key, size_t key_size, const void *value) {
    if (!table_find(table, key, key_size))
        key = arena_copy(arena, key, key_size);
    *table_slot(arena, table, key, key_size) = (void *)value;
}

bool table_add(Arena *arena, Table *table, const void *key, size_t key_size) {
    bool is_new = !table_find(table, key, key_size);
    if (is_new)
        table_put(arena, table, key, key_size, "");
    return is_new;
}

void *table_get(const Table *table, const char *name) {
    return table_find(table, name, strlen(name));
}

void table_set(Arena *arena, Table *table, const char *name, const void *value) {
    *table_slot(arena, table, name, strlen(name)) = (void *)value;
}

bool table_add_name(Arena *arena, Table *table, const char *name) {
    return table_add(arena, table, name, strlen(name));
}

const char *table_keep(Arena *arena, Table *table, const char *string) {
    const char *kept = string ? table_get(table, string) : NULL;
    if (string && !kept) {
        kept = arena_strdup(arena, string);
        table_set(arena, table, kept, kept);
    }
    return kept;
}
