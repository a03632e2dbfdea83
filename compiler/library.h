// The files of stdlib/, embedded by the build.
#pragma once

#include "base/buckets.h"
#include "base/diagnostic.h"

extern const SourceFile library_files[];
extern const size_t library_file_count;

// The integer constants of the user-space API headers, as the build found them. Sorted by name.
typedef struct {
    const char *name;
    Wide value;
} HeaderConstant;

extern const HeaderConstant header_constants[];
extern const size_t header_constant_count;
