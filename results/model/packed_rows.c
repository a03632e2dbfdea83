// A row cannot be unpacked for each comparison. So its value and its key are spelt as bytes that
// compare as they do, and the rows are sorted by the first few of those. Only rows that tie are
// unpacked again, for the next few.
#include "results/model/packed_rows.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { RANKED_BYTES = 16 };
// Fewer than this are not worth counting into 256 groups.
enum { FEW_ROWS = 48 };

typedef struct {
    uint8_t bytes[RANKED_BYTES];
    void *item;
} RankedItem;

typedef struct {
    size_t first, count;
    size_t depth; // the bytes that they are known to share
} TiedRange;

static void spell_number(Text *text, uint64_t number, size_t size) {
    char bytes[sizeof number];
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)(number >> 8 * (size - 1 - i));
    text_append(text, bytes, size);
}

// Its sign and length, and then only the bytes that it needs.
static void spell_integer(Text *text, Wide integer) {
    uint64_t magnitude = (uint64_t)(integer < 0 ? ~integer : integer);
    int size = magnitude ? (71 - __builtin_clzll(magnitude)) / 8 : 0;
    text_add_char(text, (char)(integer < 0 ? 8 - size : 9 + size));
    spell_number(text, (uint64_t)integer, (size_t)size);
}

static void spell_key(Text *text, const Value *key) {
    text_add_char(text, (char)key->kind);
    if (value_is_list(key)) {
        // Lists in the same place have the same length.
        for (size_t i = 0; i < key->list.count; i++)
            spell_key(text, &key->list.items[i]);
    } else if (key->kind == VALUE_STRING || key->kind == VALUE_BUFFER) {
        // Two zeros end it, so a zero of its own is followed by a one.
        const char *at = key->string.bytes, *end = at + key->string.length;
        for (const char *zero; at < end && (zero = memchr(at, 0, (size_t)(end - at)));
             at = zero + 1) {
            text_append(text, at, (size_t)(zero + 1 - at));
            text_add_char(text, 1);
        }
        text_append(text, at, (size_t)(end - at));
        spell_number(text, 0, 2);
    } else if (key->kind != VALUE_NULL) {
        spell_integer(text, key->integer);
    }
}

static void spell_double(Text *text, double number) {
    uint64_t bits = 0;
    number += 0.0; // which makes a negative zero positive
    memcpy(&bits, &number, sizeof bits);
    spell_number(text, number < 0 ? ~bits : bits | 1ULL << 63, sizeof bits);
}

// A number is the nearest double, and then what that left out, which is usually nothing.
static void spell_value(Text *text, const Value *value) {
    if (!value_is_number(value) && !value_is_summary(value)) {
        spell_number(text, value->kind < VALUE_INTEGER ? 0 : UINT64_MAX, sizeof(double));
        spell_key(text, value);
        return;
    }
    Value number = value_is_summary(value) ? integer_value(value->histogram.tally->count) : *value;
    double near = number.kind == VALUE_REAL ? (double)number.real : (double)number.integer;
    double rest = number.kind == VALUE_REAL ? (double)(number.real - near)
                  : fabs(near) < 0x1p127    ? (double)(number.integer - (Wide)near)
                                            : 0;
    spell_double(text, near);
    text_add_char(text, (char)(1 + COMPARE(rest, 0)));
    if (rest != 0)
        spell_double(text, rest);
}

static void spell_row(Text *text, const Row *row, RowOrder order) {
    text->length = 0;
    if (order != BY_KEY_ALONE)
        spell_value(text, row->values);
    for (size_t i = 0; order == LARGEST_FIRST && i < text->length; i++)
        text->bytes[i] = (char)~text->bytes[i];
    for (size_t i = 0; i < row->key.list.count; i++)
        spell_key(text, &row->key.list.items[i]);
}

// False if the range's rows have no bytes left. No row's bytes are the start of another's.
static bool rank(const PackedRows *rows, RowOrder order, RankedItem *all, TiedRange range) {
    Arena scratch = {0};
    Text text = {0};
    bool has_more = false;
    for (size_t i = 0; i < range.count; i++) {
        if (i % ROWS_PER_SCRATCH == 0)
            arena_free(&scratch);
        RankedItem *ranked = &all[range.first + i];
        Row row = rows->unpack(rows->context, &scratch, ranked->item);
        spell_row(&text, &row, order);
        size_t left = text.length > range.depth ? text.length - range.depth : 0;
        memset(ranked->bytes, 0, RANKED_BYTES);
        if (left)
            memcpy(ranked->bytes, text.bytes + range.depth,
                   left < RANKED_BYTES ? left : RANKED_BYTES);
        has_more |= left > 0;
    }
    text_free(&text);
    arena_free(&scratch);
    return has_more;
}

static int compare_ranked(const void *left, const void *right) {
    return memcmp(left, right, RANKED_BYTES);
}

static size_t shared_length(const RankedItem *items, size_t count) {
    uint8_t differences[RANKED_BYTES] = {0};
    for (size_t i = 1; i < count; i++)
        for (size_t at = 0; at < RANKED_BYTES; at++)
            differences[at] |= items[i].bytes[at] ^ items[0].bytes[at];
    size_t length = 0;
    while (length < RANKED_BYTES && !differences[length])
        length++;
    return length;
}

// A radix sort, in place.
static void sort_ranked(RankedItem *items, size_t count) {
    if (count < FEW_ROWS) {
        qsort(items, count, sizeof *items, compare_ranked);
        return;
    }
    size_t at = shared_length(items, count);
    if (at == RANKED_BYTES)
        return;
    size_t ends[UINT8_MAX + 1] = {0}, next[UINT8_MAX + 1];
    for (size_t i = 0; i < count; i++)
        ends[items[i].bytes[at]]++;
    for (size_t byte = 0, start = 0; byte <= UINT8_MAX; start = ends[byte++]) {
        next[byte] = start;
        ends[byte] += start;
    }
    for (size_t byte = 0; byte <= UINT8_MAX; byte++) {
        while (next[byte] < ends[byte]) {
            RankedItem moved = items[next[byte]];
            size_t place = next[moved.bytes[at]]++;
            if (moved.bytes[at] != byte) {
                items[next[byte]] = items[place];
                items[place] = moved;
            }
        }
    }
    for (size_t byte = 0, start = 0; byte <= UINT8_MAX; start = ends[byte++])
        if (ends[byte] > start + 1)
            sort_ranked(items + start, ends[byte] - start);
}

typedef VEC(TiedRange) TiedRanges;

// Returns the ranges of rows that are the same to their last byte.
static TiedRanges sort_and_find_ties(Arena *arena, PackedRows *rows, RowOrder order) {
    TiedRanges pending = {0}, same = {0};
    if (rows->count < 2)
        return same;
    RankedItem *all = must_realloc(NULL, rows->count * sizeof *all);
    for (size_t i = 0; i < rows->count; i++)
        all[i].item = rows->items[i];
    vec_push(arena, &pending, (TiedRange){.count = rows->count});
    while (pending.count) {
        TiedRange range = pending.items[--pending.count];
        if (!rank(rows, order, all, range)) {
            vec_push(arena, &same, range);
            continue;
        }
        sort_ranked(all + range.first, range.count);
        for (size_t first = range.first, end = first; first < range.first + range.count;
             first = end) {
            while (end < range.first + range.count && !compare_ranked(&all[first], &all[end]))
                end++;
            if (end - first > 1)
                vec_push(arena, &pending,
                         (TiedRange){first, end - first, range.depth + RANKED_BYTES});
        }
    }
    for (size_t i = 0; i < rows->count; i++)
        rows->items[i] = all[i].item;
    free(all);
    return same;
}

void packed_rows_sort(PackedRows *rows, RowOrder order) {
    Arena arena = {0};
    sort_and_find_ties(&arena, rows, order);
    arena_free(&arena);
}

void packed_rows_merge_alike(PackedRows *rows,
                             void (*merge)(const void *context, void *into, const void *from)) {
    Arena arena = {0};
    TiedRanges same = sort_and_find_ties(&arena, rows, BY_KEY_ALONE);
    vec_each (range, &same) {
        for (size_t i = range->first + 1; i < range->first + range->count; i++) {
            merge(rows->context, rows->items[range->first], rows->items[i]);
            rows->items[i] = NULL;
        }
    }
    vec_keep(item, rows, *item);
    arena_free(&arena);
}
