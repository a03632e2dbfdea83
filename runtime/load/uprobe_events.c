#include "runtime/load/uprobe_events.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/kernel/clock.h"
#include "host/kernel/tracefs.h"

#define LIST "uprobe_events"
#define GROUP_PREFIX "useq_"
#define RETRY_PERIOD (20 * MILLISECOND)

enum { MAX_RETRIES = 15000, MAX_LIST_BYTES = 256 << 20, MAX_ID_BYTES = 32 };

// Returns 0 or an errno.
static int send_commands(int list, const Text *commands) {
    return write(list, commands->bytes, commands->length) < 0 ? errno : 0;
}

// Removes the events whose group starts with `prefix`. False if one is still in use.
static bool remove_events(int root, int list, const char *prefix) {
    Text lines = {0};
    text_read_at(&lines, root, LIST, MAX_LIST_BYTES);
    bool is_clear = true;
    const char *previous = "";
    for (char *rest = lines.bytes, *line; (line = strsep(&rest, "\n")) && *line;) {
        const char *name = strsep(&line, " ") + strlen("p:");
        if (!starts_with(name, prefix) || equal(name, previous))
            continue;
        Text command = {0};
        text_printf(&command, "-:%s\n", previous = name);
        is_clear &= send_commands(list, &command) != EBUSY;
        text_free(&command);
    }
    text_free(&lines);
    return is_clear;
}

// It keeps no descriptor that would hold a probe, or useq's output, open.
static _Noreturn void be_the_cleaner(const UprobeEvents *events, int pipe) {
    enum { PIPE, ROOT, DEFINITIONS, UNUSED };
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "uprobe-cleaner");
    int kept[] = {[PIPE] = pipe, [ROOT] = events->root, [DEFINITIONS] = events->list};
    for (int i = 0; i < UNUSED; i++)
        kept[i] = fcntl(kept[i], F_DUPFD, UNUSED);
    for (int i = 0; i < UNUSED; i++)
        dup2(kept[i], i);
    close_range(UNUSED, ~0U, 0);
    for (char byte = 0; read(PIPE, &byte, 1) > 0;)
        continue;
    // A killed useq's descriptors close one by one, and that takes a while for a probe.
    for (int i = 0; i < MAX_RETRIES && !remove_events(ROOT, DEFINITIONS, events->group); i++)
        clock_nap(RETRY_PERIOD);
    // With no other useq at work, whatever remains is from one whose cleaner was killed too.
    if (flock(DEFINITIONS, LOCK_EX | LOCK_NB) == 0)
        remove_events(ROOT, DEFINITIONS, GROUP_PREFIX);
    _exit(0);
}

bool uprobe_events_open(UprobeEvents *events) {
    *events = (UprobeEvents){.root = tracefs_open_for_writing(), .cleaner_pipe = -1};
    // A pid alone is not unique between PID namespaces.
    snprintf(events->group, sizeof events->group, GROUP_PREFIX "%d_%" PRIx64, getpid(),
             clock_now());
    // Without O_APPEND, opening it would remove everybody's events.
    events->list = openat(events->root, LIST, O_WRONLY | O_APPEND | O_CLOEXEC);
    int ends[2];
    if (events->list >= 0 && flock(events->list, LOCK_SH) == 0 && pipe2(ends, O_CLOEXEC) == 0) {
        events->cleaner = fork();
        if (events->cleaner == 0)
            be_the_cleaner(events, ends[0]);
        close(ends[0]);
        events->cleaner_pipe = ends[1];
    }
    if (events->cleaner <= 0)
        uprobe_events_close(events);
    return events->cleaner > 0;
}

int uprobe_events_define(UprobeEvents *events, const PlanProbe *probes, size_t count) {
    unsigned number = events->count++;
    Text text = {0};
    for (const PlanProbe *probe = probes; probe < probes + count; probe++)
        text_printf(&text, "%c:%s/probes_%u %s:%#" PRIx64 "(%#" PRIx64 ")\n",
                    probe->traits & SITE_KERNEL_RETURN ? 'r' : 'p', events->group, number,
                    probe->path, probe->offset, probe->semaphore_offset);
    int error = send_commands(events->list, &text);
    text.length = 0;
    text_printf(&text, "events/%s/probes_%u/id", events->group, number);
    Text found = {0};
    if (!error && !text_read_at(&found, events->root, text.bytes, MAX_ID_BYTES))
        error = errno;
    int id = (int)strtol(text_string(&found), NULL, 10);
    text_free(&found);
    text_free(&text);
    return error ? -error : id;
}

void uprobe_events_close(UprobeEvents *events) {
    const int descriptors[] = {events->root, events->list, events->cleaner_pipe};
    for (size_t i = 0; i < COUNT_OF(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    if (events->cleaner > 0)
        waitpid(events->cleaner, NULL, 0);
    *events = (UprobeEvents){.root = -1, .list = -1, .cleaner_pipe = -1};
}
