#include "grammar/defines.h"

#include <ctype.h>
#include <string.h>

#include "grammar/typography.h"

// Each is far above real use, and stops a runaway definition quickly.
enum { DEEPEST_DEFINE = 64, MAX_BYTES_READ = 32 << 20 };
// What each use of a definition counts as, however short it is.
enum { DEFINE_COST = 32 };

typedef struct {
    const char *body;
    bool has_parameters, is_expanding;
    Strings parameters;
} Define;

static bool is_word(char character) {
    return isalnum((unsigned char)character) || character == '_';
}

const char *skip_blanks(const char *at) {
    return at + strspn(at, " \t\r");
}

const char *skip_word(const char *at) {
    while (is_word(*at))
        at++;
    return at;
}

const char *unit_end(const char *at) {
    if (*at == '"') {
        for (at++; *at && *at != '"' && *at != '\n'; at++)
            at += at[0] == '\\' && at[1];
        return at + (*at == '"');
    }
    if (starts_with(at, "//"))
        return at + strcspn(at, "\n");
    if (starts_with(at, "/*")) {
        const char *end = strstr(at + 2, "*/");
        return end ? end + 2 : at + strlen(at);
    }
    if (odd_space_length(at))
        return at + odd_space_length(at);
    if (starts_with(at, "args.") || starts_with(at, "args->"))
        return skip_word(at + (at[4] == '.' ? 5 : 6));
    return is_word(*at) || *at == '$' || *at == '@' ? skip_word(at + 1) : at + 1;
}

void add_unit(Text *out, const char *at, const char *end) {
    if (odd_space_length(at))
        text_repeat(out, " ", (size_t)(end - at));
    else
        text_append(out, at, (size_t)(end - at));
}

bool defines_may_read(Defines *defines, size_t bytes, Span span) {
    defines->bytes_read += bytes;
    if (defines->bytes_read > MAX_BYTES_READ && !defines->gave_up)
        report_error(defines->diagnostics, span,
                     "definitions and headers expand to more than %d MiB", MAX_BYTES_READ >> 20);
    defines->gave_up |= defines->bytes_read > MAX_BYTES_READ;
    return !defines->gave_up;
}

// Null unless `(` follows. Otherwise past the `)`.
static const char *read_arguments(Defines *defines, const char *at, Strings *arguments) {
    at = skip_blanks(at);
    if (*at != '(')
        return NULL;
    const char *start = ++at;
    for (int depth = 0; *at; at = unit_end(at)) {
        if (depth == 0 && (*at == ',' || *at == ')')) {
            start = skip_blanks(start);
            const char *end = at;
            while (end > start && isspace((unsigned char)end[-1]))
                end--;
            if (*at == ',' || arguments->count || end > start)
                vec_push(defines->diagnostics->arena, arguments,
                         arena_strndup(defines->diagnostics->arena, start, (size_t)(end - start)));
            if (*at == ')')
                return at + 1;
            start = at + 1;
        }
        depth += (*at == '(') - (*at == ')');
    }
    return NULL;
}

static void expand_text(Defines *defines, Text *out, const char *text, Span use);

// Two signs that an expansion brings together must not become `--` or `++`.
static void part_signs(Text *out, size_t seam) {
    char *at = seam && seam < out->length ? out->bytes + seam : NULL;
    if (!at || *at != at[-1] || (*at != '-' && *at != '+'))
        return;
    text_add_char(out, ' ');
    memmove(out->bytes + seam + 1, out->bytes + seam, out->length - seam - 1);
    out->bytes[seam] = ' ';
}

static const char *substitute(Defines *defines, const Define *define, const Strings *arguments,
                              Span use) {
    Text body = {0};
    for (const char *at = define->body, *end; *at && !defines->gave_up; at = end) {
        end = unit_end(at);
        size_t length = (size_t)(end - at), i = 0;
        while (i < arguments->count && (strlen(define->parameters.items[i]) != length ||
                                        memcmp(define->parameters.items[i], at, length) != 0))
            i++;
        if (i < arguments->count)
            expand_text(defines, &body, arguments->items[i], use);
        else
            text_append(&body, at, length);
    }
    return text_finish(&body, defines->diagnostics->arena);
}

const char *defines_expand(Defines *defines, Text *out, const char *at, const char *end, Span use) {
    Define *define = is_word(*at) ? table_find(&defines->by_name, at, (size_t)(end - at)) : NULL;
    Strings arguments = {0};
    if (!define || define->is_expanding)
        return NULL;
    bool is_call = *skip_blanks(end) == '(';
    end = define->has_parameters ? read_arguments(defines, end, &arguments) : end;
    // Going on would search to the end of the text again for each such use.
    if (!end && is_call) {
        report_error(defines->diagnostics, use, "the bracket after this is never closed");
        defines->gave_up = true;
    }
    if (!end || !defines_may_read(defines, (size_t)(end - at), use))
        return NULL;
    if (arguments.count != define->parameters.count) {
        report_error(defines->diagnostics, use, "this definition takes %zu arguments, not %zu",
                     define->parameters.count, arguments.count);
        return end;
    }
    if (defines->depth == DEEPEST_DEFINE) {
        report_error(defines->diagnostics, use, "definitions nest more than %d deep",
                     DEEPEST_DEFINE);
        defines->gave_up = true;
        return end;
    }
    defines->depth++;
    const char *body =
        arguments.count ? substitute(defines, define, &arguments, use) : define->body;
    define->is_expanding = true;
    expand_text(defines, out, body, use);
    define->is_expanding = false;
    defines->depth--;
    return end;
}

static void expand_text(Defines *defines, Text *out, const char *text, Span use) {
    size_t seam = out->length;
    defines_may_read(defines, strlen(text) + DEFINE_COST, use);
    while (*text && !defines->gave_up) {
        const char *end = unit_end(text), *after = defines_expand(defines, out, text, end, use);
        if (!after)
            add_unit(out, text, end);
        text = after ? after : end;
    }
    part_signs(out, seam);
}

bool defines_have(const Defines *defines, const char *at) {
    return table_find(&defines->by_name, at, (size_t)(skip_word(at) - at)) != NULL;
}

void defines_set(Defines *defines, const char *text, Span span, bool is_removal) {
    const char *end = skip_word(text), *body = end;
    Define *define = arena_new(defines->diagnostics->arena, Define);
    define->has_parameters = *end == '(';
    if (define->has_parameters)
        body = read_arguments(defines, end, &define->parameters);
    if (end == text || !body) {
        report_error(defines->diagnostics, span, "expected `#define NAME text`");
        return;
    }
    define->body = skip_blanks(body);
    *table_slot(defines->diagnostics->arena, &defines->by_name, text, (size_t)(end - text)) =
        is_removal ? NULL : define;
}
