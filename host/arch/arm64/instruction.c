// Every instruction has the same length, so only those that steer or move the stack are decoded.
#include <string.h>

#include "host/arch/arm64/arm64.h"
#include "host/arch/arm64/encoding.h"

enum { PAGE = 4096, MAX_LOOK_AHEAD = 32 };

// 0, which is no instruction, past the end.
static uint32_t word_at(const uint8_t *code, size_t size, size_t index) {
    uint32_t word = 0;
    if (index < size / A64_BYTES)
        memcpy(&word, code + index * A64_BYTES, sizeof word);
    return word;
}

static Flow flow_of(uint32_t word) {
    bool is_trap = word >> 16 == 0 || A64_IS(word, 0xffe0001f, 0xd4200000) || // udf, brk
                   A64_IS(word, 0xffe0001f, 0xd4400000);                      // hlt
    if (is_trap)
        return FLOW_STOP;
    if (A64_IS_CALL(word) || A64_IS_CALL_BY_REGISTER(word))
        return FLOW_CALL;
    // By another register than x30, a return is not known to go to the caller. retaa names 31.
    if (A64_IS_RETURN(word) || A64_IS_JUMP_BY_REGISTER(word))
        return a64_source(word) >= A64_LINK ? FLOW_RETURN : FLOW_JUMP;
    if (A64_IS_JUMP(word))
        return FLOW_JUMP;
    return A64_IS_BRANCH_ON_FLAGS(word) || A64_IS_BRANCH_ON_ZERO(word) || A64_IS_BRANCH_ON_BIT(word)
               ? FLOW_BRANCH
               : FLOW_NEXT;
}

static uint64_t target_of(uint32_t word, uint64_t address) {
    if (A64_IS_JUMP(word) || A64_IS_CALL(word))
        return address + (uint64_t)(a64_signed_field(word, 0, 26) * A64_BYTES);
    return flow_of(word) == FLOW_BRANCH ? address + (uint64_t)a64_branch_reach(word) : 0;
}

static uint64_t distance_in_address(uint32_t word) {
    return (uint64_t)(a64_signed_field(word, 5, 19) * 4 + a64_field(word, 29, 2));
}

static uint64_t page_of(uint32_t word, uint64_t address) {
    return (address / PAGE + distance_in_address(word)) * PAGE;
}

// A switch adds an entry of its table to the address of a label, and jumps there. That label is
// code, and nothing is read from it.
static bool is_base_of_switch(const uint8_t *code, size_t size) {
    uint32_t base = a64_destination(word_at(code, size, 0));
    for (size_t i = 1; i <= 3; i++) {
        uint32_t add = word_at(code, size, i), jump = word_at(code, size, i + 1);
        if (add >> 24 == 0x8b && a64_source(add) == base && A64_IS_JUMP_BY_REGISTER(jump))
            return a64_source(jump) == a64_destination(add);
    }
    return false;
}

// swapcontext() saves a label as the place to resume: adr x30, LABEL ... LABEL: mov x30, xN; ret.
// Other hand-written code points x30 at a table, so the label's instructions must be just those.
static uint64_t resumption_of(const uint8_t *code, size_t size, uint64_t address) {
    uint32_t word = word_at(code, size, 0);
    uint64_t distance = distance_in_address(word);
    if (!A64_IS_ADDRESS(word) || a64_destination(word) != A64_LINK || distance % A64_BYTES ||
        distance >= size)
        return 0;
    size_t at = distance / A64_BYTES;
    at += A64_IS_HINT(word_at(code, size, at));
    bool restores_link = A64_IS(word_at(code, size, at), 0xffe0ffff, 0xaa0003fe);
    return restores_link && flow_of(word_at(code, size, at + 1)) == FLOW_RETURN ? address + distance
                                                                                : 0;
}

// An address takes two instructions, which need not be neighbours. It counts as the first one's.
static uint64_t reference_of(const uint8_t *code, size_t size, uint64_t address) {
    uint32_t word = word_at(code, size, 0);
    if (A64_IS_LOAD_LITERAL(word))
        return address + (uint64_t)(a64_signed_field(word, 5, 19) * A64_BYTES);
    if (A64_IS_ADDRESS(word))
        return is_base_of_switch(code, size) || resumption_of(code, size, address)
                   ? 0
                   : address + distance_in_address(word);
    for (size_t i = 1; A64_IS_PAGE(word) && i < MAX_LOOK_AHEAD; i++) {
        uint32_t next = word_at(code, size, i);
        bool uses_page = a64_source(next) == a64_destination(word);
        if (uses_page && A64_IS_ADD(next))
            return page_of(word, address) + a64_immediate(next);
        if (uses_page && A64_IS_LOAD_WORD(next))
            return page_of(word, address) + 8ULL * a64_field(next, 10, 12);
        if (A64_IS_PAGE(next) && a64_destination(next) == a64_destination(word))
            break;
    }
    return 0;
}

static bool is_pair_with_writeback(uint32_t word) {
    return A64_IS(word, 0x3a800000, 0x28800000);
}

static bool is_single_with_writeback(uint32_t word) {
    return A64_IS(word, 0x3b200400, 0x38000400);
}

static bool moves_stack(uint32_t word) {
    if (is_pair_with_writeback(word) || is_single_with_writeback(word) ||
        A64_IS(word, 0xbe800000, 0x0c800000)) // ld1 and its kin
        return a64_source(word) == A64_SP;
    bool is_logical = A64_IS(word, 0x1f800000, 0x12000000) && a64_field(word, 29, 2) != 3;
    bool is_sum = A64_IS(word, 0x3f800000, 0x11000000) || A64_IS(word, 0x3fe00000, 0x0b200000) ||
                  A64_IS(word, 0xffa0f800, 0x04205000); // addvl, addpl
    return (is_logical || is_sum) && a64_destination(word) == A64_SP;
}

// The kernel emulates plain branches, and runs other instructions from a copy. It refuses those
// that would behave differently there.
static bool may_be_refused(uint32_t word) {
    enum { STRIP_SIGNATURE = 7 };
    if (A64_IS_HINT(word))
        return word != A64_NOP && !A64_IS_BRANCH_TARGET(word) && !A64_IS_SIGNING(word) &&
               a64_field(word, 5, 7) != STRIP_SIGNATURE;
    if (A64_IS(word, 0xfe000000, 0xd6000000)) // by a register, and with a signature to check
        return a64_field(word, 10, 6) != 0;
    return A64_IS(word, 0xff000000, 0xd4000000) || // svc, brk
           A64_IS(word, 0xfff00000, 0xd5100000) || A64_IS(word, 0xfff8f01f, 0xd500401f) || // msr
           A64_IS(word, 0xffffffe0, 0xd53b4220) ||                                         // daif
           A64_IS(word, 0x3f000000, 0x08000000) || // exclusive loads and stores
           A64_IS(word, 0xfb200c00, 0x19000400) || // memcpy and memset as instructions
           A64_IS(word, 0xff000010, 0x54000010) || A64_IS_LOAD_LITERAL(word);
}

// Go's assembler builds a large constant or an address in x27, which preemption does not keep.
static bool sets_go_temporary(uint32_t word) {
    enum { GO_TEMPORARY = 27 };
    bool has_immediate = A64_IS(word, 0x1c000000, 0x10000000);
    return (has_immediate || A64_IS_LOAD_LITERAL(word)) && a64_destination(word) == GO_TEMPORARY;
}

bool arm64_may_refuse_uprobe(const uint8_t code[LONGEST_INSTRUCTION]) {
    return may_be_refused(word_at(code, LONGEST_INSTRUCTION, 0));
}

bool arm64_decode(const uint8_t *code, size_t size, uint64_t address, Instruction *decoded) {
    uint32_t word = word_at(code, size, 0);
    bool is_unallocated = A64_IS(word, 0x1a000000, 0x02000000);
    if (size < A64_BYTES || address % A64_BYTES || is_unallocated)
        return false;
    *decoded = (Instruction){
        .address = address,
        .end = address + A64_BYTES,
        .flow = flow_of(word),
        .target = target_of(word, address),
        .reference = reference_of(code, size, address),
        .resumption = resumption_of(code, size, address),
        .moves_stack = moves_stack(word),
        .is_padding = word == A64_NOP || A64_IS_BRANCH_TARGET(word),
        // Older kernels emulate it with a plain load from the program's memory, which can fault.
        .is_misexecuted = A64_IS_LOAD_LITERAL(word),
        .may_be_refused = may_be_refused(word),
        .is_repeated_by_go = sets_go_temporary(word),
    };
    return true;
}

uint64_t arm64_guess_target(const uint8_t *code, size_t size, uint64_t address) {
    if (address % A64_BYTES)
        return 0;
    uint64_t target = target_of(word_at(code, size, 0), address);
    return target ? target : reference_of(code, size, address);
}

// (bti c;) adrp x16, SLOT; ldr x17, [x16, SLOT]; add x16, x16, SLOT; (autia1716;) br x17
bool arm64_read_stub(const uint8_t *code, size_t size, uint64_t address, Instruction *jump) {
    enum { FIRST_SCRATCH = 16 };
    const uint32_t jump_by_second = 0xd61f0220;
    size_t first = A64_IS_BRANCH_TARGET(word_at(code, size, 0));
    size_t last = first + 3 + A64_IS_HINT(word_at(code, size, first + 3));
    uint32_t page = word_at(code, size, first), load = word_at(code, size, first + 1);
    if (!A64_IS_PAGE(page) || a64_destination(page) != FIRST_SCRATCH || !A64_IS_LOAD_WORD(load) ||
        a64_source(load) != FIRST_SCRATCH || word_at(code, size, last) != jump_by_second)
        return false;
    *jump = (Instruction){address + last * A64_BYTES, address + (last + 1) * A64_BYTES, FLOW_JUMP,
                          .reference = page_of(page, address + first * A64_BYTES) +
                                       8ULL * a64_field(load, 10, 12)};
    return true;
}

// ---- Frames of code that has no rules

enum { MAX_PATH_STEPS = 2048, MAX_FORKS = 32 };

// What the instructions from some address on do to the stack.
typedef struct {
    size_t at;
    InferredFrame frame;
    bool stores_record; // so the two registers are still the caller's at the start
    bool has_called;    // before any such store, so that they must be on the stack
} FramePath;

// False for an instruction whose effect is not known.
static bool follow_stack(uint32_t word, FramePath *path) {
    InferredFrame *frame = &path->frame;
    int32_t pair_offset = (int32_t)a64_signed_field(word, 15, 7) * 8;
    path->stores_record |= A64_IS_PUSH_RECORD(word) || A64_IS_STORE_RECORD(word);
    path->has_called |= flow_of(word) == FLOW_CALL && !path->stores_record;
    if ((A64_IS_POP_RECORD(word) || A64_IS_LOAD_RECORD(word)) && !path->stores_record) {
        frame->has_record = true;
        frame->record = frame->size + (A64_IS_LOAD_RECORD(word) ? pair_offset : 0);
    }
    if (!moves_stack(word))
        return true;
    if (A64_IS_GROW_STACK(word) || A64_IS_SHRINK_STACK(word))
        frame->size += (int32_t)a64_immediate(word) * (A64_IS_GROW_STACK(word) ? -1 : 1);
    else if (is_single_with_writeback(word))
        frame->size += (int32_t)a64_signed_field(word, 12, 9);
    else if (is_pair_with_writeback(word) && word >> 26 == 0x2a) // of 64-bit integers
        frame->size += pair_offset;
    else
        return false;
    return frame->size > -(1 << 28) && frame->size < 1 << 28;
}

// Follows the code to a return, which shows what is on the stack now.
bool arm64_infer_frame(const uint8_t *code, size_t size, size_t at, InferredFrame *frame) {
    FramePath forks[MAX_FORKS] = {{.at = at / A64_BYTES}};
    size_t taken[MAX_FORKS], fork_count = 1, taken_count = 0;
    for (int step = 0; fork_count && step < MAX_PATH_STEPS; step++) {
        FramePath *path = &forks[fork_count - 1];
        uint32_t word = word_at(code, size, path->at);
        Flow flow = flow_of(word);
        // Otherwise the call never returns, and the path has run into the next function.
        if (flow == FLOW_RETURN && (path->frame.has_record || !path->has_called)) {
            *frame = path->frame;
            return frame->size >= 0;
        }
        size_t here = path->at++, target = target_of(word, here * A64_BYTES) / A64_BYTES;
        bool steers = flow == FLOW_JUMP || flow == FLOW_BRANCH, is_loop = false;
        for (size_t i = 0; steers && i < taken_count; i++)
            is_loop |= taken[i] == here;
        if (steers && !is_loop && taken_count < MAX_FORKS)
            taken[taken_count++] = here;
        if (is_loop || flow >= FLOW_RETURN || (steers && !target) || !follow_stack(word, path)) {
            fork_count--;
        } else if (flow == FLOW_JUMP) {
            path->at = target;
        } else if (flow == FLOW_BRANCH && fork_count < MAX_FORKS) {
            forks[fork_count++] = *path;
            path->at = target;
        }
    }
    return false;
}
