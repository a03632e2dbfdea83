#include "runtime/load/load_errors.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>

#include "host/kernel/machine.h"
#include "host/kernel/own_container.h"
#include "runtime/load/attach.h"

// The kernel's own code for "not supported", which leaks out of some calls.
enum { ENOTSUPP = 524 };

static const char USE_SUDO[] = "run useq as root, for example with sudo";
static const char USE_A_SOURCE[] = "use a source, such as `syscall` or `disk`, or a tracepoint: "
                                   "`useq list` shows them";

typedef struct {
    const char *reason, *help; // the latter may be null
} Explanation;

static const char *error_text(int error) {
    return strerror(error == ENOTSUPP ? EOPNOTSUPP : error);
}

static bool is_denial(int error) {
    return error == EPERM || error == EACCES;
}

static bool report_missing_privilege(Diagnostics *diagnostics, int error) {
    const char *missing = is_denial(error) ? machine_missing_capabilities() : NULL;
    if (missing)
        diagnostic_help(report_error(diagnostics, NO_SPAN,
                                     "tracing needs privilege: this process lacks %s", missing),
                        "%s", privilege_advice(USE_SUDO));
    return missing != NULL;
}

void report_map_error(Diagnostics *diagnostics, const PlanMap *map, int error) {
    if (report_missing_privilege(diagnostics, error))
        return;
    Diagnostic *diagnostic = report_error(
        diagnostics, NO_SPAN, "the kernel refused the map `%s`, of %u entries of %u bytes: %s",
        map->symbol, map->max_entries, map->key_size + map->value_size, error_text(error));
    if (error == ENOMEM || error == E2BIG)
        diagnostic_help(diagnostic, "use fewer or smaller keys, or lower max_map_keys or "
                                    "max_strlen in `config = { ... }`");
    else if (is_denial(error))
        diagnostic_help(
            diagnostic, "%s",
            container_advice(NEEDS_BPF_CALL,
                             "a container, a seccomp filter or a security module forbids "
                             "BPF here; run useq on the host, or in a privileged container"));
    else
        diagnostic_help(diagnostic, "`useq doctor` shows what this kernel can do");
}

static Explanation explain_kernel_function(const LoadError *refusal) {
    bool is_kprobe = attach_is_kprobe(refusal->kind);
    int error = refusal->error;
    if (is_kprobe && error == ENODEV)
        return (Explanation){"this kernel was built without kprobes", USE_A_SOURCE};
    if (is_denial(error))
        return (Explanation){is_kprobe ? "this kernel does not permit kprobes"
                                       : "this kernel does not permit fentry and fexit probes",
                             USE_A_SOURCE};
    if (!is_kprobe && error == ENOTSUPP)
        return (Explanation){"this kernel cannot attach fentry and fexit probes there",
                             "use kprobe or kretprobe; on arm64, fentry needs Linux 6.4"};
    if (error == ENOENT)
        return (Explanation){"the kernel has no such function; it may have been inlined",
                             USE_A_SOURCE};
    if (error == EADDRNOTAVAIL)
        return (Explanation){"several functions have that name, and their addresses are hidden",
                             "seeing them takes CAP_SYSLOG, and kernel.kptr_restrict below 2"};
    if (error == EILSEQ)
        return (Explanation){"no instruction starts at that offset", NULL};
    if (error == EINVAL && !refusal->detail)
        return (Explanation){"the kernel does not let that function be probed", USE_A_SOURCE};
    return (Explanation){NULL, USE_A_SOURCE};
}

bool is_refusal_of_instruction(int error) {
    return error == ENOTSUPP || error == EOPNOTSUPP || error == ENOEXEC;
}

static Explanation explain_user_function(const LoadError *refusal) {
    if (is_refusal_of_instruction(refusal->error))
        return (Explanation){"this kernel cannot probe the first instruction there",
                             "trace the function's caller"};
    if (refusal->error == ESTALE)
        return (Explanation){"its file has changed since useq read it", "run useq again"};
    if (refusal->error == ENODEV)
        return (Explanation){"this kernel was built without uprobes",
                             "use a kernel with CONFIG_UPROBE_EVENTS"};
    return (Explanation){refusal->error == ESRCH ? "the process has ended" : NULL, NULL};
}

static Explanation explain_watchpoint(int error) {
    if (error == ENOSPC)
        return (Explanation){"the processor's debug registers are all in use",
                             "most processors have four, which debuggers use too"};
    if (error == ENOENT || error == ENODEV)
        return (Explanation){"this kernel has no hardware breakpoints", NULL};
    if (error == EINVAL || error == EOPNOTSUPP)
        return (Explanation){"the processor cannot watch that address in that way",
                             "some cannot watch reads alone: try `rw`"};
    return (Explanation){error == ESRCH ? "the process has ended" : NULL, NULL};
}

static Explanation explain_perf_event(const LoadError *refusal) {
    int error = refusal->error;
    if (refusal->probe->perf_type == PERF_TYPE_BREAKPOINT)
        return explain_watchpoint(error);
    if (refusal->probe->perf_type != PERF_TYPE_SOFTWARE &&
        (error == ENOENT || error == EOPNOTSUPP || error == ENODEV))
        return (Explanation){"this machine has no such hardware counter",
                             "virtual machines often have none; `profile` samples by the clock"};
    if (error == EINVAL && refusal->probe->frequency)
        return (Explanation){"the kernel does not sample that fast",
                             "lower the rate, or raise kernel.perf_event_max_sample_rate"};
    return (Explanation){0};
}

// Finding a module's BTF takes it everywhere, and so does a uprobe's perf event. Debian's kernels
// ask it of every perf event, unless kernel.perf_event_paranoid is below 3.
static bool may_need_sys_admin(const LoadError *refusal) {
    if (attach_is_typed(refusal->kind))
        return refusal->probe->module != NULL;
    return program_type_for(refusal->kind, false).type != BPF_PROG_TYPE_RAW_TRACEPOINT;
}

static Explanation explain(const LoadError *refusal) {
    if (is_denial(refusal->error) && may_need_sys_admin(refusal) && machine_lacks_sys_admin())
        return (Explanation){
            "this kernel allows it only with CAP_SYS_ADMIN, which this process lacks",
            container_advice(NEEDS_SYS_ADMIN, USE_SUDO)};
    if (refusal->error == EMFILE || refusal->error == ENFILE)
        return (Explanation){"too many files are open",
                             "match fewer probes, or raise the limit with `ulimit -n`"};
    AttachKind kind = refusal->kind;
    if (attach_is_kprobe(kind) || kind == ATTACH_FENTRY || kind == ATTACH_FEXIT)
        return explain_kernel_function(refusal);
    if (kind == ATTACH_UPROBE || kind == ATTACH_URETPROBE)
        return explain_user_function(refusal);
    if (kind == ATTACH_PERF_EVENT)
        return explain_perf_event(refusal);
    if (refusal->error == E2BIG)
        return (Explanation){"it already carries as many programs as the kernel allows", NULL};
    return (Explanation){0};
}

void report_attach_error(Diagnostics *diagnostics, Severity severity, const LoadError *refusal,
                         size_t others) {
    if (severity == SEVERITY_ERROR && report_missing_privilege(diagnostics, refusal->error))
        return;
    Explanation explanation = explain(refusal);
    if (!explanation.reason)
        explanation.reason = refusal->detail ? refusal->detail : error_text(refusal->error);
    const char *more = others ? arena_printf(diagnostics->arena, " and %zu more", others) : "";
    const PlanProbe *probe = refusal->probe;
    if (severity == SEVERITY_WARNING) {
        report_warning(diagnostics, probe->span, "going on without %s%s: %s", probe->name, more,
                       explanation.reason);
        return;
    }
    Diagnostic *diagnostic = report_error(diagnostics, probe->span, "cannot attach to %s%s: %s",
                                          probe->name, more, explanation.reason);
    diagnostic_help(diagnostic, "%s",
                    explanation.help ? explanation.help
                                     : "`useq doctor` shows what this kernel can do");
}

Diagnostic *report_too_large(Diagnostics *diagnostics, Span span, const char *why) {
    Diagnostic *diagnostic =
        report_error(diagnostics, span, "this block is too large for the kernel: %s", why);
    diagnostic_help(diagnostic, "split it into several blocks");
    return diagnostic;
}

Diagnostic *report_own_bug(Diagnostics *diagnostics, Span span, const char *what, const char *why) {
    Diagnostic *diagnostic = report_error(diagnostics, span, "%s: %s", what, why);
    diagnostic_help(diagnostic, "this is a bug in useq, not in your program; please report it");
    return diagnostic;
}
