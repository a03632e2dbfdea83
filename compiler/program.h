// The program as the passes hand it to one another. compiler.c runs them in order.
#pragma once

#include "compiler/compiler.h"
#include "compiler/type.h"
#include "grammar/parse.h"
#include "host/elf/code.h"
#include "host/kernel/kallsyms.h"
#include "host/proc/task.h"

// A suggestion can search every name in the kernel, and no more errors than this are shown.
enum { MAX_SUGGESTIONS = 20 };

// ---- Names

typedef struct Source Source;
typedef struct Query Query;

// The library is the outermost scope, the user's files are one within it, and each source is one
// within either. Maps and `self.` variables belong to one scope alone.
typedef struct Scope {
    const struct Scope *parent;
    bool is_library;
    Table macros;    // name to Macro
    Table constants; // name to NODE_INTEGER or NODE_STRING
    Table types;     // "struct x", or a typedef's name, to CType
    Table stores;    // "@name", or a `self.` variable's name, to Store
} Scope;

typedef struct Macro {
    const MacroSyntax *syntax;
    Scope *scope;
    const Node *body;   // null until macro_body() is asked
    struct Macro *next; // of the same name, with other parameters
} Macro;

// How much of a value some live code reads.
typedef enum { USE_NONE, USE_MEMBERS, USE_WHOLE } Use;

typedef struct Variable {
    const char *name;
    Span span;
    const Type *declared; // may be null; a declared string still has its size inferred
    const Type *type;
    struct Variable *merged_into;
    Use use;
    bool is_hoisted;   // read outside the block that first assigned it, as the older dialect allows
    bool is_in_memory; // lives in scratch space, whatever room the stack has
    bool is_placed, is_assigned;
    unsigned loop_depth;
    struct LLVMOpaqueValue *home; // or else it is at this offset in scratch space
    uint32_t scratch_offset;
} Variable;

// ---- Stores

typedef struct {
    const struct Builtin *builtin;
    Span span;
    const Type *type; // of the values
    PlanMeasure plan;
    Scale scale;
    bool has_value, has_condition, has_settings;
    const char *sample_text; // measures with the same text see the same values
} Measure;

typedef enum { STORE_MAP, STORE_SELF, STORE_BITMAP, STORE_MARKS } StoreKind;

typedef struct Store {
    StoreKind kind;
    const char *name;
    Span span;
    Query *query;
    bool is_private; // the library's or a source's: never printed, and dropped if never read
    bool is_named;   // by code that has been expanded
    bool is_lru;
    bool has_one_writer;    // for each key, so that a record can be changed in place
    bool uses_thread_slots; // see ThreadSlot
    bool grows;             // its entries are allocated as they are needed
    uint32_t capacity;      // 0: the default
    Use use;

    const Node *first_access; // with keys, or as a value
    const Node *first_write;
    const Type *key; // a tuple; null without keys
    const Type *value;
    VEC(Measure) measures; // an aggregate's

    PlanStore plan;
    bool needs_gate;
    const struct Block *writer;
    bool is_contended; // one update can interrupt another on the same CPU
    int index;         // in Plan.stores; for a `self.` variable, its offset in the task's storage
} Store;

// ---- Probes

typedef enum {
    AT_CONTEXT,  // `size` bytes at `offset` in the program's context
    AT_DYNAMIC,  // a tracepoint's data of varying length, described by the word at `offset`
    AT_RELATIVE, // likewise, counted from the end of that word
    AT_OPERAND,  // in the probe's registers, or found from them
} ArgumentPlace;

typedef struct {
    const char *name;
    const CType *type;
    ArgumentPlace place;
    uint32_t offset, size;
    Operand operand;
    bool is_direct; // the verifier knows the type of this slot
} Argument;

typedef VEC(Argument) Arguments;

typedef struct {
    const struct Provider *provider;
    AttachKind attach;
    PlanProbe plan;
    const char *function;    // for `func`
    const char *in_place_of; // the kernel function that was asked for, of which this is a copy
    KernelHook hook;
    TracepointName tracepoint;
    const Syscall *syscall; // this tracepoint is served by sys_enter or sys_exit
    Binary *binary;
    int found_in; // the process by which that was looked up, or 0
    uint64_t address;
    uint64_t entry_length; // the probe stands this far past `address`, after Go's stack check
    bool is_at_entry;      // of a user function, before its first instruction
    Abi abi;
    bool is_rewritten;         // by the compiler, so that only DWARF can place its arguments
    const InlineSite *inlined; // it stands there, and not at the function's own code
    unsigned layer;            // how many of its block's earlier probes stand at the same place
    const UsdtSite *site;
    bool is_loop;   // the function jumps back to its entry
    bool is_paired; // with the ends of its calls, which are at `exits`
    FunctionExits exits;
} Probe;

typedef VEC(Probe) Probes;

// A pattern that matched nothing. That matters only if its block survives pruning.
typedef struct {
    Span span;
    const char *message, *help;
    const char *without; // what matched and was left out, such as "3 functions"; or null
    bool is_harmless;    // nothing calls that
} Miss;

typedef VEC(Miss) Misses;

// ---- Sources, queries and blocks

typedef struct {
    const FieldSyntax *syntax;
    const Type *type; // null for `auto`, which also hides the field
    Scope *scope;
    Node *fallback;
    bool is_common, is_nullable;
    bool is_late; // see query/early.c
} Field;

typedef struct Block {
    Span span;
    Scope *scope;
    const BlockSyntax *syntax;   // or else the query's
    const BlockSyntax *deferred; // in the place of that, until deferred_pass() finds it needed
    Query *query;
    Source *owner;            // the source that it stands in
    Source *subject;          // the source that it listens to, in place of probes
    bool takes_unfinished;    // events of its subject, though it may not name that field
    bool only_heeds_cautions; // about those events, which it otherwise leaves out
    Node *unfinished_body;    // what a check does with those events, besides
    Node *may_want_unseen;    // whether it asks about an event that is only partly known
    Probes probes;
    Misses misses;
    Node *filter; // the target's, for those of the probes that fire in a task
    Node *body;
    VEC(Variable *) hoisted;
    unsigned loop_depth;
    bool calls_unwinder;
    VEC(Query *) checks; // that rest on it
} Block;

typedef VEC(Block *) Blocks;

struct Source {
    const SourceSyntax *syntax;
    Scope *scope;
    VEC(Field) fields;
    Table field_places; // a name to its index there
    const char *quiet_hint, *target_note;
    Word subject; // with parameters, each subject has a copy of the source to itself
    bool is_resolving, is_used;
};

struct Query {
    const QuerySyntax *syntax;
    int index;
    Store *store;            // null for trace()
    Store *unfinished_store; // see PlanGoal
    PlanQuery plan;
    bool reads_users_state;
    Nodes formulas; // one for each column, with NODE_SAMPLE for its measures
};

// What the checker works out for one node, beyond its type.
typedef struct NodeDetail {
    CMember member;       // NODE_MEMBER, NODE_INDEX and `*`: what is at the place
    bool is_direct;       // and whether plain loads can reach it
    Argument argument;    // of the probe
    const Type *result;   // of the operator in `+=` and the like
    uint64_t number;      // a built-in's own
    VEC(int64_t) values;  // a comparison with a name: the numbers that have it
    Query *query;         // trace()
    const Labels *labels; // of the enum that a literal is from
    bool is_script_argument;
    bool has_action;
    PlanAction action; // whose arguments are the node's `left`
    int action_index;
} NodeDetail;

typedef struct {
    uint64_t max_map_keys; // 0: each kind of map has its own default
    uint64_t max_strlen;   // 0 until the script sets it, or resolve_pass() gives it its default
    uint64_t ring_pages;
    uint64_t missing_probes, stack_mode, print_maps_on_exit, read_tls;
    const char *cut_trailer;
} Settings;

typedef struct {
    const char *name, *doc, *fallback;
    const char *placeholder; // for its value; null for a flag
    bool is_param;           // or else getopt()'s
} ScriptOption;

// The kernel's functions that stand in for sys_enter and sys_exit; or none. The plain ones are
// those for which a source has shorter blocks, since each function gets its own copy of a program.
typedef struct {
    Strings entries, exits, plain_entries, plain_exits, refusals;
} SyscallHooks;

typedef struct Compiler {
    Arena *arena;
    Diagnostics *diagnostics;
    const CompileOptions *options;
    const Arch *arch;
    KernelTypes *kernel;
    Tracefs *tracefs;
    Kallsyms *kallsyms;
    Binaries *binaries;

    Settings settings;
    Scope *library, *user;
    VEC(Syntax *) library_files, user_files; // the former without their sources' bodies
    Strings user_texts;
    bool expects_btf;          // so it is read early, on another CPU
    Table whole_library_files; // by name
    VEC(Source *) sources;
    VEC(Source *) used_sources; // each after those that it listens to
    VEC(Query *) queries;
    VEC(Store *) stores;
    Blocks blocks;
    VEC(ScriptOption) script_options;
    Table recorded_params; // the names in the plan
    size_t node_count, matched_probes, missed_patterns;
    unsigned expansion_depth, source_depth;
    unsigned undecided_depth; // of `comptime` branches that wait for types

    Labels probe_names, function_names;
    Labels error_descriptions, signal_names, gfp_names;
    Table alias_labels; // see name_enumerator()
    const Labels *syscall_names;
    SyscallHooks syscall_hooks, fs_hooks;
    uint32_t self_size;
    int self_map;
    uint32_t gate_count;
    Table counter_numbers;
    struct Allocators *allocators; // the target's, once they have been looked for
    Pids target_examples;          // see target_examples()
    bool has_target_examples;
    bool has_warned_of_shared_exits;
    bool cannot_go_on; // after this error, any other would be noise
    Plan *plan;
} Compiler;

#define error_at(c, ...) report_error((c)->diagnostics, __VA_ARGS__)
#define warn_at(c, ...) report_warning((c)->diagnostics, __VA_ARGS__)

// ---- The passes

// Parses the library, the file and its imports, and declares what they name. `file` may be null.
void load_pass(Compiler *c, const SourceFile *file);
// Makes a block of each query and probe block, and of the blocks of the sources that they use.
void resolve_pass(Compiler *c);
void resolve_deferred(Compiler *c, Block *block);
// Gives each name its meaning, expands macros, and takes the branches that `comptime` chooses.
void expand_pass(Compiler *c);
// Turns each query's clauses into statements.
void query_pass(Compiler *c);
// Resolves and expands those of the library's own blocks that the program may need.
void deferred_pass(Compiler *c);
// Puts whatever listens to a source in the place of each emit().
void inline_pass(Compiler *c);
// Puts return probes' code inside that which pairs calls with their ends.
void pair_pass(Compiler *c);
// Drops the fields, state and probes that nothing reads.
void prune_pass(Compiler *c);
// Joins the queries and the sources that share their probes.
void fuse_pass(Compiler *c);
// Copies a block for each set of its probes that needs different code.
void split_pass(Compiler *c);
void check_pass(Compiler *c);
// Turns measures into accumulators, and makes print() and clear() one step.
void lower_pass(Compiler *c);
// Describes the maps, actions and programs in the plan.
void layout_pass(Compiler *c);
// Builds the object, or appends what `options->emit` asks for.
void generate_pass(Compiler *c, Text *emitted);

// ---- Shared by several passes

typedef bool NodeTest(const Node *node, const void *context);

// It lasts as long as the diagnostics' arena, since the plan borrows names from all that it reads.
Compiler *compiler_open(const CompileOptions *options, Diagnostics *diagnostics);

// plan_maps.c: these return an index into the plan.
int plan_map(Compiler *c, const char *purpose, PlanMap map);
// Whether the verifier's knowledge of pointers can be used. It does not reach into a bounded loop.
bool kernel_types_pointers(void);
// Mapped by the runtime, and addressed directly if it has one entry.
int plan_array(Compiler *c, const char *purpose, uint32_t value_size, uint32_t entries);
PlanTable plan_growing_table(Compiler *c, const char *purpose, PlanMap map);
// The same counter again has the same index.
int plan_counter(Compiler *c, PlanCounter counter);
// Once the store has its maps. `trouble` follows its name.
PlanCounter lost_key_counter(Compiler *c, const Store *store, const char *trouble);

// pair.c
// How many blocks that pair calls it will become.
size_t paired_part_count(const Block *block);

// load.c
bool is_basic_type(void *unused, const char *name); // for ParseHooks
// For the library to read.
void define_constant(Compiler *c, const char *name, Node *value);
void add_sources(Compiler *c, const Syntax *syntax, Scope *parent);
const Syntax *source_body(Compiler *c, const Source *source);
const Node *macro_body(Compiler *c, Macro *macro);
// Gives a source its scope and fields, the first time.
void declare_source(Compiler *c, Source *source);

// params.c
void declare_params(Compiler *c);
// Puts it in the plan, for the saved run. The same name again is passed over.
void record_param(Compiler *c, const char *name, const Node *value);

// usage.c
void check_script_options(Compiler *c);
void print_script_usage(const Compiler *c, const char *name, Text *text);

// generate/thread_slots.c: sets Store.uses_thread_slots.
void choose_thread_slots(Compiler *c);

// generate/self.c
void plan_selves(Compiler *c);

// directions.c
Direction column_direction(Compiler *c, const QuerySyntax *query, const Column *column);
// Reports a `worse` that stands on what is not a measure.
void check_directions(Compiler *c, const QuerySyntax *query);

// counters.c
// False, having done nothing, for a query of events.
bool build_counter_query(Compiler *c, Query *query);

// query.c
// Fills in the plan's texts, `top` and `every`.
void describe_query(Compiler *c, Block *block);
// The column's name, which no other in `names` may have.
const char *claim_column(Compiler *c, Table *names, const Column *column);
// Canonical, with its clauses in the order in which they were written.
const char *query_text(const Compiler *c, const QuerySyntax *syntax);

// goals.c
// A check's is the left side of its comparison, or none after an error.
Columns measures_of(Compiler *c, const QuerySyntax *syntax);
void read_goal(Compiler *c, Block *block);
// Once the query's column has its unit.
void settle_goal(Compiler *c, Query *query);
// Fills in Block.checks.
void mark_dependencies(Compiler *c, Query *check);

// settings.c
void settings_apply(Compiler *c, const Binding *setting, Source *source);
void settings_finish(Compiler *c);

// scope.c
Scope *scope_new(Compiler *c, const Scope *parent, bool is_library);
void scope_declare(Compiler *c, Scope *scope, const Syntax *items);
Store *scope_store(Compiler *c, Scope *scope, StoreKind kind, const char *name, Span span);
Source *find_source(const Compiler *c, const Scope *from, const char *name, size_t parameter_count);
// As a query names it: "disk", "call:PATH:FUNCTION".
const char *source_usage(Compiler *c, const Source *source);
// One of the library's that only serves others.
bool is_hidden_source(const Source *source);
bool is_public_field(const Field *field);
// As a macro, a param or a constant.
bool is_defined_by_user(const Compiler *c, const char *name);
extern const char *const counter_figure_names[FIGURE_COUNT];
// Whether the name means `utilization`, `saturation` or `errors`.
bool is_counter_figure(const Compiler *c, const char *name);

// names.c
void report_no_field(Compiler *c, const Source *source, const char *name, Span span,
                     Suggestion suggestion);

// ctypes.c
void declare_type(Compiler *c, Scope *scope, const TypeDefinition *definition);
// `binary`, which may be null, is searched after the script and before the kernel.
const CType *find_ctype(Compiler *c, const Scope *scope, Binary *binary, const char *name);
// A C type, or one of the language's own. Null after reporting to `diagnostics`.
const Type *resolve_type(Compiler *c, Diagnostics *diagnostics, const Scope *scope, Binary *binary,
                         const TypeName *name);
// `type` with the name's stars and dimensions. Null after reporting.
const CType *apply_declarator(Compiler *c, Diagnostics *diagnostics, const Scope *scope,
                              const CType *type, const TypeName *name);
uint64_t alignment_of(const CType *type);
// Makes a literal print as the enumerator of `type` that it stands for.
void name_enumerator(Compiler *c, Node *number, const char *name, const CType *type);
const Type *resolve_field_type(Compiler *c, const Scope *scope, const TypeName *name);
const Labels *syscall_names(Compiler *c);
// Reports, once, that the kernel's BTF cannot be had.
bool require_btf(Compiler *c, Span span);
// `path` may have dots. The offset is from the start of `type`.
bool find_kernel_member(Compiler *c, const char *type, const char *path, CMember *member);

// expand.c: `syntax` as it reads in the block, and the value of a library macro.
Node *expand_in_block(Compiler *c, Block *block, const Node *syntax);
void expand_probe_block(Compiler *c, Block *block);
Node *expand_library_macro(Compiler *c, const char *name, Span span);
Node *expand_library_statement(Compiler *c, const Node *syntax);

// nulls.c: conditions on the fields in an expression. Null stands for true.
Node *when_known(Compiler *c, const Node *value);
// As in SQL: a comparison with null is neither true nor false.
Node *when_true(Compiler *c, Node *condition);
// Whether it is true, or could be if its null fields had values. A null that `is_final` holds for
// will never have one. The test may be null.
Node *when_possible(Compiler *c, Node *condition, NodeTest *is_final, const void *context);
// `value`, or null when one of its fields is.
Node *make_optional(Compiler *c, Node *value);
// Drops the tests of fields that are never null.
void settle_nulls(Compiler *c, const Source *source, Node **place);

// filters.c: makes each comparison of a field with a name match what the name stands for.
void resolve_names_in(Compiler *c, const Block *block, Node **code, bool is_measure);
// Where `other` is a thread's name, cuts a literal to what the kernel keeps of one.
void fit_to_comm(Compiler *c, const Node *other, Node *literal);
// The kernel's name for the disk that a literal names.
const char *disk_named_by(Compiler *c, const Node *literal);

// group_names.c: "container", "pod" or "unit" if the node is one of those, and otherwise null.
const char *group_kind_of(const Source *source, const Node *node);
void resolve_group_names(Compiler *c, const Block *block, Node **place);
// Whether such a field is not null.
Node *make_has_group_name(Compiler *c, const Node *field);
// The bit that stands for a name or a pattern.
int plan_group_name(Compiler *c, const char *kind, const char *text, Span span);

// unseen.c: emit(unseen = "...") stands for work that a source cannot show as events.
bool is_unseen_label(const Source *source, const Node *argument);
// Fills in a query's Block.may_want_unseen. `where` and `formulas` are as they were expanded.
void admit_unseen(Compiler *c, Block *block, Node *where, const Nodes *formulas);
// What a listener does at such an emit().
Node *note_unseen(Compiler *c, const Block *listener, const Node *message);

// early.c: a source may emit an event at once, and again when it knows the rest of its fields.
bool is_early_emit(const Node *emit);
// Whether this is the one of the two that the listener hears.
bool is_timely_for(const Block *listener, const Node *emit);
void warn_of_late_windows(Compiler *c, const Block *listener);

// unfinished.c: events that give the field `unfinished`, for work that the trace did not see end.
// What a listener does at an emit(), or null.
Node *code_for_emit(Compiler *c, const Block *listener, const Node *emit);
// Makes a query's body say which of its measures take such events. `update` is within it.
void admit_unfinished(Compiler *c, Block *block, Node *update);
// Gives a check a second store, for those events. `where` and `formula` are as they were expanded.
void tally_unfinished(Compiler *c, Block *block, const Node *update, const Node *where,
                      const Node *formula);

// repeats.c: events that repeat, on one device, what a device stacked with it also shows.
// Once the body is complete. `action` is its update or its trace, and `where` may be null.
void skip_repeats_in_query(Compiler *c, Block *block, Node *where, const Node *action);
void skip_repeats_in_block(Compiler *c, Block *block);

// explain.c: the query as it is tallied, which is its own syntax unless that has explain(); or null
// after an error. Such a query's update goes into a loop.
const QuerySyntax *explain_as_sum(Compiler *c, const Block *block);
const Column *find_explain(const QuerySyntax *syntax); // or null
Node *for_each_piece(Compiler *c, const Block *block, Node *update);

// stack_tests.c: once a query's block is complete, leaves its tests of names to the runtime.
void defer_stack_tests(Compiler *c, Block *block);

// formulas.c: a query's columns, once its measures have their units.
void lower_formulas(Compiler *c, Query *query);

// constant.c: whether an expression has a value before the program runs. `scope` may be null once
// names have been expanded.
bool constant_value(const Scope *scope, const Node *node, Wide *value);
// These count as the library's, after those that it defines itself.
bool find_header_constant(const char *name, Wide *value);

// tree.c
Node *make_integer(Compiler *c, Span span, Wide value);
Node *make_bool(Compiler *c, Span span, bool value);
Node *make_named(Compiler *c, NodeKind kind, Span span, const char *text, Node *left);
void add_source_field(Compiler *c, Source *source, Field field);
// An index into `source->fields`, or NONE.
int find_field(const Source *source, const char *name);
// One that the block's subject has.
Node *make_field(Compiler *c, const Block *block, const char *name);
Node *make_binary(Compiler *c, Operator op, Node *left, Node *right);
Node *make_not(Compiler *c, Node *operand);
// Either may be null, which is true.
Node *make_and(Compiler *c, Node *left, Node *right);
Node *make_block(Compiler *c, Span span, Node *only_statement);
// With no condition, just the body.
Node *make_if(Compiler *c, Node *condition, Node *body);
Variable *make_variable(Compiler *c, const char *name, Span span, Use use);
Node *make_read(Compiler *c, Variable *variable, Span span);
Node *make_let(Compiler *c, Variable *variable, Node *value);
// Macros, sources, wildcards and unroll() all multiply a program. False, having stopped the passes,
// once it has more parts than time and memory allow.
bool fits_part_limit(Compiler *c, size_t parts, Span span);
// A copy with variables of its own.
Node *clone_code(Compiler *c, const Node *node);
// Puts a copy of `code` in the place of that string, as the library's macros leave it.
void fill_placeholder(Compiler *c, Node **place, const char *text, const Node *code);
NodeDetail *detail_of(Compiler *c, Node *node);
bool tree_has(const Node *node, NodeTest *test, const void *context);
bool tree_has_kind(const Node *node, NodeKind kind);
bool tree_calls(const Node *node, const char *builtin);
// `node` may be null.
bool tree_reads_field(const Node *node, const char *name);
bool is_call_to(const Node *node, const char *builtin);
// What a member or an element is a part of, at any depth; or else the node itself.
Node *whole_of(const Node *part);
// The `name = value` among a call's arguments, or null.
Node *labelled_argument(const Node *call, const char *name);
