// Probes that fire by the clock, a counter or a debug register, and at the start and end of a run.
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>

#include "compiler/probes/provider.h"

enum { SHORTEST_CLOCK_PERIOD = 10000 }; // nanoseconds

static void search_once(Search *search) {
    search_add(search, "%s", "")->plan.name = search->pattern.text;
}

static Probe *add_as_written(Search *search) {
    const char **parts = search->parts.items;
    return search->parts.count == 1 ? search_add(search, "%s", parts[0])
                                    : search_add(search, "%s:%s", parts[0], parts[1]);
}

static uint64_t read_count(Search *search, const char *text, bool *is_duration) {
    const char *problem = NULL;
    const Node *number = parse_number(search->c->arena, text, NO_SPAN, &problem);
    if (!number || number->kind != NODE_INTEGER || number->integer <= 0 ||
        number->integer > INT64_MAX ||
        !(unit_is_none(number->unit) || (is_duration && unit_equal(number->unit, UNIT_DURATION))))
        return 0;
    if (is_duration)
        *is_duration = !unit_is_none(number->unit);
    return (uint64_t)number->integer;
}

// `hz:99`, `ms:10` or `10ms`. False after reporting.
static bool read_rate(Search *search, PlanProbe *plan) {
    const char **parts = search->parts.items;
    bool is_duration = false;
    if (search->parts.count == 1) {
        uint64_t period = read_count(search, parts[0], &is_duration);
        plan->period = is_duration || period >= 1000 ? period : 0;
    } else if (equal(parts[0], "hz")) {
        plan->frequency = read_count(search, parts[1], NULL);
    } else if (read_count(search, parts[1], NULL)) {
        plan->period = read_count(
            search, arena_printf(search->c->arena, "%s%s", parts[1], parts[0]), &is_duration);
        plan->period = is_duration ? plan->period : 0;
    }
    if (!plan->period && !plan->frequency)
        diagnostic_help(error_at(search->c, search->pattern.span, "this is not a rate"),
                        "write `%s`, with hz, s, ms or us and a number above 0",
                        search->provider->usage);
    return plan->period || plan->frequency;
}

static void search_interval(Search *search) {
    PlanProbe *plan = &add_as_written(search)->plan;
    if (read_rate(search, plan) && plan->frequency) {
        plan->period = plan->frequency < 1000000000 ? 1000000000 / plan->frequency : 1;
        plan->frequency = 0;
    }
}

static void search_profile(Search *search) {
    // 99 Hz keeps out of step with timers that tick on round numbers.
    PlanProbe *plan =
        &(search->parts.count ? add_as_written(search) : search_add(search, "hz:99"))->plan;
    plan->perf_type = PERF_TYPE_SOFTWARE;
    plan->perf_config = PERF_COUNT_SW_CPU_CLOCK;
    if (search->parts.count)
        read_rate(search, plan);
    else
        plan->frequency = 99;
    if (plan->period && plan->period < SHORTEST_CLOCK_PERIOD)
        warn_at(search->c, search->pattern.span,
                "the kernel samples at most once in 10us, so counts will be lower than this "
                "rate gives");
}

typedef struct {
    const char *name, *alias;
    uint64_t config, period;
} PerfEvent;

static const PerfEvent software_events[] = {
    {"alignment-faults", NULL, PERF_COUNT_SW_ALIGNMENT_FAULTS, 1},
    {"bpf-output", NULL, PERF_COUNT_SW_BPF_OUTPUT, 1},
    {"context-switches", "cs", PERF_COUNT_SW_CONTEXT_SWITCHES, 1000},
    {"cpu-clock", "cpu", PERF_COUNT_SW_CPU_CLOCK, 1000000},
    {"cpu-migrations", NULL, PERF_COUNT_SW_CPU_MIGRATIONS, 1},
    {"dummy", NULL, PERF_COUNT_SW_DUMMY, 1},
    {"emulation-faults", NULL, PERF_COUNT_SW_EMULATION_FAULTS, 1},
    {"major-faults", NULL, PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1},
    {"minor-faults", NULL, PERF_COUNT_SW_PAGE_FAULTS_MIN, 100},
    {"page-faults", "faults", PERF_COUNT_SW_PAGE_FAULTS, 100},
    {"task-clock", NULL, PERF_COUNT_SW_TASK_CLOCK, 1000000},
    {0},
};

static const PerfEvent hardware_events[] = {
    {"backend-stalls", NULL, PERF_COUNT_HW_STALLED_CYCLES_BACKEND, 1000000},
    {"branch-instructions", "branches", PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 100000},
    {"branch-misses", NULL, PERF_COUNT_HW_BRANCH_MISSES, 100000},
    {"bus-cycles", NULL, PERF_COUNT_HW_BUS_CYCLES, 100000},
    {"cache-misses", NULL, PERF_COUNT_HW_CACHE_MISSES, 1000000},
    {"cache-references", NULL, PERF_COUNT_HW_CACHE_REFERENCES, 1000000},
    {"cpu-cycles", "cycles", PERF_COUNT_HW_CPU_CYCLES, 1000000},
    {"frontend-stalls", NULL, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, 1000000},
    {"instructions", NULL, PERF_COUNT_HW_INSTRUCTIONS, 1000000},
    {"ref-cycles", NULL, PERF_COUNT_HW_REF_CPU_CYCLES, 1000000},
    {0},
};

static void search_events(Search *search) {
    bool is_hardware = equal(search->provider->name, "hardware");
    const PerfEvent *events = is_hardware ? hardware_events : software_events;
    const char *name = search->parts.items[0];
    const char *count = search->parts.count > 1 ? search->parts.items[1] : "";
    uint64_t period = read_count(search, count, NULL);
    if (*count && !period && !has_wildcard(count))
        error_at(search->c, search->pattern.span, "the count must be a number above 0");
    Suggestion suggestion = {.word = name};
    for (const PerfEvent *event = events; event->name; event++) {
        suggestion_offer(&suggestion, event->name);
        bool is_alias = event->alias && equal(name, event->alias);
        if (!is_alias && !wildcard_match(name, event->name))
            continue;
        PlanProbe *plan =
            &search_add(search, "%s:%s", is_alias ? name : event->name, period ? count : "")->plan;
        plan->perf_type = is_hardware ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE;
        plan->perf_config = event->config;
        plan->period = period ? period : event->period;
    }
    const char *kind = search->provider->name;
    const char *listing = arena_printf(search->c->arena, "`useq list '%s:*'` shows them", kind);
    search_miss(search, search_help(search, &suggestion, listing), "there is no %s event `%s`",
                kind, name);
}

// HW_BREAKPOINT_*, or 0 for a mode that no processor has.
static uint32_t watched_accesses(const char *mode) {
    return equal(mode, "r")                  ? HW_BREAKPOINT_R
           : equal(mode, "w")                ? HW_BREAKPOINT_W
           : equal(mode, "x")                ? HW_BREAKPOINT_X
           : equals_one_of(mode, "rw", "wr") ? HW_BREAKPOINT_RW
                                             : 0;
}

static void search_watchpoint(Search *search) {
    Compiler *c = search->c;
    const char **parts = search->parts.items, *problem = NULL;
    const Node *number = parse_number(c->arena, parts[0], NO_SPAN, &problem);
    uint64_t address = number && number->kind == NODE_INTEGER && number->integer > 0
                           ? (uint64_t)number->integer
                           : 0;
    uint64_t length = read_count(search, parts[1], NULL);
    PlanProbe *plan = &search_add(search, "%s:%s:%s", parts[0], parts[1], parts[2])->plan;
    plan->perf_type = PERF_TYPE_BREAKPOINT;
    plan->period = 1;
    plan->watched_address = address;
    plan->watched_accesses = watched_accesses(parts[2]);
    // The kernel takes only this length for an instruction.
    plan->watched_length =
        plan->watched_accesses == HW_BREAKPOINT_X ? sizeof(long) : (uint32_t)length;
    if (target_confines(&c->options->target) && address < c->arch->first_kernel_address)
        plan->pid = c->options->target.pid;
    if (!address)
        diagnostic_help(
            error_at(c, search->pattern.span, "a watchpoint needs an address, as a number"),
            "write `%s`; useq does not stop a process to take one from an argument",
            search->provider->usage);
    else if (!plan->watched_accesses)
        error_at(c, search->pattern.span, "a watchpoint's mode is r, w, rw or x");
    else if (!length || !ctype_integer(length, false))
        error_at(c, search->pattern.span, "a watchpoint's length is 1, 2, 4 or 8");
    else if (plan->watched_accesses != HW_BREAKPOINT_X && address % length)
        error_at(c, search->pattern.span,
                 "a watchpoint's address must be a multiple of its length");
}

// What the kernel knows of the sample. `addr` is where a page fault happened.
static Arguments sample_arguments(Compiler *c, const Probe *probe) {
    (void)probe;
    static const char *const names[] = {"sample_period", "addr"};
    const CType *sample = kernel_type(c->kernel, "struct bpf_perf_event_data");
    Arguments arguments = {0};
    for (size_t i = 0; sample && i < COUNT_OF(names); i++) {
        CMember member;
        if (ctype_find_member(sample, names[i], &member, NULL))
            vec_push(c->arena, &arguments,
                     (Argument){names[i], member.type, AT_CONTEXT, .size = sizeof(uint64_t),
                                .offset = (uint32_t)(member.bit_offset / 8)});
    }
    return arguments;
}

const Provider timer_providers[] = {
    {"begin", .usage = "begin", .flags = PROVIDER_TIMED, .attach = ATTACH_BEGIN,
     .search = search_once},
    {"end", .usage = "end", .flags = PROVIDER_TIMED, .attach = ATTACH_END, .search = search_once},
    {"interval", "i", .usage = "interval:s:1", 1, 2, PROVIDER_TIMED, ATTACH_INTERVAL,
     search_interval},
    {"profile", "p", .usage = "profile:hz:99", 0, 2, PROVIDER_REGISTERS | PROVIDER_COST,
     ATTACH_PERF_EVENT, search_profile},
    {"hardware", "h", .usage = "hardware:EVENT:COUNT", 1, 2, PROVIDER_REGISTERS | PROVIDER_COST,
     ATTACH_PERF_EVENT, search_events, sample_arguments, "hardware:*"},
    {"software", "s", .usage = "software:EVENT:COUNT", 1, 2, PROVIDER_REGISTERS | PROVIDER_COST,
     ATTACH_PERF_EVENT, search_events, sample_arguments, "software:*"},
    {"watchpoint", "w", .usage = "watchpoint:ADDRESS:LENGTH:MODE", 3, 3, PROVIDER_REGISTERS,
     ATTACH_PERF_EVENT, search_watchpoint},
    {0},
};
