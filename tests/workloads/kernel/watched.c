// Writes the word at 0x10000000 5 times in its first thread, and 7 in a second; and reads it 3
// times. With an argument, the second thread is there from the start, and both wait for standard
// input to end.
#include <sys/mman.h>

#include "../workload.h"

static volatile long *const word = (volatile long *)0x10000000;

static void *write_seven_times(void *waits) {
    while (waits && read(STDIN_FILENO, &(char){0}, 1) > 0)
        continue;
    for (int i = 0; i < 7; i++)
        *word = i;
    return NULL;
}

int main(int count, char **arguments) {
    if (mmap((void *)word, sizeof *word, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE | MAP_POPULATE, -1, 0) == MAP_FAILED)
        return 1;
    pthread_t thread = start_thread(write_seven_times, count > 1 ? arguments : NULL);

    pthread_join(thread, NULL);
    for (int i = 0; i < 5; i++)
        *word = i;
    for (int i = 0; i < 3; i++)
        (void)*word;
    return 0;
}
