// A Go program's table of functions (its pclntab): their names, lines, inlined calls and frame
// sizes. It can take tens of megabytes, so only the parts that are asked for are read.
#pragma once

#include "host/elf/debug_file.h"
#include "host/elf/source_place.h"

typedef struct GoTable GoTable;

// Null unless the file has one, from Go 1.18 or later. It keeps a descriptor of its own, and reads
// nothing more once the file has been written to.
GoTable *go_table_open(const ElfFile *file);
// Takes null.
void go_table_close(GoTable *table);
size_t go_table_memory(const GoTable *table);

typedef struct {
    size_t index;
    uint64_t entry, end;  // as linked. Padding may come before the end
    uint32_t name;        // for go_name()
    uint32_t frame_sizes; // for go_run_begin(): how far it has moved the stack pointer
    bool is_assembly;
    bool is_outermost;     // a stack starts with it
    bool switches_stack;   // or moves the stack pointer by more than `frame_sizes` can say
    bool has_argument_map; // which says where the pointers are among its arguments on the stack
    // The rest is the table's own.
    uint8_t role;
    uint32_t paths, lines, unit, inlined_indexes, inlined_tree;
} GoFunction;

// Functions are in order of address. Both are false for C code that Go's linker has listed.
size_t go_function_count(const GoTable *table);
bool go_function(GoTable *table, size_t index, GoFunction *function);
bool go_function_at(GoTable *table, uint64_t address, GoFunction *function);
// Without the padding.
uint64_t go_function_size(GoTable *table, const GoFunction *function);
// The compiler made it, only to call another.
bool go_function_is_wrapper(GoTable *table, const GoFunction *function);
bool go_read_code(GoTable *table, uint64_t address, uint8_t *bytes, size_t size);

// As the linker spells it, or "". It lasts until the next call.
const char *go_name(GoTable *table, uint32_t name);
// As Go's own stacks spell it, with `[...]` for type arguments; or null. It lasts until the close.
const char *go_shown_name(GoTable *table, uint32_t name);

// Instructions that have the same value.
typedef struct {
    uint64_t start, end;
    int32_t value;
    uint64_t position, first, limit; // the table's own
} GoRun;

// Gives what stands before the first run.
GoRun go_run_begin(const GoFunction *function, uint32_t values);
bool go_run_next(GoTable *table, GoRun *run);
// Goes on to the one that holds the address.
bool go_run_seek(GoTable *table, GoRun *run, uint64_t address);

// Empty outside Go's functions. The strings last until the close.
SourcePlaces go_source(GoTable *table, uint64_t address, Arena *arena);

typedef struct {
    uint32_t name;    // of the function that was inlined
    uint64_t address; // of an instruction that has the call's line
} GoInlinedCall;

typedef VEC(GoInlinedCall) GoInlinedCalls;

void go_add_inlined_calls(GoTable *table, const GoFunction *function, Arena *arena,
                          GoInlinedCalls *calls);
