// The type checker.
//
// Maps and variables take the narrowest type that holds all that the whole program gives them. So
// the checker goes over the program in silence until no type widens, and once more in earnest:
// only that last round reports, and only it rewrites the tree.
#pragma once

#include "compiler/program.h"

enum { LARGEST_VALUE = 1 << 16 };

typedef struct {
    Compiler *c;
    Arena *arena;
    Diagnostics *diagnostics; // thrown away until the last round
    Block *block;
    bool is_last_round, changed;
    bool is_incomplete; // an earlier pass failed, so an assignment may be missing
    bool guesses; // nothing more can be inferred, so an operand that is still unknown is an integer
    unsigned loop_depth;
    Diagnostic *last;
} Checker;

// Sets and returns the node's type.
const Type *check(Checker *k, Node *node);
// The same, where there must be a value.
const Type *check_value(Checker *k, Node *node);
void check_condition(Checker *k, Node *node);
// Makes the conversion that a join allowed into a cast.
void coerce(Checker *k, Node **place, const Type *to);

// Reports, and returns the unknown type, which silences whatever depends on it.
#define reject(k, node, ...) rejected(k, report_error((k)->diagnostics, (node)->span, __VA_ARGS__))
static inline const Type *rejected(Checker *k, Diagnostic *error) {
    k->last = error;
    return &type_unknown;
}
// Adds help to the last rejection.
#define advise(k, ...) diagnostic_help((k)->last, __VA_ARGS__)
// Whether `holds`; if not, and the node's type is known, reports "expected WHAT".
bool expect(Checker *k, const Node *node, bool holds, const char *what);
bool expect_number(Checker *k, const Node *node);
// Also makes a name that is held as a number into a string.
bool expect_string(Checker *k, Node **place);
bool expect_constant(Checker *k, const Node *node, Wide least, Wide most, Wide *value);
const char *expect_literal(Checker *k, const Node *node);
const Probe *first_probe(const Checker *k);

// operators.c
const Type *check_unary(Checker *k, Node *node);
const Type *check_binary(Checker *k, Node *node);
const Type *arithmetic_type(Checker *k, const Node *node, const Type *left, const Type *right);
bool check_units_agree(Checker *k, const Node *left, const Type *left_type, const Node *right,
                       const Type *right_type);
void warn_of_bare_scale(Arena *arena, Diagnostics *diagnostics, const Node *divisor, Unit unit);
const Type *check_cast(Checker *k, Node *node);

// types.c
// The type that a cast, a `let`, a `sizeof` or an `offsetof` names.
const Type *check_type_name(Checker *k, Node *node);
const Type *check_address(Checker *k, Node *node);
// What `sizeof` gives: a tuple is laid out as a C struct would be.
uint64_t size_as_in_c(Checker *k, const Type *type);

// members.c
const Type *check_member(Checker *k, Node *node);
const Type *check_index(Checker *k, Node *node);
const Type *check_dereference(Checker *k, Node *node);
const Type *check_measurement(Checker *k, Node *node);
// Makes `node` stand for one of the probe's arguments.
const Type *check_argument(Checker *k, Node *node, const Argument *argument);
// Whether the node's value stands in memory that has an address.
bool is_place(const Node *node);

// storage.c
const Type *check_variable(Checker *k, Node *node);
const Type *check_map(Checker *k, Node *node);
void check_key(Checker *k, Node *map);
void report_unwritten(Checker *k, const Node *node, Severity severity);
bool is_ever_written(Checker *k, const Node *node);
const Type *check_self(Checker *k, Node *node);
const Type *check_assignment(Checker *k, Node *node);
const Type *check_update(Checker *k, Node *node);
void check_for(Checker *k, Node *node);
// Widens `*slot` to hold `type`. False after reporting that it cannot.
bool learn(Checker *k, const Type **slot, const Type *type, const Node *at, Span first,
           const char *what);
