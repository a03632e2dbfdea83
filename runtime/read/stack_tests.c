#include "runtime/read/stack_tests.h"

#include <stdio.h>
#include <string.h>

#include "results/model/row_totals.h"
#include "runtime/read/stack_parts.h"

static bool fits(const PlanStackTest *test, const char *pattern, const char *name) {
    return test->part == STACK_PART_ALL ? wildcard_match(pattern, name) : equal(pattern, name);
}

// Python's and JavaScript's names end in a file, which a pattern may leave out.
static bool names(Arena *scratch, const PlanStackTest *test, const char *name) {
    const char *file = ends_with(name, ")") ? strstr(name, " (") : NULL;
    const char *bare = file ? arena_strndup(scratch, name, (size_t)(file - name)) : NULL;
    return vec_any(pattern, &test->patterns,
                   fits(test, *pattern, name) || (bare && fits(test, *pattern, bare)));
}

static Strings names_tested(Arena *scratch, const PlanStackTest *test, const Stack *stack) {
    Strings all = {0};
    if (test->part != STACK_PART_ALL) {
        Value part = stack_part(scratch, *stack, test->part);
        if (part.kind == VALUE_STRING)
            vec_push(scratch, &all, arena_strndup(scratch, part.string.bytes, part.string.length));
        return all;
    }
    for (size_t i = 0; i < stack->count; i++)
        if (stack->frames[i].function)
            vec_push(scratch, &all, stack->frames[i].function);
    return all;
}

static bool passes(StackMatches *matches, const PlanQuery *query, size_t index,
                   const Stack *stack) {
    const PlanStackTest *test = &query->stack_tests.items[index];
    Arena scratch = {0};
    Strings all = names_tested(&scratch, test, stack);
    bool has_passed = vec_any(name, &all, names(&scratch, test, *name));
    matches->passed |= (unsigned)has_passed << index;
    if (!(matches->passed >> index & 1) && !matches->nearest[index][0]) {
        const char *anywhere = arena_printf(&scratch, "*%s*", test->patterns.items[0]);
        const char **near = vec_find(name, &all, wildcard_match(anywhere, *name));
        snprintf(matches->nearest[index], sizeof *matches->nearest, "%s", near ? *near : "");
    }
    arena_free(&scratch);
    return has_passed;
}

// Nearly every stack has a library's unnamed frames, and a stripped interpreter's. Those of the
// program itself, or of generated code, could be what the user means.
static bool may_hide_names(const Stack *stack, StackPart part) {
    bool has_unnamed = false, has_language = false;
    for (const Frame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
        if (frame->function &&
            (equal(frame->function, LOST_FRAME) || equal(frame->function, UNKNOWN_FRAME)))
            return true;
        has_language |= !frame->address;
        has_unnamed |=
            !frame->function && !frame->is_kernel && !(frame->file && strstr(frame->file, ".so"));
    }
    return (has_unnamed && !has_language) ||
           (stack->is_truncated &&
            (part == STACK_PART_ALL || !stack->count || stack->frames[stack->count - 1].is_kernel));
}

static bool is_right(StackMatches *matches, const PlanQuery *query, const Value *guess,
                     bool is_generous) {
    unsigned outcome = 0;
    matches->has_seen_stacks = true;
    for (size_t i = 0; i < query->stack_tests.count; i++) {
        const PlanStackTest *test = &query->stack_tests.items[i];
        const Stack *stack = &guess->list.items[1 + test->stack].stack;
        outcome |= (unsigned)(passes(matches, query, i, stack) ||
                              (is_generous && may_hide_names(stack, test->part)))
                   << i;
    }
    return guess->list.items[0].integer == outcome;
}

bool stack_tests_keep(StackMatches *matches, const PlanQuery *query, const Value *guess) {
    return is_right(matches, query, guess, false);
}

Rows stack_tests_select(StackMatches *matches, Arena *arena, const PlanQuery *query, Rows rows,
                        size_t tally_count, bool is_generous) {
    if (!query->stack_tests.count)
        return rows;
    RowTotals totals = {0};
    vec_each (row, &rows) {
        Row kept = *row;
        if (is_right(matches, query, &kept.key.list.items[--kept.key.list.count], is_generous))
            row_totals_add(arena, &totals, &kept, tally_count);
    }
    return row_totals_rows(arena, &totals, tally_count);
}

Strings stack_tests_notes(const StackMatches *matches, Arena *arena, const PlanQuery *query) {
    Strings notes = {0};
    for (size_t i = 0; matches->has_seen_stacks && i < query->stack_tests.count; i++) {
        const char *near = matches->nearest[i];
        if (!(matches->passed >> i & 1))
            vec_push(
                arena, &notes,
                arena_printf(arena,
                             "no frame matched \"%s\" in the events that were otherwise wanted%s%s",
                             strings_join(arena, &query->stack_tests.items[i].patterns, "\" or \""),
                             *near ? "; a pattern must match a whole name, such as " : "", near));
    }
    return notes;
}
