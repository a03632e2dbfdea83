// Ranges of code, each with a number that says where more is known of it.
#pragma once

#include "base/vec.h"
#include "host/elf/source/effort.h"

typedef struct {
    uint64_t start, end, where;
} CodeSpan;

typedef VEC(CodeSpan) CodeSpans;

// What is adding spans.
typedef struct {
    Arena *arena;
    Effort *effort;
    // A linker leaves the debug information of the code that it discards, at addresses from 0 on.
    uint64_t code_start;
} SpanLimits;

// Ignores an empty one, and one of discarded code. False once `effort` has stopped.
bool spans_add(const SpanLimits *limits, CodeSpans *spans, CodeSpan span);
// Call it before finding. Of those that are the same range, it keeps the one with the least
// `where`.
void spans_sort(CodeSpans *spans);
// The innermost that holds the address, or null.
const CodeSpan *spans_find(const CodeSpans *spans, uint64_t address);
