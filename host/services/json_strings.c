#include "host/services/json_strings.h"

#include <string.h>
#include <yajl/yajl_parse.h>

enum { DEEPEST = 2, LONGEST_KEY = 256 };

typedef struct {
    Arena *arena;
    JsonStrings strings;
    const char *places[DEEPEST + 1];
    size_t depth, item;
} JsonReader;

static int on_string(void *context, const unsigned char *bytes, size_t length) {
    JsonReader *reader = context;
    if (reader->depth <= DEEPEST)
        vec_push(reader->arena, &reader->strings,
                 (JsonString){reader->places[reader->depth],
                              arena_strndup(reader->arena, (const char *)bytes, length),
                              reader->item});
    return true;
}

static int on_key(void *context, const unsigned char *bytes, size_t length) {
    JsonReader *reader = context;
    if (reader->depth <= DEEPEST)
        reader->places[reader->depth] =
            arena_printf(reader->arena, "%s/%.*s", reader->places[reader->depth - 1],
                         length < LONGEST_KEY ? (int)length : LONGEST_KEY, (const char *)bytes);
    return true;
}

static int on_open(void *context) {
    ((JsonReader *)context)->depth++;
    return true;
}

static int on_close(void *context) {
    JsonReader *reader = context;
    reader->item += --reader->depth == 0;
    return true;
}

JsonStrings json_strings(Arena *arena, const char *text) {
    static const yajl_callbacks callbacks = {.yajl_string = on_string,
                                             .yajl_map_key = on_key,
                                             .yajl_start_map = on_open,
                                             .yajl_end_map = on_close};
    JsonReader reader = {arena, .places = {""}};
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &reader);
    bool is_whole =
        yajl_parse(parser, (const unsigned char *)text, strlen(text)) == yajl_status_ok &&
        yajl_complete_parse(parser) == yajl_status_ok;
    yajl_free(parser);
    return is_whole ? reader.strings : (JsonStrings){0};
}

const char *json_string_at(const JsonStrings *strings, const char *place) {
    const JsonString *found = vec_find(string, strings, equal(string->place, place));
    return found ? found->value : NULL;
}
