#include "cli/commands.h"

int command_help(Options *options, Diagnostics *diagnostics) {
    (void)options;
    Text text = {0};
    text_add(&text,
             "useq traces a running Linux system with BPF.\n"
             "\n"
             "Usage:\n"
             "  useq [OPTIONS] -e PROGRAM [ARGS] [--PARAM VALUE ...]\n"
             "  useq [OPTIONS] FILE [ARGS] [--PARAM VALUE ...]        - is standard input\n"
             "  useq use [RESOURCE...] [every TIME]   utilization, saturation and errors\n"
             "  useq sixty            the 60-second checklist; with -v, every row\n"
             "  useq why              find what slows the machine, or a target, and show why\n"
             "  useq stat             CPU counters of -c CMD or -p PID, and what bounds it\n"
             "  useq report FILE      print a run that --save kept, in any format\n"
             "  useq diff OLD NEW     compare a saved run with its baseline\n"
             "  useq merge FILE...    join the saved runs of many hosts\n"
             "  useq list [PATTERN]   sources and probes; with -v, their fields\n"
             "  useq lab [LESSON]     exercises in finding the cause of a slowdown\n"
             "  useq doctor           what this machine allows, and how to mend the rest\n");
    options_add_help(&text);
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
