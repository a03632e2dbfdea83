#include "tools/watch/detector.h"

#include <string.h>
#include <sys/param.h>

#include "results/model/plain.h"
#include "results/model/table.h"
#include "runtime/use/thresholds.h"

// One saturated second is everyday noise. It takes this many of the last five.
enum { SATURATED_WINDOWS = 3, RECENT_WINDOWS = 5 };
// Trouble that comes back within this time is the same incident.
#define QUIET_TIME (15 * SECOND)
// A new trouble is a symptom of an incident that is going on. But one that has lasted this long is
// the state of the machine, and must not hide what happens next.
#define LONGEST_ABSORBING (10 * MINUTE)
#define ONSET (10 * SECOND)
#define STILL_ACTIVE (3 * SECOND)

// Diagnoses are apart by at least the rest. After a burst, there is one in each refill time.
#define DIAGNOSIS_REST (10 * SECOND)
#define DIAGNOSIS_REFILL (5 * MINUTE)
enum { DIAGNOSIS_BURST = 8 };
// A long incident is looked at again, each time after four times as long.
#define FIRST_DIAGNOSIS_PAUSE (5 * MINUTE)
enum { MAX_DIAGNOSES = 6, MAX_KILLS = 8, MAX_TROUBLES_NAMED = 12, MAX_TROUBLES = 1024 };

struct Trouble {
    char *name;
    unsigned recent; // a bit for each window, with the latest lowest
    uint64_t since, seen_at;
    bool is_capacity; // something is full, which can last for weeks
    bool is_check, is_failing;
    OpenIncident *open;
};

// Null if there are too many.
static Trouble *trouble_named(Detector *detector, const char *name) {
    Trouble **known = vec_find(each, &detector->troubles, equal((*each)->name, name));
    if (known || detector->troubles.count == MAX_TROUBLES)
        return known ? *known : NULL;
    size_t size = strlen(name) + 1;
    Trouble *trouble = must_realloc(NULL, sizeof *trouble + size);
    *trouble = (Trouble){.name = memcpy(trouble + 1, name, size)};
    vec_push(&detector->arena, &detector->troubles, trouble);
    return trouble;
}

static bool absorbs(const Detector *detector, const OpenIncident *open, const Trouble *trouble) {
    const Incident *incident = &open->incident;
    return !incident->is_over &&
           (trouble->since < incident->start + ONSET ||
            (!trouble->is_capacity && trouble->since < open->slowed_at + STILL_ACTIVE &&
             detector->now < incident->start + LONGEST_ABSORBING));
}

static OpenIncident *incident_for(Detector *detector, const Trouble *trouble) {
    for (size_t i = detector->incidents.count; i-- > 0;)
        if (absorbs(detector, detector->incidents.items[i], trouble))
            return detector->incidents.items[i];
    Arena arena = {0};
    OpenIncident *open = arena_make(&arena, OpenIncident, .incident.start = trouble->since,
                                    .diagnosis_pause = FIRST_DIAGNOSIS_PAUSE);
    open->arena = arena;
    vec_push(&detector->arena, &detector->incidents, open);
    return open;
}

static void report_trouble(Detector *detector, Trouble *trouble, const char *words) {
    bool is_new = !trouble->open;
    OpenIncident *open = trouble->open = is_new ? incident_for(detector, trouble) : trouble->open;
    Strings *named = &open->incident.troubles;
    open->incident.end = trouble->seen_at = detector->now;
    if (!trouble->is_capacity)
        open->slowed_at = detector->now;
    if (!is_new || named->count == MAX_TROUBLES_NAMED || vec_any(each, named, equal(*each, words)))
        return;
    vec_push(&open->arena, named, arena_strdup(&open->arena, words));
    open->has_news = true;
    // What comes with the onset is in the first diagnosis.
    if (named->count == 1 || trouble->since > open->incident.start + ONSET)
        open->diagnosis_due = detector->now;
}

static void take_row(Detector *detector, Arena *arena, const UseReport *report, const UseRow *row,
                     uint64_t start) {
    const char *name =
        equal(row->instance, "all")
            ? resource_name(row->resource)
            : arena_printf(arena, "%s %s", resource_name(row->resource), row->instance);
    Trouble *trouble = trouble_named(detector, name);
    if (!trouble)
        return;
    if (!trouble->recent && !trouble->open)
        trouble->since = start;
    trouble->recent |= 1;
    trouble->is_capacity = row->resource == RESOURCE_FS || row->resource == RESOURCE_LIMITS;
    // Networks lose a few packets all the time.
    bool has_failed = row->verdict == VERDICT_ERRORS && row->resource != RESOURCE_NET &&
                      row->resource != RESOURCE_TCP;
    bool has_lasted = __builtin_popcount(trouble->recent) >= SATURATED_WINDOWS ||
                      report->duration >= SATURATED_WINDOWS * SECOND;
    if (has_failed || has_lasted || trouble->open)
        report_trouble(detector, trouble,
                       arena_printf(arena, "%s %s", name,
                                    row == report->lead              ? report->reason
                                    : row->verdict == VERDICT_ERRORS ? "has errors"
                                                                     : "is saturated"));
}

static bool is_forgotten(Trouble *trouble) {
    bool is_idle = !trouble->recent && !trouble->open && !trouble->is_check;
    if (is_idle)
        free(trouble);
    return is_idle;
}

static void age_troubles(Detector *detector) {
    vec_each (each, &detector->troubles) {
        Trouble *trouble = *each;
        trouble->recent = trouble->recent << 1 & ((1U << RECENT_WINDOWS) - 1);
        if (!trouble->is_failing && detector->now >= trouble->seen_at + QUIET_TIME)
            trouble->open = NULL;
    }
    vec_keep(each, &detector->troubles, !is_forgotten(*each));
    vec_each (open, &detector->incidents) {
        if ((*open)->incident.is_over ||
            vec_any(trouble, &detector->troubles, (*trouble)->open == *open))
            continue;
        (*open)->incident.is_over = (*open)->has_news = true;
    }
}

// A diagnosis must not start the next incident, or prolong its own, by the CPU that it takes.
static bool is_trouble(const Detector *detector, const UseRow *row) {
    if (row->verdict != VERDICT_SATURATED || row->resource != RESOURCE_CPU)
        return row->verdict >= VERDICT_SATURATED;
    // Its short-lived children escape the count.
    if (detector->is_diagnosing &&
        !vec_any(known, &detector->troubles, (*known)->open && equal((*known)->name, "cpu")))
        return false;
    if (!detector->own_threads)
        return true;
    double own = detector->own_threads / reading_value(&row->readings, "cpus");
    return reaches(row->saturation.mean - own, THRESHOLD_CPU_WAITING) ||
           reaches(reading_value(&row->readings, "steal"), THRESHOLD_CPU_STEAL);
}

void detector_take_sweep(Detector *detector, const UseReport *report, uint64_t start,
                         uint64_t end) {
    Arena arena = {0};
    // A long window does not show that trouble had stopped.
    detector->now = MIN(end, start + SECOND);
    age_troubles(detector);
    detector->now = end;
    // The lead first, since it is the likeliest cause of the rest.
    if (report->lead && is_trouble(detector, report->lead))
        take_row(detector, &arena, report, report->lead, start);
    vec_each (row, &report->rows)
        if (row != report->lead && is_trouble(detector, row))
            take_row(detector, &arena, report, row, start);
    arena_free(&arena);
}

void detector_take_check(Detector *detector, const CheckResult *check) {
    // The first row is the worst.
    Trouble *trouble = check->row ? NULL : trouble_named(detector, check->query);
    if (!trouble)
        return;
    trouble->is_check = true;
    trouble->is_failing = check->status == CHECK_FAIL;
    if (trouble->is_failing) {
        Arena arena = {0};
        trouble->since = trouble->since ? trouble->since : detector->now - SECOND;
        report_trouble(detector, trouble, arena_printf(&arena, "`check %s` failed", check->query));
        arena_free(&arena);
    }
    // The window of its next verdict began at the last look.
    trouble->since = detector->now - SECOND;
}

static size_t count_diagnoses(const Incident *incident, bool is_kill) {
    size_t count = 0;
    vec_each (diagnosis, &incident->diagnoses)
        count += diagnosis->is_kill == is_kill;
    return count;
}

static void keep_diagnosis(OpenIncident *open, KeptDiagnosis diagnosis) {
    diagnosis.lines.bytes = arena_copy(&open->arena, diagnosis.lines.bytes, diagnosis.lines.length);
    vec_push(&open->arena, &open->incident.diagnoses, diagnosis);
    open->has_news = true;
}

// `why` starts too late to see the kill that it was started for.
static Text kill_as_run(Arena *arena, const Event *kill) {
    enum { PID, COMM, CGROUP, CONTAINER, RESIDENT, TRIGGER };
    const Value *values = kill->values;
    Finding finding = {"oom-kill", 1, (int)values[PID].integer, plain_text(arena, &values[COMM]),
                       .advice = "Give it more memory, or find what made it grow."};
    finding.summary = arena_printf(
        arena, "%s (PID %d) was killed for lack of memory, when it held %s", finding.comm,
        finding.pid, figure_text(arena, value_figure(&values[RESIDENT]), UNIT_SIZE));
    for (size_t i = CGROUP; i <= CONTAINER; i++)
        if (values[i].kind == VALUE_STRING)
            vec_push(arena, &finding.culprit,
                     (Detail){kill->trace->columns.items[i].name, plain_text(arena, &values[i])});
    vec_push(arena, &finding.evidence,
             (Evidence){.text = arena_printf(arena, "an allocation by %s could not be met",
                                             plain_text(arena, &values[TRIGGER]))});
    Text text = {0};
    segment_add_entry(
        &text, &(Entry){ENTRY_START, .start = &(RunStart){"", "", kill->trace->query, kill->time,
                                                          .version = USEQ_VERSION}});
    segment_add_entry(&text, &(Entry){ENTRY_FINDING, .finding = &finding});
    segment_add_end(&text, 0);
    return text;
}

void detector_take_kill(Detector *detector, const Event *kill) {
    Trouble *trouble = trouble_named(detector, "kills");
    if (!trouble)
        return;
    if (!trouble->open)
        trouble->since = MIN(kill->time, detector->now - 1) / SECOND * SECOND;
    report_trouble(detector, trouble, "a process was killed for lack of memory");
    if (count_diagnoses(&trouble->open->incident, true) == MAX_KILLS)
        return;
    Arena arena = {0};
    Text run = kill_as_run(&arena, kill);
    keep_diagnosis(trouble->open, (KeptDiagnosis){kill->time, true, {run.bytes, run.length}});
    text_free(&run);
    arena_free(&arena);
}

static bool is_active(const Detector *detector, const OpenIncident *open) {
    return detector->now < open->incident.end + STILL_ACTIVE ||
           vec_any(each, &detector->troubles, (*each)->open == open && (*each)->is_failing);
}

OpenIncident *detector_next_diagnosis(Detector *detector) {
    uint64_t now = detector->now;
    bool is_allowed = !detector->is_diagnosing && now >= detector->rested_at &&
                      detector->refilled_at <= now + (DIAGNOSIS_BURST - 1) * DIAGNOSIS_REFILL;
    OpenIncident *chosen = NULL;
    vec_each (each, &detector->incidents) {
        OpenIncident *open = *each;
        size_t count = count_diagnoses(&open->incident, false);
        // A second look leaves half of the burst for new incidents.
        bool is_spare = detector->refilled_at <= now + DIAGNOSIS_BURST / 2 * DIAGNOSIS_REFILL;
        if (now < open->diagnosis_due || open->is_being_diagnosed || !is_active(detector, open) ||
            count == MAX_DIAGNOSES || (count && !is_spare))
            continue;
        if (!is_allowed && !count)
            open->incident.note = "`why` was not run, since it had been run too recently";
        chosen = open;
    }
    return is_allowed ? chosen : NULL;
}

void detector_begin_diagnosis(Detector *detector, OpenIncident *open) {
    detector->is_diagnosing = open->is_being_diagnosed = true;
    detector->refilled_at = MAX(detector->refilled_at, detector->now) + DIAGNOSIS_REFILL;
    open->diagnosis_due = detector->now + open->diagnosis_pause;
    open->diagnosis_pause *= 4;
    open->incident.note = "`why` had not finished";
}

void detector_end_diagnosis(Detector *detector, uint64_t time, Bytes lines) {
    detector->is_diagnosing = false;
    detector->rested_at = detector->now + DIAGNOSIS_REST;
    vec_each (each, &detector->incidents) {
        OpenIncident *open = *each;
        if (!open->is_being_diagnosed)
            continue;
        open->is_being_diagnosed = false;
        open->has_news = true;
        open->incident.note = lines.length ? NULL : "`why` failed";
        if (lines.length)
            keep_diagnosis(open, (KeptDiagnosis){time, false, lines});
    }
}

static void free_incident(OpenIncident *open) {
    Arena arena = open->arena;
    arena_free(&arena);
}

void detector_drop(Detector *detector, OpenIncident *open) {
    vec_keep(each, &detector->incidents, *each != open);
    free_incident(open);
}

void detector_free(Detector *detector) {
    vec_each (trouble, &detector->troubles)
        free(*trouble);
    vec_each (open, &detector->incidents)
        free_incident(*open);
    arena_free(&detector->arena);
    *detector = (Detector){0};
}
