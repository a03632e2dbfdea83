// /tmp/perf-PID.map, in which a JIT compiler lists the code that it has made.
#pragma once

#include "runtime/stacks/symbols/images.h"
#include "runtime/stacks/symbols/name_index.h"

typedef struct PerfMap PerfMap;

// Reads nothing yet.
PerfMap *perf_map_open(void);
void perf_map_close(PerfMap *map);
size_t perf_map_memory(const PerfMap *map);

// Reads the image's file, and again when it has grown. The file does not say when each line held,
// so an address that it gives two names has none. The result lasts until the next call.
const NamedRange *perf_map_find(PerfMap *map, const Image *image, uint64_t address);
