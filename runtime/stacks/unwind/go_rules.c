#include "runtime/stacks/unwind/go_rules.h"

#include "base/text.h"
#include "host/arch/arch.h"

enum { LARGEST_SWITCHING_FUNCTION = 64 << 10 };

typedef enum {
    GO_ROLE_PLAIN,
    GO_ROLE_SWITCHES,    // to another stack, in the way that `kind` says
    GO_ROLE_LEAVES,      // for another stack, and does not come back
    GO_ROLE_INTERRUPTS,  // a signal handler has made it look as if it had been called
    GO_ROLE_HANDLER,     // of signals. Go's own stacks end there
    GO_ROLE_ENDS_SIGNAL, // handlers return to it
    GO_ROLE_SCHEDULES,
    GO_ROLE_VFORKS,
    GO_ROLE_CALLED_BY_C, // its frame is laid out as in C
} GoRole;

typedef struct {
    const char *name;
    GoRole role;
    GoSwitch kind;
} KnownFunction;

static const KnownFunction known_functions[] = {
    {"runtime.systemstack", GO_ROLE_SWITCHES, GO_FOR_GOROUTINE},
    {"runtime.asmcgocall", GO_ROLE_SWITCHES, GO_FOR_GOROUTINE},
    {"runtime.morestack", GO_ROLE_SWITCHES, GO_FOR_GROWTH},
    {"runtime.cgocallback", GO_ROLE_SWITCHES, GO_IN_CALLBACK},
    {"runtime.mcall", .role = GO_ROLE_LEAVES},
    {"runtime.clone", .role = GO_ROLE_LEAVES},
    {"runtime.switchToCrashStack0", .role = GO_ROLE_LEAVES},
    {"gogo", .role = GO_ROLE_LEAVES},
    {"runtime.asyncPreempt", .role = GO_ROLE_INTERRUPTS},
    {"runtime.sigpanic", .role = GO_ROLE_INTERRUPTS},
    {"runtime.sigpanic0", .role = GO_ROLE_INTERRUPTS},
    {"runtime.sigtramp", .role = GO_ROLE_HANDLER},
    {"runtime.sigreturn", .role = GO_ROLE_ENDS_SIGNAL},
    {"runtime.sigreturn__sigaction", .role = GO_ROLE_ENDS_SIGNAL},
    {"runtime.schedule", .role = GO_ROLE_SCHEDULES},
    {"syscall.rawVforkSyscall", .role = GO_ROLE_VFORKS},
    {"crosscall2", .role = GO_ROLE_CALLED_BY_C},
};

static KnownFunction recognise(GoTable *table, const GoFunction *function) {
    const char *name = go_name(table, function->name);
    for (size_t i = 0; i < COUNT_OF(known_functions); i++)
        // The wrappers between Go's calling conventions have their functions' names.
        if (equal(name, known_functions[i].name) && !go_function_is_wrapper(table, function))
            return known_functions[i];
    return (KnownFunction){name, GO_ROLE_PLAIN, GO_BY_FRAME_POINTER};
}

// Where an instruction stands in a function that moves the stack pointer in ways of its own. Such
// a function is parts that each end in a return. In each, the first such move leaves the frame, and
// the last of several comes back to it.
typedef struct {
    uint64_t end; // of the instruction
    bool is_away; // from its frame
    bool is_in_later_part;
    bool is_at_call;
} Standing;

static bool decode(GoTable *table, const GoFunction *function, uint64_t address,
                   Instruction *instruction) {
    uint8_t bytes[LONGEST_INSTRUCTION];
    size_t size = function->end - address < sizeof bytes ? function->end - address : sizeof bytes;
    return size && go_read_code(table, address, bytes, size) &&
           arch_native()->decode(bytes, size, address, instruction);
}

static bool find_standing(GoTable *table, const GoFunction *function, uint64_t address,
                          bool comes_back, Standing *standing) {
    *standing = (Standing){0};
    GoRun run = go_run_begin(function, function->frame_sizes);
    unsigned moves_before = 0, moves_after = 0;
    Instruction next = {.end = function->entry};
    while (go_run_seek(table, &run, next.end) && decode(table, function, next.end, &next)) {
        bool is_before = next.end <= address;
        if (!is_before && !standing->end) {
            standing->end = next.end;
            standing->is_at_call = next.flow == FLOW_CALL;
        }
        if (next.flow == FLOW_RETURN && !is_before)
            break;
        if (next.flow == FLOW_RETURN) {
            standing->is_in_later_part |= moves_before > 0;
            moves_before = 0;
        }
        // The table follows pushes and pops, so a run ends with each.
        if (next.moves_stack && next.flow == FLOW_NEXT && next.end != run.end)
            (*(is_before ? &moves_before : &moves_after))++;
    }
    standing->is_away = moves_before && (moves_after || !comes_back);
    return standing->end != 0;
}

static UnwindRule frame_rule(int32_t size) {
    if (size < 0 || size > INT32_MAX - RETURN_ADDRESS_BYTES)
        return (UnwindRule){.kind = RULE_UNUSABLE};
    if (HAS_LINK_REGISTER) {
        SavedPlace place = size ? SAVED_BY_RULE_BASE : SAVED_IN_PLACE;
        return (UnwindRule){.kind = RULE_DIRECT,
                            .base = REGISTER_SP,
                            .offset = size,
                            .fp_place = place,
                            .fp_offset = -RETURN_ADDRESS_BYTES,
                            .base_place = place,
                            .return_register = REGISTER_IP};
    }
    return (UnwindRule){.kind = RULE_DIRECT,
                        .base = REGISTER_SP,
                        .offset = size + RETURN_ADDRESS_BYTES,
                        .fp_place = size ? SAVED_BY_FRAME : SAVED_IN_PLACE,
                        .fp_offset = -FRAME_RECORD_BYTES,
                        .base_place = SAVED_NOWHERE,
                        .return_register = REGISTER_IP};
}

static UnwindRule switching_rule(int32_t size, GoSwitch kind) {
    UnwindRule rule = frame_rule(size);
    rule.kind = rule.kind == RULE_DIRECT ? RULE_GO_SWITCH : rule.kind;
    rule.addend = (uint8_t)kind;
    return rule;
}

static UnwindRule rule_by_standing(KnownFunction known, Standing standing, int32_t size) {
    if (known.role == GO_ROLE_LEAVES)
        return standing.is_away ? (UnwindRule){.kind = RULE_OUTERMOST} : frame_rule(size);
    if (known.role == GO_ROLE_SWITCHES && !standing.is_in_later_part)
        return standing.is_away ? switching_rule(size, known.kind) : frame_rule(size);
    // The vDSO's callers make a system call instead in a later part, on the other stack.
    if (!standing.is_away && !(standing.is_in_later_part && known.role == GO_ROLE_PLAIN && size))
        return frame_rule(size);
    if (size)
        return switching_rule(HAS_LINK_REGISTER ? size : FRAME_RECORD_BYTES - RETURN_ADDRESS_BYTES,
                              GO_BY_FRAME_POINTER);
    if (known.role != GO_ROLE_SWITCHES || !standing.is_at_call || !GO_SAVED_SP_IN_CGO_CALL)
        return (UnwindRule){.kind = RULE_UNUSABLE};
    UnwindRule rule = frame_rule(0);
    rule.kind = RULE_INDIRECT;
    rule.offset = GO_SAVED_SP_IN_CGO_CALL;
    rule.addend = RETURN_ADDRESS_BYTES;
    return rule;
}

// Assembly may lower the stack pointer again, below where its prologue saved the link register.
static int32_t room_below_frame(GoTable *table, const GoFunction *function, int32_t size) {
    enum { MAX_ROOM = 64 };
    GoRun run = go_run_begin(function, function->frame_sizes);
    bool has_run = go_run_seek(table, &run, function->entry);
    while (has_run && !run.value)
        has_run = go_run_seek(table, &run, run.end);
    return has_run && run.value > 0 && size > run.value && size - run.value <= MAX_ROOM
               ? size - run.value
               : 0;
}

static UnwindRule make_rule(GoTable *table, const GoFunction *function, uint64_t address,
                            uint64_t *end) {
    KnownFunction known = recognise(table, function);
    *end = function->end;
    if (known.role == GO_ROLE_ENDS_SIGNAL)
        return (UnwindRule){.kind = RULE_SIGNAL};
    if (function->is_outermost && known.role != GO_ROLE_HANDLER)
        return (UnwindRule){.kind = RULE_OUTERMOST};
    GoRun run = go_run_begin(function, function->frame_sizes);
    if (!go_run_seek(table, &run, address))
        return (UnwindRule){.kind = RULE_UNUSABLE};
    *end = run.end;
    if (function->switches_stack) {
        Standing standing;
        bool comes_back = known.role != GO_ROLE_LEAVES && known.kind != GO_FOR_GROWTH;
        if (function->end - function->entry > LARGEST_SWITCHING_FUNCTION ||
            !find_standing(table, function, address, comes_back, &standing))
            return (UnwindRule){.kind = RULE_UNUSABLE};
        *end = standing.end;
        return rule_by_standing(known, standing, run.value);
    }
    if (known.role == GO_ROLE_SCHEDULES)
        return switching_rule(run.value, GO_IN_SCHEDULER);
    if (known.role == GO_ROLE_VFORKS && run.value == -RETURN_ADDRESS_BYTES)
        return (UnwindRule){
            .kind = RULE_DIRECT, .base = REGISTER_SP, .return_register = GO_VFORK_RETURN_REGISTER};
    UnwindRule rule = frame_rule(run.value);
    if (known.role == GO_ROLE_INTERRUPTS && rule.kind == RULE_DIRECT)
        rule.kind = RULE_INJECTED;
    if (HAS_LINK_REGISTER && known.role == GO_ROLE_CALLED_BY_C && run.value > 0) {
        rule.fp_place = rule.base_place = SAVED_BY_FRAME;
        rule.fp_offset = -FRAME_RECORD_BYTES;
        rule.base_offset = -RETURN_ADDRESS_BYTES;
    } else if (HAS_LINK_REGISTER && known.role == GO_ROLE_PLAIN && run.value > 0) {
        rule.base_offset = (int16_t)room_below_frame(table, function, run.value);
        rule.fp_offset = (int16_t)(rule.base_offset - RETURN_ADDRESS_BYTES);
    }
    return rule;
}

bool go_find_rule(GoTable *table, uint64_t address, uint64_t *end, UnwindRule *rule) {
    GoFunction function, next;
    if (!go_function_at(table, address, &function))
        return false;
    *rule = make_rule(table, &function, address, end);
    // A return address is looked up one byte earlier, and a handler's is at a function's entry.
    if (*end == function.end && go_function(table, function.index + 1, &next) &&
        recognise(table, &next).role == GO_ROLE_ENDS_SIGNAL) {
        if (address + 1 == *end)
            *rule = (UnwindRule){.kind = RULE_SIGNAL};
        else
            --*end;
    }
    return true;
}
