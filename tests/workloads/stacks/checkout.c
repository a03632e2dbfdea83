// Reaches lseek through functions that are always inlined: once from `main`, three times from one
// line of `ring_up`, and twice from another. Each call is the last code of its line. Given a
// number, it recurses that deep instead.
#include "../workload.h"

static volatile long ledger;

__attribute__((noipa)) static void mark(void) {
    show_value(ledger, 0);
    ledger++;
}

static inline __attribute__((always_inline)) void tax(void) {
    mark(); // in tax
    ledger++;
}

static inline __attribute__((always_inline)) void gross(void) {
    tax(); // in gross
    ledger++;
}

__attribute__((noipa)) static void ring_up(int first, int second) {
    while (first--)
        gross(); // first in ring_up
    while (second--)
        gross(); // second in ring_up
}

static void recurse(long depth);

static inline __attribute__((always_inline)) void descend(long depth) {
    depth ? recurse(depth - 1) : mark();
    ledger++;
}

__attribute__((noipa)) static void recurse(long depth) {
    descend(depth);
}

int main(int argc, char **argv) {
    if (argc > 1) {
        recurse(number(argv[1]));
        return 0;
    }
    tax();         // first in main
    ring_up(3, 2); // second in main
    return 0;
}
