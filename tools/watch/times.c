#include "tools/watch/times.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "results/formats/output.h"

const char *local_time_text(Arena *arena, uint64_t time) {
    return time_text(arena, time, "%F %T", 0);
}

const char *exact_time_text(Arena *arena, uint64_t time) {
    const char *text = time_text(arena, time, "%FT%T%z", 0);
    int length = (int)strlen(text) - 2;
    return arena_printf(arena, "%.*s:%s", length, text, text + length);
}

const char *length_text(Arena *arena, uint64_t duration) {
    static const struct {
        uint64_t size;
        char letter;
    } units[] = {{DAY, 'd'}, {HOUR, 'h'}, {MINUTE, 'm'}, {SECOND, 's'}};
    duration = (duration + SECOND / 2) / SECOND * SECOND;
    size_t i = 0;
    while (i + 1 < COUNT_OF(units) && duration < units[i].size)
        i++;
    uint64_t rest = i + 1 < COUNT_OF(units) ? duration % units[i].size / units[i + 1].size : 0;
    const char *first =
        arena_printf(arena, "%" PRIu64 "%c", duration / units[i].size, units[i].letter);
    return rest ? arena_printf(arena, "%s %" PRIu64 "%c", first, rest, units[i + 1].letter) : first;
}

static struct tm local_parts(uint64_t time) {
    struct tm parts = {0};
    localtime_r(&(time_t){(time_t)(time / SECOND)}, &parts);
    return parts;
}

uint64_t days_after(uint64_t time, int days) {
    struct tm parts = local_parts(time);
    parts.tm_mday += days;
    parts.tm_isdst = -1;
    time_t second = mktime(&parts);
    return second > 0 ? (uint64_t)second * SECOND : 0;
}

// "10m ago", or "1h30m ago".
static bool parse_age(const char *text, uint64_t now, uint64_t *time) {
    Arena arena = {0};
    long double age = 0;
    const UnitSuffix *suffix = NULL;
    while (isdigit((unsigned char)*text)) {
        char *at = NULL;
        long double amount = strtold(text, &at);
        size_t length = strspn(at, "abcdefghijklmnopqrstuvwxyz");
        suffix = unit_suffix_find(arena_strndup(&arena, at, length));
        if (!suffix || !unit_equal(suffix->unit, UNIT_DURATION))
            break;
        age += amount * suffix->scale;
        text = at + length + strspn(at + length, " ");
    }
    arena_free(&arena);
    *time = age < now ? (now - (uint64_t)age) / SECOND * SECOND : 0;
    return suffix && equal(text, "ago") && *time;
}

// Returns what follows it, or null.
static const char *parse_clock(const char *text, struct tm *parts, uint64_t *fraction) {
    parts->tm_sec = 0;
    const char *at = strptime(text, "%H:%M", parts);
    at = at && *at == ':' ? strptime(at + 1, "%S", parts) : at;
    if (at && *at == '.' && isdigit((unsigned char)at[1]))
        for (uint64_t place = SECOND / 10; isdigit((unsigned char)*++at); place /= 10)
            *fraction += place * (uint64_t)(*at - '0');
    return at;
}

// Returns how many moments have that local time: none or two where the clocks change.
static size_t find_moments(struct tm parts, time_t moments[2]) {
    time_t as_utc = timegm(&parts);
    size_t count = 0;
    for (int days = -1; days <= 1; days += 2) {
        struct tm near = {0}, found = {0};
        localtime_r(&(time_t){as_utc + days * (time_t)(DAY / SECOND)}, &near);
        time_t moment = as_utc - near.tm_gmtoff;
        localtime_r(&moment, &found);
        if (found.tm_gmtoff == near.tm_gmtoff && !(count && moments[0] == moment))
            moments[count++] = moment;
    }
    return count;
}

static bool is_real_date(struct tm parts) {
    int day = parts.tm_mday;
    parts.tm_hour = parts.tm_min = parts.tm_sec = 0;
    time_t second = timegm(&parts);
    return second >= (time_t)(DAY / SECOND) && second < UINT32_MAX && parts.tm_mday == day;
}

typedef struct {
    struct tm parts;
    uint64_t fraction;
    bool has_zone;
} WrittenTime;

static bool parse_written(const char *text, uint64_t now, WrittenTime *written) {
    const struct tm today = local_parts(now);
    struct tm *parts = &written->parts, dated = today;
    const char *at = strptime(text, "%Y-%m-%d", &dated);
    bool is_yesterday = strncasecmp(text, "yesterday ", strlen("yesterday ")) == 0;
    bool is_today = strncasecmp(text, "today ", strlen("today ")) == 0;
    bool has_day = at || is_yesterday || is_today;
    *parts = at ? dated : today;
    if (at && (!is_real_date(dated) || !*at || !strchr("Tt ", *at)))
        return false;
    at = at ? at + 1 : has_day ? strchr(text, ' ') : text;
    at = parse_clock(at, parts, &written->fraction);
    written->has_zone = at && *at && has_day;
    if (written->has_zone)
        at = equal(at, "z") ? strptime("Z", "%z", parts) : strptime(at, "%z", parts);
    // A time alone is the last such time.
    bool is_ahead = timegm((struct tm[]){*parts}) > timegm((struct tm[]){today});
    parts->tm_mday -= is_yesterday || (!has_day && is_ahead);
    return at && !*at;
}

bool time_parse(const char *flag, const char *text, uint64_t now, AskedTime *asked,
                Diagnostics *diagnostics) {
    Arena *arena = diagnostics->arena;
    const char *mark = strchr(text, '#');
    char *end = "";
    *asked = (AskedTime){.pass = mark ? (unsigned)strtoul(mark + 1, &end, 10) : 0};
    const char *words = mark ? arena_strndup(arena, text, (size_t)(mark - text)) : text;
    bool has_good_pass = !*end && (!mark || asked->pass);
    if (has_good_pass && parse_age(words, now, &asked->time))
        return true;
    WrittenTime written = {0};
    if (!has_good_pass || !parse_written(words, now, &written)) {
        diagnostic_help(report_error(diagnostics, NO_SPAN, "%s takes a time, not `%s`", flag, text),
                        "write 03:12, \"yesterday 03:12\", \"2026-03-01 03:12\", \"10m ago\" or "
                        "2026-03-01T03:12:00Z");
        return false;
    }
    time_t moments[2] = {timegm((struct tm[]){written.parts}) - written.parts.tm_gmtoff};
    size_t count = written.has_zone ? 1 : find_moments(written.parts, moments);
    asked->time = (uint64_t)moments[0] * SECOND + written.fraction;
    if (!count)
        report_error(diagnostics, NO_SPAN, "there was no %s: the clocks went forward past it",
                     words);
    if (count == 2)
        diagnostic_help(report_error(diagnostics, NO_SPAN,
                                     "%s is ambiguous: it came twice, as the clocks went back",
                                     words),
                        "write %s or %s", exact_time_text(arena, asked->time),
                        exact_time_text(arena, (uint64_t)moments[1] * SECOND));
    return count == 1;
}
