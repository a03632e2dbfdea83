#include "grammar/typography.h"

#include <ctype.h>
#include <string.h>

#include "base/terminal.h"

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

const char *lookalike_meaning(const char *text) {
    static const char *const lookalikes[][2] = {
        {"\u201c", "\""}, {"\u201d", "\""}, {"\u201e", "\""}, {"\u2018", "\""},  {"\u2019", "\""},
        {"\u00ab", "\""}, {"\u00bb", "\""}, {"\u2033", "\""}, {"\u2010", "-"},   {"\u2011", "-"},
        {"\u2013", "-"},  {"\u2014", "-"},  {"\u2212", "-"},  {"\u2265", ">="},  {"\u2264", "<="},
        {"\u2260", "!="}, {"\u00d7", "*"},  {"\u2192", "->"}, {"\u2026", "..."}, {"\uff1a", ":"},
        {"\uff0c", ","},  {"\uff08", "("},  {"\uff09", ")"},  {"\uff1b", ";"},
    };
    for (size_t i = 0; i < COUNT_OF(lookalikes); i++)
        if (starts_with(text, lookalikes[i][0]))
            return lookalikes[i][1];
    return NULL;
}

static bool explain_lookalike(Diagnostic *error, const char *at) {
    const char *meaning = lookalike_meaning(at);
    if (meaning)
        diagnostic_help(error, "write `%s` in place of `%.*s`, which only looks like it", meaning,
                        (int)utf8_decode(at, strnlen(at, 4), &(uint32_t){0}), at);
    return meaning != NULL;
}

// `a &gt; b` reads as `a & gt;`, so the fault shows only further along the line.
static void explain_entity(Diagnostic *error, const char *text, size_t end) {
    static const char *const entities[][2] = {
        {"&gt;", ">"}, {"&lt;", "<"}, {"&amp;", "&"}, {"&quot;", "\""}, {"&nbsp;", " "}};
    for (size_t at = end; at > 0 && text[at - 1] != '\n' && end - at < LONGEST_SEARCH; at--) {
        for (size_t i = 0; i < COUNT_OF(entities); i++) {
            if (starts_with(text + at - 1, entities[i][0])) {
                diagnostic_help(error, "write `%s` in place of `%s`, which is HTML", entities[i][1],
                                entities[i][0]);
                return;
            }
        }
    }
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
    while (isalpha((unsigned char)fraction[length]) || fraction[length] == '%')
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
    if (end <= start || end > file->length)
        return;
    const char *first = file->text + start;
    if (end == start + 1 && (*first & 0x80))
        diagnostic_help(error, "this is not UTF-8: save the file as UTF-8");
    else if (*first == '.' && isdigit((unsigned char)first[1]))
        diagnostic_help(error, "write a 0 before the point");
    else
        explain_entity(error, file->text, end);
}

void explain_typography(Diagnostics *diagnostics) {
    vec_each (error, &diagnostics->pending)
        if ((*error)->severity == SEVERITY_ERROR && (*error)->span.file)
            explain(*error);
}

bool explain_typed_number(Diagnostic *error, const char *text, Unit wanted) {
    int digits = (int)strspn(text, DIGITS ".");
    const char *rest = text + digits, *word = rest, *usual = unit_usual_suffix(wanted);
    if (!digits)
        return false;
    while (*word == ' ' || odd_space_length(word))
        word += *word == ' ' ? 1 : odd_space_length(word);
    const char *meant = unit_suffix_suggest(word);
    if (*rest == ',')
        diagnostic_help(error, "write a fraction with a point, and thousands with no comma");
    else if (!*rest && usual)
        diagnostic_help(error, "%s what? write its unit, as in %s%s", text, text, usual);
    else if (word != rest && *word)
        diagnostic_help(error, "write no space between a number and its unit");
    else if (meant && !unit_suffix_find(word) && unit_equal(unit_suffix_find(meant)->unit, wanted))
        diagnostic_help(error, "did you mean `%.*s%s`?", digits, text, meant);
    else
        return false;
    return true;
}
