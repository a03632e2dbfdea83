#include <pthread.h>
#include <unistd.h>

#include "_cgo_export.h"

// These move Go's own thread-local variable from its usual place.
__thread long c_calls[5] = {1};

// Its frame rests on the frame pointer, which Go's frames must hand back.
__attribute__((noinline)) void c_inner(long number, int depth) {
    volatile char room[depth + 1];
    room[depth] = 0;
    lseek(987, number, 0);
    if (depth)
        calledBack(depth - 1);
    c_calls[0] += room[depth];
}

void c_outer(long number, int depth) {
    c_inner(number, depth);
    c_calls[1]++;
}

void *c_start(void *nothing) {
    calledBack(0);
    return nothing;
}

void c_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, c_start, NULL);
    pthread_join(thread, NULL);
}

void c_block(void) {
    pause();
    c_calls[2]++;
}

__attribute__((noinline)) int c_twice(int value) {
    return 2 * value;
}
