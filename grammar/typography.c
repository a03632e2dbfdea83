#include "grammar/typography.h"

#include <ctype.h>
#include <string.h>

#define DIGITS "0123456789"

enum { LONGEST_SEARCH = 200 };

size_t odd_space_length(const char *text) {
    static const char *const spaces[] = {"\u00a0", "\u2002", "\u2003", "\u2007", "\u2009",
                                         "\u200a", "\u200b", "\u202f", "\u3000", "\ufeff"};
    for (size_t i = 0; (*text & 0x80) && i < COUNT_OF(spaces); i++)
        if (starts_with(text, spaces[i]))
            return strlen(spaces[i]);
    return 0;
}

static bool explain_lookalike(Diagnostic *error, const char *at) {
    static const char *const lookalikes[][2] = {
        {"\u201c", "\""}, {"\u201d", "\""}, {"\u201e", "\""}, {"\u2018", "\""},  {"\u2019", "\""},
        {"\u00ab", "\""}, {"\u00bb", "\""}, {"\u2033", "\""}, {"\u2010", "-"},   {"\u2011", "-"},
        {"\u2013", "-"},  {"\u2014", "-"},  {"\u2212", "-"},  {"\u2265", ">="},  {"\u2264", "<="},
        {"\u2260", "!="}, {"\u00d7", "*"},  {"\u2192", "->"}, {"\u2026", "..."}, {"\uff1a", ":"},
        {"\uff0c", ","},  {"\uff08", "("},  {"\uff09", ")"},  {"\uff1b", ";"},
    };
    for (size_t i = 0; i < COUNT_OF(lookalikes); i++) {
        if (starts_with(at, lookalikes[i][0])) {
            diagnostic_help(error, "write `%s` in place of `%s`, which only looks like it",
                            lookalikes[i][1], lookalikes[i][0]);
            return true;
        }
    }
    return false;
}

// Between two arguments, `1,5` is as likely to be two numbers. It counts only where the comma
// itself is the fault, the arguments are too many, or a unit follows.
static bool explain_comma(Diagnostic *error, const char *text, const char *comma) {
    if (*comma != ',' || comma == text || !isdigit((unsigned char)comma[-1]) ||
        !isdigit((unsigned char)comma[1]))
        return false;
    const char *whole = comma, *fraction = comma + 1;
    while (whole > text && isdigit((unsigned char)whole[-1]))
        whole--;
    int digits = (int)strspn(fraction, DIGITS), length = digits;
    while (isalpha((unsigned char)fraction[length]))
        length++;
    if (comma != text + error->span.start && length == digits &&
        !strstr(error->message, " argument"))
        return false;
    int before = (int)(comma - whole);
    const char *thousands = digits == 3 && *whole != '0'
                                ? arena_printf(error->arena, ", or `%.*s%.*s` for thousands",
                                               before, whole, length, fraction)
                                : "";
    diagnostic_help(error, "a number has no comma: write `%.*s.%.*s`%s", before, whole, length,
                    fraction, thousands);
    return true;
}

static void explain(Diagnostic *error) {
    const SourceFile *file = error->span.file;
    size_t start = error->span.start, end = error->span.end;
    end = end - start > LONGEST_SEARCH ? start + LONGEST_SEARCH : end;
    // The comma may be just before or just after the number that is blamed.
    for (size_t at = start ? start - 1 : 0; at <= end && at < file->length; at++)
        if ((at >= start && at < end && explain_lookalike(error, file->text + at)) ||
            explain_comma(error, file->text, file->text + at))
            return;
    if (end == start + 1 && start < file->length && (file->text[start] & 0x80))
        diagnostic_help(error, "this is not UTF-8: save the file as UTF-8");
}

void explain_typography(Diagnostics *diagnostics) {
    vec_each (error, &diagnostics->pending)
        if ((*error)->severity == SEVERITY_ERROR && (*error)->span.file)
            explain(*error);
}
