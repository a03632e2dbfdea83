// .debug_aranges lists the units' code, but clang leaves its units out, even in a program that has
// the section. So when the list fails, the units that it lacks are asked one by one.
#include "host/elf/source/unit_index.h"

enum { FUNCTION_ALIGNMENT = 16, MANY_SPANS = 1 << 16, MAX_LISTED_UNITS = 1 << 18 };

// C++ has a range for each function, and repeats it in every unit that has a copy of the function.
// Only the first unit's is kept. Where there are still very many, neighbours are joined.
static bool add_span(UnitIndex *index, const SpanLimits *limits, CodeSpan span) {
    CodeSpans *spans = &index->spans;
    CodeSpan *last = spans->count > MANY_SPANS ? &vec_last(spans) : NULL;
    if (last && last->where == span.where && span.start - last->end < FUNCTION_ALIGNMENT &&
        span.start < span.end) {
        last->end = span.end;
        return true;
    }
    if (spans->count == spans->capacity) {
        spans_sort(spans);
        vec_grow_if_crowded(spans);
    }
    return spans_add(limits, spans, span);
}

static void read_list(UnitIndex *index, const SpanLimits *limits, ByteCursor rest) {
    while (rest.left && index->listed.count < MAX_LISTED_UNITS && effort_goes_on(limits->effort)) {
        const uint8_t *first = rest.at;
        uint8_t offset_size = 0;
        ByteCursor set = cursor_take_table(&rest, &offset_size);
        uint64_t version = cursor_number(&set, 2), unit = cursor_number(&set, offset_size);
        uint64_t size = cursor_number(&set, 1), segment_size = cursor_number(&set, 1);
        if (!set.at || version != 2 || segment_size || (size != 4 && size != 8))
            return;
        uint64_t header_size = (uint64_t)(set.at - first);
        cursor_take(&set, round_up(header_size, 2 * size) - header_size);
        table_add(limits->arena, &index->listed, &unit, sizeof unit);
        while (set.left) {
            uint64_t start = cursor_number(&set, size), end = start + cursor_number(&set, size);
            if (!add_span(index, limits, (CodeSpan){start, end, unit}))
                return;
        }
    }
}

static void ask_units(UnitIndex *index, const SpanLimits *limits, const DebugSections *sections) {
    for (UnitHeader header = {0};
         effort_goes_on(limits->effort) && unit_header_read(sections, header.end, &header);) {
        if ((header.type != DW_UT_compile && header.type != DW_UT_skeleton) ||
            table_find(&index->listed, &header.start, sizeof header.start))
            continue;
        Arena scratch = {0};
        OpenUnit unit;
        CodeSpans own = {0};
        if (unit_open(&scratch, sections, header.start, &unit))
            unit_add_spans(&unit, &unit.root, header.start,
                           &(SpanLimits){&scratch, limits->effort, limits->code_start}, &own);
        vec_each (span, &own)
            add_span(index, limits, *span);
        arena_free(&scratch);
    }
}

const CodeSpan *unit_index_find(UnitIndex *index, const SpanLimits *limits,
                                const DebugSections *sections, uint64_t address) {
    if (!index->has_read_list) {
        index->has_read_list = true;
        read_list(index, limits, sections->of[DEBUG_ARANGES]);
        spans_sort(&index->spans);
    }
    if (!index->has_asked_units && !spans_find(&index->spans, address)) {
        index->has_asked_units = true;
        ask_units(index, limits, sections);
        spans_sort(&index->spans);
    }
    return spans_find(&index->spans, address);
}
