#include "tools/watch/why_child.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define OWN_PROGRAM "/proc/self/exe"

// About twice what it takes at its peak.
enum { MEMORY_NEEDED = 192 << 20 };

bool why_has_room(const UseReport *report) {
    return !vec_any(row, &report->rows,
                    row->resource == RESOURCE_MEMORY &&
                        reading_value(&row->readings, "available") < MEMORY_NEEDED);
}

// By its own path it has its own name, unless an upgrade has put another program there.
static const char *own_program(void) {
    struct stat own, named;
    const char *path = realpath(OWN_PROGRAM, NULL);
    return path && stat(OWN_PROGRAM, &own) == 0 && stat(path, &named) == 0 &&
                   own.st_ino == named.st_ino && own.st_dev == named.st_dev
               ? path
               : OWN_PROGRAM;
}

static int run_why(const void *context) {
    const Strings *target_words = context;
    Arena arena = {0};
    Strings words = {0};
    const char *const fixed[] = {"useq", "why", "-q", "--no-warnings", "-d", "5s", "-f", "json"};
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        vec_push(&arena, &words, fixed[i]);
    vec_each (word, target_words)
        vec_push(&arena, &words, *word);
    vec_push(&arena, &words, NULL);
    // If memory runs out meanwhile, this is what can best be spared.
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (score >= 0)
        dprintf(score, "1000");
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execv(own_program(), (char *const *)words.items);
    return 1;
}

bool why_start(ChildProcess *child, const Strings *target_words) {
    return child_start(child, run_why, target_words, SIGTERM, -1);
}
