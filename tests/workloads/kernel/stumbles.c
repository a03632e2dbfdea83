// Makes the kernel fault on one bad address, reports how many faults perf counted, and waits.
#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include "../workload.h"

int main(int argc, char **argv) {
    need_arguments(argc, 3, "stumbles ID_OF_PAGE_FAULT_KERNEL ADDRESS COUNT");
    long address = number(argv[2]), count = number(argv[3]);
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_TRACEPOINT, .size = sizeof attributes, .config = number(argv[1])};
    int counter = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);
    if (counter < 0)
        err(1, "cannot count faults");
    // While a probe is preempted, other processes' faults are skipped too.
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1});
    long before = 0, after = 0;
    ssize_t got = read(counter, &before, sizeof before);
    for (long i = 0; i < count; i++)
        ioctl(counter, FIONBIO, address);
    if (got + read(counter, &after, sizeof after) != sizeof before + sizeof after)
        err(1, "cannot read the counter");
    report("{\"faults\": %ld}", after - before);
    pause();
}
