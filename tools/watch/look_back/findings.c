// `useq why` on a recording: the diagnoses that were kept, or else what the counters say.
#include <stdlib.h>

#include "results/model/table.h"
#include "tools/watch/activity.h"
#include "tools/watch/look_back/span.h"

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
    Incidents incidents = span_incidents(span);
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

bool look_back_why(const LookBackOptions *options, const OutputOptions *output,
                   Diagnostics *diagnostics) {
    return span_print(options, output, explain_span, diagnostics);
}
