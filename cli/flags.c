#include "cli/flags.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "grammar/typography.h"

static Diagnostic *refuse_value(FlagUse *use, const char *expected) {
    return report_error(use->diagnostics, NO_SPAN, "%s takes %s, not `%s`", use->flag, expected,
                        use->value);
}

// The value's place among `names`, which end with a null; 0 after an error.
static size_t choose(FlagUse *use, const char *const *names) {
    Suggestion suggestion = {.word = use->value};
    for (size_t i = 0; names[i]; i++) {
        vec_push(use->diagnostics->arena, &use->choices, names[i]);
        if (equal(names[i], use->value))
            return i;
        suggestion_offer(&suggestion, names[i]);
    }
    const char *choices = list_in_words(use->diagnostics->arena, &use->choices, "or");
    diagnostic_suggest(refuse_value(use, choices), &suggestion);
    return 0;
}

// 0 after an error.
static uint64_t read_duration(FlagUse *use) {
    const char *value = use->value, *unit = value + strspn(value, "0123456789.");
    char *end = NULL;
    long double amount = strtold(value, &end);
    const UnitSuffix *suffix = unit_suffix_find(*unit ? unit : "s");
    if (end == value || end != unit || !suffix || !unit_equal(suffix->unit, UNIT_DURATION)) {
        explain_typed_number(refuse_value(use, "a duration such as 10s, 500ms or 2m"), value,
                             UNIT_DURATION);
        return 0;
    }
    amount = amount * suffix->scale + 0.5L;
    if (amount >= 1 && amount <= (long double)INT64_MAX)
        return (uint64_t)amount;
    refuse_value(use, amount < 1 ? "a duration above zero" : "a duration below 292 years");
    return 0;
}

static void set_duration(FlagUse *use) {
    use->options->run.duration = read_duration(use);
}

bool flags_read_duration(const char *name, const char *value, uint64_t *duration,
                         Diagnostics *diagnostics) {
    *duration = read_duration(&(FlagUse){NULL, diagnostics, .flag = name, value});
    return *duration > 0;
}

// Negative after an error. A bare 0.1 could mean either 10% or 0.1%, so only 0 needs no sign.
static double read_share(FlagUse *use, const char *expected) {
    const char *value = use->value, *unit = value + strspn(value, "0123456789.");
    char *end = NULL;
    double percent = strtod(value, &end);
    if (end != value && end == unit && isfinite(percent) &&
        (equal(unit, "%") || (!*unit && percent == 0)))
        return percent / 100;
    explain_typed_number(refuse_value(use, expected), value, UNIT_SHARE);
    return -1;
}

// 0 after an error.
static int read_count(FlagUse *use, int most, const char *expected) {
    char *end = NULL;
    long count = strtol(use->value, &end, 10);
    if (!*end && count >= 1 && count <= most)
        return (int)count;
    refuse_value(use, expected);
    return 0;
}

static void set_max_overhead(FlagUse *use) {
    use->options->run.max_overhead = read_share(use, "a share of one CPU, such as 2%");
    if (use->options->run.max_overhead == 0)
        refuse_value(use, "a share above zero, such as 2%");
}

static void set_tolerance(FlagUse *use) {
    use->options->diff.tolerance = read_share(use, "a share such as 10%");
    use->options->diff.has_tolerance = true;
}

static void set_floor(FlagUse *use) {
    DiffOptions *diff = &use->options->diff;
    diff->has_floor = true;
    diff->floor = 0;
    if (*use->value && !use->value[strspn(use->value, "0123456789.")] && !equal(use->value, "0"))
        refuse_value(use, "a duration with its unit, such as 5ms");
    else if (!equal(use->value, "0") && !(use->value[0] == '0' && unit_suffix_find(use->value + 1)))
        diff->floor = read_duration(use);
}

static void add_direction(FlagUse *use) {
    Arena *arena = use->diagnostics->arena;
    const char *equals = strrchr(use->value, '=');
    Direction worse = equals ? direction_find(equals + 1) : DIRECTION_UNSTATED;
    if (!worse || worse > DIRECTION_NEITHER)
        refuse_value(use, "a column's name, `=`, and higher, lower, slower or neither");
    else
        vec_push(arena, &use->options->diff.overrides,
                 (DirectionOverride){
                     arena_strndup(arena, use->value, (size_t)(equals - use->value)), worse});
}

// Commas part them, as pgrep -d, writes; or spaces, as pidof does.
static void add_pids(FlagUse *use) {
    Arena *arena = use->diagnostics->arena;
    Indexes *pids = &use->options->target_pids;
    FlagUse one = *use;
    for (char *rest = arena_strdup(arena, use->value); (one.value = strsep(&rest, ", \n"));) {
        int pid = read_count(&one, INT_MAX, "the numbers of processes, such as 812 or 812,977");
        if (!pid)
            return;
        if (!vec_has(pids, pid))
            vec_push(arena, pids, pid);
    }
}

static void add_group(FlagUse *use) {
    GroupNames *groups = &use->options->target_groups;
    GroupKind kind =
        (GroupKind)word_index(use->flag + strspn(use->flag, "-"), group_kind_names, GROUP_CGROUP);
    if (!*use->value && kind != GROUP_CGROUP)
        refuse_value(use, "a name");
    else if (!vec_any(group, groups, group->kind == kind && equal(group->text, use->value)))
        vec_push(use->diagnostics->arena, groups, (GroupName){kind, .text = use->value});
}

static void set_repeat(FlagUse *use) {
    enum { MAX_REPEATS = 10000 };
    use->options->repeat =
        (unsigned)read_count(use, MAX_REPEATS, "a number of runs from 1 to 10000");
}

static void set_by(FlagUse *use) {
    static const char *const names[] = {"host", NULL};
    choose(use, names);
    use->options->is_by_host = true;
}

static void set_keep(FlagUse *use) {
    uint64_t keep = use->options->watch.retention.keep = read_duration(use);
    // A bare number would be seconds, where days were surely meant.
    if (keep && (keep < SHORTEST_KEEP || !use->value[strspn(use->value, "0123456789.")]))
        refuse_value(use, "a duration of at least 10s with its unit, such as 7d");
}

static void set_max_size(FlagUse *use) {
    const char *unit = use->value + strspn(use->value, "0123456789.");
    char *end = NULL;
    long double amount = strtold(use->value, &end);
    const UnitSuffix *suffix = end == unit ? unit_suffix_find(unit) : NULL;
    amount *= suffix && unit_equal(suffix->unit, UNIT_SIZE) ? suffix->scale : 0;
    if (amount >= SMALLEST_MAX_SIZE && amount <= (long double)INT64_MAX)
        use->options->watch.retention.max_size = (uint64_t)amount;
    else
        explain_typed_number(refuse_value(use, "a size of at least 1MiB, such as 500MiB or 2GiB"),
                             use->value, UNIT_SIZE);
}

static void leave_out(FlagUse *use) {
    FlagUse one = *use;
    for (char *rest = arena_strdup(use->diagnostics->arena, use->value);
         (one.value = strsep(&rest, ","));) {
        one.choices = (Strings){0};
        use->options->watch.left_out |= 1U << choose(&one, recorder_part_names);
    }
    use->choices = one.choices;
}

static void set_span_length(FlagUse *use) {
    use->options->span_length = read_duration(use);
}

static void set_format(FlagUse *use) {
    Strings names = {0};
    for (const OutputFormat *const *format = output_formats; *format; format++)
        vec_push(use->diagnostics->arena, &names, (*format)->name);
    vec_push(use->diagnostics->arena, &names, NULL);
    use->options->run.output.format = output_formats[choose(use, names.items)];
}

static void set_buffering(FlagUse *use) {
    static const char *const names[] = {
        [BUFFER_LINE] = "line", [BUFFER_FULL] = "full", [BUFFER_NONE] = "none", NULL};
    use->options->run.buffering = (Buffering)choose(use, names);
}

static void set_emit(FlagUse *use) {
    static const char *const names[] = {"core", "llvm", "asm", "obj", NULL};
    static const EmitKind kinds[] = {EMIT_CORE, EMIT_LLVM, EMIT_ASSEMBLY, EMIT_OBJECT};
    use->options->compile.emit = kinds[choose(use, names)];
}

static void hide_warnings(FlagUse *use) {
    use->diagnostics->hide_warnings = true;
}

static void ask_for_completions(FlagUse *use) {
    use->options->command = command_complete;
    use->options->program = use->value;
}

// After a script's name, it is that script's help that is wanted.
static void ask_for_help(FlagUse *use) {
    Options *options = use->options;
    if (options->command == command_run && options->operands.count && !options->program)
        vec_push(use->diagnostics->arena, &options->compile.named, "--help");
    else
        options->command = command_help;
}

#define SWITCH(member) .switch_at = offsetof(Options, member)
#define STRING(member) .string_at = offsetof(Options, member)
#define LIST(member) .list_at = offsetof(Options, member)

const Flag flags[] = {
    {'e', NULL, "PROGRAM", "run this program", "The program", STRING(program)},
    {'I', NULL, "FOLDER", "search FOLDER for imports and #include files",
     LIST(compile.include_folders)},
    {0, "include", "FILE", "read FILE first, as #include does", LIST(compile.include_files)},
    {0, "unsafe", NULL, "allow system(), signal() and override()", SWITCH(compile.allow_unsafe)},
    {'b', "btf", .help = "does nothing; accepted because bpftrace has it"},

    {'d', "duration", "TIME", "stop after this long, such as 10s or 500ms", "What to trace",
     .apply = set_duration},
    {'c', NULL, "'CMD ARGS'", "start a command, and trace it and its descendants",
     STRING(target_command)},
    {'p', NULL, "PID", "trace running processes and their descendants: 812,977", .apply = add_pids},
    {0, "cgroup", "PATH", "trace a cgroup and those below it", .apply = add_group},
    {0, "container", "NAME", "trace a container, across restarts", .apply = add_group},
    {0, "pod", "NS/NAME", "trace a Kubernetes pod; `*` is a wildcard", .apply = add_group},
    {0, "unit", "NAME", "trace a systemd unit; targets can be repeated and mixed",
     .apply = add_group},
    {'a', NULL, NULL, "trace the whole system, even with a target",
     SWITCH(compile.target.sees_all)},
    {0, "repeat", "N", "with `useq stat`, run N times and show the variation", .only_for = "stat",
     .apply = set_repeat},
    {0, "max-overhead", "SHARE", "stop if probes use more than SHARE of a CPU, such as 2%",
     .apply = set_max_overhead},

    {'f', NULL, "FORMAT", OUTPUT_FORMAT_NAMES, "Output", .apply = set_format},
    {'o', NULL, "FILE", "write to FILE; its extension selects the format", STRING(run.output.path)},
    {0, "save", "FILE", "also save the run as JSON, for report, diff and merge",
     STRING(run.output.save_path)},
    {'B', NULL, "MODE", "output buffering: line (the default), full or none",
     .apply = set_buffering},
    {'q', NULL, NULL, "print no status line and no notes", SWITCH(run.is_quiet)},
    {0, "no-warnings", NULL, "print no warnings, except about lost data", .apply = hide_warnings},
    {'k', NULL, NULL, "warn when a probe fails to read memory",
     SWITCH(compile.warn_on_failed_reads)},

    {0, "tolerance", "SHARE", "with `useq diff`, exit 2 if worse by more than SHARE", "Saved runs",
     .only_for = "diff", .apply = set_tolerance},
    {0, "floor", "TIME", "with `useq diff`, ignore changes smaller than TIME", .only_for = "diff",
     .apply = set_floor},
    {0, "worse", "NAME=WAY", "with `useq diff`, say if higher or lower NAME is worse",
     .only_for = "diff", .apply = add_direction},
    {0, "by", "host", "with `useq merge`, keep separate rows for each host", .only_for = "merge",
     .apply = set_by},

    {0, "keep", "TIME", "with `useq watch`, delete what is older than TIME: 7d", "Recordings",
     .only_for = "watch", .apply = set_keep},
    {0, "max-size", "SIZE", "with `useq watch`, keep the folder under SIZE: 1GiB",
     .only_for = "watch", .apply = set_max_size},
    {0, "without", "PARTS", "with `useq watch`, leave out latency, profile or why",
     .only_for = "watch", .apply = leave_out},
    {0, "at", "WHEN", "look at a recording at 03:12, \"10m ago\" and so on",
     .only_for = "report why diff", STRING(at)},
    {0, "for", "TIME", "how much of a recording to look at: 1m", .only_for = "report why diff",
     .apply = set_span_length},
    {0, "against", "WHEN", "with `useq diff`, the time to compare --at with", .only_for = "diff",
     STRING(against)},

    {0, "dry-run", NULL, "compile, load and attach, then exit", "Help and debugging",
     SWITCH(run.is_dry)},
    {0, "emit", "STAGE", "print the program as core, llvm, asm or obj", .apply = set_emit},
    {'v', NULL, NULL, "show tracing overhead at exit; with -l, show fields",
     SWITCH(run.is_verbose)},
    {'l', NULL, NULL, "the same as `useq list`", .command = command_list},
    {0, "info", NULL, "the same as `useq doctor`", .command = command_doctor},
    {0, "complete", "LINE", "print tab completions for LINE, for bash and zsh",
     .apply = ask_for_completions},
    {'h', "help", NULL, "print this help; after FILE, that script's help", .apply = ask_for_help},
    {'V', "version", NULL, "print the version", .command = command_version},
    {0},
};

// A flag's choices are those that it refuses an empty value for not being.
FlagSummaries flags_summarize(Arena *arena) {
    FlagSummaries summaries = {0};
    for (const Flag *flag = flags; flag->help; flag++) {
        FlagUse trial = {&(Options){0}, &(Diagnostics){.arena = arena}, .flag = "", .value = ""};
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

const Flag *flag_find(char letter, const char *name) {
    for (const Flag *flag = flags; flag->help; flag++)
        if (name ? flag->name && equal(flag->name, name) : flag->letter == letter)
            return flag;
    return NULL;
}

// The subcommands that take the flag, in words; null if the one that was given does.
static const char *other_owners(const Flag *flag, const FlagUse *use) {
    Arena *arena = use->diagnostics->arena;
    Strings owners = {0};
    for (char *rest = flag->only_for ? arena_strdup(arena, flag->only_for) : NULL; rest;) {
        const char *name = strsep(&rest, " ");
        if (use->options->command == subcommand_find(name))
            return NULL;
        vec_push(arena, &owners, arena_printf(arena, "`useq %s`", name));
    }
    return owners.count ? list_in_words(arena, &owners, "and") : NULL;
}

void flag_apply(const Flag *flag, FlagUse *use) {
    const char *owners = other_owners(flag, use);
    char *options = (char *)use->options;
    if (flag->value_name && !use->value)
        report_error(use->diagnostics, NO_SPAN, "%s needs a value: %s %s", use->flag, use->flag,
                     flag->value_name);
    else if (!flag->value_name && use->value)
        refuse_value(use, "no value");
    else if (owners)
        report_error(use->diagnostics, NO_SPAN, "%s is for %s", use->flag, owners);
    else if (flag->switch_at)
        *(bool *)(options + flag->switch_at) = true;
    else if (flag->string_at && *(const char **)(options + flag->string_at))
        report_error(use->diagnostics, NO_SPAN, "%s can be given only once", use->flag);
    else if (flag->string_at)
        *(const char **)(options + flag->string_at) = use->value;
    else if (flag->list_at)
        vec_push(use->diagnostics->arena, (Strings *)(options + flag->list_at), use->value);
    else if (flag->command)
        use->options->command = flag->command;
    else if (flag->apply)
        flag->apply(use);
}

void flags_suggest(Suggestion *suggestion) {
    for (const Flag *flag = flags; flag->help; flag++) {
        if (!flag->name)
            continue;
        if (strlen(suggestion->word) > 2 && starts_with(flag->name, suggestion->word))
            *suggestion = (Suggestion){suggestion->word, flag->name, .distance = 0};
        else
            suggestion_offer(suggestion, flag->name);
    }
}
