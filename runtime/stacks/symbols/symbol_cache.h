// Symbol tables and perf maps, read when first asked for and dropped when memory requires.
#pragma once

#include "runtime/stacks/symbols/elf_symbols.h"
#include "runtime/stacks/symbols/perf_map.h"

typedef struct SymbolCache SymbolCache;

SymbolCache *symbol_cache_open(void);
void symbol_cache_close(SymbolCache *cache);
// As symbols_economize().
void symbol_cache_economize(SymbolCache *cache);
Sources *symbol_cache_sources(SymbolCache *cache);
// As symbols_follow_downloads().
bool symbol_cache_follow_downloads(SymbolCache *cache, bool may_wait);

// Both results last until the next call. Null for a file that cannot be read as ELF.
ElfSymbols *symbol_cache_file(SymbolCache *cache, MappedFile *file);
PerfMap *symbol_cache_perf_map(SymbolCache *cache, const Image *image);
