#include "runtime/stacks/symbols/symbol_cache.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ENTRIES = 512, MAX_MEMORY = 256 << 20, SMALL_MEMORY = 10 << 20 };

typedef struct {
    uint64_t id; // of a file, or of an image
    bool is_image;
    ElfSymbols *file;
    PerfMap *perf_map;
} CacheItem;

struct SymbolCache {
    CacheItem entries[MAX_ENTRIES]; // the last used first, so that a search is short
    size_t count;
    bool saves_memory;
    Downloads *downloads;
    Sources *sources;
};

SymbolCache *symbol_cache_open(void) {
    SymbolCache *cache = memset(must_realloc(NULL, sizeof *cache), 0, sizeof *cache);
    cache->downloads = downloads_open();
    cache->sources = sources_open(cache->downloads);
    return cache;
}

void symbol_cache_economize(SymbolCache *cache) {
    cache->saves_memory = true;
    sources_turn_off(cache->sources);
}

Sources *symbol_cache_sources(SymbolCache *cache) {
    return cache->sources;
}

static size_t memory_of(const CacheItem *entry) {
    if (entry->perf_map)
        return perf_map_memory(entry->perf_map);
    return entry->file ? elf_symbols_memory(entry->file) : 0;
}

static void drop_last(SymbolCache *cache) {
    CacheItem *entry = &cache->entries[--cache->count];
    elf_symbols_free(entry->file);
    perf_map_close(entry->perf_map);
}

void symbol_cache_close(SymbolCache *cache) {
    while (cache->count)
        drop_last(cache);
    sources_close(cache->sources);
    downloads_close(cache->downloads);
    free(cache);
}

bool symbol_cache_follow_downloads(SymbolCache *cache, bool may_wait) {
    if (!downloads_update(cache->downloads, may_wait))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < cache->count; i++) {
        CacheItem entry = cache->entries[i];
        if (entry.file && elf_symbols_await_download(entry.file))
            elf_symbols_free(entry.file);
        else
            cache->entries[kept++] = entry;
    }
    cache->count = kept;
    return true;
}

static void make_room(SymbolCache *cache) {
    size_t memory = 0;
    for (size_t i = 0; i < cache->count; i++)
        memory += memory_of(&cache->entries[i]);
    // A stack passes through a few files, and would have them read over and over if they were huge.
    enum { MIN_ENTRIES = 8 };
    while (cache->count == MAX_ENTRIES ||
           (memory > (cache->saves_memory ? SMALL_MEMORY : MAX_MEMORY) &&
            cache->count > MIN_ENTRIES)) {
        memory -= memory_of(&cache->entries[cache->count - 1]);
        drop_last(cache);
    }
}

// Brings the entry to the front, and says whether it was there before.
static bool bring_forward(SymbolCache *cache, uint64_t id, bool is_image) {
    size_t at = 0;
    while (at < cache->count &&
           (cache->entries[at].id != id || cache->entries[at].is_image != is_image))
        at++;
    bool is_known = at < cache->count;
    if (!is_known) {
        make_room(cache);
        at = cache->count++;
        cache->entries[at] = (CacheItem){.id = id, .is_image = is_image};
    }
    CacheItem entry = cache->entries[at];
    memmove(cache->entries + 1, cache->entries, at * sizeof entry);
    cache->entries[0] = entry;
    return is_known;
}

ElfSymbols *symbol_cache_file(SymbolCache *cache, MappedFile *file) {
    if (!bring_forward(cache, mapped_file_id(file), false))
        cache->entries[0].file =
            elf_symbols_read(file, cache->downloads, cache->sources, cache->saves_memory);
    return cache->entries[0].file;
}

PerfMap *symbol_cache_perf_map(SymbolCache *cache, const Image *image) {
    if (!bring_forward(cache, image->id, true))
        cache->entries[0].perf_map = perf_map_open();
    return cache->entries[0].perf_map;
}
