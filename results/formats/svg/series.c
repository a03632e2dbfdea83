// Figures against time in SVG: a line of steps for each key.
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "results/formats/svg/svg.h"

enum { PLOT_LEFT = 92, PLOT_WIDTH = 1056, PLOT_HEIGHT = 168, TOP_GAP = 10, TEXT_GAP = 8 };
enum { MAX_LINES = 8, VALUE_RULES = 4, TIME_LABELS = 8, TICK = 4, HALF_TEXT = 4 };
enum { KEY_SIZE = 10, LETTER_WIDTH = 8, LONGEST_NAME = 60 };

typedef struct {
    Canvas *canvas;
    const Series *series;
    Table *colours;
    uint64_t first, last; // of the time axis
    VEC(SeriesLine) lines;
    double low, high, rule; // of the value axis
    int top;
} Plot;

static int heaviest_first(const void *left, const void *right) {
    return COMPARE((*(SeriesLine *const *)right)->weight, (*(SeriesLine *const *)left)->weight);
}

static int compare_names(const void *left, const void *right) {
    return strverscmp((*(SeriesLine *const *)left)->name, (*(SeriesLine *const *)right)->name);
}

// 1, 2 or 5 times a power of ten, or for sizes a power of two.
static double round_step(double least, Unit unit) {
    if (unit.bytes && !unit.nanoseconds && least > 1)
        return exp2(ceil(log2(least)));
    double power = pow(10, floor(log10(least)));
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

static void choose_lines(Plot *plot) {
    Arena *arena = plot->canvas->arena;
    size_t count = plot->series->lines.count;
    SeriesLine **all = (SeriesLine **)arena_copy(arena, (void *)plot->series->lines.items,
                                                 count * sizeof(SeriesLine *));
    qsort((void *)all, count, sizeof(SeriesLine *), heaviest_first);
    count = count < MAX_LINES ? count : MAX_LINES;
    qsort((void *)all, count, sizeof(SeriesLine *), compare_names);
    for (size_t i = 0; i < count; i++) {
        vec_push(arena, &plot->lines, series_line(arena, plot->series, all[i]));
        vec_each (point, &vec_last(&plot->lines).points) {
            plot->low = fmin(plot->low, point->low);
            plot->high = fmax(plot->high, point->high);
        }
    }
    plot->high = plot->high > plot->low ? plot->high : 1;
    plot->rule = round_step((plot->high - plot->low) / VALUE_RULES, plot->series->unit);
    plot->low = floor(plot->low / plot->rule) * plot->rule;
    plot->high = ceil(plot->high / plot->rule) * plot->rule;
}

static double x_of(const Plot *plot, uint64_t time) {
    uint64_t first = plot->first, last = plot->last;
    time = time < first ? first : time > last ? last : time;
    return PLOT_LEFT +
           (last > first ? PLOT_WIDTH * (double)(time - first) / (double)(last - first) : 0);
}

static double y_of(const Plot *plot, double figure) {
    return plot->top + PLOT_HEIGHT * (plot->high - figure) / (plot->high - plot->low);
}

static const char *clock_text(const Plot *plot, uint64_t time) {
    const uint64_t second = NANOSECONDS_PER_SECOND, day = 86400 * second;
    uint64_t span = plot->last - plot->first;
    return time_text(plot->canvas->arena, time, span > day ? "%m-%d %H:%M" : "%H:%M:%S",
                     span < 2 * second * TIME_LABELS ? 2 : 0);
}

static void add_axes(const Plot *plot) {
    Canvas *canvas = plot->canvas;
    int bottom = plot->top + PLOT_HEIGHT;
    svg_add_box(canvas, "plot", (Box){PLOT_LEFT, plot->top, PLOT_WIDTH, PLOT_HEIGHT}, NULL);
    for (long i = 0; i <= lround((plot->high - plot->low) / plot->rule); i++) {
        double figure = plot->low + (double)i * plot->rule, y = y_of(plot, figure);
        svg_add_box(canvas, "rule", (Box){PLOT_LEFT - TICK, y, PLOT_WIDTH + TICK, 1}, NULL);
        svg_add_text(canvas, "axis right", PLOT_LEFT - TEXT_GAP, y + HALF_TEXT,
                     amount_text(canvas->arena, figure, plot->series->unit));
    }
    uint64_t first = plot->first, last = plot->last;
    for (uint64_t i = 0; last > first && i <= TIME_LABELS; i++) {
        uint64_t time = first + (last - first) / TIME_LABELS * i;
        svg_add_box(canvas, "tick", (Box){x_of(plot, time), bottom, 1, TICK}, NULL);
        svg_add_text(canvas, "axis middle", x_of(plot, time), bottom + LINE_HEIGHT - 2,
                     clock_text(plot, time));
    }
}

// Most colour-blind eyes tell the first eight apart. Later hues each fall in the widest gap so far.
static const char *colour_of(const Plot *plot, const char *name) {
    static const char *const palette[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                          "#e69f00", "#56b4e9", "#333",    "#999"};
    const double golden_angle = 137.508;
    const char *colour = *name ? table_get(plot->colours, name) : palette[0];
    if (colour)
        return colour;
    Arena *arena = plot->canvas->arena;
    size_t count = plot->colours->count;
    colour = count < COUNT_OF(palette) ? palette[count]
                                       : arena_printf(arena, "hsl(%.0f,70%%,%d%%)",
                                                      fmod((double)count * golden_angle, 360),
                                                      30 + (int)(count % 3) * 14);
    table_set(arena, plot->colours, name, colour);
    return colour;
}

// Along the greatest figures, over a band that reaches down to the least.
static void add_line(const Plot *plot, const SeriesLine *line) {
    Text edge = {0}, band = {0};
    vec_each (point, &line->points) {
        const SeriesStep *step = &plot->series->steps.items[point->step];
        double left = x_of(plot, step->start), right = x_of(plot, step->end);
        double y = y_of(plot, point->high);
        if (point > line->points.items && point[-1].step + 1 == point->step)
            text_printf(&edge, "V%.1fH%.1f", y, right);
        else
            text_printf(&edge, "M%.1f %.1fH%.1f", left, y, right);
        if (point->low < point->high)
            text_printf(&band, "M%.1f %.1fH%.1fV%.1fH%.1fz", left, y, right, y_of(plot, point->low),
                        left);
    }
    text_printf(
        &plot->canvas->text,
        "<g color=\"%s\"><path class=\"band\" d=\"%s\"/><path class=\"edge\" d=\"%s\"/></g>\n",
        colour_of(plot, line->name), text_string(&band), text_string(&edge));
    text_free(&edge);
    text_free(&band);
}

// A strip over each step, whose tooltip has every line's figure.
static void add_tooltips(const Plot *plot) {
    Canvas *canvas = plot->canvas;
    Unit unit = plot->series->unit;
    size_t next[MAX_LINES] = {0};
    vec_each (step, &plot->series->steps) {
        double left = x_of(plot, step->start);
        text_printf(
            &canvas->text,
            "<rect class=\"strip\" x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\"><title>%s",
            left, plot->top, fmax(0, x_of(plot, step->end) - left), PLOT_HEIGHT,
            clock_text(plot, step->start));
        for (size_t i = 0; i < plot->lines.count; i++) {
            const SeriesLine *line = &plot->lines.items[i];
            if (next[i] == line->points.count ||
                plot->series->steps.items + line->points.items[next[i]].step != step)
                continue;
            const Point *point = &line->points.items[next[i]++];
            text_add_char(&canvas->text, '\n');
            svg_add_escaped(canvas, line->name);
            text_add(&canvas->text, *line->name ? ": " : "");
            if (point->low < point->high)
                text_printf(&canvas->text, "%s to ", amount_text(canvas->arena, point->low, unit));
            text_add(&canvas->text, amount_text(canvas->arena, point->high, unit));
        }
        text_add(&canvas->text, "</title></rect>\n");
    }
}

// Paths often differ only at their ends, so it is the middle that goes.
static const char *short_name(Arena *arena, const char *name) {
    if (strlen(name) <= LONGEST_NAME)
        return name;
    const char *cut = name + LONGEST_NAME / 3, *tail = strchr(name, '\0') - LONGEST_NAME * 2 / 3;
    while (cut > name && is_continuation(*cut))
        cut--;
    while (is_continuation(*tail))
        tail++;
    return arena_printf(arena, "%.*s\u2026%s", (int)(cut - name), name, tail);
}

static void add_legend(const Plot *plot) {
    Canvas *canvas = plot->canvas;
    double x = PICTURE_WIDTH;
    for (size_t i = 0; i < plot->lines.count && *plot->lines.items[i].name; i++) {
        const char *name = short_name(canvas->arena, plot->lines.items[i].name);
        double width = KEY_SIZE + 2 * TEXT_GAP + LETTER_WIDTH * (double)strlen(name);
        if (x + width > PLOT_LEFT + PLOT_WIDTH) {
            x = PLOT_LEFT;
            canvas->y += LINE_HEIGHT;
        }
        text_printf(&canvas->text, "<g color=\"%s\">", colour_of(plot, plot->lines.items[i].name));
        svg_add_box(canvas, "swatch",
                    (Box){x, canvas->y - KEY_SIZE - HALF_TEXT, KEY_SIZE, KEY_SIZE}, NULL);
        text_add(&canvas->text, "</g>");
        svg_add_text(canvas, "legend", x + KEY_SIZE + HALF_TEXT, canvas->y - HALF_TEXT - 1, name);
        x += width;
    }
}

void svg_add_series(Canvas *canvas, const Series *series, Table *colours) {
    Plot plot = {canvas,
                 series,
                 colours,
                 series->steps.items[0].start,
                 vec_last(&series->steps).end,
                 .top = canvas->y + TOP_GAP};
    choose_lines(&plot);
    vec_each (line, &plot.lines)
        colour_of(&plot, line->name);
    add_axes(&plot);
    for (size_t i = plot.lines.count; i-- > 0;)
        add_line(&plot, &plot.lines.items[i]);
    add_tooltips(&plot);
    canvas->y = plot.top + PLOT_HEIGHT + LINE_HEIGHT + HALF_TEXT;
    add_legend(&plot);
    if (series->lines.count > MAX_LINES)
        svg_add_line(canvas, "note",
                     arena_printf(canvas->arena, "The %d largest of %s%zu lines.", MAX_LINES,
                                  series->has_more_lines ? "the first " : "", series->lines.count));
    if (series->shift)
        svg_add_line(canvas, "note",
                     arena_printf(canvas->arena,
                                  "Each step spans the least to the greatest of %" PRIu64
                                  " windows.",
                                  (uint64_t)1 << series->shift));
}
