#include "runtime/output/replay.h"

#include <signal.h>

#include "results/formats/drawings.h"
#include "results/model/formula.h"
#include "results/saved/reader.h"
#include "runtime/output/loss_warning.h"

enum { BACKLOG_WORTH_FLUSHING = 64 * 1024, MAX_ADVICE = 16 };

bool replay_open(Replay *replay, const OutputOptions *options, Diagnostics *diagnostics) {
    OutputOptions own = *options;
    own.is_replay = true;
    *replay = (Replay){0};
    // It becomes an error from write().
    signal(SIGXFSZ, SIG_IGN);
    return publisher_open(&replay->out, &own, diagnostics);
}

static void add_capped(uint64_t *into, uint64_t amount) {
    if (__builtin_add_overflow(*into, amount, into))
        *into = UINT64_MAX;
}

void losses_add(Arena *arena, Losses *into, const Losses *from) {
    for (size_t i = 0; i < LOSS_KINDS; i++)
        add_capped(&into->counts[i], from->counts[i]);
    into->probes_are_unknown =
        (into->probes_are_unknown || from->probes_are_unknown) && !into->probes;
    into->is_end_missing |= from->is_end_missing;
    vec_each (advice, &from->advice)
        if (into->advice.count < MAX_ADVICE &&
            !vec_any(known, &into->advice, equal(*known, *advice)))
            vec_push(arena, &into->advice, arena_strdup(arena, *advice));
}

static bool draws_result(Replay *replay, const Result *result) {
    const OutputFormat *format = replay->out.options.format;
    bool is_drawn = false;
    for (size_t i = 0; i < result->column_count; i++) {
        const Formula *formula = result->columns[i].formula;
        bool has_picture = result_has_flame(result, i) ||
                           ((format->draws & DRAWS_CHARTS) && formula_is_chart(formula));
        if (result->is_by_stack && !has_picture)
            report_warning(replay->out.diagnostics, NO_SPAN,
                           "`%s` does not add up, so it has no flame graph",
                           result->columns[i].name);
        is_drawn |= has_picture;
    }
    return is_drawn;
}

static bool draws_map(const OutputFormat *format, const Result *map) {
    ValueKind kind = map->rows.items[0].values->kind;
    if (kind == VALUE_HISTOGRAM)
        return format->draws & DRAWS_CHARTS;
    return map->is_by_stack && !vec_any(row, &map->rows, row->values->kind != VALUE_INTEGER) &&
           formula_adds_up(map->columns->formula);
}

static bool meets_need(FormatNeed need, const Entry *entry) {
    if (need == NEEDS_LATENCIES)
        return entry->kind == ENTRY_EVENT && trace_latency_column(entry->event->trace) != NONE;
    return need == NEEDS_VERDICTS &&
           (entry->kind == ENTRY_CHECK ||
            (entry->kind == ENTRY_TABLE && equal(entry->table->name, DIFF_OUTCOME)));
}

void replay_add(void *context, const Entry *given) {
    Replay *replay = context;
    const OutputFormat *format = replay->out.options.format;
    Entry entry = *given;
    if (entry.kind == ENTRY_START && replay->host && !format->keeps_runs_apart) {
        replay->out.page.joins_runs = true;
        if (!equal(replay->host, entry.start->host))
            diagnostic_help(report_warning(replay->out.diagnostics, NO_SPAN,
                                           "these runs are of several hosts, which %s shows as one",
                                           format->name),
                            "`useq merge --by host` keeps them apart");
        return;
    }
    if (entry.kind == ENTRY_START && !replay->host)
        replay->host = arena_strdup(replay->out.diagnostics->arena, entry.start->host);
    if (entry.kind == ENTRY_END) {
        add_capped(&replay->end.duration, entry.end->duration);
        if (format->needs == NEEDS_VERDICTS && job_has_failed(entry.end->job))
            replay->end.job = entry.end->job;
        losses_add(replay->out.diagnostics->arena, &replay->end.lost, &entry.end->lost);
        if (!format->keeps_runs_apart)
            return;
    }
    if (format->draws && (entry.kind == ENTRY_RESULT || entry.kind == ENTRY_MAP)) {
        entry.is_undrawn = entry.kind == ENTRY_RESULT ? !draws_result(replay, entry.result)
                                                      : !draws_map(format, entry.result);
        replay->drawn_count += !entry.is_undrawn && !entry.is_inexact;
    }
    replay->drawn_count += meets_need(format->needs, &entry);
    publish(&replay->out, entry);
    // What goes to a file can wait, which gives a fault in the input the chance to spare it.
    if (sink_backlog(&replay->out.sink) >= BACKLOG_WORTH_FLUSHING ||
        (!replay->out.options.path &&
         (!entry.is_droppable || replay->out.page.terminal.is_terminal)))
        publisher_flush(&replay->out);
}

static void check_drawn(const Replay *replay) {
    const OutputFormat *format = replay->out.options.format;
    if (format->needs && !replay->drawn_count)
        report_unmet_need(replay->out.diagnostics, format);
    if (!format->draws || format->event || replay->drawn_count)
        return;
    diagnostic_help(report_error(replay->out.diagnostics, NO_SPAN,
                                 "there is nothing here to draw as %s", format->name),
                    "that takes a stack among the keys, as in `profile: count() by stack`%s",
                    format->draws & DRAWS_CHARTS ? ", or else `hist`, `lhist` or `heatmap`" : "");
}

bool replay_close(Replay *replay) {
    Diagnostics *diagnostics = replay->out.diagnostics;
    if (!diagnostics->error_count)
        check_drawn(replay);
    if (!diagnostics->error_count && !replay->out.options.format->keeps_runs_apart)
        publish(&replay->out, (Entry){ENTRY_END, .end = &replay->end});
    publisher_flush(&replay->out);
    publisher_close(&replay->out);
    diagnostics_flush(diagnostics, stderr);
    losses_warn(diagnostics->arena, &replay->end.lost, &replay->end.lost.advice);
    return !diagnostics->error_count;
}

bool saved_report(const Strings *paths, const OutputOptions *options, Diagnostics *diagnostics) {
    Replay replay;
    if (!replay_open(&replay, options, diagnostics))
        return false;
    SavedReader reader = {replay_add, &replay, .diagnostics = diagnostics};
    for (size_t i = 0; i < paths->count && !diagnostics->error_count; i++)
        saved_read_file(&reader, paths->items[i]);
    return replay_close(&replay);
}
