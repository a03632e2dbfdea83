// useq use [RESOURCE...] [every DURATION]: the USE method over the whole machine.
#include <math.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/flags.h"
#include "host/kernel/stop_signals.h"
#include "host/kernel/wait.h"
#include "runtime/output/progress.h"
#include "runtime/use/thresholds.h"
#include "runtime/use/use.h"

// A CPU's time is counted in ticks of this length.
#define SHORTEST_PERIOD (10 * MILLISECOND)

typedef struct {
    ResourceSet resources;
    uint64_t period; // 0 for one window
    const char *command;
} UseRequest;

static void report_unknown_resource(const char *word, Diagnostics *diagnostics) {
    Diagnostic *diagnostic = report_error(diagnostics, NO_SPAN, "there is no resource `%s`", word);
    Suggestion suggestion = {.word = word};
    Text names = {0};
    suggestion_offer(&suggestion, "every");
    for (Resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        suggestion_offer(&suggestion, resource_name(resource));
        if (*word && (starts_with(resource_name(resource), word) ||
                      starts_with(word, resource_name(resource))))
            suggestion = (Suggestion){word, resource_name(resource), 0};
        text_add(text_separate(&names, ", "), resource_name(resource));
    }
    if (*word >= '0' && *word <= '9')
        diagnostic_help(diagnostic, "write `every %s` to repeat, or `-d %s` to measure that long",
                        word, word);
    else if (!diagnostic_suggest(diagnostic, &suggestion))
        diagnostic_help(diagnostic, "the resources are %s", names.bytes);
    text_free(&names);
}

static void read_period(const char *word, UseRequest *request, Diagnostics *diagnostics) {
    if (!word)
        report_error(diagnostics, NO_SPAN, "`every` needs a duration: every 1s");
    else if (request->period)
        report_error(diagnostics, NO_SPAN, "`every` can be given only once");
    else if (flags_read_duration("`every`", word, &request->period, diagnostics) &&
             request->period < SHORTEST_PERIOD)
        report_error(diagnostics, NO_SPAN,
                     "`every` takes at least 10ms: the kernel counts in ticks");
}

static bool read_request(const Options *options, UseRequest *request, Diagnostics *diagnostics) {
    const Strings *words = &options->operands;
    *request = (UseRequest){.command = "useq use"};
    for (size_t i = 0; i < words->count; i++) {
        Resource resource = resource_find(words->items[i]);
        if (equal(words->items[i], "every"))
            read_period(++i < words->count ? words->items[i] : NULL, request, diagnostics);
        else if (resource < RESOURCE_COUNT)
            request->resources |= 1U << resource;
        else
            report_unknown_resource(words->items[i], diagnostics);
    }
    vec_each (word, words)
        request->command = arena_printf(diagnostics->arena, "%s %s", request->command, *word);
    request->resources = request->resources ? request->resources : ALL_RESOURCES;
    if (options->program || options->run.is_dry || options->compile.emit ||
        options->compile.named.count)
        diagnostic_help(report_error(diagnostics, NO_SPAN, "`useq use` runs no program"),
                        "in a program, write `use()` or `disk: use()`");
    return !diagnostics->error_count;
}

typedef struct {
    const RunOptions *options;
    UseMonitor *monitor;
    Publisher out;
    Progress progress;
    int signals;
    uint64_t start, deadline;
} Sweep;

// False when the run should end first.
static bool sample_until(Sweep *sweep, uint64_t end, bool shows_progress) {
    TargetProcess *process = sweep->options->process;
    for (uint64_t now = clock_now(); now < end; now = clock_now()) {
        use_sample(sweep->monitor);
        if (shows_progress)
            progress_show(
                &sweep->progress, "Sampling. Press Ctrl-C to stop.",
                end == NEVER ? NAN : (double)(now - sweep->start) / (double)(end - sweep->start));
        // With nothing asked of it, the output can only report that its reader has gone.
        struct pollfd watched[] = {{sweep->signals, POLLIN, 0},
                                   {process ? process->fd : -1, POLLIN, 0},
                                   {sweep->out.sink.streams[STREAM_OUTPUT].fd, 0, 0}};
        uint64_t wake = clock_earlier(use_next_sample(sweep->monitor), end);
        if (wait_for_any(watched, COUNT_OF(watched), wake) &&
            (watched[0].revents || watched[2].revents || !watched[1].revents ||
             process_have_all_ended(process)))
            return false;
    }
    return end < sweep->deadline;
}

static void report_windows(Sweep *sweep, uint64_t period) {
    bool shows_progress = !period && sweep->deadline - sweep->start > NANOSECONDS_PER_SECOND;
    uint64_t end = sweep->start;
    for (bool goes_on = true; goes_on;) {
        // After Ctrl-Z, the windows that were missed are one long one.
        do
            end = period ? clock_after(end, period) : NEVER;
        while (end <= clock_now());
        goes_on = sample_until(sweep, clock_earlier(end, sweep->deadline), shows_progress);
        progress_erase(&sweep->progress);
        Arena arena = {0};
        UseReport report = use_close_window(sweep->monitor, &arena);
        publish(&sweep->out, (Entry){ENTRY_USE, .use = &report});
        arena_free(&arena);
        publisher_flush(&sweep->out);
        goes_on = goes_on && !sweep->out.sink.error;
    }
}

static int run_sweep(const RunOptions *options, const UseRequest *request,
                     Diagnostics *diagnostics) {
    TargetProcess *process = options->process;
    bool has_command = process && process->is_child;
    Sweep sweep = {options, .progress = progress_open(options->is_quiet || has_command)};
    if (!publisher_open(&sweep.out, &options->output, diagnostics))
        return 1;
    sweep.signals = stop_signals_open();
    publish_start(&sweep.out, request->command);
    sweep.start = clock_now();
    sweep.monitor = use_open(request->resources, &options->target);
    if (process)
        process_release(process);
    uint64_t duration = options->duration                ? options->duration
                        : request->period || has_command ? NEVER
                                                         : NANOSECONDS_PER_SECOND;
    sweep.deadline = clock_after(sweep.start, duration);
    report_windows(&sweep, request->period);
    use_close(sweep.monitor);
    if (!stop_signals_take(sweep.signals) && process)
        process_report_end(process, diagnostics);
    if (options->is_verbose) {
        ResultTable thresholds = thresholds_table(diagnostics->arena);
        publish(&sweep.out, (Entry){ENTRY_TABLE, .table = &thresholds});
    }
    publisher_finish(&sweep.out, (RunEnd){.duration = clock_now() - sweep.start});
    close(sweep.signals);
    return diagnostics->error_count > 0;
}

int command_use(Options *options, Diagnostics *diagnostics) {
    UseRequest request;
    if (!read_request(options, &request, diagnostics) || !find_target(options, diagnostics))
        return 1;
    return run_sweep(&options->run, &request, diagnostics);
}
