#include "runtime/read/self_reader.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include "host/kernel/machine.h"
#include "runtime/load/attach.h"

enum {
    LOAD = BPF_LDX | BPF_MEM | BPF_DW,
    COPY = BPF_ALU64 | BPF_MOV | BPF_X,
    SET = BPF_ALU64 | BPF_MOV | BPF_K,
    SET_WIDE = BPF_LD | BPF_DW,
    SKIP_IF_ZERO = BPF_JMP | BPF_JEQ | BPF_K,
    CALL = BPF_JMP | BPF_CALL,
    EXIT = BPF_JMP | BPF_EXIT,
};

// if (context->task && (value = bpf_task_storage_get(selves, context->task, NULL, 0)))
//     bpf_seq_write(context->meta->seq, value, sizeof *value);
static int load_program(const Map *selves, uint32_t task_iterator) {
    const struct bpf_insn code[] = {
        {COPY, .dst_reg = 6, .src_reg = 1},
        {LOAD, .dst_reg = 2, .src_reg = 6, .off = 8},
        {SKIP_IF_ZERO, .dst_reg = 2, .off = 11},
        {SET_WIDE, .dst_reg = 1, .src_reg = BPF_PSEUDO_MAP_FD, .imm = selves->fd},
        {0},
        {SET, .dst_reg = 3},
        {SET, .dst_reg = 4},
        {CALL, .imm = BPF_FUNC_task_storage_get},
        {SKIP_IF_ZERO, .dst_reg = 0, .off = 5},
        {LOAD, .dst_reg = 1, .src_reg = 6},
        {LOAD, .dst_reg = 1, .src_reg = 1},
        {COPY, .dst_reg = 2, .src_reg = 0},
        {SET, .dst_reg = 3, .imm = (int32_t)selves->layout->value_size},
        {CALL, .imm = BPF_FUNC_seq_write},
        {SET, .dst_reg = 0},
        {.code = EXIT},
    };
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_ITER,
                .attach_btf_id = task_iterator);
    return bpf_prog_load(BPF_PROG_TYPE_TRACING, "useq_selves", "GPL", code, COUNT_OF(code),
                         &options);
}

static int open_link(const Map *selves, uint32_t task_iterator) {
    int program = load_program(selves, task_iterator);
    if (program < 0)
        return program;
    int link = bpf_link_create(program, 0, BPF_TRACE_ITER, NULL);
    close(program);
    return link;
}

typedef struct {
    SelfVisitor *visit;
    void *context;
    size_t size;
} TableVisit;

static void visit_entry(void *context, const uint8_t *key, const uint8_t *value) {
    const TableVisit *table = context;
    (void)key;
    table->visit(table->context, value, table->size);
}

bool self_reader_visit(SelfReader *reader, const Map *selves, uint32_t task_iterator,
                       SelfVisitor *visit, void *context) {
    if (selves->layout->type == BPF_MAP_TYPE_HASH)
        return map_each(selves, 1, false, visit_entry,
                        &(TableVisit){visit, context, selves->layout->value_size}) == 0;
    if (!reader->link)
        reader->link = open_link(selves, task_iterator);
    // An iterator goes over the reader's PID namespace, but probes fire in all.
    return reader->link > 0 && iterator_run(reader->link, visit, context) == 0 &&
           !machine_in_pid_namespace();
}

void self_reader_close(SelfReader *reader) {
    if (reader->link > 0)
        close(reader->link);
    *reader = (SelfReader){0};
}
