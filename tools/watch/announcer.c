#include "tools/watch/announcer.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "host/kernel/clock.h"
#include "results/model/plain.h"
#include "runtime/output/replace.h"
#include "runtime/output/replay.h"
#include "tools/watch/job_queue.h"

enum { MAX_WAITING_BYTES = 1 << 20 };

struct Announcer {
    JobQueue *queue;
    bool is_quiet;
    Arena lasting;
    Page page; // its path is null without metrics
    Losses lost;
    int metrics_error; // the writing thread's
};

static bool write_job(void *context, const WriteJob *job) {
    Announcer *announcer = context;
    if (!job->is_metrics) {
        (void)text_write_fd(&job->text, STDERR_FILENO);
        return true;
    }
    int error = file_replace(announcer->page.path, &job->text);
    if (error && error != announcer->metrics_error)
        dprintf(STDERR_FILENO, "warning: cannot write to %s: %s\n", announcer->page.path,
                strerror(error));
    announcer->metrics_error = error;
    return true;
}

Announcer *announcer_open(const char *metrics_path, bool is_quiet, Diagnostics *diagnostics) {
    int error = metrics_path ? file_replace(metrics_path, NULL) : 0;
    if (error) {
        report_error(diagnostics, NO_SPAN, "cannot write to %s: %s", metrics_path, strerror(error));
        return NULL;
    }
    Announcer *announcer = must_realloc(NULL, sizeof *announcer);
    *announcer = (Announcer){.is_quiet = is_quiet,
                             .page = {.lasting = &announcer->lasting, .path = metrics_path}};
    announcer->queue = job_queue_open(write_job, announcer);
    if (announcer->queue)
        return announcer;
    report_error(diagnostics, NO_SPAN, "cannot start a thread: %s", strerror(errno));
    free(announcer);
    return NULL;
}

static void say(Announcer *announcer, const char *label, const char *format, va_list arguments) {
    Arena arena = {0};
    WriteJob job = {0};
    text_printf(&job.text, "%s %s%s\n", time_text(&arena, clock_read(CLOCK_REALTIME), "%T", 0),
                label, plain_words(&arena, arena_vprintf(&arena, format, arguments)));
    job_queue_push(announcer->queue, job, MAX_WAITING_BYTES);
    arena_free(&arena);
}

void announcer_note(Announcer *announcer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!announcer->is_quiet)
        say(announcer, "", format, arguments);
    va_end(arguments);
}

void announcer_warn(Announcer *announcer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say(announcer, "warning: ", format, arguments);
    va_end(arguments);
}

void announcer_add_metrics(void *context, const Entry *entry) {
    Announcer *announcer = context;
    if (!announcer->page.path || (entry->kind == ENTRY_RESULT && entry->result->is_by_stack))
        return;
    Arena scratch = {0};
    announcer->page.scratch = &scratch;
    if (entry->kind == ENTRY_END) {
        losses_add(&announcer->lasting, &announcer->lost, &entry->end->lost);
        prom_format.losses(&announcer->page, &announcer->lost);
    } else {
        format_add(&prom_format, &announcer->page, entry);
    }
    arena_free(&scratch);
}

void announcer_write_metrics(Announcer *announcer) {
    if (!announcer->page.path)
        return;
    Arena scratch = {0};
    WriteJob job = {.is_metrics = true};
    Page page = announcer->page;
    page.text = &job.text;
    page.scratch = &scratch;
    prom_format.snapshot(&page);
    job_queue_push(announcer->queue, job, MAX_WAITING_BYTES / 2);
    arena_free(&scratch);
}

void announcer_close(Announcer *announcer) {
    if (!job_queue_close(announcer->queue))
        return;
    arena_free(&announcer->lasting);
    free(announcer);
}
