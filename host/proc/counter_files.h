// Where counters are read: this machine's /proc and /sys. The tests' own programs read saved
// samples instead.
#pragma once

#include "base/table.h"
#include "base/text.h"

// A zeroed one reads this machine.
typedef struct {
    const char *saved; // the folder of samples, or null
    unsigned sample;
    Text path, contents;
    // Opening a file costs more than reading it, so a reader that comes back may keep them open.
    bool keeps_open;
    Arena arena;
    Table open_files;
} CounterFiles;

CounterFiles counter_files_open(void);
void counter_files_close(CounterFiles *files);
// Closes the files that were kept open, of which some will not be read again.
void counter_files_release(CounterFiles *files);
// Moves on to the next saved sample. False when there is none.
bool counter_files_advance(CounterFiles *files);
// The moment of a sample taken now, in nanoseconds since boot.
uint64_t counter_files_time(CounterFiles *files);

// The text of the file at an absolute path, or null. It lasts until the next read.
const char *counter_file(CounterFiles *files, const char *format, ...) PRINTF_LIKE(2);
// The same, with a system call less, for one that the kernel writes whole in one read.
const char *counter_short_file(CounterFiles *files, const char *format, ...) PRINTF_LIKE(2);
// A descriptor that the caller closes, or -1.
int counter_folder(CounterFiles *files, const char *format, ...) PRINTF_LIKE(2);
