// Turns the maps of blocks that count or measure into the results of queries, one for each map and
// run, and hands everything else on.
#pragma once

#include "results/model/entry.h"
#include "results/model/totals.h"

// Set the first three.
typedef struct {
    Listener *listener;
    void *context;
    Arena *lasting;
    Arena arena;
    VEC(struct HeldMap *) maps;
    uint64_t start;
} MapConverter;

Listener map_converter_add;
