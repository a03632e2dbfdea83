// The contract of the unwinder, which is BPF C that the runtime links into programs. The compiler
// calls its functions and plans its maps; runtime/stacks/unwind/walk.h explains how it works.
#pragma once

#include "base/stack.h"

// These functions take the address of a StackRecord that holds any kernel frames. The second also
// takes the address of a KernelLayout, and whether the probe is at a user function's first
// instruction. They return the stack's id, or 0 for an empty stack. An id is odd, and comes with
// that bit cleared if some or all of the stack was lost for want of room.
#define KERNEL_STACK_FUNCTION "take_kernel_stack"
#define WHOLE_STACK_FUNCTION "take_whole_stack"
// For a thread that is not running. After the record and the layout come the addresses of its task
// and of its saved registers, and its number in useq's PID namespace.
#define SLEEPING_STACK_FUNCTION "take_sleeping_stack"

// For a stack of which nothing could be kept. No record has its id.
enum { LOST_STACK = 2 };

// The members of kernel structs that the unwinder reads.
typedef enum {
    TASK_MM,
    TASK_UPROBES,
    TASK_SLEEPS,
    TASK_PREEMPTIONS,
    TASK_THREAD_POINTER,
    UPROBES_RETURNS,
    RETURN_SLOT,
    RETURN_ADDRESS,
    RETURN_NEXT,
    MM_MAPPINGS,
    MM_CHANGES,
    MM_START_CODE,
    MM_END_CODE,
    MM_START_STACK,
    MM_VDSO,
    MM_UPROBE_AREA,
    UPROBE_AREA_START,
    VMA_START,
    VMA_END,
    VMA_FLAGS,
    VMA_PAGE_OFFSET,
    VMA_FILE,
    FILE_INODE,
    INODE_NUMBER,
    INODE_SIZE,
    INODE_SECONDS,
    INODE_NANOSECONDS,
    KERNEL_MEMBER_COUNT,
} KernelMember;

// Added to any address of the kernel's, it gives one that cannot be read.
#define NO_SUCH_MEMBER (1ULL << 63)

typedef struct {
    uint64_t offsets[KERNEL_MEMBER_COUNT];
    uint64_t page_bytes;
} KernelLayout;

// The unwinder for kernels without bpf_loop is given this in its place.
typedef struct {
    KernelLayout common;
    uint64_t task_stack, saved_registers; // the latter from the start of that stack
    uint64_t tree_node;                   // in a mapping, if they form a red-black tree
} BoundedLayout;

// Rules are worked out for one chunk of a file at a time, when a stack first passes through it.
enum { CHUNK_BITS = 14, CHUNK_BYTES = 1 << CHUNK_BITS };

// There is no device here: on an overlay, stat() and the kernel's inode disagree about it. The vDSO
// has zeros for all but `chunk`.
typedef struct {
    uint32_t inode, size, seconds, nanoseconds; // the low bits; the date is of the last change
    uint64_t chunk;
} CodeChunk;

typedef struct {
    uint32_t first, count;
} RuleRange;

// Names an address space, and the copies that fork() makes of it, so that those need no setting up.
typedef struct {
    uint64_t first_stack_pointer, code_end;
} SpaceKey;

enum {
    SPACE_LAYOUT_BYTES = 320,
    MAX_SPACES = 16384,
    NOTED_FRAMES = 1 << 17, // that probes remember having told the runtime of
    RULE_BYTES = 16,
    MAX_RULES = 1 << 19,               // for some 25 MiB of code that is in use
    MAX_BOUNDED_RULES = MAX_RULES / 2, // an old kernel's map has values of up to 4 MiB
    MAX_CHUNKS = 16384,
    UNWINDER_SPACE_BYTES = 40 << 10,
    // One each for a task, a softirq, an interrupt and an NMI; then others' are tried.
    UNWINDER_SPACES_PER_CPU = 4,
    UNWINDER_SPACES_TRIED = 12,
};
