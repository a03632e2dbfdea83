#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <sys/user.h>

#include "tests/host/support.h"

static KernelTypes *running_kernel(void **state) {
    KernelTypes *types = ((Bench *)*state)->types;
    skip_unless(!kernel_types_problem(types), kernel_types_problem(types));
    return types;
}

static void basic_types_are_known_however_spelt(void **state) {
    (void)state;
    static const char *const same[][2] = {{"long unsigned int", "unsigned long"},
                                          {"unsigned", "unsigned int"},
                                          {"const char", "char"},
                                          {"char signed", "signed char"},
                                          {"long int long", "long long"},
                                          {"__u16", "unsigned short"},
                                          {"int64_t", "long"},
                                          {"uint8", "unsigned char"},
                                          {"s32", "int"},
                                          {"ssize_t", "long"},
                                          {"_Bool", "bool"}};
    for (size_t i = 0; i < COUNT_OF(same); i++) {
        const CType *type = ctype_basic(same[i][0]);
        require(type);
        assert_string_equal(type->name, same[i][1]);
    }
    static const char *const wrong[] = {
        "",    "const", "short long", "signed unsigned", "long long long", "unsigned u8",
        "u24", "int *", "pid_t",      "char int"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_null(ctype_basic(wrong[i]));
}

static void kernel_structs_match_the_uapi_headers(void **state) {
    KernelTypes *types = running_kernel(state);
    const CType *attributes = kernel_type(types, "struct perf_event_attr");
    assert_ptr_equal(attributes, kernel_type(types, "struct perf_event_attr"));
    CMember member = {0};
    bool is_in_union = false;
    require(attributes && ctype_find_member(attributes, "bp_len", &member, &is_in_union));
    assert_int_equal(member.bit_offset, offsetof(struct perf_event_attr, bp_len) * 8);
    assert_true(is_in_union);
    member = must_find_member(attributes, "precise_ip");
    assert_int_equal(member.bit_offset,
                     (offsetof(struct perf_event_attr, read_format) + 8) * 8 + 15);
    assert_int_equal(member.bit_width, 2);
    assert_int_equal(must_find_member(kernel_type(types, "struct pt_regs"), "di").bit_offset,
                     offsetof(struct user_regs_struct, rdi) * 8);
    int64_t value = 0;
    assert_true(kernel_enumerator(types, "BPF_MAP_TYPE_RINGBUF", &value));
    assert_int_equal(value, BPF_MAP_TYPE_RINGBUF);
    assert_null(kernel_type(types, "union task_struct"));
    assert_null(kernel_type(types, "enum "));
}

static void hooks_have_the_ids_that_libbpf_finds(void **state) {
    KernelTypes *types = running_kernel(state);
    struct btf *btf = btf__load_vmlinux_btf();
    require(btf);
    int tracepoint = btf__find_by_name_kind(btf, "btf_trace_sched_switch", BTF_KIND_TYPEDEF);
    int iterator = btf__find_by_name_kind(btf, "bpf_iter_task", BTF_KIND_FUNC);
    btf__free(btf);
    KernelHooks hooks = kernel_hooks(types, HOOK_ITERATOR, NULL, "task");
    require(hooks.count == 1 && (int)hooks.items->btf_id == iterator);
    assert_int_equal(kernel_hooks(types, HOOK_ITERATOR, NULL, "get_info").count, 0);
    hooks = kernel_hooks(types, HOOK_TRACEPOINT, "vmlinux", "sched_swi?ch");
    require(hooks.count == 1 && (int)hooks.items->btf_id == tracepoint);
    CSignature signature = kernel_hook_signature(hooks.items);
    require(signature.parameters.count >= 3);
    const CParameter *next = &signature.parameters.items[2];
    assert_string_equal(next->name, "next");
    assert_true(next->type->is_verifier_typed);
    assert_ptr_equal(next->type->target, kernel_type(types, "struct task_struct"));
}

// ---- A made-up kernel, for what the running one may lack

static void save(const struct btf *btf, const char *path) {
    uint32_t size = 0;
    const void *bytes = btf__raw_data(btf, &size);
    FILE *file = fopen(path, "w");
    require(file);
    fwrite(bytes, 1, size, file);
    fclose(file);
}

static int add_prototype(struct btf *btf, int context, int argument, const char *name) {
    int prototype = btf__add_func_proto(btf, 0);
    btf__add_func_param(btf, name ? "__data" : NULL, context);
    btf__add_func_param(btf, name, argument);
    return prototype;
}

static KernelTypes *made_up_kernel(Bench *bench) {
    struct btf *base = btf__new_empty();
    int integer = btf__add_int(base, "int", 4, BTF_INT_SIGNED), context = btf__add_ptr(base, 0);
    int leaf = btf__add_struct(base, "leaf", 4);
    btf__add_field(base, "value", integer, 0, 0);
    const struct {
        const char *name;
        int type;
    } fields[] = {
        {"plain", btf__add_ptr(base, btf__add_const(base, leaf))},
        {"user", btf__add_ptr(base, btf__add_type_tag(base, "user", leaf))},
        {"per_cpu", btf__add_ptr(base, btf__add_type_tag(base, "percpu", leaf))},
        {"declared", btf__add_ptr(base, btf__add_fwd(base, "leaf", BTF_FWD_STRUCT))},
        {"elsewhere", btf__add_ptr(base, btf__add_fwd(base, "gadget", BTF_FWD_STRUCT))},
    };
    btf__add_struct(base, "holder", 8 * COUNT_OF(fields));
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        btf__add_field(base, fields[i].name, fields[i].type, 64 * i, 0);
    save(base, "vmlinux");

    struct btf *module = btf__new_empty_split(base);
    btf__add_struct(module, "gadget", 16);
    btf__add_field(module, "leaf", fields[0].type, 64, 0);
    btf__add_enum(module, "gadget_state", 4);
    btf__add_enum_value(module, "GADGET_BROKEN", -1);
    btf__add_typedef(module, "btf_trace_gadget_turn",
                     btf__add_ptr(module, add_prototype(module, context, fields[0].type, NULL)));
    btf__add_func(module, "__probestub_gadget_turn", BTF_FUNC_STATIC,
                  add_prototype(module, context, fields[0].type, "leaf__nullable"));
    save(module, "gadgets");
    btf__free(module);
    btf__free(base);
    write_file("broken", "not BTF");
    libbpf_set_print(NULL);
    return bench->types = kernel_types_open_folder(bench->arena, bench->folder);
}

static void the_verifier_follows_only_plain_pointers(void **state) {
    KernelTypes *types = made_up_kernel(*state);
    const CType *holder = kernel_type(types, "struct holder");
    static const char *const names[] = {"plain", "user", "per_cpu", "declared"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const CType *pointer = must_find_member(holder, names[i]).type;
        assert_ptr_equal(pointer->target, kernel_type(types, "struct leaf"));
        assert_int_equal(pointer->is_verifier_typed, equal(names[i], "plain"));
        assert_int_equal(pointer->points_to_user, equal(names[i], "user"));
    }
}

static void modules_supply_what_vmlinux_lacks(void **state) {
    KernelTypes *types = made_up_kernel(*state);
    const CType *pointer = must_find_member(kernel_type(types, "struct holder"), "elsewhere").type;
    assert_false(pointer->is_verifier_typed);
    assert_ptr_equal(must_find_member(pointer->target, "leaf").type->target,
                     kernel_type(types, "struct leaf"));
    assert_int_equal(pointer->target->size, 16);
    int64_t value = 0;
    assert_true(kernel_enumerator(types, "GADGET_BROKEN", &value) && value == -1);
    assert_int_equal(kernel_type_names(types, "* gadget*").count, 2);

    assert_int_equal(kernel_hooks(types, HOOK_TRACEPOINT, "vmlinux", "gadget_turn").count, 0);
    KernelHooks hooks = kernel_hooks(types, HOOK_TRACEPOINT, NULL, "gadget_turn");
    require(hooks.count == 1);
    assert_string_equal(hooks.items->module, "gadgets");
    CSignature signature = kernel_hook_signature(hooks.items);
    require(signature.parameters.count == 1);
    assert_string_equal(signature.parameters.items->name, "leaf");
}

static void missing_btf_is_named_with_its_remedy(void **state) {
    Bench *bench = *state;
    KernelTypes *types = kernel_types_open_folder(bench->arena, bench->folder);
    const char *problem = kernel_types_problem(types);
    require(problem && strstr(problem, "CONFIG_DEBUG_INFO_BTF"));
    assert_null(kernel_type(types, "struct task_struct"));
    assert_int_equal(kernel_hooks(types, HOOK_FUNCTION, NULL, "*").count, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(basic_types_are_known_however_spelt),  TEST(kernel_structs_match_the_uapi_headers),
        TEST(hooks_have_the_ids_that_libbpf_finds), TEST(the_verifier_follows_only_plain_pointers),
        TEST(modules_supply_what_vmlinux_lacks),    TEST(missing_btf_is_named_with_its_remedy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
