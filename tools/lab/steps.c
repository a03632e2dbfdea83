// A step is this same useq, run as the student would run it.
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/kernel/clock.h"
#include "host/kernel/machine.h"
#include "tools/lab/child.h"
#include "tools/lab/session.h"

#define OWN_BINARY "/proc/self/exe"

static bool traces(const LessonStep *step) {
    return step->query || equal(step->subcommand, "why");
}

// A null follows the last.
static Strings step_words(const Session *session, const LessonStep *step, unsigned seconds) {
    // With a target, the USE sweep would leave out the limits of the cgroups below it.
    const char *group = traces(step) ? session->workload.groups.path : NULL;
    const char *const words[] = {"useq",
                                 step->query ? "-e" : step->subcommand,
                                 step->query,
                                 group ? "--cgroup" : NULL,
                                 group,
                                 "-d",
                                 arena_printf(session->arena, "%us", seconds)};
    Strings present = {0};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (words[i])
            vec_push(session->arena, &present, words[i]);
    vec_push(session->arena, &present, NULL);
    return present;
}

const char *step_command(const Session *session, const LessonStep *step, unsigned seconds) {
    Text text = {0};
    text_add(&text, traces(step) && machine_missing_capabilities() ? "sudo " : "");
    for (const char **word = step_words(session, step, seconds).items; *word; word++)
        text_printf(&text, "%s%s", shell_quote(session->arena, *word), word[1] ? " " : "");
    return text_finish(&text, session->arena);
}

static _Noreturn void become_useq(char *const *words, int output_fd) {
    dup2(output_fd, STDOUT_FILENO);
    // By its real name, it is called useq in what it traces.
    char path[PATH_MAX];
    if (realpath(OWN_BINARY, path))
        execv(path, words);
    execv(OWN_BINARY, words);
    _exit(1);
}

// It lies beside an installed useq, or above one in a build folder. A mystery has none.
static void offer_saved_run(Session *session) {
    static const char *const folders[] = {"share/useq/examples", "examples"};
    char binary[PATH_MAX];
    const char *top = realpath(OWN_BINARY, binary) ? dirname(dirname(binary)) : NULL;
    for (size_t i = 0; top && i < COUNT_OF(folders); i++) {
        const char *path = arena_printf(session->arena, "%s/%s/lab/%s.before.json", top, folders[i],
                                        session->told->name);
        if (access(path, R_OK) != 0)
            continue;
        say(session, INK_PLAIN, "", "If you have no root, read a saved run of this lesson:");
        say_command(session, arena_printf(session->arena, "useq report %s",
                                          shell_quote(session->arena, path)));
        return;
    }
}

void step_run(Session *session, const LessonStep *step, unsigned seconds) {
    say_command(session, step_command(session, step, seconds));
    if (traces(step) && machine_missing_capabilities()) {
        say(session, INK_PLAIN, "", "Tracing takes root, so run that in another terminal.");
        offer_saved_run(session);
        return;
    }
    Strings words = step_words(session, step, seconds);
    int pid = child_fork(SIGTERM), status = 0;
    if (pid == 0)
        become_useq((char *const *)words.items, session->output_fd);
    if (pid < 0) {
        say(session, INK_PLAIN, "", "It cannot be started: %s.", strerror(errno));
        return;
    }
    int ended = pidfd_open(pid, 0);
    session->yields_ctrl_c = true;
    if (ended >= 0 && !console_wait(session, ended, NEVER))
        kill(pid, SIGKILL);
    waitpid(pid, &status, 0);
    close(ended);
    bool was_cut_short = session->ending || !session->yields_ctrl_c;
    session->yields_ctrl_c = false;
    if (status && !was_cut_short)
        say(session, INK_PLAIN, "", "That command failed. `useq doctor` may tell why.");
}
