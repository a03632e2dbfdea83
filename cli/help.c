#include "cli/commands.h"
#include "cli/flags.h"

// The man page is made from this text, where two spaces end a term.
static void add_entry(Text *text, const char *term, const char *meaning) {
    text_printf(text, "  %-20s  %s\n", term, meaning);
}

static void add_flags(Text *text, Arena *arena) {
    for (const Flag *flag = flags; flag->help; flag++) {
        if (flag->heading)
            text_printf(text, "\n%s:\n", flag->heading);
        Text term = {0};
        if (flag->letter)
            text_printf(&term, "-%c%s", flag->letter, flag->name ? ", " : "");
        if (flag->name)
            text_printf(&term, "--%s", flag->name);
        if (flag->value_name)
            text_printf(&term, " %s", flag->value_name);
        add_entry(text, text_finish(&term, arena), flag->help);
    }
}

int command_help(Options *options, Diagnostics *diagnostics) {
    (void)options;
    Text text = {0};
    text_add(&text,
             "useq traces a running Linux system with BPF.\n"
             "\n"
             "Usage:\n"
             "  useq [OPTIONS] -e PROGRAM [ARGS] [--PARAM VALUE ...]\n"
             "  useq [OPTIONS] FILE [ARGS] [--PARAM VALUE ...]        - is standard input\n");
    for (const Subcommand *subcommand = subcommands; subcommand->name; subcommand++)
        if (subcommand->summary)
            add_entry(&text,
                      arena_printf(diagnostics->arena, "useq %s %s", subcommand->name,
                                   subcommand->operands),
                      subcommand->summary);
    add_flags(&text, diagnostics->arena);
    text_add(&text, "\n"
                    "Examples:\n"
                    "  useq -e 'disk: hist(latency) by dev'\n"
                    "  useq -e 'syscall: count(), p99(latency) by name top 10 every 1s' -p 812\n"
                    "  useq -e 'tracepoint:raw_syscalls:sys_enter { @[comm] = count(); }' -d 5s\n");
    return print_text(&text, NULL, diagnostics);
}

int command_version(Options *options, Diagnostics *diagnostics) {
    (void)options;
    Text text = {0};
    text_add(&text, "useq " USEQ_VERSION "\n");
    return print_text(&text, NULL, diagnostics);
}
