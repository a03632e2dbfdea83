#include <elf.h>

#include "host/arch/arm64/arm64.h"
#include "host/arch/arm64/encoding.h"
#include "host/arch/arm64/syscalls.h"

// The words of struct pt_regs, after x0 to x30.
enum { SP = 31, PC, PSTATE, ORIG_X0, SYSCALLNO };

// clang-format off
#define WHOLE(word) {(word) * 8, 8}
#define LOW(word) {(word) * 8, 4}

// The last two are bpftrace's names.
#define NUMBERED(n) \
    {"x" #n, WHOLE(n)}, {"w" #n, LOW(n)}, {"r" #n, WHOLE(n)}, {"regs[" #n "]", WHOLE(n)}
#define EIGHT(each, a, b, c, d, e, f, g, h) \
    each(a), each(b), each(c), each(d), each(e), each(f), each(g), each(h)
#define FIRST_SIXTEEN(each) \
    EIGHT(each, 0, 1, 2, 3, 4, 5, 6, 7), EIGHT(each, 8, 9, 10, 11, 12, 13, 14, 15)
#define GENERAL(each) \
    FIRST_SIXTEEN(each), EIGHT(each, 16, 17, 18, 19, 20, 21, 22, 23), \
    each(24), each(25), each(26), each(27), each(28), each(29), each(30)

static const NamedRegister registers[] = {
    GENERAL(NUMBERED),
    {"fp", WHOLE(A64_FP)}, {"lr", WHOLE(A64_LINK)}, {"sp", WHOLE(SP)}, {"pc", WHOLE(PC)},
    {"ip", WHOLE(PC)}, {"pstate", WHOLE(PSTATE)}, {"orig_x0", WHOLE(ORIG_X0)},
    {"syscallno", LOW(SYSCALLNO)},
};

static const Register dwarf_registers[] = {GENERAL(WHOLE), WHOLE(SP)};
// clang-format on

// A call's result takes the place of its first argument, which the kernel has copied.
#define SYSCALL_REGISTERS {WHOLE(ORIG_X0), WHOLE(1), WHOLE(2), WHOLE(3), WHOLE(4), WHOLE(5)}

const Arch arch_arm64 = {
    .name = "aarch64",
    .elf_machine = EM_AARCH64,
    .registers = registers,
    .register_count = COUNT_OF(registers),
    .register_array = "regs",
    .arguments = {EIGHT(WHOLE, 0, 1, 2, 3, 4, 5, 6, 7)},
    .argument_count = 8,
    .go_arguments = {FIRST_SIXTEEN(WHOLE)},
    .go_argument_count = 16,
    .goroutine = WHOLE(28),
    .float_argument_count = 8,
    .keeps_arguments_in_order = true,
    .has_result_address_register = true,
    .dwarf_registers = dwarf_registers,
    .dwarf_register_count = COUNT_OF(dwarf_registers),
    .result = WHOLE(0),
    .instruction_pointer = WHOLE(PC),
    .stack_pointer = WHOLE(SP),
    .link = WHOLE(A64_LINK),
    .syscall_number = LOW(SYSCALLNO),
    .syscall_arguments = SYSCALL_REGISTERS,
    .compat_syscall_arguments = SYSCALL_REGISTERS,
    .refused_syscall_result = WHOLE(ORIG_X0),
    .thread_pointer_member = "thread.uw.tp_value",
    .thread_local_step = 8,
    .compat_member = "flags",
    .compat_mask = 1 << 22,                     // TIF_32BIT
    .first_kernel_address = 0xfff0000000000000, // with 52-bit addresses
    .kernel_stack_size = 65536,                 // with 64 KiB pages
    .reorders_stores = true,
    .relocations = {R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_IRELATIVE,
                    R_AARCH64_RELATIVE},
    .decode = arm64_decode,
    .guess_target = arm64_guess_target,
    .read_stub = arm64_read_stub,
    .infer_frame = arm64_infer_frame,
    .shortest_transfer = A64_BYTES,
    .instruction_alignment = A64_BYTES,
    .may_refuse_uprobe = arm64_may_refuse_uprobe,
    .system_call = {0x01, 0x00, 0x00, 0xd4},
    .system_call_size = 4,
    .signal_return = {0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4},
    .signal_return_size = 8,
    .parse_operand = arm64_parse_operand,
    .pass = arm64_pass,
    .syscalls = {syscalls, COUNT_OF(syscalls)},
    .compat_syscalls = {compat_syscalls, COUNT_OF(compat_syscalls)},
};
