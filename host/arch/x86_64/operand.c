// The operands of USDT notes, in AT&T syntax:
//
//   operand  = "$" sum | register | [sum] "(" [register] ["," register ["," scale]] ")" | sum
//   sum      = numbers and at most one symbol, joined by "+" and "-"
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/ctype.h"
#include "base/text.h"
#include "host/arch/x86_64/x86_64.h"

#define UNKNOWN_FORM "useq does not know this form of operand"

typedef struct {
    Arena *arena;
    SymbolFinder *find;
    void *context;
    const char *at;
    Operand operand;
    uint64_t sum;
    bool has_symbol;
} OperandParser;

static void fail(OperandParser *parser, const char *problem) {
    if (!parser->operand.problem)
        parser->operand.problem = problem;
}

static bool next_is(OperandParser *parser, char character) {
    parser->at += strspn(parser->at, " ");
    return *parser->at == character;
}

static bool take(OperandParser *parser, char character) {
    bool is_next = next_is(parser, character);
    parser->at += is_next;
    return is_next;
}

static uint64_t take_number(OperandParser *parser) {
    char *end = NULL;
    uint64_t number = strtoull(parser->at, &end, 0);
    parser->at = end;
    return number;
}

static const char *take_name(OperandParser *parser) {
    const char *start = parser->at;
    while (isalnum((unsigned char)*parser->at) || (*parser->at && strchr("_.$", *parser->at)))
        parser->at++;
    return arena_strndup(parser->arena, start, (size_t)(parser->at - start));
}

static Register take_register(OperandParser *parser) {
    Register place = {0};
    const char *name = take(parser, '%') ? take_name(parser) : "";
    if (next_is(parser, ':'))
        fail(parser, "it is in thread-local storage");
    else if (strstr(name, "mm") || equal(name, "st"))
        fail(parser, "it is in a floating-point register, which a probe cannot read");
    else if (!arch_register(&arch_x86_64, name, &place))
        fail(parser, UNKNOWN_FORM);
    // To the assembler, "ax" and "si" are the low 16 bits.
    if (strlen(name) == 2 && name[0] != 'r' && place.size == sizeof(uint64_t))
        place.size = sizeof(uint16_t);
    return place;
}

static uint64_t take_symbol(OperandParser *parser) {
    const char *name = take_name(parser);
    uint64_t address = 0;
    fail(parser, !*name || parser->has_symbol || next_is(parser, '@')
                     ? UNKNOWN_FORM
                     : parser->find(parser->context, name, &address));
    parser->has_symbol = true;
    return address;
}

static void take_sum(OperandParser *parser) {
    do {
        bool is_negative = take(parser, '-');
        bool is_number = isdigit((unsigned char)*parser->at);
        uint64_t term = is_number ? take_number(parser) : take_symbol(parser);
        if (is_negative && !is_number)
            fail(parser, UNKNOWN_FORM);
        parser->sum += is_negative ? -term : term;
    } while (take(parser, '+') || next_is(parser, '-'));
}

static void take_base_and_index(OperandParser *parser) {
    Operand *operand = &parser->operand;
    if (next_is(parser, '%'))
        operand->base = take_register(parser);
    if (take(parser, ',')) {
        operand->index = take_register(parser);
        uint64_t scale = take(parser, ',') ? take_number(parser) : 1;
        if (!ctype_integer(scale, false))
            fail(parser, UNKNOWN_FORM);
        operand->scale = (uint8_t)scale;
    }
    if (!take(parser, ')'))
        fail(parser, UNKNOWN_FORM);
    // sym(%rip) is the symbol itself. A bare distance is from an instruction that was never
    // emitted.
    if (operand->base.size && operand->base.offset == arch_x86_64.instruction_pointer.offset) {
        operand->base = (Register){0};
        operand->is_probe_relative = true;
        if (!parser->has_symbol || operand->index.size)
            fail(parser, UNKNOWN_FORM);
    }
}

bool x86_parse_operand(Arena *arena, const char *text, SymbolFinder *find, void *context,
                       Operand *operand) {
    OperandParser parser = {arena, find, context, .at = text, .operand = *operand};
    if (take(&parser, '$')) {
        take_sum(&parser);
    } else if (next_is(&parser, '%')) {
        parser.operand.base = take_register(&parser);
    } else {
        parser.operand.is_in_memory = true;
        if (!next_is(&parser, '('))
            take_sum(&parser);
        if (take(&parser, '('))
            take_base_and_index(&parser);
    }
    if (!next_is(&parser, '\0'))
        fail(&parser, UNKNOWN_FORM);
    *operand = parser.operand;
    operand->displacement = (int64_t)parser.sum;
    return parser.has_symbol;
}
