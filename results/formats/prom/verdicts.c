// USE rows, checks, findings and tables as gauges.
#include "results/formats/prom/prom.h"
#include "results/model/plain.h"
#include "results/model/table.h"

// One series for each state, so that none comes or goes as the state changes.
static void add_state(Samples *samples, const char *words, const char *help, const char *labels,
                      const char *state, bool holds) {
    prom_add_gauge(samples, words, help, prom_label(samples->arena, labels, "outcome", state),
                   integer_value(holds), UNIT_NONE);
}

static void add_use_row(Samples *samples, const UseRow *row) {
    const char *labels = prom_label(samples->arena, "", "resource", resource_name(row->resource));
    labels = prom_label(samples->arena, labels, "name", row->instance);
    Unit unit = resource_saturation_unit(row->resource);
    prom_add_gauge(samples, "use_utilization", "Mean utilization in the last window.", labels,
                   figure_value(row->utilization.mean), UNIT_SHARE);
    prom_add_gauge(samples, "use_utilization_peak", "Peak utilization in the last window.", labels,
                   figure_value(row->utilization.peak), UNIT_SHARE);
    prom_add_gauge(samples, "use_saturation", "Mean saturation in the last window.", labels,
                   figure_value(row->saturation.mean), unit);
    prom_add_gauge(samples, "use_saturation_peak", "Peak saturation in the last window.", labels,
                   figure_value(row->saturation.peak), unit);
    prom_add_gauge(samples, "use_errors", "Errors in the last window.", labels,
                   figure_value(row->errors), UNIT_NONE);
    for (Verdict verdict = VERDICT_UNKNOWN; verdict <= VERDICT_ERRORS; verdict++)
        add_state(samples, "use_verdict", "1 for the verdict of the last window.", labels,
                  verdict_name(verdict), verdict == row->verdict);
}

// A report replaces only the resources that it covers.
void prom_add_use(Page *page, const UseReport *report) {
    bool is_emptied[RESOURCE_COUNT] = {0};
    vec_each (row, &report->rows) {
        add_use_row(
            prom_gauge_set(page, "use", resource_name(row->resource), !is_emptied[row->resource]),
            row);
        is_emptied[row->resource] = true;
    }
}

void prom_add_check(Page *page, const CheckResult *check) {
    Samples *samples = prom_gauge_set(page, "check", check->query, !check->row);
    Arena *arena = samples->arena;
    const char *labels = prom_key_labels(arena, prom_label(arena, "", "query", check->query),
                                         &check->key_names, check->key_units, &check->key);
    for (CheckStatus status = CHECK_PASS; status <= CHECK_UNKNOWN; status++)
        add_state(samples, "check_status", "1 for the outcome of a check.", labels,
                  check_status_name(status), status == check->status);
    prom_add_gauge(samples, "check_value", "What a check measured, in its worst window.", labels,
                   check->value, check->unit);
    prom_add_gauge(samples, "check_limit", "What a check compared that with.", labels, check->limit,
                   check->unit);
}

void prom_add_finding(Page *page, const Finding *finding) {
    Samples *samples = prom_gauge_set(page, "findings", "", false);
    Arena *arena = samples->arena;
    const char *labels = prom_label(arena, "", "cause", finding->cause);
    labels = prom_label(arena, labels, "pid",
                        finding->pid ? arena_printf(arena, "%d", finding->pid) : "");
    labels = prom_label(arena, labels, "comm", finding->comm);
    if (finding_host(finding))
        labels = prom_label(arena, labels, "host", finding_host(finding));
    prom_add_gauge(samples, "finding_rank", "A cause that was found: 1 is the likeliest.", labels,
                   integer_value(finding->rank), UNIT_NONE);
}

static const char *table_labels(Arena *arena, const ResultTable *table, size_t row) {
    Strings names = {0};
    Value *cells = arena_array(arena, Value, table->columns.count);
    for (size_t i = 0; i < table->columns.count; i++) {
        if (!table_names_rows(table, i))
            continue;
        cells[names.count] = table->rows.items[row][i];
        vec_push(arena, &names, table->columns.items[i].name);
    }
    const char *labels = prom_label(arena, "", "sheet", table->name);
    labels = prom_label(arena, labels, "title", table->title);
    labels = prom_label(arena, labels, "row", arena_printf(arena, "%zu", row + 1));
    return prom_key_labels(arena, labels, &names, arena_array(arena, Unit, names.count),
                           &(Value){VALUE_TUPLE, .list = {cells, .count = names.count}});
}

void prom_add_table(Page *page, const ResultTable *table) {
    Samples *samples = prom_gauge_set(page, "sheet", table_full_name(page->scratch, table), true);
    Arena *arena = samples->arena;
    for (size_t row = 0; row < table->rows.count; row++) {
        const char *labels = table_labels(arena, table, row);
        for (size_t i = 0; i < table->columns.count; i++) {
            const char *name = arena_printf(arena, "sheet %s", table->columns.items[i].name);
            if (!table_names_rows(table, i))
                prom_add_gauge(samples, prom_words(arena, name), "A cell of a table.", labels,
                               table->rows.items[row][i], table_cell_unit(table, row, i));
        }
    }
}
