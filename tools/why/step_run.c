#include "tools/why/step_run.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compiler/compiler.h"
#include "host/proc/priority.h"
#include "runtime/run.h"
#include "tools/why/step_output.h"

enum { MAX_ERROR_BYTES = 1 << 20, READ_BYTES = 65536 };

static _Noreturn void run_step(const Step *step, const Target *target, StepBudget budget,
                               pid_t parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(1);
    if (budget.yields)
        priority_yield();
    Arena arena = {0};
    Diagnostics diagnostics = {.arena = &arena, .hide_warnings = true};
    SourceFile file = {arena_printf(&arena, "stdlib/why/%s.useq", step->name), step->program,
                       .length = strlen(step->program)};
    Text emitted = {0};
    CompileOptions compiling = {*target, .is_brief = !step->lasts};
    const Plan *plan = compile(&file, &compiling, &diagnostics, &emitted);
    RunOptions options = {.target = *target,
                          .output.format = &step_format,
                          .max_overhead = budget.max_overhead,
                          .grace = budget.grace,
                          .stops_sooner = budget.stops_sooner,
                          .has_yielded = budget.yields,
                          .is_quiet = true};
    int status = plan ? run_plan(plan, &options, &diagnostics) : 1;
    diagnostics_flush(&diagnostics, stderr);
    _exit(status);
}

bool step_start(StepRun *run, StepKind kind, const Target *target, StepBudget budget) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    int errors = memfd_create("errors", MFD_CLOEXEC);
    pid_t parent = getpid(), pid = errors < 0 ? -1 : fork();
    if (pid == 0) {
        dup2(ends[1], STDOUT_FILENO);
        dup2(errors, STDERR_FILENO);
        run_step(&steps[kind], target, budget, parent);
    }
    int error = errno;
    close(ends[1]);
    if (pid > 0) {
        *run = (StepRun){
            .pid = pid, .output = ends[0], .errors = errors, .is_yielding = budget.yields};
        return true;
    }
    close(ends[0]);
    if (errors >= 0)
        close(errors);
    errno = error;
    return false;
}

// A run opens once its probes are live, and has nothing to add after its end, however long it then
// takes to detach them.
void step_read(StepRun *run) {
    char bytes[READ_BYTES];
    ssize_t length = read(run->output, bytes, sizeof bytes);
    if (length > 0) {
        text_append(&run->received, bytes, (size_t)length);
        run->is_live = true;
        run->is_yielding = false;
    }
    if (length <= 0 || step_output_is_complete(&run->received)) {
        close(run->output);
        run->output = -1;
    }
}

void step_pause(StepRun *run, bool is_paused) {
    run->is_paused = is_paused;
    kill(run->pid, is_paused ? SIGSTOP : SIGCONT);
}

void step_end_yield(StepRun *run) {
    if (run->is_yielding)
        priority_restore(run->pid);
    run->is_yielding = false;
}

void step_stop(StepRun *run) {
    // Even ending takes CPU time.
    step_end_yield(run);
    if (run->output >= 0)
        kill(run->pid, run->is_live && !run->is_paused ? SIGTERM : SIGKILL);
}

static const char *first_error(Arena *arena, int fd) {
    static const char LABEL[] = "error: ";
    Text errors = {0};
    lseek(fd, 0, SEEK_SET);
    text_read_fd(&errors, fd, MAX_ERROR_BYTES);
    const char *error = strstr(text_finish(&errors, arena), LABEL);
    error = error ? error + strlen(LABEL) : NULL;
    return error ? arena_strndup(arena, error, strcspn(error, "\n")) : NULL;
}

StepResult step_finish(StepRun *run, Arena *arena) {
    kill(run->pid, SIGKILL);
    // One that is stuck in the kernel must not hold the findings up.
    waitpid(run->pid, NULL, WNOHANG);
    if (run->output >= 0)
        close(run->output);
    StepResult step_result = step_output_read(arena, &run->received);
    if (!step_result.seconds)
        step_result.problem = first_error(arena, run->errors);
    close(run->errors);
    text_free(&run->received);
    *run = (StepRun){0};
    return step_result;
}
