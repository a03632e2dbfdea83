#include "runtime/read/stacks.h"

#include <bpf/bpf.h>
#include <string.h>

static bool find_record(const Decoder *decoder, int map, uint64_t id, StackRecord *record) {
    return map != NONE && bpf_map_lookup_elem(decoder->maps->items[map].fd, &id, record) == 0;
}

static bool find_retired(const Decoder *decoder, uint64_t id, StackRecord *record) {
    const StackRecord *retired =
        decoder->retired_stacks ? table_find(decoder->retired_stacks, &id, sizeof id) : NULL;
    if (retired)
        memcpy(record, retired, stack_record_used_size(retired));
    return retired != NULL;
}

static bool is_of_tracer(const char *function) {
    static const char *const prefixes[] = {"bpf_prog_",       "bpf_trace_run",  "__bpf_trace_",
                                           "bpf_trampoline_", "bpf_get_stack",  "bpf_loop",
                                           "bpf_for_each_",   "trace_call_bpf", "__traceiter_",
                                           "perf_trace_",     "__probestub_"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(function, prefixes[i]))
            return true;
    return false;
}

// Only those between the probe and the code that fired it: a sample that interrupts a BPF program
// shows where the time goes. A program has no name unless net.core.bpf_jit_kallsyms is set.
static size_t count_tracer_frames(const Frame *frames, size_t count) {
    size_t found = 0;
    for (size_t i = 0; i < count && (!frames[i].function || is_of_tracer(frames[i].function)); i++)
        found = frames[i].function ? i + 1 : found;
    return found;
}

static void add_user_frames(Decoder *decoder, const StackRecord *record, Arena *arena,
                            Frames *frames) {
    bool has_language = false;
    for (size_t i = 0; i < record->user_frames; i++) {
        uint64_t word = record->frames[record->kernel_frames + i];
        if (!(word & FRAME_OF_LANGUAGE)) {
            symbols_add_user_frames(decoder->symbols, record->image, word & ~FRAME_IS_EXACT,
                                    !(word & FRAME_IS_EXACT), arena, frames);
            continue;
        }
        const FrameNames *names = unwinder_names(decoder->unwinder, record->image, word);
        if (!has_language)
            frame_names_trim_callees(names, record->image, frames);
        has_language = true;
        frame_names_add(names, record->image, word, arena, frames);
    }
}

Stack *stack_read(Decoder *decoder, uint64_t id) {
    StackRecord record = {0};
    if (!find_record(decoder, decoder->plan->stacks.map, id, &record) &&
        !find_record(decoder, decoder->plan->stacks.spill_map, id, &record) &&
        !find_retired(decoder, id, &record))
        return NULL;
    if (stack_is_sent(&record))
        unwinder_complete(decoder->unwinder, id, &record);
    decoder->native_only_stacks += record.lacks_language_frames;
    Arena scratch = {0};
    Frames frames = {0};
    for (size_t i = 0; i < record.kernel_frames; i++)
        vec_push(&scratch, &frames,
                 symbols_kernel_frame(decoder->symbols, record.frames[i], i > 0));
    size_t own = record.starts_in_tracer ? count_tracer_frames(frames.items, frames.count) : 0;
    add_user_frames(decoder, &record, &scratch, &frames);
    Stack stack = {.count = frames.count - own, .is_truncated = record.ending != STACK_WHOLE};
    stack.frames = arena_copy(&decoder->stack_arena, own ? frames.items + own : frames.items,
                              stack.count * sizeof(Frame));
    arena_free(&scratch);
    if (stack.count >= record.wanted_frames)
        stack = (Stack){stack.frames, record.wanted_frames, .is_truncated = false};
    return arena_copy(&decoder->stack_arena, &stack, sizeof stack);
}
