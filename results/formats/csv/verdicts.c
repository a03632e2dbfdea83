// USE rows, checks, findings and tables as CSV.
#include "results/formats/csv/csv.h"
#include "results/model/plain.h"
#include "results/model/table.h"

static void add_readings(const CsvRow *row, const char *measure, const Readings *readings) {
    vec_each (reading, readings)
        csv_add_line(row, (CsvLine){measure, reading->name, .value = figure_value(reading->value),
                                    .unit = reading->unit});
}

static void add_level(const CsvRow *row, const char *measure, Level level, Unit unit) {
    csv_add_line(row, (CsvLine){measure, "mean", .value = figure_value(level.mean), .unit = unit});
    csv_add_line(row, (CsvLine){measure, "peak", .value = figure_value(level.peak), .unit = unit});
}

void csv_add_use(Page *page, const UseReport *report) {
    CsvRow out = {page, "use", .time = report->start, .duration = report->duration};
    vec_each (row, &report->rows) {
        Value keys[] = {string_value(resource_name(row->resource)), string_value(row->instance)};
        out.number++;
        out.key_names = (Strings){(const char *[]){"resource", "instance"}, .count = 2};
        out.keys = (ValueList){keys, .count = COUNT_OF(keys)};
        csv_open_row(&out);
        add_level(&out, "utilization", row->utilization, UNIT_SHARE);
        add_level(&out, "saturation", row->saturation, resource_saturation_unit(row->resource));
        csv_add_line(&out, (CsvLine){"errors", .value = figure_value(row->errors)});
        csv_add_words(&out, "verdict", NULL, verdict_name(row->verdict));
        csv_add_words(&out, "evidence", NULL, row->evidence);
        add_readings(&out, "evidence", &row->readings);
        if (row == report->lead) {
            csv_add_words(&out, "lead", "reason", report->reason ? report->reason : "");
            csv_add_words(&out, "lead", "next", report->next);
        }
    }
}

void csv_add_check(Page *page, const CheckResult *check) {
    CsvRow out = {page,
                  "check",
                  check->query,
                  .number = check->row + 1,
                  .key_names = check->key_names,
                  .keys = check->key.list};
    csv_open_row(&out);
    csv_add_words(&out, "status", NULL, check_status_name(check->status));
    csv_add_line(&out, (CsvLine){"value", .value = check->value, .unit = check->unit});
    csv_add_line(&out, (CsvLine){"limit", .value = check->limit, .unit = check->unit});
    csv_add_words(&out, "reason", NULL, check->reason);
    csv_add_words(&out, "doc", NULL, check->doc);
    csv_add_omitted((CsvRow){page, .query = check->query}, check->omitted);
}

static void add_evidence(const CsvRow *row, const char *measure, const Evidences *all) {
    vec_each (evidence, all) {
        csv_add_words(row, measure, evidence->cause, evidence->text);
        csv_add_words(row, measure, "query", evidence->query);
        add_readings(row, measure, &evidence->readings);
    }
}

void csv_add_finding(Page *page, const Finding *finding) {
    Value keys[] = {string_value(finding->cause),
                    finding->pid ? integer_value(finding->pid) : NULL_VALUE,
                    optional_string_value(finding->comm)};
    CsvRow out = {page, "finding", .number = finding->rank,
                  .key_names = {(const char *[]){"cause", "pid", "comm"}, .count = COUNT_OF(keys)},
                  .keys = {keys, .count = COUNT_OF(keys)}};
    csv_open_row(&out);
    csv_add_words(&out, "summary", NULL, finding->summary);
    vec_each (detail, &finding->culprit)
        csv_add_words(&out, "culprit", detail->name, detail->value);
    Strings chain = finding_chain_pieces(page->scratch, finding, "-", "->");
    if (chain.count)
        csv_add_words(&out, "chain", NULL, strings_join(page->scratch, &chain, " "));
    if (finding->stack.count)
        csv_add_words(&out, "stack", NULL, strings_join(page->scratch, &finding->stack, ";"));
    csv_add_words(&out, "advice", NULL, finding->advice);
    add_evidence(&out, "evidence", &finding->evidence);
    add_evidence(&out, "ruled_out", &finding->ruled_out);
    vec_each (note, &finding->notes)
        csv_add_words(&out, "note", NULL, *note);
}

void csv_add_table(Page *page, const ResultTable *table) {
    const char *name = table_full_name(page->scratch, table);
    size_t count = table->columns.count;
    CsvField *fields = arena_array(page->scratch, CsvField, count);
    for (size_t i = 0; i < count; i++)
        fields[i] = (CsvField){table->columns.items[i].name, .is_key = table_names_rows(table, i)};
    for (size_t row = 0; row < table->rows.count; row++) {
        for (size_t i = 0; i < count; i++) {
            fields[i].value = table->rows.items[row][i];
            fields[i].unit = table_cell_unit(table, row, i);
        }
        csv_add_fields(&(CsvRow){page, "sheet", name, .number = row + 1}, fields, count);
    }
    CsvRow out = {page, "sheet", .query = name};
    csv_open_row(&out);
    vec_each (remark, &table->remarks)
        csv_add_words(&out, "remark", NULL, *remark);
    csv_add_words(&out, "next", NULL, table->next);
}
