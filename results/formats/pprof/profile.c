#include "results/formats/pprof/profile.h"

#include <string.h>

#include "results/model/plain.h"

enum { TYPE_NAME = 1, TYPE_UNIT = 2 };
enum { LABEL_KEY = 1, LABEL_TEXT = 2, LABEL_NUMBER = 3, LABEL_UNIT = 4 };
enum { ENTRY_ID = 1 }; // of a mapping, a location or a function
enum { MAPPING_HAS_FUNCTIONS = 7, MAPPING_HAS_INLINED_FRAMES = 10 };
enum { LOCATION_MAPPING = 2, LOCATION_LINE = 4, LINE_FUNCTION = 1, LINE_NUMBER = 2 };
enum { FUNCTION_NAME = 2, FUNCTION_FILE = 4 };
enum { ONLY_MAPPING = 1 };

static void free_message(void *profile) {
    text_free(&((Profile *)profile)->message);
}

void profile_open(Profile *profile, Arena *arena) {
    *profile = (Profile){.arena = arena};
    arena_on_free(arena, free_message, profile);
    profile_string(profile, "");
    // It says that all is named already, so that pprof does not look for the programs.
    Text mapping = {0};
    protobuf_add_number(&mapping, ENTRY_ID, ONLY_MAPPING);
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINED_FRAMES; field++)
        protobuf_add_number(&mapping, field, true);
    protobuf_take(&profile->message, PROFILE_MAPPING, &mapping);
}

// Numbers each key from 1, in the order in which they come.
static uint64_t number_of(Profile *profile, Table *table, const char *key, size_t size,
                          bool *is_new) {
    const uint64_t *number = table_find(table, key, size);
    *is_new = !number;
    if (!number) {
        number = arena_make(profile->arena, uint64_t, table->count + 1);
        table_put(profile->arena, table, key, size, number);
    }
    return *number;
}

uint64_t profile_string(Profile *profile, const char *string) {
    bool is_new = false;
    uint64_t number = number_of(profile, &profile->strings, string, strlen(string) + 1, &is_new);
    if (is_new) {
        Arena scratch = {0};
        const char *printable = plain_words(&scratch, string);
        protobuf_add_bytes(&profile->message, PROFILE_STRING, printable, strlen(printable));
        arena_free(&scratch);
    }
    return number - 1;
}

// The id of the function or location that has these fields, which are freed.
static uint64_t id_of(Profile *profile, Table *table, unsigned field, Text *fields) {
    bool is_new = false;
    uint64_t id = number_of(profile, table, fields->bytes, fields->length, &is_new);
    if (is_new) {
        protobuf_add_number(fields, ENTRY_ID, id);
        protobuf_take(&profile->message, field, fields);
    }
    text_free(fields);
    return id;
}

static uint64_t unit_string(Profile *profile, Unit unit) {
    return profile_string(profile, unit_is_none(unit) ? "count"
                                   : unit_equal(unit, UNIT_DURATION)
                                       ? "nanoseconds"
                                       : unit_symbol(profile->arena, unit));
}

uint64_t profile_add_sample_type(Profile *profile, const char *name, Unit unit) {
    Text type = {0};
    protobuf_add_number(&type, TYPE_NAME, profile_string(profile, name));
    protobuf_add_number(&type, TYPE_UNIT, unit_string(profile, unit));
    protobuf_take(&profile->message, PROFILE_SAMPLE_TYPE, &type);
    return profile_string(profile, name);
}

// With no system name beside it, pprof leaves a function's name as it is.
static void add_line(Profile *profile, Text *location, const Frame *frame) {
    Text name = {0}, function = {0}, line = {0};
    text_add_frame_name(&name, frame);
    protobuf_add_number(&function, FUNCTION_NAME, profile_string(profile, text_string(&name)));
    text_free(&name);
    if (frame_has_line(frame)) {
        protobuf_add_number(&function, FUNCTION_FILE, profile_string(profile, frame->source));
        protobuf_add_number(&line, LINE_NUMBER, frame->line);
    }
    protobuf_add_number(&line, LINE_FUNCTION,
                        id_of(profile, &profile->functions, PROFILE_FUNCTION, &function));
    protobuf_take(location, LOCATION_LINE, &line);
}

// Inlined frames share one location with the frame that they are in.
static void add_locations(Profile *profile, Text *ids, const Frame *frames, size_t count) {
    Text location = {0};
    for (size_t i = 0; i < count; i++) {
        add_line(profile, &location, &frames[i]);
        if (frames[i].is_inlined && i + 1 < count)
            continue;
        protobuf_add_number(&location, LOCATION_MAPPING, ONLY_MAPPING);
        protobuf_add_varint(ids, id_of(profile, &profile->locations, PROFILE_LOCATION, &location));
    }
}

// From the innermost frame out, and so in the reverse of a flame graph's order.
static void add_stacks(Profile *profile, Text *ids, const Value *value, bool of_kernel) {
    for (size_t i = value_is_list(value) ? value->list.count : 0; i-- > 0;)
        add_stacks(profile, ids, &value->list.items[i], of_kernel);
    if (value->kind != VALUE_STACK || stack_is_of_kernel(&value->stack) != of_kernel)
        return;
    add_locations(profile, ids, value->stack.frames, value->stack.count);
    if (value->stack.is_truncated)
        add_locations(profile, ids, &(Frame){.function = TRUNCATED_FRAME}, 1);
}

// A number with no unit, such as a pid, only tells rows apart, and so is text.
static void add_label(Profile *profile, Arena *scratch, Text *sample, const char *name,
                      const Value *value, Unit unit) {
    for (size_t i = 0; value_is_list(value) && value->kind != VALUE_ARRAY && i < value->list.count;
         i++)
        add_label(profile, scratch, sample,
                  value->list.names ? arena_printf(scratch, "%s.%s", name, value->list.names[i])
                                    : arena_printf(scratch, "%s.%zu", name, i),
                  &value->list.items[i], UNIT_NONE);
    if (value->kind == VALUE_NULL || value->kind == VALUE_STACK || value->kind == VALUE_TUPLE ||
        value->kind == VALUE_RECORD)
        return;
    Text label = {0};
    protobuf_add_number(&label, LABEL_KEY, profile_string(profile, name));
    if (value->kind == VALUE_INTEGER && !unit_is_none(unit)) {
        protobuf_add_number(&label, LABEL_NUMBER, (uint64_t)value->integer);
        protobuf_add_number(&label, LABEL_UNIT, unit_string(profile, unit));
    } else {
        protobuf_add_number(&label, LABEL_TEXT,
                            profile_string(profile, plain_text(scratch, value)));
    }
    protobuf_take(sample, SAMPLE_LABEL, &label);
}

void profile_add_key(Profile *profile, Arena *scratch, Text *sample, const Value *key,
                     const Strings *names, const Unit *units) {
    Text ids = {0};
    add_stacks(profile, &ids, key, true);
    add_stacks(profile, &ids, key, false);
    if (!ids.length)
        add_locations(profile, &ids, &(Frame){.function = EMPTY_STACK}, 1);
    protobuf_take(sample, SAMPLE_LOCATIONS, &ids);
    for (size_t i = 0; i < key->list.count; i++)
        add_label(profile, scratch, sample,
                  i < names->count ? names->items[i] : arena_printf(scratch, "key%zu", i + 1),
                  &key->list.items[i], i < names->count && units ? units[i] : UNIT_NONE);
}
