// Filling in a table, and reading its cells.
#pragma once

#include "results/model/verdicts.h"

// Null for NAN or an infinity: a figure that is not known.
Value figure_value(double figure);
// Likewise, for one that is whole.
Value whole_value(double figure);

void table_add_columns(Arena *arena, ResultTable *table, const TableColumn *columns, size_t count);
// Copies one cell for each column. The strings in them must outlast the table.
void table_add_row(Arena *arena, ResultTable *table, const Value *cells);
// The same two, given the columns or the cells themselves.
#define table_define(arena, table, ...)                                                            \
    table_add_columns(arena, table, (TableColumn[]){__VA_ARGS__},                                  \
                      COUNT_OF(((TableColumn[]){__VA_ARGS__})))
#define table_add_cells(arena, table, ...) table_add_row(arena, table, (Value[]){__VA_ARGS__})
void table_remark(Arena *arena, ResultTable *table, const char *format, ...) PRINTF_LIKE(3);
Unit table_cell_unit(const ResultTable *table, size_t row, size_t column);

// Rounded, but for a whole number with no unit.
const char *amount_text(Arena *arena, long double amount, Unit unit);
// A figure for a remark, as its cell would show it.
const char *figure_text(Arena *arena, double figure, Unit unit);
