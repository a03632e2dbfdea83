// The HTML format, and in it the frame of the page.
#include "results/formats/html/html.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "results/model/plain.h"

enum { MAX_MESSAGE_BYTES = 256 << 10, SHA256_BYTES = 32 };

static void keep_start(Page *page, const RunStart *start) {
    Report *report = html_report(page);
    report->host = arena_strdup(page->lasting, start->host);
    report->kernel = arena_strdup(page->lasting, start->kernel);
    report->program = arena_strdup(page->lasting, start->program);
    report->start = start->start;
    report->hosts = strings_copy(page->lasting, &start->hosts);
}

static void keep_printed(Page *page, Entry entry) {
    Report *report = html_report(page);
    if (report->messages.length < MAX_MESSAGE_BYTES)
        format_add(&text_format, &(Page){&report->messages, .scratch = page->scratch}, &entry);
    else
        report->unshown_messages++;
}

static void keep_message(Page *page, const Message *message) {
    keep_printed(page, (Entry){ENTRY_MESSAGE, .message = message});
}

static void keep_value(Page *page, const Value *value) {
    keep_printed(page, (Entry){ENTRY_VALUE, .value = value});
}

void html_add_digest(Text *text, const unsigned char *digest) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    text_add(text, " 'sha256-");
    for (size_t bit = 0; bit < 8 * (size_t)SHA256_BYTES; bit += 6) {
        size_t at = bit / 8;
        unsigned pair = (unsigned)digest[at] << 8 | (at + 1 < SHA256_BYTES ? digest[at + 1] : 0);
        text_add_char(text, digits[pair >> (10 - bit % 8) & 63]);
    }
    text_add(text, "='");
}

// The policy lets the browser fetch nothing, and run only the scripts that useq was built with.
static void add_head(Canvas *out, const Report *report) {
    Text *text = &out->text;
    text_add(text, HTML_POLICY_OPENING);
    html_add_digest(text, picture_css_sha256);
    html_add_digest(text, page_css_sha256);
    text_add(text, "; script-src");
    html_add_digest(text, flame_js_sha256);
    html_add_digest(text, page_js_sha256);
    text_add(text, "\">\n<meta name=\"viewport\" content=\"width=device-width\">\n");
    html_add(out, "title",
             arena_printf(out->arena, "useq on %s, %s", report->host,
                          time_text(out->arena, report->start, DATE_FORMAT, 0)));
    text_printf(text, "\n<style>%s</style>\n<style>%s</style>\n</head><body>\n", picture_css,
                page_css);
}

static void add_losses(Canvas *out, const Losses *lost) {
    Figures figures = losses_figures(lost);
    Text list = {0};
    vec_each (figure, &figures)
        if (figure->value.integer)
            text_printf(text_separate(&list, ", "), "%s: %" PRIu64, figure->name,
                        (uint64_t)figure->value.integer);
    if (list.length)
        html_add(out, "p class=\"lost\"",
                 arena_printf(out->arena, "Some figures below are too low. Lost %s.", list.bytes));
    text_free(&list);
    vec_each (advice, &lost->advice)
        html_add_note(out, "%s", *advice);
    if (lost->is_end_missing)
        html_add(out, "p class=\"lost\"", "The run was cut short, so what it lost is not known.");
}

static void add_header(Canvas *out, const Report *report, const RunEnd *end) {
    const char *const facts[][2] = {
        {"kernel", report->kernel},
        {"started", time_text(out->arena, report->start, DATE_FORMAT, 0)},
        {"ran for", amount_text(out->arena, end->duration, UNIT_DURATION)}};
    text_add(&out->text, "<header><h1><span>useq on</span> ");
    svg_add_escaped(out, report->host);
    text_add(&out->text, "</h1><dl>");
    for (size_t i = 0; i < COUNT_OF(facts); i++) {
        html_add(out, "dt", facts[i][0]);
        html_add(out, "dd", facts[i][1]);
    }
    text_add(&out->text, "</dl>");
    if (report->hosts.count) {
        text_add(&out->text, "<details><summary>Merged from these hosts</summary>");
        html_add(out, "p", strings_join(out->arena, &report->hosts, ", "));
        text_add(&out->text, "</details>");
    }
    html_add_lines(out, "pre class=\"program\"", string_value(report->program).string);
    add_losses(out, &end->lost);
    text_add(&out->text, "</header>\n");
}

typedef struct {
    Canvas contents, body;
    size_t count;
} Outline;

static Canvas *open_part(Outline *outline, const char *title, bool is_code) {
    Canvas *body = &outline->body;
    text_printf(&body->text, "%s<section id=\"s%zu\">", outline->count ? "</section>\n" : "",
                outline->count + 1);
    html_add(&outline->contents, arena_printf(body->arena, "a href=\"#s%zu\"", ++outline->count),
             title);
    html_add(body, is_code ? "h2 class=\"code\"" : "h2", title);
    return body;
}

static void add_checks(Canvas *out, const Report *report) {
    const size_t *counts = report->check_counts;
    html_add_note(out, "%zu failed, %zu unknown, %zu passed", counts[CHECK_FAIL],
                  counts[CHECK_UNKNOWN], counts[CHECK_PASS]);
    text_add(&out->text, report->checks.bytes);
    html_close_table(out);
}

// Queries as the program has them, and then maps by name.
static int compare_sections(const void *left, const void *right) {
    const Section *a = *(Section *const *)left, *b = *(Section *const *)right;
    int order = (*a->title == '@') - (*b->title == '@');
    order = order ? order : COMPARE(a->id, b->id);
    return order ? order : strcmp(a->title, b->title);
}

// Conclusions come first, and then what they rest on.
static void add_parts(Outline *outline, const Report *report, const Drawings *drawings) {
    if (report->findings.length)
        text_add(&open_part(outline, "Findings", false)->text, report->findings.bytes);
    if (report->checks.length)
        add_checks(open_part(outline, "Checks", false), report);
    if (report->use_records.count)
        html_add_use(open_part(outline, "Utilization, saturation and errors", false), report);
    if (report->tables.length)
        text_add(&open_part(outline, "Tables", false)->text, report->tables.bytes);
    vec_sort(&report->sections, compare_sections);
    vec_each (section, &report->sections)
        html_add_section(open_part(outline, (*section)->title, true), *section, drawings);
    if (report->messages.length)
        html_add_lines(open_part(outline, "Printed", false), "pre class=\"scroll\"",
                       (Bytes){report->messages.bytes, report->messages.length});
    if (report->unshown_messages)
        html_add_note(&outline->body, "Later messages left out: %" PRIu64 ".",
                      report->unshown_messages);
    if (!outline->count)
        html_add_note(open_part(outline, "Results", false), "No events.");
}

static void add_page(Page *page, const RunEnd *end) {
    Report *report = html_report(page);
    if (!report->host)
        keep_start(page, &(RunStart){"", "", .program = ""});
    Outline outline = {.contents.arena = page->scratch, .body.arena = page->scratch};
    drawings_finish(page);
    add_parts(&outline, report, &page->drawings);
    Canvas out = {*page->text, .arena = page->scratch};
    add_head(&out, report);
    add_header(&out, report, end);
    if (outline.count > 1)
        text_printf(&out.text, "<nav>%s</nav>\n", outline.contents.text.bytes);
    text_printf(
        &out.text,
        "<main>%s</section></main>\n<script>%s</script>\n<script>%s</script>\n</body></html>\n",
        outline.body.text.bytes, flame_js, page_js);
    *page->text = out.text;
    text_free(&outline.contents.text);
    text_free(&outline.body.text);
}

const OutputFormat html_format = {
    .name = "html",
    .endings = {".html", ".htm"},
    .explanations = EXPLANATIONS_DRAWN,
    .frames_every_run = true,
    .start = keep_start,
    .end = add_page,
    .result = html_keep_result,
    .event = html_keep_event,
    .map = html_keep_map,
    .value = keep_value,
    .message = keep_message,
    .use = html_keep_use,
    .check = html_keep_check,
    .finding = html_keep_finding,
    .table = html_keep_table,
};
