// What the recorder tells the world as it runs: messages on standard error, and a file of
// Prometheus metrics. Neither waits for its disk or its reader.
#pragma once

#include "base/diagnostic.h"
#include "results/formats/output.h"

typedef struct Announcer Announcer;

// `metrics_path` may be null. Null after an error.
Announcer *announcer_open(const char *metrics_path, bool is_quiet, Diagnostics *diagnostics);
// Each is one line, after the time of day. -q hides a note.
void announcer_note(Announcer *announcer, const char *format, ...) PRINTF_LIKE(2);
void announcer_warn(Announcer *announcer, const char *format, ...) PRINTF_LIKE(2);
// Its context is the announcer. What a query owns must last, as it does from a SavedReader.
Listener announcer_add_metrics;
void announcer_write_metrics(Announcer *announcer);
void announcer_close(Announcer *announcer);
