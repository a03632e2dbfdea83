#include "host/arch/operand_parser.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

void operand_fail(OperandParser *parser, const char *problem) {
    if (!parser->operand.problem)
        parser->operand.problem = problem;
}

bool operand_next_is(OperandParser *parser, char character) {
    parser->at += strspn(parser->at, " ");
    return *parser->at == character;
}

bool operand_take(OperandParser *parser, char character) {
    bool is_next = operand_next_is(parser, character);
    parser->at += is_next;
    return is_next;
}

uint64_t operand_take_number(OperandParser *parser) {
    char *end = NULL;
    uint64_t number = strtoull(parser->at, &end, 0);
    parser->at = end;
    return number;
}

const char *operand_take_name(OperandParser *parser) {
    const char *start = parser->at += strspn(parser->at, " ");
    while (isalnum((unsigned char)*parser->at) || (*parser->at && strchr("_.$", *parser->at)))
        parser->at++;
    return arena_strndup(parser->arena, start, (size_t)(parser->at - start));
}

static uint64_t take_symbol(OperandParser *parser) {
    const char *name = operand_take_name(parser);
    uint64_t address = 0;
    operand_fail(parser, !*name || parser->has_symbol || operand_next_is(parser, '@')
                             ? UNKNOWN_OPERAND
                             : parser->find(parser->context, name, &address));
    parser->has_symbol = true;
    return address;
}

void operand_take_sum(OperandParser *parser) {
    do {
        bool is_negative = operand_take(parser, '-');
        bool is_number = isdigit((unsigned char)*parser->at);
        uint64_t term = is_number ? operand_take_number(parser) : take_symbol(parser);
        if (is_negative && !is_number)
            operand_fail(parser, UNKNOWN_OPERAND);
        parser->sum += is_negative ? -term : term;
    } while (operand_take(parser, '+') || operand_next_is(parser, '-'));
}

bool operand_finish(OperandParser *parser, Operand *operand) {
    if (!operand_next_is(parser, '\0'))
        operand_fail(parser, UNKNOWN_OPERAND);
    *operand = parser->operand;
    operand->displacement = (int64_t)parser->sum;
    return parser->has_symbol;
}
