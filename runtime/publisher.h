// Where a command's results go: to its output in one format, to the file of --save, and to a
// listener in the same process.
#pragma once

#include "base/diagnostic.h"
#include "runtime/output/output.h"
#include "runtime/sink.h"

// The entry lasts only as long as the call.
typedef void Listener(void *context, const Entry *entry);

typedef struct {
    const OutputFormat *format; // null prints no results
    const char *path;           // null for standard output
    const char *save_path;      // may be null
    Listener *listener;         // may be null
    void *context;
} OutputOptions;

typedef struct {
    OutputOptions options;
    Diagnostics *diagnostics;
    Sink sink, saved;
    Page page, error_page, saved_page;
    Arena scratch;
} Publisher;

// Opens the files, so it comes after all else that can fail. The publisher must then not move.
bool publisher_open(Publisher *publisher, const OutputOptions *options, Diagnostics *diagnostics);
// Never waits for a reader. What the format has no place for goes to standard error, as text.
void publish(Publisher *publisher, Entry entry);
// The entry that opens a run: this host, this moment and what is being run.
void publish_start(Publisher *publisher, const char *program);
// Writes what can be written at once.
void publisher_push(Publisher *publisher);
// Writes everything, for as long as that takes.
void publisher_flush(Publisher *publisher);
// Reports what could not be written. Whatever has not been flushed is dropped.
void publisher_close(Publisher *publisher);
