// Finds a function's instructions. A breakpoint anywhere but at the start of one corrupts the
// program, so a byte counts as code only on one of three grounds:
//  - a path of jumps and fall-throughs leads to it from a known instruction, or from a label
//    that one saves as the place to resume;
//  - a row of the unwinding rules starts there;
//  - the rules cover it, their whole range decodes as one run that agrees with all the paths, and
//    no instruction of the range treats any of it as data.
// The last two find the code that only a jump table or an exception leads to.
#include "host/elf/code_ranges.h"

enum { STARTS = 1, IS_INSIDE = 2, IS_REFERRED_TO = 4, IS_SWEPT = 8 };
// How far a path is followed in code of no known extent.
enum { LOOSE_BYTES = 4096 };

typedef struct {
    Piece *piece;
    uint64_t address;
} Start;

typedef VEC(Start) Starts;

typedef struct {
    Code *code;
    Arena scratch;
    Starts starts;
    Starts after_calls; // and other doubtful ones: taken once more is known of data in the code
    VEC(Piece *) touched;
} Explorer;

static bool holds(const Piece *piece, uint64_t address) {
    return address >= piece->range.start && address < piece->range.end;
}

static uint8_t *mark_at(const Piece *piece, uint64_t address) {
    return &piece->marks[address - piece->range.start];
}

static Piece *piece_at(Code *code, uint64_t address) {
    Arena *arena = code->binary->arena;
    FunctionRange *range = code_range_at(code, address);
    Piece *piece = range ? range->piece : table_find(&code->loose_pieces, &address, sizeof address);
    if (piece)
        return piece;
    piece = arena_new(arena, Piece);
    *piece = (Piece){code, range ? *range : (FunctionRange){address, .end = address + LOOSE_BYTES},
                     .has_bounds = range != NULL};
    piece->marks = arena_alloc(arena, piece->range.end - piece->range.start);
    piece->has_hidden_paths = piece->range.has_landing_pads;
    if (range)
        range->piece = piece;
    else
        *table_slot(arena, &code->loose_pieces, &piece->range.start, sizeof address) = piece;
    return piece;
}

static void visit(Explorer *explorer, Piece *piece, uint64_t address) {
    vec_push(&explorer->scratch, &explorer->starts, (Start){piece, address});
}

static Piece *enter(Explorer *explorer, uint64_t address) {
    Piece *piece = piece_at(explorer->code, address);
    visit(explorer, piece, address);
    return piece;
}

static uint64_t reference_of(const Piece *piece, const Instruction *instruction) {
    return instruction->reference || !piece->code->binary->info.has_fixed_addresses
               ? instruction->reference
               : instruction->constant;
}

static bool refers_to_itself(const Piece *piece, const Instruction *instruction) {
    uint64_t address = reference_of(piece, instruction);
    return holds(piece, address) && address != piece->range.start;
}

static void note_reference(Piece *piece, const Instruction *instruction) {
    uint64_t address = reference_of(piece, instruction);
    if (refers_to_itself(piece, instruction))
        *mark_at(piece, address) |= IS_REFERRED_TO;
    else if (instruction->reference && code_is_executable(piece->code, address))
        vec_push(piece->code->binary->arena, &piece->references, address);
}

static void add_exit(Explorer *explorer, Piece *piece, Exit exit) {
    if (exit.target && code_is_executable(piece->code, exit.target))
        exit.to = enter(explorer, exit.target);
    vec_push(piece->code->binary->arena, &piece->exits, exit);
}

static void follow_jump(Explorer *explorer, Piece *piece, const Instruction *jump) {
    if (holds(piece, jump->target) && jump->target != piece->range.start) {
        visit(explorer, piece, jump->target);
        return;
    }
    const DynamicLink *link = code_link_of(piece->code, jump);
    if (link) {
        bool is_plain = !link->import && !link->is_indirect;
        add_exit(explorer, piece, (Exit){*jump, link, .target = is_plain ? link->address : 0});
        return;
    }
    RuleRow row = {0};
    if (!jump->target) {
        piece->has_hidden_paths = true;
        if (piece->range.has_rules && code_rule_at(piece->code, jump->address, &row) &&
            (row.has_frame || jump->is_table_jump || piece->range.keeps_jumps_within))
            return;
    }
    add_exit(explorer, piece, (Exit){*jump, .target = jump->target});
}

// A call may never return, and then anything can follow it.
static void follow_call(Explorer *explorer, Piece *piece, const Instruction *call) {
    bool is_within = holds(piece, call->target) && call->target != piece->range.start;
    if (is_within || !(piece->has_bounds || piece->code->has_no_data))
        piece->is_incomplete = true;
    else if (holds(piece, call->end))
        vec_push(&explorer->scratch, &explorer->after_calls, (Start){piece, call->end});
}

static void follow_path(Explorer *explorer, Start start, bool is_after_call) {
    Piece *piece = start.piece;
    Instruction instruction = {.end = start.address, .flow = FLOW_NEXT};
    for (bool fell = is_after_call; instruction.flow <= FLOW_BRANCH; fell = true) {
        uint64_t address = instruction.end;
        if (!holds(piece, address)) {
            // Hand-written code may run on into the next function.
            if (!is_after_call && piece->has_bounds)
                vec_push(piece->code->binary->arena, &piece->continuations,
                         enter(explorer, address));
            piece->is_incomplete |= !piece->has_bounds;
            return;
        }
        if (*mark_at(piece, address) & STARTS)
            return;
        if ((fell && *mark_at(piece, address) & IS_REFERRED_TO) ||
            !code_decode(piece->code, address, &instruction) ||
            instruction.end > piece->range.end) {
            piece->is_incomplete = piece->has_hidden_paths = true;
            return;
        }
        *mark_at(piece, address) |= STARTS;
        for (uint64_t at = address + 1; at < instruction.end; at++)
            *mark_at(piece, at) |= IS_INSIDE;
        note_reference(piece, &instruction);
        if (instruction.resumption && holds(piece, instruction.resumption))
            visit(explorer, piece, instruction.resumption);
        is_after_call &= instruction.is_padding;
        if (instruction.flow == FLOW_CALL) {
            follow_call(explorer, piece, &instruction);
            return;
        }
        if (instruction.flow == FLOW_RETURN)
            add_exit(explorer, piece, (Exit){.instruction = instruction});
        else if (instruction.flow == FLOW_JUMP || instruction.flow == FLOW_BRANCH)
            follow_jump(explorer, piece, &instruction);
    }
}

// Marks the instructions of one run through the piece, and says whether that is all code.
static bool is_plain_code(Explorer *explorer, const Piece *piece) {
    Addresses targets = {0};
    Instruction instruction = {.end = piece->range.start};
    while (instruction.end < piece->range.end) {
        if (!code_decode(piece->code, instruction.end, &instruction) ||
            refers_to_itself(piece, &instruction))
            return false;
        *mark_at(piece, instruction.address) |= IS_SWEPT;
        if (holds(piece, instruction.target))
            vec_push(&explorer->scratch, &targets, instruction.target);
    }
    for (uint64_t at = piece->range.start; at < piece->range.end; at++)
        if ((*mark_at(piece, at) & (STARTS | IS_SWEPT)) == STARTS)
            return false;
    vec_each (target, &targets)
        if (!(*mark_at(piece, *target) & IS_SWEPT))
            return false;
    return instruction.end == piece->range.end;
}

// A jump table may lead straight into the function's `.cold` part, which starts with its frame.
static void add_cold_part(Explorer *explorer, Piece *piece) {
    RuleRow row;
    uint64_t next = piece->range.next_start;
    if (!next || !code_rule_at(piece->code, next, &row) || !row.has_frame)
        return;
    Piece *cold = enter(explorer, next);
    cold->has_hidden_paths = true;
    vec_push(piece->code->binary->arena, &piece->continuations, cold);
}

static void find_hidden_paths(Explorer *explorer, Piece *piece) {
    piece->is_swept = true;
    if (!piece->range.has_rules) {
        piece->is_incomplete = true;
        return;
    }
    add_cold_part(explorer, piece);
    bool is_plain = is_plain_code(explorer, piece);
    RuleRow row = {.end = piece->range.start};
    while (!is_plain && code_rule_at(piece->code, row.end, &row) && holds(piece, row.end))
        vec_push(&explorer->scratch, &explorer->after_calls, (Start){piece, row.end});
    piece->is_incomplete |= !is_plain;
    for (uint64_t at = piece->range.start; is_plain && at < piece->range.end; at++)
        if ((*mark_at(piece, at) & (STARTS | IS_SWEPT)) == IS_SWEPT)
            vec_push(&explorer->scratch, &explorer->after_calls, (Start){piece, at});
}

Piece *code_explore(Code *code, uint64_t address) {
    Explorer explorer = {.code = code};
    Piece *first = enter(&explorer, address);
    while (explorer.starts.count || explorer.after_calls.count || explorer.touched.count) {
        Starts *starts = explorer.starts.count ? &explorer.starts : &explorer.after_calls;
        if (!starts->count) {
            Piece *piece = explorer.touched.items[--explorer.touched.count];
            if (piece->has_hidden_paths && !piece->is_swept)
                find_hidden_paths(&explorer, piece);
            continue;
        }
        Start start = starts->items[--starts->count];
        if (!explorer.touched.count || vec_last(&explorer.touched) != start.piece)
            vec_push(&explorer.scratch, &explorer.touched, start.piece);
        follow_path(&explorer, start, starts == &explorer.after_calls);
    }
    arena_free(&explorer.scratch);
    return first;
}

bool piece_can_probe(const Piece *piece, uint64_t address) {
    Instruction instruction;
    return holds(piece, address) && (*mark_at(piece, address) & (STARTS | IS_INSIDE)) == STARTS &&
           code_decode(piece->code, address, &instruction) && !instruction.is_misexecuted &&
           !instruction.may_be_refused && !piece->range.is_checksummed;
}

bool piece_has_instruction(const Piece *piece, uint64_t address) {
    return holds(piece, address) && *mark_at(piece, address) & STARTS;
}
