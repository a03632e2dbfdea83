// What formats/json/frames.c wrote.
#include "results/formats/json/fields.h"
#include "results/model/function_shares.h"
#include "results/saved/line.h"

static bool *flag_of(Frame *frame, const FrameFlag *flag) {
    return (bool *)frame + flag->offset;
}

void read_frame_details(SavedLine *line, const Json *object, Frame *frame) {
    for (const FrameFlag *flag = frame_flags; flag < frame_flags + FRAME_FLAGS; flag++)
        *flag_of(frame, flag) = get_flag(line, object, flag->name);
    frame->source = find_string(line, object, "source");
    frame->line = (uint32_t)get_integer(line, object, "line", 0, UINT32_MAX);
}

static Frame *numbered_frame(SavedLine *line, const Json *number, Frames frames,
                             bool is_truncated) {
    size_t last = frames.count - 1 + is_truncated;
    return &frames.items[last - (size_t)as_integer(line, number, is_truncated, last)];
}

void read_stack_details(SavedLine *line, const Json *object, Frames frames, bool is_truncated) {
    if (!frames.count)
        return;
    for (const FrameFlag *flag = frame_flags; flag < frame_flags + FRAME_FLAGS; flag++)
        json_each (number, get_array(line, object, flag->name))
            *flag_of(numbered_frame(line, number, frames, is_truncated), flag) = true;
    Strings sources = get_strings(line, object, "sources");
    json_each (item, get_array(line, object, "lines")) {
        if (as_kind(line, item, JSON_ARRAY)->count != 3 || !sources.count) {
            line_refuse(line, "each of \"lines\" should be a frame, one of \"sources\" and a line");
            return;
        }
        const Json *source = item->first->next;
        Frame *frame = numbered_frame(line, item->first, frames, is_truncated);
        frame->source = sources.items[as_integer(line, source, 0, sources.count - 1)];
        frame->line = (uint32_t)as_integer(line, source->next, 0, UINT32_MAX);
    }
}

static double get_share(SavedLine *line, const Json *object, const char *name) {
    double share = get_real(line, object, name);
    if (share >= 0 && share <= 1)
        return share;
    line_refuse(line, "\"%s\" should be a share from 0 to 1", name);
    return 0;
}

const FunctionShares *read_functions(SavedLine *line, const Json *object, const Result *result) {
    if (!json_get(object, "functions"))
        return NULL;
    const Json *stated = get_object(line, object, "functions");
    FunctionShares *shares =
        arena_make(line->arena, FunctionShares, need(line, stated, "column", JSON_STRING)->text,
                   find_string(line, stated, "key"), result->rows.count + result->omitted,
                   .is_of_user_code = get_flag(line, stated, "user"));
    json_each (item, limited(line, need(line, stated, "heaviest", JSON_ARRAY)))
        vec_push(line->arena, &shares->heaviest,
                 (FunctionShare){{.function = need(line, item, "name", JSON_STRING)->text,
                                  .is_kernel = get_flag(line, item, "kernel"),
                                  .is_inlined = get_flag(line, item, "inlined")},
                                 get_share(line, item, "own"),
                                 get_share(line, item, "total")});
    return shares;
}
