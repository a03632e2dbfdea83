// Shows each value to the tracer through lseek, in order, moving from CPU to CPU so that per-CPU
// results have to be merged.
#include <string.h>

#include "../workload.h"

int main(int argc, char **argv) {
    static int cpus[CPU_SETSIZE];
    int cpu_count = allowed_cpus(cpus);
    // A move is slow, so a long list makes only a few.
    int values_per_move = argc / 16 + 1;
    for (int i = 1; i < argc; i++) {
        if ((i - 1) % values_per_move == 0)
            pin_to_cpu(cpus[(i - 1) / values_per_move % cpu_count]);
        // An argument is VALUE or GROUP:VALUE.
        char *colon = strchr(argv[i], ':');
        if (colon)
            *colon = '\0';
        show_value(number(colon ? colon + 1 : argv[i]), colon ? number(argv[i]) : 0);
    }
    return 0;
}
