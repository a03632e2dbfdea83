// The files that processes have mapped, kept within reach after the process, its mount namespace
// or the file's name has gone. Nothing is read until it is asked for.
#pragma once

#include "host/elf/elf_file.h"
#include "host/proc/processes.h"

typedef struct MappedFiles MappedFiles;
typedef struct MappedFile MappedFile; // counts its references

// The tasks in whose roots to look for a file. Either may have gone, or be 0.
typedef struct {
    int thread, parent;
} MapperIds;

MappedFiles *mapped_files_open(void);
// Every reference must have been released.
void mapped_files_close(MappedFiles *files);
// Lets go of deleted files that keep too much of a disk from being freed.
void mapped_files_trim(MappedFiles *files);

// A reference to the file that was mapped at `date` (CLOCK_REALTIME), whether or not it can be
// reached; null for anonymous memory.
MappedFile *mapped_files_get(MappedFiles *files, const Region *region, MapperIds mapper,
                             int64_t date);
// A reference to a folder as a process sees it, or null.
MappedFile *mapped_files_get_folder(MappedFiles *files, int thread, const char *path);
// Both take null.
MappedFile *mapped_file_retain(MappedFile *file);
void mapped_file_release(MappedFile *file);

// Never used again, so that it can key a cache that outlives the file.
uint64_t mapped_file_id(const MappedFile *file);
const char *mapped_file_path(const MappedFile *file);
// One file may go by several names. Takes null.
bool mapped_file_same(const MappedFile *left, const MappedFile *right);

// False unless the file is ELF, and still holds what was mapped.
bool mapped_file_open_elf(MappedFile *file, ElfFile *elf);
// The `root` of foreign_files.h for the mount namespace where the file was found. It is good until
// another file is reached.
const char *mapped_file_root(const MappedFile *file, Arena *arena);
// Looks in the mount namespace where the file was found, and asks no server.
bool mapped_file_open_debug(const MappedFile *file, const ElfFile *elf, ElfFile *debug);
// Whether there is anything at a path, in the mount namespace where the file was found.
bool mapped_file_root_has(const MappedFile *file, const char *path);
// A regular file directly inside a folder, and not a link to one; or -1.
int mapped_folder_open_file(MappedFile *folder, const char *name);
