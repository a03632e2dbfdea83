// A section that seems to be in memory whole, though only the pieces last touched are.
//
// libdw wants each section as one array, and would read or inflate gigabytes to look up one
// address. Mapping the file is no answer: it does not inflate, and the file's owner can truncate
// it.
#pragma once

#include "host/elf/source/cursor.h"
#include "host/elf/source/section_reader.h"

// Empty if the addresses cannot be had. They last as long as the arena, and some zeros follow them.
// What cannot be read is zeros too, and stops `effort`.
ByteCursor paged_section_map(Arena *arena, SectionReader *reader, Effort *effort);

// The bytes may be touched only between these two, by one thread, and never by a system call.
void paged_sections_begin(void);
void paged_sections_end(void);
