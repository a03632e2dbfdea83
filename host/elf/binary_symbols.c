// Finds functions and variables in ELF symbol tables.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "host/elf/binary_file.h"
#include "host/elf/demangle.h"

enum { VERSION_IS_HIDDEN = 0x8000 };

// ---- Reading

static bool is_function(const ElfSymbol *symbol) {
    return symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC;
}

void symbol_table_read(Arena *arena, Elf *elf, GElf_Word type, SymbolTable *table) {
    GElf_Shdr header = {0};
    Elf_Data *versions = type == SHT_DYNSYM
                             ? elf_getdata(elf_section_of_type(elf, SHT_GNU_versym, &header), NULL)
                             : NULL;
    Elf_Data *data = elf_getdata(elf_section_of_type(elf, type, &header), NULL);
    GElf_Sym raw;
    for (int i = 0; data && gelf_getsym(data, i, &raw); i++) {
        ElfSymbol symbol = {.name = elf_strptr(elf, header.sh_link, raw.st_name),
                            .address = raw.st_value,
                            .size = raw.st_size,
                            .type = GELF_ST_TYPE(raw.st_info),
                            .binding = GELF_ST_BIND(raw.st_info)};
        if (!symbol.name || !*symbol.name || raw.st_shndx == SHN_UNDEF || raw.st_shndx == SHN_ABS ||
            !(is_function(&symbol) || symbol.type == STT_OBJECT || symbol.type == STT_NOTYPE))
            continue;
        GElf_Versym version = 0;
        symbol.is_old_version =
            versions && gelf_getversym(versions, i, &version) && (version & VERSION_IS_HIDDEN);
        // The full table spells versions out: name@@DEFAULT and name@OLDER.
        const char *at = strchr(symbol.name, '@');
        if (at) {
            symbol.is_old_version = at[1] != '@';
            symbol.name = arena_strndup(arena, symbol.name, (size_t)(at - symbol.name));
        }
        vec_push(arena, &table->symbols, symbol);
    }
}

static SymbolTable *own_symbols(Binary *binary) {
    SymbolTable *table = &binary->own_symbols;
    if (!table->is_read) {
        table->is_read = true;
        symbol_table_read(binary->arena, binary->file.elf, SHT_DYNSYM, table);
        symbol_table_read(binary->arena, binary->file.elf, SHT_SYMTAB, table);
    }
    return table;
}

// What stripping removed. This may mean a download, so an exact name is looked for here last.
static SymbolTable *debug_symbols(Binary *binary) {
    SymbolTable *table = &binary->debug_symbols;
    GElf_Shdr header;
    if (!table->is_read) {
        table->is_read = true;
        if (elf_section_of_type(binary->file.elf, SHT_SYMTAB, &header))
            return table;
        if (binary_debug_file(binary))
            symbol_table_read(binary->arena, binary->debug_file.elf, SHT_SYMTAB, table);
        if (!table->symbols.count)
            go_symbols_read(binary, table);
    }
    return table;
}

// ---- Choosing among names

uint64_t symbol_obscurity(const ElfSymbol *symbol) {
    return (uint64_t)(symbol->binding == STB_LOCAL) << 34 | (uint64_t)symbol->is_old_version << 33 |
           strspn(symbol->name, "_") << 1 | (symbol->binding == STB_WEAK);
}

static int by_address(const void *left_item, const void *right_item) {
    const ElfSymbol *left = left_item, *right = right_item;
    if (left->address != right->address)
        return COMPARE(left->address, right->address);
    int order = COMPARE(symbol_obscurity(left), symbol_obscurity(right));
    order = order ? order : COMPARE(strlen(left->name), strlen(right->name));
    return order ? order : strcmp(left->name, right->name);
}

static int by_name(const void *left_item, const void *right_item) {
    const ElfSymbol *left = left_item, *right = right_item;
    int order = strcmp(left->name, right->name);
    order = order ? order : COMPARE(symbol_obscurity(left), symbol_obscurity(right));
    return order ? order : COMPARE(left->address, right->address);
}

static BinarySymbol published(Binary *binary, const ElfSymbol *symbol) {
    BinarySymbol result = {.name = symbol->name,
                           .address = symbol->address,
                           .size = symbol->size,
                           .is_indirect = symbol->type == STT_GNU_IFUNC,
                           .is_global = symbol->binding == STB_GLOBAL};
    binary_file_offset(binary, symbol->address, &result.file_offset);
    return result;
}

// ---- Functions by pattern

typedef VEC(ElfSymbol) Matches;

typedef struct {
    Arena scratch;
    const char *pattern;
    const char *identifier; // what every match holds, even mangled; or ""
    // In "f(char*)" or "main.(*T).f" the star is a pointer's if some function is called just that.
    Matches loose, literal;
} Matcher;

// "ns::f[abi:cxx11](int) [clone .isra.0]" is "ns::f.isra.0", as the same clone would be in C.
static const char *short_name(Arena *arena, const char *mangled, const char *full) {
    const char *suffix = strstr(full, " [clone ") ? strchr(mangled, '.') : NULL;
    char *name = arena_printf(arena, "%s%s", demangle(arena, mangled, false), suffix ? suffix : "");
    for (char *tag; (tag = strstr(name, "[abi:")) && strchr(tag, ']');) {
        const char *rest = strchr(tag, ']') + 1;
        memmove(tag, rest, strlen(rest) + 1);
    }
    return name;
}

static void offer(Matcher *matcher, const ElfSymbol *symbol) {
    const char *pattern = matcher->pattern;
    bool matches = wildcard_match(pattern, symbol->name);
    bool is_literal = matches && has_wildcard(pattern) && equal(pattern, symbol->name);
    if (!matches && symbol->name[0] == '_') {
        Arena names = {0};
        const char *full = demangle(&names, symbol->name, true);
        is_literal = equal(pattern, full) && has_wildcard(pattern);
        // Unless the pattern speaks of parameters, "*Request*" is not about their types.
        matches = full != symbol->name &&
                  ((strchr(pattern, '(') && wildcard_match(pattern, full)) ||
                   wildcard_match(pattern, short_name(&names, symbol->name, full)));
        arena_free(&names);
    }
    if (matches)
        vec_push(&matcher->scratch, is_literal ? &matcher->literal : &matcher->loose, *symbol);
}

// The unlikely branches of a function are jumped to, and never called.
static bool is_cold_part(const char *name) {
    return ends_with(name, ".cold") || strstr(name, ".cold.");
}

// The mold linker names the stubs through which a program calls its libraries.
static bool is_stub(const char *name) {
    return ends_with(name, "$plt") || ends_with(name, "$pltgot");
}

static void offer_functions(Matcher *matcher, Binary *binary, SymbolTable *table) {
    bool wants_cold_parts = strstr(matcher->pattern, ".cold");
    bool wants_stubs = strstr(matcher->pattern, "$plt");
    uint64_t file_offset = 0;
    vec_each (symbol, &table->symbols)
        if (strstr(symbol->name, matcher->identifier) && is_function(symbol) &&
            (wants_cold_parts || !is_cold_part(symbol->name)) &&
            (wants_stubs || !is_stub(symbol->name)) &&
            binary_file_offset(binary, symbol->address, &file_offset))
            offer(matcher, symbol);
}

static void keep_best_name_of_each_address(Matches *matches) {
    vec_sort(matches, by_address);
    vec_keep(symbol, matches, symbol == matches->items || symbol->address != symbol[-1].address);
    vec_sort(matches, by_name);
}

BinarySymbols binary_functions(Binary *binary, const char *pattern) {
    Matcher matcher = {.pattern = pattern};
    // A dot starts the suffix of a clone, such as `.isra.0`.
    size_t length = strcspn(pattern, "*?:(<> .[]~=+-/&|!^%,");
    bool is_identifier = !pattern[length] || pattern[length] == '.';
    matcher.identifier = arena_strndup(&matcher.scratch, pattern, is_identifier ? length : 0);
    offer_functions(&matcher, binary, own_symbols(binary));
    if (has_wildcard(pattern) || !matcher.loose.count)
        offer_functions(&matcher, binary, debug_symbols(binary));
    Matches *matches = matcher.literal.count ? &matcher.literal : &matcher.loose;
    keep_best_name_of_each_address(matches);
    BinarySymbols functions = {0};
    vec_each (symbol, matches)
        vec_push(binary->arena, &functions, published(binary, symbol));
    arena_free(&matcher.scratch);
    return functions;
}

// ---- Single symbols

static const ElfSymbol *function_at(const SymbolTable *table, uint64_t address) {
    return vec_find(symbol, &table->symbols,
                    symbol->address == address && is_function(symbol) &&
                        !is_cold_part(symbol->name) && !is_stub(symbol->name));
}

bool binary_function_at(Binary *binary, uint64_t address, BinarySymbol *found) {
    const ElfSymbol *symbol = function_at(own_symbols(binary), address);
    if (!symbol)
        symbol = function_at(debug_symbols(binary), address);
    if (symbol)
        *found = published(binary, symbol);
    return symbol != NULL;
}

static const ElfSymbol *best_named(const SymbolTable *table, const char *name) {
    const ElfSymbol *best = NULL;
    vec_each (symbol, &table->symbols)
        if (equal(symbol->name, name) &&
            (!best || symbol_obscurity(symbol) < symbol_obscurity(best)))
            best = symbol;
    return best;
}

bool binary_symbol(Binary *binary, const char *name, BinarySymbol *found) {
    const ElfSymbol *symbol = best_named(own_symbols(binary), name);
    if (!symbol)
        symbol = best_named(debug_symbols(binary), name);
    if (symbol)
        *found = published(binary, symbol);
    return symbol != NULL;
}

const SymbolTable *binary_fullest_symbols(Binary *binary) {
    return debug_symbols(binary)->symbols.count ? debug_symbols(binary) : own_symbols(binary);
}

bool binary_symbol_is_ambiguous(Binary *binary, const char *name) {
    const SymbolTable *table = binary_fullest_symbols(binary);
    const ElfSymbol *best = best_named(table, name);
    return best && vec_any(symbol, &table->symbols,
                           symbol->address != best->address && !symbol->is_old_version &&
                               equal(symbol->name, name));
}

bool binary_is_clone_name(const char *name) {
    static const char *const marks[] = {".isra",    ".constprop", ".part", ".specialized",
                                        ".argelim", ".argprom",   ".cold"};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (strstr(name, marks[i]))
            return true;
    return false;
}

bool binary_is_clone(Binary *binary, uint64_t address) {
    return vec_any(symbol, &binary_fullest_symbols(binary)->symbols,
                   symbol->address == address && binary_is_clone_name(symbol->name));
}

// Go passes arguments in registers from 1.17, and since then marks the functions that do not. Its
// names all have a package; those that have none, or are a C compiler's copies, are cgo's.
Abi binary_abi(Binary *binary, const BinarySymbol *function) {
    if (!binary->info.is_go || !strchr(function->name, '.') ||
        (binary_is_clone_name(function->name) &&
         isdigit((unsigned char)strrchr(function->name, '.')[1])))
        return ABI_C;
    if (!binary->go_abi)
        binary->go_abi = binary_go_table(binary) ||
                                 best_named(binary_fullest_symbols(binary), "runtime.goexit.abi0")
                             ? ABI_GO
                             : ABI_GO_STACK;
    return ends_with(function->name, ".abi0") ? ABI_GO_STACK : binary->go_abi;
}
