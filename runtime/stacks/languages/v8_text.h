// V8's strings, and the lines of its scripts.
#pragma once

#include "runtime/stacks/languages/language.h"

// The type of an object, which is not a string's if it cannot be read.
uint64_t v8_type_of(Naming *naming, uint64_t object);
// As UTF-8. Null unless it is a string that could be a name.
char *v8_string(Naming *naming, uint64_t string);
// The line of an offset in a Script's source, or 0. Each source is read only once.
uint32_t v8_line(Naming *naming, uint64_t script, uint32_t offset);
