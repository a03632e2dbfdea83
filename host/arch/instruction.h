// One machine instruction, as far as following a function's paths needs it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    FLOW_NEXT,
    FLOW_CALL,
    FLOW_BRANCH, // to its target, or to the next
    FLOW_JUMP,
    FLOW_RETURN,
    FLOW_STOP, // a trap
} Flow;

typedef struct {
    uint64_t address, end;
    Flow flow;
    uint64_t target;     // 0 unless it is in the instruction
    uint64_t reference;  // an address that it reads or takes, relative to its own; or 0
    uint64_t constant;   // which in a program at a fixed address may be one too
    uint64_t resumption; // a label that it makes the return address, to go on there later; or 0
    bool moves_stack, is_padding;
    bool is_table_jump;     // marked as one that stays in its function
    bool is_misexecuted;    // by some kernels, when it has a uprobe
    bool may_be_refused;    // some kernels set no uprobe on it
    bool is_repeated_by_go; // when a goroutine is preempted just after it
} Instruction;
