// A stack as the kernel stores it. BPF C includes this too, so it needs no C library.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// One address space: a process between two execs.
typedef struct {
    uint32_t pid;     // in useq's PID namespace
    uint32_t exec_id; // the low bits of the task's self_exec_id
    // When the process started, in nanoseconds of CLOCK_BOOTTIME: pids are reused.
    uint64_t started;
} ProcessImage;

// The kernel stores as many frames as fit, with its own header, in an allocation of 2 KiB. It sends
// a deeper stack to the runtime.
enum { MAX_STACK_FRAMES = 1000, MAX_STORED_FRAMES = 240 };
enum { MAX_KERNEL_FRAMES = 127 }; // its own limit, kernel.perf_event_max_stack

// Marks a user frame that is the address of an instruction, and not a return address.
#define FRAME_IS_EXACT (1ULL << 63)
// Marks one that is no address, but stands for a place in a Python, Java or JavaScript function.
#define FRAME_OF_LANGUAGE (1ULL << 62)

typedef enum {
    STACK_WHOLE,
    STACK_TRUNCATED,
    STACK_COPIED, // the runtime has been sent a copy, from which to find the remaining frames
} StackEnding;

// Kernel frames, then user frames, each innermost first. The id is a hash of all that is in use.
typedef struct {
    ProcessImage image; // zero without user frames
    uint32_t kernel_frames, user_frames;
    uint32_t wanted_frames;        // the script's own limit, or UINT32_MAX
    uint8_t ending;                // a StackEnding
    uint8_t starts_in_tracer;      // the first kernel frames are the probe's own
    uint8_t lacks_language_frames; // the interpreter's memory made no sense
    uint8_t is_of_idle_task;       // no part of the id
    uint64_t frames[MAX_STACK_FRAMES];
} StackRecord;

enum { STORED_STACK_BYTES = offsetof(StackRecord, frames) + MAX_STORED_FRAMES * sizeof(uint64_t) };

static inline size_t stack_record_used_size(const StackRecord *record) {
    return offsetof(StackRecord, frames) +
           ((size_t)record->kernel_frames + record->user_frames) * sizeof *record->frames;
}

// Whether the runtime has the frames that the kernel's record lacks.
static inline bool stack_is_sent(const StackRecord *record) {
    return record->ending == STACK_COPIED ||
           record->kernel_frames + record->user_frames > MAX_STORED_FRAMES;
}

// Makes do with the kernel's record.
static inline void stack_cut_to_store(StackRecord *record) {
    if (record->kernel_frames + record->user_frames > MAX_STORED_FRAMES)
        record->user_frames = MAX_STORED_FRAMES - record->kernel_frames;
    record->ending = STACK_TRUNCATED;
}
