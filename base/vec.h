// Growable arrays that live in an arena. A zeroed one is empty.
#pragma once

#include <stdlib.h>

#include "base/arena.h"

#define VEC(T)                                                                                     \
    struct {                                                                                       \
        T *items;                                                                                  \
        size_t count, capacity;                                                                    \
    }

// Returns `items`, or a larger copy when there is no room for one more.
void *vec_make_room(Arena *arena, void *items, size_t count, size_t *capacity, size_t item_size);

// The item is evaluated first, so it may itself push to the same vector.
#define vec_push(arena, vec, ...)                                                                  \
    do {                                                                                           \
        __typeof__(*(vec)->items) pushed_ = (__VA_ARGS__);                                         \
        (vec)->items = (__typeof__((vec)->items))vec_make_room(                                    \
            arena, (void *)(vec)->items, (vec)->count, &(vec)->capacity, sizeof(pushed_));         \
        (vec)->items[(vec)->count++] = pushed_;                                                    \
    } while (0)

// `item` points at each element in turn. The vector must not grow meanwhile.
#define vec_each(item, vec)                                                                        \
    for (__typeof__(*(vec)->items) *item = (vec)->items;                                           \
         (item) && (item) < (vec)->items + (vec)->count; (item)++)

// The first element for which the condition holds, or null. `item` points at each in turn.
#define vec_find(item, vec, ...)                                                                   \
    ({                                                                                             \
        __typeof__(*(vec)->items) *item = (vec)->items;                                            \
        size_t left_##item = (vec)->count;                                                         \
        while (left_##item && !(__VA_ARGS__))                                                      \
            left_##item--, item++;                                                                 \
        left_##item ? item : NULL;                                                                 \
    })
#define vec_any(item, vec, ...) (vec_find(item, vec, __VA_ARGS__) != NULL)
#define vec_has(vec, value) vec_any(each_, vec, *each_ == (value))

// Removes the elements for which the condition does not hold, and keeps the order of the rest.
#define vec_keep(item, vec, ...)                                                                   \
    do {                                                                                           \
        size_t kept_ = 0;                                                                          \
        vec_each (item, vec)                                                                       \
            if (__VA_ARGS__)                                                                       \
                (vec)->items[kept_++] = *item;                                                     \
        (vec)->count = kept_;                                                                      \
    } while (0)

#define vec_sort(vec, compare)                                                                     \
    ((vec)->count ? qsort((void *)(vec)->items, (vec)->count, sizeof *(vec)->items, compare)       \
                  : (void)0)

// Binary search, where the condition holds up to some element and no further: how many that is.
#define vec_bisect(item, vec, ...)                                                                 \
    ({                                                                                             \
        size_t low_ = 0;                                                                           \
        for (size_t high_ = (vec)->count; low_ < high_;) {                                         \
            size_t middle_ = low_ + (high_ - low_) / 2;                                            \
            const __typeof__(*(vec)->items) *item = &(vec)->items[middle_];                        \
            (__VA_ARGS__) ? (low_ = middle_ + 1) : (high_ = middle_);                              \
        }                                                                                          \
        low_;                                                                                      \
    })

// For a vector that is compacted whenever it fills: if that freed little, the next push doubles it.
#define vec_grow_if_crowded(vec)                                                                   \
    ((vec)->capacity = 4 * (vec)->count > 3 * (vec)->capacity ? (vec)->count : (vec)->capacity)

// A vector that has grown leaves its smaller copies behind. One that is built in a scratch arena,
// and then moved, does not.
#define vec_move_to(arena, vec)                                                                    \
    ((vec)->items = arena_copy(arena, (vec)->items, (vec)->count * sizeof *(vec)->items),          \
     (vec)->capacity = (vec)->count)

#define vec_last(vec) ((vec)->items[(vec)->count - 1])

typedef VEC(const char *) Strings;
typedef VEC(int) Indexes;
