// The calls that a file makes to a function.
#include <stdlib.h>
#include <string.h>

#include "host/elf/code_ranges.h"

// How far back tail callers are followed, and how far a short jump reaches.
enum { MAX_TAIL_CALLERS = 4, SHORT_JUMP_BYTES = 130 };

static int by_target(const void *left_item, const void *right_item) {
    const Transfer *left = left_item, *right = right_item;
    return COMPARE(left->target, right->target);
}

static void list_transfers(Code *code) {
    code->has_transfers = true;
    vec_each (segment, &code->segments) {
        for (uint64_t at = 0; at < segment->size; at++) {
            uint64_t address = segment->start + at;
            uint64_t to =
                arch_native()->guess_target(segment->bytes + at, segment->size - at, address);
            if (to && code_is_executable(code, to))
                vec_push(code->binary->arena, &code->transfers, (Transfer){to, address});
        }
    }
    vec_sort(&code->transfers, by_target);
}

// The index of the first whose target is not below `target`.
static size_t first_transfer(Code *code, uint64_t target) {
    if (!code->has_transfers)
        list_transfers(code);
    return vec_bisect(transfer, &code->transfers, transfer->target < target);
}

// In a table, in a relocation, or as a constant in code that has a fixed address.
static bool is_address_stored(const Binary *binary, uint64_t function) {
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->file.elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC))
            continue;
        bool is_code = header.sh_flags & SHF_EXECINSTR;
        Elf_Data *data =
            is_code && !binary->info.has_fixed_addresses ? NULL : elf_rawdata(section, NULL);
        if (data && data->d_buf && memmem(data->d_buf, data->d_size, &function, is_code ? 4 : 8))
            return true;
    }
    return false;
}

static void add_callers(Code *code, uint64_t function, int depth, Callers *callers);

static void add_tail_caller(const Piece *piece, uint64_t function, int depth, Callers *callers) {
    if (piece->range.start == function)
        return;
    if (depth < MAX_TAIL_CALLERS)
        add_callers(piece->code, piece->range.start, depth + 1, callers);
    else
        callers->has_others = true;
}

static void add_short_jumps(Code *code, uint64_t function, int depth, Callers *callers) {
    for (uint64_t at = function - SHORT_JUMP_BYTES; at < function + SHORT_JUMP_BYTES; at++) {
        const FunctionRange *range = code_range_at(code, at);
        if (!range)
            continue;
        at = range->end - 1;
        const Piece *piece = code_explore(code, range->start);
        bool jumps =
            vec_any(exit, &piece->exits,
                    exit->target == function && exit->instruction.end - exit->instruction.address <
                                                    arch_native()->shortest_transfer);
        if (jumps)
            add_tail_caller(piece, function, depth, callers);
    }
}

static void add_callers(Code *code, uint64_t function, int depth, Callers *callers) {
    if (vec_has(&callers->functions, function))
        return;
    Arena *arena = code->binary->arena;
    vec_push(arena, &callers->functions, function);
    callers->has_others |= code_is_exported(code, function);
    add_short_jumps(code, function, depth, callers);
    for (size_t i = first_transfer(code, function);
         i < code->transfers.count && code->transfers.items[i].target == function; i++) {
        uint64_t address = code->transfers.items[i].address;
        const FunctionRange *range = code_range_at(code, address);
        const Piece *piece = range ? code_explore(code, range->start) : NULL;
        Instruction transfer = {.flow = FLOW_NEXT};
        if (piece && piece_has_instruction(piece, address))
            code_decode(code, address, &transfer);
        if (transfer.flow == FLOW_JUMP || transfer.flow == FLOW_BRANCH)
            add_tail_caller(piece, function, depth, callers);
        else if (transfer.flow == FLOW_CALL && piece_can_probe(piece, transfer.end))
            vec_push(arena, &callers->returns, transfer.end);
        else
            callers->has_others = true;
    }
}

Callers code_callers(Code *code, uint64_t function) {
    Callers callers = {0};
    add_callers(code, function, 0, &callers);
    return callers;
}

bool code_has_only(Code *code, const Callers *callers) {
    return !callers->has_others && callers->returns.count &&
           !vec_any(function, &callers->functions, is_address_stored(code->binary, *function));
}

static void list_stubs(Code *code) {
    code->has_stubs = true;
    uint64_t previous = 0;
    for (size_t i = first_transfer(code, 0); i < code->transfers.count; i++) {
        Instruction call = {.target = code->transfers.items[i].target};
        const DynamicLink *link = call.target == previous ? NULL : code_link_of(code, &call);
        if (link && link->import)
            vec_push(code->binary->arena, &code->stubs, (ImportStub){call.target, link->import});
        previous = call.target;
    }
}

const ImportStubs *code_import_stubs(Code *code) {
    if (!code->has_stubs)
        list_stubs(code);
    return &code->stubs;
}

Callers code_callers_of_import(Code *code, Code *library, uint64_t function) {
    const ImportStubs *stubs = code_import_stubs(code);
    Callers callers = {0};
    DynamicLink link;
    vec_each (stub, stubs)
        if (code_export(library, stub->import, &link) && link.address == function)
            add_callers(code, stub->address, 0, &callers);
    return callers;
}
