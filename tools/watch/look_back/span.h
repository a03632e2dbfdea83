// One span of a recording, as --at and --for name it.
#pragma once

#include "runtime/output/replay.h"
#include "tools/watch/look_back/look_back.h"
#include "tools/watch/overview.h"

typedef struct {
    History history;
    WindowRequest request;
    const RecordingSession *session; // the last that has data in it
    RecordingBreaks breaks;
    WindowSummary summary;
} RecordedSpan;

// It must then not move. False after an error, such as a time with no data.
bool span_open(RecordedSpan *span, const LookBackOptions *options, const char *flag,
               Diagnostics *diagnostics);
void span_close(RecordedSpan *span);
// Gives the listener each entry of each of its windows.
void span_replay(RecordedSpan *span, Listener *listener, void *context);
// Where it is, and how it differs from what was asked for.
ResultTable span_table(RecordedSpan *span, bool is_exact);
RunStart span_run_start(const RecordedSpan *span);
RunEnd span_run_end(const RecordedSpan *span);
Incidents span_incidents(RecordedSpan *span);
// Opens the span and the output, and has `print` add what goes between the run's start and end.
bool span_print(const LookBackOptions *options, const OutputOptions *output,
                void (*print)(RecordedSpan *span, Replay *replay), Diagnostics *diagnostics);

// Says of each row's words that they are of one moment, while its figures are means.
void qualify_evidence(Arena *arena, UseReport *report);
// Says where there is data.
void report_no_data(History *history, TimeSpan span);
// What is missing from the session's recordings, and what they are confined to.
void add_session_remarks(Arena *arena, ResultTable *table, const RecordingSession *session);
// Whether programs read it, so that times should be in RFC 3339.
bool format_is_exact(const OutputFormat *format);
void replay_table(Replay *replay, ResultTable table);
