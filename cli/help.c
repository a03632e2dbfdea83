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
    text_add(&text, "useq traces a running Linux system with BPF. Tracing needs root.\n"
                    "Start with `useq use`, which does not, or with `sudo useq why`.\n"
                    "\n"
                    "Usage:\n"
                    "  useq [OPTIONS] -e PROGRAM [ARGS] [--PARAM VALUE ...]\n"
                    "  useq [OPTIONS] FILE [ARGS] [--PARAM VALUE ...]  FILE may be - for stdin\n");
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
                    "      a histogram of I/O latency for each disk, printed at Ctrl-C\n"
                    "  useq -e 'syscall: count(), p99(latency) by name top 10 every 1s' -p 812\n"
                    "      each second, the 10 most frequent system calls of process 812, and\n"
                    "      the time within which 99% of them finished (p99)\n"
                    "  useq -e 'tracepoint:raw_syscalls:sys_enter { @[comm] = count(); }' -d 5s\n"
                    "      bpftrace syntax: system calls by thread name (comm), for 5 seconds\n");
    return print_text(&text, NULL, diagnostics);
}

int command_version(Options *options, Diagnostics *diagnostics) {
    (void)options;
    Text text = {0};
    text_add(&text, "useq " USEQ_VERSION "\n");
    return print_text(&text, NULL, diagnostics);
}
