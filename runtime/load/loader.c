#include "runtime/load/loader.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/parallel.h"
#include "host/kernel/machine.h"
#include "runtime/load/own_btf.h"

// The most that older kernels take. The reason comes last, and they keep only the start.
enum { LOG_SIZE = UINT32_MAX >> 8, LONGEST_MODULE_NAME = 64 };

enum { WORTH_A_THREAD = 200 }; // instructions

static bool is_btf_of(int fd, const char *module) {
    char name[LONGEST_MODULE_NAME] = "";
    struct bpf_btf_info info = {.name = (uintptr_t)name, .name_len = sizeof name};
    uint32_t size = sizeof info;
    return bpf_obj_get_info_by_fd(fd, &info, &size) == 0 && info.kernel_btf && equal(name, module);
}

static int find_module_btf(const char *module) {
    for (uint32_t id = 0;;) {
        int status = bpf_btf_get_next_id(id, &id);
        if (status < 0)
            return status;
        int fd = bpf_btf_get_fd_by_id(id);
        if (fd < 0)
            continue;
        if (is_btf_of(fd, module))
            return fd;
        close(fd);
    }
}

// 0 stands for vmlinux.
static int module_btf(Loader *loader, const char *module) {
    if (!module)
        return 0;
    const int *known = table_get(&loader->module_btfs, module);
    if (known)
        return *known;
    int fd = find_module_btf(module);
    table_set(loader->arena, &loader->module_btfs, module,
              arena_copy(loader->arena, &fd, sizeof fd));
    return fd;
}

// Opens what loads share. After this, load() only reads the loader.
static void prepare(Loader *loader, const LoadRequest *request) {
    if (attach_is_typed(request->kind))
        module_btf(loader, request->probe->module);
    if (!loader->own_btf && request->linked->functions.count > 1)
        loader->own_btf = own_btf_load(1);
}

static void describe_functions(Arena *arena, const Loader *loader, const LinkedProgram *linked,
                               struct bpf_prog_load_opts *options) {
    size_t count = linked->functions.count;
    struct bpf_func_info *functions = arena_array(arena, struct bpf_func_info, count);
    for (size_t i = 0; i < count; i++) {
        const Placement *function = &linked->functions.items[i];
        functions[i] = (struct bpf_func_info){
            function->first, function->is_global ? OWN_TYPE_GLOBAL_FUNCTION : OWN_TYPE_FUNCTION};
    }
    options->prog_btf_fd = (uint32_t)loader->own_btf;
    options->func_info = functions;
    options->func_info_cnt = (uint32_t)count;
    options->func_info_rec_size = sizeof *functions;
}

static const struct bpf_insn *code_for_probe(Arena *arena, const LoadRequest *request) {
    const LinkedProgram *linked = request->linked;
    if (!linked->index_loads.count && !linked->cookie_loads.count)
        return linked->code.items;
    struct bpf_insn *code =
        arena_copy(arena, linked->code.items, linked->code.count * sizeof *code);
    // What the instruction held is an addend.
    vec_each (at, &linked->index_loads)
        code[*at].imm += (int32_t)request->probe->index;
    vec_each (at, &linked->cookie_loads) {
        code[*at].imm = (int32_t)request->cookie;
        code[*at + 1].imm = (int32_t)(request->cookie >> 32);
    }
    return code;
}

static bool can_sleep(const LinkedProgram *linked) {
    return vec_any(instruction, &linked->code,
                   instruction->code == (BPF_JMP | BPF_CALL) && !instruction->src_reg &&
                       instruction->imm == BPF_FUNC_copy_from_user_task);
}

static int load(Loader *loader, const LoadRequest *request, char *log) {
    ProgramType type = program_type_for(request->kind, request->is_for_bulk);
    const LinkedProgram *linked = request->linked;
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = type.attach_type,
                .prog_flags = can_sleep(linked) ? BPF_F_SLEEPABLE : 0, .log_level = log ? 1 : 0,
                .log_size = log ? LOG_SIZE : 0, .log_buf = log);
    if (attach_is_typed(request->kind)) {
        int module = module_btf(loader, request->probe->module);
        if (module < 0)
            return module;
        options.attach_btf_id = request->probe->btf_id;
        options.attach_btf_obj_fd = (uint32_t)module;
    }
    if (linked->functions.count > 1 && loader->own_btf < 0)
        return loader->own_btf;
    Arena arena = {0};
    if (linked->functions.count > 1)
        describe_functions(&arena, loader, linked, &options);
    char name[BPF_OBJ_NAME_LEN];
    kernel_name(name, linked->symbol);
    int fd = bpf_prog_load(type.type, name, "GPL", code_for_probe(&arena, request),
                           linked->code.count, &options);
    arena_free(&arena);
    return fd;
}

int loader_load(Loader *loader, const LoadRequest *request) {
    prepare(loader, request);
    return load(loader, request, NULL);
}

typedef struct {
    Loader *loader;
    EarlyLoad *const *loads;
} Loading;

static void load_early(void *context, size_t index) {
    const Loading *loading = context;
    EarlyLoad *early = loading->loads[index];
    early->fd = load(loading->loader, &early->request, NULL);
}

static int longest_first(const void *left, const void *right) {
    return COMPARE((*(EarlyLoad *const *)right)->request.linked->code.count,
                   (*(EarlyLoad *const *)left)->request.linked->code.count);
}

void loader_load_together(Loader *loader, EarlyLoads *loads) {
    size_t length = 0;
    vec_each (early, loads) {
        prepare(loader, &(*early)->request);
        length += (*early)->request.linked->code.count;
    }
    vec_sort(loads, longest_first);
    machine_reserve_descriptors(loads->count);
    parallel_each(loads->count, length < WORTH_A_THREAD ? 1 : parallel_cpu_count(), load_early,
                  &(Loading){loader, loads->items});
}

void loader_close(Loader *loader) {
    if (loader->own_btf > 0)
        close(loader->own_btf);
    table_each (entry, &loader->module_btfs) {
        const int *fd = entry->value;
        if (*fd >= 0)
            close(*fd);
    }
}

VerifierResult loader_explain(Loader *loader, const LoadRequest *request) {
    char *log = must_realloc(NULL, LOG_SIZE);
    log[0] = '\0';
    int fd = load(loader, request, log);
    if (fd >= 0)
        close(fd);
    VerifierResult verdict = {.log = arena_strdup(loader->arena, log)};
    const char *reason = "";
    for (char *rest = log, *line; (line = strsep(&rest, "\n"));) {
        char *after = NULL;
        unsigned long number = strtoul(line, &after, 10);
        if (after != line && starts_with(after, ": (")) {
            verdict.blames_program = true;
            verdict.instruction = (uint32_t)number;
        } else if (*line && !starts_with(line, "processed ") &&
                   !starts_with(line, "verification time") && !starts_with(line, "stack depth")) {
            reason = line;
        }
    }
    verdict.reason = arena_strdup(loader->arena, reason);
    verdict.is_too_large = fd == -E2BIG || strstr(reason, "jumps is too complex");
    // Linux 6.1 does not say which limit it is, if it is this one.
    if (fd == -E2BIG && !*reason)
        verdict.reason = "one block may use only 64 of the kernel's maps";
    // A typed hook is also refused, with a reason, for what it would attach to.
    verdict.blames_program |= verdict.is_too_large ||
                              (*reason && !attach_is_typed(request->kind)) ||
                              strstr(reason, "insn ") || strstr(reason, "stack size");
    free(log);
    return verdict;
}
