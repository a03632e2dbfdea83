// The stubs through which one file calls another's functions. They have no symbols of their own.
#pragma once

#include <libelf.h>

#include "runtime/stacks/symbols/name_index.h"

#define PLT_SUFFIX "@plt"

// Adds each as "malloc@plt", with the name in `arena`.
void plt_add_stubs(Arena *arena, Elf *elf, NameIndex *names);
