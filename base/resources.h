// The resources of the USE method.
#pragma once

#include "base/unit.h"

typedef enum {
    RESOURCE_CPU,
    RESOURCE_MEMORY,
    RESOURCE_DISK,
    RESOURCE_NET,
    RESOURCE_TCP,
    RESOURCE_FS,
    RESOURCE_LIMITS,
    RESOURCE_CGROUPS,
    RESOURCE_COUNT,
} Resource;

// A bit for each Resource.
typedef unsigned ResourceSet;

enum { ALL_RESOURCES = (1 << RESOURCE_COUNT) - 1 };

const char *resource_name(Resource resource);
Unit resource_saturation_unit(Resource resource);
// RESOURCE_COUNT when there is none of that name.
Resource resource_find(const char *name);
