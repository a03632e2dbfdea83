// Starts threads one after another. Each shows its count from 0 in group 1, and all but every
// hundredth show it again in group 2. It reports the counts of those, by thread id.
#include "../workload.h"

static void *show(void *argument) {
    long value = (long)argument;
    show_value(value, 1);
    if (value % 100)
        show_value(value, 2);
    return (void *)syscall(SYS_gettid);
}

int main(int argc, char **argv) {
    need_arguments(argc, 1, "many_threads COUNT");
    char *text = NULL;
    size_t length = 0;
    FILE *stopped = open_memstream(&text, &length);
    for (long value = 0; value < number(argv[1]); value++) {
        void *tid = NULL;
        pthread_join(start_thread(show, (void *)value), &tid);
        if (value % 100 == 0)
            fprintf(stopped, "%s\"%ld\": %ld", value ? ", " : "", (long)tid, value);
    }
    fclose(stopped);
    report("{%s}", text);
    free(text);
    return 0;
}
