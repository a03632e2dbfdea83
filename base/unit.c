#include "base/unit.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

bool unit_equal(Unit left, Unit right) {
    return left.nanoseconds == right.nanoseconds && left.bytes == right.bytes &&
           left.seconds == right.seconds && left.is_share == right.is_share;
}

bool unit_is_none(Unit unit) {
    return unit_equal(unit, UNIT_NONE);
}

// A share of something has that something's unit.
static Unit combine(Unit left, Unit right, int sign) {
    return (Unit){.nanoseconds = (int8_t)(left.nanoseconds + sign * right.nanoseconds),
                  .bytes = (int8_t)(left.bytes + sign * right.bytes),
                  .seconds = (int8_t)(left.seconds + sign * right.seconds)};
}

Unit unit_multiply(Unit left, Unit right) {
    return combine(left, right, 1);
}

Unit unit_divide(Unit left, Unit right) {
    return combine(left, right, -1);
}

const char *unit_symbol(Arena *arena, Unit unit) {
    if (unit.is_share)
        return "share";
    const struct {
        const char *name;
        int power;
    } factors[] = {{"bytes", unit.bytes}, {"ns", unit.nanoseconds}, {"s", unit.seconds}};
    Text text = {0};
    for (int sign = 1; sign >= -1; sign -= 2) {
        for (size_t i = 0; i < COUNT_OF(factors); i++) {
            int power = factors[i].power * sign;
            if (power <= 0)
                continue;
            if (sign < 0)
                text_add(&text, text.length ? "/" : "1/");
            else if (text.length)
                text_add(&text, "*");
            text_add(&text, factors[i].name);
            if (power > 1)
                text_printf(&text, "^%d", power);
        }
    }
    return text_finish(&text, arena);
}

bool unit_parse(const char *symbol, Unit *unit) {
    *unit = equal(symbol, "share") ? UNIT_SHARE : UNIT_NONE;
    int sign = 1;
    for (const char *at = symbol + starts_with(symbol, "1/"); *at && !unit->is_share;) {
        sign = *at == '/' ? -1 : sign;
        at += *at == '/' || *at == '*';
        int8_t *power = starts_with(at, "bytes") ? &unit->bytes
                        : starts_with(at, "ns")  ? &unit->nanoseconds
                                                 : &unit->seconds;
        const char *name = power == &unit->bytes ? "bytes" : power == &unit->seconds ? "s" : "ns";
        if (!starts_with(at, name))
            return false;
        at += strlen(name);
        char *end = (char *)at;
        long times = *at == '^' ? strtol(at + 1, &end, 10) : 1;
        if (times < 1 || times > INT8_MAX)
            return false;
        *power = (int8_t)(sign * times);
        at = end;
    }
    return true;
}

#define SECOND 1000000000ULL
#define DURATION(text, scale) {text, {.nanoseconds = 1}, scale}
#define SIZE(text, scale) {text, {.bytes = 1}, scale}

static const UnitSuffix suffixes[] = {
    DURATION("ns", 1),
    DURATION("us", 1000),
    DURATION("\u00b5s", 1000), // the micro sign
    DURATION("\u03bcs", 1000), // Greek mu
    DURATION("ms", 1000000),
    DURATION("s", SECOND),
    DURATION("m", 60 * SECOND),
    DURATION("h", 3600 * SECOND),
    DURATION("d", 86400 * SECOND),
    SIZE("B", 1),
    SIZE("KiB", 1ULL << 10),
    SIZE("MiB", 1ULL << 20),
    SIZE("GiB", 1ULL << 30),
    SIZE("TiB", 1ULL << 40),
    SIZE("kB", 1000),
    SIZE("MB", 1000000),
    SIZE("GB", 1000000000),
    SIZE("TB", 1000000000000),
};

const UnitSuffix *unit_suffix_find(const char *text) {
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (equal(suffixes[i].text, text))
            return &suffixes[i];
    return NULL;
}

const char *unit_suffix_suggest(const char *text) {
    static const char *const habits[][2] = {
        {"k", "KiB"},   {"ki", "KiB"},  {"kb", "KiB"},    {"m", "MiB"},     {"mi", "MiB"},
        {"g", "GiB"},   {"gi", "GiB"},  {"t", "TiB"},     {"sec", "s"},     {"secs", "s"},
        {"min", "m"},   {"mins", "m"},  {"hr", "h"},      {"msec", "ms"},   {"usec", "us"},
        {"nsec", "ns"}, {"bytes", "B"}, {"seconds", "s"}, {"minutes", "m"}, {"hours", "h"},
    };
    for (size_t i = 0; i < COUNT_OF(habits); i++)
        if (strcasecmp(habits[i][0], text) == 0)
            return habits[i][1];
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (strcasecmp(suffixes[i].text, text) == 0)
            return suffixes[i].text;
    return NULL;
}

const char *unit_usual_suffix(Unit unit) {
    return unit.is_share                          ? "%"
           : unit.bytes == 1 && !unit.nanoseconds ? "B"
           : unit.nanoseconds == 1 && !unit.bytes ? "ms"
                                                  : NULL;
}
