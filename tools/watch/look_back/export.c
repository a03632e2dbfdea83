// A span of a recording as a saved run, for `useq diff`.
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "results/formats/json/json.h"
#include "tools/watch/activity.h"
#include "tools/watch/look_back/span.h"
#include "tools/watch/times.h"

static void add_saved(void *text, const Entry *entry) {
    Arena scratch = {0};
    json_add_saved(&(Page){text, .scratch = &scratch}, entry);
    arena_free(&scratch);
}

static Value without_pid(Arena *arena, const Value *key) {
    Value *items = arena_array(arena, Value, 2);
    items[0] = key->list.items[0];
    items[1] = key->list.items[2];
    return (Value){VALUE_TUPLE, .list = {items, NULL, 2}};
}

// A program has other pids on another day.
static void export_window(void *text, const Entry *entry) {
    Arena arena = {0};
    if (entry->kind == ENTRY_RESULT && result_is_activity(entry->result) &&
        equal(entry->result->query, PROCESSES_QUERY)) {
        Totals totals = {0};
        totals_add(&arena, &totals, entry->result, &(TotalsOptions){.rekey = without_pid});
        Result result = totals_result(&arena, &totals);
        result.key_names = (Strings){(const char *[]){"comm", "container"}, 2, 2};
        add_saved(text, &(Entry){ENTRY_RESULT, .result = &result});
    } else if (entry->kind == ENTRY_RESULT || entry->kind == ENTRY_USE) {
        add_saved(text, entry);
    }
    arena_free(&arena);
}

static void export_check(void *text, const Entry *entry) {
    if (entry->kind == ENTRY_CHECK)
        add_saved(text, entry);
}

static void export_finding(void *text, const Entry *entry) {
    if (entry->kind == ENTRY_FINDING)
        add_saved(text, entry);
}

static void close_file(void *fd) {
    close(*(int *)fd);
}

bool look_back_export(const LookBackOptions *options, const char *flag, ExportedSpan *exported,
                      Diagnostics *diagnostics) {
    Arena *arena = diagnostics->arena;
    RecordedSpan span;
    if (!span_open(&span, options, flag, diagnostics))
        return false;
    Text text = {0};
    add_saved(&text, &(Entry){ENTRY_START, .start = (RunStart[]){span_run_start(&span)}});
    span_replay(&span, export_window, &text);
    summary_publish_rest(&span.summary, export_check, &text);
    Incidents incidents = span_incidents(&span);
    // A cause is new only beside a side that is known to have had none.
    add_saved(&text, &(Entry){ENTRY_FINDING, .finding = &(Finding){"none", .summary = ""}});
    vec_each (incident, &incidents)
        vec_each (diagnosis, &incident->diagnoses)
            diagnosis_replay(diagnosis, arena, export_finding, &text);
    add_saved(&text, &(Entry){ENTRY_END, .end = (RunEnd[]){span_run_end(&span)}});
    int fd = memfd_create("span", MFD_CLOEXEC), error = fd < 0 ? errno : text_write_fd(&text, fd);
    if (fd >= 0)
        arena_on_free(arena, close_file, arena_dup(arena, &fd));
    if (error)
        report_error(diagnostics, NO_SPAN, "cannot make a temporary file: %s", strerror(error));
    *exported = (ExportedSpan){arena_printf(arena, "/proc/self/fd/%d", fd),
                               arena_printf(arena, "%s at %s", options->path,
                                            local_time_text(arena, span.summary.span.from))};
    text_free(&text);
    span_close(&span);
    return !diagnostics->error_count;
}
