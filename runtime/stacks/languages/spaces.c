#include "runtime/stacks/languages/spaces.h"

#include <bpf/bpf.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "runtime/stacks/languages/runtime_file.h"

enum { SPACES_BETWEEN_SWEEPS = 1024 };

struct Spaces {
    Arena arena;
    Tracker *tracker;
    int layouts;
    bool has_target;
    bool has_loops;         // without which a probe follows no language
    KnownRuntime *expected; // may be null
    Table files;            // a MappedFile's id to its KnownRuntime
    VEC(MappedFile *) held;
    Strings problems;
    Table folders;
    Arena space_arena;
    Table spaces; // a SpaceKey to its Space
    size_t sweep_at;
};

static const KnownRuntime not_a_runtime = {0};

static KnownRuntime *known_runtime(const Spaces *spaces, const MappedFile *file) {
    uint64_t id = file ? mapped_file_id(file) : 0;
    return table_find(&spaces->files, &id, sizeof id);
}

const Space *spaces_find(const Spaces *spaces, SpaceKey key) {
    return table_find(&spaces->spaces, &key, sizeof key);
}

static void keep_space(Arena *arena, Table *table, const Space *space) {
    table_put(arena, table, &space->key, sizeof space->key,
              arena_copy(arena, space, sizeof *space));
}

// Forks share a key, so only a look at every process shows that one is no longer in use. It gets a
// second chance, since its last frames may still be on their way.
static void sweep(Spaces *spaces) {
    Arena arena = {0}, scratch = {0};
    Table kept = {0};
    Pids pids = procfs_processes(&scratch);
    vec_each (pid, &pids) {
        SpaceKey key = {0};
        procfs_layout(*pid, &key.first_stack_pointer, &key.code_end);
        const Space *space = spaces_find(spaces, key);
        if (space && !table_find(&kept, &key, sizeof key))
            keep_space(&arena, &kept, space);
    }
    table_each (entry, &spaces->spaces) {
        const Space *space = entry->value;
        if (!table_find(&kept, &space->key, sizeof space->key) &&
            bpf_map_delete_elem(spaces->layouts, &space->key) == 0)
            keep_space(&arena, &kept, space);
    }
    arena_free(&scratch);
    arena_free(&spaces->space_arena);
    spaces->space_arena = arena;
    spaces->spaces = kept;
    spaces->sweep_at = kept.count + SPACES_BETWEEN_SWEEPS;
}

static void publish(Spaces *spaces, const Space *space) {
    if (spaces->spaces.count >= spaces->sweep_at)
        sweep(spaces);
    keep_space(&spaces->space_arena, &spaces->spaces, space);
    uint8_t value[SPACE_LAYOUT_BYTES] = {0};
    bpf_map_update_elem(spaces->layouts, &space->key,
                        memcpy(value, &space->layout, sizeof space->layout), BPF_ANY);
}

static void report(Spaces *spaces, KnownRuntime *runtime, const MappedFile *file) {
    if (runtime->problem)
        vec_push(&spaces->arena, &spaces->problems,
                 arena_printf(&spaces->arena, "%s frames are not shown for %s: %s",
                              runtime->language->name, mapped_file_path(file), runtime->problem));
    runtime->problem = NULL;
}

// Many processes have the same ones.
static void note_folders(Spaces *spaces, Space *space, int pid) {
    Arena scratch = {0};
    Strings folders = procfs_script_folders(&scratch, pid, space->language->script_ending);
    for (size_t i = 0; i < folders.count; i++) {
        const char *kept = table_get(&spaces->folders, folders.items[i]);
        if (!kept) {
            kept = arena_strdup(&spaces->arena, folders.items[i]);
            table_set(&spaces->arena, &spaces->folders, kept, kept);
        }
        space->folders[i] = kept;
    }
    arena_free(&scratch);
}

// Of the first runtime that the process has mapped.
static Attachment attach(Spaces *spaces, const Image *image, Space *space) {
    vec_each (mapping, &image->mappings) {
        KnownRuntime *runtime = known_runtime(spaces, mapping->file);
        uint64_t bias = 0;
        if (!runtime || !runtime->language || !runtime_file_bias(runtime, mapping, &bias))
            continue;
        if (runtime->state && !spaces->has_loops) {
            runtime->state = NULL;
            runtime->problem = "this kernel lacks bpf_loop";
        }
        Memory memory;
        memory_open_process(&memory, procfs_live_thread(image->pid));
        SpaceLayout layout = {.hidden = {runtime->code.start + bias, runtime->code.end + bias},
                              .remapped = space->layout.remapped};
        Attachment status = runtime->state
                                ? runtime->language->attach(runtime->state, &memory, bias, &layout)
                                : UNSUPPORTED;
        if (status == ATTACHED)
            *space = (Space){space->key, layout, runtime->language, runtime->state,
                             .file = mapping->file};
        if (status == ATTACHED && runtime->language->script_ending)
            note_folders(spaces, space, image->pid);
        if (status == UNSUPPORTED)
            report(spaces, runtime, mapping->file);
        return status;
    }
    return UNSUPPORTED;
}

static Space space_so_far(const Spaces *spaces, SpaceKey key) {
    const Space *known = spaces_find(spaces, key);
    return known ? *known : (Space){.key = key};
}

void spaces_settle(Spaces *spaces, const Image *image, SpaceKey key, const RemappedCode *remapped) {
    Space space = space_so_far(spaces, key);
    if (remapped && space.layout.remapped.range.start == space.layout.remapped.range.end)
        space.layout.remapped = *remapped;
    if (space.language || !image || attach(spaces, image, &space) != NOT_STARTED)
        publish(spaces, &space);
}

// False if it must be tried again: the exec has not ended, or the runtime has not started.
static bool try_image(Spaces *spaces, const Image *image) {
    SpaceKey key = {0};
    if (!procfs_layout(image->pid, &key.first_stack_pointer, &key.code_end) ||
        !mappings_find(&image->mappings, key.code_end - 1, image->in_use).mapping)
        return false;
    Space space = space_so_far(spaces, key);
    if (space.language)
        return true;
    Attachment status = attach(spaces, image, &space);
    if (status == ATTACHED)
        publish(spaces, &space);
    // Without a layout, the first probe in generated code asks again.
    else if (status == NOT_STARTED)
        bpf_map_delete_elem(spaces->layouts, &key);
    return status != NOT_STARTED;
}

// Whether it has turned out to be a runtime just now.
static bool examine(Spaces *spaces, MappedFile *file) {
    if (known_runtime(spaces, file))
        return false;
    KnownRuntime *runtime = runtime_file_read(&spaces->arena, file, spaces->expected);
    uint64_t id = mapped_file_id(file);
    table_put(&spaces->arena, &spaces->files, &id, sizeof id, runtime ? runtime : &not_a_runtime);
    if (runtime)
        vec_push(&spaces->arena, &spaces->held, mapped_file_retain(file));
    return runtime != NULL;
}

void spaces_examine_file(Spaces *spaces, MappedFile *file) {
    if (!examine(spaces, file))
        return;
    Image *image;
    TAILQ_FOREACH(image, &tracker_images(spaces->tracker)->oldest_first, in_order) {
        vec_each (mapping, &image->mappings)
            image->awaits_runtime |= mapping->file == file && image->in_use.until == STILL_IN_USE;
        image->awaits_runtime = image->awaits_runtime && !try_image(spaces, image);
    }
}

static void hear_of_mapping(void *context, Image *image, MappedFile *file) {
    Spaces *spaces = context;
    if (file) {
        const char *name = basename(mapped_file_path(file));
        if (runtime_file_is_likely(name) || (spaces->has_target && !strstr(name, ".so")))
            examine(spaces, file);
        const KnownRuntime *runtime = known_runtime(spaces, file);
        image->awaits_runtime |= runtime && runtime->language;
    }
    image->awaits_runtime = image->awaits_runtime && !try_image(spaces, image);
}

Spaces *spaces_open(Tracker *tracker, const Map *layouts, bool has_target, bool has_loops) {
    Spaces *spaces = must_realloc(NULL, sizeof *spaces);
    *spaces = (Spaces){.tracker = tracker,
                       .layouts = layouts->fd,
                       .has_target = has_target,
                       .has_loops = has_loops,
                       .sweep_at = SPACES_BETWEEN_SWEEPS};
    tracker_listen(tracker, hear_of_mapping, spaces);
    return spaces;
}

void spaces_expect(Spaces *spaces, const char *path) {
    if (!spaces->expected)
        spaces->expected = runtime_file_read_early(&spaces->arena, path);
}

void spaces_close(Spaces *spaces) {
    tracker_listen(spaces->tracker, NULL, NULL);
    vec_each (file, &spaces->held)
        mapped_file_release(*file);
    arena_free(&spaces->space_arena);
    arena_free(&spaces->arena);
    free(spaces);
}

Strings spaces_problems(const Spaces *spaces) {
    return spaces->problems;
}
