// A query's heat map as text: time runs to the right, and values upwards.
#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "results/formats/text/text.h"
#include "results/model/heat_grid.h"

enum { MAX_ROWS = 20, MIN_COLUMNS = 10, SHADES = 5, COLUMNS_PER_LABEL = 8, MARGINS = 8 };
// Holds most labels, so that the grid can be cut before they are known.
enum { LABEL_ROOM = 16 };

// The marks alone tell the shades apart; colour only adds to them.
static void add_shade(Page *page, const HeatGrid *grid, size_t shade) {
    static const struct {
        const char *utf8, *ascii;
        int colour;
    } marks[SHADES] = {{"\u00b7", ".", 178},
                       {"\u2591", ":", 214},
                       {"\u2592", "+", 208},
                       {"\u2593", "#", 202},
                       {"\u2588", "@", 160}};
    size_t mark = grid->shade_count > 1 ? shade * (SHADES - 1) / (grid->shade_count - 1) : 2;
    if (page->terminal.color)
        text_printf(page->text, "\033[38;5;%dm", marks[mark].colour);
    text_add(page->text, page->terminal.utf8 ? marks[mark].utf8 : marks[mark].ascii);
    page_use_ink(page, INK_PLAIN);
}

static void add_cells(Page *page, const HeatGrid *grid, size_t row) {
    const char *wall = page->terminal.utf8 ? "\u2502" : "|";
    page_add_words(page, INK_FAINT, wall);
    for (size_t column = 0; column < grid->column_count; column++) {
        uint64_t count = grid->counts[row * grid->column_count + column];
        if (count)
            add_shade(page, grid, heat_shade(grid, count));
        else
            text_add_char(page->text, ' ');
    }
    page_add_words(page, INK_FAINT, wall);
}

static void add_time_axis(Page *page, const HeatGrid *grid, size_t indent) {
    Text line = {0};
    uint64_t period = heat_label_period(grid, grid->column_count / COLUMNS_PER_LABEL + 1);
    for (uint64_t time = 0; time < grid->duration; time += period) {
        size_t place = indent + time / grid->step;
        if (place <= line.length)
            continue;
        text_repeat(&line, " ", place - line.length);
        text_add_char(&line, '^');
        text_add_exact(&line, time, UNIT_DURATION);
    }
    page_add_words(page, INK_FAINT, text_string(&line));
    page_end_line(page);
    text_free(&line);
}

static void add_legend(Page *page, const HeatGrid *grid) {
    text_add(page->text, "  events in ");
    text_add_exact(page->text, grid->step, UNIT_DURATION);
    text_add_char(page->text, ':');
    for (size_t shade = 0; shade < grid->shade_count; shade++) {
        bool is_last = shade + 1 == grid->shade_count;
        uint64_t least = grid->shade_floors[shade];
        uint64_t most = is_last ? grid->hottest : grid->shade_floors[shade + 1] - 1;
        text_add(page->text, "  ");
        add_shade(page, grid, shade);
        text_printf(page->text, " %" PRIu64, least);
        if (most > least)
            text_printf(page->text, "-%" PRIu64, most);
    }
    page_end_line(page);
}

void page_add_heat_map(Page *page, const Tally *tally, Unit unit) {
    if (!tally->count)
        return;
    int count_width = snprintf(NULL, 0, "%" PRIu64, tally->count);
    size_t taken = LABEL_ROOM + MARGINS + (size_t)count_width, columns = page->terminal.columns;
    columns = columns > taken + MIN_COLUMNS ? columns - taken : MIN_COLUMNS;
    HeatGrid grid = heat_grid(page->scratch, tally,
                              (HeatRoom){.columns = columns, .shades = SHADES, .rows = MAX_ROWS});
    size_t label_width = 0;
    const char **labels = bars_labels(page->scratch, &grid.rows, tally->scale, unit, &label_width);
    for (size_t row = grid.rows.count; row-- > 0;) {
        text_printf(page->text, "  %-*s ", (int)label_width, labels[row]);
        add_cells(page, &grid, row);
        if (grid.rows.items[row].count)
            text_printf(page->text, " %*" PRIu64, count_width, grid.rows.items[row].count);
        page_end_line(page);
    }
    add_time_axis(page, &grid, label_width + strlen("   |"));
    add_legend(page, &grid);
}
