// Where a probe sees each call of a function once.
#include "host/elf/code_ranges.h"

// Bounds on searches from a function's start.
enum { MAX_PRELUDE = 256, MAX_STACK_CHECK = 16, MAX_REGROWTH = 96 };

static bool calls_and_restarts(const Code *code, uint64_t address, uint64_t entry) {
    Instruction instruction = {.end = address};
    bool has_called = false;
    for (int i = 0; i < MAX_REGROWTH && code_decode(code, instruction.end, &instruction); i++) {
        if (instruction.flow > FLOW_CALL)
            return has_called && instruction.flow == FLOW_JUMP && instruction.target == entry;
        has_called |= instruction.flow == FLOW_CALL;
    }
    return false;
}

// A Go function that lacks stack has it grown, and then starts again. The check moves no argument.
uint64_t code_past_stack_check(const Code *code, uint64_t entry) {
    uint64_t past = entry;
    Instruction instruction = {.end = entry};
    for (int i = 0; i < MAX_STACK_CHECK && code_decode(code, instruction.end, &instruction) &&
                    !instruction.moves_stack && instruction.flow <= FLOW_BRANCH;
         i++) {
        if (instruction.flow != FLOW_BRANCH)
            continue;
        if (!calls_and_restarts(code, instruction.target, entry))
            break;
        past = instruction.end;
    }
    return past;
}

// A jump back after the stack has moved is a call of the function by itself.
static bool loops_to_entry(Code *code, const BinarySymbol *function) {
    bool has_other_paths = false;
    bool is_seen[MAX_PRELUDE] = {true};
    uint64_t waiting[MAX_PRELUDE] = {function->address};
    for (size_t count = 1; count;) {
        Instruction instruction;
        if (!code_decode(code, waiting[--count], &instruction) || instruction.moves_stack)
            continue;
        if (instruction.target == function->address)
            return true;
        has_other_paths |= instruction.flow == FLOW_JUMP && !instruction.target;
        uint64_t next[] = {instruction.target,
                           instruction.flow <= FLOW_BRANCH ? instruction.end : 0};
        for (size_t i = 0; i < COUNT_OF(next); i++) {
            uint64_t within = next[i] - function->address;
            has_other_paths |= within >= MAX_PRELUDE && within < function->size;
            if (within < MAX_PRELUDE && within < function->size && !is_seen[within]) {
                is_seen[within] = true;
                waiting[count++] = next[i];
            }
        }
    }
    if (!has_other_paths)
        return false;
    const Piece *piece = code_explore(code, function->address);
    return vec_any(exit, &piece->exits, exit->target == function->address && !exit->link);
}

FunctionEntry code_entry(Binary *binary, const BinarySymbol *function) {
    Code *code = binary_code(binary);
    FunctionEntry entry = {.address = function->address};
    if (binary->info.is_go)
        entry.address = code_past_stack_check(code, function->address);
    const FunctionRange *range =
        binary_go_table(binary) ? code_range_at(code, function->address) : NULL;
    entry.is_go = range && range->is_go;
    entry.is_checksummed = range && range->is_checksummed;
    entry.is_loop = entry.address == function->address && loops_to_entry(code, function);
    Instruction first;
    while (entry.is_go && !entry.is_loop && code_decode(code, entry.address, &first) &&
           first.is_repeated_by_go && first.end - function->address < function->size)
        entry.address = first.end;
    entry.is_misexecuted = code_decode(code, entry.address, &first) && first.is_misexecuted;
    return entry;
}
