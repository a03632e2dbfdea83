// Calls functions whose `last` argument is 42 wherever the calling convention puts it. Without
// optimisation, debug information does not say where that is.
#include "../workload.h"

typedef struct {
    long low, high;
} Pair;

typedef struct {
    float x, y, z;
} Point;

typedef struct {
    long words[5];
} Large;

static long after_floats(Point point, double scale, long last) {
    return (long)(point.x * scale) + last;
}

static Large after_large(Large large, long last) {
    large.words[0] = last;
    return large;
}

static long after_wide(int narrow, __int128 wide, long last) {
    return narrow + (long)wide + last;
}

static long after_no_room(Pair a, Pair b, Pair c, long d, Pair e, long last) {
    return a.low + b.low + c.low + d + e.low + last;
}

int main(void) {
    Pair pair = {1, 2};
    after_floats((Point){1, 2, 3}, 4, 42);
    after_large((Large){{1, 2, 3, 4, 5}}, 42);
    after_wide(1, 2, 42);
    after_no_room(pair, pair, pair, 3, pair, 42);
    return 0;
}
