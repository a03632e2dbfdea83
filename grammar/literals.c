// The values of number and string literals.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "grammar/tokens.h"

// Past 64 bits it is enough to know that a number is too large, not by how much. It must
// stay too large when 18 decimals are taken off.
static Wide times_plus(Wide value, uint64_t factor, unsigned addend) {
    const Wide huge = (Wide)1 << 126;
    return value > huge / factor ? huge : value * factor + addend;
}

static unsigned digit_value(char character) {
    if (isdigit((unsigned char)character))
        return (unsigned)(character - '0');
    return isxdigit((unsigned char)character) ? (unsigned)(tolower(character) - 'a' + 10) : 16;
}

// Returns how many digits there were.
static unsigned read_digits(const char **at, unsigned base, Wide *value) {
    unsigned count = 0;
    for (; digit_value(**at) < base || (**at == '_' && count); ++*at) {
        if (**at != '_') {
            *value = times_plus(*value, base, digit_value(**at));
            count++;
        }
    }
    return count;
}

static unsigned read_base(const char **at) {
    const char *text = *at;
    if (text[0] != '0')
        return 10;
    unsigned base = tolower(text[1]) == 'x' ? 16 : text[1] == 'b' ? 2 : 0;
    if (base && digit_value(text[2]) < base) {
        *at += 2;
        return base;
    }
    // As in C, unless a point or a unit shows that it is decimal.
    const char *after = text + strspn(text, "0123456789_");
    return after[strspn(after, "uUlL")] ? 10 : 8;
}

static const char *apply_suffix(Arena *arena, const char *suffix, Node *node) {
    if (!suffix[strspn(suffix, "uUlL")])
        return NULL;
    const UnitSuffix *unit = unit_suffix_find(suffix);
    if (unit) {
        node->unit = unit->unit;
        node->integer = times_plus(node->integer, unit->scale, 0);
        return NULL;
    }
    if (isdigit((unsigned char)*suffix))
        return "a number that starts with 0 is octal, and has no digit above 7";
    const char *meant = unit_suffix_suggest(suffix);
    if (meant)
        return arena_printf(arena, "unknown unit `%s`: did you mean `%s`?", suffix, meant);
    return arena_printf(
        arena, "unknown unit `%s`: there are ns us ms s m h d, and B KiB MiB GiB kB MB GB", suffix);
}

Node *parse_number(Arena *arena, const char *text, Span span, const char **problem) {
    Node *node = node_new(arena, NODE_INTEGER, span);
    node->text = text;
    const char *at = text + (*text == '-');
    unsigned base = read_base(&at), decimals = 0;
    *problem = "this is not a number";
    if (!read_digits(&at, base, &node->integer))
        return NULL;
    if (base == 10 && *at == '.' && isdigit((unsigned char)at[1])) {
        at++;
        decimals = read_digits(&at, base, &node->integer);
    }
    bool is_whole = !decimals;
    if (base == 10 && tolower(*at) == 'e' && isdigit((unsigned char)at[1])) {
        Wide exponent = 0;
        at++;
        read_digits(&at, base, &exponent);
        for (int i = 0; i < exponent && i < 64; i++)
            node->integer = times_plus(node->integer, 10, 0);
        is_whole = true;
    }
    if (equal(at, "%")) {
        node->unit = UNIT_SHARE;
        decimals += 2;
        is_whole = false;
    } else {
        *problem = apply_suffix(arena, at, node);
        if (*problem)
            return NULL;
    }
    *problem = "this number has too many digits";
    if (decimals > 18)
        return NULL;
    uint64_t divisor = 1;
    while (decimals--)
        divisor *= 10;
    bool has_rest = node->integer % divisor != 0;
    is_whole &= !has_rest;
    if (!unit_is_none(node->unit) && !node->unit.is_share) {
        // Few decimals of a power of two are whole, yet useq itself prints sizes as 1.2 MiB.
        bool is_rounded = ends_with(at, "iB") && node->integer / divisor >= 1024;
        *problem = node->unit.bytes ? "this is not a whole number of bytes"
                                    : "this is not a whole number of nanoseconds";
        if (has_rest && !is_rounded)
            return NULL;
        node->integer = (node->integer + divisor / 2) / divisor;
        divisor = 1;
        is_whole = true;
    }
    node->integer = *text == '-' ? -node->integer : node->integer;
    node->fraction = (double)node->integer / (double)divisor;
    node->integer /= divisor;
    node->kind = is_whole ? NODE_INTEGER : NODE_FRACTION;
    *problem = "this number does not fit in 64 bits";
    return node->integer > UINT64_MAX || node->integer < INT64_MIN ? NULL : node;
}

// `*at` is past the backslash. Returns the byte, or -1.
static int read_escape(const char **at) {
    static const char letters[] = "ntrabfve\"'\\", bytes[] = "\n\t\r\a\b\f\v\033\"'\\";
    const char *letter = strchr(letters, **at);
    if (letter && *letter) {
        ++*at;
        return bytes[letter - letters];
    }
    bool is_hex = **at == 'x';
    unsigned base = is_hex ? 16 : 8, value = 0, count = 0;
    for (*at += is_hex; count < (is_hex ? 2U : 3U) && digit_value(**at) < base; ++*at, count++)
        value = value * base + digit_value(**at);
    return count && value <= UINT8_MAX ? (int)value : -1;
}

const char *unquote(Parser *parser, const char *quoted, Span span) {
    Text text = {0};
    for (const char *at = quoted + 1; *at != '"';) {
        int byte = (unsigned char)*at++;
        byte = byte == '\\' ? read_escape(&at) : byte;
        if (byte < 0)
            diagnostic_help(
                report_error(parser->diagnostics, span, "unknown escape in this string"),
                "write `\\\\` for a backslash");
        text_add_char(&text, (char)byte);
    }
    return text_finish(&text, parser->arena);
}
