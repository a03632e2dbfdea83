// A thin layer over LLVM's C API: just what BPF needs.
//
// A Value is a 64-bit integer, an address or a truth value, and each function converts what it is
// given to what it needs. Nothing here joins paths with phis: results meet in an ir_variable(),
// which the optimiser turns into a register.
#pragma once

#include "base/text.h"

typedef struct Ir Ir;
typedef struct LLVMOpaqueValue *IrValue;
typedef struct LLVMOpaqueBasicBlock *IrBlock;

typedef enum {
    IR_ADD,
    IR_SUBTRACT,
    IR_MULTIPLY,
    IR_DIVIDE,
    IR_REMAINDER, // the last two are unsigned
    IR_AND,
    IR_OR,
    IR_XOR,
    IR_SHIFT_LEFT,
    IR_SHIFT_RIGHT,
    IR_SHIFT_SIGNED,
} IrOperator;

typedef enum {
    IR_EQUAL,
    IR_NOT_EQUAL,
    IR_BELOW,
    IR_BELOW_EQUAL,
    IR_ABOVE,
    IR_ABOVE_EQUAL, // unsigned
    IR_LESS,
    IR_LESS_EQUAL,
    IR_GREATER,
    IR_GREATER_EQUAL,
} IrTest;

typedef enum { IR_ATOMIC_ADD, IR_ATOMIC_AND, IR_ATOMIC_OR, IR_ATOMIC_EXCHANGE } IrAtomic;

// A module. ir_finish() closes it too.
Ir *ir_open(Arena *arena);
void ir_close(Ir *ir);

// ---- Functions

// Where code is being added; ir_resume() goes back there.
typedef struct {
    IrValue function;
    IrBlock block;
    unsigned line;
} IrPosition;

// Starts a function. A program has one parameter and a section of its own; any other is private.
IrValue ir_begin_program(Ir *ir, const char *name);
IrValue ir_begin_function(Ir *ir, const char *name, unsigned parameter_count);
IrValue ir_parameter(Ir *ir, unsigned index);
// Returns the number of its instructions, with those of the functions begun since.
size_t ir_end_program(Ir *ir, IrValue program);
// The same, for all programs that have ended.
size_t ir_length(const Ir *ir);
IrPosition ir_position(Ir *ir);
void ir_resume(Ir *ir, IrPosition position);
void ir_set_line(Ir *ir, unsigned line);

// ---- Control. After a jump or a return, code goes on in a place that nothing reaches.

IrBlock ir_block(Ir *ir);
// Falls through to `block`, and goes on there.
void ir_enter(Ir *ir, IrBlock block);
void ir_jump(Ir *ir, IrBlock to);
void ir_jump_if(Ir *ir, IrValue condition, IrBlock to);
void ir_jump_unless(Ir *ir, IrValue condition, IrBlock to);
// Goes on where `condition` holds. Enter the result where the two paths meet again.
IrBlock ir_when(Ir *ir, IrValue condition);
// Ends the path that ir_when() began and starts the other. Enter the result afterwards.
IrBlock ir_otherwise(Ir *ir, IrBlock from_when);
// Leaves room for code that is known only later: ir_resume() the result, and end with a jump to
// `*after`.
IrPosition ir_leave_gap(Ir *ir, IrBlock *after);
void ir_return(Ir *ir, IrValue value);

// ---- Values

IrValue ir_int(Ir *ir, uint64_t value);
bool ir_is_constant(IrValue value, uint64_t *constant);
IrValue ir_apply(Ir *ir, IrOperator op, IrValue left, IrValue right);
IrValue ir_with(Ir *ir, IrOperator op, IrValue left, uint64_t right);
IrValue ir_test(Ir *ir, IrTest test, IrValue left, IrValue right);
IrValue ir_test_with(Ir *ir, IrTest test, IrValue left, uint64_t right);
IrValue ir_select(Ir *ir, IrValue condition, IrValue then, IrValue otherwise);
// Cuts to `bits` and extends again.
IrValue ir_narrow(Ir *ir, IrValue value, unsigned bits, bool is_signed);
IrValue ir_swap_bytes(Ir *ir, IrValue value, unsigned bits);
// The smaller of the two, in a form that shows the verifier the bound whatever the optimiser does.
IrValue ir_at_most(Ir *ir, IrValue value, uint32_t most);
// An address as a plain number, on which the verifier allows any arithmetic.
IrValue ir_as_number(Ir *ir, IrValue address);

// ---- Memory

IrValue ir_stack(Ir *ir, uint32_t size);
// Eight bytes that start as `first` here.
IrValue ir_variable(Ir *ir, IrValue first);
// The same, but zero from the function's start.
IrValue ir_zeroed_variable(Ir *ir);
IrValue ir_symbol(Ir *ir, const char *name);
IrValue ir_constant_bytes(Ir *ir, const void *bytes, size_t size);
IrValue ir_offset(Ir *ir, IrValue address, uint64_t offset);
IrValue ir_offset_by(Ir *ir, IrValue address, IrValue offset);
IrValue ir_load(Ir *ir, IrValue address, unsigned size);
void ir_store(Ir *ir, IrValue address, IrValue value, unsigned size);
// Exactly this access happens, here: for shared memory, and where the verifier checks the width.
IrValue ir_load_exactly(Ir *ir, IrValue address, unsigned size);
void ir_store_exactly(Ir *ir, IrValue address, IrValue value);
// From a program's context, whose address the verifier lets no one add to beforehand.
IrValue ir_load_context(Ir *ir, IrValue context, uint64_t offset, unsigned size);
void ir_increment_atomically(Ir *ir, IrValue address, unsigned size);
// These return the old value.
IrValue ir_atomic(Ir *ir, IrAtomic op, IrValue address, IrValue value);
// Has the value computed, though nothing uses it.
void ir_keep(Ir *ir, IrValue value);
IrValue ir_compare_exchange(Ir *ir, IrValue address, IrValue expected, IrValue value);

// ---- Helpers

IrValue ir_call_helper(Ir *ir, unsigned helper, const IrValue *arguments, size_t count);
#define ir_helper(ir, helper, ...)                                                                 \
    ir_call_helper(ir, helper, (IrValue[]){__VA_ARGS__},                                           \
                   sizeof((IrValue[]){__VA_ARGS__}) / sizeof(IrValue))
// One of ir_begin_function()'s. Its arguments are integers.
IrValue ir_call(Ir *ir, IrValue function, const IrValue *arguments, size_t count);
// A function that the loader supplies. Its arguments are integers.
IrValue ir_call_external(Ir *ir, const char *name, const IrValue *arguments, size_t count);
// A helper with no arguments, whose result is the same throughout a run.
IrValue ir_steady_helper(Ir *ir, unsigned helper, bool gives_address);

// ---- The result

typedef enum { IR_TEXT, IR_ASSEMBLY, IR_OBJECT } IrOutput;

typedef struct {
    IrOutput output;
    bool keeps_values_short; // does without the optimisations that keep values alive: less stack
    bool finds_atomic_result;
} IrOptions;

typedef struct {
    Text output, failure;    // the latter is LLVM's error, or empty
    bool uses_atomic_result; // the old value of some atomic change is needed
    unsigned atomic_line;
} IrResult;

// Compiles each module on a thread of its own, and gives a result for each.
void ir_finish(Ir *const *modules, size_t count, const IrOptions *options, IrResult *results);
