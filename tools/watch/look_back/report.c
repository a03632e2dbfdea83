// `useq report` on a recording.
#include "results/model/table.h"
#include "tools/watch/activity.h"
#include "tools/watch/look_back/normal.h"
#include "tools/watch/look_back/span.h"
#include "tools/watch/look_back/timeline_report.h"
#include "tools/watch/tracer.h"

// As text. Other formats have every row.
enum { PROCESSES_SHOWN = 16, STACKS_SHOWN = 3, ROWS_SHOWN = 20 };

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

static void report_span(RecordedSpan *span, Replay *replay) {
    const OutputFormat *format = replay->out.options.format;
    Arena *arena = span->history.arena;
    if (format->needs) {
        summary_publish_rest(&span->summary, replay_add, replay);
        return;
    }
    Incidents incidents = span_incidents(span);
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

bool look_back_report(const LookBackOptions *options, const OutputOptions *output,
                      Diagnostics *diagnostics) {
    return options->at ? span_print(options, output, report_span, diagnostics)
                       : report_timeline(options, output, diagnostics);
}
