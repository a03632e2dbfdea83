// The words of a command line: which are flags, which a script's params, and which operands.
#include "cli/options.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "cli/commands.h"
#include "cli/flags.h"
#include "grammar/typography.h"

typedef struct {
    Options *options;
    Diagnostics *diagnostics;
    char **next, **end;
    Params params;
    bool has_read_params, is_script_broken;
} OptionParser;

// Pasted from a slide, `-d 10` would be taken for a script's arguments and run for ever, and a
// quoted name would be compared with its quotes on. The words after such a one mean nothing.
static bool refuse_pasted(OptionParser *parser, const char *word) {
    const char *meaning = lookalike_meaning(word);
    bool is_dash = meaning && equal(meaning, "-");
    if (!is_dash && !(meaning && equal(meaning, "\"")))
        return false;
    diagnostic_help(report_error(parser->diagnostics, NO_SPAN, "`%s` starts with %s", word,
                                 is_dash
                                     ? "a typographic dash, not a plain `-`"
                                     : "a curly quote, which the shell does not treat as a quote"),
                    "type it again, with %s", is_dash ? "`-` or `--`" : "`'` at both ends");
    parser->next = parser->end;
    return true;
}

// Null at the end of the line.
static const char *take_value(OptionParser *parser) {
    return parser->next < parser->end ? *parser->next++ : NULL;
}

// `attached` is a value written in the same word, or null.
static void apply(OptionParser *parser, const Flag *flag, const char *written,
                  const char *attached) {
    const char *value = flag->value_name && !attached ? take_value(parser) : attached;
    if (attached || !value || !refuse_pasted(parser, value))
        flag_apply(flag, &(FlagUse){parser->options, parser->diagnostics, written, .value = value});
}

static void report_unknown(OptionParser *parser, const char *word) {
    Diagnostic *diagnostic =
        report_error(parser->diagnostics, NO_SPAN, "there is no option %s", word);
    Suggestion suggestion = {.word = word + strspn(word, "-")};
    flags_suggest(&suggestion);
    vec_each (param, &parser->params)
        suggestion_offer(&suggestion, param->name);
    if (suggestion.best)
        diagnostic_help(diagnostic, "did you mean `--%s`?", suggestion.best);
    else
        diagnostic_help(diagnostic,
                        "`useq -h` lists the options, and `useq FILE --help` a script's own");
}

// The shell splits no words at a no-break space, so a flag comes with its value stuck to it.
static bool refuse_joined(OptionParser *parser, const char *word) {
    const char *at = word + strspn(word, "-");
    while (isalnum((unsigned char)*at) || *at == '-' || *at == '_')
        at++;
    if (*word != '-' || !odd_space_length(at))
        return false;
    diagnostic_help(report_error(parser->diagnostics, NO_SPAN,
                                 "the space after %.*s is a no-break or thin one", (int)(at - word),
                                 word),
                    "type it again");
    return true;
}

static void read_params(OptionParser *parser) {
    Options *options = parser->options;
    Arena *arena = parser->diagnostics->arena;
    CompileOptions compile = {.include_files = options->compile.include_files};
    vec_each (folder, &options->compile.include_folders)
        vec_push(arena, &compile.include_folders, *folder);
    // An import may be in a folder that is named further on.
    for (char **word = parser->next; word < parser->end; word++)
        if (starts_with(*word, "-I") && ((*word)[2] || word + 1 < parser->end))
            vec_push(arena, &compile.include_folders, (*word)[2] ? *word + 2 : word[1]);
    const SourceFile *script = read_script(options, parser->diagnostics);
    parser->is_script_broken = !script || !compile_params(script, &compile, arena, &parser->params);
    parser->has_read_params = true;
}

// After the program, its params come before useq's own options, so a new one breaks no script.
static bool parse_param(OptionParser *parser, const char *word) {
    Options *options = parser->options;
    if ((options->command != command_run && options->command != command_watch) ||
        (!options->program && !options->operands.count))
        return false;
    if (!parser->has_read_params)
        read_params(parser);
    vec_each (param, &parser->params) {
        if (!option_is_named(word, param->name))
            continue;
        const char *value = parser->next < parser->end ? *parser->next : NULL;
        if (value && !strchr(word, '=') &&
            (!param->is_flag || equal(value, "true") || equal(value, "false"))) {
            word = arena_printf(parser->diagnostics->arena, "%s=%s", word, take_value(parser));
            refuse_pasted(parser, value);
        }
        vec_push(parser->diagnostics->arena, &options->compile.named, word);
        return true;
    }
    return false;
}

// The first of `useq watch` is its folder, so that the rest are a script's, as in any other run.
static void add_operand(OptionParser *parser, const char *word) {
    Options *options = parser->options;
    if (options->command == command_watch && !options->watch.path)
        options->watch.path = word;
    else
        vec_push(parser->diagnostics->arena, &options->operands, word);
}

static void parse_long(OptionParser *parser, const char *word) {
    size_t length = strcspn(word, "=");
    const char *written = arena_strndup(parser->diagnostics->arena, word, length);
    const Flag *flag = flag_find(0, written + 2);
    if (flag)
        apply(parser, flag, written, word[length] ? word + length + 1 : NULL);
    else if (!parser->is_script_broken) // its own error says more
        report_unknown(parser, written);
}

static void parse_letters(OptionParser *parser, const char *word) {
    // "-dry-run" is a slip, and not a duration.
    bool is_slip = flag_find(0, word + 1) != NULL;
    for (const char *at = word + 1; *at; at++) {
        const Flag *flag = is_slip ? NULL : flag_find(*at, NULL);
        if (!flag) {
            report_unknown(parser, word);
            return;
        }
        apply(parser, flag, arena_printf(parser->diagnostics->arena, "-%c", *at),
              flag->value_name && at[1] ? at + 1 : NULL);
        if (flag->value_name)
            return;
    }
}

// Text under one of these names would pass for a picture or a table until someone opened it.
static bool promises_other_format(const char *path) {
    static const char *const endings[] = {".png", ".pdf", ".xlsx"};
    const char *ending = strrchr(path, '.');
    for (size_t i = 0; ending && i < COUNT_OF(endings); i++)
        if (strcasecmp(ending, endings[i]) == 0)
            return true;
    return false;
}

static void settle_saving(Options *options, Diagnostics *diagnostics) {
    OutputOptions *output = &options->run.output;
    output->is_verbose = options->run.is_verbose;
    Command *command = options->command;
    if (command == command_run && !options->program && options->operands.count)
        vec_push(diagnostics->arena, &output->inputs, options->operands.items[0]);
    if (!output->save_path)
        return;
    if (command == command_list || command == command_doctor ||
        options->compile.emit != EMIT_NOTHING)
        diagnostic_help(report_error(diagnostics, NO_SPAN, "%s has no results for --save to keep",
                                     command == command_list     ? "`useq list`"
                                     : command == command_doctor ? "`useq doctor`"
                                                                 : "--emit"),
                        "-o FILE writes what it prints to a file");
    else if (equal(output->save_path, "-"))
        diagnostic_help(
            report_error(diagnostics, NO_SPAN, "--save takes a file, not standard output"),
            "`-f json` writes JSON there");
}

static void settle(Options *options, Diagnostics *diagnostics) {
    RunOptions *run = &options->run;
    if (options->target_groups.count > MAX_GROUP_NAMES)
        report_error(diagnostics, NO_SPAN,
                     "a run can name at most %d cgroups, containers, pods and units",
                     MAX_GROUP_NAMES);
    if (run->output.path && equal(run->output.path, "-"))
        run->output.path = NULL;
    if (!run->output.format && run->output.path)
        run->output.format = output_format_for_file(run->output.path);
    if (!run->output.format && run->output.path && promises_other_format(run->output.path))
        diagnostic_help(report_error(diagnostics, NO_SPAN,
                                     "no output format matches the extension of %s",
                                     run->output.path),
                        "choose one with -f");
    if (!run->output.format)
        run->output.format = &text_format;
}

// The flag in `word` that takes a value or chooses a command, or null.
static const Flag *leading_flag(Arena *arena, const char *word, bool *has_value) {
    if (word[1] == '-') {
        *has_value = strchr(word, '=') != NULL;
        return flag_find(0, arena_strndup(arena, word + 2, strcspn(word + 2, "=")));
    }
    for (const char *at = word + 1; *at; at++) {
        const Flag *flag = flag_find(*at, NULL);
        *has_value = at[1] != '\0';
        if (flag && (flag->value_name || flag->command))
            return flag;
    }
    return NULL;
}

// The first operand, if it names one. After -e, -l or `--` it is an argument like any other.
static char **find_subcommand(Arena *arena, char **word, char **end) {
    for (; word < end && (*word)[0] == '-' && (*word)[1]; word++) {
        bool has_value = false;
        const Flag *flag = leading_flag(arena, *word, &has_value);
        if (equal(*word, "--") || (flag && (flag->command || flag->letter == 'e')))
            return NULL;
        word += flag && flag->value_name && !has_value && word + 1 < end;
    }
    return word < end && subcommand_find(*word) ? word : NULL;
}

bool options_parse(Options *options, int count, char **arguments, Diagnostics *diagnostics) {
    OptionParser parser = {options, diagnostics, arguments + (count > 0), .end = arguments + count};
    char **subcommand = find_subcommand(diagnostics->arena, parser.next, parser.end);
    *options = (Options){.command = subcommand ? subcommand_find(*subcommand) : command_run};
    for (bool is_for_script = false; parser.next < parser.end;) {
        const char *word = *parser.next++;
        if (parser.next - 1 == subcommand)
            continue;
        if (!is_for_script && (refuse_pasted(&parser, word) || refuse_joined(&parser, word)))
            continue;
        if (!is_for_script && equal(word, "--"))
            is_for_script = true;
        else if (starts_with(word, "--") && parse_param(&parser, word))
            continue;
        else if (is_for_script && starts_with(word, "--"))
            vec_push(diagnostics->arena, &options->compile.named, word);
        else if (is_for_script || word[0] != '-' || !word[1] || isdigit((unsigned char)word[1]))
            add_operand(&parser, word);
        else if (word[1] == '-')
            parse_long(&parser, word);
        else
            parse_letters(&parser, word);
    }
    settle(options, diagnostics);
    settle_saving(options, diagnostics);
    return !diagnostics->error_count;
}
