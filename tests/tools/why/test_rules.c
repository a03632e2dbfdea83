// Runs why's rules on each file in snapshots/, and holds them to the file's `expect` line.
#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "tests/tools/why/snapshot_file.h"
#include "tools/why/rules.h"

static Arena arena;
static glob_t paths;

static const SnapshotFile *read_snapshot(const char *path) {
    const SnapshotFile *file = snapshot_read(&arena, path);
    if (file->error || !(file->expected.cause || file->answers.count))
        fail_msg("%s: %s", path, file->error ? file->error : "it expects no cause");
    return file;
}

static bool has(const Strings *strings, const char *wanted) {
    vec_each (string, strings)
        if (equal(*string, wanted))
            return true;
    return false;
}

static bool has_figures(const Finding *finding) {
    vec_each (evidence, &finding->evidence)
        if (evidence->readings.count && evidence->query)
            return true;
    return false;
}

static bool is_accepted(const SnapshotFile *file, int fault, const Finding *finding) {
    return vec_any(answer, &file->answers,
                   answer->number == fault && has(&answer->causes, finding->cause) &&
                       has(&answer->pids, arena_printf(&arena, "%d", finding->pid)));
}

static void finds_each_fault(const SnapshotFile *file, const RuleResults *results) {
    const Finding *first = results->findings.items;
    if (!vec_any(answer, &file->answers, is_accepted(file, answer->number, first)))
        fail_msg("the first finding is %s: %s", first->cause, first->summary);
    assert_true(has_figures(first));
    vec_each (answer, &file->answers)
        if (!vec_any(finding, &results->findings, is_accepted(file, answer->number, finding)))
            fail_msg("%s is not reported", answer->causes.items[0]);
    // Requests that pile up behind a fault look like one.
    vec_each (finding, &results->findings)
        if (ends_with(finding->cause, "-leak") &&
            !vec_any(answer, &file->answers,
                     ends_with(answer->causes.items[0], "-leak") ||
                         has(&answer->causes, finding->cause)))
            fail_msg("%s is reported too: %s", finding->cause, finding->summary);
}

static void finds_what_was_planted(void **path) {
    const SnapshotFile *file = read_snapshot(*path);
    const Expectation *expected = &file->expected;
    RuleResults results = run_rules(&file->snapshot, &arena);
    const Finding *first = results.findings.items;
    if (file->answers.count) {
        finds_each_fault(file, &results);
        return;
    }
    if (!equal(first->cause, expected->cause))
        fail_msg("the first finding is %s: %s", first->cause, first->summary);
    if (expected->pids.count ? !has(&expected->pids, arena_printf(&arena, "%d", first->pid))
                             : first->pid != 0)
        fail_msg("the culprit is PID %d: %s", first->pid, first->summary);
    Strings details = {0};
    vec_each (detail, &first->culprit)
        vec_push(&arena, &details, arena_printf(&arena, "%s=%s", detail->name, detail->value));
    vec_each (detail, &expected->details)
        if (!has(&details, *detail))
            fail_msg("%s is not among: %s", *detail, list_in_words(&arena, &details, "and"));
    const char *words =
        arena_printf(&arena, "%s\n%s", first->summary, first->advice ? first->advice : "");
    vec_each (phrase, &expected->says)
        if (!strstr(words, *phrase))
            fail_msg("`%s` is not in: %s", *phrase, words);
    assert_true(has_figures(first));
    vec_each (reading, &expected->readings) {
        const Readings *found = &first->evidence.items[0].readings;
        assert_int_equal(found->count, expected->readings.count);
        assert_true(reading_value(found, reading->name) == reading->value);
    }
    vec_each (finding, &results.findings)
        if (finding != first && !has(&expected->also, finding->cause))
            fail_msg("%s is reported too: %s", finding->cause, finding->summary);
}

// With nothing known, each rule is either ruled out or undecided, which lists them all.
static void every_rule_has_a_snapshot(void **state) {
    (void)state;
    Strings expected = {0};
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        const Snapshot *snapshot = &read_snapshot(paths.gl_pathv[i])->snapshot;
        vec_push(&arena, &expected, run_rules(snapshot, &arena).findings.items[0].cause);
    }
    RuleResults results = run_rules(&snapshot_parse(&arena, "")->snapshot, &arena);
    assert_string_equal(results.findings.items[0].cause, "none");
    Strings causes = results.undecided;
    vec_each (point, &results.findings.items[0].ruled_out)
        vec_push(&arena, &causes, point->cause);
    assert_true(causes.count > 0);
    vec_each (cause, &causes)
        if (!has(&expected, *cause))
            fail_msg("no snapshot expects %s", *cause);
}

static void a_mistake_in_a_snapshot_is_named(void **state) {
    static const char *const mistakes[][2] = {
        {"\nproces pid=1", "line 2: no `proces` can come here"},
        {"row pid=1", "line 1: no `row` can come here"},
        {"process id=1", "line 1: `id` is no NAME=VALUE of `process`"},
        {"process pid=one", "line 1: pid cannot be `one`"},
        {"step kind=wait", "line 1: kind cannot be `wait`"},
        {"step", "line 1: a step needs a kind"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(mistakes); i++)
        assert_string_equal(snapshot_parse(&arena, mistakes[i][0])->error, mistakes[i][1]);
}

int main(void) {
    VEC(struct CMUnitTest) tests = {0};
    if (glob(SNAPSHOTS "/*.snapshot*", 0, NULL, &paths) != 0)
        return 1;
    for (size_t i = 0; i < paths.gl_pathc; i++)
        vec_push(&arena, &tests,
                 (struct CMUnitTest){strrchr(paths.gl_pathv[i], '/') + 1, finds_what_was_planted,
                                     .initial_state = paths.gl_pathv[i]});
    vec_push(&arena, &tests, (struct CMUnitTest)cmocka_unit_test(every_rule_has_a_snapshot));
    vec_push(&arena, &tests, (struct CMUnitTest)cmocka_unit_test(a_mistake_in_a_snapshot_is_named));
    // The macro that is usual here takes only an array of a fixed size.
    int failures = _cmocka_run_group_tests("why", tests.items, tests.count, NULL, NULL);
    globfree(&paths);
    arena_free(&arena);
    return failures;
}
