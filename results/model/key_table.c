#include "results/model/key_table.h"

static Value string_in(const Text *buffer) {
    return (Value){VALUE_STRING, .string = {buffer->bytes, buffer->length}};
}

// What reads as a string becomes one, in `buffer`.
static Value as_read(const KeyTable *table, const Value *value, Text *buffer) {
    if (value->kind != VALUE_ADDRESS && value->kind != VALUE_BUFFER &&
        (value->kind != VALUE_STACK || !table->has_block_stacks))
        return *value;
    text_add_value(buffer, value);
    return string_in(buffer);
}

static bool has_parts(const Value *value) {
    return value->kind == VALUE_STACK || value_is_list(value);
}

static size_t part_count(const Value *value) {
    return value->kind == VALUE_STACK ? value->stack.count + value->stack.is_truncated
                                      : value->list.count;
}

// A stack's parts run from its outermost frame. The part may be in `buffer`.
static Value part_at(const Value *value, size_t index, Text *buffer) {
    if (value->kind != VALUE_STACK)
        return value->list.items[index];
    if (value->stack.is_truncated && !index)
        return string_value(TRUNCATED_FRAME);
    const Frame *frame = &value->stack.frames[part_count(value) - 1 - index];
    if (frame->function)
        return string_value(frame->function);
    buffer->length = 0;
    text_add_frame_name(buffer, frame);
    return string_in(buffer);
}

static const char *part_name(const Value *value, size_t index) {
    return value->kind == VALUE_RECORD ? value->list.names[index] : "";
}

static uint64_t hash_of(const KeyTable *table, const Value *key) {
    Text buffer = {0};
    Value value = as_read(table, key, &buffer);
    uint64_t hash = 0;
    if (value.kind == VALUE_STRING) {
        hash = hash_bytes(value.string.bytes, value.string.length);
    } else if (value.kind == VALUE_INTEGER || value.kind == VALUE_BOOL) {
        hash = hash_bytes(&value.integer, sizeof value.integer);
    } else if (value.kind == VALUE_REAL) {
        hash = hash_bytes(&(double){(double)value.real}, sizeof(double));
    }
    for (size_t i = 0; has_parts(&value) && i < part_count(&value); i++) {
        Value part = part_at(&value, i, &buffer);
        const uint64_t both[] = {hash, hash_of(table, &part)};
        hash = hash_bytes(both, sizeof both);
    }
    text_free(&buffer);
    return hash;
}

static bool are_same(const KeyTable *table, const Value *left_key, const Value *right_key) {
    Text left_buffer = {0}, right_buffer = {0};
    Value left = as_read(table, left_key, &left_buffer);
    Value right = as_read(table, right_key, &right_buffer);
    bool are_lists = has_parts(&left) && has_parts(&right);
    bool is_same =
        are_lists ? part_count(&left) == part_count(&right) : !value_compare(&left, &right);
    for (size_t i = 0; are_lists && is_same && i < part_count(&left); i++) {
        Value own = part_at(&left, i, &left_buffer), other = part_at(&right, i, &right_buffer);
        is_same = equal(part_name(&left, i), part_name(&right, i)) && are_same(table, &own, &other);
    }
    text_free(&left_buffer);
    text_free(&right_buffer);
    return is_same;
}

static KeyEntry *find_entry(const KeyTable *table, const Value *key, uint64_t hash) {
    KeyEntry *entry = table_find(&table->by_hash, &hash, sizeof hash);
    while (entry && !are_same(table, entry->key, key))
        entry = entry->next;
    return entry;
}

void *key_table_find(const KeyTable *table, const Value *key) {
    const KeyEntry *entry = find_entry(table, key, hash_of(table, key));
    return entry ? entry->value : NULL;
}

KeyEntry *key_table_entry(Arena *arena, KeyTable *table, const Value *key) {
    uint64_t hash = hash_of(table, key);
    KeyEntry *entry = find_entry(table, key, hash);
    if (entry)
        return entry;
    entry = arena_make(arena, KeyEntry, key, .hash = hash);
    void **first = table_slot(arena, &table->by_hash, &entry->hash, sizeof entry->hash);
    entry->next = *first;
    *first = entry;
    return entry;
}
