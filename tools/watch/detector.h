// Decides when an incident begins and ends, and when it deserves a diagnosis. It is told the time
// of day, and reads nothing itself.
#pragma once

#include "tools/watch/incident.h"

typedef struct OpenIncident {
    Arena arena; // holds this too
    Incident incident;
    uint64_t slowed_at; // when it last had a trouble that is more than something being full
    uint64_t diagnosis_due, diagnosis_pause;
    uint64_t saved_at;
    bool is_announced, has_news, is_being_diagnosed;
} OpenIncident;

typedef struct Trouble Trouble;

// A zeroed one is ready.
typedef struct {
    Arena arena;
    VEC(Trouble *) troubles;
    VEC(OpenIncident *) incidents; // oldest first; those that are over stay until they are dropped
    uint64_t now;
    bool is_diagnosing;
    unsigned own_threads;            // of the recorder's children, runnable now; set by the caller
    uint64_t rested_at, refilled_at; // of the limits on diagnoses
} Detector;

// Call this once for each window, before the three below.
void detector_take_sweep(Detector *detector, const UseReport *report, uint64_t start, uint64_t end);
void detector_take_check(Detector *detector, const CheckResult *check);
// An event of the second query of stdlib/watch/endings.useq.
void detector_take_kill(Detector *detector, const Event *kill);
// The incident that may be diagnosed now, or null.
OpenIncident *detector_next_diagnosis(Detector *detector);

void detector_begin_diagnosis(Detector *detector, OpenIncident *open);
// `lines` is the output of `why`, which is empty if that failed.
void detector_end_diagnosis(Detector *detector, uint64_t time, Bytes lines);
void detector_drop(Detector *detector, OpenIncident *open);
// Leaves it zeroed.
void detector_free(Detector *detector);
