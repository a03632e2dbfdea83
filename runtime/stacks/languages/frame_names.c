#include "runtime/stacks/languages/frame_names.h"

#include <stdlib.h>

#include "runtime/stacks/symbols/identify.h"

// A program can generate functions without end. The largest use a tenth of this.
enum { MAX_FRAMES_PER_PROCESS = 1 << 19 };

typedef struct {
    Frames frames;
    uint32_t parts; // how many notes these are from
    bool is_whole;
} NamedWord;

typedef struct {
    ProcessImage image;
    Arena arena;
    Space space;
    Table words; // to NamedWord
    Table cache; // the language's own
} NamedProcess;

struct FrameNames {
    Arena arena;
    Table strings;
    Arena process_arena;
    Table processes; // by ProcessImage
};

FrameNames *frame_names_open(void) {
    FrameNames *names = must_realloc(NULL, sizeof *names);
    *names = (FrameNames){0};
    return names;
}

// With no tracker, forgets them all.
void frame_names_tidy(FrameNames *names, const Tracker *tracker) {
    Arena arena = {0};
    Table kept = {0};
    table_each (entry, &names->processes) {
        NamedProcess *process = entry->value;
        if (tracker && identify_exactly(tracker, process->image)) {
            table_put(&arena, &kept, entry->key, entry->key_size, process);
        } else {
            arena_free(&process->arena);
            free(process);
        }
    }
    arena_free(&names->process_arena);
    names->process_arena = arena;
    names->processes = kept;
}

void frame_names_close(FrameNames *names) {
    frame_names_tidy(names, NULL);
    arena_free(&names->arena);
    free(names);
}

static NamedProcess *find_process(const FrameNames *names, ProcessImage image) {
    return table_find(&names->processes, &image, sizeof image);
}

static NamedWord *find_word(const NamedProcess *process, uint64_t word) {
    return process ? table_find(&process->words, &word, sizeof word) : NULL;
}

bool frame_names_has(const FrameNames *names, ProcessImage image, uint64_t word) {
    const NamedWord *known = find_word(find_process(names, image), word);
    return known && known->is_whole;
}

static const char *keep(FrameNames *names, const char *string) {
    const char *kept = string ? table_get(&names->strings, string) : NULL;
    if (string && !kept) {
        kept = arena_strdup(&names->arena, string);
        table_set(&names->arena, &names->strings, kept, kept);
    }
    return kept;
}

static bool has_file(void *runtime_file, const char *path) {
    return mapped_file_root_has(runtime_file, path);
}

void frame_names_learn(FrameNames *names, const Space *space, const FrameNote *note,
                       Memory *memory) {
    NamedProcess *process = find_process(names, note->image);
    if (!process) {
        process = must_realloc(NULL, sizeof *process);
        *process = (NamedProcess){.image = note->image, .space = *space};
        table_put(&names->process_arena, &names->processes, &note->image, sizeof note->image,
                  process);
    }
    Arena scratch = {0}, *arena = &process->arena;
    NamedWord *known = find_word(process, note->word);
    if (!known && process->words.count < MAX_FRAMES_PER_PROCESS)
        table_put(arena, &process->words, &note->word, sizeof note->word,
                  known = arena_new(arena, NamedWord));
    if (!known || known->is_whole || note->part != known->parts)
        return;
    Frames frames = {0};
    Naming naming = {&scratch,        memory, space->runtime,         &space->layout,
                     &process->cache, arena,  process->space.folders, has_file,
                     space->file};
    memory->note = note;
    space->language->name_frames(&naming, note, &frames);
    memory->note = NULL;
    if (!frames.count)
        vec_push(&scratch, &frames, (Frame){.function = UNKNOWN_FRAME});
    vec_each (frame, &frames) {
        frame->function = keep(names, frame->function);
        frame->is_language = true;
        frame->source = keep(names, frame->source);
        frame->file = keep(names, mapped_file_path(space->file));
    }
    // Most words are one frame, for which a vector would make room for several.
    if (known->parts++)
        vec_each (frame, &frames)
            vec_push(arena, &known->frames, *frame);
    else
        known->frames = (Frames){arena_copy(arena, frames.items, frames.count * sizeof(Frame)),
                                 frames.count, frames.count};
    known->is_whole = !note->has_more;
    arena_free(&scratch);
}

void frame_names_add(const FrameNames *names, ProcessImage image, uint64_t word, Arena *arena,
                     Frames *frames) {
    const NamedWord *known = find_word(find_process(names, image), word);
    for (size_t i = 0; known && i < known->frames.count; i++)
        vec_push(arena, frames, known->frames.items[i]);
    if (!known || !known->is_whole)
        vec_push(arena, frames, (Frame){.function = UNKNOWN_FRAME});
}

void frame_names_trim_callees(const FrameNames *names, ProcessImage image, Frames *frames) {
    const NamedProcess *process = find_process(names, image);
    if (!process)
        return;
    CodeRange hidden = process->space.layout.hidden;
    bool (*is_own)(const char *) = process->space.language->is_own;
    vec_each (frame, frames)
        frame->is_interpreter = (hidden.start <= frame->address && frame->address < hidden.end) ||
                                (is_own && frame->function && is_own(frame->function));
    vec_keep(frame, frames,
             !frame->is_interpreter ||
                 (frame->function && !process->space.language->is_dispatch(frame->function)));
}
