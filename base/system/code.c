#include <stdlib.h>

#include "base/system/code_ranges.h"

// Bounds on short searches: along a function's start, and back through its tail callers.
enum { MAX_PRELUDE = 256, MAX_STACK_CHECK = 8, MAX_REGROWTH = 64, MAX_TAIL_CALLERS = 4 };

// ---- Entries

bool code_is_misexecuted(Binary *binary, uint64_t address) {
    Instruction instruction;
    return code_decode(binary_code(binary), address, &instruction) && instruction.is_misexecuted;
}

static bool calls_and_restarts(const Code *code, uint64_t address, uint64_t entry) {
    Instruction instruction = {.end = address};
    bool has_called = false;
    for (int i = 0; i < MAX_REGROWTH && code_decode(code, instruction.end, &instruction); i++) {
        if (instruction.flow > FLOW_CALL)
            return has_called && instruction.flow == FLOW_JUMP && instruction.target == entry;
        has_called |= instruction.flow == FLOW_CALL;
    }
    return false;
}

// A Go function that lacks stack has it grown, and then starts again. The check moves no argument.
static uint64_t past_stack_check(const Code *code, uint64_t entry) {
    uint64_t past = entry;
    Instruction instruction = {.end = entry};
    for (int i = 0; i < MAX_STACK_CHECK && code_decode(code, instruction.end, &instruction) &&
                    !instruction.moves_stack && instruction.flow <= FLOW_BRANCH;
         i++) {
        if (instruction.flow != FLOW_BRANCH)
            continue;
        if (!calls_and_restarts(code, instruction.target, entry))
            break;
        past = instruction.end;
    }
    return past;
}

// A jump back after the stack has moved is a call of the function by itself.
static bool loops_to_entry(const Code *code, const BinarySymbol *function) {
    bool is_seen[MAX_PRELUDE] = {true};
    uint64_t waiting[MAX_PRELUDE] = {function->address};
    for (size_t count = 1; count;) {
        Instruction instruction;
        if (!code_decode(code, waiting[--count], &instruction) || instruction.moves_stack)
            continue;
        if (instruction.target == function->address)
            return true;
        uint64_t next[] = {instruction.target,
                           instruction.flow <= FLOW_BRANCH ? instruction.end : 0};
        for (size_t i = 0; i < COUNT_OF(next); i++) {
            uint64_t within = next[i] - function->address;
            if (within < MAX_PRELUDE && within < function->size && !is_seen[within]) {
                is_seen[within] = true;
                waiting[count++] = next[i];
            }
        }
    }
    return false;
}

FunctionEntry code_entry(Binary *binary, const BinarySymbol *function) {
    const Code *code = binary_code(binary);
    FunctionEntry entry = {.address = function->address};
    if (binary_is_go(binary))
        entry.address = past_stack_check(code, function->address);
    else
        entry.is_loop = loops_to_entry(code, function);
    entry.is_misexecuted = code_is_misexecuted(binary, entry.address);
    return entry;
}

// ---- Exits

typedef struct {
    Code *code;
    const Link *link;
} PendingLink;

typedef struct {
    ExitSearch search;
    Arena *arena, scratch;
    FunctionExits exits;
    Table seen; // pieces
    VEC(Piece *) waiting;
    VEC(PendingLink) links;
} Collector;

static void add_site(Collector *collector, const Piece *piece, ExitSite site) {
    site.binary = piece->code->binary;
    vec_push(collector->arena, &collector->exits.sites, site);
    collector->exits.has_return |= site.kind != EXIT_JUMP;
}

static void add_piece(Collector *collector, Piece *piece) {
    if (table_find(&collector->seen, (const void *)&piece, sizeof(Piece *)))
        return;
    const void *key = arena_copy(&collector->scratch, (const void *)&piece, sizeof(Piece *));
    *table_slot(&collector->scratch, &collector->seen, key, sizeof(Piece *)) = piece;
    vec_push(&collector->scratch, &collector->waiting, piece);
}

// An IFUNC's resolver takes the address of each implementation.
static bool add_linked(Collector *collector, Code *code, Link link) {
    Piece *piece = code_explore(code, link.address);
    if (!link.is_indirect) {
        add_piece(collector, piece);
        return true;
    }
    bool has_any = false;
    for (size_t i = 0; i < piece->references.count; i++) {
        uint64_t address = piece->references.items[i];
        const FunctionRange *range = code_range_at(code, address);
        if (range && range->start == address) {
            add_piece(collector, code_explore(code, address));
            has_any = true;
        }
    }
    return has_any;
}

static bool follow_link(Collector *collector, Code *code, const Link *link) {
    if (!link->import)
        return add_linked(collector, code, *link);
    Link found;
    vec_each (library, code_libraries(code, collector->search.libraries, collector->search.pid))
        if (code_export(binary_code(*library), link->import, &found))
            return add_linked(collector, binary_code(*library), found);
    return false;
}

static void add_exits_of(Collector *collector, Piece *piece, bool is_own) {
    collector->exits.is_incomplete |= piece->is_incomplete;
    vec_each (other, &piece->continuations)
        add_piece(collector, *other);
    vec_each (exit, &piece->exits) {
        bool is_return = exit->instruction.flow == FLOW_RETURN;
        if (piece_can_probe(piece, exit->instruction.address))
            add_site(collector, piece,
                     (ExitSite){is_return ? EXIT_RETURN : EXIT_JUMP,
                                .address = exit->instruction.address, .target = exit->target,
                                .is_own = is_own});
        else
            collector->exits.is_incomplete |= is_return;
        if (exit->to)
            add_piece(collector, exit->to);
        else if (exit->link)
            vec_push(&collector->scratch, &collector->links,
                     (PendingLink){piece->code, exit->link});
        else
            collector->exits.is_incomplete |= !is_return;
    }
}

static void add_waiting_exits(Collector *collector, const Piece *own) {
    while (collector->waiting.count) {
        Piece *piece = collector->waiting.items[--collector->waiting.count];
        add_exits_of(collector, piece, piece == own);
    }
}

// ---- Callers

static int by_target(const void *left_item, const void *right_item) {
    const Transfer *left = left_item, *right = right_item;
    return (left->target > right->target) - (left->target < right->target);
}

// The index of the first whose target is not below `target`.
static size_t first_transfer(Code *code, uint64_t target) {
    vec_each (segment, &code->segments) {
        for (uint64_t at = 0; !code->has_transfers && at < segment->size; at++) {
            uint64_t address = segment->start + at;
            uint64_t to =
                instruction_guess_target(segment->bytes + at, segment->size - at, address);
            if (to && code_is_executable(code, to))
                vec_push(code->binary->arena, &code->transfers, (Transfer){to, address});
        }
    }
    if (!code->has_transfers && code->transfers.count)
        qsort(code->transfers.items, code->transfers.count, sizeof(Transfer), by_target);
    code->has_transfers = true;
    size_t low = 0, high = code->transfers.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (code->transfers.items[middle].target < target)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Returns whether there are callers, and every one that was found takes a probe.
static bool add_callers(Collector *collector, Code *code, uint64_t function, int depth) {
    bool has_any = false, has_all = !code_is_exported(code, function);
    for (size_t i = first_transfer(code, function);
         i < code->transfers.count && code->transfers.items[i].target == function; i++) {
        uint64_t address = code->transfers.items[i].address;
        const FunctionRange *range = code_range_at(code, address);
        const Piece *piece = range ? code_explore(code, range->start) : NULL;
        Instruction transfer;
        if (!piece || !piece_has_instruction(piece, address) ||
            !code_decode(code, address, &transfer) ||
            (transfer.flow == FLOW_JUMP && range->start == function))
            continue;
        has_any = true;
        if (transfer.flow == FLOW_JUMP)
            has_all &=
                depth < MAX_TAIL_CALLERS && add_callers(collector, code, range->start, depth + 1);
        else if (piece_can_probe(piece, transfer.end))
            add_site(collector, piece, (ExitSite){EXIT_AFTER_CALL, .address = transfer.end});
        else
            has_all = false;
    }
    return has_any && has_all;
}

static void list_stubs(Code *code) {
    code->has_stubs = true;
    uint64_t previous = 0;
    for (size_t i = first_transfer(code, 0); i < code->transfers.count; i++) {
        Instruction call = {.target = code->transfers.items[i].target};
        const Link *link = call.target == previous ? NULL : code_link_of(code, &call);
        if (link && link->import)
            vec_push(code->binary->arena, &code->stubs, (Stub){call.target, link->import});
        previous = call.target;
    }
}

static void add_callers_in_program(Collector *collector, Code *library, uint64_t function) {
    Code *program = binary_code(collector->search.program);
    if (!program->has_stubs)
        list_stubs(program);
    Link link;
    vec_each (stub, &program->stubs)
        if (code_export(library, stub->import, &link) && link.address == function)
            add_callers(collector, program, stub->address, 0);
}

FunctionExits code_exits(Binary *binary, uint64_t address, ExitSearch search) {
    Collector collector = {.search = search, .arena = binary->arena};
    FunctionExits *exits = &collector.exits;
    Piece *own = code_explore(binary_code(binary), address);
    add_piece(&collector, own);
    add_waiting_exits(&collector, own);
    // Probes in the callers cost nothing to the other users of a library's function.
    bool has_callers = (exits->is_incomplete || collector.links.count) &&
                       add_callers(&collector, own->code, address, 0);
    for (size_t i = 0; i < collector.links.count; i++) {
        PendingLink pending = collector.links.items[i];
        exits->uses_implementations |= !has_callers && pending.link->is_indirect;
        if (has_callers || (pending.link->import && !search.libraries) ||
            !follow_link(&collector, pending.code, pending.link)) {
            exits->is_incomplete = true;
            exits->leaves_file = true;
        }
        add_waiting_exits(&collector, own);
    }
    if (exits->is_incomplete && search.program && code_is_exported(own->code, address))
        add_callers_in_program(&collector, own->code, address);
    arena_free(&collector.scratch);
    return *exits;
}
