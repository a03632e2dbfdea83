#include "results/saved/tree.h"

#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

// Trees are walked by recursion. A formula is one level deeper for each operator.
enum { MAX_DEPTH = 1024 };

struct TreeParser {
    yajl_handle yajl;
    TreeTaker *take;
    void *context;
    Arena arena;
    const char *name; // of the member whose value is next
    bool is_too_deep;
    size_t depth;
    struct {
        Json *node, **tail;
    } open[MAX_DEPTH];
};

static Json *add_node(TreeParser *parser, JsonKind kind, size_t count) {
    Json *node = arena_new(&parser->arena, Json);
    *node = (Json){kind, (uint32_t)count, .name = parser->name};
    parser->name = NULL;
    if (parser->depth) {
        parser->open[parser->depth - 1].node->count++;
        *parser->open[parser->depth - 1].tail = node;
        parser->open[parser->depth - 1].tail = &node->next;
    }
    return node;
}

static int finish_node(TreeParser *parser, const Json *node) {
    if (parser->depth)
        return true;
    bool is_taken = parser->take(parser->context, node, &parser->arena);
    arena_free(&parser->arena);
    return is_taken;
}

static int add_text(TreeParser *parser, JsonKind kind, const char *text, size_t length) {
    Json *node = add_node(parser, kind, length);
    node->text = arena_strndup(&parser->arena, text, length);
    return finish_node(parser, node);
}

static int open_node(TreeParser *parser, JsonKind kind) {
    parser->is_too_deep = parser->depth == MAX_DEPTH;
    if (parser->is_too_deep)
        return false;
    Json *node = add_node(parser, kind, 0);
    parser->open[parser->depth].node = node;
    parser->open[parser->depth++].tail = &node->first;
    return true;
}

static int on_null(void *parser) {
    return finish_node(parser, add_node(parser, JSON_NULL, 0));
}

static int on_bool(void *parser, int truth) {
    return finish_node(parser, add_node(parser, JSON_BOOL, truth != 0));
}

static int on_number(void *parser, const char *text, size_t length) {
    return add_text(parser, JSON_NUMBER, text, length);
}

static int on_string(void *parser, const unsigned char *text, size_t length) {
    return add_text(parser, JSON_STRING, (const char *)text, length);
}

static int on_name(void *context, const unsigned char *text, size_t length) {
    TreeParser *parser = context;
    parser->name = arena_strndup(&parser->arena, (const char *)text, length);
    return true;
}

static int on_object(void *parser) {
    return open_node(parser, JSON_OBJECT);
}

static int on_array(void *parser) {
    return open_node(parser, JSON_ARRAY);
}

static int on_close(void *context) {
    TreeParser *parser = context;
    return finish_node(parser, parser->open[--parser->depth].node);
}

TreeParser *tree_parser_open(TreeTaker *take, void *context) {
    static const yajl_callbacks callbacks = {.yajl_null = on_null,
                                             .yajl_boolean = on_bool,
                                             .yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_object,
                                             .yajl_map_key = on_name,
                                             .yajl_end_map = on_close,
                                             .yajl_start_array = on_array,
                                             .yajl_end_array = on_close};
    TreeParser *parser = must_realloc(NULL, sizeof *parser);
    *parser = (TreeParser){yajl_alloc(&callbacks, NULL, parser), take, .context = context};
    yajl_config(parser->yajl, yajl_allow_multiple_values, 1);
    return parser;
}

void tree_parser_close(TreeParser *parser) {
    yajl_free(parser->yajl);
    arena_free(&parser->arena);
    free(parser);
}

static bool is_surrogate(const char *at, const char *end, const char *second_digits) {
    return end - at >= 4 && at[0] == '\\' && at[1] == 'u' && (at[2] == 'd' || at[2] == 'D') &&
           at[3] && strchr(second_digits, at[3]);
}

// yajl makes it `?`, or joins it to any escape that follows, so two keys could become one. In a
// string that is cut off, the other half may only be missing.
static const char *find_half_character(Bytes text) {
    enum { ESCAPE_LENGTH = 6 };
    const char *end = text.bytes + text.length;
    for (const char *at = text.bytes;
         end - at > ESCAPE_LENGTH && (at = memchr(at, '\\', (size_t)(end - at - ESCAPE_LENGTH)));
         at += 2)
        if (is_surrogate(at, end, "89abAB") && !is_surrogate(at + ESCAPE_LENGTH, end, "cdefCDEF") &&
            memchr(at, '"', (size_t)(end - at)))
            return at;
    return NULL;
}

bool tree_parser_feed(TreeParser *parser, Bytes text, Text *problem) {
    const char *half = find_half_character(text);
    if (half) {
        text_printf(problem, "the escape at column %td is half of a character",
                    half - text.bytes + 1);
        return false;
    }
    yajl_status status = yajl_parse(parser->yajl, (const unsigned char *)text.bytes, text.length);
    if (parser->is_too_deep) {
        text_printf(problem, "its brackets are more than %d deep", MAX_DEPTH);
    } else if (status == yajl_status_error) {
        unsigned char *message = yajl_get_error(parser->yajl, 0, NULL, 0);
        const char *colon = strchr((const char *)message, ':');
        const char *words = colon ? colon + 2 : (const char *)message;
        text_printf(problem, "not JSON near column %zu: %.*s",
                    yajl_get_bytes_consumed(parser->yajl), (int)strcspn(words, ".\n"), words);
        yajl_free_error(parser->yajl, message);
    }
    return status == yajl_status_ok;
}

bool tree_parser_is_inside(const TreeParser *parser) {
    return parser->depth > 0;
}
