// A `tseries` as text: time runs down the page, and the value across it.
#include <string.h>

#include "base/numbers.h"
#include "results/formats/text/text.h"

// A series has fewer intervals than the latter, but a damaged file may claim any gap.
enum { PLOT_WIDTH = 53, LONGEST_GAP = 1000 };

typedef struct {
    Page *page;
    int decimals;
    size_t label_width;
    Wide least, greatest;
} TextPlot;

static void add_scale(const TextPlot *plot) {
    Text *text = plot->page->text;
    text_repeat(text, " ", plot->label_width + 1);
    size_t start = text->length;
    text_add_integer(text, plot->least);
    page_align(plot->page, start, PLOT_WIDTH - 1, false);
    text_add_integer(text, plot->greatest);
    text_add_char(text, '\n');
}

static void add_rule(const TextPlot *plot, const char *label, char end) {
    Text *text = plot->page->text;
    text_printf(text, "%-*s %c", (int)plot->label_width, label, end);
    text_repeat(text, "_", PLOT_WIDTH - 2);
    text_printf(text, "%c\n", end);
}

// `value` is null for an interval with no events.
static void add_line(const TextPlot *plot, uint64_t time, const Value *value) {
    Text *text = plot->page->text;
    char line[PLOT_WIDTH + 1] = {0};
    memset(line, ' ', PLOT_WIDTH);
    line[0] = line[PLOT_WIDTH - 1] = '|';
    long double range = (long double)plot->greatest - (long double)plot->least;
    long double share =
        value && range > 0 ? (value_as_real(value) - (long double)plot->least) / range : 0.5L;
    if (value)
        line[(size_t)(share * (PLOT_WIDTH - 1))] = '*';
    text_printf(text, "%s %s ", time_text(plot->page->scratch, time, "%H:%M:%S", plot->decimals),
                line);
    text_add_value(text, value ? value : &NULL_VALUE);
    text_add_char(text, '\n');
}

void page_add_plot(Page *page, const ValueList *points, uint64_t interval) {
    static const char *const titles[] = {"hh:mm:ss", "hh:mm:ss.ms", "hh:mm:ss.us", "hh:mm:ss.ns"};
    if (!points->count)
        return;
    TextPlot plot = {page, .least = points->items[0].list.items[1].integer};
    plot.greatest = plot.least;
    for (uint64_t step = NANOSECONDS_PER_SECOND; interval % step; step /= 1000)
        plot.decimals += 3;
    plot.label_width = strlen(titles[0]) + (plot.decimals ? (size_t)plot.decimals + 1 : 0);
    for (size_t i = 0; i < points->count; i++) {
        Wide value = points->items[i].list.items[1].integer;
        plot.least = value < plot.least ? value : plot.least;
        plot.greatest = value > plot.greatest ? value : plot.greatest;
    }
    add_scale(&plot);
    add_rule(&plot, titles[plot.decimals / 3], '|');
    Wide next = points->items[0].list.items[0].integer;
    for (size_t i = 0, gaps = 0; i < points->count; i++) {
        const Value *point = points->items[i].list.items;
        for (; next < point[0].integer && gaps < LONGEST_GAP; next += interval, gaps++)
            add_line(&plot, (uint64_t)next, NULL);
        add_line(&plot, (uint64_t)point[0].integer, &point[1]);
        next = point[0].integer + interval;
    }
    add_rule(&plot, "", 'v');
    add_scale(&plot);
}
