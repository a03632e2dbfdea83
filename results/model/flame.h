// Stacks merged into a tree, from the outermost frame in: what a flame graph or folded text shows.
#pragma once

#include "base/table.h"
#include "results/model/value.h"

typedef enum {
    FLAME_USER,
    FLAME_LANGUAGE,
    FLAME_KERNEL,
    FLAME_KEY, // a key that is not a stack, or a remark such as "[truncated]"
} FlameKind;

typedef struct FlameNode FlameNode;

typedef struct {
    FlameKind kind;
    const char *text; // valid UTF-8 with no controls, and never empty
    size_t index;     // in Flame.names, once finished
    FlameNode *nodes; // that bear it
} FlameName;

typedef struct {
    FlameNode *parent;
    FlameName *name; // null at the root
} FlamePlace;

struct FlameNode {
    FlamePlace place;
    long double own; // of the stacks that end here
    double other;    // the same in the other run of a comparison; once finished, with its callees
    bool is_inlined; // in every stack that passes through it
    FlameNode *next_of_name;
    FlameNode *earliest_children[2]; // most frames have no more; any others are in the table
    // The rest are set by flame_finish().
    long double total; // with all that it calls, but for stacks whose weight is negative
    FlameNode *first_child, *next_sibling; // in the order of their names
};

// Which run of a comparison gives a flame its widths.
typedef enum { FLAME_ALONE, FLAME_BEFORE, FLAME_AFTER } FlameSide;

// A zeroed one is empty.
typedef struct {
    FlameSide side;
    FlameNode root;
    VEC(FlameName *) names;
    Table names_by_text, later_children;
    size_t negative_count; // of stacks; set by flame_finish()
} Flame;

// `key` is a row's, and `units` are its members', or null. Returns the innermost frame.
FlameNode *flame_add(Arena *arena, Flame *flame, const Value *key, const Unit *units,
                     long double weight);
// Links the tree, and divides every weight by `divisor`. Nothing can be added afterwards.
void flame_finish(Flame *flame, long double divisor);
