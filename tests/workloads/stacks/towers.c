// Shows values to the tracer from call stacks that are known in advance.
//   towers counts N     main > left > leaf 3N times, main > right > leaf N times, and main > left >
//                       right > leaf 2N times, with values of 1, 10 and 100
//   towers names N      N times from a function that a test can rename
//   towers deep N       the same as counts, and once from 100 calls deep
//   towers forks N      once from each of N distinct stacks
#include <string.h>

#include "../workload.h"

#pragma GCC optimize("no-omit-frame-pointer", "no-optimize-sibling-calls", "no-ipa-icf")
#define FRAME __attribute__((noipa))

// The uprobe goes here, where the frames of leaf() and its callers are all in place.
FRAME void mark(long value) {
    show_value(value, 0);
}

FRAME void leaf(long value) {
    mark(value);
}

FRAME void right(long value) {
    leaf(value);
}

FRAME void left(long value) {
    (value == 1 ? leaf : right)(value);
}

FRAME void branch_zero(long path, int depth);
FRAME void branch_one(long path, int depth);

// A macro, since an inlined function would be a frame.
#define branch(path, depth)                                                                        \
    ((depth) ? ((path) & 1 ? branch_one : branch_zero)((path) >> 1, (depth) - 1) : leaf(1))

void branch_zero(long path, int depth) {
    branch(path, depth);
}

void branch_one(long path, int depth) {
    branch(path, depth);
}

// The tests rename this one in a copy of the program.
FRAME void a_function_with_room_for_any_name_that_a_test_may_want(void) {
    leaf(1);
}

int main(int argc, char **argv) {
    need_arguments(argc, 2, "towers counts|deep|names|forks N");
    long count = number(argv[2]);
    for (long i = 0; i < count; i++) {
        if (strcmp(argv[1], "forks") == 0) {
            branch(i, 64 - __builtin_clzl((unsigned long)count));
        } else if (strcmp(argv[1], "names") == 0) {
            a_function_with_room_for_any_name_that_a_test_may_want();
        } else {
            for (int j = 0; j < 5; j++)
                left(j < 3 ? 1 : 100);
            right(10);
        }
    }
    if (strcmp(argv[1], "deep") == 0)
        branch(0, 100);
    return 0;
}
