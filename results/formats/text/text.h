// The parts of the text format that show queries.
#pragma once

#include "results/formats/output.h"

void text_add_result(Page *page, const Result *result);
void text_add_event(Page *page, const Event *event);
void text_add_use(Page *page, const UseReport *report);
void text_add_table(Page *page, const ResultTable *table);
void text_add_finding(Page *page, const Finding *finding);
void text_add_check(Page *page, const CheckResult *check);

// How to write a check's value and limit, so that they show which side it fell on.
typedef struct {
    const char *nearness; // goes before the value: "just over ", "just under " or nothing
    bool is_value_exact, is_limit_exact;
} CheckWording;

CheckWording check_wording(Arena *arena, const CheckResult *check);

// As page_add_value() writes it, in UTF-8.
const char *value_text(Arena *arena, const Value *value, Unit unit, bool is_exact);
#define ALL_FRAMES SIZE_MAX
// Exactly. Of a stack, the innermost frames.
const char *key_part_text(Arena *arena, const Value *value, Unit unit, size_t max_frames);
// As "dev = vda, op = read". Keys past `names` have only their values.
const char *key_text(Arena *arena, const Strings *names, const Unit *units, const Value *key,
                     size_t max_frames);

typedef enum { INK_PLAIN, INK_HEADING, INK_FAINT, INK_KEY, INK_BAR, INK_CAUTION, INK_ALARM } Ink;

// What follows is in this ink, where the terminal has colour.
void page_use_ink(Page *page, Ink ink);
// In one ink, with whatever a terminal would act on escaped.
void page_add_words(Page *page, Ink ink, const char *words);
// A value for people to read, escaped. One that tells rows apart must be `is_exact`.
void page_add_value(Page *page, const Value *value, Unit unit, bool is_exact);
// Pads what was added since the text had length `start` to `width`, and returns its own width.
size_t page_align(Page *page, size_t start, size_t width, bool to_right);
// Ends a line, leaving no spaces at its end.
void page_end_line(Page *page);
// Sets a result apart from what is above it, and leaves the line open.
void page_add_heading(Page *page, const char *query);
// A whole line, with when the window began and how long it was.
void page_add_window_heading(Page *page, const char *query, uint64_t start, uint64_t duration,
                             bool shows_milliseconds);
// Breaks at spaces to fit the terminal. `lead` opens the first line, and as many spaces the others.
void page_add_paragraph(Page *page, Ink ink, const char *lead, const char *words);

// One long path should not push every other row's numbers off the screen.
enum { WIDEST_ALIGNED = 60 };

// Writes one cell, with no ink. A column stands to the right if all its cells return true.
typedef bool CellWriter(Page *page, const void *context, size_t row, size_t column);

void page_add_table(Page *page, const Strings *titles, size_t row_count, CellWriter *add_cell,
                    const void *context);
void page_add_title(Page *page, const char *title, size_t width, bool to_right);
void page_end_titles(Page *page);

// Nothing unless the result is by stack, and has a measure that can be shared out.
void page_add_functions(Page *page, const Result *result);
// A frame a line, innermost first.
void page_add_stack(Page *page, const Stack *stack);
void text_add_edge(Text *text, Wide edge, const Scale *scale, Unit unit);
// As "[512us, 1ms)".
const char *bar_label(Arena *arena, const Bar *bar, const Scale *scale, Unit unit);
// One for each bar, with the length of the longest in `width`.
const char **bars_labels(Arena *arena, const Bars *bars, const Scale *scale, Unit unit,
                         size_t *width);
void page_add_heat_map(Page *page, const Tally *tally, Unit unit);
// The points of a `tseries`, one to a line.
void page_add_plot(Page *page, const ValueList *points, uint64_t interval);
// Bars or a heat map, with the figures that sum them up underneath.
void page_add_histogram(Page *page, const Value *histogram, Unit unit);
