// The operands of x86-64, in AT&T syntax:
//
//   argument = [ ["-"] size ["f"] "@" ] operand
//   operand  = "$" sum | register | [sum] "(" [register] ["," register ["," scale]] ")" | sum
//   sum      = numbers and at most one symbol, joined by "+" and "-"
#include "host/elf/usdt_operand.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "host/elf/binary_file.h"

#define UNKNOWN_FORM "useq does not know this form of operand"

typedef struct {
    Binary *binary;
    const char *at;
    Operand operand;
    uint64_t sum;
    bool has_symbol;
    const char *problem;
} OperandParser;

static void fail(OperandParser *decoder, const char *problem) {
    if (!decoder->problem)
        decoder->problem = problem;
}

static bool next_is(OperandParser *decoder, char character) {
    decoder->at += strspn(decoder->at, " ");
    return *decoder->at == character;
}

static bool take(OperandParser *decoder, char character) {
    bool is_next = next_is(decoder, character);
    decoder->at += is_next;
    return is_next;
}

static uint64_t take_number(OperandParser *decoder) {
    char *end = NULL;
    uint64_t number = strtoull(decoder->at, &end, 0);
    decoder->at = end;
    return number;
}

static const char *take_name(OperandParser *decoder) {
    const char *start = decoder->at;
    while (isalnum((unsigned char)*decoder->at) || (*decoder->at && strchr("_.$", *decoder->at)))
        decoder->at++;
    return arena_strndup(decoder->binary->arena, start, (size_t)(decoder->at - start));
}

static void take_size(OperandParser *decoder) {
    decoder->operand.size = sizeof(uint64_t); // the oldest notes give none
    const char *after = decoder->at + strspn(decoder->at, "-0123456789f");
    if (*after != '@')
        return;
    bool is_negative = take(decoder, '-');
    uint64_t size = take_number(decoder);
    bool is_float = take(decoder, 'f');
    decoder->operand.is_signed = is_negative && !is_float;
    if (ctype_integer(size, false))
        decoder->operand.size = (uint8_t)size;
    else
        fail(decoder, "it is not of 1, 2, 4 or 8 bytes");
    if (!take(decoder, '@'))
        fail(decoder, UNKNOWN_FORM);
}

static Register take_register(OperandParser *decoder) {
    Register place = {0};
    const char *name = take(decoder, '%') ? take_name(decoder) : "";
    if (next_is(decoder, ':'))
        fail(decoder, "it is in thread-local storage");
    else if (strstr(name, "mm") || equal(name, "st"))
        fail(decoder, "it is in a floating-point register, which a probe cannot read");
    else if (!arch_register(arch_native(), name, &place))
        fail(decoder, UNKNOWN_FORM);
    // To the assembler, "ax" and "si" are the low 16 bits.
    if (strlen(name) == 2 && name[0] != 'r' && place.size == sizeof(uint64_t))
        place.size = sizeof(uint16_t);
    return place;
}

static uint64_t take_symbol(OperandParser *decoder) {
    Binary *binary = decoder->binary;
    const char *name = take_name(decoder);
    BinarySymbol symbol = {0};
    if (!*name || decoder->has_symbol || next_is(decoder, '@'))
        fail(decoder, UNKNOWN_FORM);
    else if (!binary_symbol(binary, name, &symbol))
        fail(decoder,
             arena_printf(binary->arena, "the file has no symbol `%s`; it may be stripped", name));
    else if (binary_symbol_is_ambiguous(binary, name))
        fail(decoder, arena_printf(binary->arena, "several variables are called `%s`", name));
    decoder->has_symbol = true;
    return symbol.address;
}

static void take_sum(OperandParser *decoder) {
    do {
        bool is_negative = take(decoder, '-');
        bool is_number = isdigit((unsigned char)*decoder->at);
        uint64_t term = is_number ? take_number(decoder) : take_symbol(decoder);
        if (is_negative && !is_number)
            fail(decoder, UNKNOWN_FORM);
        decoder->sum += is_negative ? -term : term;
    } while (take(decoder, '+') || next_is(decoder, '-'));
}

static void take_base_and_index(OperandParser *decoder) {
    Operand *operand = &decoder->operand;
    if (next_is(decoder, '%'))
        operand->base = take_register(decoder);
    if (take(decoder, ',')) {
        operand->index = take_register(decoder);
        uint64_t scale = take(decoder, ',') ? take_number(decoder) : 1;
        if (!ctype_integer(scale, false))
            fail(decoder, UNKNOWN_FORM);
        operand->scale = (uint8_t)scale;
    }
    if (!take(decoder, ')'))
        fail(decoder, UNKNOWN_FORM);
    // sym(%rip) is the symbol itself. A bare distance is from an instruction that was never
    // emitted.
    if (operand->base.size && operand->base.offset == arch_native()->instruction_pointer.offset) {
        operand->base = (Register){0};
        operand->is_probe_relative = true;
        if (!decoder->has_symbol || operand->index.size)
            fail(decoder, UNKNOWN_FORM);
    }
}

// Compilers write an unsigned char of 200 as $-56.
static uint64_t as_declared(uint64_t value, const Operand *operand) {
    uint64_t sign = (uint64_t)1 << (operand->size * 8 - 1);
    value &= sign | (sign - 1);
    return operand->is_signed ? (value ^ sign) - sign : value;
}

Operand usdt_operand_decode(Binary *binary, uint64_t site_address, const char *text) {
    OperandParser decoder = {.binary = binary, .at = text};
    Operand *operand = &decoder.operand;
    take_size(&decoder);
    if (take(&decoder, '$')) {
        take_sum(&decoder);
        decoder.sum = as_declared(decoder.sum, operand);
    } else if (next_is(&decoder, '%')) {
        operand->base = take_register(&decoder);
    } else {
        operand->is_in_memory = true;
        if (!next_is(&decoder, '('))
            take_sum(&decoder);
        if (take(&decoder, '('))
            take_base_and_index(&decoder);
    }
    if (!next_is(&decoder, '\0'))
        fail(&decoder, UNKNOWN_FORM);
    if (decoder.problem)
        return (Operand){.size = operand->size,
                         .is_signed = operand->is_signed,
                         .problem =
                             arena_printf(binary->arena, "the probe's note has it at `%s`, and %s",
                                          text, decoder.problem)};
    operand->is_probe_relative |= decoder.has_symbol && !binary_has_fixed_addresses(binary);
    operand->displacement =
        (int64_t)(decoder.sum - (operand->is_probe_relative ? site_address : 0));
    return *operand;
}
