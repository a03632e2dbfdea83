// Where a call of a function can end.
#include "host/elf/code_ranges.h"

typedef struct {
    Code *code;
    const DynamicLink *link;
} PendingLink;

typedef struct {
    ExitSearch search;
    Arena *arena, scratch;
    FunctionExits exits;
    Table seen; // pieces
    VEC(Piece *) waiting;
    VEC(PendingLink) links;
} ExitCollector;

static void add_site(ExitCollector *collector, const Code *code, ExitSite site) {
    site.binary = code->binary;
    vec_push(collector->arena, &collector->exits.sites, site);
    collector->exits.has_return |= site.kind != EXIT_JUMP;
}

static void add_piece(ExitCollector *collector, Piece *piece) {
    if (table_add(&collector->scratch, &collector->seen, (const void *)&piece, sizeof(Piece *)))
        vec_push(&collector->scratch, &collector->waiting, piece);
}

// An IFUNC's resolver takes the address of each implementation.
static bool add_linked(ExitCollector *collector, Code *code, DynamicLink link) {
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

static bool follow_link(ExitCollector *collector, Code *code, const DynamicLink *link) {
    if (!link->import)
        return add_linked(collector, code, *link);
    DynamicLink found;
    const Libraries *libraries =
        code_libraries(code, collector->search.libraries, collector->search.pid);
    vec_each (library, libraries)
        if (code_export(binary_code(*library), link->import, &found))
            return add_linked(collector, binary_code(*library), found);
    return false;
}

static void add_exits_of(ExitCollector *collector, Piece *piece, bool is_own) {
    collector->exits.is_incomplete |= piece->is_incomplete;
    vec_each (other, &piece->continuations)
        add_piece(collector, *other);
    vec_each (exit, &piece->exits) {
        // Once its stack has grown, a Go function starts again, before the place of its entry
        // probe.
        if (piece->range.is_go && exit->target == piece->range.start &&
            code_past_stack_check(piece->code, exit->target) != exit->target)
            continue;
        bool is_return = exit->instruction.flow == FLOW_RETURN;
        if (piece_can_probe(piece, exit->instruction.address))
            add_site(collector, piece->code,
                     (ExitSite){is_return ? EXIT_RETURN : EXIT_JUMP,
                                .address = exit->instruction.address, .target = exit->target,
                                .is_own = is_own});
        else
            collector->exits.is_incomplete |= is_return;
        // Another file may define the name too, and so take the place of this one's function.
        collector->exits.is_incomplete |= exit->to && exit->link;
        if (exit->to)
            add_piece(collector, exit->to);
        else if (exit->link)
            vec_push(&collector->scratch, &collector->links,
                     (PendingLink){piece->code, exit->link});
        else
            collector->exits.is_incomplete |= !is_return;
    }
}

static void add_waiting_exits(ExitCollector *collector, const Piece *own) {
    while (collector->waiting.count) {
        Piece *piece = collector->waiting.items[--collector->waiting.count];
        add_exits_of(collector, piece, piece == own);
    }
}

static void add_callers(ExitCollector *collector, Code *code, const Callers *callers) {
    vec_each (address, &callers->returns)
        add_site(collector, code, (ExitSite){EXIT_AFTER_CALL, .address = *address});
}

FunctionExits code_exits(Binary *binary, uint64_t address, ExitSearch search) {
    ExitCollector collector = {.search = search, .arena = binary->arena};
    FunctionExits *exits = &collector.exits;
    Piece *own = code_explore(binary_code(binary), address);
    add_piece(&collector, own);
    add_waiting_exits(&collector, own);
    // Probes in the callers cost nothing to the other users of a library's function.
    Callers callers = {0};
    if (exits->is_incomplete || collector.links.count)
        callers = code_callers(own->code, address);
    add_callers(&collector, own->code, &callers);
    bool has_callers = collector.links.count && code_has_only(own->code, &callers);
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
    if (exits->is_incomplete && search.program && code_is_exported(own->code, address)) {
        Code *program = binary_code(search.program);
        callers = code_callers_of_import(program, own->code, address);
        add_callers(&collector, program, &callers);
    }
    arena_free(&collector.scratch);
    return *exits;
}
