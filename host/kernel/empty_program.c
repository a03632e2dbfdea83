#include "host/kernel/empty_program.h"

#include <bpf/bpf.h>

#include "base/vec.h"

int empty_program_load(enum bpf_prog_type type, enum bpf_attach_type attach_type, uint32_t btf_id) {
    const struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                    {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type,
                .attach_btf_id = btf_id);
    return bpf_prog_load(type, "useq_trial", "GPL", code, COUNT_OF(code), &options);
}
