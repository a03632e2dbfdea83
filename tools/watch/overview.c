#include "tools/watch/overview.h"

#include <math.h>

#include "host/proc/scan.h"
#include "results/model/table.h"
#include "tools/watch/times.h"

static RecordingBreak break_between(Arena *arena, const RecordingSession *before,
                                    const RecordingSession *after, TimeSpan span) {
    bool is_back = span.until < span.from;
    const char *length =
        length_text(arena, is_back ? span.from - span.until : span.until - span.from);
    const char *gap = arena_printf(
        arena, is_back ? "its clock then read %s earlier" : "nothing was recorded for %s", length);
    if (before == after)
        return (RecordingBreak){span, "gap", gap};
    if (!equal(before->boot, after->boot))
        return (RecordingBreak){span, "reboot",
                                arena_printf(arena, "the machine rebooted; %s", gap)};
    if (after->clock_step)
        return (RecordingBreak){
            span, "clock step",
            arena_printf(arena, "the clock was set %s by %s",
                         after->clock_step < 0 ? "back" : "forward",
                         length_text(arena, (uint64_t)llabs(after->clock_step)))};
    return (RecordingBreak){span, "stopped",
                            arena_printf(arena, "the recorder was not running; %s", gap)};
}

bool find_break(BreakFinder *finder, const HistoryWindow *window) {
    const StoredWindow *stored = &window->stored;
    Arena *arena = finder->arena;
    size_t count = finder->breaks.count;
    if (finder->session && (finder->session != window->session || finder->until != stored->start))
        vec_push(arena, &finder->breaks,
                 break_between(arena, finder->session, window->session,
                               (TimeSpan){finder->until, stored->start}));
    if (stored->is_late)
        vec_push(arena, &finder->breaks,
                 (RecordingBreak){{stored->start, stored->end},
                                  "held up",
                                  arena_printf(arena,
                                               "the recorder or the whole machine stood still for "
                                               "%s, so that time has only its averages",
                                               length_text(arena, stored->end - stored->start))});
    finder->session = window->session;
    finder->until = stored->end;
    return finder->breaks.count > count;
}

typedef struct {
    History *history;
    const SliceRequest *request;
    BreakFinder finder;
    WindowSummary slice;
    const RecordingSession *session;
} Slicer;

static void finish_slice(Slicer *slicer) {
    if (slicer->slice.covered)
        slicer->request->take(slicer->request->context, &slicer->slice, slicer->session);
    summary_free(&slicer->slice);
}

static void add_to_slice(void *context, const HistoryWindow *window) {
    Slicer *slicer = context;
    const SliceRequest *request = slicer->request;
    uint64_t until = slicer->slice.span.until, end = window->stored.end;
    if (find_break(&slicer->finder, window) ||
        round_up(until, request->step) != round_up(end, request->step) ||
        vec_any(cut, &request->request.cuts, until <= *cut && *cut < end))
        finish_slice(slicer);
    slicer->session = window->session;
    summary_add_window(&slicer->slice, slicer->history, window, request->is_wanted);
}

RecordingBreaks overview_slices(History *history, const SliceRequest *request) {
    Slicer slicer = {history, request, .finder.arena = history->arena};
    history_walk(history, &request->request, add_to_slice, &slicer);
    finish_slice(&slicer);
    return slicer.finder.breaks;
}

uint64_t overview_step(TimeSpan span, uint64_t count) {
    static const uint64_t steps[] = {SECOND, 2 * SECOND, 5 * SECOND, 10 * SECOND, 30 * SECOND,
                                     MINUTE, 2 * MINUTE, 5 * MINUTE, 10 * MINUTE, 30 * MINUTE,
                                     HOUR,   2 * HOUR,   6 * HOUR,   12 * HOUR};
    uint64_t least = (span.until - span.from) / count;
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (steps[i] >= least)
            return steps[i];
    return round_up(least, DAY);
}

const UseRow *worst_instance(const UseReport *report, Resource resource) {
    const UseRow *worst = NULL;
    double greatest = 0;
    vec_each (row, &report->rows) {
        double troubled = or_zero(reading_value(&row->readings, TROUBLED));
        double rank = (troubled > 0 ? 2 + troubled : 0) + fmax(row->utilization.mean, -1);
        if (row->resource == resource && (!worst || rank > greatest)) {
            worst = row;
            greatest = rank;
        }
    }
    return worst;
}

static Value time_value(Arena *arena, uint64_t time, bool is_exact) {
    return string_value((is_exact ? exact_time_text : local_time_text)(arena, time));
}

ResultTable breaks_table(Arena *arena, const RecordingBreaks *breaks, bool is_exact) {
    ResultTable table = {"watch-breaks", .title = "Breaks in the recording"};
    table_define(arena, &table, {.name = "from"}, {.name = "until"}, {.name = "kind"},
                 {.name = "what"});
    vec_each (each, breaks)
        table_add_cells(arena, &table, time_value(arena, each->span.from, is_exact),
                        time_value(arena, each->span.until, is_exact), string_value(each->kind),
                        string_value(each->words));
    return table;
}

ResultTable incidents_table(Arena *arena, const Incidents *incidents, bool is_exact) {
    ResultTable table = {"watch-incidents", .title = "Incidents"};
    table_define(arena, &table, {.name = "start"}, {"length", .unit = UNIT_DURATION},
                 {.name = "cause"}, {.name = "comm"}, {.name = "pid"}, {.name = "trouble"});
    vec_each (incident, incidents) {
        uint64_t length = incident->end - incident->start;
        IncidentCauses causes = incident_causes(arena, incident);
        // The culprits of an incident's other causes get a remark, so that it stays one row.
        IncidentCause first = causes.count ? causes.items[0] : (IncidentCause){0};
        const Strings *troubles = &incident->troubles;
        table_add_cells(arena, &table, time_value(arena, incident->start, is_exact),
                        is_exact ? integer_value(length) : string_value(length_text(arena, length)),
                        optional_string_value(first.cause), optional_string_value(first.comm),
                        first.pid ? integer_value(first.pid) : NULL_VALUE,
                        string_value(is_exact || troubles->count == 1
                                         ? strings_join(arena, troubles, "; ")
                                         : arena_printf(arena, "%s, and %zu more",
                                                        troubles->items[0], troubles->count - 1)));
        const char *start = local_time_text(arena, incident->start);
        for (size_t i = 1; i < causes.count; i++)
            table_remark(arena, &table, "%s: also %s: %s.", start, causes.items[i].cause,
                         causes.items[i].summary ? causes.items[i].summary : "");
        if (!incident->is_over)
            table_remark(arena, &table, "%s: it had not ended when it was last recorded.", start);
    }
    if (!incidents->count)
        table_remark(arena, &table, "There were none.");
    return table;
}
