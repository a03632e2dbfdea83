// The strings of a JSON text that cannot be trusted, without building its tree.
#pragma once

#include "base/text.h"

typedef struct {
    const char *place; // the keys that lead to it, as in "/linux/cgroupsPath"; an array adds none
    const char *value;
    size_t item; // of an array at the top, which object it is in
} JsonString;

typedef VEC(JsonString) JsonStrings;

// Those that are at most two objects deep, in order. None if the text is not whole.
JsonStrings json_strings(Arena *arena, const char *text);
// The first at a place, or null.
const char *json_string_at(const JsonStrings *strings, const char *place);
