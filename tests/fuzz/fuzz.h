// The readers of untrusted input, each behind one entry point that libFuzzer and replay.c share.
#pragma once

#include "base/direction.h"
#include "base/text.h"
#include "results/model/value.h"

typedef struct {
    const char *name; // also that of its folder in seeds/
    // The bytes are followed by a NUL, and by nothing else that may be read.
    void (*run)(const char *bytes, size_t size);
} FuzzTarget;

// Ends the process if there is none of that name.
const FuzzTarget *fuzz_target(const char *name);
void fuzz_run(const FuzzTarget *target, const void *bytes, size_t size);

void fuzz_script(const char *bytes, size_t size);
void fuzz_usdt(const char *bytes, size_t size);
void fuzz_unwind(const char *bytes, size_t size);
void fuzz_go(const char *bytes, size_t size);
void fuzz_source(const char *bytes, size_t size);
void fuzz_counters(const char *bytes, size_t size);
void fuzz_saved(const char *bytes, size_t size);
void fuzz_compared(const char *bytes, size_t size);
void fuzz_recording(const char *bytes, size_t size);
void fuzz_containers(const char *bytes, size_t size);
void fuzz_arguments(const char *bytes, size_t size);
void fuzz_symbols(const char *bytes, size_t size);

// A descriptor that the caller closes.
int file_holding(const char *bytes, size_t size);
// The same folder each time, with its files deleted. It goes when the process ends.
const char *empty_folder(void);
// Makes the folders on the way.
void write_in_folder(const char *folder, const char *path, Bytes contents);
// Takes what precedes the next form feed off `rest`, or else all of it.
Bytes take_part(Bytes *rest);
// Standard output is discarded until output_restore() is given the result.
int output_hide(void);
void output_restore(int hidden);
// For DiffOptions.
Direction no_direction(const char *program, const char *query, const char *column);

// A broken promise stops the run as a crash does.
#define EXPECT(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);
