// Filling in a sheet, and reading its cells.
#pragma once

#include "runtime/output/verdicts.h"

// Null for NAN or an infinity: a figure that is not known.
Value figure_value(double figure);
// Likewise, for one that is whole.
Value whole_value(double figure);

void sheet_add_columns(Arena *arena, Sheet *sheet, const SheetColumn *columns, size_t count);
// Copies one cell for each column. The strings in them must outlast the sheet.
void sheet_add_row(Arena *arena, Sheet *sheet, const Value *cells);
void sheet_remark(Arena *arena, Sheet *sheet, const char *format, ...) PRINTF_LIKE(3);
Unit sheet_cell_unit(const Sheet *sheet, size_t row, size_t column);

// A figure for a remark, as its cell would show it.
const char *figure_text(Arena *arena, double figure, Unit unit);
