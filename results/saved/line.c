#include "results/saved/line.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/numbers.h"

// Longer than any run, and short enough for every sum of times to stay in range.
#define MAX_SECONDS 1e9

void line_refuse(SavedLine *line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!line->problem)
        line->problem = arena_vprintf(line->arena, format, arguments);
    va_end(arguments);
}

const Json *json_find(const Json *object, const char *name) {
    if (!object || object->kind != JSON_OBJECT)
        return NULL;
    json_each (member, object)
        if (member->name[0] == name[0] && equal(member->name, name))
            return member;
    return NULL;
}

const Json *json_get(const Json *object, const char *name) {
    const Json *member = json_find(object, name);
    return member && member->kind != JSON_NULL ? member : NULL;
}

static void refuse_node(SavedLine *line, const Json *node, const char *expected) {
    if (node->name)
        line_refuse(line, "\"%.60s\" should be %s", node->name, expected);
    else
        line_refuse(line, "an item of an array should be %s", expected);
}

const Json *as_kind(SavedLine *line, const Json *node, JsonKind kind) {
    static const struct {
        const char *name;
        Json empty;
    } kinds[] = {[JSON_NULL] = {"null", {.kind = JSON_NULL}},
                 [JSON_BOOL] = {"true or false", {.kind = JSON_BOOL}},
                 [JSON_NUMBER] = {"a number", {JSON_NUMBER, 1, .text = "0"}},
                 [JSON_STRING] = {"a string", {JSON_STRING, .text = ""}},
                 [JSON_ARRAY] = {"an array", {.kind = JSON_ARRAY}},
                 [JSON_OBJECT] = {"an object", {.kind = JSON_OBJECT}}};
    if (node && node->kind != kind)
        refuse_node(line, node, kinds[kind].name);
    return node && node->kind == kind ? node : &kinds[kind].empty;
}

const Json *get_object(SavedLine *line, const Json *object, const char *name) {
    return as_kind(line, json_get(object, name), JSON_OBJECT);
}

const Json *get_array(SavedLine *line, const Json *object, const char *name) {
    return as_kind(line, json_get(object, name), JSON_ARRAY);
}

const Json *need_any(SavedLine *line, const Json *object, const char *name) {
    const Json *member = json_find(object, name);
    if (!member)
        line_refuse(line, "\"%.60s\" is missing", name);
    return member;
}

const Json *need(SavedLine *line, const Json *object, const char *name, JsonKind kind) {
    return as_kind(line, need_any(line, object, name), kind);
}

const Json *limited(SavedLine *line, const Json *node) {
    if (node->count <= MAX_NAMES)
        return node;
    refuse_node(line, node, arena_printf(line->arena, "no longer than %d", MAX_NAMES));
    return as_kind(line, NULL, node->kind);
}

Value as_number(SavedLine *line, const Json *node) {
    const char *text = as_kind(line, node, JSON_NUMBER)->text, *at = text + (*text == '-');
    Wide integer = 0;
    for (; isdigit((unsigned char)*at); at++)
        if (__builtin_mul_overflow(integer, 10, &integer) ||
            __builtin_add_overflow(integer, *at - '0', &integer))
            break;
    if (!*at)
        return integer_value(*text == '-' ? -integer : integer);
    double real = strtod(text, NULL);
    if (!isfinite(real)) {
        refuse_node(line, node, "a smaller number");
        return integer_value(0);
    }
    return real == floor(real) && fabs(real) < 0x1p127 ? integer_value((Wide)real)
                                                       : real_value(real);
}

Wide as_integer(SavedLine *line, const Json *node, Wide least, Wide most) {
    Value number = as_number(line, node);
    Wide integer = number.kind == VALUE_INTEGER ? number.integer : 0;
    Wide nearest = integer < least ? least : integer > most ? most : integer;
    if (number.kind != VALUE_INTEGER || (double)nearest != (double)integer) {
        Text expected = {0};
        text_add(&expected, "a whole number from ");
        text_add_integer(&expected, least);
        text_add(&expected, " to ");
        text_add_integer(&expected, most);
        refuse_node(line, node ? node : &(Json){.name = "a number"}, expected.bytes);
        text_free(&expected);
    }
    return nearest;
}

Wide get_integer(SavedLine *line, const Json *object, const char *name, Wide least, Wide most) {
    return as_integer(line, json_get(object, name), least, most);
}

Value get_number(SavedLine *line, const Json *object, const char *name) {
    const Json *member = json_get(object, name);
    return member ? as_number(line, member) : NULL_VALUE;
}

uint64_t get_count(SavedLine *line, const Json *object, const char *name) {
    return (uint64_t)as_integer(line, json_get(object, name), 0, UINT64_MAX);
}

double get_real(SavedLine *line, const Json *object, const char *name) {
    Value number = get_number(line, object, name);
    return value_figure(&number);
}

bool get_flag(SavedLine *line, const Json *object, const char *name) {
    return as_kind(line, json_get(object, name), JSON_BOOL)->count;
}

const char *find_string(SavedLine *line, const Json *object, const char *name) {
    return json_get(object, name) ? get_string(line, object, name) : NULL;
}

const char *get_string(SavedLine *line, const Json *object, const char *name) {
    return as_kind(line, json_get(object, name), JSON_STRING)->text;
}

Strings get_strings(SavedLine *line, const Json *object, const char *name) {
    Strings strings = {0};
    json_each (item, get_array(line, object, name))
        vec_push(line->arena, &strings, as_kind(line, item, JSON_STRING)->text);
    return strings;
}

int get_choice(SavedLine *line, const Json *object, const char *name, const char *const *choices) {
    const char *word = get_string(line, object, name);
    for (int i = 0; choices[i]; i++)
        if (equal(choices[i], word))
            return i;
    return NONE;
}

Unit get_unit(SavedLine *line, const Json *object, const char *name) {
    Unit unit = UNIT_NONE;
    return unit_parse(get_string(line, object, name), &unit) ? unit : UNIT_NONE;
}

const Unit *get_units(SavedLine *line, const Json *object, const Strings *names) {
    Unit *units = arena_array(line->arena, Unit, names->count);
    for (size_t i = 0; !line->problem && i < names->count; i++)
        units[i] = get_unit(line, get_object(line, object, "units"), names->items[i]);
    return units;
}

uint64_t get_duration(SavedLine *line, const Json *object) {
    const Json *member = need(line, object, "seconds", JSON_NUMBER);
    long double seconds = strtold(member->text, NULL);
    if (seconds >= 0 && seconds <= MAX_SECONDS)
        return (uint64_t)llroundl(seconds * NANOSECONDS_PER_SECOND);
    refuse_node(line, member, "from 0 to a thousand million");
    return 0;
}

uint64_t get_time(SavedLine *line, const Json *object, const char *name) {
    const Json *member = json_get(object, name);
    if (!member)
        return 0;
    struct tm parts = {0};
    const char *at = strptime(as_kind(line, member, JSON_STRING)->text, "%Y-%m-%d", &parts);
    at = at && (*at == 'T' || *at == ' ') ? strptime(at + 1, "%T", &parts) : NULL;
    uint64_t fraction = 0, place = NANOSECONDS_PER_SECOND;
    if (at && *at == '.')
        at++;
    for (; at && isdigit((unsigned char)*at); at++) {
        place /= 10;
        fraction += place * (uint64_t)(*at - '0');
    }
    at = at ? strptime(at, "%z", &parts) : NULL;
    long offset = parts.tm_gmtoff;
    time_t second = timegm(&parts) - offset;
    if (at && !*at && second >= 0 && second < INT64_MAX / (time_t)NANOSECONDS_PER_SECOND)
        return (uint64_t)second * NANOSECONDS_PER_SECOND + fraction;
    refuse_node(line, member, "a time such as 2026-01-01T10:00:00Z");
    return 0;
}
