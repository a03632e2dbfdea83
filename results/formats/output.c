#include "results/formats/output.h"

#include <string.h>
#include <strings.h>

#include "base/numbers.h"
#include "results/model/explanation.h"

const OutputFormat *const output_formats[] = {
    &text_format, &json_format,  &csv_format,   &folded_format, &svg_format, &html_format,
    &prom_format, &pprof_format, &trace_format, &junit_format,  NULL};

// The longest ending decides, as `.trace.json` does against `.json`.
const OutputFormat *output_format_for_file(const char *path) {
    const OutputFormat *found = NULL;
    size_t longest = 0, length = strlen(path);
    for (const OutputFormat *const *format = output_formats; *format; format++) {
        for (size_t i = 0; i < COUNT_OF((*format)->endings) && (*format)->endings[i]; i++) {
            size_t size = strlen((*format)->endings[i]);
            if (size > longest && size <= length &&
                strcasecmp(path + length - size, (*format)->endings[i]) == 0) {
                found = *format;
                longest = size;
            }
        }
    }
    return found;
}

void report_unmet_need(Diagnostics *diagnostics, const OutputFormat *format) {
    bool is_trace = format->needs == NEEDS_LATENCIES;
    diagnostic_help(
        report_error(diagnostics, NO_SPAN, "there is nothing here to write as %s", format->name),
        is_trace ? "that takes events with a `latency`, as in `syscall: trace(name, latency)`"
                 : "that takes a check, as in `check disk: p99(latency) < 20ms`, or `useq diff`");
}

static bool add_explanation(const OutputFormat *format, Page *page, const Result *result) {
    bool draws = format->draws || format->explanations == EXPLANATIONS_DRAWN;
    if (draws)
        format->result(page, (Result[]){explanation_by_stack(page->scratch, result)});
    if (format->table && !format->draws)
        format->table(page, (ResultTable[]){explanation_table(page->scratch, result)});
    return draws || format->table;
}

#define ADD(member) (format->member && (format->member(page, entry->member), true))

bool format_add(const OutputFormat *format, Page *page, const Entry *entry) {
    if ((entry->is_undrawn && format->draws) || (entry->is_inexact && !format->is_verbatim))
        return false;
    switch (entry->kind) {
    case ENTRY_START:
        return ADD(start);
    case ENTRY_END:
        return ADD(end);
    case ENTRY_RESULT:
        return entry->result->is_explanation && format->explanations != EXPLANATIONS_AS_ROWS
                   ? add_explanation(format, page, entry->result)
                   : ADD(result);
    case ENTRY_EVENT:
        return ADD(event);
    case ENTRY_MAP:
        if (entry->opens_last_maps && format->before_last_maps)
            text_add(page->text, format->before_last_maps);
        return format->map && (format->map(page, entry->result), true);
    case ENTRY_VALUE:
        return ADD(value);
    case ENTRY_MESSAGE:
        return ADD(message);
    case ENTRY_COMPLAINT:
        return ADD(complaint);
    case ENTRY_USE:
        return ADD(use);
    case ENTRY_CHECK:
        return ADD(check);
    case ENTRY_FINDING:
        return ADD(finding);
    case ENTRY_TABLE:
        return ADD(table);
    }
    return false;
}

void page_add_complaint(Page *page, const Complaint *complaint) {
    Bytes text = complaint->text;
    text_printf(page->text, "%s:%u:%u: %s: ", complaint->file, complaint->line, complaint->column,
                complaint->is_error ? "ERROR" : "WARNING");
    text_append(page->text, text.bytes, text.length);
    if (!text.length || text.bytes[text.length - 1] != '\n')
        text_add_char(page->text, '\n');
}

void page_add_time(Page *page, Text *text, uint64_t time, const char *format, bool is_local,
                   int decimals) {
    time_t second = (time_t)(time / NANOSECONDS_PER_SECOND);
    if (second != page->formatted_second || !page->formatted_time[0]) {
        struct tm parts = {0};
        (is_local ? localtime_r : gmtime_r)(&second, &parts);
        strftime(page->formatted_time, sizeof page->formatted_time, format, &parts);
        page->formatted_second = second;
    }
    text_add(text, page->formatted_time);
    char fraction[] = ".000000000";
    uint64_t rest = time % NANOSECONDS_PER_SECOND;
    for (size_t i = sizeof fraction - 2; rest; rest /= 10)
        fraction[i--] = (char)('0' + rest % 10);
    text_append(text, fraction, decimals ? (size_t)decimals + 1 : 0);
}

const char *time_text(Arena *arena, uint64_t time, const char *format, int decimals) {
    Text text = {0};
    page_add_time(&(Page){0}, &text, time, format, true, decimals);
    return text_finish(&text, arena);
}
