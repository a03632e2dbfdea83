// useq doctor: what can be traced here. Each answer comes from a dry run of a small program, so it
// is the answer, and the advice, that a user's own program would get.
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/terminal.h"
#include "cli/commands.h"
#include "host/kernel/btf.h"
#include "host/kernel/features.h"
#include "host/kernel/machine.h"
#include "host/kernel/own_container.h"
#include "host/kernel/tracefs.h"
#include "runtime/load/attach.h"

enum { NAME_WIDTH = 20, VERDICT_WIDTH = 5 };

#define COUNTING(probe) probe " { @ = count(); }"

typedef struct {
    const char *name, *program;
    const char *purpose;
    AttachKind bulk_kind; // to ask whether wildcards attach in bulk; 0 for no such question
} Trial;

static const Trial probe_trials[] = {
    {"begin, interval", COUNTING("begin, interval:s:1"), .purpose = "start-up, timers and exit"},
    // With no field in use, it would be attached as a raw one.
    {"tracepoint", "tracepoint:sched:sched_switch { @ = max(args.next_prio); }",
     .purpose = "the kernel's own events"},
    {"rawtracepoint", COUNTING("rawtracepoint:sched_switch"), .purpose = "the same, at less cost"},
    {"kprobe", COUNTING("kprobe:vfs_read"), "kernel functions", ATTACH_KPROBE},
    {"fentry", COUNTING("fentry:vfs_read"), .purpose = "kernel functions, with typed arguments"},
    {"uprobe, usdt", COUNTING("uprobe:libc:getppid"), "programs and libraries", ATTACH_UPROBE},
    {"profile", COUNTING("profile:hz:1"), .purpose = "sampling by the clock"},
    {"software", COUNTING("software:page-faults:1000"), .purpose = "faults, switches, migrations"},
    {"hardware", COUNTING("hardware:cpu-cycles:1000000000"), .purpose = "the processor's counters"},
    {"iter", COUNTING("iter:task"), .purpose = "walking every task"},
};

typedef struct {
    Text text;
    Terminal terminal;
    Arena *arena;
} DoctorReport;

static void add_line(DoctorReport *report, const char *name, bool works, const char *words) {
    const char *verdict = works ? "yes" : "no";
    text_printf(&report->text, "  %-*s", NAME_WIDTH, name);
    if (report->terminal.color)
        text_printf(&report->text, "\033[%dm%-*s\033[0m", works ? 32 : 31, VERDICT_WIDTH, verdict);
    else
        text_printf(&report->text, "%-*s", VERDICT_WIDTH, verdict);
    text_add_printable(&report->text, words, strlen(words), report->terminal.utf8);
    text_add_char(&report->text, '\n');
}

static void add_advice(DoctorReport *report, const char *advice) {
    text_printf(&report->text, "  %*s%s\n", NAME_WIDTH + VERDICT_WIDTH, "", advice);
}

// False if nothing can be traced at all.
static bool add_basics(DoctorReport *report) {
    const char *missing = machine_missing_capabilities();
    add_line(report, "privilege", !missing,
             missing ? arena_printf(report->arena, "this process lacks %s", missing)
                     : "this process may load BPF programs");
    if (missing)
        add_advice(report, privilege_advice("run useq as root, for example with sudo"));

    KernelTypes *types = kernel_types_open(report->arena);
    const char *problem = kernel_types_problem(types);
    add_line(report, "BTF", !problem, problem ? problem : "the kernel describes its types");
    if (problem && is_in_container())
        add_advice(report, container_advice(NEEDS_BTF, NULL));
    kernel_types_close(types);

    Tracefs *tracefs = tracefs_open(report->arena);
    problem = tracefs_problem(tracefs);
    add_line(report, "tracefs", !problem, problem ? problem : "tracepoints can be listed");
    if (problem && is_in_container())
        add_advice(report, container_advice(NEEDS_TRACEFS, NULL));
    tracefs_close(tracefs);

    if (is_in_container()) {
        const char *advice = container_advice_on_names();
        add_line(report, "other containers", !advice,
                 advice ? "this container cannot see them" : "this container can see them");
        if (advice)
            add_advice(report, advice);
    }
    return !missing;
}

static void add_missing_features(DoctorReport *report) {
    const char *heading = "\nFeatures of BPF that this kernel lacks\n";
    for (KernelFeature feature = 0; feature < FEATURE_COUNT; feature++) {
        if (kernel_has(feature))
            continue;
        const FeatureFacts *facts = feature_facts(feature);
        text_printf(&report->text, "%s  %s (Linux %s): %s\n", heading, facts->name, facts->since,
                    facts->without);
        heading = "";
    }
}

static void try_program(DoctorReport *report, const Trial *trial, Target target) {
    Arena arena = {0};
    Diagnostics diagnostics = {.arena = &arena, .hide_warnings = true};
    SourceFile file = {"<doctor>", trial->program, .length = strlen(trial->program)};
    CompileOptions options = {.target = target};
    // Planting a uprobe in every process would disturb them for the sake of a question.
    if (trial->bulk_kind == ATTACH_UPROBE)
        options.target = (Target){TARGET_PROCESS, .description = "useq", .pid = getpid()};
    Text emitted = {0};
    const Plan *plan = compile(&file, &options, &diagnostics, &emitted);
    if (plan)
        run_plan(plan, &(RunOptions){.target = options.target, .is_dry = true}, &diagnostics);

    bool works = !diagnostics.pending.count;
    if (works) {
        add_line(report, trial->name, true, trial->purpose);
        if (trial->bulk_kind && !attach_bulk_works(trial->bulk_kind))
            add_advice(report, "this kernel attaches a wildcard's matches one by one, more slowly");
    } else {
        const Diagnostic *failure = diagnostics.pending.items[0];
        add_line(report, trial->name, false, failure->message);
        vec_each (remark, &failure->remarks)
            if (!remark->span.file && !strstr(remark->text, "useq doctor"))
                add_advice(report, remark->text);
    }
    text_free(&emitted);
    arena_free(&arena);
}

static void try_sources(DoctorReport *report) {
    Diagnostics diagnostics = {.arena = report->arena};
    Catalog catalog = compile_catalog("*", false, &(CompileOptions){0}, &diagnostics);
    text_add(&report->text, "\nSources\n");
    vec_each (entry, &catalog) {
        if (!entry->is_source || strchr(entry->name, ':'))
            continue;
        const char *doc = entry->doc ? entry->doc : "";
        Trial trial = {entry->name, arena_printf(report->arena, "%s: trace()", entry->name),
                       .purpose = doc_summary(report->arena, doc)};
        // A command that has no files gets no uprobes.
        Target target = {.kind = strstr(doc, "needs a target") ? TARGET_COMMAND : TARGET_NONE};
        try_program(report, &trial, target);
    }
}

int command_doctor(Options *options, Diagnostics *diagnostics) {
    if (options->operands.count) {
        report_error(diagnostics, NO_SPAN, "doctor takes no arguments, not `%s`",
                     options->operands.items[0]);
        return 1;
    }
    const char *path = options->run.output.path;
    DoctorReport report = {.terminal = terminal_detect(path ? -1 : STDOUT_FILENO),
                           .arena = diagnostics->arena};
    struct utsname system = {0};
    uname(&system);
    text_printf(&report.text, "useq " USEQ_VERSION " on Linux %s, %s, %u CPUs%s\n\nBasics\n",
                system.release, system.machine, machine_online_cpu_count(),
                machine_in_pid_namespace() ? ", inside a PID namespace" : "");
    if (add_basics(&report)) {
        add_missing_features(&report);
        text_add(&report.text, "\nProbes\n");
        for (size_t i = 0; i < COUNT_OF(probe_trials); i++)
            try_program(&report, &probe_trials[i], (Target){0});
        try_sources(&report);
    } else {
        text_add(&report.text, "\nProbes and sources cannot be tried without that privilege.\n");
    }
    return print_text(&report.text, path, diagnostics);
}
