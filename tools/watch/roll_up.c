#include "tools/watch/roll_up.h"

#include <linux/ioprio.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tools/watch/activity.h"
#include "tools/watch/summary.h"
#include "tools/watch/tracer.h"

// For each window. The rows past these are joined, or in a script's query left out and counted.
enum { MAX_PROCESSES = 64, MAX_STACKS = 2000, MAX_ROWS = 10000, LOWEST_PRIORITY = 19 };

typedef struct {
    History history;
    uint64_t length; // of the windows that it makes
    WindowSummary summary;
    bool is_late;
    Text text;
} RollUp;

static void add_line(void *lines, const Entry *entry) {
    segment_add_entry(lines, entry);
}

static void finish_window(RollUp *roll) {
    WindowSummary *summary = &roll->summary;
    if (!summary->covered)
        return;
    Text lines = {0};
    add_line(&lines, &(Entry){ENTRY_USE, .use = (UseReport[]){summary_use(summary)}});
    SummaryResults results = summary_results(summary);
    vec_each (result, &results) {
        if (result_is_activity(result))
            activity_keep_busiest(&summary->arena, result, MAX_PROCESSES);
        else if (result_is_profile(result))
            profile_keep_heaviest(&summary->arena, result, MAX_STACKS);
        else if (result->rows.count > MAX_ROWS && !result->is_explanation)
            result_finish(&summary->arena, result, MAX_ROWS);
        add_line(&lines, &(Entry){ENTRY_RESULT, .result = result});
    }
    summary_publish_rest(summary, add_line, &lines);
    if (summary->lost.advice.count)
        add_line(&lines, &(Entry){ENTRY_END, .end = &(RunEnd){.lost = summary->lost}});
    segment_add_window(&roll->text, &(StoredWindow){summary->span.from,
                                                    summary->span.until,
                                                    roll->is_late,
                                                    {lines.bytes, lines.length}});
    text_free(&lines);
    summary_free(summary);
}

// A window never spans a gap, so gaps still show.
static void add_window(void *context, const HistoryWindow *window) {
    RollUp *roll = context;
    const StoredWindow *stored = &window->stored;
    uint64_t until = roll->summary.span.until;
    if (!roll->text.length)
        segment_add_header(&roll->text, window->session);
    if (stored->start != until || stored->is_late || roll->is_late ||
        round_up(stored->end, roll->length) != round_up(until, roll->length))
        finish_window(roll);
    roll->is_late = stored->is_late;
    summary_add_window(&roll->summary, &roll->history, window, NULL);
}

// A source that is all damage gives an empty file, so that it is not tried again.
static bool make_file(const RollUpOrder *order, const WatchFiles *sources, WatchFile made) {
    Arena arena = {0};
    Diagnostics unheard = {.arena = &arena};
    RollUp roll = {.length = window_lengths[made.kind]};
    history_open_folder(&roll.history, dup(order->folder.fd), "", &unheard);
    vec_each (source, sources)
        history_walk_file(&roll.history, source, add_window, &roll);
    finish_window(&roll);
    if (roll.text.length)
        segment_add_end(&roll.text, made.end - made.start);
    Text bytes = compressed(&roll.text);
    int fd = order->folder.fd;
    bool is_wanted =
        retention_apply(&order->retention, fd, order->now, size_on_disk(bytes.length + 1)) &&
        folder_file_size(fd, &vec_last(sources));
    int error = is_wanted && !unheard.error_count ? folder_write(&order->folder, &made, &bytes) : 0;
    text_free(&bytes);
    text_free(&roll.text);
    history_close(&roll.history);
    arena_free(&arena);
    return !error;
}

static bool make_minutes(const RollUpOrder *order, const WatchFiles *files) {
    const WatchFile *newest = newest_segment(files);
    vec_each (file, files) {
        if (file->kind != WATCH_SECONDS ||
            (file == newest && file->session >= order->first_session) ||
            is_rolled_up(files, file, WATCH_MINUTES) || is_rolled_up(files, file, WATCH_HOURS))
            continue;
        if (!make_file(order, &(WatchFiles){file, 1, 1},
                       (WatchFile){WATCH_MINUTES, file->session, file->start, file->end}))
            return false;
    }
    return true;
}

static bool make_hours(const RollUpOrder *order, Arena *arena, const WatchFiles *files) {
    WatchFile made = {0};
    vec_each (file, files) {
        if (file->kind != WATCH_MINUTES || is_rolled_up(files, file, WATCH_HOURS) ||
            (file->session == made.session && file->end <= made.end))
            continue;
        made = (WatchFile){WATCH_HOURS, file->session, file->start, round_up(file->end, HOUR)};
        WatchFiles hour = files_of_hour(files, file), sources = {0};
        vec_each (other, &hour)
            if (other->kind == WATCH_MINUTES)
                vec_push(arena, &sources, *other);
        bool is_open =
            vec_any(other, &hour,
                    other->kind == WATCH_SECONDS && !is_rolled_up(files, other, WATCH_MINUTES));
        if (!is_open && !make_file(order, &sources, made))
            return false;
    }
    return true;
}

int roll_up(const void *context) {
    const RollUpOrder *order = context;
    setpriority(PRIO_PROCESS, 0, LOWEST_PRIORITY);
    syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, IOPRIO_PRIO_VALUE(IOPRIO_CLASS_IDLE, 0));
    Arena arena = {0};
    bool is_done =
        make_minutes(order, (WatchFiles[]){folder_list(&arena, order->folder.fd)}) &&
        (!retention_has_hours(&order->retention) ||
         make_hours(order, &arena, (WatchFiles[]){folder_list(&arena, order->folder.fd)}));
    arena_free(&arena);
    return !is_done;
}
