// How bytes written by a BPF program are read back as a value.
#pragma once

#include "base/stack.h"
#include "base/unit.h"
#include "base/vec.h"

typedef struct {
    int64_t value;
    const char *name;
} Label;

// Names for numbers. Two numbers may share a name.
typedef struct {
    VEC(Label) names;
    // A number with no name prints as this prefix and the number. With no prefix, 0 is null and
    // any other prints as the number alone.
    const char *unnamed_prefix;
} Labels;

typedef enum {
    SHAPE_BOOL,
    SHAPE_INTEGER, // little-endian in 1, 2, 4 or 8 bytes; text when it has labels
    SHAPE_ADDRESS,
    // Ends at a NUL or at `size`. If `marks_cuts`, a STRING_CUT_MARK right after the NUL says that
    // the string was cut short.
    SHAPE_STRING,
    SHAPE_BUFFER, // a 64-bit length, then the bytes
    SHAPE_ARRAY,
    SHAPE_TUPLE,
    SHAPE_RECORD,        // a tuple with names, or a C struct
    SHAPE_OPTIONAL,      // a 64-bit flag, 0 for null, then `element`
    SHAPE_INET,          // a 64-bit address family, then 16 bytes
    SHAPE_MAC,           // 6 bytes
    SHAPE_USERNAME,      // a 64-bit uid
    SHAPE_CGROUP,        // a 64-bit cgroup id, as a path from the root of the unified hierarchy
    SHAPE_CGROUP_PATHS,  // the same as cgroup_path() prints it; `text` filters the hierarchies
    SHAPE_GROUP_NAME,    // the same, as its container, pod or unit; `text` says which
    SHAPE_TIME,          // 64-bit nanoseconds of CLOCK_BOOTTIME; `text` is the strftime format
    SHAPE_KERNEL_SYMBOL, // a 64-bit address
    SHAPE_USER_SYMBOL,   // a UserAddress
    SHAPE_STACK,         // the 64-bit id of a StackRecord, or 0 for an empty stack
} ShapeKind;

enum { STRING_CUT_MARK = 1, INET_SIZE = 24 };

typedef enum { STACK_STYLE_BPFTRACE, STACK_STYLE_PERF, STACK_STYLE_RAW } StackStyle;

// The kernel has only a stack's id, so a part of a stack is that id too, until it is decoded.
typedef enum {
    STACK_PART_ALL,
    STACK_PART_USER,
    STACK_PART_KERNEL,
    STACK_PART_LEAF,
    STACK_PART_LINE,
    STACK_PART_OWN,    // as the leaf, but outside the C library and the like
    STACK_PART_TESTED, // all of it, and not shown: see PlanStackTest
} StackPart;

static inline bool stack_part_is_text(StackPart part) {
    return part == STACK_PART_LEAF || part == STACK_PART_LINE || part == STACK_PART_OWN;
}

typedef struct Shape Shape;

typedef struct {
    const char *name; // null in a tuple
    uint32_t offset;
    uint8_t bit_offset, bit_width; // a bit-field from that byte on, when the width is not 0
    const Shape *shape;
} ShapeMember;

struct Shape {
    ShapeKind kind;
    uint32_t size;
    bool is_signed;
    // The value's width in the language, for printf; its storage may be wider.
    uint8_t bits;
    bool marks_cuts;
    const Labels *labels;
    Unit unit;
    const Shape *element; // an array holds size / element->size of them
    VEC(ShapeMember) members;
    const char *text;
    StackStyle stack_style;
    StackPart stack_part;
};

// Says which of a process's images an exec_id means. Without a sighting, an address is named only
// if it has one meaning in all of them.
typedef struct {
    uint64_t time;     // CLOCK_BOOTTIME: any moment at which a task of the image was running
    uint64_t code_end; // its mm->end_code at that moment
} ImageSighting;

typedef struct {
    uint64_t address;
    ProcessImage image;
} UserAddress;
