#include "tools/watch/look_back/timeline_report.h"

#include <math.h>
#include <sys/param.h>

#include "results/model/table.h"
#include "tools/watch/activity.h"
#include "tools/watch/look_back/span.h"
#include "tools/watch/page.h"
#include "tools/watch/times.h"

// About a screenful for people, and enough to plot for programs.
enum { TEXT_ROWS = 30, EXACT_ROWS = 300 };

typedef struct {
    Arena *arena;
    ResultTable table;
    bool is_exact;
    const Incidents *incidents;
    const RecordingSession *session; // the last
} TimelineTable;

const char *why_command(const History *history, const Incident *incident) {
    Arena *arena = history->arena;
    return arena_printf(arena, "useq why %s --at %s", shell_quote(arena, history->path),
                        shell_quote(arena, local_time_text(arena, incident->start)));
}

static Value busiest_process(Arena *arena, WindowSummary *slice) {
    SummaryResults results = summary_results(slice);
    const Result *processes =
        vec_find(each, &results, result_is_activity(each) && equal(each->query, PROCESSES_QUERY));
    const Row *row =
        processes ? vec_find(each, &processes->rows,
                             activity_usage(processes, each).cpu_time &&
                                 !equal(activity_name(&slice->arena, processes, each), OTHERS))
                  : NULL;
    return row ? string_value(activity_name(arena, processes, row)) : NULL_VALUE;
}

static void add_slice(void *context, WindowSummary *slice, const RecordingSession *session) {
    TimelineTable *timeline = context;
    Arena *arena = timeline->arena;
    UseReport report = summary_use(slice);
    double utilizations[RESOURCE_COUNT];
    Strings troubled = {0};
    for (Resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        const UseRow *row = worst_instance(&report, resource);
        utilizations[resource] = row ? row->utilization.mean : NAN;
        // A second here and there would fill the column.
        if (row &&
            (reading_value(&row->readings, TROUBLED) >= 0.1 || row->verdict == VERDICT_ERRORS))
            vec_push(arena, &troubled, resource_name(resource));
    }
    size_t incident_count = 0;
    vec_each (incident, timeline->incidents)
        incident_count += incident->session == session->number &&
                          incident->start < slice->span.until && incident->end > slice->span.from;
    uint64_t from = slice->span.from;
    table_add_cells(
        arena, &timeline->table,
        string_value((timeline->is_exact ? exact_time_text : local_time_text)(arena, from)),
        timeline->is_exact ? integer_value(slice->covered)
                           : string_value(length_text(arena, slice->covered)),
        figure_value(utilizations[RESOURCE_CPU]), figure_value(utilizations[RESOURCE_MEMORY]),
        figure_value(utilizations[RESOURCE_DISK]), integer_value(incident_count),
        troubled.count ? string_value(strings_join(arena, &troubled, ",")) : NULL_VALUE,
        busiest_process(arena, slice));
    timeline->session = session;
}

static ResultTable recording_table(History *history, TimeSpan span, const TimelineTable *timeline) {
    Arena *arena = history->arena;
    const char *(*time_as)(Arena *, uint64_t) =
        timeline->is_exact ? exact_time_text : local_time_text;
    uint64_t size = 0;
    vec_each (file, &history->files)
        size += folder_file_size(history->fd, file);
    ResultTable table = {"watch-recording", .title = "Recording"};
    table_define(arena, &table, {.name = "host"}, {.name = "from"}, {.name = "until"},
                 {"size", .unit = UNIT_SIZE});
    table_add_cells(arena, &table, string_value(timeline->session->run.host),
                    string_value(time_as(arena, span.from)),
                    string_value(time_as(arena, span.until)), integer_value(size));
    add_session_remarks(arena, &table, timeline->session);
    return table;
}

static void print_tables(History *history, TimeSpan span, Replay *replay) {
    Arena *arena = history->arena;
    Incidents incidents = history_incidents(history, span, 0);
    TimelineTable timeline = {arena,
                              {"watch-timeline", "Timeline",
                               .guide = "Mean utilization; `disk` is that of the busiest disk."},
                              format_is_exact(replay->out.options.format),
                              .incidents = &incidents};
    table_define(arena, &timeline.table, {.name = "start"}, {"length", .unit = UNIT_DURATION},
                 {"cpu", .unit = UNIT_SHARE}, {"memory", .unit = UNIT_SHARE},
                 {"disk", .unit = UNIT_SHARE}, {.name = "incidents"}, {.name = "saturated"},
                 {.name = "busiest"});
    uint64_t step = overview_step(span, timeline.is_exact ? EXACT_ROWS : TEXT_ROWS);
    SliceRequest request = {{span, .coarsest = kind_for((TimeSpan){0, step}, 1)},
                            step,
                            line_is_of_resources,
                            add_slice,
                            &timeline};
    RecordingBreaks breaks = overview_slices(history, &request);
    if (!timeline.session) {
        report_no_data(history, span);
        return;
    }
    RunStart start = timeline.session->run;
    start.start = span.from;
    replay_add(replay, &(Entry){ENTRY_START, .start = &start});
    replay_table(replay, recording_table(history, span, &timeline));
    replay_table(replay, timeline.table);
    if (breaks.count)
        replay_table(replay, breaks_table(arena, &breaks, timeline.is_exact));
    ResultTable table = incidents_table(arena, &incidents, timeline.is_exact);
    table.next = incidents.count ? why_command(history, &vec_last(&incidents)) : NULL;
    replay_table(replay, table);
    replay_add(replay, &(Entry){ENTRY_END, .end = &(RunEnd){.duration = span.until - span.from}});
}

// The page is not made of entries, so it is handed over as one message.
static void add_verbatim(Page *page, const Message *message) {
    text_append(page->text, message->text.bytes, message->text.length);
}

static void print_page(History *history, TimeSpan span, const OutputOptions *output) {
    static const OutputFormat page_format = {"html", .message = add_verbatim};
    Text page = history_page(history, span);
    Publisher out;
    if (!history->diagnostics->error_count &&
        publisher_open(&out, &(OutputOptions){&page_format, .path = output->path},
                       history->diagnostics)) {
        publish(&out,
                (Entry){ENTRY_MESSAGE, .message = &(Message){.text = {page.bytes, page.length}}});
        publisher_flush(&out);
        publisher_close(&out);
    }
    text_free(&page);
}

bool report_timeline(const LookBackOptions *options, const OutputOptions *output,
                     Diagnostics *diagnostics) {
    History history;
    Replay replay;
    if (output->format->draws || output->format->needs)
        diagnostic_help(report_error(diagnostics, NO_SPAN, "a timeline cannot be shown as %s",
                                     output->format->name),
                        "give --at TIME for one span, or write a page with -o FILE.html");
    else if (output->format == &html_format && output->save_path)
        report_error(diagnostics, NO_SPAN,
                     "the page of a recording has nothing for --save to keep");
    if (diagnostics->error_count || !history_open(&history, options->path, diagnostics))
        return false;
    TimeSpan span = history_extent(&history);
    if (options->length && options->length < span.until - span.from)
        span.from = (span.until - options->length) / SECOND * SECOND;
    if (!span.until) {
        report_no_data(&history, span);
    } else if (output->format == &html_format) {
        print_page(&history, span, output);
    } else if (replay_open(&replay, output, diagnostics)) {
        print_tables(&history, span, &replay);
        replay_close(&replay);
    }
    history_close(&history);
    return !diagnostics->error_count;
}
