#include "runtime/read/stack_parts.h"

#include <inttypes.h>
#include <string.h>

// `stack` has only user frames, here and below. An interpreter's functions work for the frame that
// called them.
static const Frame *innermost(Stack stack) {
    for (const Frame *frame = stack.frames; frame < stack.frames + stack.count; frame++)
        if (!frame->is_interpreter)
            return frame;
    return NULL;
}

static bool matches_any(const char *const *patterns, const char *text) {
    while (text && *patterns && !wildcard_match(*patterns, text))
        patterns++;
    return text && *patterns;
}

// Of the C library or of a language's runtime, whose file is also that of the language's frames.
static bool is_of_system(Stack stack, const Frame *frame) {
    static const char *const files[] = {
        "*/libc.so*", "*/libc-2*", "*/libpthread*", "*/ld-*", "*/libstdc++.so*", "?vdso?", NULL};
    static const char *const go_functions[] = {"runtime.*", "runtime/*", "syscall.*", "internal/*",
                                               NULL};
    if (frame->is_language)
        return false;
    const Frame *caller = frame, *end = stack.frames + stack.count;
    while (caller < end && !caller->is_language)
        caller++;
    return frame->is_interpreter || matches_any(files, frame->file) ||
           matches_any(go_functions, frame->function) ||
           (caller < end && frame->file && caller->file && equal(frame->file, caller->file));
}

static Value leaf_of(Arena *arena, Stack stack) {
    const Frame *leaf = innermost(stack);
    if (!leaf)
        return NULL_VALUE;
    // Its offsets would make a row of each instruction.
    if (!leaf->function && leaf->file)
        return string_value(arena_printf(arena, "[%s]", basename(leaf->file)));
    Text name = {0};
    text_add_frame_name(&name, leaf);
    return string_value(text_finish(&name, arena));
}

// Every write is on one line of the C library, which says nothing of the program.
static Value line_of(Arena *arena, Stack stack) {
    const Frame *frame = NULL;
    // Where a script's frame has no line, its caller's would be a wrong one.
    for (const Frame *each = stack.frames; each < stack.frames + stack.count; each++) {
        if (!frame_has_line(each) && !(each->is_language && each->source))
            continue;
        bool is_own = !is_of_system(stack, each);
        frame = frame && !is_own ? frame : each;
        if (is_own)
            break;
    }
    return frame && frame->line
               ? string_value(arena_printf(arena, "%s:%" PRIu32, frame->source, frame->line))
               : NULL_VALUE;
}

// The innermost function that the user may have written.
static Value own_function_of(Stack stack) {
    const char *native = NULL;
    for (const Frame *frame = stack.frames; frame < stack.frames + stack.count; frame++) {
        if (frame->is_language)
            return string_value(frame->function);
        native = native || is_of_system(stack, frame) ? native : frame->function;
    }
    return optional_string_value(native);
}

Value stack_part(Arena *arena, Stack stack, StackPart part) {
    bool is_lost =
        stack.count && stack.frames->function && equal(stack.frames->function, LOST_FRAME);
    if (is_lost && stack_part_is_text(part))
        return string_value(LOST_FRAME);
    if (is_lost || part == STACK_PART_ALL || part == STACK_PART_TESTED)
        return (Value){VALUE_STACK, .stack = stack};
    size_t kernel = 0;
    while (kernel < stack.count && stack.frames[kernel].is_kernel)
        kernel++;
    if (part == STACK_PART_KERNEL) {
        stack.is_truncated &= kernel == MAX_KERNEL_FRAMES;
        stack.count = kernel;
    } else if (kernel) {
        stack.frames += kernel;
        stack.count -= kernel;
    }
    return part == STACK_PART_LEAF   ? leaf_of(arena, stack)
           : part == STACK_PART_OWN  ? own_function_of(stack)
           : part == STACK_PART_LINE ? line_of(arena, stack)
                                     : (Value){VALUE_STACK, .stack = stack};
}
