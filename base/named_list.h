// Items in the order in which they came, which can also be found by name. A zeroed list is empty.
#pragma once

#include "base/table.h"
#include "base/vec.h"

// A VEC of pointers to T, which has a `name`.
#define NAMED_LIST(T)                                                                              \
    struct {                                                                                       \
        T **items;                                                                                 \
        size_t count, capacity;                                                                    \
        Table by_name;                                                                             \
    }

// The item of that name. A new one is zeroed, but for a copy of the name.
#define named_list_item(arena, list, wanted)                                                       \
    ({                                                                                             \
        const char *name_ = (wanted);                                                              \
        __typeof__(*(list)->items) item_ = table_get(&(list)->by_name, name_);                     \
        if (!item_) {                                                                              \
            item_ = arena_alloc(arena, sizeof *item_);                                             \
            item_->name = arena_strdup(arena, name_);                                              \
            table_set(arena, &(list)->by_name, item_->name, item_);                                \
            vec_push(arena, list, item_);                                                          \
        }                                                                                          \
        item_;                                                                                     \
    })
