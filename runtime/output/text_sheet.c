// A sheet, as text.
#include "runtime/output/sheet.h"
#include "runtime/output/text.h"

static bool add_cell(Page *page, const void *context, size_t row, size_t column) {
    const Sheet *sheet = context;
    const Value *cell = &sheet->rows.items[row][column];
    page_add_value(page, cell, sheet_cell_unit(sheet, row, column), false);
    return cell->kind != VALUE_STRING;
}

void text_add_sheet(Page *page, const Sheet *sheet) {
    page_add_heading(page, sheet->title);
    text_add_char(page->text, '\n');
    if (sheet->guide)
        page_add_paragraph(page, INK_FAINT, "  ", sheet->guide);
    Strings titles = {0};
    vec_each (column, &sheet->columns)
        vec_push(page->scratch, &titles, column->name);
    if (sheet->rows.count)
        page_add_table(page, &titles, sheet->rows.count, add_cell, sheet);
    vec_each (remark, &sheet->remarks)
        page_add_paragraph(page, INK_PLAIN, "  > ", *remark);
    if (sheet->next) {
        text_add(page->text, "  next: ");
        page_add_words(page, INK_KEY, sheet->next);
        text_add_char(page->text, '\n');
    }
}
