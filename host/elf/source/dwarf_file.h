// The sections of one file of DWARF, and its units as libdw reads them.
//
// libdw is shown one unit at a time. It would otherwise keep a record of each unit that comes
// before the one wanted, and open other files by whatever paths this one gives.
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/file_version.h"
#include "host/elf/source/paged_section.h"
#include "host/elf/source/spans.h"

typedef enum {
    DEBUG_INFO,
    DEBUG_ABBREV,
    DEBUG_STR,
    DEBUG_STR_OFFSETS,
    DEBUG_LINE,
    DEBUG_LINE_STR,
    DEBUG_ADDR,
    DEBUG_RANGES,
    DEBUG_RNGLISTS,
    DEBUG_ARANGES,
    DEBUG_CU_INDEX,
    DEBUG_SECTIONS
} DebugSection;

typedef struct {
    ByteCursor of[DEBUG_SECTIONS]; // empty where there is none
} DebugSections;

// A zeroed one is closed, and has no sections. An open one must not move.
typedef struct {
    Arena arena;
    ElfFile elf;
    FileVersion version;
    DebugSections sections;
    SectionReader readers[DEBUG_SECTIONS];
    VEC(uint64_t) unit_ends; // of the first so many
} DwarfFile;

// Owns `elf` from now on. `suffix` ends the sections' names: "" or ".dwo".
void dwarf_file_adopt(DwarfFile *file, ElfFile *elf, const char *suffix, Effort *effort);
void dwarf_file_close(DwarfFile *file);
size_t dwarf_file_memory(const DwarfFile *file);
// The size that its compressed sections inflate to.
uint64_t dwarf_file_compressed_size(const DwarfFile *file);
bool dwarf_file_has_changed(const DwarfFile *file);
// The start of the unit that holds an offset in .debug_info.
bool dwarf_file_find_unit(DwarfFile *file, uint64_t offset, uint64_t *start);

typedef struct {
    uint64_t start, first_entry, end; // in .debug_info
    uint64_t abbreviations;           // in .debug_abbrev
    uint64_t split_id;
    uint16_t version;
    uint8_t type, offset_size, address_size; // the type is DW_UT_compile before DWARF 5
} UnitHeader;

bool unit_header_read(const DebugSections *sections, uint64_t start, UnitHeader *header);

typedef struct {
    UnitHeader header;
    Dwarf *dwarf; // its offsets are from the unit's start
    Dwarf_Die root;
    const uint8_t *end;
    uint64_t base_address; // of a split unit, which has it from its skeleton
} OpenUnit;

// It lasts as long as the arena.
bool unit_open(Arena *arena, const DebugSections *sections, uint64_t start, OpenUnit *unit);
// Of the entry itself, and never of one that it refers to.
uint64_t entry_number(Dwarf_Die *entry, unsigned attribute, uint64_t otherwise);
// The offset that an attribute holds, as it stands.
uint64_t unit_raw_offset(const OpenUnit *unit, const Dwarf_Attribute *attribute);
// Null when absent. `shared` has the strings that dwz moved out.
const char *unit_string(const OpenUnit *unit, const DebugSections *shared, Dwarf_Die *entry,
                        unsigned attribute);
// Adds the entry's code, and says whether it had any.
bool unit_add_spans(const OpenUnit *unit, Dwarf_Die *entry, uint64_t where,
                    const SpanLimits *limits, CodeSpans *spans);
