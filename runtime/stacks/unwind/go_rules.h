// Rules for Go code, which has no .eh_frame. Go's table gives the size of the frame at each
// instruction; the runtime's few functions that switch stacks are known by name.
#pragma once

#include "host/elf/go_table.h"
#include "runtime/stacks/unwind/rule.h"

// False outside Go's functions. Sets `*end` to the first address for which the rule may not hold.
bool go_find_rule(GoTable *table, uint64_t address, uint64_t *end, UnwindRule *rule);
