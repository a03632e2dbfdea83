// The functions of the table for x86-64. Arch describes each.
#pragma once

#include "host/arch/arch.h"

extern const Arch arch_x86_64;

enum { SHORTEST_TRANSFER = 5 };

bool x86_decode(const uint8_t *code, size_t size, uint64_t address, Instruction *decoded);
uint64_t x86_guess_target(const uint8_t *code, size_t size, uint64_t address);
bool x86_read_stub(const uint8_t *code, size_t size, uint64_t address, Instruction *jump);
bool x86_may_refuse_uprobe(const uint8_t code[LONGEST_INSTRUCTION]);
bool x86_parse_operand(Arena *arena, const char *text, SymbolFinder *find, void *context,
                       Operand *operand);
Passing x86_pass(const ValueLayout *value, bool is_result);
