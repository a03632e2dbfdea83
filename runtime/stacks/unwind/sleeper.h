// The stack of a thread that is blocked, read where it lies. The thread is never stopped or woken.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// One word of the frames from `stack_pointer` outwards.
bool sleeper_read(int tid, uint64_t stack_pointer, uint64_t address, uint64_t *word);
// Whether it has stayed off every CPU since it had been switched out so many times. If so, all that
// was read since then is of one moment.
bool sleeper_is_unmoved(int tid, uint64_t switches);
