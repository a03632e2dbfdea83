#include "host/elf/code_ranges.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

Code *binary_code(Binary *binary) {
    if (binary->code)
        return binary->code;
    Code *code = binary->code = arena_new(binary->arena, Code);
    code->binary = binary;
    vec_each (segment, &binary->segments) {
        Elf_Data *data = segment->p_flags & PF_X
                             ? elf_getdata_rawchunk(binary->file.elf, (int64_t)segment->p_offset,
                                                    segment->p_filesz, ELF_T_BYTE)
                             : NULL;
        if (data)
            vec_push(binary->arena, &code->segments,
                     (CodeSegment){segment->p_vaddr, data->d_size, data->d_buf});
    }
    return code;
}

void code_close(Code *code) {
    if (code)
        dwarf_cfi_end(code->rules);
}

static const CodeSegment *segment_at(const Code *code, uint64_t address) {
    return vec_find(segment, &code->segments, address - segment->start < segment->size);
}

bool code_is_executable(const Code *code, uint64_t address) {
    return segment_at(code, address) != NULL;
}

bool code_decode(const Code *code, uint64_t address, Instruction *instruction) {
    const CodeSegment *segment = segment_at(code, address);
    uint64_t within = segment ? address - segment->start : 0;
    return segment && arch_native()->decode(segment->bytes + within, segment->size - within,
                                            address, instruction);
}

bool code_read_stub(const Code *code, uint64_t address, Instruction *jump) {
    const CodeSegment *segment = segment_at(code, address);
    uint64_t within = segment ? address - segment->start : 0;
    return segment &&
           arch_native()->read_stub(segment->bytes + within, segment->size - within, address, jump);
}

static int by_start(const void *left_item, const void *right_item) {
    const FunctionRange *left = left_item, *right = right_item;
    return COMPARE(left->start, right->start);
}

// libdw finds the entries, but does not give their extents. These are the fields as compilers and
// linkers write them; code_range_at() has libdw confirm a range before it is used.
typedef struct __attribute__((packed)) {
    int32_t start; // from this field
    uint32_t size;
    uint8_t augmentation_size;
} RuleEntry;

static void read_rule_ranges(Code *code) {
    Elf *elf = code->binary->file.elf;
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(elf_section_named(elf, ".eh_frame", &header), NULL);
    if (!data || !data->d_buf)
        return;
    code->rules = dwarf_getcfi_elf(elf);
    const unsigned char *identity = (const unsigned char *)elf_getident(elf, NULL);
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off at = 0; dwarf_next_cfi(identity, data, true, at, &at, &entry) == 0;) {
        RuleEntry fields;
        if (dwarf_cfi_cie_p(&entry) || entry.fde.end - entry.fde.start < (ptrdiff_t)sizeof fields)
            continue;
        memcpy(&fields, entry.fde.start, sizeof fields);
        uint64_t start = header.sh_addr + (uint64_t)(entry.fde.start - (uint8_t *)data->d_buf) +
                         (uint64_t)(int64_t)fields.start;
        if (!fields.size || !segment_at(code, start) ||
            segment_at(code, start) != segment_at(code, start + fields.size - 1))
            continue;
        if (code->rule_ranges.all.count)
            vec_last(&code->rule_ranges.all).next_start = start;
        vec_push(code->binary->arena, &code->rule_ranges.all,
                 (FunctionRange){start, start + fields.size, .has_rules = true,
                                 .has_landing_pads = fields.augmentation_size > 0});
    }
}

static void read_symbol_ranges(Code *code) {
    vec_each (symbol, &binary_fullest_symbols(code->binary)->symbols)
        if (symbol->type == STT_FUNC && symbol->size && segment_at(code, symbol->address) &&
            segment_at(code, symbol->address) ==
                segment_at(code, symbol->address + symbol->size - 1))
            vec_push(code->binary->arena, &code->symbol_ranges.all,
                     (FunctionRange){symbol->address, .end = symbol->address + symbol->size});
}

static int holds_address(const void *key, const void *item) {
    uint64_t address = *(const uint64_t *)key;
    const FunctionRange *range = item;
    return address < range->start ? -1 : address >= range->end;
}

static FunctionRange *find_range(Code *code, FunctionRanges *ranges, void (*read)(Code *code),
                                 uint64_t address) {
    if (!ranges->is_read) {
        ranges->is_read = true;
        read(code);
        vec_sort(&ranges->all, by_start);
    }
    return ranges->all.count ? bsearch(&address, ranges->all.items, ranges->all.count,
                                       sizeof(FunctionRange), holds_address)
                             : NULL;
}

// After a panic that is recovered, compiled code goes on at a place that no jump leads to. In FIPS
// mode, a program checks its cryptographic code as it starts.
static FunctionRange *go_range(Code *code, const GoFunction *function) {
    FunctionRange *range = table_find(&code->go_ranges, &function->entry, sizeof function->entry);
    if (range)
        return range;
    GoTable *table = code->binary->go_table;
    range = arena_make(
        code->binary->arena, FunctionRange, function->entry,
        function->entry + go_function_size(table, function), .has_rules = true,
        .has_landing_pads = !function->is_assembly, .is_go = true,
        .keeps_jumps_within = !function->is_assembly && !go_function_is_wrapper(table, function),
        .is_checksummed = starts_with(go_name(table, function->name), "crypto/internal/fips140"));
    *table_slot(code->binary->arena, &code->go_ranges, &range->start, sizeof range->start) = range;
    return range;
}

FunctionRange *code_range_at(Code *code, uint64_t address) {
    GoFunction function;
    if (binary_go_function(code->binary, address, &function)) {
        FunctionRange *range = go_range(code, &function);
        return address < range->end ? range : NULL;
    }
    FunctionRange *range = find_range(code, &code->rule_ranges, read_rule_ranges, address);
    RuleRow row;
    if (range &&
        (range->piece || (code_rule_at(code, range->start, &row) && row.end <= range->end)))
        return range;
    return find_range(code, &code->symbol_ranges, read_symbol_ranges, address);
}

bool code_rule_at(const Code *code, uint64_t address, RuleRow *row) {
    GoFunction function;
    if (binary_go_function(code->binary, address, &function)) {
        GoRun run = go_run_begin(&function, function.frame_sizes);
        bool is_found = go_run_seek(code->binary->go_table, &run, address);
        *row = (RuleRow){run.end, run.value > 0};
        return is_found;
    }
    const Arch *arch = arch_native();
    Dwarf_Frame *frame = NULL;
    if (!code->rules || dwarf_cfi_addrframe(code->rules, address, &frame) != 0)
        return false;
    Dwarf_Op *steps = NULL;
    size_t count = 0;
    dwarf_frame_info(frame, NULL, &row->end, NULL);
    row->has_frame =
        dwarf_frame_cfa(frame, &steps, &count) == 0 && count &&
        !(count == 1 && steps->atom == DW_OP_bregx && steps->number < arch->dwarf_register_count &&
          arch->dwarf_registers[steps->number].offset == arch->stack_pointer.offset &&
          steps->number2 <= arch->first_stack_argument);
    free(frame);
    return row->end > address;
}
