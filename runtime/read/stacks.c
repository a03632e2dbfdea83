#include "runtime/read/stacks.h"

#include <bpf/bpf.h>
#include <string.h>

// Further out, native frames that were inlined are left out, so that a saved run can hold the row.
enum { DEEPEST_INLINED = 768 };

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

static bool read_record(Decoder *decoder, uint64_t id, StackRecord *record) {
    if (!find_record(decoder, decoder->plan->stacks.map, id, record) &&
        !find_record(decoder, decoder->plan->stacks.spill_map, id, record) &&
        !find_retired(decoder, id, record))
        return false;
    if (stack_is_sent(record))
        unwinder_complete(decoder->unwinder, id, record);
    return true;
}

void stack_addresses_add(StackAddresses *addresses, Decoder *decoder, uint64_t id) {
    StackRecord record;
    if (!read_record(decoder, id, &record))
        return;
    for (size_t i = 0; i < record.user_frames; i++) {
        uint64_t word = record.frames[record.kernel_frames + i];
        UserAddress user = {(word & ~FRAME_IS_EXACT) - !(word & FRAME_IS_EXACT), record.image};
        if (!(word & FRAME_OF_LANGUAGE) &&
            table_add(&addresses->arena, &addresses->seen, &user, sizeof user))
            vec_push(&addresses->arena, &addresses->all, user);
    }
}

static int compare_addresses(const void *left_place, const void *right_place) {
    const UserAddress *left = left_place, *right = right_place;
    return left->image.pid != right->image.pid ? COMPARE(left->image.pid, right->image.pid)
                                               : COMPARE(left->address, right->address);
}

void stack_addresses_look_up(StackAddresses *addresses, Decoder *decoder) {
    Frames unwanted = {0};
    vec_sort(&addresses->all, compare_addresses);
    vec_each (user, &addresses->all) {
        unwanted.count = 0;
        symbols_add_user_frames(decoder->symbols, user->image, user->address, false,
                                &addresses->arena, &unwanted);
    }
    arena_free(&addresses->arena);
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

// A block prints one line for each address, and so those are what its depth counts.
static void keep_addresses(Stack *stack, uint32_t wanted) {
    size_t kept = 0, addresses = 0;
    while (kept < stack->count && addresses < wanted)
        addresses += !frame_shares_address(&stack->frames[kept++]);
    stack->count = kept;
    stack->is_truncated &= addresses < wanted;
    stack->depth = wanted <= UINT16_MAX ? (uint16_t)wanted : 0;
}

void stacks_cut_for_query(Value *value) {
    Stack *stack = &value->stack;
    if (value->kind == VALUE_STACK && stack->depth && stack->count >= stack->depth) {
        stack->count = stack->depth;
        stack->is_truncated = false;
    }
    for (size_t i = 0; value_is_list(value) && i < value->list.count; i++)
        stacks_cut_for_query(&value->list.items[i]);
}

Stack *stack_read(Decoder *decoder, uint64_t id) {
    StackRecord record = {0};
    if (!read_record(decoder, id, &record))
        return NULL;
    decoder->native_only_stacks += record.lacks_language_frames;
    Arena scratch = {0};
    Frames frames = {0};
    for (size_t i = 0; i < record.kernel_frames; i++)
        vec_push(&scratch, &frames,
                 symbols_kernel_frame(decoder->symbols, record.frames[i], i > 0));
    size_t own = record.starts_in_tracer ? count_tracer_frames(frames.items, frames.count) : 0;
    add_user_frames(decoder, &record, &scratch, &frames);
    vec_keep(frame, &frames,
             frame - frames.items < DEEPEST_INLINED || !frame_shares_address(frame));
    Stack stack = {.count = frames.count - own, .is_truncated = record.ending != STACK_WHOLE};
    stack.frames = arena_copy(&decoder->stack_arena, own ? frames.items + own : frames.items,
                              stack.count * sizeof(Frame));
    arena_free(&scratch);
    keep_addresses(&stack, record.wanted_frames);
    return arena_copy(&decoder->stack_arena, &stack, sizeof stack);
}
