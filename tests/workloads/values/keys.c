// Shows the tracer many keys, each with made-up latencies spread evenly over the powers of two from
// 1us to 131ms. Then it prints "shown", and waits for its input to end.
#include "../workload.h"

enum { OCTAVES = 17, SHORTEST = 1000 };

int main(int argc, char **argv) {
    need_arguments(argc, 2, "keys COUNT VALUES_EACH");
    long count = number(argv[1]), values = number(argv[2]);
    for (long key = 0; key < count; key++) {
        for (long i = 0; i < values; i++)
            show_value((SHORTEST + (key * 7 + i * 389) % SHORTEST) << i % OCTAVES, key);
    }
    // dprintf() would seek too.
    puts("shown");
    fflush(stdout);
    while (read(STDIN_FILENO, &(char){0}, 1) > 0)
        continue;
    return 0;
}
