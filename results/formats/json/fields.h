// The members of JSON objects, for the files that write useq's own lines.
#pragma once

#include "results/formats/json/json.h"

enum { SAVED_FORMAT = 1, TIME_DECIMALS = 6 };

// `string` may be null.
void json_string_field(Text *text, const char *name, const char *string);
// Adds nothing for null or an empty string.
void json_optional_field(Text *text, const char *name, const char *string);
void json_integer_field(Text *text, const char *name, Wide integer);
void json_value_field(Text *text, const char *name, Value value);
// The members of an object are the values, by name.
void json_record_field(Text *text, const char *name, const Strings *names, const Value *values);
// Adds nothing for false.
void json_flag_field(Text *text, const char *name, bool flag);
// Adds nothing for a number with no unit.
void json_unit_field(Page *page, const char *name, Unit unit);
void json_time_field(Page *page, const char *name, uint64_t time, int decimals);
void json_seconds_field(Text *text, uint64_t duration);
void json_strings_field(Text *text, const char *name, const Strings *strings);
void json_losses_field(Text *text, const Losses *lost);
void json_open_field(Text *text, const char *name, char bracket);
// Opens an object in an array.
void json_open_item(Text *text);

// By MeasureKind, and ended by a null.
extern const char *const measure_names[];
// By ScaleKind, by StackStyle, and by FormulaKind from FORMULA_ADD, likewise.
extern const char *const scale_names[], *const stack_style_names[], *const operator_names[];

// The members of the object that is open.
void json_add_measure(Text *text, const PlanMeasure *measure);
void json_add_scale(Text *text, const Scale *scale);
void json_add_tally(Text *text, const Tally *tally);
// The "keys", "units", "columns" and "scales" of a result: all that its windows have in common.
// `tallies` are those of any row, or null.
void json_add_layout(Page *page, const Result *result, const Tally *tallies);
// A histogram, a heat map or stats.
void json_summary_field(Page *page, const char *name, const Value *summary);

// What the plain JSON of a query's values leaves out, as "kernel_frames", "frames" and "exact".
void json_add_footnotes(Text *text, const char *const *names, const Value *values, size_t count);

typedef struct {
    const char *name;
    size_t offset; // in a Frame
} FrameFlag;

enum { FRAME_FLAGS = 3 };
extern const FrameFlag frame_flags[FRAME_FLAGS];

// A frame's details are those flags, and its line. The first adds members to the open object.
void json_add_frame_details(Text *text, const Frame *frame);
bool stack_has_details(const Value *value);
void json_stack_details_field(Text *text, const char *name, const Value *value);
// The heaviest functions, where `top` leaves out rows that they are worked out from.
void json_add_functions(Page *page, const Result *result);
