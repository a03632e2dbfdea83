// The lines of the method: USE reports, checks, findings and tables.
#include "results/saved/line.h"

static Readings read_readings(SavedLine *line, const Json *object) {
    Readings readings = {0};
    const Json *members = limited(line, get_object(line, object, "readings"));
    json_each (member, members)
        vec_push(line->arena, &readings,
                 (Reading){member->name,
                           get_unit(line, get_object(line, object, "units"), member->name),
                           get_real(line, members, member->name)});
    return readings;
}

static Level get_level(SavedLine *line, const Json *object, const char *name) {
    return (Level){get_real(line, object, name),
                   get_real(line, object, arena_printf(line->arena, "%s_peak", name))};
}

Entry read_use(SavedLine *line, const Json *object) {
    UseReport *report = arena_new(line->arena, UseReport);
    report->start =
        json_get(object, "start") ? get_time(line, object, "start") : line->reader->run_start;
    report->duration = get_duration(line, object);
    json_each (item, need(line, object, "rows", JSON_ARRAY)) {
        int verdict = get_choice(line, item, "verdict", verdict_names);
        UseRow row = {resource_find(need(line, item, "resource", JSON_STRING)->text),
                      get_string(line, item, "instance"),
                      get_level(line, item, "utilization"),
                      get_level(line, item, "saturation"),
                      get_real(line, item, "errors"),
                      verdict == NONE ? VERDICT_UNKNOWN : (Verdict)verdict,
                      get_string(line, item, "evidence"),
                      read_readings(line, item)};
        if (row.resource != RESOURCE_COUNT)
            vec_push(line->arena, &report->rows, row);
    }
    const Json *lead = get_object(line, object, "lead");
    report->lead =
        vec_find(row, &report->rows,
                 equal(resource_name(row->resource), get_string(line, lead, "resource")) &&
                     equal(row->instance, get_string(line, lead, "instance")));
    if (report->lead) {
        report->reason = json_get(lead, "reason") ? get_string(line, lead, "reason") : "stands out";
        report->next = find_string(line, lead, "next");
    }
    return (Entry){ENTRY_USE, .use = report};
}

// Where the line does not say, a check's rows are the lines of it that follow one another.
static uint64_t get_check_row(SavedLine *line, const Json *object, const char *query) {
    SavedReader *reader = line->reader;
    if (json_get(object, "row"))
        return get_count(line, object, "row");
    if (reader->last_check && equal(reader->last_check, query))
        return ++reader->last_check_row;
    reader->last_check = arena_strdup(reader->diagnostics->arena, query);
    reader->last_check_row = 0;
    return 0;
}

Entry read_check(SavedLine *line, const Json *object) {
    const char *query = need(line, object, "query", JSON_STRING)->text;
    int status = get_choice(line, object, "status", check_status_names);
    Strings names = limited(line, get_array(line, object, "keys"))->count
                        ? get_strings(line, object, "keys")
                        : read_names(line, limited(line, get_object(line, object, "key")));
    CheckResult check = {.query = query,
                         .name = find_string(line, object, "name"),
                         .doc = find_string(line, object, "doc"),
                         .key_names = names,
                         .key_units = get_units(line, object, &names),
                         .key = read_key(line, object, &names),
                         .status = status == NONE ? CHECK_UNKNOWN : (CheckStatus)status,
                         .value = get_number(line, object, "value"),
                         .limit = get_number(line, object, "limit"),
                         .unit = get_unit(line, object, "unit"),
                         .reason = find_string(line, object, "reason"),
                         .row = get_check_row(line, object, query),
                         .omitted = get_count(line, object, "omitted")};
    return (Entry){ENTRY_CHECK, .check = arena_dup(line->arena, &check)};
}

static Evidences read_evidence(SavedLine *line, const Json *object, const char *name) {
    Evidences all = {0};
    json_each (item, get_array(line, object, name)) {
        bool is_text = item->kind == JSON_STRING;
        const char *cause = equal(name, "ruled_out") ? get_string(line, item, "cause") : NULL;
        vec_push(line->arena, &all,
                 (Evidence){cause, is_text ? item->text : get_string(line, item, "text"),
                            find_string(line, item, "query"), read_readings(line, item)});
    }
    return all;
}

Entry read_finding(SavedLine *line, const Json *object) {
    const Json *rank = json_get(object, "rank");
    Finding *finding = arena_new(line->arena, Finding);
    *finding = (Finding){.cause = need(line, object, "cause", JSON_STRING)->text,
                         .rank = rank ? (unsigned)as_integer(line, rank, 0, INT32_MAX)
                                      : line->reader->finding_count + 1,
                         .pid = (int)get_integer(line, object, "pid", 0, INT32_MAX),
                         .comm = find_string(line, object, "comm"),
                         .summary = get_string(line, object, "summary"),
                         .stack = get_strings(line, object, "stack"),
                         .advice = find_string(line, object, "advice"),
                         .evidence = read_evidence(line, object, "evidence"),
                         .ruled_out = read_evidence(line, object, "ruled_out"),
                         .notes = get_strings(line, object, "notes")};
    line->reader->finding_count++;
    json_each (index, get_array(line, object, "inlined"))
        if (finding->stack.count)
            vec_push(line->arena, &finding->inlined,
                     (int)as_integer(line, index, 0, finding->stack.count - 1));
    json_each (member, get_object(line, object, "culprit"))
        if (member->kind == JSON_STRING)
            vec_push(line->arena, &finding->culprit, (Detail){member->name, member->text});
    json_each (link, get_array(line, object, "chain"))
        vec_push(line->arena, &finding->chain,
                 (ChainLink){(int)get_integer(line, link, "pid", 0, INT32_MAX),
                             get_string(line, link, "comm"), get_string(line, link, "on"),
                             find_string(line, link, "object"), get_real(line, link, "share")});
    return (Entry){ENTRY_FINDING, .finding = finding};
}

Entry read_table(SavedLine *line, const Json *object) {
    Arena *arena = line->arena;
    ResultTable *table = arena_new(arena, ResultTable);
    *table = (ResultTable){.name = get_string(line, object, "name"),
                           .title = get_string(line, object, "title"),
                           .guide = find_string(line, object, "guide"),
                           .remarks = get_strings(line, object, "remarks"),
                           .next = find_string(line, object, "next")};
    const Json *units = get_object(line, object, "units");
    json_each (item, limited(line, get_array(line, object, "columns"))) {
        const char *name = as_kind(line, item, JSON_STRING)->text;
        vec_push(arena, &table->columns,
                 (TableColumn){name, get_unit(line, units, name),
                               equal(get_string(line, units, name), "row")});
    }
    json_each (item, get_array(line, object, "row_units")) {
        Unit unit = UNIT_NONE;
        bool is_known = unit_parse(as_kind(line, item, JSON_STRING)->text, &unit);
        vec_push(arena, &table->row_units, is_known ? unit : UNIT_NONE);
    }
    for (const Json *row = get_array(line, object, "rows")->first; row && !line->problem;
         row = row->next) {
        Value *cells = arena_array(arena, Value, table->columns.count);
        for (size_t i = 0; i < table->columns.count; i++) {
            const Json *cell = need_any(line, row, table->columns.items[i].name);
            if (cell && cell->kind != JSON_ARRAY && cell->kind != JSON_OBJECT)
                cells[i] = read_plain(line, cell);
        }
        if (!table->columns.count)
            line_refuse(line, "a sheet with rows should have \"columns\"");
        vec_push(arena, &table->rows, cells);
    }
    return (Entry){ENTRY_TABLE, .table = table};
}
