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

static bool is_of_system(const Frame *frame) {
    static const char *const files[] = {"*/libc.so*",      "*/libc-2*",   "*/libpthread*", "*/ld-*",
                                        "*/libstdc++.so*", "*/libjvm.so", "?vdso?"};
    for (size_t i = 0; frame->file && !frame->is_language && i < COUNT_OF(files); i++)
        if (wildcard_match(files[i], frame->file))
            return true;
    return frame->is_interpreter;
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
    for (size_t i = stack.count; i-- > 0;)
        if ((frame_has_line(&stack.frames[i]) ||
             (stack.frames[i].is_language && stack.frames[i].source)) &&
            (!frame || is_of_system(frame) || !is_of_system(&stack.frames[i])))
            frame = &stack.frames[i];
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
        native = native || is_of_system(frame) ? native : frame->function;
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
