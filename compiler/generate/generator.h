// The checked tree becomes IR.
//
// A scalar is a Value. Any other value is bytes in memory: generate() lends their address, which is
// good until the statement ends, and generate_into() writes them where they are wanted.
#pragma once

#include <linux/bpf.h>

#include "compiler/llvm/ir.h"
#include "compiler/program.h"

typedef struct {
    Value address;
    uint32_t size;
    bool is_taken;
} StackSlot;

typedef struct {
    const char *task; // the text of the expression
    Value storage;    // a variable: null until the task's storage is found
} SelfCache;

// The entry that the latest access to any store read, if it only read one. These are variables.
typedef struct {
    const Store *store;
    Value has_happened, key, value;
} LastRead;

// A program, or the body of one of its loops.
typedef struct {
    Value context, scratch;  // the latter is a variable
    Value clock;             // a variable: 0 until the clock is read
    Value array_key, shared; // stack slots that each use fills afresh
    VEC(SelfCache) selves;
    LastRead last_read;
    VEC(StackSlot) slots;
    uint32_t stack_left;
    Spot on_break, on_continue, on_return;
} Function;

typedef struct {
    Compiler *c;
    Ir *ir;
    Block *block;
    const Probe *probe; // the block's first
    Function *function;
    bool is_frugal; // the first try needed too much stack
    Span span;
    Table site_numbers;
    Table counting_stores; // by the reason that abandon() gives
    unsigned pending;      // operands that wait for another
    VEC(size_t) taken;     // the stack slots in use, latest last

    int scratch_map;
    uint32_t scratch_used, scratch_size;
    bool uses_scratch;
} Generator;

// The start of a run's scratch space.
typedef struct {
    uint64_t is_taken;
    uint64_t is_returning; // a loop's body met `return`
    uint64_t iterations;   // of all loops in this run
    // In a return probe, of the call that has ended.
    uint64_t returning_probe, caller_stack_pointer, return_address;
} ScratchHeader;

// ---- expressions.c
Value generate(Generator *g, Node *node);
void generate_into(Generator *g, Node *node, Value into);
// A scalar on which arithmetic is allowed.
Value generate_number(Generator *g, Node *node);
void generate_jump_unless(Generator *g, Node *condition, Spot to);
void mark_site(Generator *g, Span span);

// ---- arithmetic.c
Value generate_arithmetic(Generator *g, const Node *node, Value left, Value right,
                          const Type *result);
Value generate_binary(Generator *g, Node *node);
Value generate_unary(Generator *g, Node *node);
Value absolute(Generator *g, Value value);
// Signed division, which BPF lacks before version 4.
Value divide_signed(Generator *g, IrOperator op, Value left, Value right);

// ---- convert.c
Value generate_cast(Generator *g, Node *node, Value into);
void convert_into(Generator *g, Value into, Value value, const Type *from, const Type *to);
Value convert_scalar(Generator *g, Value value, const Type *from, const Type *to);

// ---- statements.c
void generate_statement(Generator *g, Node *node);
Value generate_assignment(Generator *g, Node *node);
Value read_variable(Generator *g, const Variable *variable);
void open_variable(Generator *g, Variable *variable);
// Zeros, with no value.
void write_variable(Generator *g, const Variable *variable, Value value);
// The new value that `+=` and the like give.
Value apply_assignment(Generator *g, const Node *assignment, Value old, Value operand);
void generate_return(Generator *g);

// ---- loops.c
void generate_loop(Generator *g, Node *node);
// A loop that the verifier follows to its end: for short bodies with a constant count.
typedef struct {
    Value variable, index;
    Spot again, done;
} CountedLoop;
CountedLoop begin_counted_loop(Generator *g, uint64_t count);
void end_counted_loop(Generator *g, CountedLoop loop);

// ---- memory.c
// Room until the matching release_space(): on the stack while that lasts, then in scratch space.
Value take_space(Generator *g, uint32_t size);
uint32_t take_scratch(Generator *g, uint32_t size);
Value scratch_at(Generator *g, uint32_t offset);
typedef struct {
    size_t slots;
    uint32_t scratch;
} SpaceMark;
SpaceMark mark_space(const Generator *g);
void release_space(Generator *g, SpaceMark mark);
// Goes to `failed` if none is free.
void claim_scratch(Generator *g, Spot failed);
void release_scratch(Generator *g);
// Sizes are multiples of 8.
void copy_bytes(Generator *g, Value to, Value from, uint32_t size);
void zero_bytes(Generator *g, Value to, uint32_t size);
// The shorter counts as padded with zeros.
Value bytes_equal(Generator *g, Value left, uint32_t left_size, Value right, uint32_t right_size);
// Writes a scalar, or copies any other value.
void store_value(Generator *g, Value to, Value value, const Type *type);
Value load_value(Generator *g, Value from, const Type *type);

Value string_length(Generator *g, Value string, uint32_t size);

// ---- places.c
// A member, an element, `*pointer`, or one of the probe's arguments.
Value generate_place(Generator *g, Node *node, Value into);
// Where the bytes of an array, a struct or a string are, or else what a number points at.
Value generate_address(Generator *g, Node *node);
// From the kernel or the process, as the address tells. Zeros on failure, and a negative result.
Value read_memory(Generator *g, Value to, Value size, Value address);
// Fills a whole string value from at most `most` bytes, marking it if there were more.
void read_string(Generator *g, Value to, uint32_t size, Value address, uint32_t most);
// Returns the length with its NUL, or a negative number after counting the failure.
Value read_terminated(Generator *g, Value to, Value size, Value address);
void mark_if_cut(Generator *g, Value string, Value length, uint32_t most);
// Zeroes whatever follows a string's NUL.
void clear_after_end(Generator *g, Value string, uint32_t size);
// A return probe sees them as they are once the function has returned.
Value read_register(Generator *g, Register place);
Value read_site_register(Generator *g, Register place);
// `path` may have dots. The offset is from the start of `type`.
bool find_kernel_member(Compiler *c, const char *type, const char *path, CMember *member);
// A member of a kernel struct, through a direct pointer that is not null.
Value read_kernel_member(Generator *g, Value pointer, const char *type, const char *path);

// ---- maps.c
Value map_symbol(Generator *g, int map);
Value array_entry(Generator *g, Value map, Value index);
// A word of the control map.
Value control_at(Generator *g, size_t offset);
void count_event(Generator *g, PlanCounter counter);
// Returns the old count.
Value count_at(Generator *g, int counter);
// A slip at run time, here: reported once, at exit, with its count.
void count_warning(Generator *g, const char *message, const char *remedy);
// One access to a store, in whichever generation is current.
typedef struct {
    const Store *store;
    Value generation, gate; // null without a gate
} Access;
Access begin_access(Generator *g, const Store *store);
void end_access(Generator *g, const Access *access);
typedef struct {
    Value map, spill_map; // the latter may be null
} TableMaps;
TableMaps rows_of(Generator *g, const Access *access);
TableMaps buckets_of(Generator *g, const Access *access);
// Where to go when a table cannot take a key. Only one with a spill map can be outrun.
typedef struct {
    Spot full, outrun;
} NoRoom;
NoRoom no_room_spots(Generator *g);
// The entry, made of zeros if it is new.
Value find_or_add(Generator *g, TableMaps table, Value key, uint32_t value_size, NoRoom no_room);
// Ends the path that found room, and counts the others.
void count_lost_keys(Generator *g, const Store *store, NoRoom no_room);
// The address of the key of a NODE_MAP, or null if it has none.
Value generate_key(Generator *g, Node *map);
// The value at `offset` from an address that may be null.
Value read_or_zero(Generator *g, Value address, uint32_t offset, const Type *type, Value into);
Value read_map(Generator *g, const Store *store, Value key, Value into);
Value assign_map(Generator *g, Node *assignment);

// ---- self.c
Value read_self(Generator *g, Node *node, Value into);
Value assign_self(Generator *g, Node *assignment);

// ---- aggregates.c
void generate_update(Generator *g, Node *update);
// In a store with no key; may be null.
Value row_of_cpu(Generator *g, const Access *access, Value cpu);
Value read_aggregate(Generator *g, const Access *access, Value key);
void delete_buckets(Generator *g, const Access *access, Value key);

// ---- buckets.c
Value bucket_of(Generator *g, const Scale *scale, Value value);

// ---- events.c
// Sends the action that the checker gave this call.
Value generate_action(Generator *g, Node *call, Value into);
// Sends `size` bytes of a record whose arguments are already in place, after its first word.
void send_record(Generator *g, const Node *call, Value record, Value size);
// Goes to `skip` where useq's own call fired the probe, since printing that would fire it again.
void skip_own_calls(Generator *g, Spot skip);

// ---- unwinder.c
// Returns the id of the StackRecord, after adding the running task's user frames if they are
// wanted.
// For a value whose equality with others the program relies on. `type` may be null.
void note_compared(Generator *g, const Type *type);
Value call_unwinder(Generator *g, Value record, bool wants_user_frames);
Value call_unwinder_on_sleeper(Generator *g, Value record, Value task, Value registers, Value tid);

// ---- meter.c
// Returns the run's Meter.
Value begin_metering(Generator *g, size_t program);
void end_metering(Generator *g, Value meter);

// ---- programs.c
Value current_task(Generator *g);
Value current_cpu(Generator *g);
// Not zero during a 32-bit program's system call.
Value in_compat_syscall(Generator *g, Value task);
Value read_clock(Generator *g);
void begin_function(Generator *g, Function *function, bool is_loop_body);

// ---- cookies.c
// PlanProbe.index of the probe that fired.
Value probe_index(Generator *g);
// The index of a system call's probe, or 0 if the block is not for this call.
Value syscall_probe_index(Generator *g);
// In a program that has the registers: the whole cookie of that probe, and of the site that fired.
// They differ in a return probe.
Value probe_cookie_of(Generator *g);
Value site_cookie(Generator *g);
// Whether a program can find which of a perf event's many uprobes has fired.
bool can_tell_uprobes_apart(Compiler *c);
