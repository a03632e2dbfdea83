// A recording cut into slices of time, with what breaks it and the incidents in it.
#pragma once

#include "tools/watch/summary.h"

typedef struct {
    TimeSpan span; // from the window before it to the one after; it runs backwards if a clock did
    const char *kind; // "reboot", "clock step", "stopped", "gap" or "held up"
    const char *words;
} RecordingBreak;

typedef VEC(RecordingBreak) RecordingBreaks;

// Set the first; the rest starts zeroed.
typedef struct {
    Arena *arena;
    const RecordingSession *session;
    uint64_t until;
    RecordingBreaks breaks;
} BreakFinder;

// Takes windows in the order of a walk. True if this one is not a plain continuation of the last.
bool find_break(BreakFinder *finder, const HistoryWindow *window);

typedef struct {
    WindowRequest request;
    uint64_t step; // a slice also ends at each multiple of this, at a cut, and at a break
    bool (*is_wanted)(Bytes line);
    void (*take)(void *context, WindowSummary *slice, const RecordingSession *session);
    void *context;
} SliceRequest;

RecordingBreaks overview_slices(History *history, const SliceRequest *request);
// A round length, of which about `count` or fewer fit in the span.
uint64_t overview_step(TimeSpan span, uint64_t count);

// A resource's most troubled instance, or else its most used. Null if it has none.
const UseRow *worst_instance(const UseReport *report, Resource resource);

// With `is_exact`, times are in RFC 3339, for programs.
ResultTable breaks_table(Arena *arena, const RecordingBreaks *breaks, bool is_exact);
ResultTable incidents_table(Arena *arena, const Incidents *incidents, bool is_exact);
