// The files that make up a program as it runs, and what they offer one another.
#pragma once

#include "host/elf/binary.h"

typedef struct {
    Binary *program; // null if it cannot be read, or is for another processor
    VEC(Binary *) libraries;
} LoadedFiles;

LoadedFiles loaded_files_of_process(Binaries *binaries, int pid);
// What the dynamic linker will load before the program starts; for a script, its interpreter's.
// `preloads` is a list as in LD_PRELOAD, or null.
LoadedFiles loaded_files_of_command(Binaries *binaries, const char *path, const char *preloads);

// A function that other files can call.
bool binary_export(Binary *binary, const char *name, BinarySymbol *found);
// The stub through which the file calls another's function, or 0.
uint64_t binary_import_stub(Binary *binary, const char *name);
bool binary_can_unwind(Binary *binary, uint64_t address);
// For a file that is known to keep no data among its instructions. Its functions can then be
// followed past their calls, even with no symbols or unwind rules. It must come before any probe.
void binary_trust_code(Binary *binary);
