// The syntax tree. The grammar gives it no meaning; the compiler's passes rewrite and annotate it.
#pragma once

#include "base/buckets.h"
#include "base/diagnostic.h"
#include "base/direction.h"
#include "base/unit.h"

// Passes recurse over the tree, so its depth is bounded to keep them within the stack.
enum { DEEPEST_NESTING = 1000 };

typedef enum {
    NODE_INTEGER,    // integer, unit; text as written
    NODE_FRACTION,   // fraction, unit; text as written
    NODE_BOOL,       // integer
    NODE_STRING,     // text
    NODE_NAME,       // text
    NODE_POSITIONAL, // $1: integer; $#: -1
    NODE_VARIABLE,   // text
    NODE_MAP,        // text[list]
    NODE_UNARY,      // op left
    NODE_BINARY,     // left op right
    NODE_STEP,       // left++ and the like: op, is_prefix
    NODE_CAST,       // (type_name)left; the checker's own have no type_name
    NODE_MEMBER,     // left.text
    NODE_INDEX,      // left[right]
    NODE_CALL,       // text(list); is_prefix if it was written with no brackets
    NODE_TUPLE,      // (list); a record if its items are labelled
    NODE_LABELLED,   // text = left
    NODE_SIZEOF,     // of type_name or left
    NODE_OFFSETOF,   // of the path `text` in type_name or left
    NODE_COMPTIME,   // comptime left
    NODE_IF,     // if left { right } else { third }, and left ? right : third. `?:` has no right
    NODE_BLOCK,  // { list }, whose value is the last item's if has_tail
    NODE_ASSIGN, // left op= right
    NODE_LET,    // let left: type_name = right
    NODE_WHILE,  // while left { third }
    NODE_UNROLL, // unroll(left) { third }
    NODE_FOR,    // for left : list[0]..list[1] { third }, or for left : right { third }
    NODE_BREAK,
    NODE_CONTINUE,
    NODE_RETURN,

    // Made by the compiler.
    NODE_FAILED,    // stands for text that has been reported, so that the rest can still be checked
    NODE_SELF,      // self[left].text; the current task if there is no `left`
    NODE_FIELD,     // text, the source's field number `integer`, until the source is inlined
    NODE_HAS_FIELD, // likewise: whether the field is not null
    NODE_NULL,      // what emit() gives a field that cannot be had
    NODE_OPTIONAL,  // `right` if `left` holds, otherwise null
    NODE_UPDATE,    // adds each NODE_SAMPLE of `list` to the aggregate map `left`
    NODE_SAMPLE,    // gives `left` to measure number `integer`, where `right` holds; `list` has its
                    // settings
} NodeKind;

typedef enum {
    OP_NONE,
    OP_OR,
    OP_AND,
    OP_BIT_OR,
    OP_BIT_XOR,
    OP_BIT_AND,
    OP_EQUAL,
    OP_NOT_EQUAL,
    OP_LESS,
    OP_LESS_EQUAL,
    OP_GREATER,
    OP_GREATER_EQUAL,
    OP_SHIFT_LEFT,
    OP_SHIFT_RIGHT,
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_REMAINDER,
    OP_NOT,
    OP_COMPLEMENT,
    OP_NEGATE,
    OP_DEREFERENCE,
    OP_ADDRESS,
} Operator;

typedef struct Node Node;
typedef VEC(Node *) Nodes;
typedef struct TypeDefinition TypeDefinition;

typedef struct {
    Span span;
    Strings words;              // "unsigned", "long"; or "struct request"
    TypeDefinition *definition; // in place of words
    Node *operand; // of `typeof`, likewise. Once expanded, it is the `third` of the type's node
    unsigned stars;
    Nodes dimensions; // a null one is `[]`
} TypeName;

struct Node {
    NodeKind kind;
    Operator op;
    Span span;
    unsigned depth;
    bool is_prefix, has_tail, has_arrow, is_ternary;
    bool ends_return; // a block that `return` leaves, in place of the whole probe
    bool is_param;    // a param's value, whose unit binds as a field's does
    bool is_kept;     // the user's own block, inlined into a source: never pruned
    const char *text;
    Wide integer;
    double fraction;
    Unit unit;
    TypeName *type_name;
    Node *left, *right, *third;
    Nodes list;

    // The compiler's annotations.
    const struct Type *type;
    struct Variable *variable;
    struct Store *store;
    const struct Builtin *builtin;
    const struct Scope *scope;
    struct NodeDetail *detail;
};

typedef struct {
    bool is_packed;
    uint32_t alignment; // the least, in bytes; or 0
} TypeAttributes;

// A member of a struct, or an enumerator.
typedef struct {
    const char *name; // "" for an anonymous member
    Span span;
    TypeName *type;
    Node *value; // a bit-field's width, or the enumerator's value
    TypeAttributes attributes;
} Declarator;

typedef VEC(Declarator) Declarators;

struct TypeDefinition {
    Span span;
    const char *tag;  // "struct", "union" or "enum"; null for a typedef of the one member
    const char *name; // may be null
    Declarators members;
    TypeAttributes attributes;
};

typedef struct {
    const char *text;
    Span span;
} Word;

typedef VEC(Word) Words;

typedef struct {
    Words probes;
    Node *predicate, *body;
} BlockSyntax;

typedef struct {
    Node *value;
    Word alias; // no text without `as`
    Direction worse;
} Column;

typedef VEC(Column) Columns;

typedef struct {
    Span span;
    Words probes; // none for `use()` alone
    Columns measures, keys;
    Node *where, *top, *every;
    bool is_check;
    const char *doc, *name; // a check's. As it was written, the name is its measure's alias
    Span late_name;         // where `as NAME` followed a clause
} QuerySyntax;

typedef struct {
    Word name;
    const char *doc;
    Node *value;
} ParamSyntax;

typedef struct {
    Word name;
    const char *doc;
    TypeName *type;
    Node *fallback; // its value where emit() does not give one
    Direction worse;
} FieldSyntax;

typedef struct {
    Word name;
    Nodes parameters; // names, variables and maps
    Node *body;
    Span span;
} MacroSyntax;

// `name = value` in a config block, or `let @name = value`.
typedef struct {
    Word name;
    Node *value;
} Binding;

typedef struct SourceSyntax SourceSyntax;

// The items of a file, or of a source.
typedef struct {
    VEC(BlockSyntax) blocks;
    VEC(QuerySyntax *) queries;
    VEC(SourceSyntax *) sources;
    VEC(FieldSyntax) fields;
    VEC(ParamSyntax) params;
    VEC(MacroSyntax) macros;
    VEC(TypeDefinition *) types;
    VEC(Binding) settings, maps;
    Words imports;
    Direction count_worse; // a source's
    const char *doc;       // a file's: the `///` lines that open it
    bool reads_arguments;  // a file's: it has a `$1` or a `$#` somewhere
} Syntax;

struct SourceSyntax {
    Word name;
    Nodes parameters; // `call:PATH:FUNCTION` gives two
    const char *doc;
    Syntax body;
};

Node *node_new(Arena *arena, NodeKind kind, Span span);
// Shares no nodes with the original.
Node *node_clone(Arena *arena, const Node *node);

// The places of a node's children, in the order in which they run. Some hold null.
static inline size_t node_child_count(const Node *node) {
    return node->list.count + 3;
}

static inline Node **node_child(Node *node, size_t index) {
    if (index < 2)
        return index ? &node->right : &node->left;
    return index - 2 < node->list.count ? &node->list.items[index - 2] : &node->third;
}

// `child` is the place of each child that is there.
#define node_each_child(child, node)                                                               \
    for (size_t index_ = 0; index_ < node_child_count(node); index_++)                             \
        for (Node **child = node_child(node, index_); (child) && *(child); (child) = NULL)

// `+ - * /` or a unary minus: what measures can be combined with.
bool node_is_arithmetic(const Node *node);

const char *operator_text(Operator op);
// Higher binds tighter.
int operator_precedence(Operator op);

// Canonical text: the same for every spelling of an expression. Statements are indented by `level`.
void syntax_print(Text *text, const Node *node, unsigned level);
const char *syntax_text(Arena *arena, const Node *node);
const char *type_name_words(Arena *arena, const TypeName *name);
