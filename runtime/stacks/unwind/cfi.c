#include "runtime/stacks/unwind/cfi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/arch/arch.h"
#include "host/kernel/clock.h"
#include "runtime/stacks/unwind/go_rules.h"

// libelf reads a section whole, and a sparse file can claim any size at no cost to its owner.
enum { MAX_CFI_BYTES = 256 << 20, MAX_SEGMENTS = 256, PLT_ENTRY_BYTES = 16 };

// libdw runs a function's program anew for each row, and takes any memory that the program asks
// for: 2 GiB for six bytes. A file that needs more than these is treated as one with no rules.
enum { MAX_LIBDW_BYTES = 64 << 20 };
#define LONGEST_CHUNK NANOSECONDS_PER_SECOND // of CPU time; a few milliseconds are usual

struct Cfi {
    ElfFile file;
    Dwarf_CFI *frames; // null if the file has none
    GoTable *go;       // likewise
    uint64_t frames_size;
    size_t room; // that libdw may still take
    uint64_t deadline, cpu_deadline;
    bool is_abandoned; // it took too long
};

static MemoryLimit *memory_limit;

void cfi_use_memory_limit(MemoryLimit *limit) {
    memory_limit = limit;
}

// Of the largest section that libdw would read.
static uint64_t frames_size(Elf *elf) {
    uint64_t size = 0;
    size_t names = 0;
    GElf_Shdr header;
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name && strstr(name, ".eh_frame") && header.sh_size > size)
            size = header.sh_size;
    }
    return size;
}

Cfi *cfi_open(ElfFile file) {
    Cfi *cfi = must_realloc(NULL, sizeof *cfi);
    uint64_t size = frames_size(file.elf);
    *cfi = (Cfi){file, size <= MAX_CFI_BYTES ? dwarf_getcfi_elf(file.elf) : NULL,
                 go_table_open(&file), size, .room = MAX_LIBDW_BYTES};
    return cfi;
}

size_t cfi_memory(const Cfi *cfi) {
    return (cfi->frames ? cfi->frames_size : 0) + (MAX_LIBDW_BYTES - cfi->room) +
           (cfi->go ? go_table_memory(cfi->go) : 0);
}

void cfi_close(Cfi *cfi) {
    if (!cfi)
        return;
    dwarf_cfi_end(cfi->frames);
    go_table_close(cfi->go);
    elf_file_close(&cfi->file);
    free(cfi);
}

typedef struct {
    Dwarf_Op *ops;
    size_t count;
    Dwarf_Op room[3];
} Expression;

static bool is_register_plus(const Dwarf_Op *op, uint64_t *number, int64_t *offset) {
    bool is_long = op->atom == DW_OP_bregx;
    *number = is_long ? op->number : (uint64_t)op->atom - DW_OP_breg0;
    *offset = (int64_t)(is_long ? op->number2 : op->number);
    return *number < REGISTER_IP && *offset == (int32_t)*offset;
}

static SavedPlace saved_place(const Expression *saved, const UnwindRule *rule,
                              int16_t *short_offset) {
    // libdw calls a register that the file does not mention undefined, or unchanged, by a table
    // that is wrong for the base pointer. Both that are asked about are the callee's to preserve.
    if (!saved->count)
        return SAVED_IN_PLACE;
    const Dwarf_Op *last = &saved->ops[saved->count - 1];
    SavedPlace place = SAVED_NOWHERE;
    int64_t offset = (int64_t)last->number;
    if (saved->count <= 2 && last->atom == DW_OP_breg0 + REGISTER_FP)
        place = SAVED_BY_FP;
    else if (saved->count == 2 && saved->ops[0].atom == DW_OP_call_frame_cfa &&
             last->atom == DW_OP_plus_uconst)
        place = SAVED_BY_FRAME;
    if (HAS_LINK_REGISTER && place == SAVED_BY_FRAME && offset != (int16_t)offset &&
        rule->kind == RULE_DIRECT) {
        place = SAVED_BY_RULE_BASE;
        offset = (int64_t)(last->number + (uint64_t)(int64_t)rule->offset);
    }
    if (place == SAVED_NOWHERE || offset != (int16_t)offset)
        return SAVED_NOWHERE;
    *short_offset = (int16_t)offset;
    return place;
}

static SavedPlace find_saved(Dwarf_Frame *frame, int number, const UnwindRule *rule,
                             int16_t *offset) {
    Expression saved;
    return dwarf_frame_register(frame, number, saved.room, &saved.ops, &saved.count) == 0
               ? saved_place(&saved, rule, offset)
               : SAVED_NOWHERE;
}

// Linkers describe a whole PLT at once: from some byte of each entry on, one more word is pushed.
// Returns that byte, or 0 for any other expression.
static unsigned plt_push_end(const Expression *cfa) {
    enum { THRESHOLD = 4 };
    static const uint8_t atoms[] = {DW_OP_breg0 + REGISTER_SP,
                                    DW_OP_breg0 + REGISTER_IP,
                                    DW_OP_lit15,
                                    DW_OP_and,
                                    0,
                                    DW_OP_ge,
                                    DW_OP_lit3,
                                    DW_OP_shl,
                                    DW_OP_plus};
    if (cfa->count != sizeof atoms)
        return 0;
    for (size_t i = 0; i < sizeof atoms; i++)
        if (i != THRESHOLD && cfa->ops[i].atom != atoms[i])
            return 0;
    unsigned byte = (unsigned)cfa->ops[THRESHOLD].atom - DW_OP_lit0;
    return byte < PLT_ENTRY_BYTES ? byte : 0;
}

static RuleKind describe_frame(Dwarf_Frame *frame, uint64_t address, uint64_t *end,
                               UnwindRule *rule) {
    Expression cfa;
    uint64_t base = 0;
    int64_t offset = 0;
    if (dwarf_frame_cfa(frame, &cfa.ops, &cfa.count) != 0 || !cfa.count ||
        !is_register_plus(cfa.ops, &base, &offset))
        return RULE_UNUSABLE;
    rule->base = (uint8_t)base;
    rule->offset = (int32_t)offset;
    if (cfa.count == 1)
        return RULE_DIRECT;
    if (plt_push_end(&cfa)) {
        rule->offset += address % PLT_ENTRY_BYTES >= plt_push_end(&cfa) ? 8 : 0;
        *end = address + 1;
        return RULE_DIRECT;
    }
    // A function that aligns its stack keeps the old pointer in memory.
    bool adds = cfa.count == 3 && cfa.ops[2].atom == DW_OP_plus_uconst && cfa.ops[2].number <= 255;
    rule->addend = adds ? (uint8_t)cfa.ops[2].number : 0;
    return cfa.ops[1].atom == DW_OP_deref && (cfa.count == 2 || adds) ? RULE_INDIRECT
                                                                      : RULE_UNUSABLE;
}

// Sets `*end` to the first address for which the rule may not hold.
static UnwindRule make_rule(Dwarf_Frame *frame, uint64_t address, uint64_t *end) {
    bool is_signal = false;
    int return_column = dwarf_frame_info(frame, NULL, end, &is_signal);
    Expression caller;
    if (is_signal)
        return (UnwindRule){.kind = RULE_SIGNAL};
    if (dwarf_frame_register(frame, return_column, caller.room, &caller.ops, &caller.count) != 0)
        return (UnwindRule){.kind = RULE_UNUSABLE};
    // Null means "the same value", and otherwise it is undefined.
    if (!caller.count && caller.ops)
        return (UnwindRule){.kind = RULE_OUTERMOST};
    UnwindRule rule = {.return_register = REGISTER_IP};
    rule.kind = describe_frame(frame, address, end, &rule);
    rule.fp_place = find_saved(frame, REGISTER_FP, &rule, &rule.fp_offset);
    rule.base_place = find_saved(frame, REGISTER_BASE, &rule, &rule.base_offset);
    int16_t return_offset = 0;
    // vfork() holds its return address in a register, since the child shares the stack.
    if (caller.count && caller.ops[0].atom == DW_OP_regx && caller.ops[0].number < REGISTER_IP)
        rule.return_register = (uint8_t)caller.ops[0].number;
    else if (HAS_LINK_REGISTER ? return_column != REGISTER_BASE
                               : saved_place(&caller, &rule, &return_offset) != SAVED_BY_FRAME ||
                                     return_offset != -RETURN_ADDRESS_BYTES)
        return (UnwindRule){.kind = RULE_UNUSABLE};
    return rule;
}

static bool find_rule(const Cfi *cfi, uint64_t address, uint64_t *end, UnwindRule *rule) {
    if (cfi->go && go_find_rule(cfi->go, address, end, rule))
        return true;
    Dwarf_Frame *frame = NULL;
    if (!cfi->frames || dwarf_cfi_addrframe(cfi->frames, address, &frame) != 0)
        return false;
    *rule = make_rule(frame, address, end);
    free(frame);
    return true;
}

// glibc's clone() ends its description just before the system call, since it would be wrong in the
// child. It is still right in the parent, which is where a thread's creation is traced.
static bool is_bare_system_call(const Cfi *cfi, uint64_t offset) {
    const Arch *arch = arch_native();
    uint8_t code[sizeof arch->system_call];
    return pread(cfi->file.fd, code, arch->system_call_size, (off_t)offset) ==
               arch->system_call_size &&
           memcmp(code, arch->system_call, arch->system_call_size) == 0;
}

typedef struct {
    const Cfi *cfi;
    uint64_t chunk;
    UnwindRule *rules;
    uint32_t count;
    // The chunk's own bytes and those that follow, where code with no rules is looked at.
    uint8_t *code;
    size_t code_size;
} Rules;

// Gives rules to what has none on arm64: the code that handlers return to, and the rest of the
// vDSO.
static bool infer_rule(const Rules *list, uint64_t offset, uint64_t *end, UnwindRule *rule) {
    const Arch *arch = arch_native();
    size_t step = arch->instruction_alignment, at = offset % CHUNK_BYTES / step * step;
    if (!list->code)
        return false;
    *end = offset / step * step + step;
    // A return address is looked up one byte earlier, and the thread may be at either instruction.
    for (size_t start = at ? at - step : at; start <= at + step; start += step) {
        if (start + arch->signal_return_size > list->code_size ||
            memcmp(list->code + start, arch->signal_return, arch->signal_return_size) != 0)
            continue;
        if (start <= at || offset + 1 == *end) {
            *rule = (UnwindRule){.kind = RULE_SIGNAL};
            return true;
        }
        --*end;
    }
    InferredFrame frame;
    bool is_small = !list->chunk && list->code_size < CHUNK_BYTES;
    *rule = (UnwindRule){.kind = RULE_ABSENT};
    if (!is_small || !arch->infer_frame(list->code, list->code_size, at, &frame) ||
        (frame.has_record && (frame.record < 0 || frame.record > CHUNK_BYTES)))
        return true;
    SavedPlace place = frame.has_record ? SAVED_BY_RULE_BASE : SAVED_IN_PLACE;
    *rule = (UnwindRule){.kind = RULE_DIRECT,
                         .base = REGISTER_SP,
                         .offset = frame.size,
                         .fp_offset = (int16_t)frame.record,
                         .base_offset = (int16_t)(frame.record + RETURN_ADDRESS_BYTES),
                         .fp_place = place,
                         .base_place = place,
                         .return_register = REGISTER_IP};
    return true;
}

static void append(Rules *list, UnwindRule rule, uint64_t offset) {
    uint16_t start = offset % CHUNK_BYTES;
    if (list->count && list->rules[list->count - 1].start == start)
        list->count--;
    rule.start = list->count ? list->rules[list->count - 1].start : 0;
    if (list->count && memcmp(&rule, &list->rules[list->count - 1], sizeof rule) == 0)
        return;
    rule.start = start;
    list->rules[list->count++] = rule;
}

// The first clock is the cheaper to read.
static bool is_overdue(const Cfi *cfi) {
    return clock_now() > cfi->deadline && clock_read(CLOCK_THREAD_CPUTIME_ID) > cfi->cpu_deadline;
}

// `shift` leads from an offset in the file to an address as linked.
static void read_code(const Cfi *cfi, uint64_t offset, uint64_t stop, uint64_t shift, Rules *list) {
    enum { CALL_AND_RETURN_BYTES = HAS_LINK_REGISTER ? 20 : 10 };
    UnwindRule rule = {.kind = RULE_ABSENT};
    while (offset < stop && !is_overdue(cfi)) {
        uint64_t end = 0;
        if (find_rule(cfi, offset + shift, &end, &rule))
            end -= shift;
        else if (rule.kind == RULE_DIRECT && is_bare_system_call(cfi, offset))
            end = offset + CALL_AND_RETURN_BYTES;
        else if (!infer_rule(list, offset, &end, &rule))
            rule = (UnwindRule){.kind = RULE_ABSENT};
        append(list, rule, offset);
        offset = end > offset ? end : offset + 1;
    }
    if (stop % CHUNK_BYTES)
        append(list, (UnwindRule){.kind = RULE_ABSENT}, stop);
}

static void read_segments(void *context) {
    Rules *list = context;
    const Cfi *cfi = list->cfi;
    uint64_t done = list->chunk * CHUNK_BYTES, chunk_end = done + CHUNK_BYTES;
    GElf_Phdr segment;
    for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(cfi->file.elf, i, &segment); i++) {
        uint64_t start = segment.p_offset > done ? segment.p_offset : done;
        uint64_t end = segment.p_offset + segment.p_filesz;
        end = end < chunk_end ? end : chunk_end;
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X) || start >= end)
            continue;
        read_code(cfi, start, end, segment.p_vaddr - segment.p_offset, list);
        done = end;
    }
}

uint32_t cfi_read_chunk(Cfi *cfi, uint64_t chunk, UnwindRule rules[static CHUNK_BYTES]) {
    Rules list = {cfi, chunk, rules, .count = 0};
    append(&list, (UnwindRule){.kind = RULE_ABSENT}, 0);
    uint8_t code[CHUNK_BYTES + LONGEST_INSTRUCTION];
    if (arch_native()->infer_frame && !cfi->is_abandoned) {
        ssize_t size = pread(cfi->file.fd, code, sizeof code, (off_t)(chunk * CHUNK_BYTES));
        list.code = size > 0 ? code : NULL;
        list.code_size = (size_t)size;
    }
    if (!cfi->frames && !cfi->go && !list.code)
        return list.count;
    cfi->deadline = clock_now() + LONGEST_CHUNK;
    cfi->cpu_deadline = clock_read(CLOCK_THREAD_CPUTIME_ID) + LONGEST_CHUNK;
    cfi->room = memory_limit(cfi->room, read_segments, &list);
    if (!is_overdue(cfi))
        return list.count;
    dwarf_cfi_end(cfi->frames);
    cfi->frames = NULL;
    go_table_close(cfi->go);
    cfi->go = NULL;
    cfi->is_abandoned = true;
    return cfi_read_chunk(cfi, chunk, rules);
}
