// What a picture will show. A picture is drawn once, at the end, so results are added up until
// then.
#pragma once

#include "results/formats/output.h"
#include "results/model/flame.h"
#include "results/model/totals.h"

// One query or map, over the whole run.
typedef struct {
    Result result;  // once the gallery is closed, it has rows if some column is a chart
    Flame **flames; // for each column; null where it makes none
    bool is_map, has_chart;
    uint64_t end; // of the latest window. Several runs may overlap, or have time between them
    Totals totals;
    Totals uncleared; // what a map held when it last printed, which its next print will repeat
} Exhibit;

struct PictureTotals {
    VEC(Exhibit *) exhibits;
};

void picture_totals_add_result(Page *page, const Result *result);
void picture_totals_add_map(Page *page, const MapResult *map);
// Finishes every flame and result.
const PictureTotals *picture_totals_close(Page *page);
// The query or map, and the column if there are others.
const char *exhibit_title(Arena *arena, const Exhibit *exhibit, size_t column);
