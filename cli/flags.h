// useq's own flags: one record each, with what it does to the options.
#pragma once

#include "cli/options.h"

// A flag, as one command line gives it.
typedef struct {
    Options *options;
    Diagnostics *diagnostics;
    const char *flag;  // as it was written
    const char *value; // null without one
    Strings choices;   // what the value has been compared with
} FlagUse;

typedef struct {
    char letter;
    const char *name, *value_name;
    const char *help;
    const char *heading;  // of the group that it starts
    const char *only_for; // the subcommands that take it, with spaces between
    // A flag sets the bool at an offset, stores its value or adds it to a list at one, chooses a
    // command, or does more.
    size_t switch_at, string_at, list_at;
    Command *command;
    void (*apply)(FlagUse *use);
} Flag;

// Ends with one that has no help.
extern const Flag flags[];

// By `name`, or where that is null, by `letter`.
const Flag *flag_find(char letter, const char *name);
void flag_apply(const Flag *flag, FlagUse *use);
// As -d does. False after an error, which calls the option `name`.
bool flags_read_duration(const char *name, const char *value, uint64_t *duration,
                         Diagnostics *diagnostics);
// Offers the long names. One that the word is the start of comes before any other.
void flags_suggest(Suggestion *suggestion);

// One way to write a flag.
typedef struct {
    const char *word;
    const char *value_name; // null where it takes no value
    const char *help;
    Strings choices; // of its value, where there is a fixed set
} FlagSummary;

typedef VEC(FlagSummary) FlagSummaries;

FlagSummaries flags_summarize(Arena *arena);
