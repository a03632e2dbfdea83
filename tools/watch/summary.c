#include "tools/watch/summary.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "results/saved/identity.h"
#include "runtime/output/replay.h"
#include "runtime/use/extend.h"
#include "tools/watch/activity.h"

// Of one trace(). The rest are counted as lost.
enum { MAX_EVENTS = 1000 };
// The layout of a result comes before its rows, and well within this many bytes.
enum { LAYOUT_BYTES = 4096 };

#define RARE_STACKS "[rare stacks]"

static UseRow copy_row(Arena *arena, const UseRow *row) {
    UseRow copy = *row;
    copy.instance = arena_strdup(arena, row->instance);
    copy.evidence = arena_strdup(arena, row->evidence);
    copy.readings = (Readings){arena_array(arena, Reading, row->readings.count + 1), 0,
                               row->readings.count + 1};
    vec_each (reading, &row->readings)
        vec_push(arena, &copy.readings,
                 (Reading){arena_strdup(arena, reading->name), reading->unit, reading->value});
    if (isnan(reading_value(&row->readings, TROUBLED)))
        vec_push(arena, &copy.readings,
                 (Reading){TROUBLED, UNIT_SHARE, row->verdict >= VERDICT_SATURATED});
    return copy;
}

static void add_row(WindowSummary *summary, const UseReport *report, const UseRow *row) {
    Arena *arena = &summary->arena;
    char name[512];
    snprintf(name, sizeof name, "%d %s", row->resource, row->instance);
    UseTotal *total = named_list_item(arena, &summary->use, name);
    UseRow copy = copy_row(arena, row);
    bool is_first = !total->duration;
    total->duration += MAX(report->duration, 1);
    if (is_first || copy.verdict > total->worst.verdict ||
        (copy.verdict == total->worst.verdict && use_row_is_worse(&copy, &total->worst)))
        total->worst = copy;
    if (is_first)
        total->row = copy;
    else
        use_row_extend(&total->row, &copy, (double)report->duration / (double)total->duration);
    if (row != report->lead)
        return;
    total->lead_duration += MAX(report->duration, 1);
    if (!total->reason || copy.verdict == total->worst.verdict) {
        total->reason = arena_strdup(arena, report->reason);
        total->next = optional_strdup(arena, report->next);
    }
}

static void add_result(WindowSummary *summary, const Result *result) {
    Totals **known = vec_find(each, &summary->queries,
                              equal((*each)->shape.query, result->query) &&
                                  results_are_alike(&(*each)->shape, result));
    Totals *totals = known ? *known : arena_new(&summary->arena, Totals);
    if (!known)
        vec_push(&summary->arena, &summary->queries, totals);
    totals_add(&summary->arena, totals, result, &(TotalsOptions){.rate_weight = 1});
}

static void add_event(WindowSummary *summary, const Event *event) {
    Arena *arena = &summary->arena;
    const Trace *own = event->trace;
    const Event *earlier = vec_find(each, &summary->events,
                                    equal(each->trace->query, own->query) &&
                                        each->trace->columns.count == own->columns.count);
    Trace *trace = earlier ? earlier->trace : arena_dup(arena, own);
    trace->event_count = earlier ? trace->event_count + 1 : 1;
    if (trace->event_count > MAX_EVENTS) {
        const char *advice =
            "a span keeps the first 1,000 events of a trace; ask for a shorter one";
        losses_add(arena, &summary->lost, &(Losses){.events = 1, .advice = {&advice, 1, 1}});
        return;
    }
    Value *values = arena_array(arena, Value, own->columns.count);
    for (size_t i = 0; i < own->columns.count; i++)
        values[i] = value_copy(arena, &event->values[i]);
    EventPlace *place = event->place ? arena_dup(arena, event->place) : NULL;
    if (place)
        place->comm = optional_strdup(arena, place->comm);
    vec_push(arena, &summary->events, (Event){trace, event->time, values, place});
}

void summary_add(void *context, const Entry *entry) {
    WindowSummary *summary = context;
    summary->checks.arena = &summary->arena;
    if (entry->kind == ENTRY_USE) {
        vec_each (row, &entry->use->rows)
            add_row(summary, entry->use, row);
    } else if (entry->kind == ENTRY_RESULT) {
        add_result(summary, entry->result);
    } else if (entry->kind == ENTRY_EVENT) {
        add_event(summary, entry->event);
    } else if (entry->kind == ENTRY_END) {
        losses_add(&summary->arena, &summary->lost, &entry->end->lost);
    } else if (!merged_verdicts_add(&summary->checks, "", entry)) {
        summary->printed_count++;
    }
}

void summary_add_window(WindowSummary *summary, History *history, const HistoryWindow *window,
                        bool (*is_wanted)(Bytes line)) {
    const StoredWindow *stored = &window->stored;
    summary->span =
        (TimeSpan){summary->covered ? MIN(summary->span.from, stored->start) : stored->start,
                   MAX(summary->span.until, stored->end)};
    summary->covered += stored->end - stored->start;
    history_parse(history, window, is_wanted, summary_add, summary);
}

static int by_resource(const void *left, const void *right) {
    const UseRow *a = left, *b = right;
    return a->resource != b->resource ? COMPARE(a->resource, b->resource)
                                      : strverscmp(a->instance, b->instance);
}

// Trouble outranks being busy, and then the longer outranks the shorter.
static bool leads_more(const UseTotal *total, const UseTotal *than) {
    int order =
        COMPARE(total->row.verdict >= VERDICT_SATURATED, than->row.verdict >= VERDICT_SATURATED);
    return order ? order > 0 : total->lead_duration > than->lead_duration;
}

UseReport summary_use(WindowSummary *summary) {
    UseReport report = {summary->span.from, .duration = summary->covered};
    const UseTotal *lead = NULL;
    vec_each (each, &summary->use) {
        UseRow row = (*each)->row;
        row.evidence = (*each)->worst.evidence;
        vec_push(&summary->arena, &report.rows, row);
        if ((*each)->lead_duration && (!lead || leads_more(*each, lead)))
            lead = *each;
    }
    vec_sort(&report.rows, by_resource);
    if (lead) {
        report.lead = vec_find(row, &report.rows, row->instance == lead->row.instance);
        report.reason = lead->reason;
        report.next = lead->next;
    }
    return report;
}

SummaryResults summary_results(WindowSummary *summary) {
    Arena *arena = &summary->arena;
    SummaryResults results = {0};
    for (int is_activity = 1; is_activity >= 0; is_activity--) {
        vec_each (totals, &summary->queries) {
            if (result_is_activity(&(*totals)->shape) != is_activity)
                continue;
            // A second with no containers has no line for them.
            uint64_t duration = is_activity ? summary->covered : (*totals)->shape.duration;
            Result result = totals_merged_result(arena, *totals, duration,
                                                 duration ? (double)duration / SECOND : 1, true);
            result.id = results.count;
            result_sort(&result);
            vec_push(arena, &results, result);
        }
    }
    return results;
}

void profile_keep_heaviest(Arena *arena, Result *profile, size_t count) {
    if (profile->rows.count <= count)
        return;
    static const Frame rare = {.function = RARE_STACKS};
    RowTotals totals = {0};
    for (size_t i = 0; i < profile->rows.count; i++) {
        Row row = profile->rows.items[i];
        Value key[] = {row.key.list.items[0], {VALUE_STACK, .stack = {&rare, .count = 1}}};
        row.key.list.items = i < count ? row.key.list.items : key;
        row_totals_add(arena, &totals, &row, profile->tally_count);
    }
    profile->rows = row_totals_rows(arena, &totals, profile->tally_count);
    result_finish(arena, profile, 0);
}

static int worst_check_first(const void *left, const void *right) {
    return check_severity((*(MergedCheck *const *)right)->worst.status) -
           check_severity((*(MergedCheck *const *)left)->worst.status);
}

void summary_publish_rest(WindowSummary *summary, Listener *listener, void *context) {
    vec_each (event, &summary->events)
        event->trace->event_count = 0;
    vec_each (event, &summary->events) {
        listener(context, &(Entry){ENTRY_EVENT, .event = event});
        event->trace->event_count++;
    }
    vec_each (checks, &summary->checks.checks) {
        vec_sort(&(*checks)->rows, worst_check_first);
        for (size_t i = 0; i < (*checks)->rows.count; i++) {
            CheckResult check = (*checks)->rows.items[i]->worst;
            check.row = i;
            check.omitted = 0;
            listener(context, &(Entry){ENTRY_CHECK, .check = &check});
        }
    }
}

void summary_free(WindowSummary *summary) {
    arena_free(&summary->arena);
    *summary = (WindowSummary){0};
}

bool line_has_no_stacks(Bytes line) {
    static const char flag[] = "\"by_stack\":true";
    return !memmem(line.bytes, MIN(line.length, LAYOUT_BYTES), flag, strlen(flag));
}

bool line_is_of_resources(Bytes line) {
    return line_starts_with(line, LINE_OF_TYPE("use")) ||
           line_starts_with(line,
                            LINE_OF_TYPE("result") ",\"id\":0,\"query\":\"" PROCESSES_QUERY "\"");
}

bool line_is_of_containers(Bytes line) {
    return line_starts_with(line,
                            LINE_OF_TYPE("result") ",\"id\":0,\"query\":\"" CONTAINERS_QUERY "\"");
}
