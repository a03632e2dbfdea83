#include "results/model/plain.h"

#include "base/terminal.h"

static void add_frames(Text *text, const Stack *stack) {
    text_add(text, stack->is_truncated ? TRUNCATED_FRAME : "");
    for (size_t i = stack->count; i-- > 0;)
        text_add_frame_name(text_separate(text, ";"), &stack->frames[i]);
}

const char *plain_text(Arena *arena, const Value *value) {
    Text raw = {0}, printable = {0};
    if (value->kind == VALUE_STACK)
        add_frames(&raw, &value->stack);
    else if (value->kind != VALUE_NULL)
        text_add_value(&raw, value);
    text_add_printable(&printable, text_string(&raw), raw.length, true);
    text_free(&raw);
    return text_finish(&printable, arena);
}

const char *plain_words(Arena *arena, const char *words) {
    Value value = string_value(words ? words : "");
    return plain_text(arena, &value);
}

const char *const loss_names[LOSS_KINDS] = {"events", "keys", "stacks", "probes", "unpaired"};

Figures losses_figures(const Losses *lost) {
    Figures figures = {.count = LOSS_KINDS};
    for (size_t i = 0; i < LOSS_KINDS; i++) {
        const uint64_t *count = &lost->counts[i];
        bool is_unknown = (count == &lost->probes && lost->probes_are_unknown) ||
                          (lost->is_end_missing && !*count);
        figures.items[i] =
            (Figure){loss_names[i], is_unknown ? NULL_VALUE : integer_value(*count), UNIT_NONE};
    }
    return figures;
}

bool table_names_rows(const ResultTable *table, size_t column) {
    return vec_any(row, &table->rows, (*row)[column].kind == VALUE_STRING) ||
           equal(table->columns.items[column].name, "pid");
}

const char *table_full_name(Arena *arena, const ResultTable *table) {
    return arena_printf(arena, "%s: %s", table->name, table->title);
}
