// Where a Go program keeps the tables by which its runtime reads its own stacks. Stripping leaves
// them, and the runtime's `moduledata` leads to them however the program was linked.
#pragma once

#include "host/elf/debug_file.h"

// Some bytes of the file.
typedef struct {
    uint64_t offset, size;
} FilePart;

typedef struct {
    bool is_before_1_20; // and no older than 1.18
    uint64_t function_count;
    uint64_t text;       // the address, as linked, from which functions' entries are counted
    FilePart code;       // from there to the end of the last function
    FilePart index;      // of functions, by entry
    FilePart functions;  // their records
    FilePart runs;       // of values by instruction: frame sizes, lines and so on
    FilePart names;      // of functions
    FilePart paths;      // of source files
    FilePart unit_paths; // offsets among those, for each compilation unit
    FilePart extras;     // which hold the trees of inlined calls; empty if they were not found
} GoModule;

// False unless the file has Go code, in a format that is known here.
bool go_module_find(const ElfFile *file, GoModule *module);
