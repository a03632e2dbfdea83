#include "grammar/preprocess.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "grammar/defines.h"
#include "grammar/syntax.h"
#include "grammar/typography.h"

// Far above real use, and stops a header that includes itself quickly.
enum { DEEPEST_INCLUDE = 32 };
// What each use of a header counts as, however short it is.
enum { HEADER_COST = 4096 };

typedef struct {
    Span span;
    bool is_active, was_taken, has_else;
} Condition;

typedef struct {
    Arena *arena;
    Diagnostics *diagnostics;
    const ParseHooks *hooks;
    Defines defines;
    Text out;
    Preprocessed result;
    unsigned include_depth;
} Preprocessor;

typedef struct {
    const SourceFile *file;
    VEC(Condition) conditions;
} FileReader;

static Span span_of(const FileReader *reader, const char *start, const char *end) {
    const char *text = reader->file->text;
    return (Span){reader->file, (uint32_t)(start - text), (uint32_t)(end - text)};
}

static void add_piece(Preprocessor *p, size_t offset, Span origin, bool is_expansion) {
    vec_push(p->arena, &p->result.pieces, (SourcePiece){(uint32_t)offset, origin, is_expansion});
}

static bool is_active(const FileReader *reader) {
    return !reader->conditions.count || vec_last(&reader->conditions).is_active;
}

// The text after `#if`. Nothing is taken from it once it is faulty.
typedef struct {
    const Defines *defines;
    const char *at;
    unsigned depth;
    bool is_faulty;
} Test;

static bool take(Test *test, const char *sign) {
    test->at = skip_blanks(test->at);
    if (test->is_faulty || !starts_with(test->at, sign))
        return false;
    test->at = skip_blanks(test->at + strlen(sign));
    return true;
}

static bool is_name(const char *at) {
    return skip_word(at) > at && !isdigit((unsigned char)*at);
}

static bool read_defined(Test *test) {
    bool has_bracket = take(test, "("), holds = defines_have(test->defines, test->at);
    test->is_faulty |= !is_name(test->at);
    test->at = skip_word(test->at);
    test->is_faulty |= has_bracket && !take(test, ")");
    return holds;
}

static bool read_any(Test *test);

static bool read_term(Test *test) {
    bool is_negated = false, holds = false;
    while (take(test, "!"))
        is_negated = !is_negated;
    if (test->depth < DEEPEST_NESTING && take(test, "(")) {
        test->depth++;
        holds = read_any(test);
        test->depth--;
        test->is_faulty |= !take(test, ")");
    } else if ((size_t)(skip_word(test->at) - test->at) == strlen("defined") &&
               take(test, "defined")) {
        holds = read_defined(test);
    } else if (isdigit((unsigned char)*test->at)) {
        char *end = NULL;
        holds = strtoull(test->at, &end, 0) != 0;
        test->at = end + strspn(end, "uUlL");
    } else {
        test->is_faulty = true;
    }
    return holds != is_negated;
}

static bool read_any(Test *test) {
    bool any = false;
    do {
        bool all = read_term(test);
        while (take(test, "&&"))
            all &= read_term(test);
        any |= all;
    } while (take(test, "||"));
    return any;
}

// `defined(NAME)` and numbers, with `!`, `&&`, `||` and brackets.
static bool evaluate(Preprocessor *p, const char *at, Span span) {
    Test test = {&p->defines, .at = at};
    bool holds = read_any(&test);
    if (!test.is_faulty && !*test.at)
        return holds;
    diagnostic_help(report_error(p->diagnostics, span,
                                 "#if can only test `defined(NAME)` and numbers, with `!`, `&&`, "
                                 "`||` and paired brackets"),
                    "to ask the kernel, write `if comptime has_member(\"struct x\", \"y\")`");
    return false;
}

// False for any other directive.
static bool run_conditional(Preprocessor *p, FileReader *reader, const char *name, const char *rest,
                            Span span) {
    if (equal(name, "if") || equal(name, "ifdef") || equal(name, "ifndef")) {
        bool is_reached = is_active(reader);
        if (is_reached && !equal(name, "if") && !is_name(rest))
            report_error(p->diagnostics, span, "expected `#%s NAME`", name);
        bool holds = is_reached &&
                     (equal(name, "if") ? evaluate(p, rest, span)
                                        : defines_have(&p->defines, rest) == equal(name, "ifdef"));
        vec_push(p->arena, &reader->conditions,
                 (Condition){span, holds, .was_taken = holds || !is_reached});
        return true;
    }
    if (!equal(name, "elif") && !equal(name, "else") && !equal(name, "endif"))
        return false;
    if (!reader->conditions.count) {
        report_error(p->diagnostics, span, "#%s has no #if before it", name);
    } else if (equal(name, "endif")) {
        reader->conditions.count--;
    } else if (vec_last(&reader->conditions).has_else) {
        report_error(p->diagnostics, span, "#%s cannot follow #else", name);
    } else {
        Condition *last = &vec_last(&reader->conditions);
        last->has_else = equal(name, "else");
        last->is_active = !last->was_taken && (last->has_else || evaluate(p, rest, span));
        last->was_taken |= last->is_active;
    }
    return true;
}

static void read_file(Preprocessor *p, const SourceFile *file);

static void include(Preprocessor *p, const char *name, bool is_system, Span span) {
    const SourceFile *header = p->hooks->find_header(p->hooks->context, name, is_system, span);
    if (header && p->include_depth == DEEPEST_INCLUDE) {
        report_error(p->diagnostics, span, "headers nest more than %d deep", DEEPEST_INCLUDE);
        p->defines.gave_up = true;
    } else if (header && defines_may_read(&p->defines, header->length + HEADER_COST, span)) {
        p->include_depth++;
        read_file(p, header);
        text_add_char(&p->out, '\n');
        p->include_depth--;
    }
}

// Returns the end of the directive's last line.
static const char *run_directive(Preprocessor *p, FileReader *reader, const char *start) {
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
    if (run_conditional(p, reader, name, rest, span) || !is_active(reader) || *line == '!')
        return at;
    if (equal(name, "define") || equal(name, "undef"))
        defines_set(&p->defines, rest, span, equal(name, "undef"));
    else if (equal(name, "include") && (*rest == '<' || *rest == '"'))
        include(p, arena_strndup(p->arena, rest + 1, strcspn(rest + 1, ">\"")), *rest == '<', span);
    else if (equal(name, "error"))
        report_error(p->diagnostics, span, "%s", rest);
    else if (equal(name, "pragma") && starts_with(rest, "pack"))
        diagnostic_help(report_error(p->diagnostics, span, "useq does not follow `#pragma pack`"),
                        "write `__attribute__((packed))` after each struct's closing brace");
    else if (!equal(name, "pragma"))
        diagnostic_help(report_error(p->diagnostics, span, "unknown directive `#%s`", name),
                        "a comment starts with `//`");
    return at;
}

// It may be meant. If it is not, a comparison with it would never hold.
static void check_string(Preprocessor *p, const FileReader *reader, const char *at,
                         const char *end) {
    while (at < end && !odd_space_length(at))
        at++;
    if (at < end)
        diagnostic_help(report_warning(p->diagnostics,
                                       span_of(reader, at, at + odd_space_length(at)),
                                       "this is a no-break, thin or invisible space"),
                        "if it should be a plain space, type it again");
}

static void read_file(Preprocessor *p, const SourceFile *file) {
    FileReader reader = {.file = file};
    const char *at = file->text + (starts_with(file->text, "\xef\xbb\xbf") ? 3 : 0);
    // In a probe's name, `/*` is a path with a wildcard.
    bool starts_line = true, is_in_probe = false, needs_piece = true;
    int braces = 0;
    for (const char *end; *at && !p->defines.gave_up; at = end) {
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
        const char *after =
            defines_expand(&p->defines, &p->out, at, end, span_of(&reader, at, end));
        if (after || needs_piece)
            add_piece(p, offset, span_of(&reader, at, after ? after : end), after != NULL);
        needs_piece = after != NULL;
        if (after)
            end = after;
        else
            add_unit(&p->out, at, end);
    }
    add_piece(p, p->out.length, span_of(&reader, at, at), true);
    if (!p->defines.gave_up && at < file->text + file->length) {
        diagnostic_help(report_error(p->diagnostics, span_of(&reader, at, at + 1),
                                     "this is not a text file: it holds a NUL byte"),
                        "if it is a script, save it as UTF-8");
        p->defines.gave_up = true;
    }
    vec_each (condition, &reader.conditions)
        report_error(p->diagnostics, condition->span, "this has no #endif");
}

Preprocessed preprocess(const SourceFile *file, const ParseHooks *hooks, Diagnostics *diagnostics) {
    Preprocessor p = {.arena = diagnostics->arena,
                      .diagnostics = diagnostics,
                      .hooks = hooks,
                      .defines.diagnostics = diagnostics};
    if (file->is_library) {
        add_piece(&p, 0, (Span){file, 0, 1}, false);
        return (Preprocessed){file->text, (uint32_t)file->length, p.result.pieces};
    }
    defines_set(&p.defines, "BPFTRACE_HAVE_BTF 1", NO_SPAN, false);
    vec_each (name, &hooks->first_headers)
        include(&p, *name, false, NO_SPAN);
    read_file(&p, file);
    p.result.length = p.defines.gave_up ? 0 : (uint32_t)p.out.length;
    p.result.text = text_finish(&p.out, p.arena);
    return p.result;
}

static Span origin_of(const Preprocessed *preprocessed, uint32_t offset) {
    size_t count = vec_bisect(each, &preprocessed->pieces, each->offset <= offset);
    const SourcePiece *piece = &preprocessed->pieces.items[count ? count - 1 : 0];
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
