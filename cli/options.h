// The command line, parsed.
#pragma once

#include "compiler/compiler.h"
#include "runtime/run.h"
#include "tools/diff/diff.h"
#include "tools/watch/recorder/recorder.h"

typedef struct Options Options;

// Returns the exit status. Whatever it leaves in `diagnostics` is printed afterwards.
typedef int Command(Options *options, Diagnostics *diagnostics);

struct Options {
    Command *command;
    const char *program;      // -e
    const SourceFile *script; // once read_script() has it
    Strings operands;         // what is not a flag: the file, then the program's arguments
    const char *target_command;
    Indexes target_pids;
    GroupNames target_groups; // as they were written
    TargetProcess process;    // of -c or -p, once find_target() has it; main() closes it
    unsigned repeat;          // of `useq stat`; 0 unless given
    DiffOptions diff;
    bool is_by_host; // of `useq merge`
    RecorderOptions watch;
    const char *at, *against; // times in a recording, as they were written
    uint64_t span_length;     // --for
    CompileOptions compile;
    RunOptions run;
};

// False after reporting what is wrong.
bool options_parse(Options *options, int count, char **arguments, Diagnostics *diagnostics);
