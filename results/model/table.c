#include "results/model/table.h"

#include <math.h>

#include "base/numbers.h"

Value figure_value(double figure) {
    return isfinite(figure) ? real_value(figure) : NULL_VALUE;
}

Value whole_value(double figure) {
    return isfinite(figure) ? integer_value((Wide)round(figure)) : NULL_VALUE;
}

void table_add_columns(Arena *arena, ResultTable *table, const TableColumn *columns, size_t count) {
    for (size_t i = 0; i < count; i++)
        vec_push(arena, &table->columns, columns[i]);
}

void table_add_row(Arena *arena, ResultTable *table, const Value *cells) {
    vec_push(arena, &table->rows, arena_copy(arena, cells, table->columns.count * sizeof *cells));
}

void table_remark(Arena *arena, ResultTable *table, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vec_push(arena, &table->remarks, arena_vprintf(arena, format, arguments));
    va_end(arguments);
}

Unit table_cell_unit(const ResultTable *table, size_t row, size_t column) {
    const TableColumn *own = &table->columns.items[column];
    return own->takes_row_unit && row < table->row_units.count ? table->row_units.items[row]
                                                               : own->unit;
}

const char *amount_text(Arena *arena, long double amount, Unit unit) {
    Text text = {0};
    text_add_rounded(&text, amount, unit);
    return text_finish(&text, arena);
}

const char *figure_text(Arena *arena, double figure, Unit unit) {
    return isfinite(figure) ? amount_text(arena, figure, unit) : "unknown";
}
