// The kernel's log, as /dev/kmsg gives it.
#pragma once

#include "host/proc/counter_files.h"

typedef struct {
    int level;       // as syslog numbers them: 0 is the worst, and 7 is for debugging
    bool is_kernels; // a program can write to the log too
    double age;      // seconds
    const char *text;
} LogLine;

typedef struct {
    VEC(LogLine) lines; // oldest first
    int error;          // an errno when it could not be read
} KernelLog;

// Takes nothing away from other readers.
KernelLog read_kernel_log(Arena *arena, CounterFiles *files);
// A descriptor for read_new_kernel_log(), which the caller closes; or -1, as without privilege.
int follow_kernel_log(void);
// The lines that have come since the last call, or since `fd` was opened.
KernelLog read_new_kernel_log(Arena *arena, int fd);
