// One thread waits for each of COUNT semaphores that serve as locks, and then the other does.
// With a COUNT of 0, one waits for a counter to go on from 2 instead. Usage: semaphores COUNT
#include <linux/futex.h>
#include <sys/prctl.h>

#include "../workload.h"

static long count;
static uint32_t *words;
static long progress; // the semaphores that have been waited for

static void wait_for(uint32_t *word) {
    while (!__atomic_load_n(word, __ATOMIC_ACQUIRE))
        syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, 0, NULL, NULL, FUTEX_BITSET_MATCH_ANY);
}

// A requeue onto itself counts the waiters, and wakes none.
static void release_once_awaited(uint32_t *word) {
    while (syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 1L, word, 0) != 1)
        sched_yield();
    __atomic_store_n(word, 1, __ATOMIC_RELEASE);
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1);
}

// In the second round the releaser has waited for each one, but long before.
static void *rival(void *unused) {
    for (long i = 0; i < count; i++)
        release_once_awaited(&words[i]);
    prctl(PR_SET_NAME, "second");
    while (__atomic_load_n(&progress, __ATOMIC_ACQUIRE) < count)
        sched_yield();
    for (long i = 0; i < count; i++) {
        words[i] = 0;
        wait_for(&words[i]);
    }
    prctl(PR_SET_NAME, "done");
    return unused;
}

static void *count_on(void *counter) {
    while (syscall(SYS_futex, counter, FUTEX_CMP_REQUEUE_PRIVATE, 0, 1L, counter, 2) != 1)
        sched_yield();
    *(volatile uint32_t *)counter = 3;
    syscall(SYS_futex, counter, FUTEX_WAKE_PRIVATE, 1);
    return NULL;
}

int main(int argc, char **argv) {
    need_arguments(argc, 1, "semaphores COUNT");
    count = number(argv[1]);
    if (!count) {
        static uint32_t counter = 2;
        start_thread(count_on, &counter);
        return (int)syscall(SYS_futex, &counter, FUTEX_WAIT_PRIVATE, 2, NULL);
    }
    // On one CPU, a yield runs the other thread at once.
    pin_to_cpu(sched_getcpu());
    words = calloc((size_t)count, sizeof *words);
    pthread_t other = start_thread(rival, NULL);
    for (long i = 0; i < count; i++)
        wait_for(&words[i]);
    __atomic_store_n(&progress, count, __ATOMIC_RELEASE);
    for (long i = 0; i < count; i++)
        release_once_awaited(&words[i]);
    pthread_join(other, NULL);
}
