// Built-in values and functions. Each is one record, in a table beside its code; whatever can be
// written in useq is a macro in stdlib/ instead.
#pragma once

#include "compiler/check/checker.h"
#include "compiler/generate/generator.h"

typedef enum {
    BUILTIN_BARE = 1 << 0,         // may be written with no brackets
    BUILTIN_EFFECT = 1 << 1,       // does something, so it is never pruned
    BUILTIN_TAKES_MAP = 1 << 2,    // its first argument may be a whole map
    BUILTIN_WRITES_MAP = 1 << 3,   // and changing that map is all that it does
    BUILTIN_UNSAFE = 1 << 4,       // needs --unsafe
    BUILTIN_OF_TASK = 1 << 5,      // is about the running task, which may not be an event's owner
    BUILTIN_OF_PROBE = 1 << 6,     // is about the probe that fired
    BUILTIN_OF_ARGUMENTS = 1 << 7, // and its code depends on that probe's arguments
    BUILTIN_PRINTS_ALONE = 1 << 8, // as a statement, it prints its value
    BUILTIN_LABELS = 1 << 9,       // takes `name = value` arguments
    BUILTIN_OF_SITE = 1 << 10,     // its code depends on where the probe is
    BUILTIN_UNWINDS = 1 << 11,     // calls the unwinder, which needs a share of the BPF stack
    BUILTIN_OF_STACK = 1 << 12,    // its `left` is whatever `stack` means where it stands
    BUILTIN_OF_TYPE = 1 << 13,     // a constant, once its argument has a type
} BuiltinFlag;

enum { ANY_NUMBER = 255 };

typedef struct {
    bool sum, extremes, buckets;
} Needs;

typedef struct Builtin {
    const char *name;
    uint8_t least, most; // arguments
    unsigned flags;
    // Bare words that it takes as arguments, between spaces. They become strings.
    const char *words;
    // A library macro whose value it needs. That becomes the call's `left`.
    const char *implicit;

    // Runs during expansion. Returns what replaces the call, or null to keep it.
    Node *(*fold)(Compiler *c, Node *call);
    // The arguments are already checked, but for a whole map.
    const Type *(*check)(Checker *k, Node *call);
    const Type *type; // in place of that, where there is nothing to check
    // Gives a scalar, or null for no value. A call that stands for a probe's argument needs
    // neither.
    IrValue (*generate)(Generator *g, Node *call);
    void (*generate_into)(Generator *g, Node *call, IrValue into); // any other value

    // A measure has these in place of the above.
    bool is_measure;
    MeasureKind measure;
    double quantile;
    Needs needs;
} Builtin;

// Each ends with a record that has no name.
extern const Builtin action_builtins[], address_builtins[], byte_builtins[], call_builtins[],
    comptime_builtins[], context_builtins[], group_builtins[], internal_builtins[], map_builtins[],
    measure_builtins[], stack_builtins[], string_builtins[];

// `arg0`, `arg1` and so on all find the record named "argN".
const Builtin *builtin_find(const char *name);
void builtin_suggest(Suggestion *suggestion);
// Why a name that bpftrace has is missing here, or null.
const char *builtin_refusal(const char *name);
// `argument` may be null.
Node *make_call(Compiler *c, const char *builtin, Span span, Node *argument);
// For a fold: false after reporting that one of the first arguments is not a string in quotes.
bool has_literals(Compiler *c, const Node *call, size_t count);
const Type *builtin_type(Checker *k, Node *call);
// Whether the tree calls a built-in that has the flag.
bool tree_uses(const Node *node, BuiltinFlag flag);

// A length that is negative is 0.
IrValue clamped_length(Generator *g, Node *length, uint32_t most);

// The running kernel's names for the flags of an allocation; none if it does not give them.
const Labels *gfp_names(Compiler *c);

// Turns a call to a measure into its NODE_SAMPLE.
Node *make_sample(Node *call, size_t measure);
// Settles a measure's settings and the type of its values; see measures.c.
void check_sample(Checker *k, Node *sample, Measure *measure, bool is_query);
// For a use of `value` that would go wrong in silence if it were a negative int; see calls.c.
void doubt_untyped_result(Checker *k, Node **value, bool is_compared_as_signed);
// Turns `container == "web"` into the test of a mark; see groups.c.
void compare_with_group_name(Checker *k, Node *node);
