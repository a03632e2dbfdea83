// Values as plain text on one line, for the formats that put each in a cell or a label.
#pragma once

#include "results/model/result.h"
#include "results/model/verdicts.h"

// Valid UTF-8 with no controls. Null is empty, and a stack runs from its outermost frame, with `;`
// between frames.
const char *plain_text(Arena *arena, const Value *value);
// Of a string that may be null.
const char *plain_words(Arena *arena, const char *words);

// As JSON has them, in the order of Losses.counts.
extern const char *const loss_names[LOSS_KINDS];
// One that is not known is null.
Figures losses_figures(const Losses *lost);

// Whether a column tells rows apart, as text and process numbers do, or else measures them.
bool table_names_rows(const ResultTable *table, size_t column);
// Its name and its title, since a comparison has many tables of one name.
const char *table_full_name(Arena *arena, const ResultTable *table);
