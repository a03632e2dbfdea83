// The parts of the SVG format. A picture is a column of panels, each drawn below the last.
#pragma once

#include "results/formats/drawings.h"
#include "results/model/series.h"
#include "results/model/table.h"

// In pixels. flame.js reads what it needs of these from the picture.
enum { PICTURE_WIDTH = 1200, PICTURE_MARGIN = 16, LINE_HEIGHT = 20 };
enum { PANEL_WIDTH = PICTURE_WIDTH - 2 * PICTURE_MARGIN };

typedef struct {
    Text text;
    Arena *arena;
    int y;         // the top of what comes next
    Table colours; // of the lines in a page's charts
} Canvas;

// The files beside this one, embedded by the build.
extern const char flame_js[], picture_css[];

// As the text of an element. No name from a traced program reaches the picture in any other way.
void svg_add_escaped(Canvas *canvas, const char *words);
// `y` is the baseline, and `style` a class of picture.css.
void svg_add_text(Canvas *canvas, const char *style, double x, double y, const char *words);
// A line of text to itself.
void svg_add_line(Canvas *canvas, const char *style, const char *words);

typedef struct {
    double x, y, width, height;
} Box;

// `tooltip` may be null.
void svg_add_box(Canvas *canvas, const char *style, Box box, const char *tooltip);
const char *share_text(Arena *arena, long double part, long double whole);

void svg_add_flame(Canvas *canvas, const Flame *flame, Unit unit);
// Bars or a heat map, of at least one event.
void svg_add_chart(Canvas *canvas, const Histogram *histogram, bool is_map, Unit unit);
// `series` has a line. `colours` gives each line's name one colour, in every chart that shares it.
void svg_add_series(Canvas *canvas, const Series *series, Table *colours);
