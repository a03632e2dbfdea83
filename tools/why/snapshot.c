#include "tools/why/snapshot.h"

#include <stdlib.h>
#include <string.h>

#include "host/kernel/clock.h"
#include "runtime/use/extend.h"

enum { KIB = 1024 };

bool is_in_scope(const Snapshot *snapshot, const Process *process) {
    return process && !process->is_ours && (process->is_target || !has_target(snapshot));
}

bool is_relevant(const Snapshot *snapshot, const Process *process) {
    return is_in_scope(snapshot, process) || (process && process->is_dependency);
}

bool snapshot_was_compiling(const Snapshot *snapshot, uint64_t from, uint64_t until) {
    return vec_any(period, &snapshot->compiling, periods_meet(*period, (Period){from, until}));
}

bool is_row_in_scope(const Snapshot *snapshot, const StepRow *row) {
    const Process *process = process_table_find(&snapshot->processes, row->pid);
    return process ? is_in_scope(snapshot, process) : !has_target(snapshot);
}

static UseRow *usage_like(Snapshot *snapshot, const UseRow *like) {
    vec_each (usage, &snapshot->counters)
        if (usage->resource == like->resource && equal(usage->instance, like->instance))
            return usage;
    return NULL;
}

void snapshot_add_counters(Snapshot *snapshot, const UseReport *report) {
    double seconds = (double)report->duration / NANOSECONDS_PER_SECOND;
    snapshot->counted_seconds += seconds;
    double share = snapshot->counted_seconds > 0 ? seconds / snapshot->counted_seconds : 1;
    vec_each (usage, &report->rows) {
        UseRow *old = usage_like(snapshot, usage);
        if (old)
            use_row_extend(old, usage, share);
        else
            vec_push(snapshot->arena, &snapshot->counters, *usage);
    }
}

const UseRow *snapshot_usage(const Snapshot *snapshot, Resource resource) {
    vec_each (usage, &snapshot->counters)
        if (usage->resource == resource)
            return usage;
    return NULL;
}

double usage_reading(const UseRow *usage, const char *name) {
    return reading_value(&usage->readings, name);
}

// Whoever a step saw while it was confined to the target is the target's, or a brief worker of one
// of its dependencies.
static void note_process(Snapshot *snapshot, int pid, const char *comm) {
    ProcessTable *processes = &snapshot->processes;
    if (!pid || process_table_find(processes, pid))
        return;
    bool is_dependency =
        vec_any(other, &processes->all, (*other)->is_dependency && equal((*other)->comm, comm));
    Process *process = process_table_add(processes, pid, comm);
    process->is_target = !is_dependency;
    process->is_dependency = is_dependency;
}

static void note_processes(Snapshot *snapshot, const StepResult *step_result) {
    vec_each (pid, &step_result->dependencies)
        process_table_add_dependency(&snapshot->processes, *pid);
    vec_each (row, &step_result->rows[0])
        note_process(snapshot, row->pid, row->comm);
    vec_each (span, &step_result->spans) {
        note_process(snapshot, span->pid, span->comm);
        Process *process = process_table_find(&snapshot->processes, span->pid);
        Process *waker = process_table_find(&snapshot->processes, span->peer_pid);
        if (waker && !*waker->comm)
            waker->comm = span->peer;
        if (process && !process->born && span->parent) {
            const Process *parent = process_table_find(&snapshot->processes, span->parent);
            process->comm = span->comm;
            process->parent = span->parent;
            process->is_dependency |= parent && parent->is_dependency;
            process->is_target &= !process->is_dependency;
        }
    }
}

static bool is_ours(const Snapshot *snapshot, int pid) {
    const Process *process = process_table_find(&snapshot->processes, pid);
    return process && process->is_ours;
}

void snapshot_add_step(Snapshot *snapshot, StepKind kind, StepResult step_result) {
    if (has_target(snapshot) && !steps[kind].sees_neighbours)
        note_processes(snapshot, &step_result);
    // Forks are shared out of the machine's count, which has ours in it.
    ROWS_WHERE(others, snapshot->arena, &step_result.rows[0],
               kind == STEP_FORKS || !is_ours(snapshot, row->pid));
    step_result.rows[0] = others;
    snapshot->step_results[kind] = step_result;
}

void snapshot_add_lookups(Snapshot *snapshot, Arena *arena, const Table *wanted) {
    for (size_t i = 0; i < wanted->capacity; i++) {
        Lookup *lookup = wanted->entries[i].value;
        if (!wanted->entries[i].key)
            continue;
        lookup_read(arena, &snapshot->networks, lookup);
        lookup_index(arena, lookup);
        *table_slot(arena, &snapshot->lookups, &lookup->key, sizeof lookup->key) = lookup;
    }
}

static double kib_after(const char *record, const char *label) {
    const char *found = strstr(record, label);
    return found ? strtod(found + strlen(label), NULL) * KIB : 0;
}

// "Out of memory: Killed process 71 (name) total-vm:9kB, anon-rss:8kB, ..."
static void add_victim(Snapshot *snapshot, const char *record) {
    static const char KILLED[] = ": Killed process ";
    const char *found = strstr(record, KILLED), *sizes = strstr(record, ") total-vm:");
    if (!found || !sizes)
        return;
    char *name = NULL;
    int pid = (int)strtol(found + strlen(KILLED), &name, 10);
    if (name + 2 <= sizes)
        vec_push(snapshot->arena, &snapshot->victims,
                 (Victim){pid, arena_strndup(snapshot->arena, name + 2, (size_t)(sizes - name - 2)),
                          kib_after(sizes, "anon-rss:") + kib_after(sizes, "file-rss:") +
                              kib_after(sizes, "shmem-rss:"),
                          starts_with(record, "Memory cgroup out of memory")});
}

void snapshot_add_kernel_log(Snapshot *snapshot, const KernelLog *log) {
    vec_each (line, &log->lines)
        if (line->is_kernels)
            add_victim(snapshot, line->text);
}
