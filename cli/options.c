#include "cli/options.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"

enum { HELP_COLUMN = 24 };

typedef struct {
    Options *options;
    Diagnostics *diagnostics;
    char **next, **end;
    const char *flag; // as it was written
    const char *value;
    Params params;
    bool has_read_params, is_script_broken;
    Strings choices; // what choose() has compared values with
} Parser;

typedef struct {
    char letter;
    const char *name, *value_name;
    const char *help;
    const char *heading; // of the group that it starts
    // A flag sets the bool at an offset, stores its value at one, chooses a command, or does more.
    size_t switch_at, string_at;
    Command *command;
    void (*apply)(Parser *parser);
} Flag;

static Diagnostic *refuse_value(Parser *parser, const char *expected) {
    return report_error(parser->diagnostics, NO_SPAN, "%s takes %s, not `%s`", parser->flag,
                        expected, parser->value);
}

// The value's place among `names`, which end with a null; 0 after an error.
static size_t choose(Parser *parser, const char *const *names) {
    Suggestion suggestion = {.word = parser->value};
    for (size_t i = 0; names[i]; i++) {
        vec_push(parser->diagnostics->arena, &parser->choices, names[i]);
        if (equal(names[i], parser->value))
            return i;
        suggestion_offer(&suggestion, names[i]);
    }
    Text choices = {0};
    for (size_t i = 0; names[i]; i++)
        text_printf(&choices, "%s%s", !i ? "" : names[i + 1] ? ", " : " or ", names[i]);
    diagnostic_suggest(refuse_value(parser, choices.bytes), &suggestion);
    text_free(&choices);
    return 0;
}

static void set_duration(Parser *parser) {
    const char *value = parser->value, *unit = value + strspn(value, "0123456789.");
    char *end = NULL;
    long double amount = strtold(value, &end);
    const UnitSuffix *suffix = unit_suffix_find(*unit ? unit : "s");
    if (end == value || end != unit || !suffix || !unit_equal(suffix->unit, UNIT_DURATION)) {
        Diagnostic *diagnostic = refuse_value(parser, "a duration such as 10s, 500ms or 2m");
        const char *meant = end == unit ? unit_suffix_suggest(unit + strspn(unit, " ")) : NULL;
        if (meant && end != value && unit_equal(unit_suffix_find(meant)->unit, UNIT_DURATION))
            diagnostic_help(diagnostic, "did you mean `%.*s%s`?", (int)(unit - value), value,
                            meant);
        return;
    }
    amount = amount * suffix->scale + 0.5L;
    if (amount < 1 || amount > (long double)INT64_MAX)
        refuse_value(parser, amount < 1 ? "a duration above zero" : "a duration below 292 years");
    else
        parser->options->run.duration = (uint64_t)amount;
}

bool options_read_duration(const char *name, const char *value, uint64_t *duration,
                           Diagnostics *diagnostics) {
    Options options = {0};
    set_duration(&(Parser){&options, diagnostics, .flag = name, value});
    *duration = options.run.duration;
    return *duration > 0;
}

static void set_max_overhead(Parser *parser) {
    char *end = NULL;
    double percent = strtod(parser->value, &end);
    if (!isdigit((unsigned char)*parser->value) || !equal(end, "%") || !(percent > 0))
        refuse_value(parser, "a share of one CPU, such as 2%");
    parser->options->run.max_overhead = percent / 100;
}

static void set_pid(Parser *parser) {
    char *end = NULL;
    long pid = strtol(parser->value, &end, 10);
    if (parser->options->target_pid)
        report_error(parser->diagnostics, NO_SPAN, "%s can be given only once", parser->flag);
    else if (*end || pid < 1 || pid > INT_MAX)
        refuse_value(parser, "the number of one process");
    else
        parser->options->target_pid = (int)pid;
}

static void set_repeat(Parser *parser) {
    enum { MOST_REPEATS = 10000 };
    char *end = NULL;
    long count = strtol(parser->value, &end, 10);
    if (parser->options->command != command_stat)
        report_error(parser->diagnostics, NO_SPAN, "%s is for `useq stat`", parser->flag);
    else if (*end || count < 1 || count > MOST_REPEATS)
        refuse_value(parser, "a number of runs from 1 to 10000");
    else
        parser->options->repeat = (unsigned)count;
}

static void set_tolerance(Parser *parser) {
    const char *value = parser->value, *unit = value + strspn(value, "0123456789.");
    char *end = NULL;
    double percent = strtod(value, &end);
    if (parser->options->command != command_diff)
        report_error(parser->diagnostics, NO_SPAN, "%s is for `useq diff`", parser->flag);
    // A bare 0.1 could mean either 10% or 0.1%.
    else if (end == value || end != unit || !isfinite(percent) ||
             !(equal(unit, "%") || (!*unit && percent == 0)))
        refuse_value(parser, "a share such as 10%");
    parser->options->tolerance = percent / 100;
    parser->options->has_tolerance = true;
}

static void set_by(Parser *parser) {
    static const char *const names[] = {"host", NULL};
    if (parser->options->command != command_merge)
        report_error(parser->diagnostics, NO_SPAN, "%s is for `useq merge`", parser->flag);
    else
        choose(parser, names);
    parser->options->is_by_host = true;
}

static void set_format(Parser *parser) {
    Strings names = {0};
    for (const OutputFormat *const *format = output_formats; *format; format++)
        vec_push(parser->diagnostics->arena, &names, (*format)->name);
    vec_push(parser->diagnostics->arena, &names, NULL);
    parser->options->run.output.format = output_formats[choose(parser, names.items)];
}

static void set_buffering(Parser *parser) {
    static const char *const names[] = {
        [BUFFER_LINE] = "line", [BUFFER_FULL] = "full", [BUFFER_NONE] = "none", NULL};
    parser->options->run.buffering = (Buffering)choose(parser, names);
}

static void set_emit(Parser *parser) {
    static const char *const names[] = {"core", "llvm", "asm", "obj", NULL};
    static const EmitKind kinds[] = {EMIT_CORE, EMIT_LLVM, EMIT_ASSEMBLY, EMIT_OBJECT};
    parser->options->compile.emit = kinds[choose(parser, names)];
}

static void add_include_folder(Parser *parser) {
    vec_push(parser->diagnostics->arena, &parser->options->compile.include_folders, parser->value);
}

static void add_include_file(Parser *parser) {
    vec_push(parser->diagnostics->arena, &parser->options->compile.include_files, parser->value);
}

static void hide_warnings(Parser *parser) {
    parser->diagnostics->hide_warnings = true;
}

static void ask_for_completions(Parser *parser) {
    parser->options->command = command_complete;
    parser->options->program = parser->value;
}

// After a script's name, it is that script's help that is wanted.
static void ask_for_help(Parser *parser) {
    Options *options = parser->options;
    if (options->command == command_run && options->operands.count && !options->program)
        vec_push(parser->diagnostics->arena, &options->compile.named, "--help");
    else
        options->command = command_help;
}

#define SWITCH(member) .switch_at = offsetof(Options, member)
#define STRING(member) .string_at = offsetof(Options, member)

static const Flag flags[] = {
    {'e', NULL, "PROGRAM", "run this program", "The program", STRING(program)},
    {'I', NULL, "FOLDER", "also look here for what #include names", .apply = add_include_folder},
    {0, "include", "FILE", "read FILE first, as #include does", .apply = add_include_file},
    {0, "unsafe", NULL, "allow system(), signal() and override()", SWITCH(compile.allow_unsafe)},
    {'b', "btf", .help = "accepted for bpftrace's sake: types always come from BTF"},

    {'d', "duration", "TIME", "stop after this long, such as 10s or 500ms", "What to trace",
     .apply = set_duration},
    {'c', NULL, "'CMD ARGS'", "start a command, and trace it and its descendants",
     STRING(target_command)},
    {'p', NULL, "PID", "trace a process, its threads and its new children", .apply = set_pid},
    {0, "cgroup", "PATH", "trace a cgroup and those below it", STRING(target_cgroup)},
    {'a', NULL, NULL, "see the whole system even with one of those",
     SWITCH(compile.target.sees_all)},
    {0, "repeat", "N", "with `useq stat`, run N times and show the spread", .apply = set_repeat},
    {0, "max-overhead", "SHARE", "stop when probes take more than this of a CPU, such as 2%",
     .apply = set_max_overhead},

    {'f', NULL, "FORMAT", "text, json, csv, folded, svg, html or prom", "Output",
     .apply = set_format},
    {'o', NULL, "FILE", "write here, in the format that its ending implies",
     STRING(run.output.path)},
    {0, "save", "FILE", "also write the JSON there, for `useq report`",
     STRING(run.output.save_path)},
    {'B', NULL, "MODE", "buffer by line (the default), full or none", .apply = set_buffering},
    {'q', NULL, NULL, "print no status line and no notes", SWITCH(run.is_quiet)},
    {0, "no-warnings", NULL, "print no warnings, except of losses", .apply = hide_warnings},
    {'k', NULL, NULL, "warn of reads of memory that failed", SWITCH(compile.warn_on_failed_reads)},

    {0, "tolerance", "SHARE", "with `useq diff`, exit 2 on a regression of more", "Saved runs",
     .apply = set_tolerance},
    {0, "by", "host", "with `useq merge`, keep each host's rows apart", .apply = set_by},

    {0, "dry-run", NULL, "compile, load, attach and leave", "Looking around", SWITCH(run.is_dry)},
    {0, "emit", "STAGE", "print the program as core, llvm, asm or obj", .apply = set_emit},
    {'v', NULL, NULL, "show useq's own cost at exit; with -l, show fields", SWITCH(run.is_verbose)},
    {'l', NULL, NULL, "the same as `useq list`", .command = command_list},
    {0, "info", NULL, "the same as `useq doctor`", .command = command_doctor},
    {0, "complete", "LINE", "what could come next in LINE, for bash and zsh",
     .apply = ask_for_completions},
    {'h', "help", NULL, "this text; after FILE, the script's own", .apply = ask_for_help},
    {'V', "version", NULL, "the version", .command = command_version},
};

static const struct {
    const char *name;
    Command *command;
} subcommands[] = {{"sixty", command_sixty},   {"stat", command_stat},     {"use", command_use},
                   {"why", command_why},       {"report", command_report}, {"diff", command_diff},
                   {"merge", command_merge},   {"list", command_list},     {"lab", command_lab},
                   {"doctor", command_doctor}, {"help", command_help}};

void options_suggest_command(Suggestion *suggestion) {
    for (size_t i = 0; i < COUNT_OF(subcommands); i++)
        suggestion_offer(suggestion, subcommands[i].name);
}

void options_add_help(Text *text) {
    for (const Flag *flag = flags; flag < flags + COUNT_OF(flags); flag++) {
        if (flag->heading)
            text_printf(text, "\n%s:\n", flag->heading);
        size_t start = text->length;
        text_add(text, "  ");
        if (flag->letter)
            text_printf(text, "-%c%s", flag->letter, flag->name ? ", " : "");
        if (flag->name)
            text_printf(text, "--%s", flag->name);
        if (flag->value_name)
            text_printf(text, " %s", flag->value_name);
        text_printf(text, "%*s%s\n", HELP_COLUMN - (int)(text->length - start), "", flag->help);
    }
}

// A flag's choices are those that it refuses an empty value for not being.
FlagSummaries options_summarize_flags(Arena *arena) {
    FlagSummaries summaries = {0};
    for (const Flag *flag = flags; flag < flags + COUNT_OF(flags); flag++) {
        Parser trial = {&(Options){0}, &(Diagnostics){.arena = arena}, .flag = "", .value = ""};
        if (flag->value_name && flag->apply)
            flag->apply(&trial);
        FlagSummary summary = {NULL, flag->value_name, flag->help, trial.choices};
        summary.word = arena_printf(arena, "-%c", flag->letter);
        if (flag->letter)
            vec_push(arena, &summaries, summary);
        summary.word = arena_printf(arena, "--%s", flag->name ? flag->name : "");
        if (flag->name)
            vec_push(arena, &summaries, summary);
    }
    return summaries;
}

Strings options_command_names(Arena *arena) {
    Strings names = {0};
    for (size_t i = 0; i < COUNT_OF(subcommands); i++)
        vec_push(arena, &names, subcommands[i].name);
    return names;
}

// `attached` is a value written in the same word, or null.
static void apply(Parser *parser, const Flag *flag, const char *attached) {
    char *options = (char *)parser->options;
    parser->value = attached;
    if (flag->value_name && !attached && parser->next < parser->end)
        parser->value = *parser->next++;
    if (flag->value_name && !parser->value)
        report_error(parser->diagnostics, NO_SPAN, "%s needs a value: %s %s", parser->flag,
                     parser->flag, flag->value_name);
    else if (!flag->value_name && attached)
        refuse_value(parser, "no value");
    else if (flag->switch_at)
        *(bool *)(options + flag->switch_at) = true;
    else if (flag->string_at && *(const char **)(options + flag->string_at))
        report_error(parser->diagnostics, NO_SPAN, "%s can be given only once", parser->flag);
    else if (flag->string_at)
        *(const char **)(options + flag->string_at) = parser->value;
    else if (flag->command)
        parser->options->command = flag->command;
    else if (flag->apply)
        flag->apply(parser);
}

static void report_unknown(Parser *parser, const char *word) {
    Arena *arena = parser->diagnostics->arena;
    Diagnostic *diagnostic =
        report_error(parser->diagnostics, NO_SPAN, "there is no option %s", word);
    Suggestion suggestion = {.word = word + strspn(word, "-")};
    const char *meant = NULL;
    for (const Flag *flag = flags; flag < flags + COUNT_OF(flags); flag++) {
        if (flag->name)
            suggestion_offer(&suggestion, flag->name);
        if (flag->name && strlen(suggestion.word) > 2 && starts_with(flag->name, suggestion.word))
            meant = flag->name;
    }
    vec_each (param, &parser->params)
        suggestion_offer(&suggestion, param->name);
    meant = meant ? meant : suggestion.best;
    suggestion.best = meant ? arena_printf(arena, "--%s", meant) : NULL;
    if (!diagnostic_suggest(diagnostic, &suggestion))
        diagnostic_help(diagnostic,
                        "`useq -h` lists the options, and `useq FILE --help` a script's own");
}

static const Flag *find_flag(char letter, const char *name) {
    for (const Flag *flag = flags; flag < flags + COUNT_OF(flags); flag++)
        if (name ? flag->name && equal(flag->name, name) : flag->letter == letter)
            return flag;
    return NULL;
}

static void read_params(Parser *parser) {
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
static bool parse_param(Parser *parser, const char *word) {
    Options *options = parser->options;
    if (options->command != command_run || (!options->program && !options->operands.count))
        return false;
    if (!parser->has_read_params)
        read_params(parser);
    vec_each (param, &parser->params) {
        if (!option_is_named(word, param->name))
            continue;
        const char *value = parser->next < parser->end ? *parser->next : NULL;
        if (value && !strchr(word, '=') &&
            (!param->is_flag || equal(value, "true") || equal(value, "false")))
            word = arena_printf(parser->diagnostics->arena, "%s=%s", word, *parser->next++);
        vec_push(parser->diagnostics->arena, &options->compile.named, word);
        return true;
    }
    return false;
}

static void parse_long(Parser *parser, const char *word) {
    size_t length = strcspn(word, "=");
    parser->flag = arena_strndup(parser->diagnostics->arena, word, length);
    const Flag *flag = find_flag(0, parser->flag + 2);
    if (flag)
        apply(parser, flag, word[length] ? word + length + 1 : NULL);
    else if (!parser->is_script_broken) // its own error says more
        report_unknown(parser, parser->flag);
}

static void parse_letters(Parser *parser, const char *word) {
    // "-dry-run" is a slip, and not a duration.
    bool is_slip = find_flag(0, word + 1) != NULL;
    for (const char *at = word + 1; *at; at++) {
        const Flag *flag = is_slip ? NULL : find_flag(*at, NULL);
        if (!flag) {
            report_unknown(parser, word);
            return;
        }
        parser->flag = arena_printf(parser->diagnostics->arena, "-%c", *at);
        apply(parser, flag, flag->value_name && at[1] ? at + 1 : NULL);
        if (flag->value_name)
            return;
    }
}

// Text under one of these names would pass for a picture or a table until someone opened it.
static bool promises_other_format(const char *path) {
    static const char *const endings[] = {".png", ".pdf", ".xlsx"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (ends_with(path, endings[i]))
            return true;
    return false;
}

static void settle_saving(Options *options, Diagnostics *diagnostics) {
    OutputOptions *output = &options->run.output;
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
    if (!!options->target_command + !!options->target_pid + !!options->target_cgroup > 1)
        report_error(diagnostics, NO_SPAN, "a run has one target: choose -c, -p or --cgroup");
    if (run->output.path && equal(run->output.path, "-"))
        run->output.path = NULL;
    if (!run->output.format && run->output.path)
        run->output.format = output_format_for_file(run->output.path);
    if (!run->output.format && run->output.path && promises_other_format(run->output.path))
        diagnostic_help(report_error(diagnostics, NO_SPAN, "no format goes with the ending of %s",
                                     run->output.path),
                        "choose one with -f");
    if (!run->output.format)
        run->output.format = &text_format;
}

// Taken for a script's argument, `-d 10` from a slide would run for ever.
static bool is_pasted_flag(const char *word) {
    static const char *const dashes[] = {"\u2010", "\u2011", "\u2013", "\u2014", "\u2212"};
    for (size_t i = 0; i < COUNT_OF(dashes); i++)
        if (starts_with(word, dashes[i]))
            return true;
    return false;
}

bool options_parse(Options *options, int count, char **arguments, Diagnostics *diagnostics) {
    *options = (Options){.command = command_run};
    Parser parser = {options, diagnostics, arguments + (count > 0), .end = arguments + count};
    for (size_t i = 0; count > 1 && i < COUNT_OF(subcommands); i++) {
        if (equal(arguments[1], subcommands[i].name)) {
            options->command = subcommands[i].command;
            parser.next++;
        }
    }
    for (bool is_for_script = false; parser.next < parser.end;) {
        const char *word = *parser.next++;
        if (!is_for_script && equal(word, "--"))
            is_for_script = true;
        else if (starts_with(word, "--") && parse_param(&parser, word))
            continue;
        else if (is_for_script && starts_with(word, "--"))
            vec_push(diagnostics->arena, &options->compile.named, word);
        else if (!is_for_script && is_pasted_flag(word))
            diagnostic_help(report_error(diagnostics, NO_SPAN,
                                         "`%s` starts with a dash that only looks like a flag's",
                                         word),
                            "type it again, with `-` or `--`");
        else if (is_for_script || word[0] != '-' || !word[1] || isdigit((unsigned char)word[1]))
            vec_push(diagnostics->arena, &options->operands, word);
        else if (word[1] == '-')
            parse_long(&parser, word);
        else
            parse_letters(&parser, word);
    }
    settle(options, diagnostics);
    settle_saving(options, diagnostics);
    return !diagnostics->error_count;
}
