// Memory that is not ours: a process's, or a file's as it was linked. All of it is untrusted.
#pragma once

#include "base/arena.h"
#include "runtime/stacks/languages/layout.h"

// Fills all of `bytes`, or is false.
typedef bool MemoryReader(void *source, uint64_t address, void *bytes, size_t size);

enum { MEMORY_LINE_BYTES = 512, MEMORY_LINES = 32 };

// It caches what it has read, so keep one only for a moment.
typedef struct {
    MemoryReader *read;
    void *source;
    const FrameNote *note;         // whose excerpts come first; may be null
    bool has_failed;               // some read since this was last cleared
    uint64_t cached[MEMORY_LINES]; // 1 + the number of each line, or 0
    uint8_t lines[MEMORY_LINES][MEMORY_LINE_BYTES];
} Memory;

void memory_open(Memory *memory, MemoryReader *read, void *source);
// The process is neither stopped nor woken.
void memory_open_process(Memory *memory, int pid);
// What is read next is read afresh.
void memory_forget(Memory *memory);

// These give zeros where they fail.
bool memory_read(Memory *memory, uint64_t address, void *bytes, size_t size);
uint64_t memory_number(Memory *memory, uint64_t address, size_t size);
uint64_t memory_word(Memory *memory, uint64_t address);
// A copy with a NUL after it. Null if it cannot be read, or is longer than `limit`.
char *memory_bytes(Memory *memory, Arena *arena, uint64_t address, uint64_t size, size_t limit);
