// What a Go program's own table gives in place of the symbols and DWARF that stripping removed.
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "host/elf/binary_file.h"

enum { MAX_NAME_BYTES = 512 << 20, MAX_INLINED_CALLS = 1 << 23 };

GoTable *binary_go_table(Binary *binary) {
    if (!binary->has_looked_for_go_table && binary->info.is_go)
        binary->go_table = go_table_open(&binary->file);
    binary->has_looked_for_go_table = true;
    return binary->go_table;
}

bool binary_go_function(Binary *binary, uint64_t address, GoFunction *function) {
    return binary_go_table(binary) && go_function_at(binary->go_table, address, function);
}

bool binary_has_unknown_go(Binary *binary) {
    return binary->info.is_go && !binary_go_table(binary);
}

// ---- Symbols

typedef struct {
    GoFunction function;
    const char *name;
    bool is_wrapper;
} NamedFunction;

// Up to 1.21. Only the standard library's assembly can have arguments in registers.
static bool is_old_assembly_with_registers(const char *name) {
    static const char *const starts[] = {"internal/bytealg.",
                                         "runtime/internal/syscall.",
                                         "runtime.asyncPreempt",
                                         "runtime.cmpstring",
                                         "runtime.debugCallV",
                                         "runtime.duff",
                                         "runtime.getfp",
                                         "runtime.gcWriteBarrier",
                                         "runtime.mcall",
                                         "runtime.mem",
                                         "runtime.panic",
                                         "runtime.publicationBarrier",
                                         "runtime.raceread",
                                         "runtime.racewrite",
                                         "runtime.sigpanic0",
                                         "runtime.strhash",
                                         "runtime.mapinitnoop",
                                         "runtime.sigprofNonGoWrapper",
                                         "time.now"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (starts_with(name, starts[i]))
            return true;
    return !strchr(name, '.');
}

// The table does not record a function's calling convention. Compiled code has its arguments in
// registers. Assembly that has them on the stack has a map of them there, but in old releases only
// some of it does.
static bool takes_stack(const NamedFunction *each, bool has_all_maps) {
    return each->function.is_assembly &&
           (each->function.has_argument_map ||
            (!has_all_maps && !is_old_assembly_with_registers(each->name)));
}

void go_symbols_read(Binary *binary, SymbolTable *symbols) {
    GoTable *table = binary_go_table(binary);
    Arena scratch = {0};
    VEC(NamedFunction) all = {0};
    Table wrapped = {0};
    size_t name_bytes = 0;
    for (size_t i = 0; table && i < go_function_count(table) && name_bytes < MAX_NAME_BYTES; i++) {
        NamedFunction each;
        if (!go_function(table, i, &each.function))
            continue;
        each.is_wrapper =
            !each.function.is_assembly && go_function_is_wrapper(table, &each.function);
        each.name = arena_strdup(binary->arena, go_name(table, each.function.name));
        name_bytes += strlen(each.name);
        if (*each.name)
            vec_push(&scratch, &all, each);
    }
    vec_each (each, &all)
        if (!each->is_wrapper)
            table_set(&scratch, &wrapped, each->name, each);
    const NamedFunction *sample = table_get(&wrapped, "runtime.goexit");
    bool has_all_maps = sample && sample->function.has_argument_map;
    vec_each (each, &all) {
        const GoFunction *function = &each->function;
        const NamedFunction *other = each->is_wrapper ? table_get(&wrapped, each->name) : NULL;
        // Before 1.21 all copies of a generic function have one name, and so have their wrappers.
        if (other && strchr(each->name, '['))
            continue;
        // Any other wrapper that has its function's name converts from the other convention.
        bool is_marked =
            other ? !takes_stack(other, has_all_maps) : takes_stack(each, has_all_maps);
        vec_push(
            binary->arena, &symbols->symbols,
            (ElfSymbol){is_marked ? arena_printf(binary->arena, "%s.abi0", each->name) : each->name,
                        function->entry, go_function_size(table, function), STT_FUNC,
                        .binding = STB_GLOBAL});
    }
    arena_free(&scratch);
}

// ---- Inlined calls

static int by_name_offset(const void *left_item, const void *right_item) {
    const GoInlinedCall *left = left_item, *right = right_item;
    int order = COMPARE(left->name, right->name);
    return order ? order : COMPARE(left->address, right->address);
}

static void index_inlined(Binary *binary) {
    GoTable *table = binary->go_table;
    GoInlinedCalls calls = {0};
    GoFunction function;
    for (size_t i = 0; i < go_function_count(table) && calls.count < MAX_INLINED_CALLS; i++)
        if (go_function(table, i, &function))
            go_add_inlined_calls(table, &function, binary->arena, &calls);
    vec_sort(&calls, by_name_offset);
    size_t name_bytes = 0;
    for (size_t first = 0, count = 0; first < calls.count && name_bytes < MAX_NAME_BYTES;
         first += count) {
        GoInlinedCall *same = calls.items + first;
        for (count = 1; first + count < calls.count && same[count].name == same->name;)
            count++;
        const char *name = arena_strdup(binary->arena, go_name(table, same->name));
        name_bytes += strlen(name);
        table_set(binary->arena, &binary->go_inlined, name,
                  arena_make(binary->arena, GoInlinedCalls, same, count, count));
    }
}

InlineSites go_inline_sites(Binary *binary, const char *name) {
    InlineSites sites = {0};
    if (!binary_go_table(binary))
        return sites;
    if (!binary->has_indexed_go_inlined)
        index_inlined(binary);
    binary->has_indexed_go_inlined = true;
    const GoInlinedCalls *calls = table_get(&binary->go_inlined, name);
    for (size_t i = 0; calls && i < calls->count; i++) {
        Arena scratch = {0};
        uint64_t address = calls->items[i].address;
        SourcePlaces places = go_source(binary->go_table, address, &scratch);
        const char *place = places.count && places.items->source
                                ? arena_printf(binary->arena, "%s:%u",
                                               basename(places.items->source), places.items->line)
                                : "?";
        vec_push(binary->arena, &sites,
                 (InlineSite){address, .place = place,
                              .problem = "only DWARF would say where the call starts"});
        arena_free(&scratch);
    }
    return sites;
}
