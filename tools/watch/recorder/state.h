// What the recorder's files share.
#pragma once

#include <sys/param.h>

#include "host/kernel/clock.h"
#include "runtime/use/use.h"
#include "tools/watch/announcer.h"
#include "tools/watch/detector.h"
#include "tools/watch/process_sampler.h"
#include "tools/watch/recorder/recorder.h"
#include "tools/watch/store.h"
#include "tools/watch/tracer.h"

enum { BUILT_IN, SCRIPT, TRACER_COUNT };

typedef struct {
    const RecorderOptions *options;
    Diagnostics *diagnostics;
    Arena *arena;
    WatchFolder folder;
    int lock, signals;
    WatchStore *store;
    Announcer *announcer;
    UseMonitor *monitor;
    ProcessSampler *processes;
    Tracer tracers[TRACER_COUNT];
    ChildProcess why, roll_up;
    uint64_t why_started, why_deadline; // by the time of day
    Detector detector;
    Diagnostics unheard;
    SavedReader results;

    RecordingSession session;
    unsigned first_session;
    int64_t offset, trusted_offset; // from clock_now() to the time of day
    uint64_t stepped_at;
    // A tracer's window ends just after the recorder's, so the last one is held back for its lines.
    StoredWindow held;
    Text held_lines;
    uint64_t window_start;
    StoreHealth told; // of which the user has been
    uint64_t rolled_segments;
    uint64_t incident_count;
} Recorder;

static inline uint64_t time_of_day(const Recorder *recorder) {
    return clock_now() + (uint64_t)recorder->offset;
}

static inline uint64_t time_of_expiry(const Recorder *recorder) {
    return clock_now() + (uint64_t)MIN(recorder->offset, recorder->trusted_offset);
}

static inline bool leaves_out(const Recorder *recorder, RecorderPart part) {
    return recorder->options->left_out & 1U << part;
}

// ---- tracers.c
// These two wait until the probes are live. False if the recording is not to begin.
bool recorder_start_script(Recorder *recorder);
bool recorder_start_built_in(Recorder *recorder);
// Adds to `lines` what they have printed and is not for the window that is held back.
void recorder_read_tracers(Recorder *recorder, Text *lines, bool is_last);
// Starts again any that has ended, or has grown too large.
void recorder_tend_tracers(Recorder *recorder, bool is_new_minute);

// ---- incidents.c
void recorder_start_diagnosis(Recorder *recorder, const UseReport *report);
void recorder_collect_diagnosis(Recorder *recorder);
void recorder_save_incident(Recorder *recorder, OpenIncident *open);
// Those that have news, and drops any that is over.
void recorder_save_incidents(Recorder *recorder);
