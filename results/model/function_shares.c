#include "results/model/function_shares.h"

#include <string.h>

#include "base/table.h"

typedef struct {
    Frame frame;
    long double own, total;
    size_t last_row, row_count; // so that recursion counts once
    size_t least_depth;         // from the innermost frame
    bool is_everywhere;
} FunctionSum;

typedef struct {
    Arena arena;
    const Result *result;
    size_t row_count;
    int keys[2]; // the inner part of a stack and the outer, which may be NONE
    bool is_of_user_code, has_several_stacks;
    Table by_name[2]; // of user functions, and the kernel's
    VEC(FunctionSum *) all, first_path, path;
    Text name;
} FunctionTally;

static const Row *row_at(const Result *result, size_t index) {
    size_t shown = result->rows.count;
    return index < shown ? &result->rows.items[index] : &result->left_out.items[index - shown];
}

static Stack stack_at(const Row *row, int key) {
    return key != NONE && row->key.list.items[key].kind == VALUE_STACK
               ? row->key.list.items[key].stack
               : (Stack){0};
}

static bool is_lost(Stack stack) {
    return stack.count == 1 && stack.frames->function && equal(stack.frames->function, LOST_FRAME);
}

enum { HAS_KERNEL_FRAMES = 1, HAS_USER_FRAMES = 2 };

static unsigned survey_key(const FunctionTally *tally, int key) {
    unsigned seen = 0;
    for (size_t i = 0; i < tally->row_count; i++) {
        Stack stack = stack_at(row_at(tally->result, i), key);
        if (!stack.count || is_lost(stack))
            continue;
        seen |= stack.frames->is_kernel ? HAS_KERNEL_FRAMES : 0;
        seen |= stack.frames[stack.count - 1].is_kernel ? 0 : HAS_USER_FRAMES;
    }
    return seen;
}

static bool ends_in_kernel(const FunctionTally *tally) {
    for (size_t i = 0; i < tally->row_count; i++) {
        const Row *row = row_at(tally->result, i);
        Stack stack = stack_at(row, tally->keys[0]);
        stack = stack.count ? stack : stack_at(row, tally->keys[1]);
        if (stack.count && !is_lost(stack) && !stack.frames->is_kernel)
            return false;
    }
    return true;
}

// `by kstack, ustack` is one stack, in either order. Of any other two, the first is taken. Returns
// how many keys have frames but play no part.
static size_t choose_keys(FunctionTally *tally) {
    int *keys = tally->keys;
    unsigned first = 0;
    size_t unused = 0;
    keys[0] = keys[1] = NONE;
    for (int key = 0; key < (int)tally->result->key_names.count; key++) {
        unsigned seen = survey_key(tally, key);
        if (seen && !first) {
            first = seen;
            keys[0] = key;
        } else if (seen && keys[1] == NONE && !(first & seen)) {
            keys[1] = first == HAS_KERNEL_FRAMES ? key : keys[0];
            keys[0] = first == HAS_KERNEL_FRAMES ? keys[0] : key;
        } else {
            unused += seen != 0;
        }
    }
    tally->is_of_user_code = (keys[1] != NONE || first & HAS_USER_FRAMES) && ends_in_kernel(tally);
    return unused;
}

static void add_to_path(FunctionTally *tally, const Frame *frame) {
    Text *name = &tally->name;
    name->length = 0;
    text_add_frame_group(name, frame);
    Table *table = &tally->by_name[frame->is_kernel];
    FunctionSum *sum = table_get(table, text_string(name));
    if (!sum) {
        sum = arena_make(&tally->arena, FunctionSum,
                         .frame = {.function = arena_strdup(&tally->arena, text_string(name)),
                                   .is_kernel = frame->is_kernel,
                                   .is_inlined = true},
                         .last_row = SIZE_MAX, .least_depth = SIZE_MAX);
        table_set(&tally->arena, table, sum->frame.function, sum);
        vec_push(&tally->arena, &tally->all, sum);
    }
    sum->frame.is_inlined &= frame->is_inlined;
    vec_push(&tally->arena, &tally->path, sum);
}

// An interpreter's functions work for the frame that called them.
static void find_path(FunctionTally *tally, const Row *row) {
    const Stack parts[] = {stack_at(row, tally->keys[0]), stack_at(row, tally->keys[1])};
    bool has_user_code = false;
    for (const Stack *part = parts; part < parts + COUNT_OF(parts); part++)
        has_user_code |= part->count && !part->frames[part->count - 1].is_kernel;
    tally->path.count = 0;
    for (const Stack *part = parts; part < parts + COUNT_OF(parts); part++) {
        for (size_t i = 0; i < part->count; i++) {
            const Frame *frame = &part->frames[i];
            if (frame->is_kernel ? !tally->is_of_user_code || !has_user_code
                                 : !frame->is_interpreter || i + 1 == part->count)
                add_to_path(tally, frame);
        }
    }
    if (!tally->path.count)
        add_to_path(tally, &(Frame){.function = EMPTY_STACK});
}

static void add_row(FunctionTally *tally, size_t index, long double weight) {
    find_path(tally, row_at(tally->result, index));
    tally->path.items[0]->own += weight;
    for (size_t depth = 0; depth < tally->path.count; depth++) {
        FunctionSum *sum = tally->path.items[depth];
        if (sum->last_row == index)
            continue;
        sum->last_row = index;
        sum->row_count++;
        sum->total += weight;
        sum->least_depth = depth < sum->least_depth ? depth : sum->least_depth;
    }
    size_t size = tally->path.count * sizeof(FunctionSum *);
    if (!tally->first_path.count) {
        tally->first_path = tally->path;
        tally->path.items = arena_copy(&tally->arena, (void *)tally->path.items, size);
        tally->path.capacity = tally->path.count;
    }
    tally->has_several_stacks |=
        tally->path.count != tally->first_path.count ||
        memcmp((void *)tally->path.items, (void *)tally->first_path.items, size) != 0;
}

// Among those with no share of their own, one that is on every stack, as `main` is, says least.
static int heaviest_first(const void *left_place, const void *right_place) {
    const FunctionSum *left = *(FunctionSum *const *)left_place;
    const FunctionSum *right = *(FunctionSum *const *)right_place;
    const int orders[] = {
        COMPARE(right->own, left->own), COMPARE(left->is_everywhere, right->is_everywhere),
        COMPARE(right->total, left->total), COMPARE(left->least_depth, right->least_depth),
        strcmp(left->frame.function, right->frame.function)};
    for (size_t i = 0; i < COUNT_OF(orders); i++)
        if (orders[i])
            return orders[i];
    return COMPARE(left->frame.is_kernel, right->frame.is_kernel);
}

// 0 if some row is below zero, since shares of such a sum mean nothing.
static long double add_rows(FunctionTally *tally, size_t column) {
    long double whole = 0;
    size_t counted = 0;
    for (size_t i = 0; i < tally->row_count; i++) {
        const Value *value = &row_at(tally->result, i)->values[column];
        long double weight = value_is_number(value) ? value_as_real(value) : 0;
        if (weight < 0)
            return 0;
        if (weight > 0)
            add_row(tally, i, weight);
        counted += weight > 0;
        whole += weight;
    }
    vec_each (sum, &tally->all)
        (*sum)->is_everywhere = !(*sum)->own && (*sum)->row_count == counted;
    vec_sort(&tally->all, heaviest_first);
    return whole;
}

const FunctionShares *result_function_shares(Arena *arena, const Result *result) {
    size_t column = 0;
    while (column < result->column_count && !formula_adds_up(result->columns[column].formula))
        column++;
    if (result->functions || !result->is_by_stack || column == result->column_count)
        return result->functions;
    FunctionTally tally = {.result = result,
                           .row_count = result->rows.count + result->left_out.count};
    size_t unused_keys = choose_keys(&tally);
    long double whole = tally.keys[0] == NONE ? 0 : add_rows(&tally, column);
    FunctionShares *shares = NULL;
    if (whole > 0 && tally.has_several_stacks)
        shares =
            arena_make(arena, FunctionShares, result->columns[column].name,
                       unused_keys ? result->key_names.items[tally.keys[0]] : NULL, tally.row_count,
                       result->is_partial || result->omitted > result->left_out.count,
                       .is_of_user_code = tally.is_of_user_code);
    for (size_t i = 0; shares && i < tally.all.count && i < HEAVIEST_FUNCTIONS; i++) {
        const FunctionSum *sum = tally.all.items[i];
        Frame frame = sum->frame;
        frame.function = arena_strdup(arena, frame.function);
        vec_push(arena, &shares->heaviest,
                 (FunctionShare){frame, (double)(sum->own / whole), (double)(sum->total / whole)});
    }
    text_free(&tally.name);
    arena_free(&tally.arena);
    return shares;
}
