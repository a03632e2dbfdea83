// The operands of USDT notes, in AT&T syntax:
//
//   operand  = "$" sum | register | [sum] "(" [register] ["," register ["," scale]] ")" | sum
#include <string.h>

#include "base/ctype.h"
#include "base/text.h"
#include "host/arch/operand_parser.h"
#include "host/arch/x86_64/x86_64.h"

static Register take_register(OperandParser *parser) {
    Register place = {0};
    const char *name = operand_take(parser, '%') ? operand_take_name(parser) : "";
    if (operand_next_is(parser, ':'))
        operand_fail(parser, "it is in thread-local storage");
    else if (strstr(name, "mm") || equal(name, "st"))
        operand_fail(parser, OPERAND_IN_FLOAT_REGISTER);
    else if (!arch_register(&arch_x86_64, name, &place))
        operand_fail(parser, UNKNOWN_OPERAND);
    // To the assembler, "ax" and "si" are the low 16 bits.
    if (strlen(name) == 2 && name[0] != 'r' && place.size == sizeof(uint64_t))
        place.size = sizeof(uint16_t);
    return place;
}

static void take_base_and_index(OperandParser *parser) {
    Operand *operand = &parser->operand;
    if (operand_next_is(parser, '%'))
        operand->base = take_register(parser);
    if (operand_take(parser, ',')) {
        operand->index = take_register(parser);
        uint64_t scale = operand_take(parser, ',') ? operand_take_number(parser) : 1;
        if (!ctype_integer(scale, false))
            operand_fail(parser, UNKNOWN_OPERAND);
        operand->scale = (uint8_t)scale;
    }
    if (!operand_take(parser, ')'))
        operand_fail(parser, UNKNOWN_OPERAND);
    // sym(%rip) is the symbol itself. A bare distance is from an instruction that was never
    // emitted.
    if (operand->base.size && operand->base.offset == arch_x86_64.instruction_pointer.offset) {
        operand->base = (Register){0};
        operand->is_probe_relative = true;
        if (!parser->has_symbol || operand->index.size)
            operand_fail(parser, UNKNOWN_OPERAND);
    }
}

bool x86_parse_operand(Arena *arena, const char *text, SymbolFinder *find, void *context,
                       Operand *operand) {
    OperandParser parser = {arena, find, context, .at = text, .operand = *operand};
    if (operand_take(&parser, '$')) {
        operand_take_sum(&parser);
    } else if (operand_next_is(&parser, '%')) {
        parser.operand.base = take_register(&parser);
    } else {
        parser.operand.is_in_memory = true;
        if (!operand_next_is(&parser, '('))
            operand_take_sum(&parser);
        if (operand_take(&parser, '('))
            take_base_and_index(&parser);
    }
    return operand_finish(&parser, operand);
}
