// Growable arrays that live in an arena. A zeroed one is empty.
#pragma once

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

// For a vector that is compacted whenever it fills: if that freed little, the next push doubles it.
#define vec_grow_if_crowded(vec)                                                                   \
    ((vec)->capacity = 4 * (vec)->count > 3 * (vec)->capacity ? (vec)->count : (vec)->capacity)

#define vec_last(vec) ((vec)->items[(vec)->count - 1])

typedef VEC(const char *) Strings;
