// Kinds of probe. Each is one record, in a table beside its code.
#pragma once

#include "compiler/program.h"

// The places where functions were inlined, and that a probe cannot see.
typedef struct {
    size_t total;
    const char *function, *reason; // the first
    Strings places;                // of that function
    bool has_others, is_go;
} UnseenSites;

// One pattern being matched, such as `kprobe:vfs_*`.
typedef struct {
    Compiler *c;
    const struct Provider *provider;
    Word pattern;
    Strings parts; // after the provider's name, without quotes
    bool is_listing;
    bool wants_suggestion;
    int pid; // whose files are being searched, or 0
    Probes found;
    Miss miss;            // why nothing was found, if that needs saying
    Misses skips;         // what matched, and was left out
    size_t skipped_count; // of functions
    Miss first_skipped;
    UnseenSites unseen;
} Search;

typedef enum {
    PROVIDER_REGISTERS = 1 << 0, // the context is a struct pt_regs
    PROVIDER_RETURN = 1 << 1,
    PROVIDER_USER = 1 << 2,    // in a process: it can be preempted, and confined to one pid
    PROVIDER_TIMED = 1 << 3,   // the runtime runs it, in no task's name
    PROVIDER_IN_CALL = 1 << 4, // useq's own writes can fire it
    PROVIDER_COST = 1 << 5,    // as a source's `count worse higher`
    PROVIDER_LIBRARY = 1 << 6, // not for users
    PROVIDER_IN_PROCESS = PROVIDER_REGISTERS | PROVIDER_USER | PROVIDER_IN_CALL,
} ProviderFlag;

typedef struct Provider {
    const char *name, *short_name, *old_name;
    const char *usage;
    uint8_t least, most; // parts
    unsigned flags;
    AttachKind attach;
    void (*search)(Search *search);
    // What `args` holds; may be null.
    Arguments (*arguments)(Compiler *c, const Probe *probe);
    // The pattern that lists them all; null if that needs more from the user.
    const char *everything;
} Provider;

// Each ends with a record that has no name.
extern const Provider function_providers[], timer_providers[], tracepoint_providers[],
    uprobe_providers[], usdt_providers[], allocator_providers[], syscall_providers[];

const Provider *provider_find(const char *name);

// Reports a malformed pattern; one that only matches nothing leaves `miss`.
Search search_probes(Compiler *c, const Scope *scope, Word pattern, bool is_listing);
// Splits at colons outside quotes, and puts values in place of `$1` and a source's `$parameter`.
Strings split_pattern(Compiler *c, const Scope *scope, const char *text);
// Matches a pattern against the full names of every kind that can be listed.
Probes list_probes(Compiler *c, const char *pattern);
Arguments probe_arguments(Compiler *c, const Probe *probe);
bool probe_has(const Probe *probe, ProviderFlag flag);

// user_files.c
typedef void BinaryVisitor(Search *search, Binary *binary, const char *path,
                           const char *shown_path);
// Visits the files that the pattern's first part names.
void search_binaries(Search *search, BinaryVisitor *visit);
void place_probe(const Search *search, Probe *probe, Binary *binary, const char *path,
                 uint64_t file_offset);

// uprobes.c
// Adds a probe on the function's own code, unless that is unsafe.
void add_function_probe(Search *search, Binary *binary, const BinarySymbol *symbol);
void report_skipped_functions(Search *search);

// call_sites.c
// Makes a user function's probe a paired one. Returns null, or why no call could be seen to end.
const char *find_exits(Compiler *c, Probe *probe);
// Fills in the probes of a paired block's program.
void plan_call_sites(Compiler *c, const Block *block, PlanProgram *program);

// inlined.c
// Adds a copy of an entry probe for each site, or notes the sites that a probe cannot see.
void add_inline_sites(Search *search, Probe model, InlineSites sites);
void report_inline_sites(Search *search);
// Drops the sites that lack an argument which the block reads, and warns of the rest.
void settle_inline_sites(Compiler *c, Block *block);

// syscall_hooks.c: whether the `syscall` source will hook only the calls that are asked about.
bool choose_syscall_hooks(Compiler *c);
// The same for `fs`.
bool choose_fs_hooks(Compiler *c);

// signatures.c
void settle_signatures(Compiler *c, Block *block);

// For providers. The probe's name is the provider's, a colon, and the formatted text.
Probe *search_add(Search *search, const char *format, ...) PRINTF_LIKE(2);
Probe *search_add_hook(Search *search, const KernelHook *hook);
void search_miss(Search *search, const char *help, const char *format, ...) PRINTF_LIKE(3);
// "did you mean", or else `otherwise`.
const char *search_help(Search *search, const Suggestion *suggestion, const char *otherwise);
// Splits `name+offset`. False after reporting a bad offset.
bool search_offset(Search *search, const char **name, uint64_t *offset);
Argument register_argument(const char *name, const CType *type, Register place);
// One 8-byte slot of the context for each parameter, as BTF-typed programs have them.
Arguments hook_arguments(Compiler *c, const Probe *probe);

// No check that rests on the block passes after this.
void doubt_checks(const Block *block, const char *reason);
// The same, with a warning that the block's figures may be wrong.
void doubt_probes(Compiler *c, const Block *block, const char *reason);
