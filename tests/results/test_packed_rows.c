// Packed rows are sorted by bytes, which must give the order that comparing their values does.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "results/model/packed_rows.h"

enum { ROW_COUNT = 5000 };

#define ONE_OF(array) (array)[(size_t)random() % COUNT_OF(array)]

static Value any_integer(void) {
    static const Wide edges[] = {INT64_MIN + 2, -65536,    -256,          0, 256, 65536,
                                 (Wide)1 << 53, INT64_MAX, UINT64_MAX - 2};
    return integer_value(ONE_OF(edges) + random() % 5 - 2);
}

// Some share more bytes than one round of sorting looks at.
static Value any_string(Arena *arena) {
    static const char letters[] = {0, 1, 'a', (char)0xff};
    size_t shared = random() % 2 ? 0 : 37, length = shared + (size_t)random() % 4;
    char *bytes = arena_alloc(arena, length + 1);
    for (size_t i = 0; i < length; i++)
        bytes[i] = (char)(i < shared ? 'x' : ONE_OF(letters));
    return (Value){VALUE_STRING, .string = {bytes, length}};
}

static Rows random_rows(Arena *arena) {
    Rows rows = {0};
    while (rows.count < ROW_COUNT) {
        Value firsts[] = {NULL_VALUE, any_integer(), any_string(arena), any_string(arena)};
        Value values[] = {NULL_VALUE,
                          any_integer(),
                          integer_value(random() % 3 - 1),
                          real_value((long double)(random() % 9 - 4) / 2),
                          integer_value(((Wide)1 << 90) + random() % 3),
                          real_value(1 + (long double)(random() % 3) * 0x1p-60L)};
        Value key[] = {ONE_OF(firsts), any_integer()};
        vec_push(arena, &rows,
                 (Row){{VALUE_TUPLE, .list = {arena_copy(arena, key, sizeof key), NULL, 2}},
                       .updates = 1,
                       .values = arena_dup(arena, &ONE_OF(values))});
    }
    return rows;
}

static Row unpack(const void *context, Arena *arena, const void *item) {
    (void)context, (void)arena;
    return *(const Row *)item;
}

static PackedRows packed(Arena *arena, const Rows *rows) {
    PackedRows all = {arena_array(arena, void *, rows->count), rows->count, .unpack = unpack};
    for (size_t i = 0; i < rows->count; i++)
        all.items[i] = arena_dup(arena, &rows->items[i]);
    return all;
}

static int compare_rows(const void *left_row, const void *right_row, void *context) {
    const Row *left = left_row, *right = right_row;
    RowOrder order = *(const RowOrder *)context;
    int by_value = order == BY_KEY_ALONE ? 0 : value_compare(left->values, right->values);
    if (by_value)
        return order == LARGEST_FIRST ? -by_value : by_value;
    return value_compare(&left->key, &right->key);
}

static void sort_plainly(Rows *rows, RowOrder order) {
    qsort_r(rows->items, rows->count, sizeof(Row), compare_rows, &order);
}

static void each_order_is_that_of_whole_rows(void **state) {
    (void)state;
    for (RowOrder order = LARGEST_FIRST; order <= BY_KEY_ALONE; order++) {
        Arena arena = {0};
        Rows rows = random_rows(&arena);
        PackedRows all = packed(&arena, &rows);
        sort_plainly(&rows, order);
        packed_rows_sort(&all, order);
        for (size_t i = 0; i < ROW_COUNT; i++) {
            const Row *row = all.items[i];
            assert_int_equal(value_compare(&row->key, &rows.items[i].key), 0);
            if (order != BY_KEY_ALONE)
                assert_int_equal(value_compare(row->values, rows.items[i].values), 0);
        }
        arena_free(&arena);
    }
}

static void add_updates(const void *context, void *into, const void *from) {
    (void)context;
    ((Row *)into)->updates += ((const Row *)from)->updates;
}

static void rows_with_one_key_become_one(void **state) {
    (void)state;
    Arena arena = {0};
    Rows rows = random_rows(&arena);
    PackedRows all = packed(&arena, &rows);
    packed_rows_merge_alike(&all, add_updates);
    sort_plainly(&rows, BY_KEY_ALONE);
    size_t next = 0;
    vec_each (item, &all) {
        const Row *merged = *item;
        size_t first = next;
        while (next < ROW_COUNT && !value_compare(&rows.items[next].key, &merged->key))
            next++;
        assert_int_equal(merged->updates, next - first);
    }
    assert_int_equal(next, ROW_COUNT);
    assert_true(all.count < ROW_COUNT);
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_order_is_that_of_whole_rows),
        cmocka_unit_test(rows_with_one_key_become_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
