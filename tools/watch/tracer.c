#include "tools/watch/tracer.h"

#include <link.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "host/kernel/clock.h"
#include "host/proc/processes.h"
#include "results/formats/json/json.h"
#include "tools/watch/store.h"

#define PROFILE_MEASURES ": count() by comm, stack"

// The whole machine takes this many milliseconds between samples, however many CPUs it has, so the
// profile's cost is fixed. It is prime, to stay out of step with timers.
enum { SAMPLE_PERIOD = 97 };
// Past this many in a second, events and printed lines are counted as lost.
enum { MAX_LINES = 1000 };
enum { MAX_PRIVATE_KIB = 40 << 10, SMALLEST_MAPPED = 256 << 10 };
#define SHORTEST_LIFE (10 * MINUTE)

// Embedded by the build.
extern const char endings_useq[], latencies_useq[];

const SourceFile *tracer_built_in_program(Arena *arena, bool has_latencies, bool has_profile) {
    Text text = {0};
    text_add(&text, "config = { max_map_keys = 4096; perf_rb_pages = 64 }\n");
    text_add(&text, endings_useq);
    if (has_latencies)
        text_add(&text, latencies_useq);
    if (has_profile)
        text_printf(&text, "profile:ms:%u" PROFILE_MEASURES " where tid != 0\n",
                    SAMPLE_PERIOD * machine_online_cpu_count());
    size_t length = text.length;
    return arena_make(arena, SourceFile, "<watch>", text_finish(&text, arena), .length = length);
}

bool result_is_profile(const Result *result) {
    return starts_with(result->query, "profile:ms:") && strstr(result->query, PROFILE_MEASURES) &&
           result->key_names.count == 2 && result->tally_count == 1;
}

static int release_code(struct dl_phdr_info *object, size_t size, void *context) {
    (void)size, (void)context;
    uintptr_t page = (uintptr_t)getpagesize();
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
         part++)
        if (part->p_type == PT_LOAD && !(part->p_flags & PF_W))
            // NOLINTNEXTLINE(performance-no-int-to-ptr)
            madvise((void *)((object->dlpi_addr + part->p_vaddr) / page * page), part->p_memsz,
                    MADV_DONTNEED);
    return 0;
}

void release_unused_memory(void) {
    malloc_trim(0);
    dl_iterate_phdr(release_code, NULL);
}

typedef struct {
    bool is_live;
    Losses told;
    uint64_t second, line_count, dropped_count;
} TracerOutput;

static TracerOutput *output_of(Page *page) {
    if (!page->memory)
        page->memory = arena_new(page->lasting, TracerOutput);
    return page->memory;
}

// The first call comes as soon as the run is under way.
static void add_losses(Page *page, const Losses *so_far) {
    TracerOutput *output = output_of(page);
    if (!output->is_live) {
        release_unused_memory();
        text_add(page->text, LIVE_LINE);
    }
    output->is_live = true;
    // Reading a file of symbols takes far more than is kept of it.
    malloc_trim(0);
    Losses total = *so_far;
    total.events += output->dropped_count;
    RunEnd news = {.lost.advice = so_far->advice};
    bool has_news = false;
    for (size_t i = 0; i < LOSS_KINDS; i++) {
        news.lost.counts[i] = total.counts[i] - MIN(total.counts[i], output->told.counts[i]);
        output->told.counts[i] += news.lost.counts[i];
        has_news |= news.lost.counts[i] != 0;
    }
    if (output->dropped_count)
        vec_push(page->scratch, &news.lost.advice,
                 "the recorder keeps 1,000 events a second; narrow the filter, or count them");
    if (has_news)
        segment_add_entry(page->text, &(Entry){ENTRY_END, .end = &news});
}

static void add_end(Page *page, const RunEnd *end) {
    add_losses(page, &end->lost);
}

static void add_limited(Page *page, Entry entry) {
    TracerOutput *output = output_of(page);
    uint64_t second = clock_now() / SECOND;
    output->line_count = second == output->second ? output->line_count + 1 : 1;
    output->second = second;
    if (output->line_count <= MAX_LINES)
        segment_add_entry(page->text, &entry);
    else
        output->dropped_count++;
}

static void add_event(Page *page, const Event *event) {
    add_limited(page, (Entry){ENTRY_EVENT, .event = event});
}

static void add_map(Page *page, const Result *map) {
    add_limited(page, (Entry){ENTRY_MAP, .result = map});
}

static void add_value(Page *page, const Value *value) {
    add_limited(page, (Entry){ENTRY_VALUE, .value = value});
}

static void add_message(Page *page, const Message *message) {
    add_limited(page, (Entry){ENTRY_MESSAGE, .message = message});
}

// The recorder has the whole sweep already.
static void skip_use(Page *page, const UseReport *report) {
    (void)page, (void)report;
}

static const OutputFormat lines_format = {.name = "json",
                                          .frames_every_run = true,
                                          .is_verbatim = true,
                                          .end = add_end,
                                          .explanations = EXPLANATIONS_AS_ROWS,
                                          .result = json_add_result,
                                          .event = add_event,
                                          .map = add_map,
                                          .value = add_value,
                                          .message = add_message,
                                          .use = skip_use,
                                          .check = json_add_check,
                                          .losses = add_losses};

static int trace(const void *context) {
    const Tracer *tracer = context;
    Arena arena = {0};
    Diagnostics diagnostics = {&arena, .hide_warnings = tracer->hides_warnings};
    // Names are read for every process that is sampled, for weeks: none may be fetched.
    if (tracer->is_built_in)
        unsetenv("DEBUGINFOD_URLS");
    // A large block goes back to the kernel as soon as it is freed, and no huge page keeps it.
    mallopt(M_MMAP_THRESHOLD, SMALLEST_MAPPED);
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    const Plan *plan = compile(tracer->file, &tracer->compile, &diagnostics, &(Text){0});
    RunOptions options = {tracer->compile.target,
                          .output.format = &lines_format,
                          .max_overhead = tracer->max_overhead,
                          .is_quiet = true,
                          .is_recorded = true,
                          .saves_memory = tracer->compile.saves_memory};
    if (plan)
        run_plan(plan, &options, &diagnostics);
    diagnostics_flush(&diagnostics, stderr);
    return !plan ? TRACER_REFUSED_PROGRAM : diagnostics.error_count ? TRACER_FAILED : TRACER_DONE;
}

bool tracer_start(Tracer *tracer) {
    Target *target = &tracer->compile.target;
    // A command is running by the time of a second start.
    if (tracer->started_at) {
        target->kind = target->kind == TARGET_COMMAND ? TARGET_PROCESS : target->kind;
        target->command_pid = 0;
    }
    tracer->compile.default_every = SYNC_PERIOD;
    tracer->compile.places_events = !tracer->is_built_in;
    tracer->started_at = clock_now();
    tracer->restart_at = 0;
    tracer->is_live = false;
    return child_start(&tracer->child, trace, tracer, SIGTERM, -1);
}

bool tracer_has_grown(const Tracer *tracer) {
    if (!tracer->child.pid || clock_now() - tracer->started_at < SHORTEST_LIFE)
        return false;
    Arena arena = {0};
    double size = nth_number(procfs_status(&arena, tracer->child.pid, "RssAnon"), 0);
    arena_free(&arena);
    return size > MAX_PRIVATE_KIB;
}
