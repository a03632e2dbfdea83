// Memory with one owner: everything taken from an arena is freed with it.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

typedef struct ArenaChunk ArenaChunk;
typedef struct ArenaCleanup ArenaCleanup;

// A zeroed Arena is empty and ready.
typedef struct {
    ArenaChunk *chunks;
    ArenaCleanup *cleanups;
} Arena;

// Zeroed and aligned for any type. Never null: the process ends when memory runs out.
__attribute__((returns_nonnull)) void *arena_alloc(Arena *arena, size_t size);
void *arena_copy(Arena *arena, const void *bytes, size_t size);
#define arena_dup(arena, object) arena_copy(arena, object, sizeof *(object))
char *arena_strndup(Arena *arena, const char *text, size_t length);
char *arena_strdup(Arena *arena, const char *text);
char *arena_printf(Arena *arena, const char *format, ...) PRINTF_LIKE(2);
char *arena_vprintf(Arena *arena, const char *format, va_list arguments);
// Has arena_free() call `close` first: for what the arena's contents point into.
void arena_on_free(Arena *arena, void (*close)(void *), void *resource);
// The bytes taken from it so far.
size_t arena_size(const Arena *arena);
// Leaves the arena empty and ready again.
void arena_free(Arena *arena);

#define arena_new(arena, T) ((T *)arena_alloc(arena, sizeof(T)))
// A new T with these initializers.
#define arena_make(arena, T, ...) ((T *)arena_copy(arena, &(T){__VA_ARGS__}, sizeof(T)))
#define arena_array(arena, T, count) ((T *)arena_alloc(arena, sizeof(T) * (count)))

// realloc that ends the process with a message when memory runs out.
__attribute__((returns_nonnull)) void *must_realloc(void *memory, size_t size);
_Noreturn void exit_out_of_memory(void);

static inline uint64_t round_up(uint64_t value, uint64_t multiple) {
    return (value + multiple - 1) / multiple * multiple;
}
