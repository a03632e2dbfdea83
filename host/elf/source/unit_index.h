// Which unit of a file's DWARF describes an address.
#pragma once

#include "base/table.h"
#include "host/elf/source/dwarf_file.h"

// A zeroed one has read nothing yet.
typedef struct {
    CodeSpans spans; // each leads to a unit's start
    Table listed;    // the starts of the units that .debug_aranges has
    bool has_read_list, has_asked_units;
} UnitIndex;

// Null when none does.
const CodeSpan *unit_index_find(UnitIndex *index, const SpanLimits *limits,
                                const DebugSections *sections, uint64_t address);
