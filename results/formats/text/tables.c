// A table, as text.
#include "results/formats/text/text.h"
#include "results/model/table.h"

static bool add_cell(Page *page, const void *context, size_t row, size_t column) {
    const ResultTable *table = context;
    const Value *cell = &table->rows.items[row][column];
    page_add_value(page, cell, table_cell_unit(table, row, column), false);
    return cell->kind != VALUE_STRING;
}

void text_add_table(Page *page, const ResultTable *table) {
    page_add_heading(page, table->title);
    text_add_char(page->text, '\n');
    if (table->guide)
        page_add_paragraph(page, INK_FAINT, "  ", table->guide);
    Strings titles = {0};
    vec_each (column, &table->columns)
        vec_push(page->scratch, &titles, column->name);
    if (table->rows.count)
        page_add_table(page, &titles, table->rows.count, add_cell, table);
    vec_each (remark, &table->remarks)
        page_add_paragraph(page, INK_PLAIN, "  > ", *remark);
    if (table->next) {
        text_add(page->text, "  next: ");
        page_add_words(page, INK_KEY, table->next);
        text_add_char(page->text, '\n');
    }
}
