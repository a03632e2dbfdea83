// A script's command line as a whole: its --help, and options and arguments that it does not take.
#include <string.h>

#include "base/terminal.h"
#include "compiler/program.h"

// Passing over the `50ms` of `storage.useq 50ms`, or the `m` of `-d 5 m`, would answer another
// question than the one asked. bpftrace allows it, so a program of blocks alone still runs.
static void check_arguments(Compiler *c) {
    bool are_read = vec_any(file, &c->user_files, (*file)->reads_arguments);
    if (are_read || !c->options->positional.count)
        return;
    const char *word = c->options->positional.items[0];
    Diagnostic *diagnostic =
        report_as(c->queries.count ? SEVERITY_ERROR : SEVERITY_WARNING, c->diagnostics, NO_SPAN,
                  "nothing reads the argument `%s`: the program has no `$1`", word);
    if (unit_suffix_find(word) || unit_suffix_suggest(word))
        diagnostic_help(diagnostic,
                        "write no space between a number and its unit, as in `-d 10ms`");
    else if (c->script_options.count && c->script_options.items[0].is_param)
        diagnostic_help(diagnostic, "a param is given by name, as in `--%s VALUE`",
                        c->script_options.items[0].name);
    else
        diagnostic_help(diagnostic, "the program of -e and the command of -c each go in quotes");
}

void check_script_options(Compiler *c) {
    check_arguments(c);
    vec_each (argument, &c->options->named) {
        if (vec_any(option, &c->script_options, option_is_named(*argument, option->name)))
            continue;
        Suggestion suggestion = {.word =
                                     arena_strndup(c->arena, *argument, strcspn(*argument, "="))};
        vec_each (option, &c->script_options)
            suggestion_offer(&suggestion, arena_printf(c->arena, "--%s", option->name));
        diagnostic_suggest(error_at(c, NO_SPAN, "this script has no option `%s`", suggestion.word),
                           &suggestion);
    }
}

static void add_lines(Text *text, const char *indent, const char *lines) {
    while (lines && *lines) {
        size_t length = strcspn(lines, "\n");
        text_add(text, length ? indent : "");
        text_add_printable(text, lines, length, true);
        text_add_char(text, '\n');
        lines += length + (lines[length] != '\0');
    }
}

static void add_options(const Compiler *c, Text *text, bool are_params) {
    const char *heading = are_params ? "\nParams:\n" : "\nOptions, given after `--`:\n";
    vec_each (option, &c->script_options) {
        if (option->is_param != are_params)
            continue;
        text_add(text, heading);
        heading = "";
        const char *value = !option->placeholder ? "" : are_params ? " " : "=";
        add_lines(text, "  ",
                  arena_printf(c->arena, "--%s%s%s  (default: %s)", option->name, value,
                               option->placeholder ? option->placeholder : "", option->fallback));
        add_lines(text, "      ", option->doc);
    }
}

static void add_checks(const Compiler *c, Text *text) {
    const char *heading = "\nChecks:\n";
    vec_each (file, &c->user_files) {
        vec_each (query, &(*file)->queries) {
            if (!(*query)->is_check)
                continue;
            text_add(text, heading);
            heading = "";
            add_lines(text, "  ", query_text(c, *query));
        }
    }
    if (!*heading)
        text_add(text, "\nExit status: 0 all pass, 1 an error, 2 one fails, 3 one is unknown.\n");
}

void print_script_usage(const Compiler *c, const char *name, Text *text) {
    const char *doc = vec_last(&c->user_files)->doc;
    add_lines(text, "", doc);
    text_add(text, doc ? "\n" : "");
    add_lines(
        text, "",
        arena_printf(c->arena, "Usage: useq %s [OPTIONS]", name[0] == '<' ? "-e PROGRAM" : name));
    add_options(c, text, true);
    add_options(c, text, false);
    add_checks(c, text);
    text_printf(text, "%s`useq -h` lists useq's own options, such as -d and -p.\n",
                c->script_options.count ? "\n" : "\nThis script has no options. ");
}
