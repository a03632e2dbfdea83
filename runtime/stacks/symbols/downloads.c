#include "runtime/stacks/symbols/downloads.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/table.h"
#include "host/elf/debug_file.h"
#include "host/kernel/clock.h"
#include "host/kernel/machine.h"

// A file that is cached, or on a fast server, should have its names at once. So a live run waits,
// but for no more than this at a time, and a tenth of its length in all.
#define MAX_WAIT (250 * MILLISECOND)
enum { WAIT_SHARE = 10, MAX_CHILDREN = 4, SIGNAL_CHECK_MILLISECONDS = 50 };

typedef struct {
    bool has_ended;
    const char *path; // in the client's cache; null if no server has it
    pid_t child;
    int pipe; // gives the path, and closes when the child ends
} Download;

struct Downloads {
    Arena arena;
    Table by_build_id;
    Download *running[MAX_CHILDREN];
    size_t running_count;
    bool may_wait, has_pending, has_news;
    uint64_t wait_left, last_wait;
};

Downloads *downloads_open(void) {
    Downloads *downloads = must_realloc(NULL, sizeof *downloads);
    *downloads = (Downloads){.may_wait = true, .wait_left = MAX_WAIT};
    return downloads;
}

// It keeps none of useq's descriptors, or its probes would outlive a `kill -9`.
static _Noreturn void download_as_child(const uint8_t *build_id, size_t length, int out,
                                        pid_t parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(out, STDOUT_FILENO);
    close_range(STDERR_FILENO + 1, UINT_MAX, 0);
    char *path = NULL;
    bool is_found = getppid() == parent && debug_file_download(build_id, length, &path) >= 0;
    _exit(!is_found || write(STDOUT_FILENO, path, strlen(path)) < 0);
}

static void start(Downloads *downloads, Download *download, const uint8_t *build_id,
                  size_t length) {
    int ends[2];
    download->has_ended = true;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    pid_t parent = getpid(), child = fork();
    if (child == 0)
        download_as_child(build_id, length, ends[1], parent);
    close(ends[1]);
    if (child < 0) {
        close(ends[0]);
        return;
    }
    *download = (Download){.child = child, .pipe = ends[0]};
    downloads->running[downloads->running_count++] = download;
}

static void finish(Downloads *downloads, size_t index, bool has_answered) {
    Download *download = downloads->running[index];
    char path[PATH_MAX];
    ssize_t length = has_answered ? read(download->pipe, path, sizeof path) : 0;
    if (length > 0)
        download->path = arena_strndup(&downloads->arena, path, (size_t)length);
    close(download->pipe);
    kill(download->child, SIGKILL);
    waitpid(download->child, NULL, 0);
    download->has_ended = true;
    downloads->running[index] = downloads->running[--downloads->running_count];
    downloads->has_news |= downloads->has_pending;
}

static void collect(Downloads *downloads, int milliseconds) {
    struct pollfd pipes[MAX_CHILDREN];
    size_t count = downloads->running_count;
    for (size_t i = 0; i < count; i++)
        pipes[i] = (struct pollfd){downloads->running[i]->pipe, POLLIN, 0};
    if (count && poll(pipes, count, milliseconds) > 0)
        for (size_t i = count; i-- > 0;)
            if (pipes[i].revents)
                finish(downloads, i, true);
}

void downloads_close(Downloads *downloads) {
    while (downloads->running_count)
        finish(downloads, 0, false);
    arena_free(&downloads->arena);
    free(downloads);
}

bool downloads_update(Downloads *downloads, bool may_wait) {
    collect(downloads, 0);
    downloads->may_wait = may_wait;
    bool has_news = downloads->has_news || (downloads->has_pending && may_wait);
    downloads->has_pending &= !has_news;
    downloads->has_news = false;
    return has_news;
}

static void await(Downloads *downloads, Download *download, const uint8_t *build_id,
                  size_t length) {
    uint64_t began = clock_now(), now = began;
    uint64_t allowed =
        clock_earlier(MAX_WAIT, downloads->wait_left + (now - downloads->last_wait) / WAIT_SHARE);
    while (!download->has_ended && !machine_stop_is_pending()) {
        if (!download->child && downloads->running_count < MAX_CHILDREN)
            start(downloads, download, build_id, length);
        if (!downloads->may_wait && now - began + MILLISECOND >= allowed)
            break;
        collect(downloads, downloads->may_wait ? SIGNAL_CHECK_MILLISECONDS
                                               : (int)((allowed - (now - began)) / MILLISECOND));
        now = clock_now();
    }
    downloads->wait_left = allowed - clock_earlier(allowed, now - began);
    downloads->last_wait = now;
}

DownloadStatus downloads_fetch(Downloads *downloads, const uint8_t *build_id, size_t length,
                               ElfFile *debug) {
    if (!length || !debug_file_has_servers())
        return DOWNLOAD_ABSENT;
    Arena *arena = &downloads->arena;
    Download *download = table_find(&downloads->by_build_id, build_id, length);
    if (!download)
        download = *table_slot(arena, &downloads->by_build_id, arena_copy(arena, build_id, length),
                               length) = arena_new(arena, Download);
    await(downloads, download, build_id, length);
    if (!download->has_ended && !downloads->may_wait) {
        downloads->has_pending = true;
        return DOWNLOAD_PENDING;
    }
    return download->path && debug_file_open_downloaded(download->path, build_id, length, debug)
               ? DOWNLOAD_FOUND
               : DOWNLOAD_ABSENT;
}
