#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <unistd.h>

#include "host/elf/debug_file.h"
#include "host/elf/demangle.h"
#include "tests/host/support.h"

#define PLAIN FIXTURES "/c-plain"

static const char *only_file(Bench *bench, const char *name, int pid) {
    Strings found = binaries_locate(bench->binaries, name, pid);
    require(found.count == 1);
    return found.items[0];
}

static const char *libc_path(Bench *bench) {
    return shell(bench, "ldd " PLAIN " | awk '/libc.so/{print $3}'");
}

static void assert_same_file(Bench *bench, const char *left, const char *right) {
    shell(bench, "test %s -ef %s", left, right);
}

static void symbols_match_binutils(void **state) {
    Bench *bench = *state;
    Strings paths = fixtures_matching(bench, "c-*");
    vec_each (path, &paths) {
        Binary *binary = must_open(bench, *path);
        BinarySymbol symbol = {0};
        require(binary_symbol(binary, "spilled", &symbol));
        assert_int_equal(symbol.address, hex(shell(bench, "nm %s | grep ' spilled$'", *path)));
        assert_int_equal(symbol.size,
                         hex(shell(bench, "nm -S %s | awk '/ spilled$/{print $2}'", *path)));
        assert_int_equal(
            symbol.file_offset,
            hex(shell(bench, "objdump -dF %s | sed -n 's/^0.* <spilled> (File Offset: //p'",
                      *path)));
        assert_true(binary_symbol(binary, "global", &symbol));
        assert_int_equal(binary_functions(binary, "global").count, 0);
        assert_int_equal(binary_functions(binary, "returns_*").count, 3);
        assert_int_equal(binary_functions(binary, "__libc_start_main").count, 0);
        assert_int_equal(
            binary_info(binary)->has_fixed_addresses,
            equal(shell(bench, "readelf -h %s | awk '/Type:/{print $2}'", *path), "EXEC"));
        assert_false(binary_info(binary)->is_go);
    }
}

static void an_address_comes_once_under_its_best_name(void **state) {
    Binary *binary = must_open(*state, PLAIN);
    BinarySymbols all = binary_functions(binary, "*");
    size_t strong = 0, weak = 0;
    vec_each (function, &all) {
        strong += equal(function->name, "real_probe");
        weak += equal(function->name, "other_name");
    }
    assert_true(strong == 1 && weak == 0);
    assert_int_equal(binary_functions(binary, "other_name").count, 1);
}

static void the_default_version_comes_first(void **state) {
    Bench *bench = *state;
    const char *path = libc_path(bench);
    Binary *libc = must_open(bench, path);
    BinarySymbols versions = binary_functions(libc, "realpath");
    require(versions.count == 2);
    assert_int_equal(versions.items[0].address,
                     hex(shell(bench, "nm -D %s | grep ' realpath@@'", path)));
    assert_int_equal(versions.items[1].address,
                     hex(shell(bench, "nm -D %s | grep ' realpath@G'", path)));
    BinarySymbol symbol = {0};
    assert_true(binary_symbol(libc, "strlen", &symbol) && symbol.is_indirect);
}

static void cxx_functions_match_by_readable_names(void **state) {
    Binary *binary = must_open(*state, FIXTURES "/cxx-plain");
    assert_int_equal(binary_functions(binary, "shop::overloaded").count, 2);
    assert_int_equal(binary_functions(binary, "shop::overloaded(char*)").count, 1);
    assert_int_equal(binary_functions(binary, "shop::overloaded(char, int)").count, 1);
    assert_int_equal(binary_functions(binary, "_ZN4shop10overloadedEPc").count, 1);
    assert_int_equal(binary_functions(binary, "shop::tagged").count, 1);
    assert_int_equal(binary_functions(binary, "shop::Till::*").count, 2);
}

static void cold_parts_are_not_functions(void **state) {
    shell(*state, "objcopy --redefine-sym floats=many.cold " PLAIN " split");
    Binary *binary = must_open(*state, "split");
    assert_int_equal(binary_functions(binary, "many*").count, 1);
    assert_int_equal(binary_functions(binary, "many.cold").count, 1);
}

static void names_demangle(void **state) {
    Arena *arena = ((Bench *)*state)->arena;
    const char *plain = "_Zebra";
    assert_ptr_equal(demangle(arena, plain, true), plain);
    assert_string_equal(demangle(arena, "_ZN1a1bEic", true), "a::b(int, char)");
    assert_string_equal(demangle(arena, "_ZN1a1bEic", false), "a::b");
    assert_string_equal(demangle(arena, "_ZN4core3fmt5write17h0123456789abcdefE", true),
                        "core::fmt::write");
    assert_string_equal(demangle(arena, "_RNvCs1234_7mycrate3foo", true), "mycrate::foo");
}

// Each parameter is a template of the one before it, twice over.
static const char *doubling_name(Arena *arena, int doublings) {
    const char *name = "_Z1f1AIiiE";
    for (int i = 0; i < doublings; i++) {
        char earlier = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[i];
        name = arena_printf(arena, "%sS_IS%c_S%c_E", name, earlier, earlier);
    }
    return name;
}

static void a_name_that_would_be_huge_stays_mangled(void **state) {
    Bench *bench = *state;
    const char *large = doubling_name(bench->arena, 8), *huge = doubling_name(bench->arena, 36);
    assert_string_equal(demangle(bench->arena, large, true), shell(bench, "c++filt %s", large));
    assert_ptr_equal(demangle(bench->arena, huge, true), huge);
    assert_string_equal(demangle(bench->arena, huge, false), "f");
}

static void unsuitable_files_are_explained(void **state) {
    Bench *bench = *state;
    shell(bench,
          "mkfifo fifo && echo '#!/bin/sh' >script && echo 'int x;' | " C_COMPILER
          " -xc -c - -o object && "
          "cp " PLAIN
          " foreign && printf '\\267' | dd of=foreign bs=1 seek=18 conv=notrunc status=none");
    static const char *const cases[][2] = {
        {"fifo", "not a regular file"},  {".", "not a regular file"},
        {"script", "not an ELF file"},   {"absent", "No such file"},
        {"object", "neither a program"}, {"foreign", "another processor"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *problem = NULL;
        assert_null(binary_open(bench->binaries, cases[i][0], &problem));
        require(problem && strstr(problem, cases[i][1]));
    }
}

static void links_stay_inside_the_root(void **state) {
    Bench *bench = *state;
    shell(bench, "mkdir root && touch outside root/inside && ln -s /inside root/absolute && ln -s "
                 "../outside root/upward");
    int fd = open_regular_file("root", "/absolute");
    require(fd >= 0);
    close(fd);
    assert_int_equal(open_regular_file("root", "/upward"), -1);
    assert_int_equal(errno, ENOENT);
}

static void debug_files_are_found_by_build_id_under_a_root(void **state) {
    Bench *bench = *state;
    const char *id = shell(bench, "readelf -n " PLAIN " | awk '/Build ID/{print $3}'");
    const char *folder = arena_printf(bench->arena, "root/usr/lib/debug/.build-id/%.2s", id);
    shell(bench,
          "mkdir -p %s && objcopy --only-keep-debug " PLAIN
          " %s/%s.debug && strip -o root/app " PLAIN,
          folder, folder, id + 2);
    ElfFile file, debug;
    require(elf_file_open(&file, "root", "/app"));
    assert_false(debug_file_open(&file, NULL, "root/app", &debug));
    assert_true(debug_file_open(&file, "root", "/app", &debug));
    elf_file_close(&debug);
    elf_file_close(&file);
}

static void names_lead_to_files(void **state) {
    Bench *bench = *state;
    assert_same_file(bench, only_file(bench, "libc", 0), libc_path(bench));
    assert_same_file(bench, only_file(bench, "libc.so.6", 0), libc_path(bench));
    assert_same_file(bench, only_file(bench, "libc", getpid()), libc_path(bench));
    assert_same_file(bench, only_file(bench, "sh", 0), shell(bench, "command -v sh"));
    Strings threads = binaries_locate(bench->binaries, "libpthread", 0);
    require(threads.count == 2 && ends_with(threads.items[0], "/libpthread.so.0"));
    assert_same_file(bench, threads.items[1], libc_path(bench));

    shell(bench, "cp " PLAIN " app && ln -s app app-link && touch app.txt");
    assert_string_equal(only_file(bench, "./app", 0), "./app");
    assert_string_equal(only_file(bench, "./a*", 0), "./app");
    assert_int_equal(binaries_locate(bench->binaries, "libabsent", 0).count, 0);
    assert_int_equal(binaries_locate(bench->binaries, "*", 0).count, 0);
}

static void a_short_name_is_not_a_prefix(void **state) {
    Bench *bench = *state;
    shell(bench, "for name in libtoy-1.2.so libtoy.so.3 libtoys.so libtoy-extra.so; do cp " PLAIN
                 " $name; done");
    setenv("LD_LIBRARY_PATH", bench->folder, 1);
    size_t count = binaries_locate(bench->binaries, "libtoy", 0).count;
    unsetenv("LD_LIBRARY_PATH");
    assert_int_equal(count, 2);
}

static bool map_code(const char *path) {
    int fd = open(path, O_RDONLY);
    if (fd < 0)
        return false;
    bool is_mapped = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) != MAP_FAILED;
    close(fd);
    return is_mapped;
}

// A child with a file system of its own, in which libtoy.so is mapped and libgone.so was.
static bool start_container(Bench *bench, const char *root) {
    int ready[2];
    require(pipe(ready) == 0);
    bench->child = fork();
    if (bench->child == 0) {
        const char *fill = arena_printf(
            bench->arena,
            "cd %s/box && cp " PLAIN
            " libtoy.so && cp libtoy.so libgone.so && cp libtoy.so idle && ln -s $PWD/idle link"
            " && ln -s /idle rooted",
            bench->folder);
        if (unshare(CLONE_NEWNS) != 0 ||
            mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL) != 0 ||
            mount("none", "box", "tmpfs", 0, NULL) != 0 || system(fill) != 0 ||
            !map_code("box/libtoy.so") || !map_code("box/libgone.so") ||
            unlink("box/libgone.so") != 0 || chroot(root) != 0 || write(ready[1], "", 1) != 1)
            _exit(1);
        for (;;)
            pause();
    }
    close(ready[1]);
    bool is_ready = read(ready[0], &(char){0}, 1) == 1;
    close(ready[0]);
    return is_ready;
}

static void paths_are_seen_from_the_target(void **state) {
    Bench *bench = *state;
    shell(bench, "mkdir box && touch box/idle");
    skip_unless(start_container(bench, "/"), "a mount namespace needs root");
    const char *names[] = {"libtoy", "libgone",
                           arena_printf(bench->arena, "%s/box/link", bench->folder)};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *path = only_file(bench, names[i], bench->child);
        shell(bench, "cmp %s " PLAIN, path);
        assert_int_equal(binary_functions(must_open(bench, path), "many").count, 1);
    }
    assert_true(binaries_locate(bench->binaries, "*", bench->child).count >= 4);
}

static void a_link_stays_in_the_chroot_of_a_container(void **state) {
    Bench *bench = *state;
    shell(bench, "mkdir box");
    skip_unless(start_container(bench, "box"), "a mount namespace needs root");
    shell(bench, "cmp %s " PLAIN, only_file(bench, "/rooted", bench->child));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(symbols_match_binutils),
        TEST(an_address_comes_once_under_its_best_name),
        TEST(the_default_version_comes_first),
        TEST(cxx_functions_match_by_readable_names),
        TEST(cold_parts_are_not_functions),
        TEST(names_demangle),
        TEST(a_name_that_would_be_huge_stays_mangled),
        TEST(unsuitable_files_are_explained),
        TEST(links_stay_inside_the_root),
        TEST(debug_files_are_found_by_build_id_under_a_root),
        TEST(names_lead_to_files),
        TEST(a_short_name_is_not_a_prefix),
        TEST(paths_are_seen_from_the_target),
        TEST(a_link_stays_in_the_chroot_of_a_container),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
