#include "host/proc/scan.h"

#include <ctype.h>
#include <string.h>

#define BLANKS " \t"
#define WORD_ENDS " \t\n"

// Twenty digits hold any counter, and more could add up to infinity.
enum { MAX_DIGITS = 20 };

static const char *take_word(const char **at, size_t *length) {
    const char *word = *at ? *at + strspn(*at, BLANKS) : "";
    *length = strcspn(word, WORD_ENDS);
    *at = word + *length;
    return word;
}

// strtod would take "nan", "inf" and "0x1p9", and several times as long.
double scan_number(const char **at) {
    size_t length = 0, digits = 0;
    const char *word = take_word(at, &length);
    bool is_negative = *word == '-', has_point = false;
    long double number = 0, scale = 1;
    for (size_t i = is_negative; i < length; i++) {
        if (word[i] == '.' && !has_point) {
            has_point = true;
            continue;
        }
        if (!isdigit((unsigned char)word[i]) || ++digits > MAX_DIGITS)
            return NAN;
        number = number * 10 + (word[i] - '0');
        scale *= has_point ? 10 : 1;
    }
    return digits ? (double)((is_negative ? -number : number) / scale) : NAN;
}

double scan_count(const char **at) {
    double count = scan_number(at);
    return count < 0 ? NAN : count;
}

double scan_hex(const char **at) {
    size_t length = 0;
    const char *word = take_word(at, &length);
    size_t first = word[0] == '0' && word[1] == 'x' ? 2 : 0;
    double number = length > first && length <= MAX_DIGITS ? 0 : NAN;
    for (size_t i = first; i < length; i++) {
        int digit = tolower((unsigned char)word[i]);
        if (!isxdigit(digit))
            return NAN;
        number = number * 16 + (isdigit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    return number;
}

const char *scan_word(Arena *arena, const char **at) {
    size_t length = 0;
    const char *word = take_word(at, &length);
    return arena_strndup(arena, word, length);
}

const char *next_line(const char *line) {
    const char *end = line ? strchr(line, '\n') : NULL;
    return end && end[1] ? end + 1 : NULL;
}

const char *after_label(const char *text, const char *label) {
    size_t length = strlen(label);
    for (const char *line = text; line; line = next_line(line))
        if (*line == *label && strncmp(line, label, length) == 0 && line[length] &&
            strchr(":" BLANKS, line[length]))
            return line + length + 1;
    return NULL;
}

double labelled_number(const char *text, const char *label) {
    return nth_number(after_label(text, label), 0);
}

double nth_number(const char *text, size_t n) {
    for (size_t length = 0; n > 0; n--)
        take_word(&text, &length);
    return scan_number(&text);
}

bool is_listed(const char *list, const char *word) {
    if (!list)
        return false;
    for (size_t length = 0;; list += length + 1) {
        length = strcspn(list, ",:\n");
        if (length == strlen(word) && starts_with(list, word))
            return true;
        if (list[length] != ',')
            return false;
    }
}

double counter_increase(double before, double after) {
    if (before < 0 || after < 0)
        return NAN;
    return after < before ? after : after - before;
}

// A wrap comes from the top of the range, and a reset from anywhere.
double counter_increase_32(double before, double after) {
    const double range = 0x1p32;
    double wrapped = after + range - before;
    return after < before && before < range && wrapped < range / 4
               ? wrapped
               : counter_increase(before, after);
}

double estimate_increase(double before, double after) {
    return after < before ? 0 : after - before;
}
