// Reaches lseek through functions that are always inlined: once from `main`, three times from one
// line of `ring_up`, and twice from another. Each call is the last code of its line.
#include "workload.h"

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

int main(void) {
    tax();         // first in main
    ring_up(3, 2); // second in main
    return 0;
}
