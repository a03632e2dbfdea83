// Rows that stay in a compact form, each until it is needed. A Row takes twenty times the memory of
// a small key and its count.
#pragma once

#include "results/model/row.h"

// Their keys hold no stack and no fraction.
typedef struct {
    void **items;
    size_t count;
    // The same item must always give the same row.
    Row (*unpack)(const void *context, Arena *arena, const void *item);
    const void *context;
} PackedRows;

// As value_compare() orders them.
void packed_rows_sort(PackedRows *rows, RowOrder order);
// Of those whose keys are the same, one stays, and `merge` adds each of the others to it.
void packed_rows_merge_alike(PackedRows *rows,
                             void (*merge)(const void *context, void *into, const void *from));
