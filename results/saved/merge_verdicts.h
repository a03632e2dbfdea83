// Verdicts do not add up. Of the USE rows, checks and findings of many runs, the worst of each kind
// is kept, with the host that it came from.
#pragma once

#include "base/named_list.h"
#include "results/model/entry.h"
#include "results/model/key_table.h"

typedef struct {
    CheckResult worst;
    const char *host;
    size_t count, failed_count, unknown_count; // of the runs that had it
} MergedCheck;

// The rows of one check.
typedef struct {
    const char *name, *doc; // the name is its query
    VEC(MergedCheck *) rows;
    uint64_t omitted;
} MergedChecks;

typedef struct {
    UseRow worst;
    const char *host;
    size_t count;
    const char *reason, *next; // where it was the lead
} MergedUse;

typedef struct {
    Finding first;
    const char *host;
    size_t count, omitted_notes;
} CommonFinding;

// Set the first two; the rest start zeroed.
typedef struct {
    Arena *arena;
    bool is_by_host;
    VEC(MergedUse *) use;
    NAMED_LIST(MergedChecks) checks;
    VEC(CommonFinding *) findings;
    KeyTable use_by_key, check_rows_by_key, findings_by_key;
    uint64_t use_start, use_duration;
} MergedVerdicts;

// False for an entry of another kind. `host` must last.
bool merged_verdicts_add(MergedVerdicts *merged, const char *host, const Entry *entry);
bool merged_verdicts_are_empty(const MergedVerdicts *merged);
// Null when absent.
const MergedCheck *merged_verdicts_find_check(const MergedVerdicts *merged, const char *query,
                                              const Value *key);
void merged_verdicts_publish(MergedVerdicts *merged, Listener *listener, void *context);
// How far a check's value is from its limit; NAN without one.
double check_distance(const CheckResult *check);

typedef struct {
    Strings names;
    Unit *units;
} Keying;

// With `host` first. A run that was merged by host before has such a key already, and the new one
// goes by another name.
Keying keying_by_host(Arena *arena, const Strings *names, const Unit *units);
ValueList key_with_host(Arena *arena, const char *host, const ValueList *key);
