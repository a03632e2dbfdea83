// What a saved run holds of stacks beyond the names of their frames.
#include "base/numbers.h"
#include "results/formats/json/fields.h"
#include "results/model/function_shares.h"

const FrameFlag frame_flags[FRAME_FLAGS] = {{"inlined", offsetof(Frame, is_inlined)},
                                            {"language", offsetof(Frame, is_language)},
                                            {"interpreter", offsetof(Frame, is_interpreter)}};

static bool has_flag(const Frame *frame, const FrameFlag *flag) {
    return *((const bool *)frame + flag->offset);
}

void json_add_frame_details(Text *text, const Frame *frame) {
    for (const FrameFlag *flag = frame_flags; flag < frame_flags + FRAME_FLAGS; flag++)
        json_flag_field(text, flag->name, has_flag(frame, flag));
    if (frame_has_line(frame)) {
        json_string_field(text, "source", frame->source);
        json_integer_field(text, "line", frame->line);
    }
}

static void separate_item(Text *text) {
    text_add(text, text->bytes[text->length - 1] == '[' ? "" : ",");
}

// Frames are numbered by their places in the stack's array of names.
static void add_flagged(Text *text, const Stack *stack, const FrameFlag *flag) {
    size_t start = text->length;
    for (size_t i = 0; i < stack->count; i++) {
        if (!has_flag(&stack->frames[stack->count - 1 - i], flag))
            continue;
        if (text->length == start)
            json_open_field(text, flag->name, '[');
        separate_item(text);
        text_add_integer(text, i + stack->is_truncated);
    }
    if (text->length > start)
        text_add_char(text, ']');
}

static void add_lines(Text *text, const Stack *stack) {
    Arena scratch = {0};
    Strings sources = {0};
    for (size_t i = 0; i < stack->count; i++) {
        const Frame *frame = &stack->frames[stack->count - 1 - i];
        if (!frame_has_line(frame))
            continue;
        if (!sources.count)
            json_open_field(text, "lines", '[');
        const char **known = vec_find(source, &sources, equal(*source, frame->source));
        size_t number = known ? (size_t)(known - sources.items) : sources.count;
        if (!known)
            vec_push(&scratch, &sources, frame->source);
        separate_item(text);
        text_printf(text, "[%zu,%zu,%u]", i + stack->is_truncated, number, frame->line);
    }
    if (sources.count) {
        text_add_char(text, ']');
        json_strings_field(text, "sources", &sources);
    }
    arena_free(&scratch);
}

bool stack_has_details(const Value *value) {
    for (size_t i = 0; value->kind == VALUE_STACK && i < value->stack.count; i++) {
        const Frame *frame = &value->stack.frames[i];
        if (frame->is_inlined || frame->is_language || frame->is_interpreter ||
            frame_has_line(frame))
            return true;
    }
    return false;
}

void json_stack_details_field(Text *text, const char *name, const Value *value) {
    const Stack *stack = &value->stack;
    json_open_field(text, name, '{');
    for (const FrameFlag *flag = frame_flags; flag < frame_flags + FRAME_FLAGS; flag++)
        add_flagged(text, stack, flag);
    add_lines(text, stack);
    text_add_char(text, '}');
}

void json_add_functions(Page *page, const Result *result) {
    const FunctionShares *shares =
        result->omitted ? result_function_shares(page->scratch, result) : NULL;
    if (!shares || shares->is_partial)
        return;
    Text *text = page->text;
    json_open_field(text, "functions", '{');
    json_string_field(text, "column", shares->column);
    json_optional_field(text, "key", shares->key);
    json_flag_field(text, "user", shares->is_of_user_code);
    json_open_field(text, "heaviest", '[');
    vec_each (share, &shares->heaviest) {
        json_open_item(text);
        json_string_field(text, "name", share->frame.function);
        json_value_field(text, "own", real_value(share->own));
        json_value_field(text, "total", real_value(share->total));
        json_flag_field(text, "kernel", share->frame.is_kernel);
        json_flag_field(text, "inlined", share->frame.is_inlined);
        text_add_char(text, '}');
    }
    text_add(text, "]}");
}
