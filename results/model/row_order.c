// Following each row's pointers at every comparison would take most of the time that printing a
// million of them does. So each row is first given two numbers that settle most comparisons.
#include "results/model/row_order.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// A double holds this many bytes exactly.
enum { RANKED_BYTES = 6 };

typedef struct {
    double value, key;
    const Row *row;
    int8_t direction; // of the values; 0 to ignore them
    bool is_value_exact;
} Ranked;

// Of two values that are alike in kind, the one that ranks lower is the lesser.
static double rank_of(const Value *value) {
    double rank = 0;
    switch (value->kind) {
    case VALUE_NULL:
        return -INFINITY;
    case VALUE_BOOL:
    case VALUE_INTEGER:
    case VALUE_ADDRESS:
        return (double)value->integer;
    case VALUE_REAL:
        return (double)value->real;
    case VALUE_STRING:
        for (size_t i = 0; i < RANKED_BYTES; i++)
            rank = rank * 256 + (i < value->string.length ? (uint8_t)value->string.bytes[i] : 0);
        return rank;
    case VALUE_TUPLE:
        return value->list.count ? rank_of(value->list.items) : -INFINITY;
    case VALUE_STATS:
    case VALUE_HISTOGRAM:
        return (double)value->histogram.tally->count;
    default:
        return 0;
    }
}

static int compare_ranked(const void *left_place, const void *right_place) {
    const Ranked *left = left_place, *right = right_place;
    int order = COMPARE(left->value, right->value);
    if (!order && !(left->is_value_exact && right->is_value_exact))
        order = value_compare(left->row->values, right->row->values);
    if (order)
        return order * left->direction;
    order = COMPARE(left->key, right->key);
    return order ? order : value_compare(&left->row->key, &right->row->key);
}

static Ranked ranked(const Row *row, RowOrder order) {
    if (order == BY_KEY_ALONE)
        return (Ranked){0, rank_of(&row->key), row, 0, true};
    double value = rank_of(row->values);
    bool is_exact = row->values->kind == VALUE_INTEGER && fabs(value) < 0x1p53;
    return (Ranked){value, rank_of(&row->key), row, order == LARGEST_FIRST ? -1 : 1, is_exact};
}

void rows_sort(Rows *rows, RowOrder order) {
    if (rows->count < 2)
        return;
    Ranked *all = must_realloc(NULL, rows->count * sizeof(Ranked));
    for (size_t i = 0; i < rows->count; i++)
        all[i] = ranked(&rows->items[i], order);
    qsort(all, rows->count, sizeof(Ranked), compare_ranked);
    Row *sorted = must_realloc(NULL, rows->count * sizeof(Row));
    for (size_t i = 0; i < rows->count; i++)
        sorted[i] = *all[i].row;
    memcpy(rows->items, sorted, rows->count * sizeof(Row));
    free(sorted);
    free(all);
}
