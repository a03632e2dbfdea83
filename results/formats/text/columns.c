// Columns that are as wide as their cells.
#include <string.h>

#include "results/formats/text/text.h"

typedef struct {
    size_t width;
    bool to_right;
} ColumnWidths;

void page_add_title(Page *page, const char *title, size_t width, bool to_right) {
    text_add(page->text, "  ");
    size_t start = page->text->length;
    page_add_words(page, INK_PLAIN, title);
    page_align(page, start, width, to_right);
}

void page_end_titles(Page *page) {
    page_end_line(page);
    page_use_ink(page, INK_PLAIN);
}

void page_add_table(Page *page, const Strings *titles, size_t row_count, CellWriter *add_cell,
                    const void *context) {
    ColumnWidths *layouts = arena_array(page->scratch, ColumnWidths, titles->count);
    for (size_t i = 0; i < titles->count; i++)
        layouts[i] =
            (ColumnWidths){display_width(titles->items[i], strlen(titles->items[i])), true};

    // Every cell is written once, with a NUL after it, to learn the widths.
    Text cells = {0};
    Page draft = {.text = &cells, .scratch = page->scratch, .terminal = page->terminal};
    for (size_t row = 0; row < row_count; row++) {
        for (size_t i = 0; i < titles->count; i++) {
            size_t start = cells.length;
            layouts[i].to_right &= add_cell(&draft, context, row, i);
            size_t width = page_align(&draft, start, 0, false);
            text_add_char(&cells, '\0');
            width = width < WIDEST_ALIGNED ? width : WIDEST_ALIGNED;
            layouts[i].width = width > layouts[i].width ? width : layouts[i].width;
        }
    }

    page_use_ink(page, INK_FAINT);
    for (size_t i = 0; i < titles->count; i++)
        page_add_title(page, titles->items[i], layouts[i].width, layouts[i].to_right);
    page_end_titles(page);
    const char *cell = cells.bytes;
    for (size_t row = 0; row < row_count; row++) {
        for (size_t i = 0, indent = 0; i < titles->count; i++) {
            text_add(page->text, "  ");
            size_t start = page->text->length;
            text_add(page->text, cell);
            cell += page->text->length - start + 1;
            size_t width = page_align(page, start, layouts[i].width, layouts[i].to_right);
            indent += strlen("  ") + layouts[i].width;
            // A person needs the figures under their titles, and a pipe needs one line for each
            // row.
            if (width > layouts[i].width && page->terminal.is_terminal && i + 1 < titles->count) {
                page_end_line(page);
                text_repeat(page->text, " ", indent);
            }
        }
        page_end_line(page);
    }
    text_free(&cells);
}
