// The message Profile of pprof's profile.proto, and the tables that its samples refer to.
#pragma once

#include "base/table.h"
#include "results/formats/pprof/protobuf.h"
#include "results/model/value.h"

// The numbers of the fields.
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_TYPE = 14,
};
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES = 2, SAMPLE_LABEL = 3 };

typedef struct {
    Arena *arena;
    Text message; // its fields may come in any order
    Table strings, functions, locations;
} Profile;

// The message lasts as long as the arena. The profile must not move.
void profile_open(Profile *profile, Arena *arena);
// Its index in the table of strings.
uint64_t profile_string(Profile *profile, const char *string);
// Returns the index of its name.
uint64_t profile_add_sample_type(Profile *profile, const char *name, Unit unit);
// Appends the fields of a Sample that a row's key gives: its stacks, and the rest as labels. A map
// has no names and no units.
void profile_add_key(Profile *profile, Arena *scratch, Text *sample, const Value *key,
                     const Strings *names, const Unit *units);
