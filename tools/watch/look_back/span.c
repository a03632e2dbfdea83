#include "tools/watch/look_back/span.h"

#include <sys/param.h>

#include "host/kernel/clock.h"
#include "results/model/table.h"
#include "tools/watch/store.h"
#include "tools/watch/times.h"

#define USUAL_LENGTH MINUTE
// A restart can make sessions overlap by a moment.
#define SMALLEST_OVERLAP (500 * MILLISECOND)
// A span has at least so many windows, for the sake of `diff` and of charts.
enum { MIN_WINDOWS = 10 };

bool format_is_exact(const OutputFormat *format) {
    return format == &json_format || format == &csv_format || format == &prom_format;
}

void replay_table(Replay *replay, ResultTable table) {
    replay_add(replay, &(Entry){ENTRY_TABLE, .table = &table});
}

typedef struct {
    const RecordingSession *session;
    TimeSpan span;
} SessionCover;

typedef struct {
    Arena *arena;
    VEC(SessionCover) covers;
} CoverFinder;

static void note_cover(void *context, const HistoryWindow *window) {
    CoverFinder *finder = context;
    if (!finder->covers.count || vec_last(&finder->covers).session != window->session)
        vec_push(finder->arena, &finder->covers,
                 (SessionCover){window->session, .span.from = window->stored.start});
    vec_last(&finder->covers).span.until = window->stored.end;
}

void report_no_data(History *history, TimeSpan span) {
    Arena *arena = history->arena;
    TimeSpan extent = history_extent(history);
    if (history->diagnostics->error_count)
        return;
    if (!extent.until) {
        report_error(history->diagnostics, NO_SPAN, "%s has no data yet", history->path);
        return;
    }
    Diagnostic *error =
        report_error(history->diagnostics, NO_SPAN, "%s has no data from %s to %s", history->path,
                     local_time_text(arena, span.from), local_time_text(arena, span.until));
    diagnostic_help(error, "it runs from %s to %s", local_time_text(arena, extent.from),
                    local_time_text(arena, extent.until));
    if (span.from >= extent.from && span.until <= extent.until)
        diagnostic_help(error, "that time is in a gap, which `useq report %s` lists",
                        shell_quote(arena, history->path));
}

// False after an error.
static bool choose_session(RecordedSpan *span, const LookBackOptions *options, AskedTime asked) {
    History *history = &span->history;
    CoverFinder finder = {.arena = history->arena};
    history_walk(history, &span->request, note_cover, &finder);
    const SessionCover *covers = finder.covers.items;
    size_t count = finder.covers.count;
    bool is_ambiguous = false;
    for (size_t i = 1; i < count; i++)
        is_ambiguous |= covers[i].span.from + SMALLEST_OVERLAP < covers[i - 1].span.until;
    if (!count) {
        report_no_data(history, span->request.span);
    } else if (asked.pass > count) {
        report_error(history->diagnostics, NO_SPAN, "%s was recorded only %zu time%s",
                     local_time_text(history->arena, asked.time), count, count == 1 ? "" : "s");
    } else if (is_ambiguous && !asked.pass) {
        diagnostic_help(report_error(history->diagnostics, NO_SPAN,
                                     "%s is ambiguous: the clock was set back, so that span was "
                                     "recorded %zu times",
                                     local_time_text(history->arena, asked.time), count),
                        "write '%s#1' for the first, or '%s#%zu' for the last", options->at,
                        options->at, count);
    } else {
        span->session = covers[(asked.pass ? asked.pass : count) - 1].session;
        span->request.session = asked.pass ? span->session->number : 0;
    }
    return !history->diagnostics->error_count;
}

typedef struct {
    RecordedSpan *span;
    Listener *listener;
    void *context;
} SpanReplay;

static bool is_traced_result(Bytes line) {
    return !line_is_of_resources(line) && !line_is_of_containers(line) &&
           (line_starts_with(line, LINE_OF_TYPE("result")) ||
            line_starts_with(line, LINE_OF_TYPE("check")));
}

static void replay_window(void *context, const HistoryWindow *window) {
    SpanReplay *replay = context;
    history_parse(&replay->span->history, window, NULL, replay->listener, replay->context);
}

static void replay_traced(void *context, const HistoryWindow *window) {
    SpanReplay *replay = context;
    if (window->kind == WATCH_SECONDS)
        history_parse(&replay->span->history, window, is_traced_result, replay->listener,
                      replay->context);
}

// A traced window is stored with its last second, which may be just after the span.
static void replay_last_traced(RecordedSpan *span, Listener *listener, void *context) {
    uint64_t until = span->summary.span.until;
    WindowRequest rest = {{until, round_up(until, SYNC_PERIOD)}, .session = span->session->number};
    history_walk(&span->history, &rest, replay_traced, &(SpanReplay){span, listener, context});
}

void span_replay(RecordedSpan *span, Listener *listener, void *context) {
    history_walk(&span->history, &span->request, replay_window,
                 &(SpanReplay){span, listener, context});
    replay_last_traced(span, listener, context);
}

typedef struct {
    RecordedSpan *span;
    BreakFinder finder;
} SpanLoader;

static void load_window(void *context, const HistoryWindow *window) {
    SpanLoader *loader = context;
    find_break(&loader->finder, window);
    summary_add_window(&loader->span->summary, &loader->span->history, window, NULL);
}

bool span_open(RecordedSpan *span, const LookBackOptions *options, const char *flag,
               Diagnostics *diagnostics) {
    AskedTime asked;
    *span = (RecordedSpan){0};
    if (!time_parse(flag, options->at, clock_read(CLOCK_REALTIME), &asked, diagnostics) ||
        !history_open(&span->history, options->path, diagnostics))
        return false;
    TimeSpan times = {asked.time,
                      clock_after(asked.time, options->length ? options->length : USUAL_LENGTH)};
    span->request = (WindowRequest){times, .coarsest = kind_for(times, MIN_WINDOWS)};
    if (!choose_session(span, options, asked)) {
        span_close(span);
        return false;
    }
    SpanLoader loader = {span, .finder.arena = diagnostics->arena};
    history_walk(&span->history, &span->request, load_window, &loader);
    span->breaks = loader.finder.breaks;
    replay_last_traced(span, summary_add, &span->summary);
    return true;
}

void span_close(RecordedSpan *span) {
    summary_free(&span->summary);
    history_close(&span->history);
}

void add_session_remarks(Arena *arena, ResultTable *table, const RecordingSession *session) {
    const char *target = session->run.settings.target;
    if (target && !equal(target, "none") && !starts_with(target, "-a "))
        table_remark(arena, table, "Processes and traces are those of %s alone.", target);
    vec_each (missing, &session->missing)
        table_remark(arena, table, "Not recorded: %s.", *missing);
}

ResultTable span_table(RecordedSpan *span, bool is_exact) {
    Arena *arena = span->history.arena;
    TimeSpan found = span->summary.span, asked = span->request.span;
    const char *(*time_as)(Arena *, uint64_t) = is_exact ? exact_time_text : local_time_text;
    ResultTable table = {"watch-span", .title = "Recorded"};
    table_define(arena, &table, {.name = "host"}, {.name = "from"}, {.name = "until"});
    table_add_cells(arena, &table, string_value(span->session->run.host),
                    string_value(time_as(arena, found.from)),
                    string_value(time_as(arena, found.until)));
    if (found.from + SECOND < asked.from || found.until > clock_after(asked.until, SECOND))
        table_remark(arena, &table,
                     "This is more than was asked for: only longer windows are kept of that time.");
    if (found.from > asked.from + SECOND)
        table_remark(arena, &table, "There is no data for the first %s of the span.",
                     length_text(arena, found.from - asked.from));
    if (found.until + SECOND < asked.until)
        table_remark(arena, &table, "There is no data for the last %s of the span.",
                     length_text(arena, asked.until - found.until));
    vec_each (each, &span->breaks)
        table_remark(arena, &table, "%s: %s.", local_time_text(arena, each->span.from),
                     each->words);
    add_session_remarks(arena, &table, span->session);
    return table;
}

RunStart span_run_start(const RecordedSpan *span) {
    RunStart start = span->session->run;
    start.start = span->summary.span.from;
    return start;
}

RunEnd span_run_end(const RecordedSpan *span) {
    return (RunEnd){span->summary.covered, .lost = span->summary.lost};
}

Incidents span_incidents(RecordedSpan *span) {
    return history_incidents(&span->history, span->request.span, span->request.session);
}

void qualify_evidence(Arena *arena, UseReport *report) {
    vec_each (row, &report->rows) {
        double troubled = reading_value(&row->readings, TROUBLED);
        row->evidence = arena_printf(
            arena, "%sat its worst: %s",
            troubled > 0
                ? arena_printf(arena, "in trouble for %s; ",
                               length_text(arena, (uint64_t)(troubled * (double)report->duration)))
                : "",
            row->evidence);
    }
}

bool span_print(const LookBackOptions *options, const OutputOptions *output,
                void (*print)(RecordedSpan *span, Replay *replay), Diagnostics *diagnostics) {
    RecordedSpan span;
    Replay replay;
    if (!span_open(&span, options, "--at", diagnostics))
        return false;
    if (replay_open(&replay, output, diagnostics)) {
        replay_add(&replay, &(Entry){ENTRY_START, .start = (RunStart[]){span_run_start(&span)}});
        print(&span, &replay);
        replay_add(&replay, &(Entry){ENTRY_END, .end = (RunEnd[]){span_run_end(&span)}});
        replay_close(&replay);
    }
    span_close(&span);
    return !diagnostics->error_count;
}
