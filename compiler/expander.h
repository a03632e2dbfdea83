// What expand.c and names.c share. Expansion copies the tree, so one syntax serves many blocks.
#pragma once

#include "compiler/builtins/builtin.h"

typedef struct VariableScope {
    struct VariableScope *parent;
    Table variables;
    VEC(Variable *) implicit; // declared by assignment, not by `let`
} VariableScope;

// Where names are looked up: a block's own text, or one use of a macro.
typedef struct Expander {
    Compiler *c;
    Block *block;
    Scope *scope;
    VariableScope *frame, *outermost;
    VEC(Variable *) retired; // implicit variables of the blocks that have ended
    Table expressions, maps; // the macro's arguments
    bool sees_fields;
    Span site; // inside a library macro, the user's text that called it
    const Macro *macro;
    const struct Expander *caller;
} Expander;

Node *expand(Expander *e, const Node *syntax);
// As a value, or else as a statement.
Node *expand_as(Expander *e, const Node *syntax, bool wants_value);
Span expander_span(const Expander *e, const Node *syntax);
// What stands in for text that has been reported.
Node *expand_failed(Expander *e, const Node *syntax);

// NODE_NAME and NODE_CALL.
Node *expand_name(Expander *e, const Node *syntax, bool wants_value);
// `args.NAME` on a source, and `self.NAME`; null for any other member.
Node *expand_special_member(Expander *e, const Node *syntax);
bool is_value_name(Expander *e, const char *name);
// Null after reporting.
Variable *expand_variable(Expander *e, const Node *syntax);
Store *expand_store(Expander *e, const Node *syntax);
