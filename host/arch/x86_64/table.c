#include <elf.h>

#include "host/arch/x86_64/syscalls.h"
#include "host/arch/x86_64/x86_64.h"

// The members of struct pt_regs, in order.
enum {
    R15,
    R14,
    R13,
    R12,
    BP,
    BX,
    R11,
    R10,
    R9,
    R8,
    AX,
    CX,
    DX,
    SI,
    DI,
    ORIG_AX,
    IP,
    CS,
    FLAGS,
    SP,
    SS
};

// clang-format off
#define WHOLE(member) {(member) * 8, 8}
#define LOW(member, bytes) {(member) * 8, bytes}

// "ax" is the whole register, as in struct pt_regs, and not the 16 bits that assembly means by it.
#define LEGACY(name, member) \
    {name, WHOLE(member)}, {"r" name, WHOLE(member)}, {"e" name, LOW(member, 4)}
#define GENERAL(letter, member) \
    LEGACY(letter "x", member), {letter "l", LOW(member, 1)}, {letter "h", {(member) * 8 + 1, 1}}
#define POINTER(name, member) LEGACY(name, member), {name "l", LOW(member, 1)}
#define NUMBERED(name, member) \
    {name, WHOLE(member)}, {name "d", LOW(member, 4)}, {name "w", LOW(member, 2)}, \
    {name "b", LOW(member, 1)}

static const NamedRegister registers[] = {
    GENERAL("a", AX), GENERAL("b", BX), GENERAL("c", CX), GENERAL("d", DX),
    POINTER("si", SI), POINTER("di", DI), POINTER("bp", BP), POINTER("sp", SP),
    NUMBERED("r8", R8), NUMBERED("r9", R9), NUMBERED("r10", R10), NUMBERED("r11", R11),
    NUMBERED("r12", R12), NUMBERED("r13", R13), NUMBERED("r14", R14), NUMBERED("r15", R15),
    LEGACY("ip", IP), {"flags", WHOLE(FLAGS)}, {"rflags", WHOLE(FLAGS)}, {"eflags", WHOLE(FLAGS)},
    {"orig_ax", WHOLE(ORIG_AX)}, {"orig_rax", WHOLE(ORIG_AX)}, {"cs", WHOLE(CS)}, {"ss", WHOLE(SS)},
};

static const Register dwarf_registers[] = {
    WHOLE(AX), WHOLE(DX), WHOLE(CX), WHOLE(BX), WHOLE(SI), WHOLE(DI), WHOLE(BP), WHOLE(SP),
    WHOLE(R8), WHOLE(R9), WHOLE(R10), WHOLE(R11), WHOLE(R12), WHOLE(R13), WHOLE(R14), WHOLE(R15),
};
// clang-format on

const Arch arch_x86_64 = {
    .name = "x86_64",
    .elf_machine = EM_X86_64,
    .registers = registers,
    .register_count = COUNT_OF(registers),
    .arguments = {WHOLE(DI), WHOLE(SI), WHOLE(DX), WHOLE(CX), WHOLE(R8), WHOLE(R9)},
    .argument_count = 6,
    .go_arguments = {WHOLE(AX), WHOLE(BX), WHOLE(CX), WHOLE(DI), WHOLE(SI), WHOLE(R8), WHOLE(R9),
                     WHOLE(R10), WHOLE(R11)},
    .go_argument_count = 9,
    .goroutine = WHOLE(R14),
    .float_argument_count = 8,
    .dwarf_registers = dwarf_registers,
    .dwarf_register_count = COUNT_OF(dwarf_registers),
    .first_stack_argument = 8,
    .result = WHOLE(AX),
    .instruction_pointer = WHOLE(IP),
    .stack_pointer = WHOLE(SP),
    .syscall_number = WHOLE(ORIG_AX),
    .syscall_arguments = {WHOLE(DI), WHOLE(SI), WHOLE(DX), WHOLE(R10), WHOLE(R8), WHOLE(R9)},
    .compat_syscall_arguments = {WHOLE(BX), WHOLE(CX), WHOLE(DX), WHOLE(SI), WHOLE(DI), WHOLE(BP)},
    .refused_syscall_result = WHOLE(ORIG_AX),
    .thread_pointer_member = "thread.fsbase",
    .thread_local_step = -8,
    .compat_member = "status",
    .compat_mask = 2,                           // TS_COMPAT
    .first_kernel_address = 0xff00000000000000, // with five levels of page tables
    .kernel_stack_size = 32768,                 // with KASAN
    .relocations = {R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_IRELATIVE, R_X86_64_RELATIVE},
    .decode = x86_decode,
    .guess_target = x86_guess_target,
    .read_stub = x86_read_stub,
    .shortest_transfer = SHORTEST_TRANSFER,
    .instruction_alignment = 1,
    .may_refuse_uprobe = x86_may_refuse_uprobe,
    .system_call = {0x0f, 0x05},
    .system_call_size = 2,
    .parse_operand = x86_parse_operand,
    .pass = x86_pass,
    .syscall_prefix = "__x64_sys_",
    .compat_entry = "do_fast_syscall_32",
    .compat_dispatcher = "ia32_sys_call",
    .syscalls = {syscalls, COUNT_OF(syscalls)},
    .compat_syscalls = {compat_syscalls, COUNT_OF(compat_syscalls)},
};
