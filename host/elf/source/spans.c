#include "host/elf/source/spans.h"

enum { MAX_SPANS = 1 << 19, MAX_NESTED_SPANS = 64 };

bool spans_add(const SpanLimits *limits, CodeSpans *spans, CodeSpan span) {
    if (spans->count == MAX_SPANS)
        return effort_stop(limits->effort, EFFORT_TOO_LARGE);
    if (span.start && limits->code_start <= span.start && span.start < span.end)
        vec_push(limits->arena, spans, span);
    return effort_goes_on(limits->effort);
}

static int compare_spans(const void *left_place, const void *right_place) {
    const CodeSpan *left = left_place, *right = right_place;
    return left->start != right->start ? COMPARE(left->start, right->start)
           : left->end != right->end   ? COMPARE(right->end, left->end)
                                       : COMPARE(left->where, right->where);
}

void spans_sort(CodeSpans *spans) {
    vec_sort(spans, compare_spans);
    vec_keep(span, spans,
             span == spans->items || span->start != span[-1].start || span->end != span[-1].end);
}

const CodeSpan *spans_find(const CodeSpans *spans, uint64_t address) {
    size_t count = vec_bisect(span, spans, span->start <= address);
    for (size_t back = 1; back <= count && back <= MAX_NESTED_SPANS; back++)
        if (address < spans->items[count - back].end)
            return &spans->items[count - back];
    return NULL;
}
