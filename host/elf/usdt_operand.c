// An argument is `[ ["-"] size ["f"] "@" ] operand`. Only the operand depends on the processor.
#include "host/elf/usdt_operand.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "host/elf/binary_file.h"

// Returns the text after it.
static const char *read_size(const char *text, Operand *operand) {
    operand->size = sizeof(uint64_t); // the oldest notes give none
    const char *after = text + strspn(text, "-0123456789f");
    if (*after != '@')
        return text;
    bool is_negative = *text == '-';
    char *end = NULL;
    uint64_t size = strtoull(text + is_negative, &end, 0);
    bool is_float = *end == 'f';
    operand->is_signed = is_negative && !is_float;
    if (ctype_integer(size, false))
        operand->size = (uint8_t)size;
    else
        operand->problem = "it is not of 1, 2, 4 or 8 bytes";
    return end + is_float == after ? after + 1 : text;
}

static const char *find_symbol(void *context, const char *name, uint64_t *address) {
    Binary *binary = context;
    BinarySymbol symbol = {0};
    if (starts_with(name, ".LANCHOR"))
        return "that label is in no symbol table; compile the program with -fno-section-anchors";
    if (!binary_symbol(binary, name, &symbol))
        return arena_printf(binary->arena, "the file has no symbol `%s`; it may be stripped", name);
    if (binary_symbol_is_ambiguous(binary, name))
        return arena_printf(binary->arena, "several variables are called `%s`", name);
    *address = symbol.address;
    return NULL;
}

// Compilers write an unsigned char of 200 as $-56.
static uint64_t as_declared(uint64_t value, const Operand *operand) {
    uint64_t sign = (uint64_t)1 << (operand->size * 8 - 1);
    value &= sign | (sign - 1);
    return operand->is_signed ? (value ^ sign) - sign : value;
}

Operand usdt_operand_decode(Binary *binary, uint64_t site_address, const char *text) {
    Operand operand = {0};
    bool has_symbol = arch_native()->parse_operand(binary->arena, read_size(text, &operand),
                                                   find_symbol, binary, &operand);
    if (operand.problem)
        return (Operand){.size = operand.size,
                         .is_signed = operand.is_signed,
                         .problem =
                             arena_printf(binary->arena, "the probe's note has it at `%s`, and %s",
                                          text, operand.problem)};
    uint64_t value = (uint64_t)operand.displacement;
    if (!operand.is_in_memory && !operand.base.size)
        value = as_declared(value, &operand);
    operand.is_probe_relative |= has_symbol && !binary->info.has_fixed_addresses;
    operand.displacement = (int64_t)(value - (operand.is_probe_relative ? site_address : 0));
    return operand;
}
