#include "tools/why/facts.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/kernel/clock.h"
#include "host/kernel/machine.h"
#include "runtime/use/extend.h"

enum { LONGEST_LOG_RECORD = 8192, KIB = 1024 };

bool is_in_question(const Facts *facts, const Process *process) {
    return process && !process->is_ours && (process->is_target || !has_target(facts));
}

bool line_is_in_question(const Facts *facts, const StepRow *line) {
    const Process *process = process_table_find(&facts->processes, line->pid);
    return process ? is_in_question(facts, process) : !has_target(facts);
}

static UseRow *row_like(Facts *facts, const UseRow *like) {
    vec_each (row, &facts->counters)
        if (row->resource == like->resource && equal(row->instance, like->instance))
            return row;
    return NULL;
}

void facts_add_counters(Facts *facts, const UseReport *report) {
    double seconds = (double)report->duration / NANOSECONDS_PER_SECOND;
    facts->counted_seconds += seconds;
    double share = facts->counted_seconds > 0 ? seconds / facts->counted_seconds : 1;
    vec_each (row, &report->rows) {
        UseRow *old = row_like(facts, row);
        if (old)
            use_row_extend(old, row, share);
        else
            vec_push(facts->arena, &facts->counters, *row);
    }
}

const UseRow *facts_row(const Facts *facts, Resource resource) {
    vec_each (row, &facts->counters)
        if (row->resource == resource)
            return row;
    return NULL;
}

double row_reading(const UseRow *row, const char *name) {
    return reading_value(&row->readings, name);
}

// Whoever a step saw while it was confined to the target is the target's.
static void note_processes(Facts *facts, StepKind kind, const Lines *lines) {
    vec_each (line, lines) {
        if (!line->pid || process_table_find(&facts->processes, line->pid))
            continue;
        if (has_target(facts) && !steps[kind].sees_neighbours)
            process_table_add(&facts->processes, line->pid, line->comm)->is_target = true;
    }
}

static bool is_ours(const Facts *facts, int pid) {
    const Process *process = process_table_find(&facts->processes, pid);
    return process && process->is_ours;
}

void facts_add_answer(Facts *facts, StepKind kind, StepRows answer) {
    note_processes(facts, kind, &answer.lines[0]);
    // Forks are shared out of the machine's count, which has ours in it.
    LINES_WHERE(others, facts->arena, &answer.lines[0],
                kind == STEP_FORKS || !is_ours(facts, line->pid));
    answer.lines[0] = others;
    facts->answers[kind] = answer;
}

void facts_add_lookups(Facts *facts, Arena *arena, const Table *wanted) {
    for (size_t i = 0; i < wanted->capacity; i++) {
        Lookup *lookup = wanted->entries[i].value;
        if (!wanted->entries[i].key)
            continue;
        lookup_read(arena, &facts->networks, lookup);
        *table_slot(arena, &facts->lookups, &lookup->key, sizeof lookup->key) = lookup;
    }
}

int kernel_log_open(void) {
    // The log has the first namespace's numbers.
    int log =
        machine_in_pid_namespace() ? -1 : open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (log >= 0)
        lseek(log, 0, SEEK_END);
    return log;
}

static double kib_after(const char *record, const char *label) {
    const char *found = strstr(record, label);
    return found ? strtod(found + strlen(label), NULL) * KIB : 0;
}

// "3,812,99,-;Out of memory: Killed process 71 (name) total-vm:9kB, anon-rss:8kB, ...". What a
// process writes to the log has a facility, which makes the first number 8 or more.
static void read_record(Facts *facts, const char *record) {
    static const char KILLED[] = ": Killed process ";
    const char *found = strstr(record, KILLED), *sizes = strstr(record, ") total-vm:");
    if (!found || !sizes || record[1] != ',' || record[0] > '7')
        return;
    char *name = NULL;
    int pid = (int)strtol(found + strlen(KILLED), &name, 10);
    if (name + 2 <= sizes)
        vec_push(facts->arena, &facts->victims,
                 (Victim){pid, arena_strndup(facts->arena, name + 2, (size_t)(sizes - name - 2)),
                          kib_after(sizes, "anon-rss:") + kib_after(sizes, "file-rss:") +
                              kib_after(sizes, "shmem-rss:"),
                          strstr(record, ";Memory cgroup out of memory") != NULL});
}

void facts_read_kernel_log(Facts *facts, int log) {
    char record[LONGEST_LOG_RECORD];
    while (log >= 0) {
        ssize_t length = read(log, record, sizeof record - 1);
        // EPIPE only says that some records were overwritten.
        if (length <= 0 && !(length < 0 && errno == EPIPE))
            return;
        record[length > 0 ? length : 0] = '\0';
        read_record(facts, record);
    }
}
