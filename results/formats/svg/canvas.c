// Text and boxes in SVG.
#include <string.h>

#include "results/formats/svg/svg.h"
#include "results/formats/xml.h"

void svg_add_escaped(Canvas *canvas, const char *words) {
    text_add_xml(&canvas->text, words);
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
