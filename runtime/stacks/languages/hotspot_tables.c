#include "runtime/stacks/languages/hotspot_tables.h"

#include <string.h>

enum { MAX_ROWS = 8192, LONGEST_NAME = 128 };

static const char *const symbol_names[VM_TABLE_COUNT][VM_SYMBOL_COUNT] = {
    {"gHotSpotVMStructs", "gHotSpotVMStructEntryArrayStride", "gHotSpotVMStructEntryTypeNameOffset",
     "gHotSpotVMStructEntryOffsetOffset", "gHotSpotVMStructEntryFieldNameOffset",
     "gHotSpotVMStructEntryIsStaticOffset", "gHotSpotVMStructEntryAddressOffset"},
    {"gHotSpotVMTypes", "gHotSpotVMTypeEntryArrayStride", "gHotSpotVMTypeEntryTypeNameOffset",
     "gHotSpotVMTypeEntrySizeOffset"},
};

VmSymbols vm_symbols_find(const RuntimeFile *file) {
    VmSymbols symbols = {0};
    for (size_t table = 0; table < VM_TABLE_COUNT; table++)
        for (size_t i = 0; i < VM_SYMBOL_COUNT && symbol_names[table][i]; i++)
            symbols.addresses[table][i] = runtime_symbol(file, symbol_names[table][i]);
    return symbols;
}

// Empty if it cannot be read.
static const char *read_name(Memory *memory, uint64_t place, char name[static LONGEST_NAME]) {
    uint64_t address = memory_word(memory, place);
    size_t length = 0;
    while (length < LONGEST_NAME - 1 &&
           (name[length] = (char)memory_number(memory, address + length, 1)))
        length++;
    name[length] = '\0';
    return name;
}

static void read_table(VmStructs *structs, const uint64_t *symbols, Memory *memory, uint64_t bias) {
    uint64_t at[VM_SYMBOL_COUNT];
    for (size_t i = 0; i < VM_SYMBOL_COUNT; i++)
        at[i] = symbols[i] ? memory_word(memory, symbols[i] + bias) : 0;
    char type[LONGEST_NAME], member[LONGEST_NAME];
    for (uint64_t i = 0, row = at[VM_ROWS];
         i < MAX_ROWS && *read_name(memory, row + at[VM_TYPE], type); i++, row += at[VM_STRIDE]) {
        uint64_t *value = arena_new(&structs->arena, uint64_t);
        bool is_member = symbols[VM_MEMBER];
        *value = is_member && memory_number(memory, row + at[VM_IS_STATIC], 4)
                     ? memory_word(memory, row + at[VM_ADDRESS]) - bias
                     : memory_word(memory, row + at[VM_VALUE]);
        table_set(&structs->arena, &structs->values,
                  arena_printf(&structs->arena, "%s%s%s", type, is_member ? "::" : "",
                               is_member ? read_name(memory, row + at[VM_MEMBER], member) : ""),
                  value);
    }
}

VmStructs vm_structs_read(const VmSymbols *symbols, Memory *memory, uint64_t bias) {
    VmStructs structs = {0};
    for (size_t table = 0; table < VM_TABLE_COUNT; table++)
        read_table(&structs, symbols->addresses[table], memory, bias);
    return structs;
}

uint64_t vm_struct(VmStructs *structs, const char *names) {
    for (const char *name = names; *name; name += strspn(name, " ")) {
        size_t length = strcspn(name, " ");
        const uint64_t *value =
            table_get(&structs->values, arena_strndup(&structs->arena, name, length));
        if (value)
            return *value;
        name += length;
    }
    structs->lacks_one = true;
    return 0;
}

bool vm_struct_exists(const VmStructs *structs, const char *name) {
    return table_get(&structs->values, name) != NULL;
}
