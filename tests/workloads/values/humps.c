// Shows the tracer made-up latencies, in nanoseconds: one hump near 100us, another near 4ms, and
// now and then a burst near 100ms. Hump 0, 1 or 2 is the group. Reports what it showed, and when.
#include "../workload.h"

enum { MICROSECOND = 1000, FAST_PER_ROUND = 24, SLOW_PER_ROUND = 8, SPIKES_PER_BURST = 40 };

// Within a factor of two of `middle`, and most often close to it.
static long around(long middle) {
    long percent = 50;
    for (int i = 0; i < 3; i++)
        percent += random() % 40;
    return middle * percent / 100;
}

static void show_many(long count, long middle, long group) {
    for (long i = 0; i < count; i++)
        show_value(around(middle), group);
}

static double wall_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    need_arguments(argc, 2, "humps BURSTS ROUNDS_PER_BURST");
    long bursts = number(argv[1]), rounds = number(argv[2]);
    for (long burst = 0; burst < bursts; burst++) {
        for (long round = 0; round < rounds; round++) {
            show_many(FAST_PER_ROUND, 100L * MICROSECOND, 0);
            show_many(SLOW_PER_ROUND, 4L * MILLISECOND, 1);
            usleep(2000);
        }
        double start = wall_seconds();
        show_many(SPIKES_PER_BURST, 100L * MILLISECOND, 2);
        report("{\"fast\": %ld, \"slow\": %ld, \"spikes\": %d, \"start\": %.6f, \"end\": %.6f}",
               rounds * FAST_PER_ROUND, rounds * SLOW_PER_ROUND, SPIKES_PER_BURST, start,
               wall_seconds());
    }
    return 0;
}
