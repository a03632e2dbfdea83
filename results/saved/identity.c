#include "results/saved/identity.h"

#include <ctype.h>
#include <string.h>

#include "results/formats/json/fields.h"

static void add_without_paths(Text *text, const char *words, size_t length) {
    static const char *const providers[] = {
        "call:", "uprobe:", "uretprobe:", "usdt:", "u:", "ur:", "U:"};
    for (const char *at = words, *end = words + length; at < end;) {
        size_t skipped = 0;
        for (size_t i = 0; (at == words || at[-1] == ' ') && i < COUNT_OF(providers); i++) {
            size_t size = strlen(providers[i]);
            const char *path = at + size;
            const char *colon = path < end && !memcmp(at, providers[i], size)
                                    ? memchr(path, ':', (size_t)(end - path))
                                    : NULL;
            // In `call:vfs_read: count()`, what follows the provider is a function.
            if (colon && colon + 1 < end && colon[1] != ' ') {
                text_add(text, providers[i]);
                skipped = (size_t)(colon - at);
            }
        }
        if (!skipped)
            text_add_char(text, *at);
        at += skipped ? skipped : 1;
    }
}

const char *query_identity(Arena *arena, const char *query) {
    Text text = {0};
    const char *every = strstr(query, " every ");
    if (every && !isdigit((unsigned char)every[strlen(" every ")]))
        every = NULL;
    add_without_paths(&text, query, every ? (size_t)(every - query) : strlen(query));
    const char *rest = every ? strchr(every + strlen(" every "), ' ') : NULL;
    text_add(&text, rest ? rest : "");
    return text_finish(&text, arena);
}

static bool is_clone_suffix(const char *at) {
    static const char *const numbered[] = {".constprop.", ".isra.", ".part.",
                                           ".cold.",      ".llvm.", ".lto_priv."};
    for (size_t i = 0; i < COUNT_OF(numbered); i++)
        if (starts_with(at, numbered[i]) && isdigit((unsigned char)at[strlen(numbered[i])]))
            return true;
    return equal(at, ".cold") || starts_with(at, " [clone .");
}

// Offsets, addresses, lines and the compiler's clones do not carry over from one build to the next.
static const char *portable_name(Arena *arena, const Frame *frame) {
    Text text = {0};
    text_add_frame_group(&text, frame);
    char *name = text_finish(&text, arena), *end = name;
    while (*end && !is_clone_suffix(end))
        end++;
    *end = '\0';
    return name;
}

Value portable_key(Arena *arena, const Value *key) {
    Value copy = *key;
    if (key->kind == VALUE_TUPLE) {
        copy.list.items = arena_array(arena, Value, key->list.count);
        for (size_t i = 0; i < key->list.count; i++)
            copy.list.items[i] = portable_key(arena, &key->list.items[i]);
    } else if (key->kind == VALUE_STRING) {
        Text text = {0};
        add_without_paths(&text, key->string.bytes, key->string.length);
        copy.string.length = text.length;
        copy.string.bytes = arena_copy(arena, text.bytes, text.length);
        text_free(&text);
    } else if (key->kind == VALUE_STACK) {
        Frame *frames = arena_array(arena, Frame, key->stack.count);
        for (size_t i = 0; i < key->stack.count; i++) {
            const Frame *frame = &key->stack.frames[i];
            frames[i] = (Frame){.function = portable_name(arena, frame),
                                .is_kernel = frame->is_kernel,
                                .is_inlined = frame->is_inlined,
                                .is_interpreter = frame->is_interpreter,
                                .is_language = frame->is_language};
        }
        copy.stack.frames = frames;
    }
    return copy;
}

static const char *describe(Arena *arena, const Result *result) {
    Text text = {0};
    // Which way is worse has no bearing on how rows add up.
    Result bare = *result;
    PlanColumn *columns =
        arena_copy(arena, result->columns, result->column_count * sizeof(PlanColumn));
    for (size_t i = 0; i < result->column_count; i++)
        columns[i].worse = DIRECTION_UNSTATED;
    bare.columns = columns;
    text_add_char(&text, '{');
    json_add_layout(&(Page){.text = &text, .scratch = arena}, &bare, result->rows.items[0].tallies);
    for (size_t i = 0; i < result->tally_count; i++) {
        const Tally *tally = &result->rows.items[0].tallies[i];
        text_printf(&text, " %d%d%d", tally->has_sum, tally->has_min, tally->has_max);
    }
    return text_finish(&text, arena);
}

bool results_are_alike(const Result *left, const Result *right) {
    if (!left->rows.count || !right->rows.count)
        return true;
    Arena arena = {0};
    bool is_alike = equal(describe(&arena, left), describe(&arena, right));
    arena_free(&arena);
    return is_alike;
}
