// The commands, and what several of them need.
#pragma once

#include "cli/options.h"

Command command_run, command_list, command_doctor, command_help, command_version;
Command command_report, command_diff, command_merge;
Command command_use;
Command command_sixty, command_stat;
Command command_why;
Command command_watch;
Command command_lab;
Command command_complete;

typedef struct {
    const char *name, *operands;
    const char *summary; // null keeps it out of the help
    Command *command;
} Subcommand;

// Ends with one that has no name.
extern const Subcommand subcommands[];

// Null for any other word.
Command *subcommand_find(const char *name);

// Whether report, why or diff is to read the folder of `useq watch`, which look_back() then does.
bool asks_for_recording(const Options *options);
Command look_back;
// `diff` has its two sides. Returns the exit status.
int compare_runs(DiffOptions diff, const Options *options, Diagnostics *diagnostics);
// For a command that only reads files. True after an error.
bool refuse_tracing_flags(const Options *options, Diagnostics *diagnostics);

// The program of -e, or else of the first operand, which is read only once. Null after an error.
const SourceFile *read_script(Options *options, Diagnostics *diagnostics);
// The same, and the other operands become its arguments.
const SourceFile *read_program(Options *options, Diagnostics *diagnostics);
// Fills in both copies of the target, and the process of -c or -p.
bool find_target(Options *options, Diagnostics *diagnostics);
// The flags that name the target, or "".
const char *target_flags(const Options *options, Arena *arena);
// For a command that takes no target. Null if there is none.
const char *first_target_flag(const Options *options, Arena *arena);
// Writes to the file, or with no `path` to standard output, and frees the text. Returns the exit
// status.
int print_text(Text *text, const char *path, Diagnostics *diagnostics);
