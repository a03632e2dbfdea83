// dmesg | tail.
#include <errno.h>
#include <string.h>

#include "tools/sixty/limits.h"
#include "tools/sixty/parts.h"

enum { MAX_LINES = 10, LEVEL_ERROR = 3 };

// A line counts as the first kind that it fits. The last is any other error.
static const struct {
    const char *name, *signs[3];
    Concern concern;
} troubles[] = {
    {"OOM kills", {": Killed process "}, CONCERN_OOM},
    {"I/O and file-system errors", {"I/O error", "-fs error", "Corruption"}, CONCERN_LOG},
    {"Hung tasks", {"blocked for more than"}, CONCERN_LOG},
    {"Stuck CPUs", {"soft lockup", "hard LOCKUP", "detected stall"}, CONCERN_LOG},
    {"Hardware errors", {"[Hardware Error]"}, CONCERN_LOG},
    {"Overheating", {"temperature above threshold", "temperature is above"}, CONCERN_LOG},
    {"Full listen queues", {"SYN flooding"}, CONCERN_LOG},
    {"Full network tables", {"table full", "table overflow", "TCP: out of memory"}, CONCERN_LOG},
    {"Lost links and servers", {"Link is Down", "not responding"}, CONCERN_LOG},
    {"Crashed programs", {"segfault at", "traps: "}, CONCERN_LOG},
    {"Other errors", .concern = CONCERN_LOG},
};

static bool fits(const LogLine *line, size_t trouble) {
    const char *const *signs = troubles[trouble].signs;
    for (size_t i = 0; i < COUNT_OF(troubles[trouble].signs) && signs[i]; i++)
        if (strstr(line->text, signs[i]))
            return true;
    return !signs[0] && line->level <= LEVEL_ERROR;
}

static void remark_on_troubles(Checklist *list, const KernelLog *log) {
    struct {
        size_t count;
        const LogLine *last;
    } found[COUNT_OF(troubles)] = {0};
    vec_each (line, &log->lines) {
        size_t kind = 0;
        while (kind < COUNT_OF(troubles) && !fits(line, kind))
            kind++;
        if (kind < COUNT_OF(troubles) && line->is_kernels) {
            found[kind].count++;
            found[kind].last = line;
        }
    }
    for (size_t i = 0; i < COUNT_OF(troubles); i++) {
        const LogLine *last = found[i].last;
        bool is_recent = last && last->age <= limits.recent_seconds;
        // Most machines log a few harmless errors as they boot.
        if (!last || (!is_recent && !troubles[i].signs[0]))
            continue;
        remark(list, "%s: %zu in the log, the last %s ago%s%s", troubles[i].name, found[i].count,
               span_text(list, last->age), is_recent ? ": " : ".", is_recent ? last->text : "");
        if (is_recent)
            note_concern(list, troubles[i].concern);
    }
}

void part_dmesg(Checklist *list) {
    static const char *const levels[] = {"emerg", "alert",  "crit", "err",
                                         "warn",  "notice", "info", "debug"};
    const KernelLog *log = &list->sample->log;
    if (log->error) {
        report_unread(list, log->error == EPERM || log->error == EACCES
                                ? "the kernel log cannot be read without root or CAP_SYSLOG here"
                                : arena_printf(list->arena,
                                               "the kernel log cannot be read: "
                                               "/dev/kmsg: %s",
                                               strerror(log->error)));
        return;
    }
    set_columns(list, {.name = "ago"}, {.name = "level"}, {.name = "message"});
    size_t count = log->lines.count;
    for (size_t i = count > MAX_LINES ? count - MAX_LINES : 0; i < count; i++) {
        const LogLine *line = &log->lines.items[i];
        add_row(list, string_value(span_text(list, line->age)), string_value(levels[line->level]),
                string_value(line->text));
    }
    remark_on_troubles(list, log);
}
