// Makes why-replay, which prints what the rules make of each snapshot that it is given.
#include <stdio.h>

#include "results/formats/output.h"
#include "tests/tools/why/snapshot_file.h"
#include "tools/why/rules.h"

int main(int count, char **paths) {
    for (int i = 1; i < count; i++) {
        Arena arena = {0};
        const SnapshotFile *file = snapshot_read(&arena, paths[i]);
        if (file->error) {
            fprintf(stderr, "%s: %s\n", paths[i], file->error);
            return 1;
        }
        RuleResults results = run_rules(&file->snapshot, &arena);
        results.findings.items[0].notes = results.near_misses;
        Text text = {0};
        Page page = {&text, &arena, &arena, .terminal = terminal_detect(1)};
        vec_each (finding, &results.findings)
            text_format.finding(&page, finding);
        printf("== %s\n%s\n", paths[i], text_finish(&text, &arena));
        arena_free(&arena);
    }
    return 0;
}
