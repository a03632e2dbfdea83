#include "runtime/output/sheet.h"

#include <math.h>

#include "runtime/output/numbers.h"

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
