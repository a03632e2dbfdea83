// What makes a query or a row in one run the same as one in another.
#pragma once

#include "results/model/result.h"

// These two leave out what differs between two builds: the paths of binaries, the offsets of
// frames that have no names, and the suffixes of the compiler's clones. A query also loses `every`.
const char *query_identity(Arena *arena, const char *query);
Value portable_key(Arena *arena, const Value *key);
// Whether the rows of two results can be added up. One that has none fits any.
bool results_are_alike(const Result *left, const Result *right);
