// One line of a saved run on its way to an entry: typed access to its fields.
//
// The first fault is kept, and from then on any answer is harmless but meaningless. A field that
// is absent or null takes the empty value of its type, unless the name says that it is needed.
#pragma once

#include "results/saved/reader.h"
#include "results/saved/tree.h"

// Far above what a program can have. They bound the searches by name, and the depth of a flame.
enum { MAX_NAMES = 1024, MAX_KEY_PARTS = 4096 };

typedef struct {
    SavedReader *reader;
    Arena *arena; // lasts as long as the entry
    const char *problem;
    size_t key_parts; // the frames and members of tuples read since this was last zeroed
} SavedLine;

void line_refuse(SavedLine *line, const char *format, ...) PRINTF_LIKE(2);

// Null when absent or null, or when `object` is no object.
const Json *json_get(const Json *object, const char *name);
// The same, but a null is returned as it is.
const Json *json_find(const Json *object, const char *name);

// Never null: in place of a node of another kind they give an empty one.
const Json *as_kind(SavedLine *line, const Json *node, JsonKind kind);
const Json *get_object(SavedLine *line, const Json *object, const char *name);
const Json *get_array(SavedLine *line, const Json *object, const char *name);
const Json *need(SavedLine *line, const Json *object, const char *name, JsonKind kind);
// Of any kind. Null when absent.
const Json *need_any(SavedLine *line, const Json *object, const char *name);
// An array or object of at most MAX_NAMES.
const Json *limited(SavedLine *line, const Json *node);

// An integer where it is whole, and otherwise real.
Value as_number(SavedLine *line, const Json *node);
// What has passed through a double may have been rounded past an end of the range, and is put back.
Wide as_integer(SavedLine *line, const Json *node, Wide least, Wide most);
Wide get_integer(SavedLine *line, const Json *object, const char *name, Wide least, Wide most);
// Null when absent.
Value get_number(SavedLine *line, const Json *object, const char *name);
uint64_t get_count(SavedLine *line, const Json *object, const char *name);
// NAN when absent.
double get_real(SavedLine *line, const Json *object, const char *name);
bool get_flag(SavedLine *line, const Json *object, const char *name);
// Null when absent.
const char *find_string(SavedLine *line, const Json *object, const char *name);
const char *get_string(SavedLine *line, const Json *object, const char *name);
Strings get_strings(SavedLine *line, const Json *object, const char *name);
// The string's place among `choices`, which end with a null, or else NONE.
int get_choice(SavedLine *line, const Json *object, const char *name, const char *const *choices);
// A unit that this release does not know is none.
Unit get_unit(SavedLine *line, const Json *object, const char *name);
// One for each name, from "units".
const Unit *get_units(SavedLine *line, const Json *object, const Strings *names);
// "seconds", in nanoseconds.
uint64_t get_duration(SavedLine *line, const Json *object);
uint64_t get_time(SavedLine *line, const Json *object, const char *name);

// What formats/json/exact.c wrote.
Value read_exact(SavedLine *line, const Json *node);
// As JSON has it, with no word on what an array stands for.
Value read_plain(SavedLine *line, const Json *node);
typedef Value ValueReader(SavedLine *line, const Json *node);
Value read_list(SavedLine *line, const Json *list, ValueKind kind, ValueReader *read);
// The member `name` of `values`, with the footnotes that `holder` has for it.
Value read_noted(SavedLine *line, const Json *holder, const Json *values, const char *name);
Value read_key(SavedLine *line, const Json *holder, const Strings *names);
void read_frame_details(SavedLine *line, const Json *object, Frame *frame);
void read_stack_details(SavedLine *line, const Json *object, Frames frames, bool is_truncated);
// Null when the result's line does not state them.
const FunctionShares *read_functions(SavedLine *line, const Json *object, const Result *result);
// Of the members of an object, in their order.
Strings read_names(SavedLine *line, const Json *object);

Scale read_scale(SavedLine *line, const Json *object);
// The kind, quantile and bits. False for a kind that this release does not know.
bool read_measure(SavedLine *line, const Json *object, PlanMeasure *measure);
// From a tally, a histogram, a heat map or stats.
Tally read_tally(SavedLine *line, const Json *object, const Scale *scale);
void read_buckets(SavedLine *line, const Json *list, Tally *tally);
void read_timeline(SavedLine *line, const Json *object, Tally *tally);

// What the windows of one query have in common. It lasts as long as the reader.
typedef struct {
    Result result;           // with no rows
    const Scale *scales;     // one for each tally; null in a result that has no rows
    bool has_unknown_column; // whose tallies may be absent
} Layout;

const Layout *read_layout(SavedLine *line, const Json *object);
// For a line that has only the fields that every writer must give.
void infer_layout(SavedLine *line, const Json *object, Layout *layout);
// An end that is left out is as far as a value can be.
Range bucket_edges(SavedLine *line, const Json *bucket);
// The scale that a list of buckets lies on. `lists` are arrays of them.
Scale infer_scale(SavedLine *line, const Json *const *lists, size_t count, Unit unit,
                  bool is_linear);

// A result or a map is null where the line holds nothing to print.
typedef Entry LineReader(SavedLine *line, const Json *object);

LineReader read_result, read_event, read_block_map, read_value, read_message, read_complaint,
    read_use, read_check, read_finding, read_table;
