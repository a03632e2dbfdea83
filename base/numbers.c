#include "base/numbers.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

__extension__ typedef unsigned __int128 Magnitude;

void text_add_integer(Text *text, Wide integer) {
    char digits[48], *end = digits + sizeof digits, *start = end;
    Magnitude magnitude = integer < 0 ? -(Magnitude)integer : (Magnitude)integer;
    for (; magnitude > UINT64_MAX; magnitude /= 10)
        *--start = (char)('0' + magnitude % 10);
    uint64_t rest = (uint64_t)magnitude;
    do
        *--start = (char)('0' + rest % 10);
    while (rest /= 10);
    if (integer < 0)
        *--start = '-';
    text_append(text, start, (size_t)(end - start));
}

void text_add_real(Text *text, long double real) {
    double number = real == 0 ? 0 : (double)real;
    if (fabs(number) < 1e15 && number == floor(number)) {
        text_add_integer(text, (int64_t)number);
        return;
    }
    char digits[32];
    snprintf(digits, sizeof digits, "%.15g", number);
    if (strtod(digits, NULL) != number)
        snprintf(digits, sizeof digits, "%.17g", number);
    text_add(text, digits);
}

// Smallest first, and ended by one with no name.
typedef struct {
    const char *name;
    uint64_t size;
} UnitStep;

static const UnitStep durations[] = {
    {"ns", 1}, {"us", 1000}, {"ms", 1000000}, {"s", NANOSECONDS_PER_SECOND}, {0}};
static const UnitStep sizes[] = {{"B", 1},
                                 {"KiB", 1ULL << 10},
                                 {"MiB", 1ULL << 20},
                                 {"GiB", 1ULL << 30},
                                 {"TiB", 1ULL << 40},
                                 {"PiB", 1ULL << 50},
                                 {"EiB", 1ULL << 60},
                                 {0}};

// Null for a unit that has no larger names.
static const UnitStep *steps_of(Unit unit) {
    unit.seconds = 0;
    return unit_equal(unit, UNIT_DURATION) ? durations : unit_equal(unit, UNIT_SIZE) ? sizes : NULL;
}

// The usual sizes go round printf, which would take most of the time that an event's row does.
static void add_three_digits(Text *text, long double amount) {
    long double size = fabsl(amount);
    if (size == 0 || size > (long double)INT64_MAX / 2) {
        text_printf(text, "%.0Lf", size == 0 ? 0 : amount);
        return;
    }
    if (size < 1) {
        text_printf(text, "%.3g", (double)amount);
        return;
    }
    int64_t parts = size < 9.995L ? 100 : size < 99.95L ? 10 : 1;
    int64_t scaled = (int64_t)(size * parts + 0.5L), rest = scaled % parts;
    text_add_integer(text, amount < 0 ? -(scaled / parts) : scaled / parts);
    if (rest)
        text_add_char(text, '.');
    for (parts /= 10; rest; rest %= parts, parts /= 10)
        text_add_char(text, (char)('0' + rest / parts));
}

static void add_odd_unit(Text *text, Unit unit) {
    Arena arena = {0};
    const char *symbol = unit_symbol(&arena, unit);
    if (starts_with(symbol, "1/"))
        text_add(text, symbol + 1);
    else if (*symbol)
        text_printf(text, " %s", symbol);
    arena_free(&arena);
}

void text_add_rounded(Text *text, long double amount, Unit unit) {
    if (unit.is_share) {
        add_three_digits(text, amount * 100);
        text_add_char(text, '%');
        return;
    }
    // Nobody thinks in bytes a nanosecond.
    if (unit.nanoseconds == -1 && unit.seconds == 0) {
        amount *= NANOSECONDS_PER_SECOND;
        unit = (Unit){.bytes = unit.bytes, .seconds = -1};
    }
    const UnitStep *step = steps_of(unit);
    if (!step) {
        add_three_digits(text, amount);
        add_odd_unit(text, unit);
        return;
    }
    const char *gap = step == sizes ? " " : "";
    while (step[1].name && fabsl(amount) + (long double)step->size / 2 >= step[1].size)
        step++;
    add_three_digits(text, amount / step->size);
    text_add(text, gap);
    text_add(text, step->name);
    if (unit.seconds)
        add_odd_unit(text, (Unit){.seconds = unit.seconds});
}

void text_add_exact(Text *text, Wide amount, Unit unit) {
    const UnitStep *step = unit.seconds || !amount ? NULL : steps_of(unit);
    while (step && step[1].name && amount % step[1].size == 0)
        step++;
    text_add_integer(text, step ? amount / step->size : amount);
    if (step)
        text_add(text, step->name);
}

void text_add_binary_multiple(Text *text, Wide number, Wide step) {
    static const char suffixes[] = "KMGTPE";
    size_t power = 0;
    for (; number && step && number % 1024 == 0 && step % 1024 == 0 && suffixes[power]; power++) {
        number /= 1024;
        step /= 1024;
    }
    text_add_integer(text, number);
    if (power)
        text_add_char(text, suffixes[power - 1]);
}
