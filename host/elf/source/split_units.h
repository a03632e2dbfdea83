// Split DWARF: the program has a skeleton of each unit, and the rest is in a .dwo file of the
// unit's own, or in a .dwp package beside the program.
#pragma once

#include "host/elf/source/dwarf_file.h"

// A zeroed one has nothing open.
typedef struct {
    bool has_looked_for_package;
    DwarfFile package;
    DwarfFile last; // the .dwo file that was last used
} SplitFiles;

void split_files_close(SplitFiles *files);

typedef struct {
    const char *root, *program; // the program's path may be null
    const DebugSections *sections, *shared;
    Effort *effort;
} SplitSearch;

// False if the unit is no skeleton, or its other half is not found. One from another build is never
// taken. `split` lasts as long as the arena, which must be freed before the next call.
bool split_unit_open(Arena *arena, SplitFiles *files, const SplitSearch *search, OpenUnit *skeleton,
                     OpenUnit *split);
