// A value as the user sees it: decoded, named, and with no trace of how the kernel stored it.
#pragma once

#include "base/frame.h"
#include "base/shape.h"
#include "base/text.h"
#include "results/model/tally.h"

typedef enum {
    VALUE_NULL,
    VALUE_BOOL,
    VALUE_INTEGER,
    VALUE_REAL,
    VALUE_ADDRESS,
    VALUE_STRING,
    VALUE_BUFFER,
    VALUE_ARRAY,
    VALUE_TUPLE,
    VALUE_RECORD,
    VALUE_STACK,
    VALUE_STATS,
    VALUE_HISTOGRAM,
} ValueKind;

// Any bytes, with no NUL at the end.
typedef struct {
    const char *bytes;
    size_t length;
} Bytes;

typedef struct Value Value;

typedef struct {
    Value *items;
    const char *const *names; // of a record
    size_t count;
} ValueList;

typedef struct {
    const Frame *frames; // innermost first
    size_t count;
    StackStyle style;
    bool is_truncated;
    uint16_t depth; // the most that the script asked for, or 0
} Stack;

typedef struct {
    const Tally *tally;
    const Tally *fine;        // where percentiles come from
    unsigned bar_bits;        // in a block: 2^bar_bits bars to each power of two
    bool is_heat_map;         // the tally's timeline is to be shown
    const Value *percentiles; // p50, p90, p99 and p99.9, where a saved run has no `fine` for them
} Histogram;

struct Value {
    ValueKind kind;
    union {
        Wide integer; // a bool or an address too
        long double real;
        Bytes string; // a buffer too
        ValueList list;
        Stack stack;
        Histogram histogram; // stats too
    };
};

// It has no user frames.
static inline bool stack_is_of_kernel(const Stack *stack) {
    return stack->count && stack->frames[stack->count - 1].is_kernel;
}

#define NULL_VALUE ((Value){.kind = VALUE_NULL})
#define TRUNCATED_FRAME "[truncated]"
#define EMPTY_STACK "[no stack]"
#define INLINED_MARK " (inlined)"

Value integer_value(Wide integer);
Value real_value(long double real);
Value string_value(const char *string);
// These two give null for null.
Value optional_string_value(const char *string);
const char *optional_strdup(Arena *arena, const char *string);
// Of a key, which is never a histogram or stats.
Value value_copy(Arena *arena, const Value *value);
// For a key whose row takes in that of `other`, which reads the same. A frame keeps its line, or
// stays inlined, only if it is so in both. Frames are copied before they change.
void key_keep_common(Arena *arena, Value *key, const Value *other);

bool value_is_number(const Value *value);
// An array, a tuple or a record.
bool value_is_list(const Value *value);
// A histogram or stats.
bool value_is_summary(const Value *value);
long double value_as_real(const Value *number);
// NAN for a null pointer, or for anything but a number.
double value_figure(const Value *value);
// A total order in which null is least, and a histogram or stats stands for its count.
int value_compare(const Value *left, const Value *right);

// The function; failing that, the file and offset; failing that, the address.
void text_add_frame_name(Text *text, const Frame *frame);
// For people: the same, and a mark if it is inlined.
void text_add_frame_label(Text *text, const Frame *frame);
// The function; failing that, the file alone, since one function has many offsets.
void text_add_frame_group(Text *text, const Frame *frame);
// As a block prints it. A string's bytes pass through unchanged.
void text_add_value(Text *text, const Value *value);
// The items alone, with `separator` between them.
void text_add_items(Text *text, const ValueList *list, const char *separator);
// `style` is that of FormatPiece.buffer_style.
void text_add_buffer(Text *text, Bytes buffer, char style);
