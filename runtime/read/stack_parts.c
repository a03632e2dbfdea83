#include "runtime/read/stack_parts.h"

#include <inttypes.h>
#include <string.h>

// An interpreter's functions work for the frame that called them. `stack` has only user frames.
static const Frame *innermost(Stack stack, bool needs_line) {
    for (const Frame *frame = stack.frames; frame < stack.frames + stack.count; frame++)
        if (!frame->is_interpreter && (!needs_line || (frame->source && frame->line)))
            return frame;
    return NULL;
}

static Value leaf_of(Arena *arena, Stack stack) {
    const Frame *leaf = innermost(stack, false);
    if (!leaf)
        return NULL_VALUE;
    // Its offsets would make a row of each instruction.
    if (!leaf->function && leaf->file)
        return string_value(arena_printf(arena, "[%s]", basename(leaf->file)));
    Text name = {0};
    text_add_frame_name(&name, leaf);
    return string_value(text_finish(&name, arena));
}

static Value line_of(Arena *arena, Stack stack) {
    const Frame *frame = innermost(stack, true);
    return frame ? string_value(arena_printf(arena, "%s:%" PRIu32, frame->source, frame->line))
                 : NULL_VALUE;
}

Value stack_part(Arena *arena, Stack stack, StackPart part) {
    bool is_lost = stack.count && stack.frames->function && equal(stack.frames->function, LOST_FRAME);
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
           : part == STACK_PART_LINE ? line_of(arena, stack)
                                     : (Value){VALUE_STACK, .stack = stack};
}
