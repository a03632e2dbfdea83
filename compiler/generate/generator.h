// The checked tree becomes IR.
//
// A scalar is a Value. Any other value is bytes in memory: generate() lends their address, which is
// good until the statement ends, and generate_into() writes them where they are wanted.
#pragma once

#include <linux/bpf.h>

#include "compiler/llvm/ir.h"
#include "compiler/program.h"
#include "host/kernel/features.h"

typedef struct {
    IrValue address;
    uint32_t size;
    bool is_taken;
} StackSlot;

typedef struct {
    const char *task; // the text of the expression
    IrValue storage;  // a variable: null until the task's storage is found
} SelfCache;

// The entry that the latest access to any store read, if it only read one. These are variables.
typedef struct {
    const Store *store;
    IrValue has_happened, key, value;
} LastRead;

// A program, or the body of one of its loops.
typedef struct {
    IrValue context, scratch;  // the latter is a variable
    IrValue clock;             // a variable: 0 until the clock is read
    IrValue array_key, shared; // stack slots that each use fills afresh
    IrValue scratch_index;     // a variable, for bounded loops
    bool is_apart;             // a bounded loop's body, whose context is only a number
    VEC(SelfCache) selves;
    LastRead last_read;
    VEC(StackSlot) slots;
    uint32_t stack_left;
    IrBlock on_break, on_continue, on_return;
} Function;

typedef struct {
    Compiler *c;
    Ir *ir;
    Block *block;
    const Probe *probe; // the block's first
    Function *function;
    bool saves_stack; // the first try needed too much stack
    Span span;
    Table site_numbers;
    Table counting_stores; // by the reason that abandon() gives
    unsigned pending;      // operands that wait for another
    VEC(size_t) taken;     // the stack slots in use, latest last

    int scratch_map, lock_map;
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
IrValue generate(Generator *g, Node *node);
void generate_into(Generator *g, Node *node, IrValue into);
// A scalar on which arithmetic is allowed.
IrValue generate_number(Generator *g, Node *node);
void generate_jump_unless(Generator *g, Node *condition, IrBlock to);
void mark_site(Generator *g, Span span);

// ---- arithmetic.c
IrValue generate_arithmetic(Generator *g, const Node *node, IrValue left, IrValue right,
                            const Type *result);
IrValue generate_binary(Generator *g, Node *node);
IrValue generate_unary(Generator *g, Node *node);
IrValue absolute(Generator *g, IrValue value);
// Signed division, which BPF lacks before version 4.
IrValue divide_signed(Generator *g, IrOperator op, IrValue left, IrValue right);

// ---- convert.c
IrValue generate_cast(Generator *g, Node *node, IrValue into);
void convert_into(Generator *g, IrValue into, IrValue value, const Type *from, const Type *to);
IrValue convert_scalar(Generator *g, IrValue value, const Type *from, const Type *to);

// ---- statements.c
void generate_statement(Generator *g, Node *node);
IrValue generate_assignment(Generator *g, Node *node);
IrValue variable_home(Generator *g, const Variable *variable);
IrValue read_variable(Generator *g, const Variable *variable);
void open_variable(Generator *g, Variable *variable);
// Zeros, with no value.
void write_variable(Generator *g, const Variable *variable, IrValue value);
// The new value that `+=` and the like give.
IrValue apply_assignment(Generator *g, const Node *assignment, IrValue old, IrValue operand);

// ---- loops.c
void generate_loop(Generator *g, Node *node);
// A loop that the verifier follows to its end: for short bodies with a constant count.
typedef struct {
    IrValue variable, index;
    IrBlock again, done;
} CountedLoop;
CountedLoop begin_counted_loop(Generator *g, uint64_t count);
void end_counted_loop(Generator *g, CountedLoop loop);
// Leaves the first value in scratch space, and returns the number of turns.
IrValue count_range(Generator *g, Node *loop, uint32_t start_offset);
typedef struct {
    uint32_t start_offset;
    IrValue index;      // in a range
    IrValue key, value; // the addresses of a map's entry
} LoopTurn;
// These begin and end a loop's function, which returns 1 to stop the loop.
void begin_turn(Generator *g);
void finish_turn(Generator *g, Node *loop, LoopTurn turn);

// ---- bounded_loops.c
void generate_bounded_loop(Generator *g, Node *loop);
// Begins a function as a turn is begun, but one that is checked apart from its callers.
IrValue begin_apart(Generator *g, Function *function, const char *name);
// From another such function.
IrValue call_apart(Generator *g, IrValue function);

// ---- atomics.c
// Goes on where the lock has been taken. Enter the result for where it was not.
IrBlock try_lock(Generator *g, IrValue word);
void unlock(Generator *g, IrValue word);
// These two are for memory that only this CPU writes. The first returns the old value.
IrValue compare_exchange_on_cpu(Generator *g, IrValue place, IrValue expected, IrValue value);
void raise_on_cpu(Generator *g, IrValue place, IrValue value);
// `or_else` is null if the kernel tells the old value. Otherwise it differs from `value` only if
// another addition came just before or after, and either may then be the true one.
typedef struct {
    IrValue value, or_else;
} OldValue;
OldValue add_and_fetch_old(Generator *g, IrValue place, IrValue amount);
// Counts a change that may have been lost for want of atomics.
void count_collision(Generator *g);
// Returns the generation.
IrValue enter_gate(Generator *g, IrValue gate);
void leave_gate(Generator *g, IrValue gate, IrValue generation);

// ---- memory.c
// Room until the matching release_space(): on the stack while that lasts, then in scratch space.
IrValue take_space(Generator *g, uint32_t size);
uint32_t take_scratch(Generator *g, uint32_t size);
IrValue scratch_at(Generator *g, uint32_t offset);
typedef struct {
    size_t slots;
    uint32_t scratch;
} SpaceMark;
SpaceMark mark_space(const Generator *g);
void release_space(Generator *g, SpaceMark mark);
IrValue scratch_map(Generator *g);
// Goes to `failed` if none is free.
void claim_scratch(Generator *g, IrBlock failed);
void release_scratch(Generator *g);
// Sizes are multiples of 8.
void copy_bytes(Generator *g, IrValue to, IrValue from, uint32_t size);
void zero_bytes(Generator *g, IrValue to, uint32_t size);
// The shorter counts as padded with zeros.
IrValue bytes_equal(Generator *g, IrValue left, uint32_t left_size, IrValue right,
                    uint32_t right_size);
// Writes a scalar, or copies any other value.
void store_value(Generator *g, IrValue to, IrValue value, const Type *type);
IrValue load_value(Generator *g, IrValue from, const Type *type);

IrValue string_length(Generator *g, IrValue string, uint32_t size);

// ---- places.c
// A member, an element, `*pointer`, or one of the probe's arguments.
IrValue generate_place(Generator *g, Node *node, IrValue into);
// Where the bytes of an array, a struct or a string are, or else what a number points at.
IrValue generate_address(Generator *g, Node *node);
// From the kernel or the process, as the address tells. Zeros on failure, and a negative result.
IrValue read_memory(Generator *g, IrValue to, IrValue size, IrValue address);
// Fills a whole string value from at most `most` bytes, marking it if there were more.
void read_string(Generator *g, IrValue to, uint32_t size, IrValue address, uint32_t most);
// Returns the length with its NUL, or a negative number after counting the failure.
IrValue read_terminated(Generator *g, IrValue to, IrValue size, IrValue address);
void mark_if_cut(Generator *g, IrValue string, IrValue length, uint32_t most);
// The lowest bit set in the result is the top bit of the word's first zero byte.
IrValue zero_byte_marks(Generator *g, IrValue word);
// Zeroes whatever follows a string's NUL.
void clear_after_end(Generator *g, IrValue string, uint32_t size);
// A return probe sees them as they are once the function has returned.
IrValue read_register(Generator *g, Register place);
IrValue read_site_register(Generator *g, Register place);
// Zero if it cannot be read.
IrValue read_kernel_number(Generator *g, IrValue base, uint64_t offset, unsigned size);
// From the context, or from the registers that it points to.
IrValue read_context(Generator *g, IrValue context, uint64_t offset, unsigned size);
// A member of a kernel struct, through a direct pointer that is not null.
IrValue read_kernel_member(Generator *g, IrValue pointer, const char *type, const char *path);

// ---- maps.c
IrValue map_symbol(Generator *g, int map);
IrValue array_entry(Generator *g, IrValue map, IrValue index);
// A word of the control map.
IrValue control_at(Generator *g, size_t offset);
void count_event(Generator *g, PlanCounter counter);
// Returns the old count, or on an old kernel one that is nearly that.
IrValue count_at(Generator *g, int counter);
// A run-time error, here: reported once, at exit, with its count.
void count_warning(Generator *g, const char *message, const char *remedy);
// One access to a store, in whichever generation is current.
typedef struct {
    const Store *store;
    IrValue generation, gate; // null without a gate
} Access;
Access begin_access(Generator *g, const Store *store);
void end_access(Generator *g, const Access *access);
typedef struct {
    IrValue map, spill_map; // the latter may be null
} TableMaps;
TableMaps rows_of(Generator *g, const Access *access);
TableMaps buckets_of(Generator *g, const Access *access);
// Where to go when a table cannot take a key. Only one with a spill map can be outrun.
typedef struct {
    IrBlock full, outrun;
} NoRoom;
NoRoom no_room_blocks(Generator *g);
// The entry, made of zeros if it is new.
IrValue find_or_add(Generator *g, TableMaps table, IrValue key, uint32_t value_size,
                    NoRoom no_room);
// Ends the path that found room, and counts the others.
void count_lost_keys(Generator *g, const Store *store, NoRoom no_room);
// The address of the key of a NODE_MAP, or null if it has none.
IrValue generate_key(Generator *g, Node *map);
// The value at `offset` from an address that may be null.
IrValue read_or_zero(Generator *g, IrValue address, uint32_t offset, const Type *type,
                     IrValue into);
IrValue read_map(Generator *g, const Store *store, IrValue key, IrValue into);
// Of a plain value, which is 0 if its key is absent; otherwise of the map itself.
IrValue generate_map_address(Generator *g, Node *map);
IrValue assign_map(Generator *g, Node *assignment);

// ---- thread_slots.c
// Goes on where the key has a slot; `slot` is null if this store has none. leave_slot() then starts
// the path for a key that belongs in the hash map, and end_slot() joins the two. A key that has
// never been assigned takes neither, unless it `claims` a slot.
typedef struct {
    IrValue slot;
    IrBlock in_map, done;
} SlotAccess;
SlotAccess begin_slot(Generator *g, const Store *store, IrValue key, bool claims);
void leave_slot(Generator *g, const SlotAccess *access);
void end_slot(Generator *g, const SlotAccess *access);
IrValue read_slot(Generator *g, const SlotAccess *access);
void write_slot(Generator *g, const SlotAccess *access, IrValue value);
IrValue slot_has_entry(Generator *g, const SlotAccess *access, bool deletes);

// ---- hash_chains.c
typedef struct {
    Access access; // for the caller to end
    uint32_t state;
    IrValue finder;
    uint64_t max_turns;
} ChainWalk;
ChainWalk begin_chain_walk(Generator *g, const Store *store);
// In a bounded loop's body. It leaves the turn, or the loop, if it has no entry for it.
LoopTurn next_in_chain(Generator *g, const ChainWalk *walk);

// ---- self.c
IrValue read_self(Generator *g, Node *node, IrValue into);
IrValue assign_self(Generator *g, Node *assignment);

// ---- aggregates.c
void generate_update(Generator *g, Node *update);
// In a store with no key; may be null.
IrValue row_of_cpu(Generator *g, const Access *access, IrValue cpu);
IrValue read_aggregate(Generator *g, const Access *access, IrValue key);
void delete_buckets(Generator *g, const Access *access, IrValue key);

// ---- number_text.c
// As snprintf does, for %u, %x and their 64-bit forms. `numbers` is the address of as many words.
void format_numbers(Generator *g, IrValue into, uint32_t size, const char *format, IrValue numbers);

// ---- buckets.c
IrValue bucket_of(Generator *g, const Scale *scale, IrValue value);

// ---- events.c
// Sends the action that the checker gave this call.
IrValue generate_action(Generator *g, Node *call);
// Sends `size` bytes of a record whose arguments are already in place, after its first word.
void send_record(Generator *g, const Node *call, IrValue record, IrValue size);
// Goes to `skip` where useq's own call fired the probe, since printing that would fire it again.
void skip_own_calls(Generator *g, IrBlock skip);

// ---- unwinder.c
// For a value whose equality with others the program relies on. `type` may be null.
void note_compared(Generator *g, const Type *type);
// Returns the id of the StackRecord, after adding the running task's user frames if they are
// wanted.
IrValue call_unwinder(Generator *g, IrValue record, bool wants_user_frames);
IrValue call_unwinder_on_sleeper(Generator *g, IrValue record, IrValue task, IrValue registers,
                                 IrValue tid);

// ---- meter.c
// Returns the run's Meter.
IrValue begin_metering(Generator *g, size_t program);
void end_metering(Generator *g, IrValue meter);

// ---- programs.c
// Refuses the program. `what` is the subject of "needs".
void report_missing(Generator *g, KernelFeature feature, const char *what);
// Does so if the kernel lacks the feature.
void require_feature(Generator *g, KernelFeature feature, const char *what);
// The context, for a helper that `what` calls.
IrValue context_for(Generator *g, const char *what);
IrValue current_task(Generator *g);
// A task's registers are saved at the top of its kernel stack: this far from its start.
uint64_t saved_registers_offset(Compiler *c);
IrValue current_cpu(Generator *g);
// Not zero during a 32-bit program's system call.
IrValue in_compat_syscall(Generator *g, IrValue task);
IrValue read_clock(Generator *g);
void begin_function(Generator *g, Function *function, bool is_loop_body);

// ---- cookies.c
// PlanProbe.index of the probe that fired.
IrValue probe_index(Generator *g);
// The index of a system call's probe, or 0 if the block is not for this call.
IrValue syscall_probe_index(Generator *g);
// In a program that has the registers: the whole cookie of that probe, and of the site that fired.
// They differ in a return probe.
IrValue probe_cookie_of(Generator *g);
IrValue site_cookie(Generator *g);
// Whether a program can find which of a perf event's many uprobes has fired.
bool can_tell_uprobes_apart(Compiler *c);
