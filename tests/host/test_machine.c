#include <bpf/libbpf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/user.h>
#include <unistd.h>

#include "host/kernel/kallsyms.h"
#include "host/kernel/machine.h"
#include "host/kernel/mounts.h"
#include "host/proc/cgroup.h"
#include "tests/host/support.h"

#define AT(name) offsetof(struct user_regs_struct, name)

static void registers_match_ptrace(void **state) {
    (void)state;
    static const NamedRegister expected[] = {{"ip", {AT(rip), 8}},
                                             {"sp", {AT(rsp), 8}},
                                             {"ax", {AT(rax), 8}},
                                             {"flags", {AT(eflags), 8}},
                                             {"orig_ax", {AT(orig_rax), 8}},
                                             {"ebx", {AT(rbx), 4}},
                                             {"dil", {AT(rdi), 1}},
                                             {"ch", {AT(rcx) + 1, 1}},
                                             {"r9w", {AT(r9), 2}},
                                             {"r15", {AT(r15), 8}},
                                             {"ss", {AT(ss), 8}}};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        Register place = {0};
        assert_true(arch_register(arch_native(), expected[i].name, &place));
        assert_int_equal(place.offset, expected[i].place.offset);
        assert_int_equal(place.size, expected[i].place.size);
    }
    assert_false(arch_register(arch_native(), "xmm0", &(Register){0}));
}

static void check_syscalls(Bench *bench, const char *header, int64_t base) {
    Labels labels = *arch_syscall_labels(bench->arena, arch_native());
    const char *defines = shell(
        bench, C_COMPILER " -dM -E -include asm/%s -xc /dev/null | sed -n 's/^#define __NR_//p'",
        header);
    for (char *rest = arena_strdup(bench->arena, defines); rest;) {
        char *line = strsep(&rest, "\n");
        const char *name = strsep(&line, " "), *found = "";
        require(line);
        int64_t number = base + strtol(line, NULL, 10);
        vec_each (label, &labels.names)
            found = label->value == number ? label->name : found;
        if (number <= base + vec_last(&arch_native()->syscalls).number)
            assert_string_equal(found, name);
    }
}

static void system_calls_match_the_headers(void **state) {
    check_syscalls(*state, "unistd_64.h", 0);
    check_syscalls(*state, "unistd_32.h", COMPAT_SYSCALL_BASE);
}

// The kernel's and the C library's headers clash, so a constant is checked against either.
static void constants_match_the_headers(void **state) {
    static const char *const header_sets[] = {
        "errno.h signal.h limits.h stdint.h unistd.h poll.h sys/epoll.h sys/stat.h netinet/tcp.h",
        "linux/fcntl.h linux/mman.h linux/sched.h linux/futex.h linux/time.h linux/if_ether.h "
        "linux/capability.h asm/resource.h",
    };
    for (size_t i = 0; i < COUNT_OF(header_sets); i++)
        shell(*state,
              "{ printf '#include <%%s>\\n' %s; grep -oE '\\w+ = [-0-9a-fx]+' " SOURCE_FOLDER
              "/stdlib/constants.useq | grep -vE '^(NULL|SIGRT)' | "
              "sed -E 's/(.*) = (.*)/#ifdef \\1\\n_Static_assert((\\1) == \\2, "
              "\"\\1\");\\n#endif/'; } >constants.c && "
              "grep -q ENOENT constants.c && " C_COMPILER
              " -D_GNU_SOURCE -fsyntax-only constants.c",
              header_sets[i]);
}

static void cpus_match_libbpf_and_libc(void **state) {
    assert_int_equal(machine_possible_cpus(), libbpf_num_possible_cpus());
    assert_int_equal(machine_online_cpu_count(), sysconf(_SC_NPROCESSORS_ONLN));
    const bool *online = machine_online_cpus(((Bench *)*state)->arena);
    uint32_t count = 0;
    for (uint32_t cpu = 0; cpu < machine_possible_cpus(); cpu++)
        count += online[cpu];
    assert_int_equal(count, machine_online_cpu_count());
}

static void kernel_symbols_cover_only_their_own_addresses(void **state) {
    write_file("kallsyms", "0000000000001000 A per_cpu\n"
                           "ffffffff81000000 T first\n"
                           "ffffffff81000000 t alias\n"
                           "ffffffff810000f0 t __pfx_twice\n"
                           "ffffffff81000100 t twice\n"
                           "ffffffff81000200 T _etext\n"
                           "ffffffff82000000 D variable\n"
                           "ffffffffc0002000 t twice\t[toy]\n"
                           "ffffffffc0001000 t bpf_prog_1_twice\t[bpf]\n");
    Kallsyms *symbols = kallsyms_open_file(((Bench *)*state)->arena, "kallsyms");
    KernelSymbol found = {0};
    require(kallsyms_lookup(symbols, 0xffffffff81000010, &found));
    assert_true(equal(found.name, "first") && !found.module && found.offset == 0x10);
    require(kallsyms_lookup(symbols, 0xffffffffc0002004, &found));
    assert_string_equal(found.module, "toy");
    static const uint64_t nowhere[] = {0, 0x1008, 0xffffffff81000208, 0xffffffffd0000000};
    for (size_t i = 0; i < COUNT_OF(nowhere); i++)
        assert_false(kallsyms_lookup(symbols, nowhere[i], &found));
    assert_int_equal(kallsyms_address(symbols, "twice"), 0xffffffff81000100);
    assert_int_equal(kallsyms_functions(symbols, NULL, "*twice").count, 1);
    assert_int_equal(kallsyms_functions(symbols, "t*", "*").count, 1);
    assert_int_equal(kallsyms_functions(symbols, NULL, "variable").count, 0);
}

static void mountinfo_is_unescaped(void **state) {
    Mounts mounts =
        mounts_parse(((Bench *)*state)->arena,
                     "36 27 8:1 /a /my\\040disk rw shared:1 - ext4 /dev/sda1 rw,sync\ncut short\n");
    require(mounts.count == 1);
    assert_int_equal(mounts.items->device, makedev(8, 1));
    assert_string_equal(mounts.items->path, "/my disk");
    assert_string_equal(mounts.items->options, "rw,sync");
}

static void a_cgroup_keeps_its_name_after_it_goes(void **state) {
    Bench *bench = *state;
    const char *mount =
        shell(bench, "awk '/ - cgroup2 / && $4 == \"/\" {print $5; exit}' /proc/self/mountinfo");
    const char *path = arena_printf(bench->arena, "/useq-unit-%d", getpid());
    const char *folder = arena_printf(bench->arena, "%s%s", mount, path);
    skip_unless(*mount && mkdir(folder, S_IRWXU) == 0, "cannot make a cgroup");
    struct stat status = {0};
    stat(folder, &status);
    Target by_folder = {0}, by_path = {0};
    cgroup_find(bench->arena, folder, &by_folder);
    cgroup_find(bench->arena, path, &by_path);
    CgroupNames *names = cgroup_names_open(bench->arena);
    cgroup_names_refresh(names);
    rmdir(folder);

    assert_true(by_folder.kind == TARGET_CGROUP && !by_folder.cgroup_controller);
    assert_true(by_folder.cgroup_id == status.st_ino && by_path.cgroup_id == status.st_ino);
    assert_string_equal(cgroup_name(names, status.st_ino), path);
    assert_string_equal(cgroup_paths(names, status.st_ino, "uni*"),
                        arena_printf(bench->arena, "unified:%s", path));
    assert_string_equal(cgroup_paths(names, status.st_ino, "cpu"), "");
    assert_null(cgroup_name(names, UINT64_MAX));
    assert_non_null(cgroup_find(bench->arena, path, &by_path));
    assert_non_null(cgroup_find(bench->arena, bench->folder, &by_path));
    cgroup_names_close(names);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(registers_match_ptrace),
        TEST(system_calls_match_the_headers),
        TEST(constants_match_the_headers),
        TEST(cpus_match_libbpf_and_libc),
        TEST(kernel_symbols_cover_only_their_own_addresses),
        TEST(mountinfo_is_unescaped),
        TEST(a_cgroup_keeps_its_name_after_it_goes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
