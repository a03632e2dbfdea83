// A query's histogram as text.
#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "results/formats/text/text.h"

enum { LONGEST_BAR = 44, SHORTEST_BAR = 8, SHARE_WIDTH = 6, GAP = 2, EIGHTHS = 8 };

void text_add_edge(Text *text, Wide edge, const Scale *scale, Unit unit) {
    if (unit_is_none(unit) && scale->kind == SCALE_BINARY)
        text_add_binary_multiple(text, edge, edge);
    else
        text_add_exact(text, edge, unit);
}

// Negative bars mirror positive ones, so it is their upper edge that belongs to them.
const char *bar_label(Arena *arena, const Bar *bar, const Scale *scale, Unit unit) {
    Text text = {0};
    bool is_mirrored = scale->kind != SCALE_LINEAR && bar->range.max < 0;
    bool is_single = bar->range.min == bar->range.max;
    text_add(&text, bar->is_open_below ? "(..." : is_mirrored && !is_single ? "(" : "[");
    if (!bar->is_open_below)
        text_add_edge(&text, bar->range.min - (is_mirrored && !is_single), scale, unit);
    if (bar->is_open_above) {
        text_add(&text, ", ...)");
    } else if (is_single) {
        text_add_char(&text, ']');
    } else {
        text_add(&text, ", ");
        text_add_edge(&text, bar->range.max + !is_mirrored, scale, unit);
        text_add_char(&text, is_mirrored ? ']' : ')');
    }
    return text_finish(&text, arena);
}

const char **bars_labels(Arena *arena, const Bars *bars, const Scale *scale, Unit unit,
                         size_t *width) {
    const char **labels = arena_array(arena, const char *, bars->count);
    for (size_t i = 0; i < bars->count; i++) {
        labels[i] = bar_label(arena, &bars->items[i], scale, unit);
        *width = strlen(labels[i]) > *width ? strlen(labels[i]) : *width;
    }
    return labels;
}

// Even one event leaves a mark: the rare ones are often what the reader is after.
static void add_bar(Page *page, uint64_t count, uint64_t tallest, size_t room) {
    static const char *const blocks[EIGHTHS + 1] = {
        "", "\u258f", "\u258e", "\u258d", "\u258c", "\u258b", "\u258a", "\u2589", "\u2588"};
    size_t eighths = (size_t)((Wide)count * room * EIGHTHS / tallest);
    eighths = eighths ? eighths : 1;
    page_use_ink(page, INK_BAR);
    text_repeat(page->text, page->terminal.utf8 ? blocks[EIGHTHS] : "#", eighths / EIGHTHS);
    if (page->terminal.utf8)
        text_add(page->text, blocks[eighths % EIGHTHS]);
    else if (eighths < EIGHTHS)
        text_add_char(page->text, '.');
    page_use_ink(page, INK_PLAIN);
}

static void add_share(Text *text, uint64_t count, uint64_t total) {
    double percent = 100.0 * (double)count / (double)total;
    if (percent < 0.05)
        text_printf(text, "%*s", SHARE_WIDTH, "<0.1%");
    else if (percent >= 99.95 && count < total)
        text_add(text, ">99.9%");
    else
        text_printf(text, "%*.1f%%", SHARE_WIDTH - 1, percent);
}

static void add_bars(Page *page, const Tally *tally, Unit unit) {
    Bars bars = tally_bars(page->scratch, tally);
    size_t label_width = 0;
    const char **labels = bars_labels(page->scratch, &bars, tally->scale, unit, &label_width);
    uint64_t total = bars_total(&bars), tallest = bars_tallest(&bars);
    int count_width = snprintf(NULL, 0, "%" PRIu64, tallest);
    size_t taken = label_width + (size_t)count_width + SHARE_WIDTH + 4 * (size_t)GAP + 1;
    size_t room = page->terminal.columns > taken + SHORTEST_BAR ? page->terminal.columns - taken
                                                                : SHORTEST_BAR;
    for (size_t i = 0; i < bars.count; i++) {
        uint64_t count = bars.items[i].count;
        text_printf(page->text, "  %-*s  %*" PRIu64 "  ", (int)label_width, labels[i], count_width,
                    count);
        if (count) {
            add_share(page->text, count, total);
            text_add(page->text, "  ");
            add_bar(page, count, tallest, room < LONGEST_BAR ? room : LONGEST_BAR);
        }
        page_end_line(page);
    }
}

void page_add_histogram(Page *page, const Value *histogram, Unit unit) {
    (histogram->histogram.is_heat_map ? page_add_heat_map
                                      : add_bars)(page, histogram->histogram.tally, unit);
    Figures figures = summary_figures(histogram, unit);
    size_t column = 0;
    vec_each (figure, &figures) {
        if (equal(figure->name, "sum"))
            continue;
        const char *amount = value_text(page->scratch, &figure->value, figure->unit, false);
        size_t width = GAP + strlen(figure->name) + 1 + strlen(amount);
        // The terminal itself would break the line inside a number.
        if (page->terminal.is_terminal && column && column + width > page->terminal.columns) {
            page_end_line(page);
            column = 0;
        }
        column += width;
        text_repeat(page->text, " ", GAP);
        page_add_words(page, INK_FAINT, figure->name);
        text_printf(page->text, " %s", amount);
    }
    page_end_line(page);
}
