#include "grammar/preprocess.h"

#include <ctype.h>
#include <string.h>

#include "grammar/typography.h"

// Each is far above real use, and stops a runaway definition quickly.
enum { DEEPEST_INCLUDE = 32, DEEPEST_DEFINE = 64, MOST_BYTES_READ = 32 << 20 };
// What each use of a definition or a header counts as, however short it is.
enum { DEFINE_COST = 32, HEADER_COST = 4096 };

typedef struct {
    const char *body;
    bool has_parameters, is_expanding;
    Strings parameters;
} Define;

typedef struct {
    Span span;
    bool is_active, was_taken;
} Condition;

typedef struct {
    Arena *arena;
    Diagnostics *diagnostics;
    const ParseHooks *hooks;
    Table defines;
    Text out;
    Preprocessed result;
    unsigned include_depth, define_depth;
    size_t bytes_read; // of definitions, their arguments and headers, each time that they are used
    bool gave_up;
} Preprocessor;

typedef struct {
    const SourceFile *file;
    VEC(Condition) conditions;
} Reader;

static bool is_word(char character) {
    return isalnum((unsigned char)character) || character == '_';
}

static const char *skip_blanks(const char *at) {
    return at + strspn(at, " \t\r");
}

static const char *skip_word(const char *at) {
    while (is_word(*at))
        at++;
    return at;
}

// The end of the string, comment, word or single character at `at`. Variables, maps and a probe's
// arguments count as one word with their prefix, so that no definition replaces them.
static const char *unit_end(const char *at) {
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

// An odd space becomes as many plain ones as it had bytes, so that nothing after it moves.
static void add_unit(Text *out, const char *at, const char *end) {
    if (odd_space_length(at))
        text_repeat(out, " ", (size_t)(end - at));
    else
        text_append(out, at, (size_t)(end - at));
}

// False, having given up, when there has been too much.
static bool may_read(Preprocessor *p, size_t bytes, Span span) {
    p->bytes_read += bytes;
    if (p->bytes_read > MOST_BYTES_READ && !p->gave_up)
        report_error(p->diagnostics, span, "definitions and headers expand to more than %d MiB",
                     MOST_BYTES_READ >> 20);
    p->gave_up |= p->bytes_read > MOST_BYTES_READ;
    return !p->gave_up;
}

// Null unless `(` follows. Otherwise past the `)`.
static const char *read_arguments(Preprocessor *p, const char *at, Strings *arguments) {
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
                vec_push(p->arena, arguments,
                         arena_strndup(p->arena, start, (size_t)(end - start)));
            if (*at == ')')
                return at + 1;
            start = at + 1;
        }
        depth += (*at == '(') - (*at == ')');
    }
    return NULL;
}

static void expand_text(Preprocessor *p, Text *out, const char *text, Span use);

static const char *substitute(Preprocessor *p, const Define *define, const Strings *arguments,
                              Span use) {
    Text body = {0};
    for (const char *at = define->body, *end; *at && !p->gave_up; at = end) {
        end = unit_end(at);
        size_t length = (size_t)(end - at), i = 0;
        while (i < arguments->count && (strlen(define->parameters.items[i]) != length ||
                                        memcmp(define->parameters.items[i], at, length) != 0))
            i++;
        if (i < arguments->count)
            expand_text(p, &body, arguments->items[i], use);
        else
            text_append(&body, at, length);
    }
    return text_finish(&body, p->arena);
}

// Appends what the word [at, end) stands for and returns the end of its use; null if nothing.
static const char *expand_use(Preprocessor *p, Text *out, const char *at, const char *end,
                              Span use) {
    Define *define = is_word(*at) ? table_find(&p->defines, at, (size_t)(end - at)) : NULL;
    Strings arguments = {0};
    if (!define || define->is_expanding)
        return NULL;
    bool is_call = *skip_blanks(end) == '(';
    end = define->has_parameters ? read_arguments(p, end, &arguments) : end;
    // Going on would search to the end of the text again for each such use.
    if (!end && is_call) {
        report_error(p->diagnostics, use, "the bracket after this is never closed");
        p->gave_up = true;
    }
    if (!end || !may_read(p, (size_t)(end - at), use))
        return NULL;
    if (arguments.count != define->parameters.count) {
        report_error(p->diagnostics, use, "this definition takes %zu arguments, not %zu",
                     define->parameters.count, arguments.count);
        return end;
    }
    if (p->define_depth == DEEPEST_DEFINE) {
        report_error(p->diagnostics, use, "definitions nest more than %d deep", DEEPEST_DEFINE);
        p->gave_up = true;
        return end;
    }
    p->define_depth++;
    const char *body = arguments.count ? substitute(p, define, &arguments, use) : define->body;
    define->is_expanding = true;
    expand_text(p, out, body, use);
    define->is_expanding = false;
    p->define_depth--;
    return end;
}

static void expand_text(Preprocessor *p, Text *out, const char *text, Span use) {
    may_read(p, strlen(text) + DEFINE_COST, use);
    while (*text && !p->gave_up) {
        const char *end = unit_end(text), *after = expand_use(p, out, text, end, use);
        if (!after)
            add_unit(out, text, end);
        text = after ? after : end;
    }
}

static Span span_of(const Reader *reader, const char *start, const char *end) {
    const char *text = reader->file->text;
    return (Span){reader->file, (uint32_t)(start - text), (uint32_t)(end - text)};
}

static void add_piece(Preprocessor *p, size_t offset, Span origin, bool is_expansion) {
    vec_push(p->arena, &p->result.pieces, (Piece){(uint32_t)offset, origin, is_expansion});
}

static bool is_active(const Reader *reader) {
    return !reader->conditions.count || vec_last(&reader->conditions).is_active;
}

static bool is_defined(Preprocessor *p, const char *at) {
    return table_find(&p->defines, at, (size_t)(skip_word(at) - at)) != NULL;
}

// `defined(NAME)`, `0` and `1`, with `!`, `&&` and `||`.
static bool evaluate(Preprocessor *p, const char *at, Span span) {
    bool any = false, all = true;
    for (;; at += 2) {
        bool is_negated = false;
        for (at = skip_blanks(at); *at == '!'; at = skip_blanks(at + 1))
            is_negated = !is_negated;
        if (starts_with(at, "defined")) {
            at += strlen("defined");
            at += strspn(at, " \t(");
            all &= is_defined(p, at) != is_negated;
        } else if (isdigit((unsigned char)*at)) {
            all &= (*at != '0') != is_negated;
        } else {
            break;
        }
        at = skip_word(at);
        at += strspn(at, " \t\r)");
        if (!*at)
            return any || all;
        if (starts_with(at, "||")) {
            any |= all;
            all = true;
        } else if (!starts_with(at, "&&")) {
            break;
        }
    }
    diagnostic_help(report_error(p->diagnostics, span, "#if can only test `defined(NAME)`"),
                    "to ask the kernel, write `if comptime has_member(\"struct x\", \"y\")`");
    return false;
}

// False for any other directive.
static bool run_conditional(Preprocessor *p, Reader *reader, const char *name, const char *rest,
                            Span span) {
    if (equal(name, "if") || equal(name, "ifdef") || equal(name, "ifndef")) {
        bool is_reached = is_active(reader);
        bool holds =
            is_reached && (equal(name, "if") ? evaluate(p, rest, span)
                                             : is_defined(p, rest) == equal(name, "ifdef"));
        vec_push(p->arena, &reader->conditions, (Condition){span, holds, holds || !is_reached});
        return true;
    }
    if (!equal(name, "elif") && !equal(name, "else") && !equal(name, "endif"))
        return false;
    if (!reader->conditions.count) {
        report_error(p->diagnostics, span, "#%s has no #if before it", name);
    } else if (equal(name, "endif")) {
        reader->conditions.count--;
    } else {
        Condition *last = &vec_last(&reader->conditions);
        last->is_active = !last->was_taken && (equal(name, "else") || evaluate(p, rest, span));
        last->was_taken |= last->is_active;
    }
    return true;
}

static void run_define(Preprocessor *p, const char *rest, Span span, bool is_removal) {
    const char *end = skip_word(rest), *body = end;
    Define *define = arena_new(p->arena, Define);
    define->has_parameters = *end == '(';
    if (define->has_parameters)
        body = read_arguments(p, end, &define->parameters);
    if (end == rest || !body) {
        report_error(p->diagnostics, span, "expected `#define NAME text`");
        return;
    }
    define->body = skip_blanks(body);
    *table_slot(p->arena, &p->defines, rest, (size_t)(end - rest)) = is_removal ? NULL : define;
}

static void read_file(Preprocessor *p, const SourceFile *file);

static void include(Preprocessor *p, const char *name, bool is_system, Span span) {
    const SourceFile *header = p->hooks->find_header(p->hooks->context, name, is_system, span);
    if (header && p->include_depth == DEEPEST_INCLUDE) {
        report_error(p->diagnostics, span, "headers nest more than %d deep", DEEPEST_INCLUDE);
        p->gave_up = true;
    } else if (header && may_read(p, header->length + HEADER_COST, span)) {
        p->include_depth++;
        read_file(p, header);
        text_add_char(&p->out, '\n');
        p->include_depth--;
    }
}

// Returns the end of the directive's last line.
static const char *run_directive(Preprocessor *p, Reader *reader, const char *start) {
    Text joined = {0};
    const char *at = start + 1;
    for (const char *end; *at && *at != '\n'; at = end) {
        end = unit_end(at);
        bool continues = *at == '\\' && *skip_blanks(end) == '\n';
        if (continues)
            end = skip_blanks(end) + 1;
        if (continues || (*at == '/' && end > at + 1))
            text_add_char(&joined, ' ');
        else
            add_unit(&joined, at, end);
    }
    while (joined.length && isspace((unsigned char)joined.bytes[joined.length - 1]))
        joined.length--;
    const char *line = skip_blanks(text_finish(&joined, p->arena));
    const char *name = arena_strndup(p->arena, line, (size_t)(skip_word(line) - line));
    const char *rest = skip_blanks(skip_word(line));
    Span span = span_of(reader, start, at);
    if (run_conditional(p, reader, name, rest, span) || !is_active(reader) || *line == '!' ||
        equal(name, "pragma"))
        return at;
    if (equal(name, "define") || equal(name, "undef"))
        run_define(p, rest, span, equal(name, "undef"));
    else if (equal(name, "include") && (*rest == '<' || *rest == '"'))
        include(p, arena_strndup(p->arena, rest + 1, strcspn(rest + 1, ">\"")), *rest == '<', span);
    else if (equal(name, "error"))
        report_error(p->diagnostics, span, "%s", rest);
    else
        diagnostic_help(report_error(p->diagnostics, span, "unknown directive `#%s`", name),
                        "a comment starts with `//`");
    return at;
}

// It may be meant. If it is not, a comparison with it would never hold.
static void check_string(Preprocessor *p, const Reader *reader, const char *at, const char *end) {
    while (at < end && !odd_space_length(at))
        at++;
    if (at < end)
        diagnostic_help(report_warning(p->diagnostics,
                                       span_of(reader, at, at + odd_space_length(at)),
                                       "this is a no-break, thin or invisible space"),
                        "if it should be a plain space, type it again");
}

static void read_file(Preprocessor *p, const SourceFile *file) {
    Reader reader = {.file = file};
    const char *at = file->text + (starts_with(file->text, "\xef\xbb\xbf") ? 3 : 0);
    // In a probe's name, `/*` is a path with a wildcard.
    bool starts_line = true, is_in_probe = false, needs_piece = true;
    int braces = 0;
    for (const char *end; *at && !p->gave_up; at = end) {
        if (starts_line && *at == '#') {
            end = run_directive(p, &reader, at);
            needs_piece = true;
            continue;
        }
        end = is_in_probe && *at == '/' ? at + 1 : unit_end(at);
        bool is_space = isspace((unsigned char)*at) || odd_space_length(at);
        starts_line = *at == '\n' || (starts_line && is_space);
        if (!is_active(&reader))
            continue;
        if (*at == '"')
            check_string(p, &reader, at, end);
        braces += (*at == '{') - (*at == '}');
        is_in_probe = braces == 0 && (*at == ':' || (is_in_probe && !is_space && *at != '('));
        size_t offset = p->out.length;
        const char *after = expand_use(p, &p->out, at, end, span_of(&reader, at, end));
        if (after || needs_piece)
            add_piece(p, offset, span_of(&reader, at, after ? after : end), after != NULL);
        needs_piece = after != NULL;
        if (after)
            end = after;
        else
            add_unit(&p->out, at, end);
    }
    add_piece(p, p->out.length, span_of(&reader, at, at), true);
    if (!p->gave_up && at < file->text + file->length)
        diagnostic_help(report_error(p->diagnostics, span_of(&reader, at, at + 1),
                                     "this is not a text file: it holds a NUL byte"),
                        "if it is a script, save it as UTF-8");
    vec_each (condition, &reader.conditions)
        report_error(p->diagnostics, condition->span, "this has no #endif");
}

Preprocessed preprocess(const SourceFile *file, const ParseHooks *hooks, Diagnostics *diagnostics) {
    Preprocessor p = {.arena = diagnostics->arena, .diagnostics = diagnostics, .hooks = hooks};
    if (file->is_library) {
        add_piece(&p, 0, (Span){file, 0, 1}, false);
        return (Preprocessed){file->text, (uint32_t)file->length, p.result.pieces};
    }
    run_define(&p, "BPFTRACE_HAVE_BTF 1", NO_SPAN, false);
    vec_each (name, &hooks->first_headers)
        include(&p, *name, false, NO_SPAN);
    read_file(&p, file);
    p.result.length = p.gave_up ? 0 : (uint32_t)p.out.length;
    p.result.text = text_finish(&p.out, p.arena);
    return p.result;
}

static Span origin_of(const Preprocessed *preprocessed, uint32_t offset) {
    size_t low = 0, high = preprocessed->pieces.count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (preprocessed->pieces.items[middle].offset <= offset)
            low = middle;
        else
            high = middle;
    }
    const Piece *piece = &preprocessed->pieces.items[low];
    uint32_t start = piece->origin.start + (offset - piece->offset);
    return piece->is_expansion ? piece->origin : (Span){piece->origin.file, start, start + 1};
}

Span preprocessed_span(const Preprocessed *preprocessed, uint32_t start, uint32_t end) {
    Span span = origin_of(preprocessed, start);
    Span last = origin_of(preprocessed, end > start ? end - 1 : start);
    if (last.file == span.file && last.end > span.end)
        span.end = last.end;
    return span;
}
