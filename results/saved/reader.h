// Reads saved runs back into entries, a line at a time. It needs no privilege and no BPF.
#pragma once

#include "results/model/entry.h"

// Set the first three; the rest start zeroed. One reader may read many files.
//
// Each run reaches the listener as a start, its entries and an end, even if it was cut short. An
// entry lasts only as long as the call, but for what a plan would own: the texts, names, columns
// and scales of a query or map, which are kept once in the arena of `diagnostics`.
typedef struct {
    Listener *listener;
    void *context;
    Diagnostics *diagnostics;
    bool hides_warnings; // for a file that has been read before
    Table layouts, traces;
    size_t spare_ids, run_count;
    // Of the open run, for lines that leave these out.
    uint64_t run_start, last_check_row;
    const char *last_check;
    unsigned finding_count;
    uint64_t event_total;
} SavedReader;

// These return false after reporting an error, as the listener may too. What came before the fault
// has been delivered. `name` is for messages.
bool saved_read_memory(SavedReader *reader, const char *name, Bytes bytes);
// Reads no more than `*size` bytes, and leaves there how many it read.
bool saved_read_fd(SavedReader *reader, const char *name, int fd, uint64_t *size);
// "-" is standard input.
bool saved_read_file(SavedReader *reader, const char *path);

// A file that is to be read twice. What cannot be, such as a pipe, is copied to a temporary one.
typedef struct {
    const char *path;
    FILE *copy;    // closed with the arena of the diagnostics
    uint64_t size; // so that a file that is still growing gives the same both times
} SavedFile;

bool saved_read_first(SavedReader *reader, const char *path, SavedFile *file);
bool saved_read_again(SavedReader *reader, const SavedFile *file);

// As messages call it.
const char *saved_name(const char *path);
// The operands, with each folder replaced by the JSON files in it.
Strings saved_paths(const Strings *operands, Diagnostics *diagnostics);
