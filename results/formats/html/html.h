// The parts of the HTML format: one page that needs no other file, written at the end of a run.
#pragma once

#include "results/formats/svg/svg.h"
#include "results/formats/text/text.h"
#include "results/model/totals.h"

// Each limit keeps the page of a long run quick to open, and the page says where one was met.
enum { MAX_TABLE_ROWS = 1000, MAX_CHARTS_OF_QUERY = 24, EVENTS_AT_EACH_END = 500 };

// ---- Markup. A Canvas serves, since HTML escapes its text as SVG does.

// `tag` is the element's name, and any attributes after a space. Adds nothing if `words` is null.
void html_add(Canvas *out, const char *tag, const char *words);
// The same, keeping line breaks and tabs.
void html_add_lines(Canvas *out, const char *tag, Bytes lines);
void html_add_note(Canvas *out, const char *format, ...) PRINTF_LIKE(2);

// A table is html_open_table(), its headings, then html_open_row() and the cells for each row.
void html_open_table(Canvas *out);
void html_add_heading(Canvas *out, const char *name, bool is_number);
// A map's are key1, key2 and so on.
void html_add_key_headings(Canvas *out, const Result *result);
void html_add_key_cells(Canvas *out, const Result *result, const Row *row);
void html_open_row(Canvas *out, bool is_first);
void html_add_cell(Canvas *out, const Value *value, Unit unit, bool is_exact);
// With `words` before a value that is not a stack.
void html_add_cell_after(Canvas *out, const char *words, const Value *value, Unit unit,
                         bool is_exact);
void html_close_table(Canvas *out);
// Adds what has been drawn on `picture`, and frees that.
void html_add_picture(Canvas *out, const char *caption, Canvas *picture);
// Adds nothing unless there is more than one window to draw.
void html_add_series(Canvas *out, const Series *series);

// ---- What the page keeps until the end

// Of a query, a map or a trace().
typedef struct {
    const char *title;
    size_t id;
    Totals of_query, of_map; // a merged map is a query, under the same title
    const Totals *totals;    // one of those, or null where a flame graph says it all
    VEC(Series) series;
    Text table;      // a map that does not add up, as it last printed; a trace's first events
    Text *last_rows; // a ring of a trace's later events
    uint64_t event_count;
} Section;

// The worst window of one instance.
typedef struct {
    const char *name;
    UseRow row; // only its figures last
    Text markup, reason, next;
    bool is_lead;
} UseRecord;

typedef struct {
    const char *host, *kernel, *program;
    Strings hosts; // that a merged run joins
    uint64_t start;
    Text findings, checks, tables, messages;
    size_t check_counts[CHECK_UNKNOWN + 1];
    uint64_t unshown_messages;
    NAMED_LIST(UseRecord) use_records;
    Series utilization[RESOURCE_COUNT], saturation[RESOURCE_COUNT];
    VEC(Section *) sections;
} Report;

Report *html_report(Page *page);
// Empty, and freed when the run ends.
void html_own_text(Page *page, Text *text);

void html_keep_result(Page *page, const Result *result);
void html_keep_map(Page *page, const Result *map);
void html_keep_event(Page *page, const Event *event);
void html_keep_use(Page *page, const UseReport *use);
void html_keep_check(Page *page, const CheckResult *check);
void html_keep_finding(Page *page, const Finding *finding);
void html_keep_table(Page *page, const ResultTable *table);

void html_add_section(Canvas *out, const Section *section, const Drawings *drawings);
void html_add_use(Canvas *out, const Report *report);

// The start of a page, up to where its policy lists the styles that it allows.
#define HTML_POLICY_OPENING                                                                        \
    "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"                          \
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "                  \
    "base-uri 'none'; form-action 'none'; style-src"
// As a source in a content security policy.
void html_add_digest(Text *text, const unsigned char *digest);

// The files beside this one, embedded by the build.
extern const char page_js[], page_css[];
extern const unsigned char page_js_sha256[], page_css_sha256[], flame_js_sha256[],
    picture_css_sha256[];
