// Calls lseek as fast as it can from one thread on each CPU, and reports how many calls it made.
// Each call's value is 1 to 8, in turn, and its group is its thread's index.
#include "../workload.h"

enum { VALUES = 8 };

typedef struct {
    pthread_t thread;
    int index, cpu;
    long deadline, calls, sum;
} Flooder;

static void *flood(void *argument) {
    Flooder *flooder = argument;
    pin_to_cpu(flooder->cpu);
    do {
        for (long value = 1; value <= VALUES; value++) {
            show_value(value, flooder->index);
            flooder->calls++;
            flooder->sum += value;
        }
    } while (now_ns() < flooder->deadline);
    return NULL;
}

int main(int argc, char **argv) {
    need_arguments(argc, 1, "flood MILLISECONDS");
    static int cpus[CPU_SETSIZE];
    static Flooder flooders[MAX_THREADS];
    int count = allowed_cpus(cpus);
    long deadline = now_ns() + number(argv[1]) * MILLISECOND, calls = 0, sum = 0;
    for (int i = 0; i < count; i++) {
        flooders[i] = (Flooder){.index = i, .cpu = cpus[i], .deadline = deadline};
        flooders[i].thread = start_thread(flood, &flooders[i]);
    }
    for (int i = 0; i < count; i++) {
        pthread_join(flooders[i].thread, NULL);
        calls += flooders[i].calls;
        sum += flooders[i].sum;
    }
    report("{\"threads\": %d, \"calls\": %ld, \"sum\": %ld}", count, calls, sum);
    return 0;
}
