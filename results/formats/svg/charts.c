// Histograms and heat maps in SVG.
#include <inttypes.h>
#include <sys/param.h>

#include "base/numbers.h"
#include "results/formats/svg/svg.h"
#include "results/formats/text/text.h"
#include "results/model/heat_grid.h"

enum { TOP_GAP = 8, TEXT_GAP = 8, HALF_TEXT = 4 };
enum { BAR_LEFT = 190, LONGEST_BAR = 840, BAR_HEIGHT = 18 };
enum { GRID_LEFT = 84, GRID_WIDTH = 960, GRID_HEIGHT = 320, TALLEST_CELL = 24, MARGIN_BAR = 120 };
enum { MAX_COLUMNS = 240, MAX_ROWS = 64, MAX_TIME_LABELS = 13, LABEL_HEIGHT = 15, TICK = 4 };
enum { SWATCH_WIDTH = 56, SWATCH_HEIGHT = 10 };

// Even one event leaves a mark. Returns the count and share, which the tooltip also has.
static const char *add_bar(Canvas *canvas, const Bars *bars, size_t index, const char *label,
                           Box *room) {
    uint64_t count = bars->items[index].count;
    const char *amount = arena_printf(canvas->arena, "%" PRIu64 " (%s)", count,
                                      share_text(canvas->arena, count, bars_total(bars)));
    room->width *= (double)count / (double)bars_tallest(bars);
    room->width = room->width < 1 ? 1 : room->width;
    svg_add_box(canvas, "bar", *room, arena_printf(canvas->arena, "%s: %s", label, amount));
    return amount;
}

static void add_histogram(Canvas *canvas, const Bars *bars, const Scale *scale, Unit unit) {
    canvas->y += TOP_GAP;
    svg_add_box(canvas, "rule", (Box){BAR_LEFT - 1, canvas->y, 1, (double)bars->count * BAR_HEIGHT},
                NULL);
    for (size_t i = 0; i < bars->count; i++, canvas->y += BAR_HEIGHT) {
        double baseline = canvas->y + BAR_HEIGHT / 2.0 + HALF_TEXT;
        const char *label = bar_label(canvas->arena, &bars->items[i], scale, unit);
        svg_add_text(canvas, "axis right", BAR_LEFT - TEXT_GAP, baseline, label);
        if (!bars->items[i].count)
            continue;
        Box box = {BAR_LEFT, canvas->y + 1, LONGEST_BAR, BAR_HEIGHT - 2};
        const char *amount = add_bar(canvas, bars, i, label, &box);
        svg_add_text(canvas, "axis", BAR_LEFT + box.width + TEXT_GAP, baseline, amount);
    }
}

typedef struct {
    Canvas *canvas;
    HeatGrid grid;
    const Scale *scale;
    Unit unit;
    int bottom, cell_height;
} HeatMap;

static double x_of(const HeatGrid *grid, uint64_t time) {
    double share = time < grid->duration ? (double)time / (double)grid->duration : 1;
    return GRID_LEFT + share * GRID_WIDTH;
}

static const char *seconds_text(Arena *arena, uint64_t time) {
    return arena_printf(arena, "%.10gs", (double)time / NANOSECONDS_PER_SECOND);
}

// However few the shades, the last is the darkest.
static const char *shade_style(const HeatMap *map, size_t shade) {
    size_t last = map->grid.shade_count - 1;
    return arena_printf(map->canvas->arena, "heat h%zu",
                        last ? shade * (MAX_SHADES - 1) / last : MAX_SHADES / 2);
}

static void add_row(const HeatMap *map, size_t row, const char *label) {
    const HeatGrid *grid = &map->grid;
    Arena *arena = map->canvas->arena;
    double y = map->bottom - (double)(row + 1) * map->cell_height;
    for (size_t column = 0; column < grid->column_count; column++) {
        uint64_t count = grid->counts[row * grid->column_count + column],
                 time = column * grid->step;
        if (!count)
            continue;
        double x = x_of(grid, time);
        svg_add_box(
            map->canvas, shade_style(map, heat_shade(grid, count)),
            (Box){x, y, x_of(grid, time + grid->step) - x, map->cell_height},
            arena_printf(arena, "%s at %s: %" PRIu64, label, seconds_text(arena, time), count));
    }
    add_bar(map->canvas, &grid->rows, row, label,
            &(Box){GRID_LEFT + GRID_WIDTH + TEXT_GAP, y, MARGIN_BAR, map->cell_height});
}

// Labels the edges of the histogram's bars, as far as there is room.
static void add_value_axis(const HeatMap *map) {
    const Bars *rows = &map->grid.rows;
    for (size_t row = 0, free_row = 0; row < rows->count; row++) {
        Wide edge = rows->items[row].range.min;
        bool is_round = scale_bar_of(map->scale, edge).min == edge;
        bool is_only_bar = scale_bar_of(map->scale, edge).max >= vec_last(rows).range.max && !row;
        if (row < free_row || !(is_round || is_only_bar))
            continue;
        free_row = row + round_up(LABEL_HEIGHT, map->cell_height) / map->cell_height;
        double y = map->bottom - (double)row * map->cell_height;
        Text label = {0};
        // The edge that a negative bar owns is its upper one.
        text_add_edge(&label, edge - (edge < 0), map->scale, map->unit);
        svg_add_box(map->canvas, "rule", (Box){GRID_LEFT - TICK, y, GRID_WIDTH + TICK, 1}, NULL);
        svg_add_text(map->canvas, "axis right", GRID_LEFT - TEXT_GAP, y + HALF_TEXT, label.bytes);
        text_free(&label);
    }
}

static void add_time_axis(const HeatMap *map) {
    Canvas *canvas = map->canvas;
    uint64_t period = heat_label_period(&map->grid, MAX_TIME_LABELS);
    canvas->y += LINE_HEIGHT;
    for (uint64_t time = 0; time <= map->grid.duration; time += period) {
        double x = x_of(&map->grid, time);
        svg_add_box(canvas, "tick", (Box){x, map->bottom, 1, TICK}, NULL);
        svg_add_text(canvas, "axis middle", x, canvas->y - 2, seconds_text(canvas->arena, time));
    }
}

static void add_legend(const HeatMap *map) {
    Canvas *canvas = map->canvas;
    const HeatGrid *grid = &map->grid;
    int y = canvas->y + TOP_GAP, text_y = y + SWATCH_HEIGHT + LABEL_HEIGHT - 2;
    double x = GRID_LEFT;
    for (size_t shade = 0; shade < grid->shade_count; shade++) {
        svg_add_box(canvas, shade_style(map, shade), (Box){x, y, SWATCH_WIDTH, SWATCH_HEIGHT},
                    NULL);
        svg_add_text(canvas, "axis", x, text_y,
                     amount_text(canvas->arena, grid->shade_floors[shade], UNIT_NONE));
        x += SWATCH_WIDTH;
    }
    svg_add_text(canvas, "note", x + TEXT_GAP, y + SWATCH_HEIGHT,
                 arena_printf(canvas->arena, "events in a cell of %s, at most %" PRIu64,
                              amount_text(canvas->arena, grid->step, UNIT_DURATION),
                              grid->hottest));
    canvas->y = text_y + HALF_TEXT;
}

static void add_heat_map(Canvas *canvas, const Tally *tally, Unit unit) {
    HeatRoom room = {.columns = MAX_COLUMNS, .shades = MAX_SHADES, .rows = MAX_ROWS};
    HeatMap map = {canvas, heat_grid(canvas->arena, tally, room), tally->scale, .unit = unit};
    const Bars *rows = &map.grid.rows;
    map.cell_height = MIN(GRID_HEIGHT / (int)rows->count, TALLEST_CELL);
    int height = (int)rows->count * map.cell_height;
    canvas->y = map.bottom = canvas->y + TOP_GAP + height;
    svg_add_box(canvas, "plot", (Box){GRID_LEFT, map.bottom - height, GRID_WIDTH, height}, NULL);
    add_value_axis(&map);
    for (size_t row = 0; row < rows->count; row++)
        if (rows->items[row].count)
            add_row(&map, row, bar_label(canvas->arena, &rows->items[row], tally->scale, unit));
    add_time_axis(&map);
    add_legend(&map);
}

void svg_add_chart(Canvas *canvas, const Histogram *histogram, bool is_map, Unit unit) {
    if (histogram->is_heat_map && histogram->tally->timeline) {
        add_heat_map(canvas, histogram->tally, unit);
        return;
    }
    Bars bars = histogram_bars(canvas->arena, histogram, is_map);
    add_histogram(canvas, &bars, histogram->tally->scale, unit);
}
