// Stops a fixture at one instruction with ptrace, to see whether values are where useq says.
#pragma once

#include <sys/user.h>

#include "tests/host/support.h"

typedef struct {
    int pid;
    uint64_t address;
    struct user_regs_struct registers; // laid out as struct pt_regs is
} Stopped;

// Runs the program until it first reaches this place in its file. It becomes the bench's child.
Stopped stop_at(Bench *bench, const char *path, uint64_t file_offset);
// What generated code would compute. Of a struct in memory, the first 8 bytes.
int64_t stopped_value(const Stopped *stopped, const Operand *operand);
