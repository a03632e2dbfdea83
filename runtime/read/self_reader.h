// Every thread's `self.` variables, which no system call can list.
#pragma once

#include "runtime/load/maps.h"

// A zeroed one is ready. Its program is loaded at the first visit, which a short run never makes.
typedef struct {
    int link; // 0 until then, and negative if the kernel refused
} SelfReader;

// Is given whole 64-bit words, of any number of threads at a time.
typedef void SelfVisitor(void *context, const void *words, size_t size);

// False if there may be threads that it did not see, besides the idle tasks.
bool self_reader_visit(SelfReader *reader, const Map *selves, uint32_t task_iterator,
                       SelfVisitor *visit, void *context);
void self_reader_close(SelfReader *reader);
