// Whether fentry and fexit can stand in for a tracepoint here.
#pragma once

#include "base/arena.h"

// A probe that is preempted makes the kernel skip its other runs on that CPU. True unless the
// kernel says that it never preempts itself.
bool kernel_may_preempt(Arena *arena);
// Tries it on the function with this id in the kernel's BTF, with a program that does nothing.
bool kernel_attaches_fexit(uint32_t btf_id);
