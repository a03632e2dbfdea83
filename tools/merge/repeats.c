#include "tools/merge/repeats.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// ---- A run's identity
//
// It is the host, the start and the `id`, or for a run with no `id`, what it measured. Merged files
// keep these hashes (FNV-1a), so what goes into one must never change.

static void hash_text(InputRun *run, const char *text) {
    do
        run->hash = (run->hash ^ (unsigned char)*text) * 0x100000001b3;
    while (*text++);
}

// To as many digits as survive a tool that reads JSON into doubles.
static void hash_number(InputRun *run, long double number) {
    char digits[32];
    snprintf(digits, sizeof digits, "%.15g", (double)number);
    hash_text(run, digits);
}

static void hash_value(InputRun *run, const Value *value) {
    if (value_is_number(value))
        hash_number(run, value_as_real(value));
    else if (value_is_summary(value))
        hash_number(run, (long double)value->histogram.tally->sum);
}

static void hash_result(InputRun *run, const Result *result) {
    hash_text(run, result->query);
    hash_number(run, (long double)(result->start - run->start));
    hash_number(run, (long double)result->duration);
    vec_each (row, &result->rows)
        for (size_t i = 0; i < result->column_count; i++)
            hash_value(run, &row->values[i]);
}

static void hash_entry(InputRun *run, const Entry *entry) {
    if (entry->kind == ENTRY_RESULT) {
        hash_result(run, entry->result);
    } else if (entry->kind == ENTRY_USE) {
        hash_number(run, (long double)entry->use->duration);
        vec_each (row, &entry->use->rows) {
            hash_number(run, row->utilization.mean);
            hash_number(run, row->saturation.mean);
            hash_text(run, verdict_name(row->verdict));
        }
    } else if (entry->kind == ENTRY_CHECK) {
        hash_text(run, entry->check->query);
        hash_value(run, &entry->check->value);
    } else if (entry->kind == ENTRY_FINDING) {
        hash_text(run, entry->finding->cause);
        hash_text(run, entry->finding->summary);
    } else if (entry->kind == ENTRY_END) {
        hash_number(run, (long double)entry->end->duration);
    }
}

static void open_run(Repeats *repeats, const char *file, const RunStart *start) {
    Arena *arena = repeats->diagnostics->arena;
    const InputRun *last = repeats->runs.count ? &vec_last(&repeats->runs) : NULL;
    InputRun run = {file,
                    last && equal(last->program, start->program)
                        ? last->program
                        : arena_strdup(arena, start->program),
                    .is_merge = start->hosts.count > 0,
                    .lists_parts = start->parts.count > 0,
                    .has_id = start->id != NULL,
                    .hash = 0xcbf29ce484222325,
                    .start = start->start};
    run.hosts = strings_copy(arena, &start->hosts);
    if (!run.is_merge)
        vec_push(arena, &run.hosts, arena_strdup(arena, start->host));
    vec_each (part, &start->parts) {
        vec_push(arena, &run.parts, *part);
        vec_last(&run.parts).id = arena_strdup(arena, part->id);
        vec_push(arena, &run.ids, vec_last(&run.parts).id);
    }
    vec_each (host, &run.hosts)
        hash_text(&run, *host);
    hash_number(&run, (long double)start->start);
    hash_text(&run, start->id ? start->id : start->program);
    vec_push(arena, &repeats->runs, run);
}

static void close_run(Arena *arena, InputRun *run, const RunEnd *end) {
    run->duration = end->duration;
    run->is_cut_short = end->lost.is_end_missing;
    if (run->lists_parts)
        return;
    const char *id = arena_printf(arena, "%016" PRIx64, run->hash);
    vec_push(arena, &run->ids, id);
    vec_push(arena, &run->parts, (RunPart){id, end->duration, end->job});
}

void repeats_add(Repeats *repeats, const char *file, const Entry *entry) {
    if (entry->kind == ENTRY_START) {
        open_run(repeats, file, entry->start);
        return;
    }
    InputRun *run = &vec_last(&repeats->runs);
    if (!run->has_id)
        hash_entry(run, entry);
    if (entry->kind == ENTRY_END) {
        close_run(repeats->diagnostics->arena, run, entry->end);
        return;
    }
    run->entry_count++;
    if (entry->kind != ENTRY_RESULT)
        return;
    if (!run->opening_hash) {
        run->opening_hash = run->hash;
        // A result's start has microseconds, and a run's does not.
        run->first_result_start = entry->result->start;
    }
    vec_each (row, &entry->result->rows)
        run->event_count += row->updates;
}

// ---- Which to leave out

static void leave_out(Repeats *repeats, InputRun *run, const InputRun *holder) {
    run->is_repeat = true;
    report_warning(repeats->diagnostics, NO_SPAN,
                   "%s and %s hold the same run, which is counted once", holder->file, run->file);
}

static bool has_more(const InputRun *run, const InputRun *than) {
    return run->is_cut_short != than->is_cut_short ? than->is_cut_short
                                                   : run->entry_count > than->entry_count;
}

// A copy that was made while the run was going is the start of the whole one.
static void drop_early_copies(Repeats *repeats) {
    Arena arena = {0};
    Table fullest = {0};
    vec_each (run, &repeats->runs) {
        void **slot = table_slot(&arena, &fullest, &run->opening_hash, sizeof run->opening_hash);
        *slot = !*slot || has_more(run, *slot) ? run : *slot;
    }
    vec_each (run, &repeats->runs) {
        const InputRun *whole = table_find(&fullest, &run->opening_hash, sizeof run->opening_hash);
        if (run->opening_hash && run->is_cut_short && whole != run)
            leave_out(repeats, run, whole);
    }
    arena_free(&arena);
}

typedef VEC(InputRun *) InputRuns;

static uint64_t precise_start(const InputRun *run) {
    return run->first_result_start ? run->first_result_start : run->start;
}

static int earliest_first(const void *left, const void *right) {
    return COMPARE(precise_start(*(InputRun *const *)left),
                   precise_start(*(InputRun *const *)right));
}

static bool may_hold(const InputRun *merge, const InputRun *run) {
    return vec_any(host, &merge->hosts, equal(*host, run->hosts.items[0])) && !run->is_merge &&
           !run->is_repeat && precise_start(run) >= precise_start(merge) &&
           strstr(merge->program, run->program);
}

// A merge with no list of its runs still has their hosts, programs, first start and events.
static void infer_parts(Repeats *repeats, InputRun *merge) {
    Arena *arena = repeats->diagnostics->arena;
    InputRuns runs = {0};
    Table seen = {0};
    vec_each (run, &repeats->runs)
        if (may_hold(merge, run) && table_add_name(arena, &seen, run->ids.items[0]))
            vec_push(arena, &runs, run);
    if (!runs.count)
        return;
    vec_sort(&runs, earliest_first);
    Strings ids = {0};
    uint64_t events = 0;
    for (size_t i = 0; i < runs.count && events < merge->event_count; i++) {
        events += runs.items[i]->event_count;
        vec_push(arena, &ids, runs.items[i]->ids.items[0]);
    }
    if (events && events == merge->event_count &&
        precise_start(runs.items[0]) == precise_start(merge)) {
        merge->ids = ids;
        return;
    }
    vec_each (run, &runs) {
        if (precise_start(*run) - precise_start(merge) < merge->duration)
            vec_push(arena, &merge->ids, (*run)->ids.items[0]);
        else
            diagnostic_help(report_warning(repeats->diagnostics, NO_SPAN,
                                           "%s does not list its runs, so it may hold that of %s",
                                           merge->file, (*run)->file),
                            "if it does, leave one of them out");
    }
}

// Null unless `holders` has a run that holds each of this one's.
static const InputRun *find_holder(const Table *holders, const InputRun *run) {
    bool is_held = !vec_any(id, &run->ids, !table_get(holders, *id));
    return is_held ? table_get(holders, vec_last(&run->ids)) : NULL;
}

static const InputRun *find_overlap(const Table *holders, const InputRun *run) {
    const char **shared = vec_find(id, &run->ids, table_get(holders, *id));
    return shared ? table_get(holders, *shared) : NULL;
}

static int largest_first(const void *left, const void *right) {
    const InputRun *a = *(InputRun *const *)left, *b = *(InputRun *const *)right;
    return a->ids.count != b->ids.count ? COMPARE(b->ids.count, a->ids.count) : COMPARE(a, b);
}

// The runs themselves say more than a merge of them: each host's rate, for one.
static InputRuns drop_merges_of_inputs(Repeats *repeats, Arena *arena) {
    Table singles = {0};
    InputRuns rest = {0};
    vec_each (run, &repeats->runs)
        if (!run->is_merge && !run->is_repeat)
            table_set(arena, &singles, run->ids.items[0], run);
    vec_each (run, &repeats->runs) {
        const InputRun *holder = run->is_merge ? find_holder(&singles, run) : NULL;
        if (holder && !run->is_repeat)
            leave_out(repeats, run, holder);
        if (!run->is_repeat)
            vec_push(arena, &rest, run);
    }
    return rest;
}

bool repeats_find(Repeats *repeats) {
    drop_early_copies(repeats);
    vec_each (run, &repeats->runs)
        if (run->is_merge && !run->lists_parts)
            infer_parts(repeats, run);
    Arena arena = {0};
    InputRuns rest = drop_merges_of_inputs(repeats, &arena), overlapping = {0};
    vec_sort(&rest, largest_first);
    Table holders = {0};
    vec_each (run, &rest) {
        if (find_overlap(&holders, *run)) {
            vec_push(&arena, &overlapping, *run);
            continue;
        }
        vec_each (id, &(*run)->ids)
            table_set(&arena, &holders, *id, *run);
    }
    vec_each (run, &overlapping) {
        const InputRun *other = find_overlap(&holders, *run);
        if (find_holder(&holders, *run))
            leave_out(repeats, *run, other);
        else
            diagnostic_help(report_error(repeats->diagnostics, NO_SPAN,
                                         "%s and %s are merges that share some runs, but not all",
                                         other->file, (*run)->file),
                            "merge the files that they were made from");
    }
    bool has_repeats = rest.count < repeats->runs.count || overlapping.count;
    arena_free(&arena);
    return has_repeats;
}
