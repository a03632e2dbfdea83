// Tracepoints and traceable functions. Where tracefs is not mounted this uses a mount that is
// attached nowhere and goes with the process.
#pragma once

#include "host/kernel/btf.h"

typedef struct Tracefs Tracefs;

// Reads nothing yet.
Tracefs *tracefs_open(Arena *arena);
void tracefs_close(Tracefs *tracefs);
// Null when tracefs can be read; otherwise why not.
const char *tracefs_problem(Tracefs *tracefs);
// A descriptor of its root, or -1.
int tracefs_open_for_writing(void);

typedef struct {
    const char *category, *name;
} TracepointName;

typedef VEC(TracepointName) TracepointNames;

// Sorted. Both patterns may hold wildcards.
TracepointNames tracefs_tracepoints(Tracefs *tracefs, const char *category, const char *name);

typedef struct {
    const char *name;
    const char *declaration; // as the format has it: "const char * filename"
    // The declared type. For a system call it may be narrower than `size`, which is the slot's.
    const CType *type;
    uint32_t offset, size;
    // __data_loc and __rel_loc: a 32-bit word, with the length of the data in its high half and the
    // offset in its low half, from the record's start or from the word's end. `type` is then an
    // array with no count.
    bool is_dynamic, is_relative;
} TracepointField;

typedef struct {
    uint64_t id;
    VEC(TracepointField) fields; // the common_ ones too
} TracepointFormat;

// Null when it cannot be read. Cached. `types` may be null, and then only C's own types are known.
const TracepointFormat *tracefs_format(Tracefs *tracefs, KernelTypes *types, TracepointName name);

// The whole file, with how the kernel prints the event; or null.
const char *tracefs_format_text(Tracefs *tracefs, TracepointName name);

typedef struct {
    const char *name;
    const char *module; // null for vmlinux
} KernelFunction;

typedef VEC(KernelFunction) KernelFunctions;

// Each name once. Both patterns may hold wildcards; `module` is null for anywhere, or "vmlinux".
KernelFunctions kernel_functions_matching(Arena *arena, KernelFunctions all, const char *module,
                                          const char *name);

// The functions that a kprobe can attach to, each name once. False when the kernel does not say.
bool tracefs_functions(Tracefs *tracefs, const char *module, const char *name,
                       KernelFunctions *found);
