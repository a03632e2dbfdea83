// Decodes the arguments of a USDT note, which are operands in the assembler's own syntax.
#pragma once

#include "host/elf/binary.h"

// `text` is one argument, such as "-4@8(%rdi,%rsi,4)", of the probe at `site_address`.
Operand usdt_operand_decode(Binary *binary, uint64_t site_address, const char *text);
