// Facts about the processor. Each architecture is one table.
#pragma once

#include "base/shape.h"

// Some bytes of the kernel's struct pt_regs.
typedef struct {
    uint16_t offset;
    uint8_t size;
} Register;

typedef struct {
    const char *name;
    Register place;
} NamedRegister;

typedef struct {
    uint32_t number;
    const char *name;
    const char *kernel_name; // as tracepoints spell it, where that differs: "newstat"
} Syscall;

typedef struct {
    const Syscall *items;
    size_t count;
} Syscalls;

enum { SYSCALL_ARGUMENTS = 6, MAX_ARGUMENT_REGISTERS = 16, LONGEST_INSTRUCTION = 15 };

// Added to the number of a 32-bit program's call, so that one integer names any system call.
enum { COMPAT_SYSCALL_BASE = 1 << 16 };

typedef struct {
    const char *name;
    uint16_t elf_machine;
    const NamedRegister *registers; // as reg() and assembly name them
    size_t register_count;
    Register arguments[MAX_ARGUMENT_REGISTERS];
    size_t argument_count;
    Register go_arguments[MAX_ARGUMENT_REGISTERS];
    size_t go_argument_count;
    size_t float_argument_count;     // these registers are not in struct pt_regs
    const Register *dwarf_registers; // by their numbers in debug information
    size_t dwarf_register_count;
    uint32_t first_stack_argument; // its distance from the stack pointer, on entry
    Register result, instruction_pointer, stack_pointer;
    Register syscall_number, syscall_arguments[SYSCALL_ARGUMENTS];
    Register compat_syscall_arguments[SYSCALL_ARGUMENTS];
    // This member of struct thread_info has these bits set during a 32-bit system call.
    const char *compat_member;
    uint64_t compat_mask;
    // False for an instruction on which every kernel sets a uprobe.
    bool (*may_refuse_uprobe)(const uint8_t code[LONGEST_INSTRUCTION]);

    struct {
        uint32_t jump_slot, address_slot, indirect_slot;
    } relocations;

    uint64_t first_kernel_address;
    uint64_t kernel_stack_size; // the most that any configuration has
    Syscalls syscalls, compat_syscalls;
} Arch;

extern const Arch arch_x86_64;

const Arch *arch_native(void);
bool arch_register(const Arch *arch, const char *name, Register *found);
// The names of both tables, by number.
const Labels *arch_syscall_labels(Arena *arena, const Arch *arch);
