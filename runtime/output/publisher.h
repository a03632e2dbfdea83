// Where a command's results go: to its output in one format, and to the file of --save.
#pragma once

#include "base/diagnostic.h"
#include "results/formats/output.h"
#include "runtime/output/output_file.h"
#include "runtime/output/sink.h"

typedef struct {
    const OutputFormat *format; // null prints no results
    const char *path;           // null for standard output
    const char *save_path;      // may be null
    Strings inputs; // files that the command reads, and so must not write; "-" is standard input
    bool is_replay; // what blocks printed comes from a file, and may not work the terminal
    bool is_verbose;
    RunSettings settings; // for the entry that opens a run
} OutputOptions;

typedef struct {
    OutputOptions options;
    Diagnostics *diagnostics;
    OutputFile file, saved_file;
    Sink sink, saved;
    bool has_output;      // the format has added something
    bool has_failed_save; // and that has been reported
    uint64_t only_saved;  // events that were dropped from the output, but are in the saved run
    uint64_t stalled;     // how long it has waited since the reader last took anything
    Page page, error_page, saved_page;
    Arena scratch;
    bool replaces_file, is_file_stale; // see OutputFormat.snapshot
} Publisher;

// A command that fails before it has written anything leaves the files as they were. The publisher
// must not move.
bool publisher_open(Publisher *publisher, const OutputOptions *options, Diagnostics *diagnostics);
bool publisher_takes_packed_rows(const Publisher *publisher);
// Never waits for a reader. What the format has no place for goes to standard error, as text.
void publish(Publisher *publisher, Entry entry);
// The entry that opens a run: this host, this moment and what is being run.
void publish_start(Publisher *publisher, const char *program);
// The same. With `is_of_blocks` it has no query, so its JSON has no such line unless it is saved.
void publish_program_start(Publisher *publisher, const char *program, bool is_of_blocks);
// Replaces the file of a format that shows the present state, if that has changed. Pushing,
// flushing and closing do so too. `so_far` may be null.
void publisher_refresh(Publisher *publisher, const Losses *so_far);
// Writes what can be written at once.
void publisher_push(Publisher *publisher);
// The same, for the file of --save alone.
void publisher_push_saved(Publisher *publisher);
// Drops the events that still wait for the output's reader, and returns how many.
size_t publisher_drop_backlog(Publisher *publisher);
// Waits for the reader for at most `*time_left`, from which the wait is taken. True if it has all.
bool publisher_flush_within(Publisher *publisher, uint64_t *time_left);
// Writes everything, for as long as that takes. After a signal to stop, a reader who takes nothing
// for most of a second gets no more, which is reported as an error.
void publisher_flush(Publisher *publisher);
// Reports what could not be written. Whatever has not been flushed is dropped.
void publisher_close(Publisher *publisher);
// Publishes the end of the run, flushes and closes.
void publisher_finish(Publisher *publisher, RunEnd end);
