// What a picture will show. A picture is drawn once, at the end, so results are added up until
// then.
#pragma once

#include "results/formats/output.h"
#include "results/model/flame.h"
#include "results/model/totals.h"

// One query or map, over the whole run.
typedef struct Drawing {
    Result result;  // set by drawings_finish(); it has rows if some column is a chart
    Flame **flames; // for each column; null where it makes none
    bool has_chart;
    uint64_t end; // of the latest window. Several runs may overlap, or have time between them
    Totals totals;
} Drawing;

bool result_has_flame(const Result *result, size_t column);
// Of a query or a map.
void drawings_add(Page *page, const Result *result);
// Finishes every flame and result.
void drawings_finish(Page *page);
// The query or map, and the column if there are others.
const char *drawing_title(Arena *arena, const Drawing *drawing, size_t column);
