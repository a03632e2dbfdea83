// The language's types. They are never changed once made.
//
// A scalar is 64 bits wherever it is held, already cut and extended to its own width. Any other
// value is a multiple of 8 bytes with every unused byte zero, so equal values have equal bytes.
#pragma once

#include "base/ctype.h"

typedef enum {
    TYPE_UNKNOWN, // not inferred yet, or already reported
    TYPE_VOID,
    TYPE_BOOL,
    TYPE_INTEGER,
    TYPE_POINTER,
    TYPE_TOKEN, // a scalar that the runtime turns into text, such as a stack or a time
    TYPE_STRING,
    TYPE_BLOB,   // the same as a token, but larger: an IP address, a buffer
    TYPE_RECORD, // tuples too
    TYPE_OPTIONAL,
    TYPE_FOREIGN, // a C struct, union or array
} TypeKind;

// A literal that is not negative takes the sign of whatever it meets.
typedef enum { SIGN_EITHER, SIGN_UNSIGNED, SIGN_SIGNED } Sign;

typedef enum {
    NAMING_NUMBER, // a C enum: a number that prints by name
    NAMING_OPEN,   // text that is held as a number, such as `probe`
    NAMING_CLOSED, // likewise, and comparing it with any other text is an error
} LabelNaming;

typedef struct Type Type;

typedef struct {
    const char *name; // null in a tuple
    const Type *type;
    uint32_t offset;
} TypeMember;

typedef VEC(TypeMember) TypeMembers;

struct Type {
    TypeKind kind;
    uint32_t size;
    uint32_t capacity; // of a string: its size before rounding, which `sizeof` gives

    uint8_t bits;
    Sign sign;
    Unit unit;
    bool is_loose;          // the unit came only from literals, and binds nothing
    bool is_register;       // as argN and retval give it, so perhaps a narrower value
    bool is_untyped_result; // and neither DWARF nor BTF says which
    const Labels *labels;
    LabelNaming naming;

    const CType *ctype; // of a pointer or a foreign value
    // The verifier knows this pointer's type, so it is followed with plain loads, not a helper.
    bool is_direct;
    // Of a pointer to a variable or to a map's value: where its type is, since that may yet widen.
    const Type *const *pointee;

    ShapeKind shape; // of a token or a blob
    const char *text;
    StackStyle stack_style;
    StackPart stack_part;

    TypeMembers members; // an optional has one, after its flag
};

extern const Type type_unknown, type_void, type_bool, type_int64, type_uint64, type_duration;

const Type *type_copy(Arena *arena, Type type);
const Type *type_integer(Arena *arena, unsigned bits, Sign sign);
const Type *type_string(Arena *arena, uint64_t capacity);
const Type *type_opaque(Arena *arena, ShapeKind shape, uint64_t size, const char *text);
const Type *type_stack(Arena *arena, StackStyle style);
// A number that stands for its name.
const Type *type_named(Arena *arena, Type number, const Labels *labels, LabelNaming naming);
// Sets the members' offsets.
const Type *type_record(Arena *arena, TypeMembers members);
const Type *type_optional(Arena *arena, const Type *value);
// `is_direct`: the value comes from memory whose type the verifier knows.
const Type *type_of_c(Arena *arena, const CType *ctype, bool is_direct);
// As it is once it has been through a map or an event, where the verifier loses track of it.
const Type *type_stored(Arena *arena, const Type *type);
// The string type that holds any of a labelled integer's names.
const Type *type_of_labels(Arena *arena, const Labels *labels);

bool type_is_scalar(const Type *type);
// Booleans, integers and pointers.
bool type_is_number(const Type *type);
bool type_is_signed(const Type *type);
// A string, or a number that stands for one.
bool type_is_text(const Type *type);
// Or a part of one.
bool type_is_stack(const Type *type);
// By the name of its member, such as "leaf".
bool find_stack_part(const char *name, StackPart *part);
bool type_has_firm_unit(const Type *type);
// Whether a value of one needs no conversion to be one of the other.
bool type_equal(const Type *left, const Type *right);
// And their strings have the same capacity.
bool type_identical(const Type *left, const Type *right);
// The narrowest type that holds the values of both, or null if there is none.
const Type *type_join(Arena *arena, const Type *left, const Type *right);

// For messages: "uint32", "duration", "(string, int64)".
const char *type_text(Arena *arena, const Type *type);
const char *unit_text(Arena *arena, Unit unit);
const Shape *type_shape(Arena *arena, const Type *type);
