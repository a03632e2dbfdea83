#include "results/model/plain.h"

#include "base/terminal.h"

static void add_frames(Text *text, const Stack *stack) {
    text_add(text, stack->is_truncated ? TRUNCATED_FRAME : "");
    for (size_t i = stack->count; i-- > 0;) {
        text_add(text, text->length ? ";" : "");
        text_add_frame_name(text, &stack->frames[i]);
    }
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

void losses_figures(const Losses *lost, Figure figures[LOSS_KINDS]) {
    figures[0] = (Figure){"events", integer_value(lost->events)};
    figures[1] = (Figure){"keys", integer_value(lost->keys)};
    figures[2] = (Figure){"stacks", integer_value(lost->stacks)};
    figures[3] =
        (Figure){"probes", lost->probes_are_unknown ? NULL_VALUE : integer_value(lost->probes)};
    figures[4] = (Figure){"unpaired", integer_value(lost->unpaired)};
    for (size_t i = 0; lost->is_end_missing && i < LOSS_KINDS; i++)
        figures[i].value = figures[i].value.integer ? figures[i].value : NULL_VALUE;
}

bool table_names_rows(const ResultTable *table, size_t column) {
    vec_each (row, &table->rows)
        if ((*row)[column].kind == VALUE_STRING)
            return true;
    return equal(table->columns.items[column].name, "pid");
}

const char *table_full_name(Arena *arena, const ResultTable *table) {
    return arena_printf(arena, "%s: %s", table->name, table->title);
}
