// Fires USDT probes. Each form of p:n passes an int of -7: in a register, as a constant, in an
// array and in a global.
#include <sys/sdt.h>

#include "../workload.h"

int global_value = -7;

__attribute__((noinline)) void in_register(int value) {
    DTRACE_PROBE1(p, n, value);
}

__attribute__((noinline)) void as_constant(void) {
    DTRACE_PROBE1(p, n, -7);
}

__attribute__((noinline)) void in_array(const int *values, long index) {
    DTRACE_PROBE1(p, n, values[index]);
}

__attribute__((noinline)) void in_global(void) {
    DTRACE_PROBE1(p, n, global_value);
}

__attribute__((noinline)) void serve(long id, const char *path, uint8_t flags, int16_t status) {
    DTRACE_PROBE2(app, request__start, id, path);
    DTRACE_PROBE3(app, request__done, id, flags, status);
}

int main(void) {
    int values[] = {1, 2, -7, 4};
    char path[] = "/index";
    in_register(-7);
    as_constant();
    in_array(values, 2);
    in_global();
    for (long id = 1; id <= 3; id++)
        serve(id, path, 200, (int16_t)-id);
    return 0;
}
