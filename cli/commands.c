#include "cli/commands.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/encoding.h"

const Subcommand subcommands[] = {
    {"use", "[RESOURCE...] [every TIME]", "show utilization, saturation and errors", command_use},
    {"sixty", "", "show load, CPU, memory, disks and network on one page", command_sixty},
    {"why", "", "find what is slowing the machine or a process", command_why},
    {"stat", "", "show CPU counters and the bottleneck of a target", command_stat},
    {"watch", "DIR [SCRIPT]", "record the machine, and diagnose incidents as they come",
     command_watch},
    {"report", "FILE", "print a saved run or a recording, in any format", command_report},
    {"diff", "OLD NEW", "compare two saved runs, and report regressions", command_diff},
    {"merge", "FILE...", "combine saved runs, such as those of many hosts", command_merge},
    {"list", "[PATTERN]", "list sources and probes; with -v, their fields too", command_list},
    {"lab", "[LESSON]", "practise finding the cause of a slowdown", command_lab},
    {"doctor", "", "check what works here, and say how to fix what does not", command_doctor},
    {"help", "", NULL, command_help},
    {0},
};

Command *subcommand_find(const char *name) {
    const Subcommand *subcommand = subcommands;
    while (subcommand->name && !equal(subcommand->name, name))
        subcommand++;
    return subcommand->command;
}

static void report_unreadable(const char *path, int error, Diagnostics *diagnostics) {
    Diagnostic *diagnostic =
        error == EFBIG
            ? report_error(diagnostics, NO_SPAN, "%s is too large: a script may have %d MiB", path,
                           LARGEST_SCRIPT >> 20)
            : report_error(diagnostics, NO_SPAN, "cannot read %s: %s", path, strerror(error));
    Suggestion command = {.word = path};
    for (const Subcommand *subcommand = subcommands; subcommand->name; subcommand++)
        suggestion_offer(&command, subcommand->name);
    if (strpbrk(path, "{("))
        diagnostic_help(diagnostic, "to run that as a program, put -e before it");
    else if (error == ENOENT)
        diagnostic_suggest(diagnostic, &command);
}

static bool read_file(const char *path, SourceFile *file, Diagnostics *diagnostics) {
    Text text = {0};
    bool is_input = equal(path, "-");
    bool is_read = is_input ? text_read_fd(&text, STDIN_FILENO, LARGEST_SCRIPT)
                            : text_read_file(&text, path, LARGEST_SCRIPT);
    if (!is_read)
        report_unreadable(path, errno, diagnostics);
    return source_file_from(is_input ? "<stdin>" : path, &text, file, diagnostics) && is_read;
}

const SourceFile *read_script(Options *options, Diagnostics *diagnostics) {
    if (options->script)
        return options->script;
    SourceFile *file = arena_new(diagnostics->arena, SourceFile);
    if (options->program) {
        *file = (SourceFile){"<-e>", options->program, .length = strlen(options->program)};
    } else if (!options->operands.count) {
        Diagnostic *diagnostic = report_error(diagnostics, NO_SPAN, "there is no program to run");
        diagnostic_help(diagnostic,
                        "name a file, or give one with -e: useq -e 'disk: hist(latency)'");
        diagnostic_help(diagnostic,
                        "`useq list` shows what can be traced, and `useq -h` the flags");
        return NULL;
    } else if (!read_file(options->operands.items[0], file, diagnostics)) {
        return NULL;
    }
    options->script = file;
    return file;
}

const SourceFile *read_program(Options *options, Diagnostics *diagnostics) {
    const SourceFile *file = read_script(options, diagnostics);
    for (size_t i = options->program ? 0 : 1; file && i < options->operands.count; i++)
        vec_push(diagnostics->arena, &options->compile.positional, options->operands.items[i]);
    return file;
}

int print_text(Text *text, const char *path, Diagnostics *diagnostics) {
    FILE *stream = path ? fopen(path, "we") : stdout;
    bool is_written = stream && fwrite(text_string(text), 1, text->length, stream) == text->length;
    if (stream && (path ? fclose(stream) : fflush(stream)) != 0)
        is_written = false;
    bool has_failed = !is_written && errno != EPIPE;
    if (has_failed)
        report_error(diagnostics, NO_SPAN, "cannot write to %s: %s",
                     path ? path : "standard output", strerror(errno));
    text_free(text);
    return has_failed;
}
