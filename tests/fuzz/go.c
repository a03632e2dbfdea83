// A Go program's table of functions, through all that reads it.
#include <string.h>
#include <unistd.h>

#include "host/elf/code.h"
#include "runtime/stacks/unwind/go_rules.h"
#include "tests/fuzz/fuzz.h"

enum { MAX_FUNCTIONS = 64, MAX_ADDRESSES = 256 };

static void read_address(GoTable *table, const GoFunction *function, uint64_t address) {
    Arena arena = {0};
    SourcePlaces places = go_source(table, address, &arena);
    vec_each (place, &places)
        EXPECT(strlen(place->function) && !place->source == !place->line);
    EXPECT(!places.count || vec_last(&places).function == go_shown_name(table, function->name));
    arena_free(&arena);

    uint64_t end = 0;
    UnwindRule rule;
    EXPECT(go_find_rule(table, address, &end, &rule));
    EXPECT(address < end && end <= function->end);
    EXPECT(rule.kind <= RULE_UNUSABLE && rule.base < REGISTER_IP && rule.offset >= 0);
}

static void read_table(GoTable *table) {
    GoFunction function;
    for (size_t i = 0; i < go_function_count(table) && i < MAX_FUNCTIONS; i++) {
        if (!go_function(table, i, &function))
            continue;
        EXPECT(go_function_size(table, &function) <= function.end - function.entry);
        for (uint64_t at = function.entry; at < function.end && at - function.entry < MAX_ADDRESSES;
             at++)
            read_address(table, &function, at);
    }
}

static void place_probes(Binary *binary) {
    BinarySymbols functions = binary_functions(binary, "*");
    vec_each (function, &functions) {
        binary_abi(binary, function);
        binary_inline_sites(binary, function);
        code_entry(binary, function);
        code_exits(binary, function->address, (ExitSearch){0});
    }
}

void fuzz_go(const char *bytes, size_t size) {
    ElfFile file;
    if (!elf_file_adopt(&file, file_holding(bytes, size)))
        return;
    GoTable *table = go_table_open(&file);
    if (table)
        read_table(table);
    go_table_close(table);

    Arena arena = {0};
    Binaries *binaries = binaries_open(&arena);
    const char *path = arena_printf(&arena, "/proc/self/fd/%d", file.fd);
    Binary *binary = binary_open(binaries, path, &(const char *){NULL});
    if (binary)
        place_probes(binary);
    binaries_close(binaries);
    arena_free(&arena);
    elf_file_close(&file);
}
