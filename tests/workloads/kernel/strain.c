// Strains one resource until it is killed, and prints "ready" once it has begun.
//   strain cpu THREADS           spins, with the threads dealt out over the CPUs
//   strain bursts MILLISECONDS   spins on two CPUs, for that long in each two seconds
//   strain asleep THREADS        sleeps uninterruptibly
//   strain disk THREADS DEVICE   reads past the cache
//   strain thrash MIB FILE       goes round that much of the file, mapped
//   strain udp MICROSECONDS      sends to the loopback's discard port, with that pause
//   strain listen COUNT          keeps connecting to a listener that never accepts
//   strain descriptors LIMIT     opens all that it may
#include <netinet/in.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "../workload.h"

enum { PAGE = 4096, SECOND = 1000 * MILLISECOND, DISCARD_PORT = 9 };

typedef struct {
    long amount, index;
    const char *path;
} Job;

static void take_a_cpu(const Job *job) {
    int cpus[CPU_SETSIZE];
    int count = allowed_cpus(cpus);
    pin_to_cpu(cpus[job->index % count]);
}

static void *spin(void *job) {
    take_a_cpu(job);
    for (volatile long turns = 0;; turns++)
        continue;
    return NULL;
}

static void *spin_in_bursts(void *argument) {
    const Job *job = argument;
    take_a_cpu(job);
    for (;;)
        if (now_ns() % (2L * SECOND) >= job->amount * MILLISECOND)
            usleep((useconds_t)((2L * SECOND - now_ns() % (2L * SECOND)) / 1000));
    return NULL;
}

static int wait_for_ever(void *unused) {
    (void)unused;
    return pause();
}

// The parent of a vfork cannot be interrupted until its child is done.
static void *sleep_deeply(void *unused) {
    (void)unused;
    _Alignas(16) char stack[4 * PAGE];
    if (clone(wait_for_ever, stack + sizeof stack, CLONE_VM | CLONE_VFORK, NULL) < 0)
        err(1, "clone");
    return NULL;
}

static void *read_directly(void *argument) {
    const Job *job = argument;
    _Alignas(PAGE) char block[PAGE];
    int fd = open(job->path, O_RDONLY | O_DIRECT);
    while (pread(fd, block, sizeof block, job->index * 16 * PAGE) == PAGE)
        continue;
    err(1, "%s", job->path);
}

static void *thrash(void *argument) {
    const Job *job = argument;
    long size = job->amount << 20;
    volatile char *bytes =
        mmap(NULL, (size_t)size, PROT_READ, MAP_SHARED, open(job->path, O_RDONLY), 0);
    if (bytes == MAP_FAILED)
        err(1, "%s", job->path);
    for (long at = 0;; at = (at + PAGE) % size)
        (void)bytes[at];
}

static struct sockaddr_in loopback(uint16_t port) {
    return (struct sockaddr_in){AF_INET, htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static void *send_datagrams(void *argument) {
    const Job *job = argument;
    static const char payload[1000];
    struct sockaddr_in address = loopback(DISCARD_PORT);
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    // With someone bound to the port, no ICMP comes back.
    if (bind(fd, (struct sockaddr *)&address, sizeof address) != 0)
        err(1, "bind");
    for (;; usleep((useconds_t)job->amount))
        sendto(fd, payload, sizeof payload, 0, (struct sockaddr *)&address, sizeof address);
    return NULL;
}

static void *overflow_listener(void *argument) {
    const Job *job = argument;
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, size) || listen(listener, (int)job->amount) ||
        getsockname(listener, (struct sockaddr *)&address, &size))
        err(1, "listen");
    for (;;) {
        int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
        if (connect(fd, (struct sockaddr *)&address, size) != 0 && errno != EINPROGRESS)
            err(1, "connect");
        usleep(20000);
        close(fd);
    }
}

static void *open_all(void *argument) {
    rlim_t limit = (rlim_t)((const Job *)argument)->amount;
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit, limit}) != 0)
        err(1, "setrlimit");
    while (dup(STDIN_FILENO) >= 0)
        continue;
    return NULL;
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void *(*body)(void *);
        long threads; // 0 for as many as are asked for
    } strains[] = {{"cpu", spin, 0},
                   {"bursts", spin_in_bursts, 2},
                   {"asleep", sleep_deeply, 0},
                   {"disk", read_directly, 0},
                   {"thrash", thrash, 1},
                   {"udp", send_datagrams, 1},
                   {"listen", overflow_listener, 1},
                   {"descriptors", open_all, 1}};
    static Job jobs[MAX_THREADS];
    need_arguments(argc, 2, "strain KIND AMOUNT [PATH]");
    long amount = number(argv[2]);
    for (size_t i = 0; i < sizeof strains / sizeof *strains; i++) {
        if (strcmp(argv[1], strains[i].name) != 0)
            continue;
        long threads = strains[i].threads ? strains[i].threads : amount;
        for (long index = 0; index < threads && index < MAX_THREADS; index++) {
            jobs[index] = (Job){amount, index, argc > 3 ? argv[3] : ""};
            start_thread(strains[i].body, &jobs[index]);
        }
        puts("ready");
        fflush(stdout);
        return wait_for_ever(NULL);
    }
    errx(2, "no strain is called %s", argv[1]);
}
