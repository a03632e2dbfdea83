// Text and boxes in SVG.
#include <string.h>

#include "results/formats/svg/svg.h"

void svg_add_escaped(Canvas *canvas, const char *words) {
    // XML has no way to write the last two, which are valid UTF-8 all the same.
    static const char *const swaps[][2] = {{"&", "&amp;"},
                                           {"<", "&lt;"},
                                           {">", "&gt;"},
                                           {"\xef\xbf\xbe", "\\xef\\xbf\\xbe"},
                                           {"\xef\xbf\xbf", "\\xef\\xbf\\xbf"}};
    Text printable = {0};
    text_add_printable(&printable, words, strlen(words), true);
    for (const char *at = text_string(&printable); *at;) {
        size_t plain = strcspn(at, "&<>\xef"), swap = 0;
        while (!plain && swap < COUNT_OF(swaps) && !starts_with(at, swaps[swap][0]))
            swap++;
        if (plain || swap == COUNT_OF(swaps)) {
            plain += !plain;
            text_append(&canvas->text, at, plain);
            at += plain;
        } else {
            text_add(&canvas->text, swaps[swap][1]);
            at += strlen(swaps[swap][0]);
        }
    }
    text_free(&printable);
}

void svg_add_text(Canvas *canvas, const char *style, double x, double y, const char *words) {
    text_printf(&canvas->text, "<text class=\"%s\" x=\"%g\" y=\"%g\">", style, x, y);
    svg_add_escaped(canvas, words);
    text_add(&canvas->text, "</text>\n");
}

void svg_add_line(Canvas *canvas, const char *style, const char *words) {
    enum { DESCENT = 6 };
    canvas->y += LINE_HEIGHT;
    svg_add_text(canvas, style, PICTURE_MARGIN, canvas->y - DESCENT, words);
}

void svg_add_box(Canvas *canvas, const char *style, Box box, const char *tooltip) {
    text_printf(&canvas->text,
                "<rect class=\"%s\" x=\"%.2f\" y=\"%.1f\" width=\"%.2f\" height=\"%.1f\"%s", style,
                box.x, box.y, box.width, box.height, tooltip ? "><title>" : "/>\n");
    if (!tooltip)
        return;
    svg_add_escaped(canvas, tooltip);
    text_add(&canvas->text, "</title></rect>\n");
}

const char *share_text(Arena *arena, long double part, long double whole) {
    return amount_text(arena, part / whole, UNIT_SHARE);
}
