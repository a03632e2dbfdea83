// A C type, wherever it was described: BTF, DWARF, a tracepoint's format or the script.
// Typedefs and qualifiers are already looked through.
#pragma once

#include "base/shape.h"

typedef enum {
    CTYPE_VOID, // also functions, and whatever else has no value that a probe could use
    CTYPE_BOOL,
    CTYPE_INTEGER, // enums too; floating point reads as its bits
    CTYPE_POINTER,
    CTYPE_ARRAY,
    CTYPE_STRUCT,
    CTYPE_UNION,
} CTypeKind;

typedef struct CType CType;

typedef struct {
    const char *name; // "" for an anonymous struct or union
    const CType *type;
    uint64_t bit_offset;
    uint32_t bit_width; // 0 unless a bit-field
} CMember;

typedef VEC(CMember) CMembers;

struct CType {
    CTypeKind kind;
    const char *name; // as C spells it: "unsigned int", "struct request", "char *"
    uint64_t size;
    bool is_signed;
    bool is_char;         // plain char: an array of them is a string
    const Labels *labels; // an enum's
    const CType *target;  // of a pointer or an array
    uint64_t count;       // of an array; 0 when flexible
    bool points_to_user;  // tagged __user
    uint64_t alignment;   // known only of a script's own struct or union; otherwise 0
    // The verifier follows this pointer: it is from BTF, leads straight to a complete struct, and
    // is tagged neither __user nor __percpu.
    bool is_verifier_typed;

    // Members are read on first use, since a kernel struct reaches most of the others.
    CMembers members;
    void (*load_members)(CType *type);
    void *origin;
    uint64_t origin_id;
};

// Empty for a struct that is only declared. One that is defined in another module or unit has a
// `size` of 0 until this is called.
const CMembers *ctype_members(const CType *type);

// With those of its anonymous members in their place.
CMembers ctype_named_members(Arena *arena, const CType *type);
// Looks inside anonymous members too. `found->bit_offset` is from the start of `type`;
// `*is_in_union` says whether the member shares its bytes with another.
bool ctype_find_member(const CType *type, const char *name, CMember *found, bool *is_in_union);

CType *ctype_pointer_to(Arena *arena, const CType *target);
const CType *ctype_array_of(Arena *arena, const CType *element, uint64_t count);
// A type that needs no description: "void", "bool", C's integers however they are spelt ("unsigned
// long int", "const char"), int8 to uint64, int8_t to uint64_t, u8 to s64, __u8 to __s64, size_t
// and ssize_t. Null for any other name.
const CType *ctype_basic(const char *name);
// C's integer of 1, 2, 4 or 8 bytes; null for any other size.
const CType *ctype_integer(uint64_t size, bool is_signed);

// For those who read descriptions. These return a new type, to be filled in further.
// A number that is wider than a register (__int128, long double) becomes an array of its words.
CType *ctype_new_number(Arena *arena, const char *name, uint64_t size, bool is_signed);
// `name` is the bare tag, and null or "" for none.
CType *ctype_new_enum(Arena *arena, const char *name, uint64_t size, bool is_signed, Labels labels);
CType *ctype_new_record(Arena *arena, CTypeKind kind, const char *name, uint64_t size);
// Lends a typedef's name to a struct, union or enum that has none.
void ctype_name_anonymous(CType *type, const char *name);
bool ctype_is_record(const CType *type);

typedef struct {
    const char *name; // "" when unknown
    const CType *type;
} CParameter;

typedef struct {
    VEC(CParameter) parameters;
    const CType *result;
} CSignature;
