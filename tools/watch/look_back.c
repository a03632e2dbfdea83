#include "tools/watch/look_back.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "results/formats/json/json.h"
#include "results/model/table.h"
#include "tools/watch/activity.h"
#include "tools/watch/normal.h"
#include "tools/watch/span.h"
#include "tools/watch/timeline_report.h"
#include "tools/watch/times.h"
#include "tools/watch/tracer.h"

// As text. Other formats have every row.
enum { PROCESSES_SHOWN = 16, STACKS_SHOWN = 3, ROWS_SHOWN = 20 };

static RunStart start_of(const RecordedSpan *span) {
    RunStart start = span->session->run;
    start.start = span->summary.span.from;
    return start;
}

static RunEnd end_of(const RecordedSpan *span) {
    return (RunEnd){span->summary.covered, .lost = span->summary.lost};
}

// The figures are means, but the words are of one moment.
static void qualify_evidence(Arena *arena, UseReport *report) {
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

static void publish_totals(RecordedSpan *span, Replay *replay) {
    WindowSummary *summary = &span->summary;
    const OutputOptions *output = &replay->out.options;
    UseReport report = summary_use(summary);
    if (report.duration > SECOND)
        qualify_evidence(&summary->arena, &report);
    if (!output->format->draws)
        replay_add(replay, &(Entry){ENTRY_USE, .use = &report});
    SummaryResults results = summary_results(summary);
    // Each stack would be a series.
    vec_keep(result, &results, output->format != &prom_format || !result_is_profile(result));
    bool is_cut = output->format == &text_format && !output->save_path;
    vec_each (result, &results) {
        if (is_cut && result_is_activity(result))
            activity_keep_busiest(&summary->arena, result, PROCESSES_SHOWN);
        else if (is_cut && !result->is_explanation)
            result_finish(&summary->arena, result, result->is_by_stack ? STACKS_SHOWN : ROWS_SHOWN);
        if (!output->format->draws || result->is_by_stack ||
            (output->format->draws & DRAWS_CHARTS && !result_is_activity(result)))
            replay_add(replay, &(Entry){ENTRY_RESULT, .result = result});
    }
}

static void add_figures(void *replay, const Entry *entry) {
    if (entry->kind == ENTRY_USE || entry->kind == ENTRY_RESULT)
        replay_add(replay, entry);
}

static void add_printed(void *replay, const Entry *entry) {
    if (entry->kind == ENTRY_MAP || entry->kind == ENTRY_VALUE || entry->kind == ENTRY_MESSAGE)
        replay_add(replay, entry);
}

static Incidents incidents_in(RecordedSpan *span) {
    return history_incidents(&span->history, span->request.span, span->request.session);
}

static void report_span(RecordedSpan *span, Replay *replay) {
    const OutputFormat *format = replay->out.options.format;
    Arena *arena = span->history.arena;
    if (format->needs) {
        summary_publish_rest(&span->summary, replay_add, replay);
        return;
    }
    Incidents incidents = incidents_in(span);
    if (!format->draws)
        replay_table(replay, span_table(span, format_is_exact(format)));
    if (!format->draws && incidents.count) {
        ResultTable table = incidents_table(arena, &incidents, format_is_exact(format));
        table.next = why_command(&span->history, &vec_last(&incidents));
        replay_table(replay, table);
    }
    // The page adds windows up by itself, and draws them over time.
    if (format == &html_format)
        span_replay(span, add_figures, replay);
    else
        publish_totals(span, replay);
    if (format->draws)
        return;
    summary_publish_rest(&span->summary, replay_add, replay);
    if (span->summary.printed_count)
        span_replay(span, add_printed, replay);
    replay_table(replay, normal_table(&span->history, &span->summary));
}

typedef struct {
    Replay *replay;
    EntryKind kind;
    unsigned rank;
} FindingPrinter;

static void print_finding(FindingPrinter *printer, Finding finding) {
    finding.rank = ++printer->rank;
    replay_add(printer->replay, &(Entry){ENTRY_FINDING, .finding = &finding});
}

static void print_kept(void *context, const Entry *entry) {
    FindingPrinter *printer = context;
    if (entry->kind != printer->kind)
        return;
    if (entry->kind != ENTRY_FINDING)
        replay_add(printer->replay, entry);
    else if (!equal(entry->finding->cause, "none"))
        print_finding(printer, *entry->finding);
}

static void add_busiest(Arena *arena, Finding *finding, const Result *processes) {
    const Row *on_cpu = NULL, *on_disk = NULL;
    ResourceUsage most = {0};
    vec_each (row, &processes->rows) {
        ResourceUsage usage = activity_usage(processes, row);
        if (equal(activity_name(arena, processes, row), OTHERS))
            continue;
        if (usage.cpu_time > most.cpu_time) {
            on_cpu = row;
            most.cpu_time = usage.cpu_time;
        }
        if (usage.read + usage.written > most.read) {
            on_disk = row;
            most.read = usage.read + usage.written;
        }
    }
    if (on_cpu)
        vec_push(arena, &finding->evidence,
                 (Evidence){.text = arena_printf(
                                arena, "%s used the most CPU: %s of one",
                                activity_name(arena, processes, on_cpu),
                                figure_text(arena, value_figure(on_cpu->values), UNIT_SHARE))});
    if (on_disk)
        vec_push(arena, &finding->evidence,
                 (Evidence){.text = arena_printf(arena, "%s read and wrote the most: %s",
                                                 activity_name(arena, processes, on_disk),
                                                 amount_text(arena, most.read, UNIT_SIZE))});
}

// What the counters say, where there is no diagnosis. It blames nobody. `incident` may be null.
static Finding finding_from_counters(RecordedSpan *span, const Incident *incident) {
    Arena *arena = span->history.arena;
    Finding finding = {"none", .summary = "no resource stayed saturated, and no check failed"};
    if (incident) {
        finding =
            (Finding){"undiagnosed", .summary = strings_join(arena, &incident->troubles, "; ")};
        vec_push(arena, &finding.notes, incident->note ? incident->note : "`why` found no cause");
    }
    UseReport report = summary_use(&span->summary);
    qualify_evidence(arena, &report);
    vec_each (row, &report.rows)
        if (row->verdict >= VERDICT_BUSY)
            vec_push(arena, &finding.evidence,
                     (Evidence){.text = arena_printf(arena, "%s %s was %s; %s",
                                                     resource_name(row->resource), row->instance,
                                                     row->verdict == VERDICT_ERRORS
                                                         ? "failing"
                                                         : verdict_name(row->verdict),
                                                     row->evidence)});
    SummaryResults results = summary_results(&span->summary);
    if (results.count && equal(results.items->query, PROCESSES_QUERY) &&
        result_is_activity(results.items))
        add_busiest(arena, &finding, results.items);
    return finding;
}

// Each kill, and the nearest run of `why` that found a cause.
static void print_diagnoses(RecordedSpan *span, const Incident *incident, FindingPrinter *printer) {
    uint64_t time = span->request.span.from;
    const KeptDiagnosis *nearest = NULL;
    vec_each (each, &incident->diagnoses) {
        Incident alone = {.diagnoses = {each, 1, 1}};
        if (each->is_kill)
            diagnosis_replay(each, span->history.arena, print_kept, printer);
        else if (incident_causes(span->history.arena, &alone).count &&
                 (!nearest ||
                  llabs((int64_t)(each->time - time)) < llabs((int64_t)(nearest->time - time))))
            nearest = each;
    }
    if (nearest)
        diagnosis_replay(nearest, span->history.arena, print_kept, printer);
}

// Of those that were going on, the latest to begin comes first. Then come those that followed.
static Incidents by_relevance(Arena *arena, const Incidents *incidents, uint64_t time) {
    Incidents ordered = {0};
    for (size_t i = incidents->count; i-- > 0;)
        if (incidents->items[i].start <= time + SECOND &&
            time - incidents->items[i].start + SECOND < HOUR)
            vec_push(arena, &ordered, incidents->items[i]);
    vec_each (incident, incidents)
        if (incident->start > time + SECOND)
            vec_push(arena, &ordered, *incident);
    // One that is hours old is the state of the machine, and rarely what is being asked about.
    vec_each (incident, incidents)
        if (incident->start + HOUR <= time + SECOND)
            vec_push(arena, &ordered, *incident);
    return ordered;
}

static void explain_span(RecordedSpan *span, Replay *replay) {
    Arena *arena = span->history.arena;
    bool is_exact = format_is_exact(replay->out.options.format);
    Incidents incidents = incidents_in(span);
    incidents = by_relevance(arena, &incidents, span->request.span.from);
    replay_table(replay, span_table(span, is_exact));
    if (incidents.count)
        replay_table(replay, incidents_table(arena, &incidents, is_exact));
    FindingPrinter printer = {replay, .kind = ENTRY_RESULT};
    if (incidents.count)
        print_diagnoses(span, incidents.items, &printer);
    printer.kind = ENTRY_FINDING;
    vec_each (incident, &incidents) {
        unsigned before = printer.rank;
        print_diagnoses(span, incident, &printer);
        if (printer.rank == before)
            print_finding(&printer, finding_from_counters(span, incident));
    }
    if (!incidents.count)
        print_finding(&printer, finding_from_counters(span, NULL));
}

static bool print_span(const LookBackOptions *options, const OutputOptions *output,
                       void (*print)(RecordedSpan *span, Replay *replay),
                       Diagnostics *diagnostics) {
    RecordedSpan span;
    Replay replay;
    if (!span_open(&span, options, "--at", diagnostics))
        return false;
    if (replay_open(&replay, output, diagnostics)) {
        replay_add(&replay, &(Entry){ENTRY_START, .start = (RunStart[]){start_of(&span)}});
        print(&span, &replay);
        replay_add(&replay, &(Entry){ENTRY_END, .end = (RunEnd[]){end_of(&span)}});
        replay_close(&replay);
    }
    span_close(&span);
    return !diagnostics->error_count;
}

bool look_back_report(const LookBackOptions *options, const OutputOptions *output,
                      Diagnostics *diagnostics) {
    return options->at ? print_span(options, output, report_span, diagnostics)
                       : report_timeline(options, output, diagnostics);
}

bool look_back_why(const LookBackOptions *options, const OutputOptions *output,
                   Diagnostics *diagnostics) {
    return print_span(options, output, explain_span, diagnostics);
}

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
    add_saved(&text, &(Entry){ENTRY_START, .start = (RunStart[]){start_of(&span)}});
    span_replay(&span, export_window, &text);
    summary_publish_rest(&span.summary, export_check, &text);
    Incidents incidents = incidents_in(&span);
    // A cause is new only beside a side that is known to have had none.
    add_saved(&text, &(Entry){ENTRY_FINDING, .finding = &(Finding){"none", .summary = ""}});
    vec_each (incident, &incidents)
        vec_each (diagnosis, &incident->diagnoses)
            diagnosis_replay(diagnosis, arena, export_finding, &text);
    add_saved(&text, &(Entry){ENTRY_END, .end = (RunEnd[]){end_of(&span)}});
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
