// Prints "ready" and waits for its input to end. Then five relatives each show the given value,
// with their own number as the group, as many times as that number.
#include <sys/wait.h>

#include "../workload.h"

enum { MAIN_THREAD = 1, OLD_THREAD, NEW_THREAD, CHILD, GRANDCHILD };

typedef struct {
    long value;
    pthread_barrier_t go;
} Family;

static void speak(const Family *family, int relative) {
    for (int i = 0; i < relative; i++)
        show_value(family->value, relative);
}

static void *old_thread(void *argument) {
    Family *family = argument;
    pthread_barrier_wait(&family->go);
    speak(family, OLD_THREAD);
    return NULL;
}

static void *new_thread(void *argument) {
    speak(argument, NEW_THREAD);
    return NULL;
}

static void descend(const Family *family, int relative) {
    pid_t child = fork();
    if (child < 0)
        err(1, "fork");
    if (child == 0) {
        speak(family, relative);
        if (relative == CHILD)
            descend(family, GRANDCHILD);
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

int main(int argc, char **argv) {
    need_arguments(argc, 1, "family VALUE");
    Family family = {.value = number(argv[1])};
    pthread_barrier_init(&family.go, NULL, 2);
    pthread_t old = start_thread(old_thread, &family);
    if (write(STDOUT_FILENO, "ready\n", 6) != 6)
        err(1, "write");
    char byte = 0;
    while (read(STDIN_FILENO, &byte, 1) > 0)
        continue;

    // The threads end first: a process must stay a target when one of its threads goes.
    pthread_barrier_wait(&family.go);
    pthread_join(old, NULL);
    pthread_join(start_thread(new_thread, &family), NULL);
    speak(&family, MAIN_THREAD);
    descend(&family, CHILD);
    return 0;
}
