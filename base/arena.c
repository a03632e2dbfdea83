#include "base/arena.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// To AddressSanitizer a chunk is one object, unless it is told of the gaps between its pieces.
#ifdef USEQ_SANITIZE
#include <sanitizer/asan_interface.h>
enum { GUARD_SIZE = 8 };
#else
#define ASAN_POISON_MEMORY_REGION(memory, size)
#define ASAN_UNPOISON_MEMORY_REGION(memory, size)
enum { GUARD_SIZE = 0 };
#endif

enum { FIRST_CHUNK_SIZE = 4096, LARGEST_CHUNK_SIZE = 1 << 20 };

struct ArenaChunk {
    ArenaChunk *next;
    size_t used, capacity;
    alignas(max_align_t) unsigned char bytes[];
};

void exit_out_of_memory(void) {
    fputs("error: out of memory\n", stderr);
    _Exit(1);
}

void *must_realloc(void *memory, size_t size) {
    void *resized = realloc(memory, size ? size : 1);
    if (!resized)
        exit_out_of_memory();
    return resized;
}

static ArenaChunk *add_chunk(Arena *arena, size_t needed) {
    size_t capacity = arena->chunks ? arena->chunks->capacity * 2 : FIRST_CHUNK_SIZE;
    if (capacity > LARGEST_CHUNK_SIZE)
        capacity = LARGEST_CHUNK_SIZE;
    if (capacity < needed)
        capacity = needed;
    ArenaChunk *chunk = must_realloc(NULL, sizeof(ArenaChunk) + capacity);
    *chunk = (ArenaChunk){.next = arena->chunks, .capacity = capacity};
    arena->chunks = chunk;
    ASAN_POISON_MEMORY_REGION(chunk->bytes, capacity);
    return chunk;
}

void *arena_alloc(Arena *arena, size_t size) {
    size_t taken = round_up(size + GUARD_SIZE, alignof(max_align_t));
    ArenaChunk *chunk = arena->chunks;
    if (!chunk || chunk->capacity - chunk->used < taken)
        chunk = add_chunk(arena, taken);
    void *memory = chunk->bytes + chunk->used;
    chunk->used += taken;
    ASAN_UNPOISON_MEMORY_REGION(memory, size);
    return memset(memory, 0, size);
}

void *arena_copy(Arena *arena, const void *bytes, size_t size) {
    void *copy = arena_alloc(arena, size);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_strndup(Arena *arena, const char *text, size_t length) {
    char *copy = arena_alloc(arena, length + 1);
    return length ? memcpy(copy, text, length) : copy;
}

char *arena_strdup(Arena *arena, const char *text) {
    return arena_strndup(arena, text, strlen(text));
}

char *arena_vprintf(Arena *arena, const char *format, va_list arguments) {
    va_list measuring;
    va_copy(measuring, arguments);
    size_t size = (size_t)vsnprintf(NULL, 0, format, measuring) + 1;
    va_end(measuring);
    char *text = arena_alloc(arena, size);
    vsnprintf(text, size, format, arguments);
    return text;
}

char *arena_printf(Arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = arena_vprintf(arena, format, arguments);
    va_end(arguments);
    return text;
}

struct ArenaCleanup {
    ArenaCleanup *next;
    void (*close)(void *);
    void *resource;
};

void arena_on_free(Arena *arena, void (*close)(void *), void *resource) {
    arena->cleanups = arena_make(arena, ArenaCleanup, arena->cleanups, close, resource);
}

size_t arena_size(const Arena *arena) {
    size_t size = 0;
    for (const ArenaChunk *chunk = arena->chunks; chunk; chunk = chunk->next)
        size += chunk->used;
    return size;
}

void arena_free(Arena *arena) {
    for (; arena->cleanups; arena->cleanups = arena->cleanups->next)
        arena->cleanups->close(arena->cleanups->resource);
    while (arena->chunks) {
        ArenaChunk *next = arena->chunks->next;
        free(arena->chunks);
        arena->chunks = next;
    }
}
