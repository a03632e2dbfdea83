#include "results/saved/merge_verdicts.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

enum { MAX_NOTES = 16 };

static Readings keep_readings(Arena *arena, const Readings *readings) {
    Readings copy = {0};
    vec_each (reading, readings)
        vec_push(arena, &copy,
                 (Reading){optional_strdup(arena, reading->name), reading->unit, reading->value});
    return copy;
}

// The three parts tell one verdict from the others of its kind.
static void **slot_for(MergedVerdicts *merged, KeyTable *table, Value first, Value second,
                       const char *host) {
    Value parts[] = {first, second, string_value(host)};
    Value key = {VALUE_TUPLE, .list = {parts, NULL, COUNT_OF(parts)}};
    KeyEntry *entry = key_table_entry(merged->arena, table, &key);
    if (!entry->value) {
        key = value_copy(merged->arena, &key);
        entry->key = arena_copy(merged->arena, &key, sizeof key);
    }
    return &entry->value;
}

static void add_use(MergedVerdicts *merged, const char *host, const UseReport *report) {
    Arena *arena = merged->arena;
    if (!merged->use.count || report->start < merged->use_start)
        merged->use_start = report->start;
    merged->use_duration = MAX(merged->use_duration, report->duration);
    vec_each (row, &report->rows) {
        void **slot = slot_for(merged, &merged->use_by_key, integer_value(row->resource),
                               string_value(row->instance), merged->is_by_host ? host : "");
        MergedUse *use = *slot;
        if (!use) {
            use = *slot = arena_new(arena, MergedUse);
            vec_push(arena, &merged->use, use);
        }
        if (use->count++ && !use_row_is_worse(row, &use->worst))
            continue;
        bool is_lead = row == report->lead;
        *use = (MergedUse){*row, host, use->count,
                           optional_strdup(arena, is_lead ? report->reason : NULL),
                           optional_strdup(arena, is_lead ? report->next : NULL)};
        use->worst.instance = optional_strdup(arena, row->instance);
        use->worst.evidence = optional_strdup(arena, row->evidence);
        use->worst.readings = keep_readings(arena, &row->readings);
    }
}

double check_distance(const CheckResult *check) {
    return value_is_number(&check->value) && value_is_number(&check->limit)
               ? (double)fabsl(value_as_real(&check->value) - value_as_real(&check->limit))
               : NAN;
}

// Of two that fail, the further from the limit; of two that pass, the nearer.
static bool is_worse_check(const CheckResult *check, const CheckResult *than) {
    if (check->status != than->status)
        return check_severity(check->status) > check_severity(than->status);
    return check->status == CHECK_FAIL ? check_distance(check) > check_distance(than)
                                       : check_distance(check) < check_distance(than);
}

const MergedCheck *merged_verdicts_find_check(const MergedVerdicts *merged, const char *query,
                                              const Value *key) {
    Value parts[] = {string_value(query), *key, string_value("")};
    return key_table_find(&merged->check_rows_by_key,
                          &(Value){VALUE_TUPLE, .list = {parts, NULL, COUNT_OF(parts)}});
}

static void add_check(MergedVerdicts *merged, const char *host, const CheckResult *check) {
    Arena *arena = merged->arena;
    MergedChecks *group = named_list_item(arena, &merged->checks, check->query);
    group->doc = group->doc ? group->doc : optional_strdup(arena, check->doc);
    group->omitted += check->omitted;

    void **slot = slot_for(merged, &merged->check_rows_by_key, string_value(check->query),
                           check->key, merged->is_by_host ? host : "");
    MergedCheck *row = *slot;
    if (!row) {
        row = *slot = arena_new(arena, MergedCheck);
        vec_push(arena, &group->rows, row);
    }
    row->failed_count += check->status == CHECK_FAIL;
    row->unknown_count += check->status == CHECK_UNKNOWN;
    if (row->count++ && !is_worse_check(check, &row->worst))
        return;
    row->host = host;
    CheckResult *worst = &row->worst;
    *worst = *check;
    worst->query = group->name;
    worst->name = optional_strdup(arena, check->name);
    worst->doc = NULL;
    worst->key_names = strings_copy(arena, &check->key_names);
    worst->key_units = arena_copy(arena, check->key_units, check->key_names.count * sizeof(Unit));
    worst->key = value_copy(arena, &check->key);
    worst->reason = optional_strdup(arena, check->reason);
}

static Evidences keep_evidence(Arena *arena, const Evidences *all) {
    Evidences copy = {0};
    vec_each (item, all)
        vec_push(arena, &copy,
                 (Evidence){optional_strdup(arena, item->cause), optional_strdup(arena, item->text),
                            optional_strdup(arena, item->query),
                            keep_readings(arena, &item->readings)});
    return copy;
}

static void add_finding(MergedVerdicts *merged, const char *host, const Finding *finding) {
    Arena *arena = merged->arena;
    // One from an earlier merge by host has its host already.
    const char *known_host = finding_host(finding), *own_host = merged->is_by_host ? host : "";
    void **slot = slot_for(merged, &merged->findings_by_key, string_value(finding->cause),
                           string_value(finding->comm ? finding->comm : ""),
                           known_host ? known_host : own_host);
    CommonFinding *common = *slot;
    if (!common) {
        common = *slot = arena_new(arena, CommonFinding);
        common->host = host;
        common->first = (Finding){.cause = optional_strdup(arena, finding->cause),
                                  .pid = finding->pid,
                                  .comm = optional_strdup(arena, finding->comm),
                                  .summary = optional_strdup(arena, finding->summary),
                                  .stack = strings_copy(arena, &finding->stack),
                                  .inlined = finding->inlined,
                                  .advice = optional_strdup(arena, finding->advice),
                                  .evidence = keep_evidence(arena, &finding->evidence)};
        vec_move_to(arena, &common->first.inlined);
        if (merged->is_by_host && !known_host)
            vec_push(arena, &common->first.culprit, (Detail){"host", host});
        vec_each (detail, &finding->culprit)
            vec_push(arena, &common->first.culprit,
                     (Detail){optional_strdup(arena, detail->name),
                              optional_strdup(arena, detail->value)});
        vec_each (link, &finding->chain)
            vec_push(arena, &common->first.chain,
                     (ChainLink){link->pid, arena_strdup(arena, link->comm),
                                 arena_strdup(arena, link->on),
                                 optional_strdup(arena, link->object), link->share});
        vec_push(arena, &merged->findings, common);
    }
    common->count++;
    // What one host could not see qualifies the finding, whichever host speaks for it.
    vec_each (note, &finding->notes)
        if (common->first.notes.count < MAX_NOTES)
            vec_push(arena, &common->first.notes, arena_printf(arena, "On %s: %s", host, *note));
        else
            common->omitted_notes++;
}

bool merged_verdicts_add(MergedVerdicts *merged, const char *host, const Entry *entry) {
    if (entry->kind == ENTRY_USE)
        add_use(merged, host, entry->use);
    else if (entry->kind == ENTRY_CHECK)
        add_check(merged, host, entry->check);
    else if (entry->kind == ENTRY_FINDING)
        add_finding(merged, host, entry->finding);
    else
        return false;
    return true;
}

bool merged_verdicts_are_empty(const MergedVerdicts *merged) {
    return !merged->use.count && !merged->checks.count && !merged->findings.count;
}

// The figures of two resources cannot be compared.
static bool leads_before(const UseRow *row, const UseRow *than) {
    return row->resource == than->resource ? use_row_is_worse(row, than)
                                           : row->verdict > than->verdict;
}

static void publish_use(MergedVerdicts *merged, Listener *listener, void *context) {
    UseReport report = {merged->use_start, .duration = merged->use_duration};
    const MergedUse *lead = NULL;
    size_t lead_row = 0;
    for (Resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        vec_each (each, &merged->use) {
            const MergedUse *use = *each;
            if (use->worst.resource != resource)
                continue;
            if (use->reason && (!lead || leads_before(&use->worst, &lead->worst))) {
                lead = use;
                lead_row = report.rows.count;
            }
            vec_push(merged->arena, &report.rows, use->worst);
            vec_last(&report.rows).instance =
                arena_printf(merged->arena, "%s:%s", use->host, use->worst.instance);
        }
    }
    if (lead) {
        report.lead = &report.rows.items[lead_row];
        report.reason = lead->reason;
        report.next = lead->next;
    }
    if (report.rows.count)
        listener(context, &(Entry){ENTRY_USE, .use = &report});
}

static int worst_check_first(const void *left, const void *right) {
    const CheckResult *a = &(*(MergedCheck *const *)left)->worst,
                      *b = &(*(MergedCheck *const *)right)->worst;
    int order = is_worse_check(b, a) - is_worse_check(a, b);
    return order ? order : value_compare(&a->key, &b->key);
}

Keying keying_by_host(Arena *arena, const Strings *names, const Unit *units) {
    Keying keying = {.units = arena_array(arena, Unit, names->count + 1)};
    vec_push(arena, &keying.names, "host");
    for (size_t i = 0; i < names->count; i++) {
        if (equal(names->items[i], "host"))
            keying.names.items[0] = arena_printf(arena, "host%zu", names->count);
        vec_push(arena, &keying.names, names->items[i]);
        keying.units[i + 1] = units[i];
    }
    return keying;
}

ValueList key_with_host(Arena *arena, const char *host, const ValueList *key) {
    Value *items = arena_array(arena, Value, key->count + 1);
    items[0] = string_value(host);
    for (size_t i = 0; i < key->count; i++)
        items[i + 1] = key->items[i];
    return (ValueList){items, NULL, key->count + 1};
}

static void publish_checks(MergedVerdicts *merged, MergedChecks *group, Listener *listener,
                           void *context) {
    Arena *arena = merged->arena;
    vec_sort(&group->rows, worst_check_first);
    for (size_t i = 0; i < group->rows.count; i++) {
        const MergedCheck *row = group->rows.items[i];
        CheckResult check = row->worst;
        if (merged->is_by_host) {
            Keying keying = keying_by_host(arena, &check.key_names, check.key_units);
            check.key_names = keying.names;
            check.key_units = keying.units;
            check.key.list = key_with_host(arena, row->host, &check.key.list);
        }
        Text reason = {0};
        if (check.reason)
            text_printf(&reason, "%s; ", check.reason);
        text_printf(&reason, "%son %s", row->count > 1 ? "at worst, " : "", row->host);
        if (row->count > 1 && check.status != CHECK_PASS)
            text_printf(&reason, "; of %zu runs, %zu failed and %zu could not tell", row->count,
                        row->failed_count, row->unknown_count);
        check.reason = text_finish(&reason, arena);
        check.row = i;
        check.doc = i + 1 == group->rows.count ? group->doc : NULL;
        check.omitted = i + 1 == group->rows.count ? group->omitted : 0;
        listener(context, &(Entry){ENTRY_CHECK, .check = &check});
    }
}

static int commonest_first(const void *left, const void *right) {
    const CommonFinding *a = *(CommonFinding *const *)left, *b = *(CommonFinding *const *)right;
    int order = equal(a->first.cause, "none") - equal(b->first.cause, "none");
    order = order ? order : COMPARE(b->count, a->count);
    return order ? order : (int)a->first.rank - (int)b->first.rank;
}

void merged_verdicts_publish(MergedVerdicts *merged, Listener *listener, void *context) {
    Arena *arena = merged->arena;
    publish_use(merged, listener, context);
    vec_each (group, &merged->checks)
        publish_checks(merged, *group, listener, context);
    for (size_t i = 0; i < merged->findings.count; i++)
        merged->findings.items[i]->first.rank = (unsigned)i;
    vec_sort(&merged->findings, commonest_first);
    for (size_t i = 0; i < merged->findings.count; i++) {
        const CommonFinding *common = merged->findings.items[i];
        Finding finding = common->first;
        finding.rank = (unsigned)i + 1;
        if (common->omitted_notes)
            vec_push(arena, &finding.notes,
                     arena_printf(arena, "Further notes left out: %zu.", common->omitted_notes));
        finding.summary = common->count > 1
                              ? arena_printf(arena, "In %zu runs. On %s: %s", common->count,
                                             common->host, finding.summary)
                              : arena_printf(arena, "On %s: %s", common->host, finding.summary);
        listener(context, &(Entry){ENTRY_FINDING, .finding = &finding});
    }
}
