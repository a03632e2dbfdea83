// Text as editors save it.
#pragma once

#include "base/diagnostic.h"

// Far above any script, and low enough that naming a device or a core file fails quickly.
enum { LARGEST_SCRIPT = 16 << 20 };

// Takes over the bytes, which are UTF-8, or UTF-16 with its byte-order mark. False after an error.
bool source_file_from(const char *name, Text *bytes, SourceFile *file, Diagnostics *diagnostics);
