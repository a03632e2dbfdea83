#include "base/diagnostic.h"

#include <stdlib.h>
#include <string.h>

#include "base/terminal.h"

// Past these, more text would only hide the first error.
enum { MAX_SHOWN = 20, CONTEXT_BYTES = 100 };

Diagnostic *report_as(Severity severity, Diagnostics *all, Span span, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    Diagnostic *diagnostic = arena_make(all->arena, Diagnostic, all->arena, severity, span,
                                        .message = arena_vprintf(all->arena, format, arguments));
    va_end(arguments);
    all->error_count += severity == SEVERITY_ERROR;
    const char *identity =
        arena_printf(all->arena, "%p %u %s", (void *)span.file, span.start, diagnostic->message);
    if ((severity == SEVERITY_ERROR || !all->hide_warnings) &&
        table_add_name(all->arena, &all->seen, identity))
        vec_push(all->arena, &all->pending, diagnostic);
    return diagnostic;
}

void diagnostic_also(Diagnostic *diagnostic, Span span, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vec_push(diagnostic->arena, &diagnostic->remarks,
             (Remark){span, arena_vprintf(diagnostic->arena, format, arguments)});
    va_end(arguments);
}

bool diagnostic_suggest(Diagnostic *diagnostic, const Suggestion *suggestion) {
    if (suggestion->best)
        diagnostic_help(diagnostic, "did you mean `%s`?", suggestion->best);
    return suggestion->best != NULL;
}

void span_position(Span span, unsigned *line, unsigned *column) {
    *line = *column = 1;
    for (uint32_t at = 0; at < span.start && at < span.file->length; at++) {
        if (span.file->text[at] == '\n') {
            ++*line;
            *column = 1;
        } else if (!is_continuation(span.file->text[at])) {
            ++*column;
        }
    }
}

typedef struct {
    Text text;
    Terminal terminal;
    int gutter;
} DiagnosticPage;

static const char BOLD[] = "1", RED[] = "1;31", YELLOW[] = "1;33", BLUE[] = "1;34", PLAIN[] = "0";

static void paint(DiagnosticPage *page, const char *color) {
    if (page->terminal.color)
        text_printf(&page->text, "\033[%sm", color);
}

// Returns the columns taken.
static size_t add_code(DiagnosticPage *page, const char *from, const char *to) {
    size_t start = page->text.length;
    while (from < to) {
        const char *tab = memchr(from, '\t', (size_t)(to - from));
        text_add_printable(&page->text, from, (size_t)((tab ? tab : to) - from),
                           page->terminal.utf8);
        text_add(&page->text, tab ? "    " : "");
        from = tab ? tab + 1 : to;
    }
    return display_width(page->text.bytes + start, page->text.length - start);
}

static void add_words(DiagnosticPage *page, const char *words) {
    for (const char *end; (end = strchr(words, '\n')); words = end + 1) {
        add_code(page, words, end);
        text_add_char(&page->text, '\n');
    }
    add_code(page, words, words + strlen(words));
}

static void add_gutter(DiagnosticPage *page, const char *label, const char *mark) {
    paint(page, BLUE);
    text_printf(&page->text, "%*s%s", page->gutter, label, mark);
    paint(page, PLAIN);
}

static void add_excerpt(DiagnosticPage *page, Span span, const char *color, const char *mark,
                        const char *label) {
    const char *text = span.file->text, *limit = text + span.file->length;
    const char *start = span.start < span.file->length ? text + span.start : limit;
    const char *first = start, *last = start;
    while (first > text && first[-1] != '\n' &&
           (start - first < CONTEXT_BYTES || is_continuation(*first)))
        first--;
    while (last < limit && *last != '\n' && *last != '\r' &&
           (last - start < CONTEXT_BYTES || is_continuation(*last)))
        last++;
    const char *end = span.end < last - text ? text + span.end : last;
    end = end < start ? start : end;

    unsigned line = 0, column = 0;
    span_position(span, &line, &column);
    char number[16];
    snprintf(number, sizeof number, "%u", line);
    add_gutter(page, "", "--> ");
    add_words(page, span.file->name);
    text_printf(&page->text, ":%u:%u\n", line, column);
    add_gutter(page, "", " |");
    text_add_char(&page->text, '\n');
    add_gutter(page, number, " | ");
    size_t indent = add_code(page, first, start), width = add_code(page, start, end);
    add_code(page, end, last);
    text_add_char(&page->text, '\n');
    add_gutter(page, "", " | ");
    text_repeat(&page->text, " ", indent);
    paint(page, color);
    text_repeat(&page->text, mark, width ? width : 1);
    text_add(&page->text, *label ? " " : "");
    add_words(page, label);
    paint(page, PLAIN);
    text_add_char(&page->text, '\n');
}

static void widen_gutter(DiagnosticPage *page, Span span) {
    unsigned line = 0, column = 0;
    if (span.file)
        span_position(span, &line, &column);
    int digits = snprintf(NULL, 0, "%u", line);
    page->gutter = digits > page->gutter ? digits : page->gutter;
}

static void add_diagnostic(DiagnosticPage *page, const Diagnostic *diagnostic) {
    bool is_error = diagnostic->severity == SEVERITY_ERROR;
    page->gutter = 1;
    widen_gutter(page, diagnostic->span);
    vec_each (remark, &diagnostic->remarks)
        widen_gutter(page, remark->span);

    paint(page, is_error ? RED : YELLOW);
    text_add(&page->text, is_error ? "error" : "warning");
    paint(page, PLAIN);
    paint(page, BOLD);
    text_add(&page->text, ": ");
    add_words(page, diagnostic->message);
    paint(page, PLAIN);
    text_add_char(&page->text, '\n');
    if (diagnostic->span.file)
        add_excerpt(page, diagnostic->span, is_error ? RED : YELLOW, "^", "");
    vec_each (remark, &diagnostic->remarks) {
        if (remark->span.file) {
            add_excerpt(page, remark->span, BLUE, "-", remark->text);
            continue;
        }
        add_gutter(page, "", " = ");
        text_add(&page->text, "help: ");
        add_words(page, remark->text);
        text_add_char(&page->text, '\n');
    }
}

static bool comes_before(const Diagnostic *left, const Diagnostic *right) {
    return left->span.file && left->span.file == right->span.file &&
           left->span.start < right->span.start;
}

void diagnostics_flush(Diagnostics *all, FILE *stream) {
    // Errors take the places first, so that warnings never crowd them out.
    const Diagnostic *shown[MAX_SHOWN];
    size_t count = 0;
    for (Severity severity = SEVERITY_ERROR; severity <= SEVERITY_WARNING; severity++) {
        vec_each (diagnostic, &all->pending) {
            if ((*diagnostic)->severity != severity || count == MAX_SHOWN)
                continue;
            size_t at = count++;
            for (; at > 0 && comes_before(*diagnostic, shown[at - 1]); at--)
                shown[at] = shown[at - 1];
            shown[at] = *diagnostic;
        }
    }
    DiagnosticPage page = {.terminal = terminal_detect(fileno(stream))};
    for (size_t i = 0; i < count; i++) {
        text_add(&page.text, i > 0 && shown[i - 1]->span.file ? "\n" : "");
        add_diagnostic(&page, shown[i]);
    }
    if (count < all->pending.count)
        text_printf(&page.text, "\n... and %zu more\n", all->pending.count - count);
    fputs(text_string(&page.text), stream);
    text_free(&page.text);
    all->pending.count = 0;
}
