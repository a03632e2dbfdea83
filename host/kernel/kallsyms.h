// The running kernel's symbols. Read on first use.
#pragma once

#include "host/kernel/tracefs.h"

typedef struct Kallsyms Kallsyms;

Kallsyms *kallsyms_open(Arena *arena);
// The same from a copy of /proc/kallsyms.
Kallsyms *kallsyms_open_file(Arena *arena, const char *path);
// 0 when there is no such symbol, or when addresses are hidden.
uint64_t kallsyms_address(Kallsyms *symbols, const char *name);
// Text symbols, each name once. Both patterns may hold wildcards; `module` is null for anywhere.
KernelFunctions kallsyms_functions(Kallsyms *symbols, const char *module, const char *name);

typedef struct {
    const char *name, *module;
    uint64_t offset;
} KernelSymbol;

bool kallsyms_lookup(Kallsyms *symbols, uint64_t address, KernelSymbol *found);
// Whether a look-up has failed because the kernel gave every address as 0.
bool kallsyms_were_hidden(const Kallsyms *symbols);

typedef VEC(uint64_t) KernelAddresses;

// The functions of a name that several symbols share, which only their addresses tell apart. None
// for any other name, or where addresses are hidden. `module` is a pattern, or null.
KernelAddresses kallsyms_namesakes(Kallsyms *symbols, const char *module, const char *name);
