#include "results/model/verdicts.h"

#include <math.h>

const char *const verdict_names[] = {
    [VERDICT_UNKNOWN] = "unknown",     [VERDICT_OK] = "ok",         [VERDICT_BUSY] = "busy",
    [VERDICT_SATURATED] = "saturated", [VERDICT_ERRORS] = "errors", NULL};
const char *const check_status_names[] = {
    [CHECK_PASS] = "pass", [CHECK_FAIL] = "fail", [CHECK_UNKNOWN] = "unknown", NULL};

const char *verdict_name(Verdict verdict) {
    return verdict_names[verdict];
}

bool use_row_is_worse(const UseRow *row, const UseRow *than) {
    if (row->verdict != than->verdict)
        return row->verdict == VERDICT_UNKNOWN    ? than->verdict <= VERDICT_BUSY
               : than->verdict == VERDICT_UNKNOWN ? row->verdict > VERDICT_BUSY
                                                  : row->verdict > than->verdict;
    const double own[] = {row->errors, row->saturation.mean, row->utilization.mean};
    const double other[] = {than->errors, than->saturation.mean, than->utilization.mean};
    for (size_t i = row->verdict > VERDICT_BUSY ? 0 : 2; i < COUNT_OF(own); i++)
        if (own[i] > other[i] || own[i] < other[i])
            return own[i] > other[i];
    return false;
}

double reading_value(const Readings *readings, const char *name) {
    const Reading *found = vec_find(reading, readings, equal(reading->name, name));
    return found ? found->value : NAN;
}

const char *check_status_name(CheckStatus status) {
    return check_status_names[status];
}

int check_severity(CheckStatus status) {
    return status == CHECK_FAIL ? 2 : status == CHECK_UNKNOWN;
}

const char *finding_host(const Finding *finding) {
    const Detail *host = vec_find(detail, &finding->culprit, equal(detail->name, "host"));
    return host ? host->value : NULL;
}

Strings finding_frame_labels(Arena *arena, const Finding *finding) {
    Strings labels = strings_copy(arena, &finding->stack);
    vec_each (index, &finding->inlined)
        labels.items[*index] = arena_printf(arena, "%s" INLINED_MARK, finding->stack.items[*index]);
    return labels;
}

Strings finding_chain_pieces(Arena *arena, const Finding *finding, const char *line,
                             const char *arrow) {
    Strings pieces = {0};
    vec_each (link, &finding->chain) {
        if (!pieces.count)
            vec_push(arena, &pieces, link->comm);
        const char *object = link->object, *on = link->on;
        if (object && equal(on, "sql"))
            object = arena_printf(arena, "\"%s\"", object);
        bool is_last = link == &vec_last(&finding->chain);
        const char *label = !object || is_last ? on
                            : starts_with(object, arena_printf(arena, "%s:[", on))
                                ? object
                                : arena_printf(arena, "%s %s", on, object);
        const char *next = is_last ? object : link[1].comm;
        vec_push(arena, &pieces,
                 next ? arena_printf(arena, "%s %s %s %s", line, label, arrow, next)
                      : arena_printf(arena, "%s %s", arrow, label));
    }
    return pieces;
}
