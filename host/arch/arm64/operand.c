// The operands of USDT notes on arm64. Each number may follow a "#".
//
//   operand  = register | sum | "[" register ["," offset] "]"
//   offset   = [":lo12:"] sum | register ["," ("lsl" | "uxtw" | "sxtw") [number]]
#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "host/arch/arm64/arm64.h"
#include "host/arch/operand_parser.h"

static bool is_numbered(const char *name, const char *letters) {
    return *name && strchr(letters, *name) && isdigit((unsigned char)name[1]) &&
           !name[1 + strspn(name + 1, "0123456789")];
}

// False, with nothing taken, if what follows is no register. The zero register has size 0.
static bool take_register(OperandParser *parser, Register *place) {
    const char *start = parser->at, *name = operand_take_name(parser);
    if (is_numbered(name, "vqdshb"))
        operand_fail(parser, OPERAND_IN_FLOAT_REGISTER);
    else if (is_numbered(name, "xw") || equal(name, "sp"))
        operand_fail(parser, arch_register(&arch_arm64, name, place) ? NULL : UNKNOWN_OPERAND);
    else if (!equal(name, "xzr") && !equal(name, "wzr"))
        parser->at = start;
    return parser->at != start;
}

static void take_extension(OperandParser *parser) {
    const char *name = operand_take_name(parser);
    parser->operand.is_index_signed = equal(name, "sxtw");
    operand_take(parser, '#');
    uint64_t shift = operand_take_number(parser);
    if (shift > 3 || !(equal(name, "lsl") || equal(name, "uxtw") || equal(name, "sxtw")))
        operand_fail(parser, UNKNOWN_OPERAND);
    else
        parser->operand.scale = (uint8_t)(1 << shift);
}

static void take_offset(OperandParser *parser) {
    static const char low_bits[] = ":lo12:";
    if (take_register(parser, &parser->operand.index)) {
        parser->operand.scale = 1;
        if (operand_take(parser, ','))
            take_extension(parser);
        return;
    }
    operand_take(parser, '#');
    bool is_within_page = starts_with(parser->at, low_bits);
    parser->at += is_within_page ? strlen(low_bits) : 0;
    operand_take_sum(parser);
    if (parser->has_symbol && !is_within_page)
        operand_fail(parser, UNKNOWN_OPERAND);
    // The register has the symbol's page, and loading a file moves nothing within its page.
    parser->sum &= is_within_page ? 0xfff : UINT64_MAX;
    parser->has_symbol = false;
}

bool arm64_parse_operand(Arena *arena, const char *text, SymbolFinder *find, void *context,
                         Operand *operand) {
    OperandParser parser = {arena, find, context, .at = text, .operand = *operand};
    if (operand_take(&parser, '[')) {
        parser.operand.is_in_memory = true;
        if (!take_register(&parser, &parser.operand.base))
            operand_fail(&parser, UNKNOWN_OPERAND);
        if (operand_take(&parser, ','))
            take_offset(&parser);
        if (!operand_take(&parser, ']'))
            operand_fail(&parser, UNKNOWN_OPERAND);
    } else if (!take_register(&parser, &parser.operand.base)) {
        operand_take(&parser, '#');
        operand_take_sum(&parser);
    }
    return operand_finish(&parser, operand);
}
