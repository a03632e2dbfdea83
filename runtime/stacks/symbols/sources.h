// Finds mapped files' DWARF, and keeps the few that are in use open, within bounds of memory and
// time.
#pragma once

#include "host/elf/source_place.h"
#include "runtime/stacks/symbols/downloads.h"
#include "runtime/stacks/symbols/mapped_file.h"

typedef struct Sources Sources;
typedef struct FileSource FileSource; // one file's

Sources *sources_open(Downloads *downloads);
// Every FileSource must have been freed.
void sources_close(Sources *sources);
// Closes the files that have long been idle, which would keep their file systems from unmounting.
void sources_tidy(Sources *sources);
// From then on, no new file has DWARF.
void sources_turn_off(Sources *sources);
// One for each file that was not worth reading on, with the reason.
Strings sources_notes(const Sources *sources);

// Reads nothing yet. Servers are asked for its debug file only if it `may_download`.
FileSource *file_source_new(Sources *sources, bool may_download);
// Takes null.
void file_source_free(FileSource *source);
// `file` is the same each time. The strings last as long as `source`.
SourcePlaces file_source_find(FileSource *source, MappedFile *file, uint64_t as_linked,
                              Arena *arena);
bool file_source_awaits_download(const FileSource *source);
size_t file_source_memory(const FileSource *source);
