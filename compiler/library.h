// The files of stdlib/, embedded by the build.
#pragma once

#include "base/diagnostic.h"

extern const SourceFile library_files[];
extern const size_t library_file_count;
