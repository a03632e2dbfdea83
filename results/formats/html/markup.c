// Elements, tables and figures. Others' text reaches the page only as an element's escaped text,
// and never in an attribute.
#include <string.h>

#include "results/formats/html/html.h"
#include "results/formats/text/text.h"
#include "results/model/plain.h"

static void close_tag(Canvas *out, const char *tag) {
    text_printf(&out->text, "</%.*s>", (int)strcspn(tag, " "), tag);
}

void html_add(Canvas *out, const char *tag, const char *words) {
    if (!words)
        return;
    text_printf(&out->text, "<%s>", tag);
    svg_add_escaped(out, words);
    close_tag(out, tag);
}

void html_add_lines(Canvas *out, const char *tag, Bytes lines) {
    // A parser drops the line break that opens a <pre>.
    text_printf(&out->text, "<%s>\n", tag);
    for (size_t at = 0, end = 0; at < lines.length; at = ++end) {
        while (end < lines.length && lines.bytes[end] != '\n' && lines.bytes[end] != '\t')
            end++;
        Value part = {VALUE_STRING, .string = {lines.bytes + at, end - at}};
        svg_add_escaped(out, plain_text(out->arena, &part));
        text_append(&out->text, lines.bytes + end, end < lines.length);
    }
    close_tag(out, tag);
}

void html_add_note(Canvas *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    html_add(out, "p class=\"note\"", arena_vprintf(out->arena, format, arguments));
    va_end(arguments);
}

void html_open_table(Canvas *out) {
    text_add(&out->text, "<div class=\"scroll\"><table><thead><tr>");
}

void html_add_heading(Canvas *out, const char *name, bool is_number) {
    html_add(out, is_number ? "th class=\"number\"" : "th", name);
}

void html_open_row(Canvas *out, bool is_first) {
    text_add(&out->text, is_first ? "</thead><tbody>\n<tr>" : "\n<tr>");
}

static void add_stack(Canvas *out, const Value *value) {
    Text frames = {0};
    for (size_t i = 0; i < value->stack.count; i++) {
        const Frame *frame = &value->stack.frames[i];
        Text name = {0};
        text_add_frame_label(&name, frame);
        if (frame_has_line(frame))
            text_printf(&name, "  %s:%u", frame->source, frame->line);
        text_printf(&frames, "%s%s\n", frame->is_kernel ? "[k] " : "",
                    plain_words(out->arena, name.bytes));
        text_free(&name);
    }
    text_add(&frames, value->stack.is_truncated ? TRUNCATED_FRAME : "");
    text_add(&out->text, "<td><details>");
    html_add(out, "summary", key_part_text(out->arena, value, UNIT_NONE, 1));
    html_add_lines(out, "pre", (Bytes){frames.bytes, frames.length});
    text_add(&out->text, "</details></td>");
    text_free(&frames);
}

void html_add_cell_after(Canvas *out, const char *words, const Value *value, Unit unit,
                         bool is_exact) {
    if (value->kind == VALUE_STACK) {
        add_stack(out, value);
        return;
    }
    const char *tag = value->kind == VALUE_NULL ? "td class=\"none\"" : "td";
    if (value_is_number(value))
        tag = arena_printf(out->arena, "td class=\"number\" data-value=\"%s\"",
                           plain_text(out->arena, value));
    html_add(
        out, tag,
        arena_printf(out->arena, "%s%s", words, value_text(out->arena, value, unit, is_exact)));
}

void html_add_cell(Canvas *out, const Value *value, Unit unit, bool is_exact) {
    html_add_cell_after(out, "", value, unit, is_exact);
}

void html_add_key_headings(Canvas *out, const Result *result) {
    const ValueList *key = &result->rows.items[0].key.list;
    for (size_t i = 0; i < key->count; i++) {
        const char *name =
            result->is_map ? arena_printf(out->arena, "key%zu", i + 1) : result->key_names.items[i];
        html_add_heading(out, name, value_is_number(&key->items[i]));
    }
}

void html_add_key_cells(Canvas *out, const Result *result, const Row *row) {
    for (size_t i = 0; i < row->key.list.count; i++)
        html_add_cell(out, &row->key.list.items[i],
                      result->is_map ? UNIT_NONE : result->key_units[i], true);
}

void html_close_table(Canvas *out) {
    text_add(&out->text, "</table></div>\n");
}

void html_add_picture(Canvas *out, const char *caption, Canvas *picture) {
    text_add(&out->text, "<figure>");
    html_add(out, "figcaption", caption);
    text_printf(&out->text, "<svg viewBox=\"0 0 %d %d\">\n%s</svg></figure>\n", PICTURE_WIDTH,
                picture->y + LINE_HEIGHT / 2, text_string(&picture->text));
    text_free(&picture->text);
}

void html_add_series(Canvas *out, const Series *series) {
    if (series->window_count < 2 || !series->lines.count)
        return;
    Canvas picture = {.arena = out->arena};
    svg_add_series(&picture, series, &out->colours);
    html_add_picture(out, series->title, &picture);
}
