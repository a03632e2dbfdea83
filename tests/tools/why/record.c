// Makes useq-record: useq, but `why` also writes its snapshot to the file that USEQ_SNAPSHOT names.
#include <stdio.h>
#include <stdlib.h>

#include "tests/tools/why/snapshot_file.h"
#include "tools/why/rules.h"

// NOLINTBEGIN(*-reserved-identifier,cert-dcl*): the linker's --wrap gives the names
RuleResults __real_run_rules(const Snapshot *snapshot, Arena *arena);
RuleResults __wrap_run_rules(const Snapshot *snapshot, Arena *arena);

static const char *verdicts_of(Arena *arena, RuleResults results) {
    Text text = {0};
    vec_each (finding, &results.findings) {
        text_printf(&text, "%s %d", finding->cause, finding->pid);
        vec_each (detail, &finding->culprit)
            text_printf(&text, " %s=%s", detail->name, detail->value);
        text_add_char(&text, '\n');
    }
    text_printf(&text, "undecided: %s\n", list_in_words(arena, &results.undecided, "and"));
    return text_finish(&text, arena);
}

static _Noreturn void give_up(const char *problem) {
    fprintf(stderr, "cannot record the snapshot: %s\n", problem);
    _Exit(1);
}

// Each round overwrites the last.
RuleResults __wrap_run_rules(const Snapshot *snapshot, Arena *arena) {
    RuleResults results = __real_run_rules(snapshot, arena);
    if (results.missing_lookups.count)
        return results;
    const char *text = snapshot_format(arena, snapshot), *path = getenv("USEQ_SNAPSHOT");
    const SnapshotFile *copy = snapshot_parse(arena, text);
    if (copy->error)
        give_up(copy->error);
    const char *live = verdicts_of(arena, results);
    const char *saved = verdicts_of(arena, __real_run_rules(&copy->snapshot, arena));
    if (!equal(live, saved))
        give_up(arena_printf(arena, "a rule reads what snapshot_file.c leaves out\n%sbecame\n%s",
                             live, saved));
    FILE *file = path ? fopen(path, "w") : NULL;
    if (!file || fputs(text, file) < 0 || fclose(file) != 0)
        give_up("USEQ_SNAPSHOT names no file that can be written");
    return results;
}
// NOLINTEND(*-reserved-identifier,cert-dcl*)
