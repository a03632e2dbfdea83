// What the recorder does about an incident: it runs `why`, tells the user and saves it.
#include <signal.h>

#include "tools/watch/recorder/state.h"
#include "tools/watch/why_child.h"

void recorder_save_incident(Recorder *recorder, OpenIncident *open) {
    const Incident *incident = &open->incident;
    watch_store_incident(
        recorder->store,
        (WatchFile){WATCH_INCIDENT, recorder->session.number, incident->start, incident->end},
        incident_text(incident, &recorder->session), time_of_expiry(recorder));
    open->saved_at = incident->end;
    open->has_news = false;
}

void recorder_collect_diagnosis(Recorder *recorder) {
    ChildProcess *why = &recorder->why;
    if (recorder->detector.now > recorder->why_deadline)
        child_signal(why, SIGKILL);
    if (!why->pid || child_read(why))
        return;
    KeptDiagnosis diagnosis = {.lines = {why->output.bytes, why->status ? 0 : why->output.length}};
    detector_end_diagnosis(&recorder->detector, recorder->why_started, diagnosis.lines);
    Arena arena = {0};
    IncidentCauses causes = incident_causes(&arena, &(Incident){.diagnoses = {&diagnosis, 1, 1}});
    vec_each (cause, &causes)
        announcer_note(recorder->announcer, "%s: %s", cause->cause,
                       cause->summary ? cause->summary : "");
    arena_free(&arena);
    child_close(why);
}

void recorder_start_diagnosis(Recorder *recorder, const UseReport *report) {
    OpenIncident *open = detector_next_diagnosis(&recorder->detector);
    if (!open)
        return;
    if (leaves_out(recorder, PART_WHY)) {
        open->incident.note = "`why` was turned off";
    } else if (!why_has_room(report)) {
        open->incident.note = "`why` was not run, since there was too little memory for it";
    } else if (why_start(&recorder->why, &recorder->options->target_words)) {
        recorder->why_started = recorder->detector.now;
        recorder->why_deadline = recorder->why_started + WHY_TIMEOUT;
        detector_begin_diagnosis(&recorder->detector, open);
    } else {
        open->incident.note = "`why` could not be started";
    }
}

void recorder_save_incidents(Recorder *recorder) {
    Detector *detector = &recorder->detector;
    for (size_t i = detector->incidents.count; i-- > 0;) {
        OpenIncident *open = detector->incidents.items[i];
        const Incident *incident = &open->incident;
        uint64_t length = incident->end - incident->start;
        if (!open->is_announced) {
            announcer_note(recorder->announcer, "incident: %s", incident->troubles.items[0]);
            recorder->incident_count++;
        }
        open->is_announced = true;
        // Only its end has moved, which matters less the longer it is.
        if (open->has_news ||
            incident->end >= open->saved_at + (length < 10 * MINUTE ? SYNC_PERIOD : MINUTE))
            recorder_save_incident(recorder, open);
        if (!incident->is_over || open->is_being_diagnosed)
            continue;
        announcer_note(recorder->announcer, "over after %llus: %s", length / SECOND,
                       incident->troubles.items[0]);
        detector_drop(detector, open);
    }
}
