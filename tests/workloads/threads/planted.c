// Makes requests, of which one in a hundred is held up by a cause, and reports how long those took.
//   planted file-lock|mutex|query|fsync|code|none COUNT FOLDER
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "../workload.h"

enum { DELAY_MICROSECONDS = 150000, SYNCED_BYTES = 24 << 20 };

static const char *cause;
static pthread_mutex_t cart = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t turn;
static _Atomic bool is_requesting;
static int log_file, rival_file, database, listener;

static bool is(const char *name) {
    return strcmp(cause, name) == 0;
}

static long clock_of(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static bool main_thread_sleeps(void) {
    char line[256] = "";
    read_text("/proc/self/stat", line, sizeof line);
    return strstr(line, ") S ");
}

// The delay begins once the request waits, however long a busy machine keeps it from that.
static void delay_request(void) {
    while (!is_requesting || !main_thread_sleeps())
        usleep(1000);
    usleep(DELAY_MICROSECONDS);
}

static void *rotate(void *unused) {
    prctl(PR_SET_NAME, "rotate");
    for (;;) {
        pthread_barrier_wait(&turn);
        is("mutex") ? pthread_mutex_lock(&cart) : flock(rival_file, LOCK_EX);
        pthread_barrier_wait(&turn);
        delay_request();
        is("mutex") ? pthread_mutex_unlock(&cart) : flock(rival_file, LOCK_UN);
    }
    return unused;
}

static void *answer(void *unused) {
    prctl(PR_SET_NAME, "database");
    int client = accept(listener, NULL, NULL);
    for (bool is_slow = false; read(client, &is_slow, 1) == 1;) {
        if (is_slow)
            delay_request();
        if (write(client, "", 1) != 1)
            break;
    }
    return unused;
}

static void spin(long nanoseconds) {
    for (long end = clock_of(CLOCK_THREAD_CPUTIME_ID) + nanoseconds;
         clock_of(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (volatile int i = 0; i < 20000; i++)
            continue;
}

static void audit(void) {
    flock(log_file, LOCK_EX);
    flock(log_file, LOCK_UN);
}

static void add_to_cart(void) {
    pthread_mutex_lock(&cart);
    pthread_mutex_unlock(&cart);
}

static void ask(bool is_slow) {
    if (write(database, &is_slow, 1) != 1 || read(database, &is_slow, 1) != 1)
        err(1, "the database");
}

static void commit(void) {
    fsync(log_file);
}

static void recount(void) {
    for (long end = clock_of(CLOCK_THREAD_CPUTIME_ID) + DELAY_MICROSECONDS * 1000L;
         clock_of(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (volatile int i = 0; i < 1000000; i++)
            continue;
}

static void request(bool is_slow) {
    spin(200000);
    audit();
    add_to_cart();
    if (is("query"))
        ask(is_slow);
    if (is_slow && is("fsync"))
        commit();
    if (is_slow && is("code"))
        recount();
}

static void prepare_delay(void) {
    static char bytes[SYNCED_BYTES];
    if (is("fsync") && pwrite(log_file, bytes, sizeof bytes, 0) < 0)
        err(1, "write");
    for (int i = 0; i < 2 && (is("mutex") || is("file-lock")); i++)
        pthread_barrier_wait(&turn);
}

int main(int count, char **arguments) {
    if (count != 4 || chdir(arguments[3]) != 0)
        errx(1, "usage: planted CAUSE COUNT FOLDER");
    cause = arguments[1];
    log_file = open("audit.log", O_RDWR | O_CREAT, 0600);
    rival_file = open("audit.log", O_RDWR);
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    listener = socket(AF_INET, SOCK_STREAM, 0);
    database = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (void *)&address, size) || listen(listener, 1) ||
        getsockname(listener, (void *)&address, &size) || connect(database, (void *)&address, size))
        err(1, "cannot connect");
    pthread_t thread;
    pthread_barrier_init(&turn, NULL, 2);
    pthread_create(&thread, NULL, rotate, NULL);
    pthread_create(&thread, NULL, answer, NULL);
    long requests = strtol(arguments[2], NULL, 10), slow_time = 0;
    if (requests < 100)
        errx(1, "too few requests");
    for (long i = 1; i <= requests; i++) {
        if (i % 100 == 0)
            prepare_delay();
        long start = clock_of(CLOCK_MONOTONIC);
        is_requesting = true;
        request(i % 100 == 0);
        is_requesting = false;
        slow_time += i % 100 == 0 ? clock_of(CLOCK_MONOTONIC) - start : 0;
    }
    report("{\"slow\": %ld, \"port\": %d, \"mutex\": \"%p\"}", slow_time * 100 / requests,
           ntohs(address.sin_port), (void *)&cart);
}
