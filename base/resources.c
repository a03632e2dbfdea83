#include "base/resources.h"

#include "base/text.h"

static const struct {
    const char *name;
    Unit saturation;
} resources[RESOURCE_COUNT] = {
    [RESOURCE_CPU] = {"cpu", {0}},
    [RESOURCE_MEMORY] = {"memory", {.is_share = true}},
    [RESOURCE_DISK] = {"disk", {0}},
    [RESOURCE_NET] = {"net", {.seconds = -1}},
    [RESOURCE_TCP] = {"tcp", {.seconds = -1}},
    [RESOURCE_FS] = {"fs", {0}},
    [RESOURCE_LIMITS] = {"limits", {0}},
    [RESOURCE_CGROUPS] = {"cgroups", {.is_share = true}},
};

const char *resource_name(Resource resource) {
    return resources[resource].name;
}

Unit resource_saturation_unit(Resource resource) {
    return resources[resource].saturation;
}

Resource resource_find(const char *name) {
    Resource found = 0;
    while (found < RESOURCE_COUNT && !equal(resources[found].name, name))
        found++;
    return found;
}
