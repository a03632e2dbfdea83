#include "runtime/load/probes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/proc/processes.h"
#include "runtime/load/load_errors.h"
#include "runtime/load/loader.h"
#include "runtime/load/self_table.h"
#include "runtime/load/uprobe_trial.h"

enum { MAX_PROGRAM_ARGUMENTS = 12 };

typedef struct {
    Attachments *probes;
    const Plan *plan;
    const Maps *maps;
    const Target *target;
    Diagnostics *diagnostics;
    Arena *arena;
    Object *object;
    Loader loader;
    bool is_verbose;
    // Whether each kind attaches in bulk here, once that has been tried.
    bool is_bulk_known[ATTACH_ITERATOR + 1], bulk_works[ATTACH_ITERATOR + 1];
} Attacher;

// The work on one program.
typedef struct {
    Attacher *attacher;
    const PlanProgram *program;
    AttachKind kind; // the program's, or that of the uprobes being attached
    LinkedProgram linked;
    int shared_fd[2]; // the copy that serves every probe, singly and in bulk; 0 until loaded
    EarlyLoad *early; // by probe, for as many as were loaded before any was attached
    size_t early_count;
    size_t refused_count;
    LoadError first_refusal;
    bool has_failed; // and said why
} AttachJob;

static void count_misses(AttachJob *job, int fd, uint64_t (*read)(int fd)) {
    Attacher *attacher = job->attacher;
    vec_push(attacher->arena, &attacher->probes->miss_counters,
             (MissCounter){fd, (size_t)(job->program - attacher->plan->programs.items), read});
}

static uint64_t program_misses(int program) {
    struct bpf_prog_info info;
    uint32_t size = sizeof info;
    memset(&info, 0, size);
    return bpf_obj_get_info_by_fd(program, &info, &size) == 0 ? info.recursion_misses : 0;
}

// Returns `link`, which may be a negative errno.
static int keep_link(AttachJob *job, int link) {
    if (link < 0)
        return link;
    Attachments *probes = job->attacher->probes;
    bool is_raw = job->kind == ATTACH_BTF_TRACEPOINT || job->kind == ATTACH_RAW_TRACEPOINT;
    vec_push(job->attacher->arena, is_raw ? &probes->raw_links : &probes->links, link);
    if (attach_is_kprobe(job->kind))
        count_misses(job, link, kprobe_misses);
    if (job->kind == ATTACH_TRACEPOINT || attach_is_kprobe(job->kind))
        probes->hides_misses |= !link_counts_misses(link);
    return link;
}

static bool may_go_without(const PlanProgram *program) {
    return is_run_by_kernel(program->attach) &&
           (program->on_refusal == MISSING_IGNORE || program->on_refusal == MISSING_WARN);
}

static void refuse(AttachJob *job, const PlanProbe *probe, int error, const char *detail) {
    LoadError refusal = {job->program->attach, probe, error, detail};
    if (!job->refused_count++)
        job->first_refusal = refusal;
    if ((!probe->is_optional && !may_go_without(job->program)) || error == EMFILE) {
        report_attach_error(job->attacher->diagnostics, SEVERITY_ERROR, &refusal, 0);
        job->has_failed = true;
    }
}

static void report_rejection(AttachJob *job, const VerifierResult *verdict) {
    const Attacher *attacher = job->attacher;
    Span span = object_source_of(attacher->object, &job->linked, verdict->instruction);
    if (attacher->is_verbose)
        fprintf(stderr, "The verifier's log:\n%s\n", verdict->log);
    Diagnostic *diagnostic =
        verdict->is_too_large
            ? report_too_large(attacher->diagnostics, job->program->span, verdict->reason)
            : report_own_bug(attacher->diagnostics, span.file ? span : job->program->span,
                             "the kernel's verifier rejected the code that useq made",
                             verdict->reason);
    if (!attacher->is_verbose)
        diagnostic_help(diagnostic, "-v shows the verifier's log");
    job->has_failed = true;
}

static bool needs_own_copy(const AttachJob *job) {
    return job->linked.index_loads.count || job->linked.cookie_loads.count;
}

static bool shares_one_copy(const AttachJob *job) {
    return !attach_is_typed(job->kind) && !needs_own_copy(job);
}

static int load(AttachJob *job, const LoadRequest *request) {
    size_t index = job->early_count ? (size_t)(request->probe - job->program->probes.items) : 0;
    EarlyLoad *early = index < job->early_count ? &job->early[index] : NULL;
    if (!early || !early->fd || early->request.is_for_bulk != request->is_for_bulk)
        return loader_load(&job->attacher->loader, request);
    int fd = early->fd;
    early->fd = 0;
    return fd;
}

// Negative once the failure has been dealt with.
static int program_for(AttachJob *job, const PlanProbe *probe, uint64_t cookie, bool is_for_bulk) {
    if (job->shared_fd[is_for_bulk])
        return job->shared_fd[is_for_bulk];
    LoadRequest request = {&job->linked, job->kind, probe, cookie, is_for_bulk};
    int fd = load(job, &request);
    if (fd < 0) {
        VerifierResult verdict = loader_explain(&job->attacher->loader, &request);
        if (verdict.blames_program)
            report_rejection(job, &verdict);
        else
            refuse(job, probe, -fd, *verdict.reason ? verdict.reason : NULL);
        return fd;
    }
    vec_push(job->attacher->arena, &job->attacher->probes->programs, fd);
    count_misses(job, fd, program_misses);
    if (shares_one_copy(job))
        job->shared_fd[is_for_bulk] = fd;
    return fd;
}

// Threads that are born later inherit the event. One that has just ended is no loss.
static int attach_to_threads(AttachJob *job, int program, const PlanProbe *probe) {
    Pids threads = procfs_threads(job->attacher->arena, probe->pid);
    int outcome = -ESRCH;
    vec_each (tid, &threads) {
        PlanProbe on_thread = *probe;
        on_thread.pid = *tid;
        int link = keep_link(job, attach_probe(job->kind, program, &on_thread, -1));
        if (link < 0 && link != -ESRCH)
            return link;
        outcome = link < 0 ? outcome : link;
    }
    return outcome;
}

static void attach_one(AttachJob *job, const PlanProbe *probe) {
    int fd = program_for(job, probe, probe_cookie(probe), false);
    if (fd < 0)
        return;
    if (job->kind == ATTACH_PERF_EVENT && probe->pid)
        fd = attach_to_threads(job, fd, probe);
    else if (job->kind == ATTACH_PERF_EVENT)
        fd = cpu_links_add(&job->attacher->probes->cpus, job->attacher->arena, fd, probe);
    else if (job->kind > ATTACH_INTERVAL)
        fd = keep_link(job, attach_probe(job->kind, fd, probe, 0));
    if (fd < 0)
        refuse(job, probe, -fd, NULL);
    else if (!is_run_by_kernel(job->kind))
        vec_push(job->attacher->arena, &job->attacher->probes->callables,
                 (Callable){job->program->attach, probe, fd});
    else
        job->attacher->probes->has_kernel_events = true;
}

// One bad probe spoils a link, so halving finds it while the others still share a few.
static void attach_bulk(AttachJob *job, int program, const PlanProbe *probes, size_t count) {
    if (job->has_failed)
        return;
    if (keep_link(job, attach_in_bulk(job->kind, program, probes, count)) >= 0) {
        job->attacher->probes->has_kernel_events = true;
    } else if (count == 1) {
        attach_one(job, probes);
    } else {
        attach_bulk(job, program, probes, count / 2);
        attach_bulk(job, program, probes + count / 2, count - count / 2);
    }
}

static size_t bulk_length(AttachJob *job, const PlanProbe *probes, size_t count) {
    Attacher *attacher = job->attacher;
    AttachKind kind = job->program->attach;
    if (attacher->is_bulk_known[kind] && !attacher->bulk_works[kind])
        return 0;
    size_t length = attach_bulk_length(job->kind, probes, needs_own_copy(job) ? 1 : count);
    if (length && !attacher->is_bulk_known[kind]) {
        attacher->is_bulk_known[kind] = true;
        attacher->bulk_works[kind] = attach_bulk_works(job->kind);
    }
    return attacher->bulk_works[kind] ? length : 0;
}

static void attach_all(AttachJob *job, const PlanProbe *probes, size_t count) {
    for (size_t done = 0; done < count && !job->has_failed;) {
        const PlanProbe *next = &probes[done];
        size_t length = bulk_length(job, next, count - done);
        int fd = length ? program_for(job, next, probe_cookie(next), true) : -1;
        if (fd >= 0)
            attach_bulk(job, fd, next, length);
        else if (!length)
            attach_one(job, next);
        done += fd >= 0 ? length : 1;
    }
}

static void attach_in_target(AttachJob *job, const PlanProbe *probes, size_t count) {
    Attacher *attacher = job->attacher;
    TargetUprobes **uprobes = &attacher->probes->target_uprobes;
    if (!*uprobes)
        *uprobes = target_uprobes_open(attacher->plan, attacher->maps, attacher->target,
                                       attacher->diagnostics);
    // The probes of an event share a cookie, and so can share a copy that has it built in.
    bool can_share = target_uprobes_are_inherited(*uprobes) ? !job->linked.index_loads.count
                                                            : !needs_own_copy(job);
    size_t most = can_share ? target_uprobes_largest_set(*uprobes) : 1;
    for (size_t done = 0; done < count && !job->has_failed;) {
        size_t left = count - done < most ? count - done : most;
        UprobeSet set = {&probes[done], attach_bulk_length(job->kind, &probes[done], left),
                         .kind = job->kind};
        set.is_bulk = !target_uprobes_are_inherited(*uprobes) && bulk_length(job, set.probes, 1);
        set.program =
            program_for(job, set.probes, target_uprobes_cookie(*uprobes, set), set.is_bulk);
        int error = set.program < 0 ? 0 : target_uprobes_add(*uprobes, set);
        for (size_t i = 0; error && i < set.count && !job->has_failed; i++)
            refuse(job, &set.probes[i], error, NULL);
        job->refused_count += set.program < 0 ? set.count - 1 : 0;
        done += set.count;
    }
    attacher->probes->has_kernel_events = true;
}

// A bulk link on one process is the quickest to close. But it looks for the process's memory in the
// first thread, which may have exited.
static bool suits_one_link(AttachJob *job, const PlanProbe *probe) {
    int pid = job->attacher->target->pid;
    return probe->reach == REACH_PROCESS && bulk_length(job, probe, 1) &&
           procfs_live_thread(pid) == pid;
}

// Those with the trait take the hook of the kernel's return probe.
static void attach_uprobes(AttachJob *job, uint32_t trait) {
    Attacher *attacher = job->attacher;
    VEC(PlanProbe) accepted = {0};
    vec_each (probe, &job->program->probes) {
        if ((probe->traits & SITE_KERNEL_RETURN) != trait || job->has_failed)
            continue;
        int error = uprobe_trial(probe, attacher->probes, attacher->arena);
        if (error)
            refuse(job, probe, error, NULL);
        else
            vec_push(attacher->arena, &accepted, *probe);
    }
    job->kind = trait ? ATTACH_URETPROBE : ATTACH_UPROBE;
    bool is_confined = accepted.count && accepted.items[0].reach != REACH_EVERY_PROCESS;
    if (is_confined && !suits_one_link(job, accepted.items)) {
        attach_in_target(job, accepted.items, accepted.count);
        return;
    }
    vec_each (probe, &accepted)
        probe->pid = is_confined ? attacher->target->pid : 0;
    attach_all(job, accepted.items, accepted.count);
}

static bool is_on_uprobes(const PlanProgram *program) {
    return program->attach == ATTACH_UPROBE || program->attach == ATTACH_URETPROBE;
}

// Which copies of a program uprobes need is known only once they have been tried.
static void plan_early_loads(AttachJob *job, EarlyLoads *loads) {
    const PlanProbe *probes = job->program->probes.items;
    size_t count = job->program->probes.count;
    if (!count || is_on_uprobes(job->program))
        return;
    job->early_count = shares_one_copy(job) ? 1 : count;
    job->early = arena_array(job->attacher->arena, EarlyLoad, job->early_count);
    for (size_t i = 0; i < job->early_count; i++) {
        job->early[i].request =
            (LoadRequest){&job->linked, job->kind, &probes[i], probe_cookie(&probes[i]),
                          bulk_length(job, &probes[i], count - i) > 0};
        vec_push(job->attacher->arena, loads, &job->early[i]);
    }
}

// A job for each program, or null once it has said why not.
static AttachJob *link_programs(Attacher *attacher, EarlyLoads *loads) {
    AttachJob *jobs = arena_array(attacher->arena, AttachJob, attacher->plan->programs.count);
    AttachJob *job = jobs;
    vec_each (program, &attacher->plan->programs) {
        *job = (AttachJob){.attacher = attacher, .program = program, .kind = program->attach};
        const char *problem = object_link(attacher->object, program->symbol, &job->linked);
        if (problem) {
            report_own_bug(attacher->diagnostics, program->span, "cannot link this code", problem);
            return NULL;
        }
        plan_early_loads(job++, loads);
    }
    return jobs;
}

static bool attach_program(AttachJob *job) {
    Attacher *attacher = job->attacher;
    const PlanProgram *program = job->program;
    size_t count = program->probes.count;
    if (is_on_uprobes(program)) {
        attach_uprobes(job, 0);
        attach_uprobes(job, SITE_KERNEL_RETURN);
    } else {
        attach_all(job, program->probes.items, count);
    }
    if (job->refused_count && !job->has_failed &&
        !(may_go_without(program) && program->on_refusal == MISSING_IGNORE)) {
        job->has_failed =
            !may_go_without(program) &&
            job->refused_count >= (program->probe_count < count ? program->probe_count : count);
        report_attach_error(attacher->diagnostics,
                            job->has_failed ? SEVERITY_ERROR : SEVERITY_WARNING,
                            &job->first_refusal, job->refused_count - 1);
    }
    attacher->probes->refused_count += job->refused_count;
    if (job->refused_count)
        vec_push(attacher->arena, &attacher->probes->partial_programs,
                 (int)(program - attacher->plan->programs.items));
    attacher->probes->hides_misses |= program->attach == ATTACH_PERF_EVENT;
    return !job->has_failed;
}

// These are attached backwards, so that two blocks on one probe run in the order of the script.
static bool runs_latest_first(const PlanProgram *program) {
    return program->attach >= ATTACH_KPROBE && program->attach <= ATTACH_PERF_EVENT;
}

static bool attach_self_table(Attacher *attacher) {
    if (attacher->plan->self_table == NONE)
        return true;
    int link = self_table_attach(&attacher->maps->items[attacher->plan->self_table]);
    if (link < 0)
        report_error(attacher->diagnostics, NO_SPAN,
                     "cannot attach to sched_process_free, which `self.` variables need here: %s",
                     strerror(-link));
    else
        vec_push(attacher->arena, &attacher->probes->links, link);
    return link >= 0;
}

bool probes_attach(Attachments *probes, const Plan *plan, const Maps *maps, const Target *target,
                   bool is_verbose, Diagnostics *diagnostics) {
    if (!plan->programs.count)
        return true;
    Arena *arena = diagnostics->arena;
    Attacher attacher = {probes,
                         plan,
                         maps,
                         target,
                         diagnostics,
                         arena,
                         object_open(arena, plan, maps),
                         .loader.arena = arena,
                         .is_verbose = is_verbose};
    bool is_fine = attacher.object != NULL;
    if (!is_fine)
        report_own_bug(diagnostics, NO_SPAN, "cannot load the program", "its object is damaged");
    EarlyLoads loads = {0};
    AttachJob *jobs = is_fine ? link_programs(&attacher, &loads) : NULL;
    is_fine = jobs && attach_self_table(&attacher);
    if (is_fine)
        loader_load_together(&attacher.loader, &loads);
    for (size_t i = 0; is_fine && i < plan->programs.count; i++)
        if (!runs_latest_first(&plan->programs.items[i]))
            is_fine = attach_program(&jobs[i]);
    // A function may be no more than its return, whose blocks must still come after its entry's.
    for (int is_return = 1; is_return >= 0; is_return--)
        for (size_t i = plan->programs.count; is_fine && i-- > 0;)
            if (runs_latest_first(&plan->programs.items[i]) &&
                (plan->programs.items[i].attach == ATTACH_URETPROBE) == is_return)
                is_fine = attach_program(&jobs[i]);
    vec_each (early, &loads)
        if ((*early)->fd > 0)
            close((*early)->fd);
    loader_close(&attacher.loader);
    object_close(attacher.object);
    return is_fine && target_uprobes_hold_root(probes->target_uprobes);
}

void probes_close(Attachments *probes) {
    Arena arena = {0};
    vec_each (link, &probes->cpus.probes)
        for (uint32_t cpu = 0; cpu < probes->cpus.cpu_count; cpu++)
            if (link->links[cpu] >= 0)
                vec_push(&arena, &probes->links, link->links[cpu]);
    // The kernel waits for a grace period if a tracepoint loses its first program before the
    // others.
    while (probes->raw_links.count)
        close(probes->raw_links.items[--probes->raw_links.count]);
    close_together(&probes->links);
    target_uprobes_close(probes->target_uprobes);
    vec_each (fd, &probes->programs)
        close(*fd);
    arena_free(&arena);
    *probes = (Attachments){0};
}

int callable_run(const Callable *callable) {
    if (callable->kind == ATTACH_ITERATOR)
        return iterator_run(callable->fd, NULL, NULL);
    uint64_t arguments[MAX_PROGRAM_ARGUMENTS] = {0};
    LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = arguments, .ctx_size_in = sizeof arguments);
    return -bpf_prog_test_run_opts(callable->fd, &options);
}

uint64_t *probes_missed_runs(const Attachments *probes, const Plan *plan, Arena *arena) {
    uint64_t *missed = arena_array(arena, uint64_t, plan->programs.count);
    vec_each (counter, &probes->miss_counters)
        missed[counter->program] += counter->read(counter->fd);
    return missed;
}
