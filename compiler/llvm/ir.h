// A thin layer over LLVM's C API: just what BPF needs.
//
// A Value is a 64-bit integer, an address or a truth value, and each function converts what it is
// given to what it needs. Nothing here joins paths with phis: results meet in an ir_variable(),
// which the optimiser turns into a register.
#pragma once

#include "base/text.h"

typedef struct Ir Ir;
typedef struct LLVMOpaqueValue *Value;
typedef struct LLVMOpaqueBasicBlock *Spot;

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

Ir *ir_open(Arena *arena);
void ir_close(Ir *ir);

// ---- Functions

// Where code is being added; ir_resume() goes back there.
typedef struct {
    Value function;
    Spot spot;
    unsigned line;
} IrPosition;

// Starts a function. A program has one parameter and a section of its own; any other is private.
Value ir_begin_program(Ir *ir, const char *name);
Value ir_begin_function(Ir *ir, const char *name, unsigned parameter_count);
Value ir_parameter(Ir *ir, unsigned index);
// The instructions of this function, and of those begun since.
size_t ir_length_from(Value function);
IrPosition ir_position(Ir *ir);
void ir_resume(Ir *ir, IrPosition position);
void ir_set_line(Ir *ir, unsigned line);

// ---- Control. After a jump or a return, code goes on in a place that nothing reaches.

Spot ir_spot(Ir *ir);
// Falls through to `spot`, and goes on there.
void ir_enter(Ir *ir, Spot spot);
void ir_jump(Ir *ir, Spot to);
void ir_jump_if(Ir *ir, Value condition, Spot to);
void ir_jump_unless(Ir *ir, Value condition, Spot to);
// Goes on where `condition` holds. Enter the result where the two paths meet again.
Spot ir_when(Ir *ir, Value condition);
// Ends the path that ir_when() began and starts the other. Enter the result afterwards.
Spot ir_otherwise(Ir *ir, Spot from_when);
// Leaves room for code that is known only later: ir_resume() the result, and end with a jump to
// `*after`.
IrPosition ir_leave_gap(Ir *ir, Spot *after);
void ir_return(Ir *ir, Value value);

// ---- Values

Value ir_int(Ir *ir, uint64_t value);
bool ir_is_constant(Value value, uint64_t *constant);
Value ir_apply(Ir *ir, IrOperator op, Value left, Value right);
Value ir_with(Ir *ir, IrOperator op, Value left, uint64_t right);
Value ir_test(Ir *ir, IrTest test, Value left, Value right);
Value ir_test_with(Ir *ir, IrTest test, Value left, uint64_t right);
Value ir_select(Ir *ir, Value condition, Value then, Value otherwise);
// Cuts to `bits` and extends again.
Value ir_narrow(Ir *ir, Value value, unsigned bits, bool is_signed);
Value ir_swap_bytes(Ir *ir, Value value, unsigned bits);
// The smaller of the two, in a form that shows the verifier the bound whatever the optimiser does.
Value ir_at_most(Ir *ir, Value value, uint32_t most);
// An address as a plain number, on which the verifier allows any arithmetic.
Value ir_as_number(Ir *ir, Value address);

// ---- Memory

Value ir_stack(Ir *ir, uint32_t size);
// Eight bytes that start as `first` here.
Value ir_variable(Ir *ir, Value first);
// The same, but zero from the function's start.
Value ir_zeroed_variable(Ir *ir);
Value ir_symbol(Ir *ir, const char *name);
Value ir_constant_bytes(Ir *ir, const void *bytes, size_t size);
Value ir_offset(Ir *ir, Value address, uint64_t offset);
Value ir_offset_by(Ir *ir, Value address, Value offset);
Value ir_load(Ir *ir, Value address, unsigned size);
void ir_store(Ir *ir, Value address, Value value, unsigned size);
// Exactly this access happens, here: for shared memory, and where the verifier checks the width.
Value ir_load_exactly(Ir *ir, Value address, unsigned size);
void ir_store_exactly(Ir *ir, Value address, Value value);
// From a program's context, whose address the verifier lets no one add to beforehand.
Value ir_load_context(Ir *ir, Value context, uint64_t offset, unsigned size);
void ir_increment_atomically(Ir *ir, Value address, unsigned size);
// These return the old value.
Value ir_atomic(Ir *ir, IrAtomic op, Value address, Value value);
Value ir_compare_exchange(Ir *ir, Value address, Value expected, Value value);

// ---- Helpers

Value ir_call_helper(Ir *ir, unsigned helper, const Value *arguments, size_t count);
#define ir_helper(ir, helper, ...)                                                                 \
    ir_call_helper(ir, helper, (Value[]){__VA_ARGS__},                                             \
                   sizeof((Value[]){__VA_ARGS__}) / sizeof(Value))
// A function that the loader supplies. Its arguments are integers.
Value ir_call_external(Ir *ir, const char *name, const Value *arguments, size_t count);
// A helper with no arguments, whose result is the same throughout a run.
Value ir_steady_helper(Ir *ir, unsigned helper, bool gives_address);

// ---- The result

typedef enum { IR_TEXT, IR_ASSEMBLY, IR_OBJECT } IrOutput;

// Optimises and appends. Returns null, or LLVM's complaint. `keeps_values_short` does without the
// optimisations that keep values alive, and so needs less stack.
const char *ir_finish(Ir *ir, IrOutput output, bool keeps_values_short, Text *result);
