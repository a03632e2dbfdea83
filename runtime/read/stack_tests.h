// Settles the tests of frames' names that a query's probes could not: see PlanStackTest.
#pragma once

#include "results/model/result.h"

// What the tests have met. A zeroed one has met nothing.
typedef struct {
    bool has_seen_stacks;
    unsigned passed; // a bit for each test that some stack has passed
    // For each test: a name that holds its pattern as a part, or "".
    char nearest[MAX_STACK_TESTS][256];
} StackMatches;

// Whether an event belongs to the query, by the guess in its last column.
bool stack_tests_keep(StackMatches *matches, const PlanQuery *query, const Value *guess);
// The rows that belong, with only the keys that the user wrote. A stack that lacks frames or names
// might pass a test that it seems to fail, and with `is_generous` it does.
Rows stack_tests_select(StackMatches *matches, Arena *arena, const PlanQuery *query, Rows rows,
                        size_t tally_count, bool is_generous);
// One for each test that no stack passed.
Strings stack_tests_notes(const StackMatches *matches, Arena *arena, const PlanQuery *query);
