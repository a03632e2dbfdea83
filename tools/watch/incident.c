#include "tools/watch/incident.h"

#include "results/formats/json/fields.h"

Text incident_text(const Incident *incident, const RecordingSession *session) {
    Text text = {0};
    Page page = {.text = &text};
    segment_add_header(&text, session);
    text_add(&text, LINE_OF_TYPE("incident"));
    json_time_field(&page, "start", incident->start, 3);
    json_seconds_field(&text, incident->end - incident->start);
    json_flag_field(&text, "over", incident->is_over);
    json_strings_field(&text, "troubles", &incident->troubles);
    json_optional_field(&text, "note", incident->note);
    text_add(&text, "}\n");
    segment_add_end(&text, incident->end - incident->start);
    vec_each (diagnosis, &incident->diagnoses) {
        text_add(&text, LINE_OF_TYPE("diagnosis"));
        json_time_field(&page, "time", diagnosis->time, 3);
        json_flag_field(&text, "kill", diagnosis->is_kill);
        text_add(&text, "}\n");
        text_append(&text, diagnosis->lines.bytes, diagnosis->lines.length);
    }
    return text;
}

typedef struct {
    Arena *arena;
    Incident *incident;
} IncidentReader;

static void read_incident(SavedLine *line, const Json *object, void *context) {
    IncidentReader *reader = context;
    Incident *incident = reader->incident;
    Strings troubles = get_strings(line, object, "troubles");
    incident->start = get_time(line, object, "start");
    incident->end = incident->start + get_duration(line, object);
    incident->is_over = get_flag(line, object, "over");
    incident->troubles = strings_copy(reader->arena, &troubles);
    incident->note = optional_strdup(reader->arena, find_string(line, object, "note"));
}

static void read_diagnosis(SavedLine *line, const Json *object, void *context) {
    KeptDiagnosis *diagnosis = context;
    diagnosis->time = get_time(line, object, "time");
    diagnosis->is_kill = get_flag(line, object, "kill");
}

bool incident_parse(Arena *arena, Bytes text, Incident *incident) {
    bool is_whole = true;
    for (Bytes line; is_whole && (line = take_whole_line(&text)).length;) {
        KeptDiagnosis diagnosis = {.lines.bytes = text.bytes};
        if (line_starts_with(line, LINE_OF_TYPE("incident"))) {
            is_whole = line_parse(line, read_incident, &(IncidentReader){arena, incident});
        } else if (line_starts_with(line, LINE_OF_TYPE("diagnosis"))) {
            is_whole = line_parse(line, read_diagnosis, &diagnosis);
            vec_push(arena, &incident->diagnoses, diagnosis);
        } else if (incident->diagnoses.count) {
            vec_last(&incident->diagnoses).lines.length += line.length;
        }
    }
    return is_whole && incident->troubles.count;
}

static bool is_conclusion(Bytes line) {
    return line_starts_with(line, LINE_OF_TYPE("finding")) ||
           line_starts_with(line, LINE_OF_TYPE("result"));
}

void diagnosis_replay(const KeptDiagnosis *diagnosis, Arena *lasting, Listener *listener,
                      void *context) {
    Diagnostics unheard = {.arena = lasting};
    lines_parse(&(SavedReader){listener, context, .diagnostics = &unheard}, diagnosis->lines,
                is_conclusion);
}

typedef struct {
    Arena *arena;
    IncidentCauses causes;
} CauseCollector;

static void take_cause(void *context, const Entry *entry) {
    CauseCollector *collector = context;
    const Finding *finding = entry->finding;
    if (entry->kind != ENTRY_FINDING || finding->rank != 1 || equal(finding->cause, "none") ||
        vec_any(known, &collector->causes,
                equal(known->cause, finding->cause) && known->pid == finding->pid))
        return;
    Arena *arena = collector->arena;
    vec_push(arena, &collector->causes,
             (IncidentCause){arena_strdup(arena, finding->cause),
                             optional_strdup(arena, finding->comm),
                             optional_strdup(arena, finding->summary), finding->pid});
}

IncidentCauses incident_causes(Arena *arena, const Incident *incident) {
    CauseCollector collector = {.arena = arena};
    vec_each (diagnosis, &incident->diagnoses)
        diagnosis_replay(diagnosis, arena, take_cause, &collector);
    return collector.causes;
}
