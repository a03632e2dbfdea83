// A USE report on one screen. Each resource shows its worst instance, others follow while there is
// room, and the rest fold into a count.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "results/formats/text/text.h"
#include "results/model/table.h"

#define INDENT "    "

enum {
    // Healthy rows never push the report off a small terminal. Troubled ones may take a little
    // more.
    LINES_FOR_HEALTHY = 23,
    LINES_FOR_TROUBLED = 32,
    MAX_NAMES_IN_FOLD = 3,
    NAME_WIDTH = 25,
    UTILIZATION_WIDTH = 11,
    SATURATION_WIDTH = 10,
    PEAK_WIDTH = 6,
    ERRORS_WIDTH = 7,
};

// The rows of one resource, worst first.
typedef struct {
    VEC(const UseRow *) rows;
    size_t shown;
} UseSection;

static int compare_figures(double left, double right) {
    return COMPARE(isnan(right) ? -1 : right, isnan(left) ? -1 : left);
}

// Where shares are not known, as of links, the busier still comes first.
static double traffic(const UseRow *row) {
    return reading_value(&row->readings, "packets");
}

static int worst_first(const void *first, const void *second, void *lead) {
    const UseRow *left = *(const UseRow *const *)first, *right = *(const UseRow *const *)second;
    bool is_troubled = left->verdict > VERDICT_OK;
    const int orders[] = {
        (right == lead) - (left == lead),
        (int)right->verdict - (int)left->verdict,
        is_troubled ? compare_figures(left->saturation.mean, right->saturation.mean) : 0,
        is_troubled ? 0 : compare_figures(traffic(left), traffic(right)),
        compare_figures(left->utilization.mean, right->utilization.mean),
        COMPARE(left, right),
    };
    for (size_t i = 0; i < COUNT_OF(orders); i++)
        if (orders[i])
            return orders[i];
    return 0;
}

static const char *name_of(Page *page, const UseRow *row) {
    const char *resource = resource_name(row->resource);
    return equal(row->instance, "all") && row->resource != RESOURCE_NET
               ? resource
               : arena_printf(page->scratch, "%s %s", resource, row->instance);
}

static void add_cell(Page *page, Ink ink, const char *words, size_t width) {
    size_t length = strlen(words);
    text_repeat(page->text, " ", 1 + (length < width ? width - length : 0));
    page_add_words(page, ink, words);
}

// Thousandths of a percent would only be noise, and would not fit.
static const char *short_figure(Page *page, double figure, Unit unit) {
    double scale = unit.is_share ? 1000 : fabs(figure) < 10 && !unit.seconds ? 100 : 10;
    // One drop in a long window is still a drop.
    if (unit.seconds && figure > 0 && round(figure * scale) == 0)
        return arena_printf(page->scratch, "<%s", figure_text(page->scratch, 1 / scale, unit));
    return figure_text(page->scratch, round(figure * scale) / scale, unit);
}

static void add_level(Page *page, Level level, Unit unit, size_t width) {
    add_cell(page, isnan(level.mean) ? INK_FAINT : INK_PLAIN, short_figure(page, level.mean, unit),
             width);
    add_cell(page, INK_PLAIN, isnan(level.peak) ? "" : short_figure(page, level.peak, unit),
             PEAK_WIDTH);
}

static void add_name(Page *page, const char *name) {
    Text escaped = {0};
    text_add_printable(&escaped, name, strlen(name), page->terminal.utf8);
    size_t width = display_width(escaped.bytes, escaped.length);
    text_free(&escaped);
    page_add_words(page, INK_KEY, name);
    // A long name is kept whole, and its figures go on a line of their own.
    if (width > NAME_WIDTH)
        text_add_char(page->text, '\n');
    text_repeat(page->text, " ", width > NAME_WIDTH ? NAME_WIDTH : NAME_WIDTH - width);
}

static void add_row(Page *page, const UseRow *row, const char *preface) {
    add_name(page, name_of(page, row));
    add_level(page, row->utilization, UNIT_SHARE, UTILIZATION_WIDTH);
    add_level(page, row->saturation, resource_saturation_unit(row->resource), SATURATION_WIDTH);
    add_cell(page, isnan(row->errors) ? INK_FAINT : INK_PLAIN,
             figure_text(page->scratch, row->errors, UNIT_NONE), ERRORS_WIDTH);
    text_add_char(page->text, ' ');
    page_add_words(page,
                   row->verdict > VERDICT_BUSY  ? INK_ALARM
                   : row->verdict == VERDICT_OK ? INK_PLAIN
                                                : INK_CAUTION,
                   verdict_name(row->verdict));
    text_add_char(page->text, '\n');
    if (*preface || *row->evidence)
        page_add_paragraph(page, row->verdict == VERDICT_OK ? INK_FAINT : INK_PLAIN, INDENT,
                           arena_printf(page->scratch, "%s%s", preface, row->evidence));
}

// As "also saturated: vdb, vdc, vdd and 9 more; 180 ok".
static void add_fold(Page *page, const UseSection *section) {
    Text words = {0};
    const UseRow *const *rows = section->rows.items;
    for (size_t first = section->shown, end; first < section->rows.count; first = end) {
        Verdict verdict = rows[first]->verdict;
        for (end = first; end < section->rows.count && rows[end]->verdict == verdict;)
            end++;
        text_separate(&words, "; ");
        if (verdict == VERDICT_OK) {
            text_printf(&words, "%zu more ok", end - first);
            continue;
        }
        size_t named = end - first < MAX_NAMES_IN_FOLD ? end - first : MAX_NAMES_IN_FOLD;
        named = words.length ? 1 : named;
        text_printf(&words, "%zu more %s%s: ", end - first,
                    verdict == VERDICT_ERRORS ? "with " : "", verdict_name(verdict));
        for (size_t i = 0; i < named; i++)
            text_printf(&words, "%s%s", i ? ", " : "", rows[first + i]->instance);
        text_add(&words, first + named < end ? ", ..." : "");
    }
    if (words.length)
        page_add_paragraph(page, INK_PLAIN, "  + ", words.bytes);
    text_free(&words);
}

static void add_section(Page *page, const UseSection *section) {
    size_t count = section->rows.count;
    // Where all is well, one row speaks for all and the count costs no line.
    if (section->shown == 1 && count > 1 && section->rows.items[0]->verdict == VERDICT_OK &&
        vec_last(&section->rows)->verdict == VERDICT_OK) {
        add_row(page, section->rows.items[0],
                arena_printf(page->scratch, "busiest of %zu, all ok: ", count));
        return;
    }
    for (size_t i = 0; i < section->shown; i++)
        add_row(page, section->rows.items[i], "");
    add_fold(page, section);
}

static void add_titles(Page *page) {
    page_use_ink(page, INK_FAINT);
    text_printf(page->text, "%-*s %*s %*s %*s %*s %*s verdict", NAME_WIDTH, "resource",
                UTILIZATION_WIDTH, "utilization", PEAK_WIDTH, "peak", SATURATION_WIDTH,
                "saturation", PEAK_WIDTH, "peak", ERRORS_WIDTH, "errors");
    page_end_titles(page);
}

static void add_lead(Page *page, const UseReport *report) {
    if (!report->lead) {
        Verdict worst = VERDICT_UNKNOWN;
        vec_each (row, &report->rows)
            worst = row->verdict > worst ? row->verdict : worst;
        page_add_words(page, INK_HEADING, "no lead");
        // Trouble may have no lead: its instance has gone, or the report is a merged one.
        text_add(page->text, worst > VERDICT_BUSY       ? "\n"
                             : worst != VERDICT_UNKNOWN ? ": nothing here is holding work up\n"
                                                        : ": nothing could be measured\n");
        return;
    }
    page_add_paragraph(page, INK_HEADING, "lead: ",
                       arena_printf(page->scratch, "%s %s", name_of(page, report->lead),
                                    report->reason ? report->reason : ""));
    if (report->next) {
        text_add(page->text, "next: ");
        page_add_words(page, INK_KEY, report->next);
        text_add_char(page->text, '\n');
    }
}

static void add_body(Page *page, const UseReport *report, const UseSection *sections) {
    if (report->rows.count)
        add_titles(page);
    for (size_t i = 0; i < RESOURCE_COUNT; i++)
        add_section(page, &sections[i]);
    add_lead(page, report);
}

static size_t count_lines(const Page *page, const UseReport *report, const UseSection *sections) {
    Text text = {0};
    Page draft = {.text = &text, .scratch = page->scratch, .terminal = page->terminal};
    add_body(&draft, report, sections);
    size_t lines = 1;
    for (size_t i = 0; i < text.length; i++)
        lines += text.bytes[i] == '\n';
    text_free(&text);
    return lines;
}

// The resources take turns at showing one more row.
static void unfold(const Page *page, const UseReport *report, UseSection *sections,
                   bool is_healthy) {
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (UseSection *section = sections; section < sections + RESOURCE_COUNT; section++) {
            if (section->shown == section->rows.count ||
                (section->rows.items[section->shown]->verdict <= VERDICT_OK) != is_healthy)
                continue;
            section->shown++;
            bool fits = count_lines(page, report, sections) <=
                        (is_healthy ? LINES_FOR_HEALTHY : LINES_FOR_TROUBLED);
            section->shown -= !fits;
            has_grown |= fits;
        }
    }
}

void text_add_use(Page *page, const UseReport *report) {
    UseSection sections[RESOURCE_COUNT] = {0};
    size_t resources = 0;
    vec_each (row, &report->rows)
        vec_push(page->scratch, &sections[row->resource].rows, row);
    for (UseSection *section = sections; section < sections + RESOURCE_COUNT; section++) {
        section->shown = section->rows.count > 0;
        resources += section->shown;
        if (section->shown)
            qsort_r((void *)section->rows.items, section->rows.count, sizeof(UseRow *), worst_first,
                    (void *)report->lead);
    }
    unfold(page, report, sections, false);
    // In a whole sweep, a healthy row more would only hide the others.
    if (resources <= RESOURCE_COUNT / 2)
        unfold(page, report, sections, true);
    page_add_window_heading(page, "use", report->start, report->duration,
                            report->duration < NANOSECONDS_PER_SECOND * 9 / 10);
    add_body(page, report, sections);
}
