#include "host/kernel/trampolines.h"

#include <bpf/bpf.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/text.h"

bool kernel_may_preempt(Arena *arena) {
    struct utsname system;
    if (uname(&system) == 0 && !strstr(system.version, "PREEMPT"))
        return false;
    const char *models = file_contents(arena, "/sys/kernel/debug/sched/preempt", 256);
    return !strstr(models, "(none)") && !strstr(models, "(voluntary)");
}

bool kernel_attaches_fexit(uint32_t btf_id) {
    const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                       {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_FEXIT,
                .attach_btf_id = btf_id);
    int program = bpf_prog_load(BPF_PROG_TYPE_TRACING, "useq_trial", "GPL", nothing,
                                COUNT_OF(nothing), &options);
    if (program < 0)
        return false;
    int link = bpf_raw_tracepoint_open(NULL, program);
    if (link >= 0)
        close(link);
    close(program);
    return link >= 0;
}
