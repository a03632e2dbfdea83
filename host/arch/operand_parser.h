// What the assemblers of all processors have in common, for reading the operands of USDT notes.
#pragma once

#include "host/arch/arch.h"

#define UNKNOWN_OPERAND "useq does not know this form of operand"
#define OPERAND_IN_FLOAT_REGISTER "it is in a floating-point register, which a probe cannot read"

typedef struct {
    Arena *arena;
    SymbolFinder *find;
    void *context;
    const char *at;
    Operand operand;
    uint64_t sum;
    bool has_symbol;
} OperandParser;

// The first problem stands, and a null one is none.
void operand_fail(OperandParser *parser, const char *problem);
bool operand_next_is(OperandParser *parser, char character);
bool operand_take(OperandParser *parser, char character);
uint64_t operand_take_number(OperandParser *parser);
const char *operand_take_name(OperandParser *parser);
// Numbers and at most one symbol, joined by "+" and "-".
void operand_take_sum(OperandParser *parser);
// At the end of the text. Returns what Arch.parse_operand does.
bool operand_finish(OperandParser *parser, Operand *operand);
