#include "tools/watch/segment.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <zlib.h>

#include "host/kernel/clock.h"
#include "results/formats/json/fields.h"
#include "results/saved/settings.h"

#define WINDOW_OPENING LINE_OF_TYPE("window") ",\"crc\":"
#define BARE_RUN LINE_OF_TYPE("run") ",\"format\":1}\n"

void segment_add_header(Text *text, const RecordingSession *session) {
    segment_add_entry(text, &(Entry){ENTRY_START, .start = &session->run});
    text_add(text, LINE_OF_TYPE("recording"));
    json_string_field(text, "boot", session->boot);
    json_integer_field(text, "clock_step", session->clock_step);
    json_strings_field(text, "missing", &session->missing);
    text_add(text, "}\n");
}

static uLong checksum(uLong so_far, const char *bytes, size_t length) {
    return length ? crc32_z(so_far, (const Bytef *)bytes, length) : so_far;
}

// The checksum covers all that follows it, to the end of the window's lines.
void segment_add_window(Text *text, const StoredWindow *window) {
    char rest[128];
    snprintf(rest, sizeof rest, ",\"start\":%llu,\"end\":%llu,\"bytes\":%zu%s}\n",
             window->start / MILLISECOND, window->end / MILLISECOND, window->lines.length,
             window->is_late ? ",\"late\":true" : "");
    uLong crc =
        checksum(checksum(0, rest, strlen(rest)), window->lines.bytes, window->lines.length);
    text_printf(text, WINDOW_OPENING "%lu%s", crc, rest);
    text_append(text, window->lines.bytes, window->lines.length);
}

void segment_add_end(Text *text, uint64_t duration) {
    text_add(text, LINE_OF_TYPE("end"));
    json_seconds_field(text, duration);
    text_add(text, "}\n");
}

void segment_add_entry(Text *lines, const Entry *entry) {
    Arena scratch = {0};
    Text end = {0};
    Page page = {entry->kind == ENTRY_END ? &end : lines, .scratch = &scratch};
    if (entry->kind == ENTRY_EVENT) {
        Trace first = *entry->event->trace;
        first.event_count = 0;
        Event event = *entry->event;
        event.trace = &first;
        json_add_event(&page, &event);
    } else {
        json_add_saved(&page, entry);
    }
    if (end.length)
        text_printf(lines, LINE_OF_TYPE("losses") "%s", end.bytes + strlen(LINE_OF_TYPE("end")));
    text_free(&end);
    arena_free(&scratch);
}

Bytes take_whole_line(Bytes *rest) {
    const char *end = rest->length ? memchr(rest->bytes, '\n', rest->length) : NULL;
    if (!end)
        return (Bytes){"", 0};
    Bytes line = {rest->bytes, (size_t)(end - rest->bytes) + 1};
    *rest = (Bytes){end + 1, rest->length - line.length};
    return line;
}

bool line_starts_with(Bytes line, const char *prefix) {
    return line.length >= strlen(prefix) && !memcmp(line.bytes, prefix, strlen(prefix));
}

// 0 if the label is not there.
static uint64_t take_number(char **at, const char *label) {
    return starts_with(*at, label) ? strtoull(*at + strlen(label), at, 10) : 0;
}

// False at the end of what can be trusted.
static bool take_window(Segment *segment, Bytes *rest) {
    Bytes line = take_whole_line(rest);
    if (!line.length || line_starts_with(line, LINE_OF_TYPE("end")))
        return false;
    char *at = (char *)line.bytes;
    uint64_t crc = take_number(&at, WINDOW_OPENING);
    const char *checked = at;
    StoredWindow window = {.start = take_number(&at, ",\"start\":") * MILLISECOND};
    window.end = take_number(&at, ",\"end\":") * MILLISECOND;
    window.lines = (Bytes){rest->bytes, take_number(&at, ",\"bytes\":")};
    window.is_late = starts_with(at, ",\"late\":true");
    if (window.lines.length > rest->length)
        return false;
    if (window.end <= window.start ||
        crc != checksum(0, checked, (size_t)(rest->bytes - checked) + window.lines.length)) {
        segment->error = EILSEQ;
        return false;
    }
    *rest = (Bytes){rest->bytes + window.lines.length, rest->length - window.lines.length};
    vec_push(&segment->arena, &segment->windows, window);
    return true;
}

void segment_read(Segment *segment, int folder, const WatchFile *file) {
    *segment = (Segment){0};
    segment->error = folder_read(folder, file, &segment->text);
    Bytes rest = {segment->text.bytes, segment->text.length};
    size_t length = take_whole_line(&rest).length;
    segment->header = (Bytes){segment->text.bytes, length + take_whole_line(&rest).length};
    while (take_window(segment, &rest))
        continue;
}

void segment_free(Segment *segment) {
    text_free(&segment->text);
    arena_free(&segment->arena);
    *segment = (Segment){0};
}

typedef struct {
    void (*read)(SavedLine *line, const Json *object, void *context);
    void *context;
    bool is_read;
} LineRequest;

static bool take_tree(void *context, const Json *tree, Arena *arena) {
    LineRequest *request = context;
    SavedLine line = {.arena = arena};
    request->read(&line, tree, request->context);
    request->is_read = !line.problem;
    return true;
}

bool line_parse(Bytes line, void (*read)(SavedLine *line, const Json *object, void *context),
                void *context) {
    LineRequest request = {read, .context = context};
    TreeParser *parser = tree_parser_open(take_tree, &request);
    Text problem = {0};
    tree_parser_feed(parser, line, &problem);
    tree_parser_close(parser);
    text_free(&problem);
    return request.is_read;
}

typedef struct {
    Arena *arena;
    RecordingSession *session;
} HeaderReader;

static void read_run(SavedLine *line, const Json *object, void *context) {
    HeaderReader *reader = context;
    RunStart *run = &reader->session->run;
    if (get_count(line, object, "format") != SAVED_FORMAT)
        line_refuse(line, "it is in another format");
    run->host = arena_strdup(reader->arena, get_string(line, object, "host"));
    run->kernel = arena_strdup(reader->arena, get_string(line, object, "kernel"));
    run->program = arena_strdup(reader->arena, get_string(line, object, "program"));
    run->version = arena_strdup(reader->arena, get_string(line, object, "version"));
    run->settings.target = optional_strdup(reader->arena, find_string(line, object, "target"));
    run->start = get_time(line, object, "start");
}

static void read_recording(SavedLine *line, const Json *object, void *context) {
    HeaderReader *reader = context;
    RecordingSession *session = reader->session;
    Strings missing = get_strings(line, object, "missing");
    session->boot = arena_strdup(reader->arena, need(line, object, "boot", JSON_STRING)->text);
    session->clock_step = (int64_t)get_integer(line, object, "clock_step", -INT64_MAX, INT64_MAX);
    session->missing = strings_copy(reader->arena, &missing);
}

bool header_parse(Arena *arena, Bytes header, RecordingSession *session) {
    HeaderReader reader = {arena, session};
    return line_parse(take_whole_line(&header), read_run, &reader) &&
           line_parse(take_whole_line(&header), read_recording, &reader);
}

static void pass_on(void *context, const Entry *entry) {
    const SavedReader *asked = context;
    if (entry->kind != ENTRY_START)
        asked->listener(asked->context, entry);
}

bool lines_parse(SavedReader *reader, Bytes lines, bool (*is_wanted)(Bytes line)) {
    Text run = {0};
    text_add(&run, BARE_RUN);
    for (Bytes line; (line = take_whole_line(&lines)).length;) {
        size_t opening = strlen(LINE_OF_TYPE("losses"));
        if (line_starts_with(line, LINE_OF_TYPE("losses")))
            text_printf(&run, LINE_OF_TYPE("end") "%.*s" BARE_RUN, (int)(line.length - opening),
                        line.bytes + opening);
        else if (!is_wanted || is_wanted(line))
            text_append(&run, line.bytes, line.length);
    }
    text_add(&run, LINE_OF_TYPE("end") ",\"seconds\":0,\"lost\":{\"probes\":0}}\n");
    SavedReader asked = *reader;
    reader->listener = pass_on;
    reader->context = &asked;
    bool is_read = saved_read_memory(reader, "a window", (Bytes){run.bytes, run.length});
    reader->listener = asked.listener;
    reader->context = asked.context;
    text_free(&run);
    return is_read;
}
