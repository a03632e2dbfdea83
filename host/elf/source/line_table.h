// One unit's table of source lines.
#pragma once

#include "host/elf/source/dwarf_file.h"

typedef struct LineTable LineTable;

// Null if there is none at that offset. It lasts as long as `arena` and the sections.
// `folder` is where the compiler ran, or null.
LineTable *line_table_read(Arena *arena, const SpanLimits *limits, const DebugSections *sections,
                           uint64_t offset, const char *folder);

typedef struct {
    uint32_t file, line; // the line is 0 when it is not known
} FileAndLine;

FileAndLine line_table_find(const LineTable *table, uint64_t address);
// With no "." in it, and ".." only at its start. Null for a number that the table lacks.
const char *line_table_path(LineTable *table, uint32_t number);
