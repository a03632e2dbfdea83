#include "runtime/stacks/unwind/sleeper.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "host/arch/frame.h"
#include "host/proc/processes.h"

// A wrong frame pointer could lead anywhere, and reading there would bring pages in.
enum { LARGEST_FRAME = 8 << 20 };

bool sleeper_read(int tid, uint64_t stack_pointer, uint64_t address, uint64_t *word) {
    if (address - (stack_pointer - RED_ZONE) > LARGEST_FRAME)
        return false;
    *word = 0;
    return process_read_memory(tid, address, word, sizeof *word);
}

// The state comes before the counts, so a thread that runs between the two has one more switch.
bool sleeper_is_unmoved(int tid, uint64_t switches) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/status", tid, tid);
    FILE *status = fopen(path, "re");
    if (!status)
        return false;
    bool is_blocked = false;
    uint64_t switches_now = 0;
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, status) > 0;) {
        if (starts_with(line, "State:"))
            is_blocked = !starts_with(line, "State:\tR");
        else if (starts_with(line, "voluntary_ctxt") || starts_with(line, "nonvoluntary_ctxt"))
            switches_now += strtoull(line + strcspn(line, "\t"), NULL, 10);
    }
    free(line);
    fclose(status);
    return is_blocked && switches_now == switches;
}
