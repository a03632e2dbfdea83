// Reaches f through main, outer and middle, all of which keep frame pointers, and ends at once.
#include "../workload.h"

// Asking for the frame's address makes the compiler keep one, and rules out a tail call.
#define KEEP_FRAME() __asm__ volatile("" : : "r"(__builtin_frame_address(0)) : "memory")

__attribute__((noinline)) void f(void) {
    show_value(1, 0);
    KEEP_FRAME();
}

__attribute__((noinline)) void middle(void) {
    f();
    KEEP_FRAME();
}

__attribute__((noinline)) void outer(void) {
    middle();
    KEEP_FRAME();
}

int main(void) {
    outer();
    KEEP_FRAME();
    return 0;
}
