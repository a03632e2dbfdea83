#include "runtime/output/loss_warning.h"

#include <inttypes.h>

#include "base/diagnostic.h"

const char *count_of(Arena *arena, uint64_t count, const char *noun) {
    return arena_printf(arena, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

void losses_warn(Arena *arena, const Losses *lost, const Strings *causes) {
    static const char *const nouns[LOSS_KINDS] = {"event", "map update", "stack", "probe run",
                                                  "unpaired start"};
    Text totals = {0};
    for (size_t i = 0; i < LOSS_KINDS; i++)
        if (lost->counts[i])
            text_add(text_separate(&totals, ", "), count_of(arena, lost->counts[i], nouns[i]));
    if (!totals.length)
        return;

    // A loss changes what the results mean, so --no-warnings does not hide it.
    Diagnostics always = {.arena = arena};
    Diagnostic *summary = report_warning(&always, NO_SPAN, "lost %s", text_finish(&totals, arena));
    vec_each (cause, causes)
        diagnostic_help(summary, "%s", *cause);
    diagnostics_flush(&always, stderr);
}
