#include "host/kernel/kallsyms.h"

#include <stdlib.h>
#include <string.h>

#include "base/table.h"
#include "host/arch/arch.h"

enum {
    LARGEST_KALLSYMS = 256 << 20,
    // The file gives no sizes. An address this far past a symbol is in a gap after it.
    LARGEST_FUNCTION = 256 << 10,
    LARGEST_VARIABLE = 16 << 20,
};

typedef struct {
    uint64_t address;
    const char *name, *module;
    bool is_text;
} KallsymsEntry;

// A copy, since the entries are sorted in place.
typedef struct Namesake {
    KallsymsEntry entry;
    const struct Namesake *previous;
} Namesake;

struct Kallsyms {
    Arena *arena;
    const char *path;
    bool is_read, is_sorted;
    VEC(KallsymsEntry) entries;
    KernelFunctions functions;
    Table by_name; // to the last Namesake
};

Kallsyms *kallsyms_open_file(Arena *arena, const char *path) {
    return arena_make(arena, Kallsyms, .arena = arena, .path = path);
}

Kallsyms *kallsyms_open(Arena *arena) {
    return kallsyms_open_file(arena, "/proc/kallsyms");
}

// "ffffffffc0201000 t name\t[module]"
static bool parse_line(char *line, KallsymsEntry *entry) {
    *entry = (KallsymsEntry){.address = strtoull(line, &line, 16)};
    if (line[0] != ' ' || !line[1] || line[2] != ' ')
        return false;
    entry->is_text = strchr("tTwW", line[1]) != NULL;
    line += 3;
    entry->name = strsep(&line, "\t");
    if (line && *line++ == '[')
        entry->module = strsep(&line, "]");
    return true;
}

static void read_once(Kallsyms *symbols) {
    if (symbols->is_read)
        return;
    symbols->is_read = true;
    // Megabytes long, and so not copied into the arena.
    Text text = {0};
    text_read_file(&text, symbols->path, LARGEST_KALLSYMS);
    text_add_char(&text, '\n');
    char *rest = text.bytes;
    arena_on_free(symbols->arena, free, rest);
    size_t lines = 1;
    for (const char *at = strchr(rest, '\n'); at; at = strchr(at + 1, '\n'))
        lines++;
    KallsymsEntry *all = symbols->entries.items = arena_array(symbols->arena, KallsymsEntry, lines);
    while (rest)
        symbols->entries.count += parse_line(strsep(&rest, "\n"), &all[symbols->entries.count]);
}

uint64_t kallsyms_address(Kallsyms *symbols, const char *name) {
    read_once(symbols);
    const KallsymsEntry *first = NULL; // in the file's order, which puts vmlinux before the modules
    vec_each (entry, &symbols->entries)
        if (equal(entry->name, name) && (!first || entry->name < first->name))
            first = entry;
    return first ? first->address : 0;
}

// Leaves out the padding before functions, and code that the kernel generated while running.
static bool is_function(const KallsymsEntry *entry) {
    return entry->is_text && !starts_with(entry->name, "__pfx_") &&
           !starts_with(entry->name, "__cfi_") &&
           !(entry->module &&
             (equal(entry->module, "bpf") || starts_with(entry->module, "__builtin__")));
}

KernelFunctions kallsyms_functions(Kallsyms *symbols, const char *module, const char *name) {
    read_once(symbols);
    if (!symbols->functions.count)
        vec_each (entry, &symbols->entries)
            if (is_function(entry))
                vec_push(symbols->arena, &symbols->functions,
                         (KernelFunction){entry->name, entry->module});
    return kernel_functions_matching(symbols->arena, symbols->functions, module, name);
}

static void index_names(Kallsyms *symbols) {
    read_once(symbols);
    uint64_t init_start = kallsyms_address(symbols, "_sinittext");
    uint64_t init_end = kallsyms_address(symbols, "_einittext");
    Namesake *all = arena_array(symbols->arena, Namesake, symbols->entries.count);
    for (size_t i = 0; i < symbols->entries.count; i++) {
        const KallsymsEntry *entry = &symbols->entries.items[i];
        void **last =
            table_slot(symbols->arena, &symbols->by_name, entry->name, strlen(entry->name));
        all[i] = (Namesake){*entry, *last};
        // The kernel has freed the code that it ran only to boot.
        all[i].entry.is_text &= entry->address < init_start || entry->address >= init_end;
        *last = &all[i];
    }
}

KernelAddresses kallsyms_namesakes(Kallsyms *symbols, const char *module, const char *name) {
    if (!symbols->by_name.count)
        index_names(symbols);
    const Namesake *last = table_get(&symbols->by_name, name);
    KernelAddresses found = {0};
    for (const Namesake *each = last && last->previous ? last : NULL; each; each = each->previous) {
        const KallsymsEntry *entry = &each->entry;
        if (is_function(entry) && entry->address &&
            (!module || wildcard_match(module, entry->module ? entry->module : "vmlinux")) &&
            (!found.count || vec_last(&found) != entry->address))
            vec_push(symbols->arena, &found, entry->address);
    }
    return found;
}

// Aliases keep the file's order, which has the kernel's own choice first.
static int compare_entries(const void *left_item, const void *right_item) {
    const KallsymsEntry *left = left_item, *right = right_item;
    int order = COMPARE(left->address, right->address);
    return order ? order : COMPARE(left->name, right->name);
}

static bool reaches(const KallsymsEntry *entry, uint64_t address) {
    uint64_t offset = address - entry->address;
    if (equals_one_of(entry->name, "_etext", "_einittext", "_end"))
        return offset == 0;
    return entry->address >= arch_native()->first_kernel_address &&
           offset < (entry->is_text ? LARGEST_FUNCTION : LARGEST_VARIABLE);
}

bool kallsyms_lookup(Kallsyms *symbols, uint64_t address, KernelSymbol *found) {
    read_once(symbols);
    if (!symbols->is_sorted)
        vec_sort(&symbols->entries, compare_entries);
    symbols->is_sorted = true;
    size_t below = vec_bisect(each, &symbols->entries, each->address <= address);
    const KallsymsEntry *entry = below ? &symbols->entries.items[below - 1] : NULL;
    if (!entry || entry->address == 0) // all are 0 when they are hidden
        return false;
    while (entry > symbols->entries.items && entry[-1].address == entry->address)
        entry--;
    if (!reaches(entry, address))
        return false;
    *found = (KernelSymbol){entry->name, entry->module, address - entry->address};
    return true;
}

bool kallsyms_were_hidden(const Kallsyms *symbols) {
    return symbols->is_sorted && symbols->entries.count && !vec_last(&symbols->entries).address;
}
