// The SVG format: one picture that needs no other file, with a panel for each thing to draw.
#include "results/formats/svg/svg.h"

#include <inttypes.h>
#include <string.h>

#include "results/formats/text/text.h"

// Past this many charts of one query, a picture is too long to read.
enum { MAX_CHARTS = 24, PANEL_GAP = 14, FRAMES_NAMED = 4 };
// The letters that fit across the picture.
enum { TITLE_LETTERS = 128, NOTE_LETTERS = 160 };

#define SEPARATOR "  \u00b7  "

// Breaks at spaces, where it can.
static void add_wrapped(Canvas *canvas, const char *style, const char *words, size_t room) {
    while (strlen(words) > room) {
        const char *space = memrchr(words, ' ', room);
        space = space ? space : strchr(words, ' ');
        if (!space)
            break;
        svg_add_line(canvas, style, arena_strndup(canvas->arena, words, (size_t)(space - words)));
        words = space + 1;
    }
    svg_add_line(canvas, style, words);
}

static void add_note(Canvas *canvas, const char *style, Text *note) {
    if (note->length)
        add_wrapped(canvas, style, note->bytes, NOTE_LETTERS);
    text_free(note);
}

static void add_heading(Canvas *canvas, const Drawing *drawing, size_t column) {
    const Result *result = &drawing->result;
    const Flame *flame = drawing->flames[column];
    add_wrapped(canvas, "title", drawing_title(canvas->arena, drawing, column), TITLE_LETTERS);
    Text note = {0};
    if (flame && flame->root.total > 0)
        text_printf(&note, "%s in all",
                    amount_text(canvas->arena, flame->root.total, result->columns[column].unit));
    if (!drawing->result.is_map && !result->is_difference)
        text_printf(text_separate(&note, SEPARATOR), "%s from %s",
                    amount_text(canvas->arena, result->duration, UNIT_DURATION),
                    time_text(canvas->arena, result->start, DATE_FORMAT, 0));
    if (result->omitted)
        text_printf(text_separate(&note, SEPARATOR), "rows left out by top: %" PRIu64,
                    result->omitted);
    if (flame && flame->negative_count)
        text_printf(text_separate(&note, SEPARATOR), "stacks left out for being below zero: %zu",
                    flame->negative_count);
    add_note(canvas, "note", &note);
}

static void add_keys(Canvas *canvas, const Drawing *drawing, const Row *row) {
    const Result *result = &drawing->result;
    Text note = {0};
    for (size_t i = 0; i < row->key.list.count; i++) {
        text_separate(&note, SEPARATOR);
        if (!drawing->result.is_map)
            text_printf(&note, "%s = ", result->key_names.items[i]);
        Unit unit = result->is_map ? UNIT_NONE : result->key_units[i];
        text_add(&note, key_part_text(canvas->arena, &row->key.list.items[i], unit, FRAMES_NAMED));
    }
    canvas->y += note.length ? PANEL_GAP / 2 : 0;
    add_note(canvas, "key", &note);
}

static void add_figure(Text *note, const char *name, const Value *value, Unit unit) {
    text_printf(text_separate(note, SEPARATOR), "%s ", name);
    page_add_value(&(Page){.text = note}, value, unit, false);
}

static void add_summary(Text *note, const Value *summary, Unit unit, bool is_map) {
    Figures figures = summary_figures(summary, unit);
    // A map keeps too little for any but the count to be right.
    figures.count = is_map ? 1 : figures.count;
    vec_each (figure, &figures)
        add_figure(note, figure->name, &figure->value, figure->unit);
}

// The chart's own figures, then the row's measures that are not charts.
static void add_figures(Canvas *canvas, const Drawing *drawing, const Row *row, size_t chart) {
    const PlanColumn *columns = drawing->result.columns;
    Text note = {0}, others = {0};
    add_summary(&note, &row->values[chart], columns[chart].unit, drawing->result.is_map);
    add_note(canvas, "figures", &note);
    for (size_t i = 0; i < drawing->result.column_count; i++) {
        if (row->values[i].kind == VALUE_STATS) {
            Text stats = {0};
            text_add(&stats, columns[i].name);
            add_summary(&stats, &row->values[i], columns[i].unit, false);
            add_note(canvas, "figures", &stats);
        } else if (row->values[i].kind != VALUE_HISTOGRAM) {
            add_figure(&others, columns[i].name, &row->values[i], columns[i].unit);
        }
    }
    add_note(canvas, "figures", &others);
}

static void add_chart(Canvas *canvas, const Drawing *drawing, const Row *row, size_t column) {
    const Histogram *histogram = &row->values[column].histogram;
    add_keys(canvas, drawing, row);
    add_figures(canvas, drawing, row, column);
    if (histogram->tally->count)
        svg_add_chart(canvas, histogram, drawing->result.is_map,
                      drawing->result.columns[column].unit);
}

static void add_panel(Canvas *canvas, const Drawing *drawing, size_t column) {
    const Rows *rows = &drawing->result.rows;
    const Flame *flame = drawing->flames[column];
    add_heading(canvas, drawing, column);
    if (flame ? flame->root.total == 0 : !rows->count)
        svg_add_line(canvas, "figures",
                     flame && flame->names.count ? "nothing above zero" : "no events");
    else if (flame)
        svg_add_flame(canvas, flame, drawing->result.columns[column].unit);
    for (size_t i = 0; !flame && i < rows->count && i < MAX_CHARTS; i++)
        add_chart(canvas, drawing, &rows->items[i], column);
    if (!flame && rows->count > MAX_CHARTS)
        svg_add_line(canvas, "warning",
                     arena_printf(canvas->arena, "Only the first %d of %zu rows are drawn.",
                                  MAX_CHARTS, rows->count));
    canvas->y += PANEL_GAP;
}

// A picture travels without the warnings that were printed beside it.
static void add_losses(Canvas *canvas, const Losses *lost) {
    static const char *const names[LOSS_KINDS] = {"events", "updates", "stacks", "probe runs",
                                                  "unpaired starts"};
    Text note = {0};
    for (size_t i = 0; i < LOSS_KINDS; i++)
        if (lost->counts[i])
            text_printf(text_separate(&note, SEPARATOR), "lost %s: %" PRIu64, names[i],
                        lost->counts[i]);
    add_note(canvas, "warning", &note);
}

static void draw(Page *page, const RunEnd *end) {
    drawings_finish(page);
    Canvas canvas = {.arena = page->scratch, .y = PANEL_GAP};
    bool has_flame = false;
    vec_each (drawing, &page->drawings) {
        for (size_t i = 0; i < (*drawing)->result.column_count; i++) {
            has_flame |= (*drawing)->flames[i] != NULL;
            if ((*drawing)->flames[i] || formula_is_chart((*drawing)->result.columns[i].formula))
                add_panel(&canvas, *drawing, i);
        }
    }
    if (!page->drawings.count)
        svg_add_line(&canvas, "figures", "no events");
    add_losses(&canvas, &end->lost);

    int height = canvas.y + PANEL_GAP / 2;
    text_printf(page->text,
                "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
                "viewBox=\"0 0 %d %d\">\n<style><![CDATA[\n%s]]></style>\n"
                "<rect class=\"paper\" width=\"100%%\" height=\"100%%\"/>\n",
                PICTURE_WIDTH, height, PICTURE_WIDTH, height, picture_css);
    text_append(page->text, canvas.text.bytes, canvas.text.length);
    if (has_flame)
        text_printf(page->text, "<script><![CDATA[\n%s]]></script>\n", flame_js);
    text_add(page->text, "</svg>\n");
    text_free(&canvas.text);
}

const OutputFormat svg_format = {
    .name = "svg",
    .endings = {".svg"},
    .draws = DRAWS_STACKS | DRAWS_CHARTS,
    .result = drawings_add,
    .map = drawings_add,
    .end = draw,
};
