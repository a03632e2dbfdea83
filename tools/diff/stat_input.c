// The tables of `useq stat`, read back into one side of a comparison.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/diff/diff_input.h"

static const Value *find_cell(const ResultTable *table, size_t row, const char *column) {
    const TableColumn *found = vec_find(each, &table->columns, equal(each->name, column));
    return found ? &table->rows.items[row][found - table->columns.items] : NULL;
}

static const char *text_in(Arena *arena, const ResultTable *table, size_t row, const char *column) {
    const Value *cell = find_cell(table, row, column);
    return cell && cell->kind == VALUE_STRING
               ? arena_strndup(arena, cell->string.bytes, cell->string.length)
               : "";
}

// The table of `--repeat` has a `spread`, and its title ends in the number of runs.
static double count_repeats(const ResultTable *table) {
    const char *words = ", mean of ", *last = strrchr(table->title, ',');
    bool is_repeated =
        last && starts_with(last, words) && table->rows.count && find_cell(table, 0, "spread");
    return is_repeated ? fmax(1, (double)strtoul(last + strlen(words), NULL, 10)) : 1;
}

bool diff_input_add_stat(DiffInput *side, const ResultTable *table) {
    if (!equal(table->name, "counters"))
        return equal(table->name, "reading");
    Arena *arena = side->diagnostics->arena;
    double repeats = count_repeats(table);
    for (size_t row = 0; row < table->rows.count; row++) {
        const char *name = text_in(arena, table, row, "figure");
        const char *note = text_in(arena, table, row, "note");
        size_t known = side->stat.count;
        StatSeries *figure = named_list_item(arena, &side->stat, name);
        if (side->stat.count > known) {
            figure->unit = row < table->row_units.count ? table->row_units.items[row] : UNIT_NONE;
            figure->is_user_only = strstr(note, "user mode") != NULL;
        }
        figure->is_lower_bound |= strstr(note, "at least") != NULL;
        double mean = value_figure(find_cell(table, row, "value"));
        double deviation = repeats > 1 ? value_figure(find_cell(table, row, "spread")) * mean : 0;
        if (!isfinite(mean) || !isfinite(deviation))
            continue;
        figure->spread.count += repeats;
        figure->spread.sum += repeats * mean;
        figure->spread.squares += repeats * mean * mean + (repeats - 1) * deviation * deviation;
    }
    return true;
}
