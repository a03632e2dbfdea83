// Windows added up into one. Roll-ups, reports and the page all add up here.
#pragma once

#include "results/model/totals.h"
#include "results/saved/merge_verdicts.h"
#include "tools/watch/history.h"

// The reading that a row of several windows gains: the share of its time in which it was saturated
// or had errors. Its verdict and its evidence are those of its worst second.
#define TROUBLED "troubled"

typedef struct {
    const char *name;
    UseRow row, worst;
    uint64_t duration, lead_duration;
    const char *reason, *next;
} UseTotal;

typedef VEC(Result) SummaryResults;

// A zeroed one is empty.
typedef struct {
    Arena arena;
    TimeSpan span;
    uint64_t covered; // by its windows
    NAMED_LIST(UseTotal) use;
    VEC(Totals *) queries;
    VEC(Event) events;
    MergedVerdicts checks;
    Losses lost;
    uint64_t printed_count; // of the lines of blocks, which do not add up
} WindowSummary;

void summary_add_window(WindowSummary *summary, History *history, const HistoryWindow *window,
                        bool (*is_wanted)(Bytes line));
// Its context is the summary.
Listener summary_add;

// These live in the summary's arena.
UseReport summary_use(WindowSummary *summary);
// With their values, and sorted. Processes and containers come first.
SummaryResults summary_results(WindowSummary *summary);
// Keeps the heaviest `count` stacks of the recorder's profile. The rest become one for each name.
void profile_keep_heaviest(Arena *arena, Result *profile, size_t count);
// Its events, and the worst window of each row of each check.
void summary_publish_rest(WindowSummary *summary, Listener *listener, void *context);
void summary_free(WindowSummary *summary);

// For is_wanted.
bool line_has_no_stacks(Bytes line);
bool line_is_of_resources(Bytes line);
bool line_is_of_containers(Bytes line);
