// Values and keys on one line, for people to read in a cell, a caption or a sentence.
#include "results/formats/text/text.h"

const char *value_text(Arena *arena, const Value *value, Unit unit, bool is_exact) {
    Text text = {0};
    page_add_value(&(Page){.text = &text, .terminal.utf8 = true}, value, unit, is_exact);
    return text_finish(&text, arena);
}

const char *key_part_text(Arena *arena, const Value *value, Unit unit, size_t max_frames) {
    if (value->kind != VALUE_STACK)
        return value_text(arena, value, unit, true);
    const Stack *stack = &value->stack;
    const char *arrow = max_frames == ALL_FRAMES ? " < " : " \u2190 ";
    Text text = {0};
    for (size_t i = 0; i < stack->count && i < max_frames; i++) {
        text_add(&text, i ? arrow : "");
        text_add_frame_label(&text, &stack->frames[i]);
    }
    if (!stack->count)
        text_add(&text, EMPTY_STACK);
    else if (max_frames == ALL_FRAMES ? stack->is_truncated : stack->count > max_frames)
        text_printf(&text, "%s%s", arrow, max_frames == ALL_FRAMES ? TRUNCATED_FRAME : "\u2026");
    return text_finish(&text, arena);
}

const char *key_text(Arena *arena, const Strings *names, const Unit *units, const Value *key,
                     size_t max_frames) {
    Text text = {0};
    for (size_t i = 0; i < key->list.count; i++) {
        text_add(&text, i ? ", " : "");
        if (i < names->count)
            text_printf(&text, "%s = ", names->items[i]);
        Unit unit = i < names->count ? units[i] : UNIT_NONE;
        text_add(&text, key_part_text(arena, &key->list.items[i], unit, max_frames));
    }
    return text_finish(&text, arena);
}
