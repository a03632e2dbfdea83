#include "tools/watch/history.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

void history_open_folder(History *history, int folder, const char *path, Diagnostics *diagnostics) {
    Arena *arena = diagnostics->arena;
    *history = (History){
        path, folder, diagnostics, arena, folder_list(arena, folder), .of_lines.arena = arena};
    history->reader.diagnostics = &history->of_lines;
}

bool history_open(History *history, const char *path, Diagnostics *diagnostics) {
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && folder_is_recording(path)) {
        history_open_folder(history, fd, path, diagnostics);
        return true;
    }
    if (fd < 0 && errno != ENOTDIR)
        report_error(diagnostics, NO_SPAN, "cannot read %s: %s", path, strerror(errno));
    else
        diagnostic_help(report_error(diagnostics, NO_SPAN, "%s is not a recording", path),
                        "`useq watch DIR` records to a folder");
    if (fd >= 0)
        close(fd);
    return false;
}

void history_close(History *history) {
    for (size_t i = 0; i < SEGMENT_KINDS; i++)
        segment_free(&history->latest[i].segment);
    close(history->fd);
}

// A file that has gone was deleted by the recorder, a moment ago.
static void report_unread(History *history, const WatchFile *file, int error) {
    Diagnostics *diagnostics = history->diagnostics;
    bool was_hidden = diagnostics->hide_warnings;
    diagnostics->hide_warnings = false;
    if (error == EACCES && !diagnostics->error_count)
        diagnostic_help(report_error(diagnostics, NO_SPAN, "cannot read the files in %s: %s",
                                     history->path, strerror(error)),
                        "they are private to the user who recorded them");
    else if (error && error != ENOENT && error != EACCES)
        report_warning(diagnostics, NO_SPAN, "%s/%s %s, so some of its time may be missing",
                       history->path, watch_file_name(file).text,
                       error == EILSEQ
                           ? "is damaged"
                           : arena_printf(history->arena, "cannot be read (%s)", strerror(error)));
    diagnostics->hide_warnings = was_hidden;
}

static const Segment *load(History *history, const WatchFile *file) {
    Segment *segment = &history->latest[file->kind].segment;
    if (history->latest[file->kind].file != file) {
        segment_free(segment);
        segment_read(segment, history->fd, file);
        history->latest[file->kind].file = file;
        report_unread(history, file, segment->error);
    }
    return segment;
}

static const RecordingSession *session_of(History *history, const WatchFile *file,
                                          const Segment *segment) {
    RecordingSession **known = vec_find(each, &history->sessions, (*each)->number == file->session);
    if (known)
        return *known;
    RecordingSession *session =
        arena_make(history->arena, RecordingSession, .number = file->session);
    if (!header_parse(history->arena, segment->header, session)) {
        report_unread(history, file, segment->windows.count ? EILSEQ : 0);
        return NULL;
    }
    vec_push(history->arena, &history->sessions, session);
    return session;
}

const RecordingSession *history_walk_file(History *history, const WatchFile *file,
                                          WindowVisitor *visit, void *context) {
    const Segment *segment = load(history, file);
    const RecordingSession *session = session_of(history, file, segment);
    for (size_t i = 0; session && i < segment->windows.count; i++)
        visit(context, &(HistoryWindow){segment->windows.items[i], file->kind, session});
    return session;
}

// The walk tries the kinds from the coarsest that is wanted down to seconds, for windows that lie
// inside the span. Then it tries them all from seconds up, for any that is still missing. Each step
// is given only the holes that the one before it left.
typedef struct {
    History *history;
    const WindowRequest *request;
    WatchFiles files; // of one session
    WindowVisitor *visit;
    void *context;
} HistoryWalk;

static bool fits(const HistoryWalk *walk, const StoredWindow *window, TimeSpan hole,
                 bool is_strict) {
    const WindowRequest *request = walk->request;
    bool may_start_early = !is_strict && hole.from == request->span.from;
    bool may_end_late = !is_strict && hole.until == request->span.until;
    return window->end > hole.from && window->start < hole.until &&
           (window->start >= hole.from || may_start_early) &&
           (window->end <= hole.until || may_end_late) &&
           !(is_strict && vec_any(cut, &request->cuts, window->start < *cut && *cut < window->end));
}

static void fill(const HistoryWalk *walk, unsigned step, TimeSpan hole) {
    unsigned strict_steps = walk->request->coarsest;
    if (hole.from >= hole.until || step == strict_steps + SEGMENT_KINDS)
        return;
    bool is_strict = step < strict_steps;
    WatchFileKind kind = is_strict ? strict_steps - step : step - strict_steps;
    vec_each (file, &walk->files) {
        for (size_t i = 0; file->kind == kind && file->start < hole.until && file->end > hole.from;
             i++) {
            const Segment *segment = load(walk->history, file);
            const RecordingSession *session = session_of(walk->history, file, segment);
            if (!session || i >= segment->windows.count)
                break;
            StoredWindow window = segment->windows.items[i];
            if (!fits(walk, &window, hole, is_strict))
                continue;
            fill(walk, step + 1, (TimeSpan){hole.from, window.start});
            // That may have put another file of this kind in its place.
            segment = load(walk->history, file);
            if (i < segment->windows.count)
                walk->visit(walk->context,
                            &(HistoryWindow){segment->windows.items[i], kind, session});
            hole.from = window.end;
        }
    }
    fill(walk, step + 1, hole);
}

void history_walk(History *history, const WindowRequest *request, WindowVisitor *visit,
                  void *context) {
    const WatchFiles *files = &history->files;
    for (size_t first = 0, end = 0; first < files->count; first = end) {
        unsigned session = files->items[first].session;
        end = vec_bisect(file, files, file->session <= session);
        HistoryWalk walk = {
            history, request, {files->items + first, .count = end - first}, visit, context};
        if (!request->session || request->session == session)
            fill(&walk, 0, request->span);
    }
}

WatchFileKind kind_for(TimeSpan span, uint64_t count) {
    WatchFileKind kind = WATCH_HOURS;
    while (kind > WATCH_SECONDS && (span.until - span.from) / count < window_lengths[kind])
        kind--;
    return kind;
}

void history_parse(History *history, const HistoryWindow *window, bool (*is_wanted)(Bytes line),
                   Listener *listener, void *context) {
    history->reader.listener = listener;
    history->reader.context = context;
    if (!lines_parse(&history->reader, window->stored.lines, is_wanted))
        report_unread(history, history->latest[window->kind].file, EILSEQ);
}

static void extend(void *context, const HistoryWindow *window) {
    TimeSpan *extent = context;
    *extent =
        (TimeSpan){MIN(extent->from, window->stored.start), MAX(extent->until, window->stored.end)};
}

// Only a file whose name reaches past what has been found can add to it.
TimeSpan history_extent(History *history) {
    TimeSpan extent = {UINT64_MAX, 0};
    const WatchFiles *files = &history->files;
    for (size_t i = files->count; i-- > 0;)
        if (files->items[i].kind != WATCH_INCIDENT && files->items[i].end > extent.until)
            history_walk_file(history, &files->items[i], extend, &extent);
    vec_each (file, files)
        if (file->kind != WATCH_INCIDENT && file->start < extent.from)
            history_walk_file(history, file, extend, &extent);
    return extent.until ? extent : (TimeSpan){0};
}

static void add_incident(History *history, const WatchFile *file, TimeSpan span, Incidents *all) {
    Text text = {0};
    Incident incident = {.session = file->session};
    int error = folder_read(history->fd, file, &text);
    size_t length = text.length;
    Bytes kept = {text_finish(&text, history->arena), length};
    if (!error && !incident_parse(history->arena, kept, &incident))
        error = EILSEQ;
    report_unread(history, file, error);
    if (!error && incident.start < span.until && incident.end > span.from)
        vec_push(history->arena, all, incident);
}

Incidents history_incidents(History *history, TimeSpan span, unsigned session) {
    Incidents all = {0};
    vec_each (file, &history->files) {
        // A copy may have kept the names that it had when it was shorter.
        bool is_replaced = file < &vec_last(&history->files) && file[1].kind == file->kind &&
                           file[1].start == file->start && file[1].session == file->session;
        if (file->kind == WATCH_INCIDENT && !is_replaced && file->start < span.until &&
            file->end > span.from && (!session || session == file->session))
            add_incident(history, file, span, &all);
    }
    return all;
}
