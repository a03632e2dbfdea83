#include <string.h>

#include "host/kernel/tracepoint_format.h"
#include "tests/host/support.h"

static const TracepointField *parse_field(Bench *bench, KernelTypes *types, const char *declaration,
                                          unsigned size, bool is_syscall) {
    const char *text = arena_printf(
        bench->arena,
        "name: x\nID: 7\nformat:\n\tfield:%s;\toffset:8;\tsize:%u;\tsigned:1;\n\nprint fmt: "
        "\"field:no;\"\n",
        declaration, size);
    const TracepointFormat *format = tracepoint_format_parse(bench->arena, types, text, is_syscall);
    require(format && format->id == 7 && format->fields.count == 1);
    return format->fields.items;
}

static void declarations_become_types(void **state) {
    static const struct {
        const char *declaration;
        unsigned size;
        const char *type;
    } cases[] = {
        {"unsigned x", 4, "unsigned int"},
        {"char x[16]", 16, "char[16]"},
        {"char x[TASK_COMM_LEN]", 16, "char[16]"},
        {"__u8 x[sizeof(struct in6_addr)]", 16, "unsigned char[16]"},
        {"u32 x[(A + 1) * B[0]]", 12, "unsigned int[3]"},
        {"const char *const * x", 8, "char **"},
        {"const void* x", 8, "void *"},
        {"struct absent * x", 8, "struct absent *"},
        {"absent_t x", 2, "short"},
        {"absent_t x[3]", 12, "int[3]"},
        {"absent_t x", 12, "unsigned char[12]"},
        {"char x[]", 0, "char[]"},
        {"__data_loc char[] x", 4, "char[]"},
        {"__rel_loc u64[] x", 4, "unsigned long[]"},
        {"__data_loc cpumask_t x", 4, "unsigned char[]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const TracepointField *field =
            parse_field(*state, NULL, cases[i].declaration, cases[i].size, false);
        assert_string_equal(field->name, "x");
        assert_string_equal(field->declaration, cases[i].declaration);
        assert_string_equal(field->type->name, cases[i].type);
        assert_int_equal(field->is_dynamic, strstr(cases[i].declaration, "_loc") != NULL);
        assert_int_equal(field->is_relative, starts_with(cases[i].declaration, "__rel_loc"));
        assert_false(field->type->points_to_user);
    }
}

static void system_calls_point_to_user_memory(void **state) {
    Bench *bench = *state;
    skip_unless(!kernel_types_problem(bench->types), kernel_types_problem(bench->types));
    const CType *argv = parse_field(bench, bench->types, "const char *const * argv", 8, true)->type;
    assert_true(argv->points_to_user && argv->target->points_to_user);
    const CType *header =
        parse_field(bench, bench->types, "cap_user_header_t header", 8, true)->type;
    assert_true(header->points_to_user && !header->is_verifier_typed);
    const CType *pid = parse_field(bench, bench->types, "pid_t pid", 8, true)->type;
    assert_true(pid->size == 4 && pid->is_signed);
    const CType *file = parse_field(bench, bench->types, "struct file * file", 8, false)->type;
    assert_ptr_equal(file->target, kernel_type(bench->types, "struct file"));
    assert_false(file->is_verifier_typed);
}

static void every_format_of_this_kernel_is_read_without_a_mount(void **state) {
    Bench *bench = *state;
    const char *mounts = shell(bench, "grep -c tracefs /proc/self/mountinfo || true");
    Tracefs *tracefs = tracefs_open(bench->arena);
    skip_unless(!tracefs_problem(tracefs), tracefs_problem(tracefs));
    TracepointNames all = tracefs_tracepoints(tracefs, "*", "*");
    assert_true(all.count > 100);
    vec_each (name, &all) {
        const TracepointFormat *format = tracefs_format(tracefs, bench->types, *name);
        require(format && format->fields.count >= 4);
        assert_string_equal(format->fields.items->name, "common_type");
        TracepointFormat copy = *format;
        vec_each (field, &copy.fields)
            assert_true(field->is_dynamic || field->type->size == field->size ||
                        (equal(name->category, "syscalls") && field->type->size < field->size));
    }
    assert_int_equal(tracefs_tracepoints(tracefs, "sched", "sched_switch").count, 1);
    assert_int_equal(tracefs_tracepoints(tracefs, "sched", "../sched/sched_switch").count, 0);
    KernelFunctions functions;
    bool are_listed = tracefs_functions(tracefs, NULL, "vfs_read", &functions);
    assert_int_equal(functions.count, are_listed ? 1 : 0);
    assert_string_equal(shell(bench, "grep -c tracefs /proc/self/mountinfo || true"), mounts);
    tracefs_close(tracefs);
}

static void renamed_system_calls_have_their_tracepoints(void **state) {
    Bench *bench = *state;
    Tracefs *tracefs = tracefs_open(bench->arena);
    skip_unless(tracefs_tracepoints(tracefs, "syscalls", "*").count,
                "system-call tracepoints cannot be listed");
    Syscalls calls = arch_native()->syscalls;
    vec_each (call, &calls) {
        if (!call->kernel_name)
            continue;
        const char *name = arena_printf(bench->arena, "sys_enter_%s", call->kernel_name);
        assert_int_equal(tracefs_tracepoints(tracefs, "syscalls", name).count, 1);
    }
    tracefs_close(tracefs);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(declarations_become_types),
        TEST(system_calls_point_to_user_memory),
        TEST(every_format_of_this_kernel_is_read_without_a_mount),
        TEST(renamed_system_calls_have_their_tracepoints),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
