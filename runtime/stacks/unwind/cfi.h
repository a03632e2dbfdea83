// A file's .eh_frame, and Go's table of functions, boiled down to Rules.
#pragma once

#include "host/elf/elf_file.h"
#include "runtime/stacks/unwind/rule.h"

typedef struct Cfi Cfi;

// Takes over the open file.
Cfi *cfi_open(ElfFile file);
size_t cfi_memory(const Cfi *cfi);
// Takes null.
void cfi_close(Cfi *cfi);

// Writes the rules for one chunk of the file, the first of which starts at 0, and returns how many.
uint32_t cfi_read_chunk(Cfi *cfi, uint64_t chunk, UnwindRule rules[static CHUNK_BYTES]);

// Runs `work` with malloc() failing once the process has grown by `room`. Returns the room left.
typedef size_t MemoryLimit(size_t room, void (*work)(void *), void *context);
// libdw can be bounded only by a limit on the whole process, which is its owner's to set. Call this
// before any chunk is read.
void cfi_use_memory_limit(MemoryLimit *limit);
