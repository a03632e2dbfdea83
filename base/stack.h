// A stack as the kernel stores it. BPF C includes this too, so it needs no C library.
#pragma once

#include <stddef.h>
#include <stdint.h>

// One address space: a process between two execs.
typedef struct {
    uint32_t pid;     // in useq's PID namespace
    uint32_t exec_id; // the low bits of the task's self_exec_id
    // When the process started, in nanoseconds of CLOCK_BOOTTIME: pids are reused.
    uint64_t started;
} ProcessImage;

// As many as leave a record, with the kernel's own header, within an allocation of 2 KiB.
enum { MAX_STACK_FRAMES = 240 };

// Marks a user frame that is the address of an instruction, and not a return address.
#define FRAME_IS_EXACT (1ULL << 63)

typedef enum {
    STACK_WHOLE,
    STACK_TRUNCATED,
    STACK_COPIED, // the runtime has been sent a copy, from which to find the remaining frames
} StackEnding;

// Kernel frames, then user frames, each innermost first. The id is a hash of all that is in use.
typedef struct {
    ProcessImage image; // zero without user frames
    uint32_t kernel_frames, user_frames;
    uint32_t wanted_frames;    // the script's own limit, or UINT32_MAX
    uint16_t ending;           // a StackEnding
    uint16_t starts_in_tracer; // the first kernel frames are the probe's own
    uint64_t frames[MAX_STACK_FRAMES];
    uint64_t is_of_idle_task; // no part of the id
} StackRecord;

static inline size_t stack_record_used_size(const StackRecord *record) {
    return offsetof(StackRecord, frames) +
           ((size_t)record->kernel_frames + record->user_frames) * sizeof *record->frames;
}
