// What a number measures.
#pragma once

#include "base/arena.h"

// Powers of each base unit: `sum(bytes) / sum(latency)` is {.bytes = 1, .nanoseconds = -1}.
typedef struct {
    int8_t nanoseconds, bytes;
    int8_t seconds; // only from rate(), as -1
    bool is_share;  // a fraction of 1
} Unit;

#define UNIT_NONE ((Unit){0})
#define UNIT_DURATION ((Unit){.nanoseconds = 1})
#define UNIT_SIZE ((Unit){.bytes = 1})
#define UNIT_SHARE ((Unit){.is_share = true})
#define UNIT_RATE ((Unit){.seconds = -1})
#define UNIT_THROUGHPUT ((Unit){.bytes = 1, .seconds = -1})

bool unit_equal(Unit left, Unit right);
bool unit_is_none(Unit unit);
Unit unit_multiply(Unit left, Unit right);
Unit unit_divide(Unit left, Unit right);
// As JSON names it: "ns", "bytes", "share", "1/s", "bytes/s", "ns/s", "bytes/ns"; "" for none.
const char *unit_symbol(Arena *arena, Unit unit);
// The reverse. False for a symbol that it would not give.
bool unit_parse(const char *symbol, Unit *unit);

// A suffix of a literal, such as `ms` or `KiB`.
typedef struct {
    const char *text;
    Unit unit;
    uint64_t scale;
} UnitSuffix;

const UnitSuffix *unit_suffix_find(const char *text);
// The known suffix that was probably meant by `MS`, `K` or `sec`, or null.
const char *unit_suffix_suggest(const char *text);
// What a bare number most likely lacks: "ms", "B" or "%". Null for any other unit.
const char *unit_usual_suffix(Unit unit);
