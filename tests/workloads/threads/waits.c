// Threads that wait in known ways. Each reports its own clock's account of that.
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "../workload.h"

#define NAMED __attribute__((noinline, noclone))

enum { POOL = 3, ROUNDS = 10 };

static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER, pool_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t pool_work = PTHREAD_COND_INITIALIZER;
static int is_over, is_held, rounds_waited;
static int pipe_ends[2];

static long on_cpu_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

static long queued_ns(void) {
    char line[128] = "", *after_run_time = NULL;
    int fd = open("/proc/thread-self/schedstat", O_RDONLY);
    if (fd < 0 || read(fd, line, sizeof line - 1) <= 0)
        err(1, "schedstat");
    close(fd);
    strtol(line, &after_run_time, 10);
    return strtol(after_run_time, NULL, 10);
}

typedef struct {
    long now, ran, queued;
} Clocks;

// A wait for a CPU between two of the readings would be in one and not in the other.
static Clocks read_clocks(void) {
    Clocks clocks;
    do {
        clocks.queued = queued_ns();
        clocks.ran = on_cpu_ns();
        clocks.now = now_ns();
    } while (queued_ns() != clocks.queued);
    return clocks;
}

// This stands still except while the thread is blocked, and begins at its birth.
static long blocked_clock_ns(void) {
    Clocks clocks = read_clocks();
    return clocks.now - clocks.ran - clocks.queued;
}

static NAMED void doze(long milliseconds) {
    if (nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * MILLISECOND}, NULL))
        err(1, "nanosleep");
}

static NAMED void burn(long milliseconds) {
    for (long end = on_cpu_ns() + milliseconds * MILLISECOND; on_cpu_ns() < end;)
        for (volatile int i = 0; i < 20000; i++)
            continue;
    __asm__ volatile("");
}

static long slept;

static void *sleeper(void *unused) {
    long before = blocked_clock_ns();
    for (int i = 0; i < 50; i++)
        doze(20);
    slept = blocked_clock_ns() - before;
    return unused;
}

static void *burner(void *unused) {
    burn(300);
    if (write(pipe_ends[1], "", 1) != 1)
        err(1, "write");
    return unused;
}

static void *reader(void *unused) {
    if (read(pipe_ends[0], &(char){0}, 1) != 1)
        err(1, "read");
    return unused;
}

static NAMED void hold_ledger(void) {
    pthread_mutex_lock(&ledger);
    __atomic_store_n(&is_held, 1, __ATOMIC_SEQ_CST);
    // 2 says that the other thread has come to wait.
    while (__atomic_load_n(&ledger.__data.__lock, __ATOMIC_SEQ_CST) != 2)
        doze(1);
    doze(30);
    pthread_mutex_unlock(&ledger);
    __asm__ volatile("");
}

static void *holder(void *unused) {
    for (int i = 0; i < ROUNDS; i++) {
        hold_ledger();
        while (__atomic_load_n(&rounds_waited, __ATOMIC_SEQ_CST) <= i)
            doze(1);
    }
    return unused;
}

static void *contender(void *unused) {
    long waited = 0;
    for (int i = 0; i < ROUNDS; i++) {
        while (!__atomic_exchange_n(&is_held, 0, __ATOMIC_SEQ_CST))
            doze(1);
        long start = now_ns();
        pthread_mutex_lock(&ledger);
        waited += now_ns() - start;
        pthread_mutex_unlock(&ledger);
        __atomic_store_n(&rounds_waited, i + 1, __ATOMIC_SEQ_CST);
    }
    report("{\"name\": \"ledger\", \"waited\": %ld}", waited);
    return unused;
}

static void *idler(void *unused) {
    pthread_mutex_lock(&pool_lock);
    while (!is_over)
        pthread_cond_wait(&pool_work, &pool_lock);
    pthread_mutex_unlock(&pool_lock);
    return unused;
}

// Each call holds the address space's lock for as long as it takes to fill the pages.
static void *mapper(void *unused) {
    enum { BYTES = 4 << 20 };
    for (long end = now_ns() + 500L * MILLISECOND; now_ns() < end;)
        munmap(mmap(NULL, BYTES, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
               BYTES);
    return unused;
}

static void *stuck(void *unused) {
    pthread_mutex_lock(&ledger);
    return unused;
}

static void *listener(void *unused) {
    if (read(STDIN_FILENO, &(char){0}, 1) != 1)
        err(1, "read");
    pause();
    return unused;
}

static void *spinner(void *unused) {
    while (!__atomic_load_n(&is_over, __ATOMIC_SEQ_CST))
        continue;
    return unused;
}

// Its parent waits uninterruptibly until it ends.
static int linger(void *unused) {
    (void)unused;
    doze(200);
    return 0;
}

static void *forker(void *unused) {
    static char stack[1 << 16] __attribute__((aligned(16)));
    if (clone(linger, stack + sizeof stack, CLONE_VFORK, NULL) < 0)
        err(1, "clone");
    return unused;
}

typedef struct {
    const char *name;
    void *(*body)(void *);
    int tid;
    long lived, ran, queued;
    pthread_t thread;
} Role;

// The readings cover its whole life but for its exit, for which it takes another name.
static void *play(void *argument) {
    Role *role = argument;
    long born = blocked_clock_ns();
    prctl(PR_SET_NAME, role->name);
    role->body(NULL);
    role->tid = gettid();
    Clocks clocks = read_clocks();
    role->queued = clocks.queued;
    role->ran = clocks.ran;
    role->lived = clocks.now - born;
    prctl(PR_SET_NAME, "leaving");
    syscall(SYS_exit, 0);
    return NULL;
}

static void start(Role *roles, int count) {
    for (int i = 0; i < count; i++)
        roles[i].thread = start_thread(play, &roles[i]);
}

static void join(Role *roles, int count) {
    for (int i = 0; i < count; i++)
        pthread_join(roles[i].thread, NULL);
    for (const Role *role = roles; role < roles + count; role++)
        report("{\"name\": \"%s\", \"tid\": %d, \"lived\": %ld, \"ran\": %ld, \"queued\": %ld, "
               "\"slept\": %ld}",
               role->name, role->tid, role->lived, role->ran, role->queued, slept);
}

#define ROLE(function) {.name = #function, .body = function}

int main(int argc, char **argv) {
    need_arguments(argc, 1, "waits mixed|locks|maps|stuck");
    if (pipe(pipe_ends))
        err(1, "pipe");
    if (!strcmp(argv[1], "mixed")) {
        Role roles[] = {ROLE(reader), ROLE(sleeper), ROLE(burner), ROLE(forker)};
        start(roles, 4);
        join(roles, 4);
    } else if (!strcmp(argv[1], "locks")) {
        Role pool[POOL] = {ROLE(idler), ROLE(idler), ROLE(idler)};
        Role rivals[] = {ROLE(holder), ROLE(contender)};
        start(pool, POOL);
        start(rivals, 2);
        join(rivals, 2);
        pthread_mutex_lock(&pool_lock);
        is_over = 1;
        pthread_mutex_unlock(&pool_lock);
        pthread_cond_broadcast(&pool_work);
        join(pool, POOL);
    } else if (!strcmp(argv[1], "maps")) {
        Role roles[] = {ROLE(mapper), ROLE(mapper), ROLE(mapper)};
        start(roles, 3);
        join(roles, 3);
    } else {
        Role roles[] = {ROLE(stuck), ROLE(idler), ROLE(spinner), ROLE(listener)};
        pthread_mutex_lock(&ledger);
        start(roles, 4);
        doze(100);
        puts("ready");
        fflush(stdout);
        join(roles, 4);
    }
    return 0;
}
