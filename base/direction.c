#include "base/direction.h"

#include "base/text.h"

static const char *const names[] = {
    [DIRECTION_HIGHER] = "higher",   [DIRECTION_LOWER] = "lower",   [DIRECTION_SLOWER] = "slower",
    [DIRECTION_NEITHER] = "neither", [DIRECTION_LONGER] = "longer", [DIRECTION_UNKNOWN] = "unknown",
};

const char *direction_name(Direction direction) {
    return names[direction];
}

Direction direction_find(const char *name) {
    for (Direction direction = DIRECTION_HIGHER; direction <= DIRECTION_UNKNOWN; direction++)
        if (equal(names[direction], name))
            return direction;
    return DIRECTION_UNSTATED;
}
