#include "runtime/output/sheet.h"

#include <math.h>

#include "runtime/output/json_fields.h"
#include "runtime/output/numbers.h"
#include "runtime/output/text.h"

Value figure_value(double figure) {
    return isfinite(figure) ? real_value(figure) : NULL_VALUE;
}

Value whole_value(double figure) {
    return isfinite(figure) ? integer_value((Wide)round(figure)) : NULL_VALUE;
}

void sheet_add_columns(Arena *arena, Sheet *sheet, const SheetColumn *columns, size_t count) {
    for (size_t i = 0; i < count; i++)
        vec_push(arena, &sheet->columns, columns[i]);
}

void sheet_add_row(Arena *arena, Sheet *sheet, const Value *cells) {
    vec_push(arena, &sheet->rows, arena_copy(arena, cells, sheet->columns.count * sizeof *cells));
}

void sheet_remark(Arena *arena, Sheet *sheet, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vec_push(arena, &sheet->remarks, arena_vprintf(arena, format, arguments));
    va_end(arguments);
}

Unit sheet_cell_unit(const Sheet *sheet, size_t row, size_t column) {
    const SheetColumn *own = &sheet->columns.items[column];
    return own->takes_row_unit && row < sheet->row_units.count ? sheet->row_units.items[row]
                                                               : own->unit;
}

const char *figure_text(Arena *arena, double figure, Unit unit) {
    if (!isfinite(figure))
        return "unknown";
    Text text = {0};
    text_add_rounded(&text, figure, unit);
    return text_finish(&text, arena);
}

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

void json_add_sheet(Page *page, const Sheet *sheet) {
    Text *text = page->text;
    text_add(text, "{\"type\":\"sheet\"");
    json_add_words(text, "name", sheet->name);
    json_add_words(text, "title", sheet->title);
    json_add_words(text, "guide", sheet->guide);

    Strings names = {0}, row_units = {0};
    vec_each (column, &sheet->columns)
        vec_push(page->scratch, &names, column->name);
    json_strings_field(text, "columns", &names);
    text_add(text, ",\"units\":{");
    vec_each (column, &sheet->columns)
        if (column->takes_row_unit || !unit_is_none(column->unit))
            json_add_words(text, column->name,
                           column->takes_row_unit ? "row"
                                                  : unit_symbol(page->scratch, column->unit));
    text_add_char(text, '}');
    vec_each (unit, &sheet->row_units)
        vec_push(page->scratch, &row_units, unit_symbol(page->scratch, *unit));
    if (row_units.count)
        json_strings_field(text, "row_units", &row_units);

    text_add(text, ",\"rows\":[");
    vec_each (row, &sheet->rows) {
        Value record = {VALUE_RECORD, .list = {(Value *)*row, names.items, names.count}};
        text_add(text, row == sheet->rows.items ? "" : ",");
        json_add_value(text, &record, JSON_FOR_QUERY);
    }
    text_add_char(text, ']');
    json_strings_field(text, "remarks", &sheet->remarks);
    json_add_words(text, "next", sheet->next);
    text_add(text, "}\n");
}
