// `useq merge`: the runs of many hosts as one.
#pragma once

#include "runtime/output/publisher.h"

// False after an error.
bool saved_merge(const Strings *paths, bool is_by_host, const OutputOptions *options,
                 Diagnostics *diagnostics);
