#include "runtime/load/self_table.h"

#include <bpf/bpf.h>
#include <unistd.h>

// bpf_map_delete_elem(selves, &context->task);
// Unlike a script's probes it runs while the trace is not live, so no task inherits another's
// entry.
int self_table_attach(const Map *selves) {
    const struct bpf_insn code[] = {
        {BPF_LDX | BPF_MEM | BPF_DW, .dst_reg = 1, .src_reg = 1},
        {BPF_STX | BPF_MEM | BPF_DW, .dst_reg = 10, .src_reg = 1, .off = -8},
        {BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = 2, .src_reg = 10},
        {BPF_ALU64 | BPF_ADD, .dst_reg = 2, .imm = -8},
        {BPF_LD | BPF_DW, .dst_reg = 1, .src_reg = BPF_PSEUDO_MAP_FD, .imm = selves->fd},
        {0},
        {BPF_JMP | BPF_CALL, .imm = BPF_FUNC_map_delete_elem},
        {BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = 0},
        {.code = BPF_JMP | BPF_EXIT},
    };
    int program = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "useq_selves", "GPL", code,
                                COUNT_OF(code), NULL);
    if (program < 0)
        return program;
    int link = bpf_raw_tracepoint_open("sched_process_free", program);
    close(program);
    return link;
}
