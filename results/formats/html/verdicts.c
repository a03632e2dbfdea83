// The USE table, checks, findings and tables on the page.
#include <inttypes.h>
#include <math.h>

#include "results/formats/html/html.h"
#include "results/formats/text/text.h"
#include "results/model/table.h"

static void add_badge(Canvas *out, const char *word) {
    text_printf(&out->text, "<td><span class=\"badge %s\">%s</span></td>", word, word);
}

static void add_command(Canvas *out, const char *before, const char *command) {
    if (!command || !*command)
        return;
    text_printf(&out->text, "<p class=\"command\">%s", before);
    html_add(out, "code", command);
    text_add(&out->text, "</p>\n");
}

static void add_list(Canvas *out, const char *style, const Strings *items) {
    if (!items->count)
        return;
    text_printf(&out->text, "<ul class=\"%s\">", style);
    vec_each (item, items)
        html_add(out, "li", *item);
    text_add(&out->text, "</ul>\n");
}

// ---- USE

static void add_figure(Canvas *out, double figure, Unit unit) {
    Value value = figure_value(figure);
    if (value.kind == VALUE_NULL)
        html_add(out, "td class=\"none\"", "unknown");
    else
        html_add_cell(out, &value, unit, false);
}

static void add_use_cells(Canvas *out, const UseRow *row) {
    html_add(out, "td", resource_name(row->resource));
    html_add(out, "td class=\"instance\"", row->instance);
    add_badge(out, verdict_name(row->verdict));
    text_add(&out->text, "<td>");
    if (isfinite(row->utilization.mean))
        text_printf(&out->text, "<progress class=\"%s\" value=\"%.3f\"></progress>",
                    verdict_name(row->verdict), row->utilization.mean);
    text_add(&out->text, "</td>");
    add_figure(out, row->utilization.mean, UNIT_SHARE);
    add_figure(out, row->utilization.peak, UNIT_SHARE);
    add_figure(out, row->saturation.mean, resource_saturation_unit(row->resource));
    add_figure(out, row->saturation.peak, resource_saturation_unit(row->resource));
    add_figure(out, row->errors, UNIT_NONE);
    html_add(out, "td class=\"words\"", row->evidence ? row->evidence : "");
}

static void keep_use_row(Page *page, const UseReport *use, const UseRow *row) {
    Report *report = html_report(page);
    const char *name =
        arena_printf(page->scratch, "%s %s", resource_name(row->resource), row->instance);
    UseRecord *record = named_list_item(page->lasting, &report->use_records, name);
    if (!record->markup.length) {
        html_own_text(page, &record->markup);
        html_own_text(page, &record->reason);
        html_own_text(page, &record->next);
    }
    if (row == use->lead) {
        record->is_lead = true;
        record->reason.length = record->next.length = 0;
        text_add(&record->reason, use->reason ? use->reason : "");
        text_add(&record->next, use->next ? use->next : "");
    }
    if (record->markup.length && !use_row_is_worse(row, &record->row))
        return;
    record->row = *row;
    Canvas out = {record->markup, .arena = page->scratch};
    out.text.length = 0;
    add_use_cells(&out, row);
    record->markup = out.text;
}

static void follow(Page *page, Series *series, const UseReport *use, const char *instance,
                   double figure, bool opens_window) {
    if (opens_window)
        series_open_window(page->lasting, series, use->start, use->duration, false);
    series_add(page->lasting, series, instance, figure);
}

void html_keep_use(Page *page, const UseReport *use) {
    Report *report = html_report(page);
    bool is_seen[RESOURCE_COUNT] = {0};
    vec_each (row, &use->rows) {
        Resource resource = row->resource;
        keep_use_row(page, use, row);
        follow(page, &report->utilization[resource], use, row->instance, row->utilization.mean,
               !is_seen[resource]);
        follow(page, &report->saturation[resource], use, row->instance, row->saturation.mean,
               !is_seen[resource]);
        is_seen[resource] = true;
    }
}

// A figure that never left zero needs no chart.
static void add_use_series(Canvas *out, Series series, Resource resource, const char *what,
                           Unit unit) {
    series.title = arena_printf(out->arena, "%s %s in each window", resource_name(resource), what);
    series.unit = unit;
    if (vec_any(line, &series.lines, (*line)->weight > 0))
        html_add_series(out, &series);
}

void html_add_use(Canvas *out, const Report *report) {
    static const char *const names[] = {"resource",    "instance", "verdict",    "",
                                        "utilization", "peak",     "saturation", "peak",
                                        "errors",      "evidence"};
    enum { FIRST_NUMBER = 4 };
    bool has_windows = false;
    for (Resource resource = 0; resource < RESOURCE_COUNT; resource++)
        has_windows |= report->utilization[resource].window_count > 1;
    if (has_windows)
        html_add_note(out, "Each row is from that instance's worst window.");
    html_open_table(out);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        html_add_heading(out, names[i], i >= FIRST_NUMBER && i + 1 < COUNT_OF(names));
    vec_each (record, &report->use_records) {
        html_open_row(out, record == report->use_records.items);
        text_add(&out->text, (*record)->markup.bytes);
    }
    html_close_table(out);
    vec_each (record, &report->use_records) {
        if (!(*record)->is_lead)
            continue;
        html_add(out, "h3",
                 arena_printf(out->arena, "Lead: %s %s", (*record)->name, (*record)->reason.bytes));
        add_command(out, "Next: ", (*record)->next.bytes);
    }
    // Up to sixteen charts would bury the queries below them.
    if (has_windows)
        text_printf(&out->text, "<details%s><summary>Over time</summary>",
                    report->sections.count ? "" : " open");
    for (Resource resource = 0; has_windows && resource < RESOURCE_COUNT; resource++) {
        add_use_series(out, report->utilization[resource], resource, "utilization", UNIT_SHARE);
        add_use_series(out, report->saturation[resource], resource, "saturation",
                       resource_saturation_unit(resource));
    }
    text_add(&out->text, has_windows ? "</details>" : "");
}

// ---- Checks

void html_keep_check(Page *page, const CheckResult *check) {
    static const char *const names[] = {"status", "check", "key", "value", "limit", "remarks"};
    Report *report = html_report(page);
    Canvas out = {report->checks, .arena = page->scratch};
    bool is_first = !out.text.length;
    if (is_first)
        html_open_table(&out);
    for (size_t i = 0; is_first && i < COUNT_OF(names); i++)
        html_add_heading(&out, names[i], equal(names[i], "value") || equal(names[i], "limit"));
    html_open_row(&out, is_first);
    add_badge(&out, check_status_name(check->status));
    html_add(&out, "td class=\"code\"", check->query);
    html_add(&out, "td", key_text(out.arena, &check->key_names, check->key_units, &check->key, 1));
    CheckWording wording = check_wording(out.arena, check);
    html_add_cell_after(&out, wording.nearness, &check->value, check->unit, wording.is_value_exact);
    html_add_cell(&out, &check->limit, check->unit, wording.is_limit_exact);
    text_add(&out.text, "<td class=\"words\">");
    html_add(&out, "div", check->reason);
    if (check->doc)
        html_add_lines(&out, "div", string_value(check->doc).string);
    if (check->omitted)
        html_add_note(&out, "Further rows left out by top: %" PRIu64 ".", check->omitted);
    text_add(&out.text, "</td>");
    report->checks = out.text;
    report->check_counts[check->status]++;
}

// ---- Findings

static void add_evidence(Canvas *out, const char *title, const Evidences *all, bool is_open) {
    if (!all->count)
        return;
    text_printf(&out->text, "<details%s><summary>%s</summary><ul>", is_open ? " open" : "", title);
    vec_each (evidence, all) {
        text_add(&out->text, "<li>");
        html_add(out, "b", evidence->cause);
        text_add_char(&out->text, ' ');
        svg_add_escaped(out, evidence->text);
        add_command(out, "", evidence->query);
    }
    text_add(&out->text, "</ul></details>\n");
}

static void add_culprit(Canvas *out, const Finding *finding) {
    text_add(&out->text, "<dl>");
    if (finding->pid || finding->comm) {
        html_add(out, "dt", "process");
        html_add(
            out, "dd",
            arena_printf(out->arena, "%s%s", finding->comm ? finding->comm : "",
                         finding->pid ? arena_printf(out->arena, " (pid %d)", finding->pid) : ""));
    }
    if (finding->chain.count) {
        html_add(out, "dt", "chain");
        Strings pieces = finding_chain_pieces(out->arena, finding, "\u2500", "\u2500\u25ba");
        html_add(out, "dd", strings_join(out->arena, &pieces, " "));
    }
    vec_each (detail, &finding->culprit) {
        html_add(out, "dt", detail->name);
        html_add(out, "dd", detail->value);
    }
    if (finding->stack.count) {
        html_add(out, "dt", "stack");
        Strings frames = finding_frame_labels(out->arena, finding);
        html_add(out, "dd", strings_join(out->arena, &frames, " \u2192 "));
    }
    text_add(&out->text, "</dl>\n");
}

void html_keep_finding(Page *page, const Finding *finding) {
    Report *report = html_report(page);
    Canvas out = {report->findings, .arena = page->scratch};
    text_printf(&out.text, "<article class=\"finding%s\">",
                equal(finding->cause, "none") ? " calm" : "");
    html_add(&out, "h3", arena_printf(out.arena, "%u. %s", finding->rank, finding->cause));
    html_add(&out, "p class=\"summary\"", finding->summary);
    add_culprit(&out, finding);
    html_add(&out, "p", finding->advice);
    add_evidence(&out, "Evidence", &finding->evidence, true);
    add_evidence(&out, "Ruled out", &finding->ruled_out, false);
    add_list(&out, "note", &finding->notes);
    text_add(&out.text, "</article>\n");
    report->findings = out.text;
}

// ---- Tables

void html_keep_table(Page *page, const ResultTable *table) {
    Report *report = html_report(page);
    Canvas out = {report->tables, .arena = page->scratch};
    html_add(&out, "h3", table->title);
    html_add(&out, "p class=\"note\"", table->guide);
    if (table->rows.count)
        html_open_table(&out);
    for (size_t i = 0; table->rows.count && i < table->columns.count; i++)
        html_add_heading(&out, table->columns.items[i].name,
                         table->rows.items[0][i].kind != VALUE_STRING);
    for (size_t row = 0; row < table->rows.count; row++) {
        html_open_row(&out, !row);
        for (size_t i = 0; i < table->columns.count; i++)
            html_add_cell(&out, &table->rows.items[row][i], table_cell_unit(table, row, i), false);
    }
    if (table->rows.count)
        html_close_table(&out);
    add_list(&out, "remarks", &table->remarks);
    add_command(&out, "Next: ", table->next);
    report->tables = out.text;
}
