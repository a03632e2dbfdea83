#include "results/model/run_totals.h"

#include <stdlib.h>

#include "results/model/plain.h"

// What is known of a key besides its total.
typedef struct {
    const Row *total; // what `histories` finds it by
    uint64_t last_window;
    uint64_t cut_count; // of the account's cut windows, those that had this key
    bool was_shown, is_partial;
    Value *latest; // for each column, if it was a number
} History;

static History *history_of(Account *account, const Row *total) {
    History *history = table_find(&account->histories, (const void *)&total, sizeof(Row *));
    if (!history) {
        history = arena_copy(&account->arena, &(History){.total = total}, sizeof(History));
        *table_slot(&account->arena, &account->histories, (const void *)&history->total,
                    sizeof(Row *)) = history;
    }
    return history;
}

static void free_arena(void *arena) {
    arena_free(arena);
}

static Account *find_account(RunTotals *totals_so_far, const Result *result,
                             const PlanMeasure *of_map) {
    vec_each (account, &totals_so_far->accounts)
        if ((*account)->shape.id == result->id && (*account)->of_map == of_map &&
            equal((*account)->shape.query, result->query))
            return *account;
    Account *account = arena_new(totals_so_far->arena, Account);
    account->shape = (Result){result->id, .query = result->query};
    account->of_map = of_map;
    account->start = result->start;
    arena_on_free(totals_so_far->arena, free_arena, &account->arena);
    vec_push(totals_so_far->arena, &totals_so_far->accounts, account);
    return account;
}

static Value plain_key(Arena *arena, const Value *key) {
    Value plain = *key;
    plain.list.items = arena_copy(arena, key->list.items, key->list.count * sizeof(Value));
    for (Value *item = plain.list.items; item < plain.list.items + plain.list.count; item++)
        if (!value_is_number(item))
            *item = string_value(plain_text(arena, item));
    return plain;
}

static Row emptied_row(Arena *arena, const Row *like, size_t tally_count) {
    Row row = {like->key, .tallies = arena_array(arena, Tally, tally_count)};
    for (size_t i = 0; i < tally_count; i++)
        row.tallies[i] = tally_emptied(&like->tallies[i]);
    return row;
}

static void keep_latest(Account *account, History *history, const Value *values) {
    size_t count = account->shape.column_count;
    if (!history->latest)
        history->latest = arena_array(&account->arena, Value, count);
    for (size_t i = 0; i < count; i++)
        history->latest[i] = value_is_number(&values[i]) ? values[i] : NULL_VALUE;
}

static void add_window(RunTotals *totals_so_far, Account *account, const Result *result,
                       bool is_spent) {
    // A saved window with no rows may not tell its columns.
    if (!account->shape.columns && result->rows.count)
        account->shape = result_shape(totals_so_far->arena, result);
    size_t tally_count = account->shape.tally_count;
    bool is_cut = is_spent && result->omitted > result->left_out.count;
    account->window_count++;
    account->cut_count += is_cut;
    if (is_cut && result->omitted > account->most_cut)
        account->most_cut = result->omitted;
    account->duration += result->duration;
    totals_zero(&account->uncleared, tally_count);
    Arena scratch = {0};
    for (size_t i = 0; i < result->rows.count + result->left_out.count; i++) {
        bool is_shown = i < result->rows.count;
        Row row = is_shown ? result->rows.items[i] : result->left_out.items[i - result->rows.count];
        row.key = totals_so_far->has_plain_keys ? plain_key(&scratch, &row.key) : row.key;
        if (!is_spent)
            totals_add(&account->arena, &account->uncleared, &row, tally_count);
        Row spent = is_spent ? row : emptied_row(&scratch, &row, tally_count);
        History *history =
            history_of(account, totals_add(&account->arena, &account->totals, &spent, tally_count));
        history->cut_count += is_cut && history->last_window != account->window_count;
        history->last_window = account->window_count;
        history->was_shown |= is_shown;
        history->is_partial |= row.is_partial;
        keep_latest(account, history, row.values);
    }
    arena_free(&scratch);
}

Account *run_totals_add_result(RunTotals *totals_so_far, const Result *result) {
    Account *account = find_account(totals_so_far, result, NULL);
    add_window(totals_so_far, account, result, true);
    return account;
}

bool map_adds_up(const MapResult *map) {
    if (!map->measure || map->divisor > 1)
        return false;
    MeasureKind kind = map->measure->kind;
    return kind == MEASURE_COUNT || kind == MEASURE_SUM || kind == MEASURE_HIST ||
           kind == MEASURE_LHIST;
}

Account *run_totals_add_map(RunTotals *totals_so_far, const MapResult *map) {
    Formula formula = {FORMULA_MEASURE, .measure = *map->measure};
    Result result = {.query = map->name,
                     .columns = &(PlanColumn){map->name, .formula = &formula},
                     .column_count = 1,
                     .tally_count = 1,
                     .rows = map->rows,
                     .left_out = map->left_out,
                     .omitted = map->omitted,
                     .is_by_stack = map->is_by_stack};
    Account *account = find_account(totals_so_far, &result, map->measure);
    add_window(totals_so_far, account, &result, map->is_spent);
    return account;
}

static int latest_first(const void *left, const void *right) {
    uint64_t a = ((const History *)left)->last_window, b = ((const History *)right)->last_window;
    return (a < b) - (a > b);
}

// An arena frees nothing singly, so what stays moves to a new one.
void account_forget_idle_keys(Account *account, size_t most) {
    size_t count = account->totals.rows.count, tally_count = account->shape.tally_count;
    if (count <= most)
        return;
    Account old = *account;
    History *histories = arena_array(&old.arena, History, count);
    for (size_t i = 0; i < count; i++)
        histories[i] = *history_of(&old, old.totals.rows.items[i]);
    qsort(histories, count, sizeof(History), latest_first);
    account->arena = (Arena){0};
    account->totals = account->uncleared = (Totals){0};
    account->histories = (Table){0};
    for (size_t i = 0; i < count; i++) {
        History history = histories[i];
        if (i >= most / 2 && history.last_window < account->window_count) {
            account->forgotten++;
            continue;
        }
        history.total = totals_add(&account->arena, &account->totals, history.total, tally_count);
        history.latest = arena_copy(&account->arena, history.latest,
                                    account->shape.column_count * sizeof(Value));
        *history_of(account, history.total) = history;
    }
    vec_each (row, &old.uncleared.rows)
        if ((*row)->updates)
            totals_add(&account->arena, &account->uncleared, *row, tally_count);
    arena_free(&old.arena);
}

Result account_result(Arena *arena, Account *account) {
    Result result = account->shape;
    result.start = account->start;
    result.duration = account->duration;
    Totals joined = {0};
    bool is_joined = account->uncleared.rows.count;
    for (size_t i = 0; is_joined && i < account->totals.rows.count; i++)
        totals_add(arena, &joined, account->totals.rows.items[i], result.tally_count);
    vec_each (row, &account->uncleared.rows)
        totals_add(arena, &joined, *row, result.tally_count);
    for (size_t i = 0; i < account->totals.rows.count; i++) {
        const History *history = history_of(account, account->totals.rows.items[i]);
        Row *row = (is_joined ? &joined : &account->totals)->rows.items[i];
        bool is_whole = !history->is_partial && history->cut_count == account->cut_count;
        result.is_partial |= !is_whole;
        if (!history->was_shown || !is_whole) {
            result.omitted++;
            continue;
        }
        for (size_t tally = 0; tally < result.tally_count; tally++)
            tally_settle(&row->tallies[tally]);
        vec_push(arena, &result.rows, *row);
        vec_last(&result.rows).values = history->latest;
    }
    // The rows of a lone window are whole, and it says just how many it lacks.
    result.is_partial |= account->cut_count > 0 && account->window_count > 1;
    result.omitted = account->most_cut > result.omitted ? account->most_cut : result.omitted;
    return result;
}

Result account_evaluate(Arena *arena, Account *account) {
    Result result = account_result(arena, account);
    const Row *latest = arena_copy(arena, result.rows.items, result.rows.count * sizeof(Row));
    result_evaluate(arena, &result);
    for (size_t column = 0; column < result.column_count; column++) {
        bool is_stated =
            account->window_count == 1 || formula_is_unknown(result.columns[column].formula);
        for (size_t i = 0; is_stated && i < result.rows.count; i++)
            if (value_is_number(&latest[i].values[column]))
                result.rows.items[i].values[column] = latest[i].values[column];
    }
    result_sort(&result);
    return result;
}
