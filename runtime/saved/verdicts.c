// The lines of the method: USE reports, checks, findings and sheets.
#include <math.h>

#include "runtime/saved/line.h"

static Value read_cell(Line *line, const Json *node) {
    bool is_list = node && (node->kind == JSON_ARRAY || node->kind == JSON_OBJECT);
    return is_list ? NULL_VALUE : read_plain(line, node);
}

static Readings read_readings(Line *line, const Json *object) {
    Readings readings = {0};
    const Json *members = limited(line, get_object(line, object, "readings"));
    json_each(member, members) vec_push(
        line->arena, &readings,
        (Reading){member->name, get_unit(line, get_object(line, object, "units"), member->name),
                  get_real(line, members, member->name)});
    return readings;
}

static UseRow read_use_row(Line *line, const Json *object) {
    UseRow row = {resource_find(get_string(line, object, "resource")),
                  get_string(line, object, "instance"),
                  {get_real(line, object, "utilization"), get_real(line, object, "utilization_peak")},
                  {get_real(line, object, "saturation"), get_real(line, object, "saturation_peak")},
                  get_real(line, object, "errors"),
                  VERDICT_ERRORS,
                  get_string(line, object, "evidence"),
                  read_readings(line, object)};
    const char *verdict = get_string(line, object, "verdict");
    while (row.verdict > VERDICT_UNKNOWN && !equal(verdict_name(row.verdict), verdict))
        row.verdict--;
    return row;
}

bool read_use(Line *line, const Json *object, Entry *entry) {
    const Json *lead = get_object(line, object, "lead");
    UseReport *report = arena_new(line->arena, UseReport);
    *report = (UseReport){get_time(line, object, "start"), get_duration(line, object),
                          .reason = find_string(line, lead, "reason"),
                          .next = find_string(line, lead, "next")};
    json_each(item, need(line, object, "rows", JSON_ARRAY)) {
        UseRow row = read_use_row(line, item);
        if (row.resource < RESOURCE_COUNT)
            vec_push(line->arena, &report->rows, row);
    }
    vec_each (row, &report->rows)
        if (equal(resource_name(row->resource), get_string(line, lead, "resource")) &&
            equal(row->instance, get_string(line, lead, "instance")))
            report->lead = row;
    *entry = (Entry){ENTRY_USE, .use = report};
    return true;
}

bool read_check(Line *line, const Json *object, Entry *entry) {
    (void)line, (void)object, (void)entry;
    return false;
}

static Evidences read_evidence(Line *line, const Json *object, const char *name) {
    Evidences all = {0};
    json_each(item, get_array(line, object, name)) {
        bool is_text = item->kind == JSON_STRING;
        const char *cause = equal(name, "ruled_out") ? get_string(line, item, "cause") : NULL;
        vec_push(line->arena, &all,
                 (Evidence){cause, is_text ? item->text : get_string(line, item, "text"),
                            find_string(line, item, "query"), read_readings(line, item)});
    }
    return all;
}

bool read_finding(Line *line, const Json *object, Entry *entry) {
    const Json *rank = json_get(object, "rank");
    Finding *finding = arena_new(line->arena, Finding);
    *finding = (Finding){.cause = need(line, object, "cause", JSON_STRING)->text,
                         .rank = rank ? (unsigned)as_integer(line, rank, 0, INT32_MAX)
                                      : line->reader->finding_count + 1,
                         .pid = (int)as_integer(line, json_get(object, "pid"), 0, INT32_MAX),
                         .comm = find_string(line, object, "comm"),
                         .summary = get_string(line, object, "summary"),
                         .stack = get_strings(line, object, "stack"),
                         .advice = find_string(line, object, "advice"),
                         .evidence = read_evidence(line, object, "evidence"),
                         .ruled_out = read_evidence(line, object, "ruled_out"),
                         .notes = get_strings(line, object, "notes")};
    line->reader->finding_count++;
    json_each(member, get_object(line, object, "culprit")) if (member->kind == JSON_STRING)
        vec_push(line->arena, &finding->culprit, (Detail){member->name, member->text});
    *entry = (Entry){ENTRY_FINDING, .finding = finding};
    return true;
}

bool read_sheet(Line *line, const Json *object, Entry *entry) {
    Arena *arena = line->arena;
    Sheet *sheet = arena_new(arena, Sheet);
    *sheet = (Sheet){.name = get_string(line, object, "name"),
                     .title = get_string(line, object, "title"),
                     .guide = find_string(line, object, "guide"),
                     .remarks = get_strings(line, object, "remarks"),
                     .next = find_string(line, object, "next")};
    const Json *units = get_object(line, object, "units");
    json_each(item, limited(line, get_array(line, object, "columns"))) {
        const char *name = as_kind(line, item, JSON_STRING)->text;
        vec_push(arena, &sheet->columns,
                 (SheetColumn){name, get_unit(line, units, name),
                               equal(get_string(line, units, name), "row")});
    }
    json_each(item, get_array(line, object, "row_units")) {
        Unit unit = UNIT_NONE;
        bool is_known = unit_parse(as_kind(line, item, JSON_STRING)->text, &unit);
        vec_push(arena, &sheet->row_units, is_known ? unit : UNIT_NONE);
    }
    for (const Json *row = get_array(line, object, "rows")->first; row && !line->problem;
         row = row->next) {
        Value *cells = arena_array(arena, Value, sheet->columns.count);
        for (size_t i = 0; i < sheet->columns.count; i++) {
            const Json *cell = json_find(row, sheet->columns.items[i].name);
            if (!cell)
                line_refuse(line, "\"%.60s\" is missing", sheet->columns.items[i].name);
            cells[i] = read_cell(line, cell);
        }
        if (!sheet->columns.count)
            line_refuse(line, "a sheet with rows should have \"columns\"");
        vec_push(arena, &sheet->rows, cells);
    }
    *entry = (Entry){ENTRY_SHEET, .sheet = sheet};
    return true;
}
