// The readers of untrusted input, each behind one entry point that libFuzzer and replay.c share.
#pragma once

#include "base/text.h"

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

// A descriptor that the caller closes.
int file_holding(const char *bytes, size_t size);

// A broken promise stops the run as a crash does.
#define EXPECT(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);
