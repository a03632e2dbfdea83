#include "host/kernel/trampolines.h"

#include <bpf/bpf.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/text.h"
#include "host/kernel/empty_program.h"

bool kernel_may_preempt(Arena *arena) {
    struct utsname system;
    if (uname(&system) == 0 && !strstr(system.version, "PREEMPT"))
        return false;
    const char *models = file_contents(arena, "/sys/kernel/debug/sched/preempt", 256);
    return !strstr(models, "(none)") && !strstr(models, "(voluntary)");
}

bool kernel_attaches_fexit(uint32_t btf_id) {
    int program = empty_program_load(BPF_PROG_TYPE_TRACING, BPF_TRACE_FEXIT, btf_id);
    if (program < 0)
        return false;
    int link = bpf_raw_tracepoint_open(NULL, program);
    if (link >= 0)
        close(link);
    close(program);
    return link >= 0;
}
