// The Trace Event format, which Perfetto opens. An event with a latency is a slice on its thread's
// track. Each is written as it comes, and starts with its comma, so that any can be dropped.
#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "base/table.h"
#include "results/formats/json/fields.h"
#include "results/formats/trace/track.h"
#include "results/model/plain.h"

#define DAY (86400 * NANOSECONDS_PER_SECOND)
// Years, in nanoseconds. It keeps the sums of a damaged file's times from overflowing.
#define FARTHEST (1LL << 60)

typedef struct {
    const char *comm;
    Track track;
} ThreadTrack;

typedef struct {
    // Readers take times as doubles, which could not hold nanoseconds since 1970.
    uint64_t origin;
    Table threads, processes, queries;
    uint64_t last_id;
} TraceFile;

// One event, ready to be written.
typedef struct {
    Page *page;
    const Event *event;
    EventPlace place;
    const char *name, *subject;
} TraceEvent;

static int64_t within_reach(Wide time) {
    return time < -FARTHEST ? -FARTHEST : time > FARTHEST ? FARTHEST : (int64_t)time;
}

static void add_microseconds(Text *text, const char *name, int64_t time) {
    json_add_name(text, name);
    text_printf(text, "%s%lld.%03lld", time < 0 ? "-" : "", llabs(time) / 1000, llabs(time) % 1000);
}

static void open_record(Text *text, const char *phase, const char *name, const EventPlace *place) {
    text_add(text, ",\n{");
    json_string_field(text, "ph", phase);
    json_string_field(text, "name", name);
    json_integer_field(text, "pid", place->pid);
    json_integer_field(text, "tid", place->tid);
}

static void add_track_name(Text *text, const char *kind, const EventPlace *place) {
    open_record(text, "M", kind, place);
    json_open_field(text, "args", '{');
    json_string_field(text, "name", place->comm);
    text_add(text, "}}");
}

static void add_start(Page *page, const RunStart *start) {
    page->memory = arena_make(page->lasting, TraceFile, .origin = start->start / DAY * DAY);
    // The first record gives the others' commas something to follow.
    text_add(page->text, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
                         "{\"ph\":\"M\",\"name\":\"useq\",\"pid\":0,\"tid\":0,\"args\":{");
    json_string_field(page->text, "host", start->host);
    json_string_field(page->text, "program", start->program);
    text_add(page->text, "}}");
}

static const Value *column_value(const Event *event, const char *name) {
    static const Value absent = {.kind = VALUE_NULL};
    const TraceColumn *column = vec_find(each, &event->trace->columns, equal(each->name, name));
    return column ? &event->values[column - event->trace->columns.items] : &absent;
}

static uint32_t task_number(const Event *event, const char *name) {
    const Value *value = column_value(event, name);
    return value->kind == VALUE_INTEGER ? (uint32_t)value->integer : 0;
}

// A run that was only printed as JSON has no more than its columns.
static EventPlace place_of(Arena *arena, const Event *event) {
    if (event->place)
        return *event->place;
    uint32_t pid = task_number(event, "pid"), tid = task_number(event, "tid");
    return (EventPlace){pid ? pid : tid, tid, plain_text(arena, column_value(event, "comm")),
                        .end = event->time};
}

static bool add_first_text(Text *text, Arena *arena, const Event *event, const char *const *names) {
    for (; *names; names++) {
        const char *words = plain_text(arena, column_value(event, *names));
        if (*words) {
            text_add(text_separate(text, " "), words);
            return true;
        }
    }
    return false;
}

// What was done and to what, such as "GET /orders/*". Failing that, the source and its first text.
static const char *name_of(Arena *arena, const Event *event, const char *subject) {
    static const char *const verbs[] = {"method", "op", NULL};
    static const char *const objects[] = {"route", "statement", "command", "name", "func",
                                          "path",  "file",      "dev",     NULL};
    static const char *const waits[] = {"on", "state", "kind", NULL};
    Text name = {0};
    add_first_text(&name, arena, event, verbs);
    add_first_text(&name, arena, event, objects);
    if (name.length)
        return text_finish(&name, arena);
    text_add(&name, subject);
    if (!add_first_text(&name, arena, event, waits)) {
        const TraceColumn *columns = event->trace->columns.items;
        const TraceColumn *first = vec_find(each, &event->trace->columns,
                                            event->values[each - columns].kind == VALUE_STRING &&
                                                !equal(each->name, "comm"));
        add_first_text(&name, arena, event, (const char *[]){first ? first->name : NULL, NULL});
    }
    return text_finish(&name, arena);
}

// Names its track when it is first seen, and again if it has been renamed.
static ThreadTrack *find_thread(Page *page, const EventPlace *place) {
    TraceFile *file = page->memory;
    const uint32_t key[] = {place->pid, place->tid};
    ThreadTrack *thread = table_find(&file->threads, key, sizeof key);
    if (!thread)
        table_put(page->lasting, &file->threads, key, sizeof key,
                  thread = arena_make(page->lasting, ThreadTrack, .comm = ""));
    if (!*place->comm || equal(thread->comm, place->comm))
        return thread;
    thread->comm = arena_strdup(page->lasting, place->comm);
    if (table_add(page->lasting, &file->processes, &place->pid, sizeof place->pid) ||
        place->pid == place->tid)
        add_track_name(page->text, "process_name", place);
    if (place->tid)
        add_track_name(page->text, "thread_name", place);
    return thread;
}

static void open_event(const TraceEvent *out, const char *phase, const char *name, int64_t time) {
    open_record(out->page->text, phase, name, &out->place);
    json_string_field(out->page->text, "cat", out->subject);
    add_microseconds(out->page->text, "ts", time);
}

static void close_with_columns(const TraceEvent *out) {
    Text *text = out->page->text;
    const Trace *trace = out->event->trace;
    json_open_field(text, "args", '{');
    for (size_t i = 0; i < trace->columns.count; i++)
        json_value_field(text, trace->columns.items[i].name, out->event->values[i]);
    text_add(text, "}}");
}

// On a track of the process's, where slices may overlap.
static void add_asynchronous(const TraceEvent *out, const char *name, int64_t start, int64_t end) {
    TraceFile *file = out->page->memory;
    file->last_id++;
    for (int is_end = 0; is_end < 2; is_end++) {
        open_event(out, is_end ? "e" : "b", name, is_end ? end : start);
        text_printf(out->page->text, ",\"id2\":{\"local\":\"0x%" PRIx64 "\"}%s", file->last_id,
                    is_end ? "}" : "");
        if (!is_end)
            close_with_columns(out);
    }
}

static void add_event(Page *page, const Event *event) {
    TraceFile *file = page->memory;
    Arena *arena = page->scratch;
    const char *query = event->trace->query, *colon = strstr(query, ": ");
    TraceEvent out = {
        page, event, place_of(arena, event),
        .subject = arena_strndup(arena, query, colon ? (size_t)(colon - query) : strlen(query))};
    out.name = name_of(arena, event, out.subject);
    ThreadTrack *thread = find_thread(page, &out.place);
    int64_t end = within_reach((Wide)out.place.end - file->origin);
    int column = trace_latency_column(event->trace);
    if (column == NONE || event->values[column].kind != VALUE_INTEGER ||
        event->values[column].integer < 0) {
        open_event(&out, "i", out.name, end);
        json_string_field(page->text, "s", out.place.tid ? "t" : "p");
        close_with_columns(&out);
        return;
    }
    int64_t start = end - within_reach(event->values[column].integer);
    Slice slice = {start, end, table_keep(page->lasting, &file->queries, out.subject)};
    int64_t queue = out.place.is_queued ? within_reach(out.place.queue) : -1;
    if (!out.place.tid || !track_place(page->lasting, &thread->track, &slice,
                                       queue < end - start ? queue : end - start)) {
        add_asynchronous(&out, out.name, start, end);
        return;
    }
    if (out.place.is_queued && slice.start > start)
        add_asynchronous(&out, arena_printf(arena, "%s (queued)", out.name), start, slice.start);
    open_event(&out, "X", out.name, slice.start);
    add_microseconds(page->text, "dur", slice.end - slice.start);
    close_with_columns(&out);
}

static void add_end(Page *page, const RunEnd *end) {
    const TraceFile *file = page->memory;
    Text *text = page->text;
    if (!file)
        return;
    text_add(text, "\n],\"otherData\":{");
    json_time_field(page, "origin", file->origin, 0);
    json_losses_field(text, &end->lost);
    text_add(text, "}}\n");
}

const OutputFormat trace_format = {
    .name = "trace",
    .endings = {".trace.json"},
    .needs = NEEDS_LATENCIES,
    .frames_every_run = true,
    .start = add_start,
    .event = add_event,
    .end = add_end,
};
