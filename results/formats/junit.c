// JUnit XML: a test case for each check, or for each figure of a comparison. What cannot be told is
// an error, never a pass or a skip. The counts come first, so nothing is written before the end.
#include <string.h>

#include "base/numbers.h"
#include "results/formats/text/text.h"
#include "results/formats/xml.h"

typedef struct {
    const char *group, *name;
    CheckStatus status;
    const char *message; // one line
    Strings details;     // as the text format has them
} TestCase;

typedef struct {
    const char *host;
    uint64_t start;
    VEC(TestCase) cases;
    const char *open_check; // the query of the last case
    Strings tables;
} TestSuite;

static TestSuite *suite_of(Page *page) {
    if (!page->memory)
        page->memory = arena_make(page->lasting, TestSuite, .host = "", .open_check = "");
    return page->memory;
}

static void add_start(Page *page, const RunStart *start) {
    suite_of(page)->host = arena_strdup(page->lasting, start->host);
    suite_of(page)->start = start->start;
}

static TestCase *add_case(Page *page, const char *group, const char *name, CheckStatus status,
                          const char *message) {
    Arena *arena = page->lasting;
    TestSuite *suite = suite_of(page);
    vec_push(arena, &suite->cases,
             (TestCase){group, arena_strdup(arena, name), status,
                        .message = arena_strdup(arena, message)});
    suite->open_check = "";
    return &vec_last(&suite->cases);
}

static const char *as_text(const Page *page, Entry entry) {
    Text text = {0};
    Page plain = {&text, page->scratch, page->lasting, .terminal = {.utf8 = true, .columns = 100}};
    format_add(&text_format, &plain, &entry);
    return text_finish(&text, page->lasting);
}

static void add_check(Page *page, const CheckResult *check) {
    TestSuite *suite = suite_of(page);
    if (check->row == 0 || !equal(suite->open_check, check->query)) {
        add_case(page, "useq.check", check->name ? check->name : check->query, CHECK_PASS, "");
        suite->open_check = arena_strdup(page->lasting, check->query);
    }
    TestCase *test = &vec_last(&suite->cases);
    vec_push(page->lasting, &test->details, as_text(page, (Entry){ENTRY_CHECK, .check = check}));
    if (check_severity(check->status) <= check_severity(test->status))
        return;
    CheckResult row = *check;
    row.row = 1; // which has no heading
    const char *line = as_text(page, (Entry){ENTRY_CHECK, .check = &row});
    line += strspn(line, " ");
    line += strcspn(line, " ");
    line += strspn(line, " ");
    test->status = check->status;
    test->message = arena_strndup(page->lasting, line, strcspn(line, "\n"));
}

static void add_table(Page *page, const ResultTable *table) {
    const char *text = as_text(page, (Entry){ENTRY_TABLE, .table = table});
    if (!equal(table->name, DIFF_OUTCOME) || !table->rows.count || !table->columns.count) {
        vec_push(page->lasting, &suite_of(page)->tables, text);
        return;
    }
    vec_each (each, &table->conclusions)
        add_case(page, "useq.diff", each->name, each->status, each->words);
    const char *outcome = value_text(page->scratch, table->rows.items[0], UNIT_NONE, true);
    CheckStatus status = equal(outcome, DIFF_NO_REGRESSION) ? CHECK_PASS
                         : equal(outcome, DIFF_REGRESSION)  ? CHECK_FAIL
                                                            : CHECK_UNKNOWN;
    TestCase *test = add_case(page, "useq.diff", "outcome", status, outcome);
    vec_push(page->lasting, &test->details, text);
}

static void add_attribute(Text *text, const char *name, const char *value) {
    Text escaped = {0};
    text_add_xml(&escaped, value);
    text_printf(text, " %s=\"", name);
    text_add_replacing(text, text_string(&escaped), '"', "&quot;");
    text_add_char(text, '"');
    text_free(&escaped);
}

static void add_lines(Page *page, const Strings *parts) {
    char *rest = (char *)strings_join(page->scratch, parts, "");
    for (const char *line; (line = strsep(&rest, "\n"));) {
        text_add_xml(page->text, line);
        text_add(page->text, rest ? "\n" : "");
    }
}

static void write_case(Page *page, TestCase *test) {
    static const char *const tags[] = {
        [CHECK_PASS] = "system-out", [CHECK_FAIL] = "failure", [CHECK_UNKNOWN] = "error"};
    Text *text = page->text;
    text_add(text, "    <testcase");
    add_attribute(text, "classname", test->group);
    add_attribute(text, "name", test->name);
    text_printf(text, ">\n      <%s", tags[test->status]);
    if (test->status != CHECK_PASS) {
        add_attribute(text, "type", test->status == CHECK_FAIL ? "FAIL" : "UNKNOWN");
        add_attribute(text, "message", test->message);
    }
    text_add_char(text, '>');
    add_lines(page, test->details.count ? &test->details : &(Strings){&test->message, .count = 1});
    text_printf(text, "</%s>\n    </testcase>\n", tags[test->status]);
}

// Checks that pass say little of a run that went wrong.
static void add_troubles(Page *page, const RunEnd *end) {
    if (job_has_failed(end->job))
        add_case(page, "useq.run", "the command succeeds", CHECK_UNKNOWN,
                 arena_printf(page->scratch, "it ended with status %d", end->job.exit_status));
    if (end->lost.is_end_missing)
        add_case(page, "useq.run", "the run is whole", CHECK_UNKNOWN, "a saved run has no end");
    if (!suite_of(page)->cases.count)
        add_case(page, "useq.run", "something is checked", CHECK_UNKNOWN, "there was no verdict");
}

static void add_end(Page *page, const RunEnd *end) {
    TestSuite *suite = suite_of(page);
    Text *text = page->text;
    add_troubles(page, end);
    size_t counts[CHECK_UNKNOWN + 1] = {0};
    vec_each (test, &suite->cases)
        counts[test->status]++;
    const char *totals = arena_printf(
        page->scratch, "name=\"useq\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" time=\"%.3f\"",
        suite->cases.count, counts[CHECK_FAIL], counts[CHECK_UNKNOWN],
        (double)end->duration / NANOSECONDS_PER_SECOND);
    text_printf(text,
                "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites %s>\n  <testsuite %s "
                "skipped=\"0\" timestamp=\"",
                totals, totals);
    page_add_time(page, text, suite->start, "%Y-%m-%dT%H:%M:%S", false, 0);
    text_add_char(text, '"');
    add_attribute(text, "hostname", suite->host);
    text_add(text, ">\n");
    vec_each (test, &suite->cases)
        write_case(page, test);
    if (suite->tables.count) {
        text_add(text, "    <system-out>");
        add_lines(page, &suite->tables);
        text_add(text, "</system-out>\n");
    }
    text_add(text, "  </testsuite>\n</testsuites>\n");
}

const OutputFormat junit_format = {
    .name = "junit",
    .endings = {".xml"},
    .needs = NEEDS_VERDICTS,
    .frames_every_run = true,
    .start = add_start,
    .check = add_check,
    .table = add_table,
    .end = add_end,
};
