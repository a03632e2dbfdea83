// One spell of trouble, and its file. That is a saved run with an `incident` line, followed by a
// `diagnosis` line and a saved run for each time that its cause was looked for.
#pragma once

#include "tools/watch/segment.h"

typedef struct {
    uint64_t time;
    bool is_kill; // it is the recorder's own finding of an OOM kill, and not a run of `why`
    Bytes lines;
} KeptDiagnosis;

typedef struct {
    unsigned session;
    uint64_t start, end;
    bool is_over;     // otherwise it lasted until `end` at least
    Strings troubles; // "disk vda is saturated"
    const char *note; // why it has no diagnosis; may be null
    VEC(KeptDiagnosis) diagnoses;
} Incident;

typedef VEC(Incident) Incidents;

Text incident_text(const Incident *incident, const RecordingSession *session);
// The text must last as long as the incident. False if it is damaged.
bool incident_parse(Arena *arena, Bytes text, Incident *incident);
// Gives the listener its findings and histograms.
void diagnosis_replay(const KeptDiagnosis *diagnosis, Arena *lasting, Listener *listener,
                      void *context);

typedef struct {
    const char *cause, *comm, *summary; // `comm` may be null
    int pid;
} IncidentCause;

typedef VEC(IncidentCause) IncidentCauses;

// The first finding of each diagnosis, without repeats, and without those that found nothing.
IncidentCauses incident_causes(Arena *arena, const Incident *incident);
