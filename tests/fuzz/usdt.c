// A whole ELF file: its USDT notes, symbols, signatures and code. Any other input is one operand
// a line.
#include <string.h>
#include <unistd.h>

#include "host/elf/code.h"
#include "host/elf/usdt_operand.h"
#include "tests/fuzz/fuzz.h"

static void check_operand(const Operand *operand) {
    if (operand->problem) {
        EXPECT(strlen(operand->problem) > 0);
        return;
    }
    EXPECT(ctype_integer(operand->size, false));
    EXPECT(operand->base.size <= sizeof(uint64_t) && operand->index.size <= sizeof(uint64_t));
    EXPECT(!operand->index.size || ctype_integer(operand->scale, false));
}

static void read_binary(Binary *binary) {
    UsdtSites sites = binary_usdt_sites(binary, "*", "*");
    vec_each (site, &sites) {
        EXPECT(wildcard_match("*", site->provider) && wildcard_match("*", site->name));
        vec_each (operand, &site->arguments)
            check_operand(operand);
    }
    BinarySymbols functions = binary_functions(binary, "*");
    vec_each (function, &functions) {
        binary_signature(binary, function->address);
        InlineSites inlined = binary_inline_sites(binary, function);
        vec_each (site, &inlined)
            binary_inline_signature(binary, site);
        code_entry(binary, function);
        code_exits(binary, function->address, (ExitSearch){.program = binary});
    }
    binary_type(binary, "struct order");
    binary_info(binary);
}

static void read_operands(Arena *arena, Binary *binary, const char *text) {
    for (size_t length = 0; *text; text += length + (text[length] == '\n')) {
        length = strcspn(text, "\n");
        Operand operand = usdt_operand_decode(binary, 0x1000, arena_strndup(arena, text, length));
        check_operand(&operand);
    }
}

void fuzz_usdt(const char *bytes, size_t size) {
    Arena arena = {0};
    Binaries *binaries = binaries_open(&arena);
    const char *problem = NULL;
    if (starts_with(bytes, "\177ELF")) {
        int fd = file_holding(bytes, size);
        Binary *binary =
            binary_open(binaries, arena_printf(&arena, "/proc/self/fd/%d", fd), &problem);
        EXPECT(!binary != !problem);
        if (binary)
            read_binary(binary);
        close(fd);
    } else {
        read_operands(&arena, binary_open(binaries, FUZZ_SUBJECT, &problem), bytes);
    }
    binaries_close(binaries);
    arena_free(&arena);
}
