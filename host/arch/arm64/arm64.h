// The functions of the table for arm64. Arch describes each.
#pragma once

#include "host/arch/arch.h"

extern const Arch arch_arm64;

bool arm64_decode(const uint8_t *code, size_t size, uint64_t address, Instruction *decoded);
uint64_t arm64_guess_target(const uint8_t *code, size_t size, uint64_t address);
bool arm64_read_stub(const uint8_t *code, size_t size, uint64_t address, Instruction *jump);
bool arm64_may_refuse_uprobe(const uint8_t code[LONGEST_INSTRUCTION]);
bool arm64_infer_frame(const uint8_t *code, size_t size, size_t at, InferredFrame *frame);
bool arm64_parse_operand(Arena *arena, const char *text, SymbolFinder *find, void *context,
                         Operand *operand);
Passing arm64_pass(const ValueLayout *value, bool is_result);
