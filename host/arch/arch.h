// Facts about the processor. Each architecture is one folder here, with one table; the unwinder's
// facts, which its BPF half needs as constants, are in frame.h.
#pragma once

#include "base/shape.h"
#include "host/arch/instruction.h"

// Some bytes of the kernel's struct pt_regs.
typedef struct {
    uint16_t offset;
    uint8_t size;
} Register;

typedef struct {
    const char *name;
    Register place;
} NamedRegister;

// Where a value is when a probe fires: base + index * scale + displacement, or what is at that
// address. An absent register has size 0.
typedef struct {
    Register base, index;
    uint8_t scale;
    bool is_index_signed;
    int64_t displacement;
    // Also add the address at which the probe fired: that is how a global is found, wherever its
    // file was loaded.
    bool is_probe_relative;
    bool is_in_memory;
    uint8_t size;
    bool is_signed;
    const char *problem; // not null when the value cannot be had
} Operand;

// Gives a symbol's address. Returns why it cannot, or null.
typedef const char *SymbolFinder(void *context, const char *name, uint64_t *address);

// Where parts of a value overlap, the later kind wins.
typedef enum { BYTE_EMPTY, BYTE_FLOAT, BYTE_LONG_DOUBLE, BYTE_INTEGER } ByteKind;

// No convention puts a larger value in registers.
enum { LARGEST_IN_REGISTERS = 64 };

// An argument or a result, as far as a calling convention looks at it.
typedef struct {
    uint64_t size, alignment;
    uint8_t bytes[LARGEST_IN_REGISTERS]; // ByteKind. Of a vector, only the first word is marked
    uint64_t float_size;                 // of its floats or vectors, if it has any
    bool is_record, is_misaligned;
    bool has_mixed_parts; // it has an integer, or floats of several types
} ValueLayout;

typedef struct {
    size_t integer_registers, float_registers;
    bool is_in_memory;  // on the stack; or for a result, where a hidden first argument points
    bool is_by_address; // of a copy
    bool starts_at_even_register;
} Passing;

// What a function has put on the stack at some instruction.
typedef struct {
    int32_t size;
    int32_t record;  // above the stack pointer: the caller's frame pointer and the return address
    bool has_record; // otherwise those are in their registers
} InferredFrame;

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

// On every processor, Go leaves one word below its arguments on the stack.
enum { FIRST_GO_STACK_ARGUMENT = 8 };

// Added to the number of a 32-bit program's call, so that one integer names any system call.
enum { COMPAT_SYSCALL_BASE = 1 << 16 };

typedef struct {
    const char *name;
    uint16_t elf_machine;
    const NamedRegister *registers; // as reg() and assembly name them
    size_t register_count;
    const char *register_array; // the member that struct pt_regs starts with, if it is an array
    Register arguments[MAX_ARGUMENT_REGISTERS];
    size_t argument_count;
    Register go_arguments[MAX_ARGUMENT_REGISTERS];
    size_t go_argument_count;
    Register goroutine;          // which Go's compiled code keeps, and its assembly may overwrite
    size_t float_argument_count; // these registers are not in struct pt_regs
    // Once an argument has found too few registers, later ones of its kind get none.
    bool keeps_arguments_in_order;
    bool has_result_address_register; // otherwise a large result's address is the first argument
    const Register *dwarf_registers;  // by their numbers in debug information
    size_t dwarf_register_count;
    uint32_t first_stack_argument; // its distance from the stack pointer, on entry
    Register result, instruction_pointer, stack_pointer;
    Register link; // where a call leaves its return address; of size 0 if that is on the stack
    Register syscall_number, syscall_arguments[SYSCALL_ARGUMENTS];
    Register compat_syscall_arguments[SYSCALL_ARGUMENTS];
    Register refused_syscall_result;   // what a call returns when seccomp answers it with SIGSYS
    const char *thread_pointer_member; // of struct task_struct
    int thread_local_step;             // from the thread pointer towards such variables
    // This member of struct thread_info has these bits set during a 32-bit system call.
    const char *compat_member;
    uint64_t compat_mask;

    // False unless `code` starts with a whole, valid instruction.
    bool (*decode)(const uint8_t *code, size_t size, uint64_t address, Instruction *decoded);
    // The address that a call, a long jump or the taking of an address would name, if its opcode
    // stood at `code`; otherwise 0.
    uint64_t (*guess_target)(const uint8_t *code, size_t size, uint64_t address);
    // If `code` starts with a stub of the PLT, gives its jump, whose `reference` is the slot.
    bool (*read_stub)(const uint8_t *code, size_t size, uint64_t address, Instruction *jump);
    // From the instructions around `at` alone. Null where the vDSO has unwinding rules.
    bool (*infer_frame)(const uint8_t *code, size_t size, size_t at, InferredFrame *frame);
    size_t shortest_transfer; // of the instructions that guess_target() finds, in bytes
    size_t instruction_alignment;
    uint8_t system_call[4], system_call_size; // the instruction
    // The code that signal handlers return to, where that has no unwinding rules.
    uint8_t signal_return[8], signal_return_size;
    // False for an instruction on which every kernel sets a uprobe.
    bool (*may_refuse_uprobe)(const uint8_t code[LONGEST_INSTRUCTION]);
    // Reads a USDT note's operand, in the assembler's syntax, into all of `operand` but its size
    // and sign. An address in it is the displacement, as linked. Returns whether it named a symbol.
    bool (*parse_operand)(Arena *arena, const char *text, SymbolFinder *find, void *context,
                          Operand *operand);
    // How the C calling convention passes a value, while registers last.
    Passing (*pass)(const ValueLayout *value, bool is_result);

    struct {
        uint32_t jump_slot, address_slot, indirect_slot, relative;
    } relocations;

    uint64_t first_kernel_address;
    uint64_t kernel_stack_size; // the most that any configuration has
    bool reorders_stores;       // so that another CPU may see a later one first
    Syscalls syscalls, compat_syscalls;
    // The kernel's function for a call is this and its name; null where useq does not hook those.
    const char *syscall_prefix;
    // A kernel with the first function runs 32-bit calls, and passes them all to the second.
    const char *compat_entry, *compat_dispatcher;
} Arch;

const Arch *arch_native(void);
bool arch_register(const Arch *arch, const char *name, Register *found);
// The names of both tables, by number.
const Labels *arch_syscall_labels(Arena *arena, const Arch *arch);
