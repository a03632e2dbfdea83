// Where names come from, and what happens when their files are missing, changed or damaged.
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "tests/runtime/stacks/symbols/fixture.h"

static Report run_to_end(Fixture *fixture, const char *program) {
    start_followed(fixture, program, "report");
    Report report = hear(fixture);
    finish(fixture);
    return report;
}

// The subject has ended, and its files have been found but not read.
static Report run_watched(Fixture *fixture, const char *program) {
    Report report = run_to_end(fixture, program);
    symbols_catch_up(fixture->symbols);
    return report;
}

static void names_every_kind_of_address(void **state) {
    Fixture *fixture = *state;
    Report report = run_to_end(fixture, MOVABLE);
    ProcessImage image = sight(fixture, report, 7);
    Frame frame = symbols_user_frame(fixture->symbols, image, report.function + 1, false);
    assert_string_equal(frame.function, "movable");
    assert_true(ends_with(frame.file, "/movable"));
    assert_int_equal(frame.offset, 1);
    assert_string_equal(name_of(fixture, image, report.cpp_function), "shapes::area(int)");
    assert_string_equal(name_of(fixture, image, report.rust_function), "shapes::perimeter");
    assert_string_equal(name_of(fixture, image, report.variable + 900000), "large_variable");
    assert_string_equal(name_of(fixture, image, report.stub), "getppid@plt");
    assert_string_equal(name_of(fixture, image, report.in_libc), "qsort");
    assert_true(ends_with(name_of(fixture, image, report.in_vdso), "getcpu"));
    assert_null(symbols_user_frame(fixture->symbols, image, 4096, false).file);
}

static void names_the_stubs_of_branch_protected_code(void **state) {
    Report report = run_to_end(*state, ALPHA);
    assert_string_equal(name_of(*state, sight(*state, report, 1), report.stub), "getppid@plt");
}

static void never_gives_a_neighbours_name(void **state) {
    Fixture *fixture = *state;
    Report report = run_to_end(fixture, MOVABLE);
    ProcessImage image = sight(fixture, report, 1);
    assert_string_equal(name_of(fixture, image, report.after_sized - 1), "four_bytes");
    Frame after = symbols_user_frame(fixture->symbols, image, report.after_sized, false);
    assert_null(after.function);
    assert_true(ends_with(after.file, "/movable"));
    assert_int_equal(after.offset, report.function_offset + report.after_sized - report.function);
    Frame caller = symbols_user_frame(fixture->symbols, image, report.after_sized, true);
    assert_string_equal(caller.function, "four_bytes");
    assert_int_equal(caller.offset, 4);
}

static Strings names_around_qsort(Fixture *fixture) {
    Report report = run_to_end(fixture, MOVABLE);
    ProcessImage image = sight(fixture, report, 1);
    Strings names = {0};
    for (uint64_t address = report.in_libc; address < report.in_libc + 500000; address += 101) {
        Frame frame = symbols_user_frame(fixture->symbols, image, address, false);
        vec_push(&fixture->arena, &names,
                 arena_printf(&fixture->arena, "%s+%" PRIu64, frame.function ? frame.function : "",
                              frame.offset));
    }
    return names;
}

static void names_that_stay_in_their_file_are_the_same(void **state) {
    Fixture *fixture = *state;
    Strings usual = names_around_qsort(fixture);
    symbols_close(fixture->symbols);
    fixture->symbols = symbols_open();
    symbols_economize(fixture->symbols);
    Strings from_file = names_around_qsort(fixture);
    assert_int_equal(from_file.count, usual.count);
    assert_string_equal(from_file.count ? from_file.items[0] : "", "qsort+0");
    for (size_t i = 0; i < usual.count && i < from_file.count; i++)
        assert_string_equal(from_file.items[i], usual.items[i]);
}

static void agrees_with_nm(void **state) {
    Fixture *fixture = *state;
    ProcessImage image = sight(fixture, run_to_end(fixture, ALPHA), 1);
    FILE *listing = popen("nm -S --defined-only " ALPHA, "r");
    char line[256], name[128], kind;
    uint64_t address, size;
    int checked = 0;
    while (fgets(line, sizeof line, listing)) {
        // NOLINTNEXTLINE(cert-err34-c): nm wrote these numbers, and they fit
        if (sscanf(line, "%" SCNx64 " %16" SCNx64 " %c %127s", &address, &size, &kind, name) != 4 ||
            !strchr("tT", kind) || starts_with(name, "_Z"))
            continue;
        assert_string_equal(name_of(fixture, image, address), name);
        assert_string_equal(name_of(fixture, image, address + size - 1), name);
        checked++;
    }
    pclose(listing);
    assert_true(checked > 5);
}

static void a_stripped_file_gives_its_offset(void **state) {
    Fixture *fixture = *state;
    shell(fixture, "strip -o bare " MOVABLE);
    Report report = run_to_end(fixture, in_folder(fixture, "bare"));
    Frame frame =
        symbols_user_frame(fixture->symbols, sight(fixture, report, 1), report.function, false);
    assert_null(frame.function);
    assert_string_equal(frame.file, in_folder(fixture, "bare"));
    assert_int_equal(frame.offset, report.function_offset);
}

static void follows_a_debug_link(void **state) {
    shell(*state, "objcopy --only-keep-debug " MOVABLE " bare.debug && "
                  "objcopy --strip-all --add-gnu-debuglink=bare.debug " MOVABLE " bare");
    Report report = run_to_end(*state, in_folder(*state, "bare"));
    assert_string_equal(name_of(*state, sight(*state, report, 1), report.function), "movable");
}

static void asks_debuginfod_when_told_to(void **state) {
    Fixture *fixture = *state;
    if (system("/sbin/ldconfig -p | grep -q libdebuginfod.so.1") != 0)
        skip();
    shell(fixture, "strip -o bare " MOVABLE " && "
                   "place=buildid/$(readelf -n bare | sed -n 's/.*Build ID: //p') && "
                   "mkdir -p $place && objcopy --only-keep-debug " MOVABLE " $place/debuginfo");
    setenv("DEBUGINFOD_URLS", arena_printf(&fixture->arena, "file://%s", fixture->folder), 1);
    setenv("DEBUGINFOD_CACHE_PATH", in_folder(fixture, "cache"), 1);
    Report report = run_to_end(fixture, in_folder(fixture, "bare"));
    assert_string_equal(name_of(fixture, sight(fixture, report, 1), report.function), "movable");
}

static void names_outlive_a_replaced_file(void **state) {
    shell(*state, "cp " ALPHA " program");
    Report report = run_watched(*state, in_folder(*state, "program"));
    shell(*state, "rm program && cp " OMEGA " program");
    assert_string_equal(name_of(*state, sight(*state, report, 1), report.function), "alpha");
}

static void reaches_a_file_that_was_deleted_before(void **state) {
    Fixture *fixture = *state;
    shell(fixture, "cp " ALPHA " program");
    start(fixture, in_folder(fixture, "program"), "report", "wait");
    resume(fixture);
    Report report = hear(fixture);
    shell(fixture, "rm program && cp " OMEGA " program");
    follow(fixture);
    finish(fixture);
    assert_string_equal(name_of(fixture, sight(fixture, report, 1), report.function), "alpha");
}

static void a_file_overwritten_in_place_has_no_names(void **state) {
    shell(*state, "cp " ALPHA " program");
    Report report = run_watched(*state, in_folder(*state, "program"));
    shell(*state, "sleep 0.02 && cat " OMEGA " > program");
    assert_string_equal(name_of(*state, sight(*state, report, 1), report.function), "");
}

static void takes_nothing_from_a_file_that_came_later(void **state) {
    static const char *const successors[] = {
        "sleep 0.02 && cat " OMEGA " > program", "rm program && sleep 0.02 && cp " OMEGA " program",
        "rm program && mkfifo program", "rm program && ln -s " OMEGA " program",
        "rm program && ln -s /dev/zero program"};
    Fixture *fixture = *state;
    for (size_t i = 0; i < COUNT_OF(successors); i++) {
        shell(fixture, "rm -f program && cp " ALPHA " program");
        Report report = run_to_end(fixture, in_folder(fixture, "program"));
        shell(fixture, "%s", successors[i]);
        Frame frame =
            symbols_user_frame(fixture->symbols, sight(fixture, report, 1), report.function, false);
        assert_null(frame.function);
        assert_string_equal(frame.file, in_folder(fixture, "program"));
        symbols_close(fixture->symbols);
        fixture->symbols = symbols_open();
    }
}

// The loader reads no section header, so a program runs whatever they say.
static void survives_damaged_sections(void **state) {
    Fixture *fixture = *state;
    Text original = {0};
    assert_true(text_read_file(&original, MOVABLE, 1 << 24));
    uint64_t headers;
    memcpy(&headers, original.bytes + 40, sizeof headers);
    unsigned seed = 1;
    for (int round = 0; round < 100; round++) {
        char *bytes = arena_copy(&fixture->arena, original.bytes, original.length);
        for (int i = 0; i < 4 * round; i++)
            bytes[headers + (size_t)rand_r(&seed) % (original.length - headers)] =
                (char)rand_r(&seed);
        const char *path = in_folder(fixture, arena_printf(&fixture->arena, "damaged%d", round));
        int fd = open(path, O_WRONLY | O_CREAT, 0700);
        assert_int_equal(write(fd, bytes, original.length), original.length);
        close(fd);
        Report report = run_to_end(fixture, path);
        ProcessImage image = sight(fixture, report, 1);
        assert_non_null(symbols_user_frame(fixture->symbols, image, report.stub, false).file);
        symbols_close(fixture->symbols);
        fixture->symbols = symbols_open();
    }
    text_free(&original);
}

static void assert_generated_names(Fixture *fixture, ProcessImage image, Report report) {
    assert_string_equal(name_of(fixture, image, report.generated + 15), "JS:*hot loop.js:1");
    assert_string_equal(name_of(fixture, image, report.generated + 16), "");
    assert_string_equal(name_of(fixture, image, report.generated + 0x20), "");
    assert_string_equal(name_of(fixture, image, report.generated + 0x28), "old");
    assert_string_equal(name_of(fixture, image, report.generated + 0x40), "");
}

static const char *perf_map_of(Fixture *fixture) {
    return arena_printf(&fixture->arena, "/tmp/perf-%d.map", fixture->pid);
}

static void reads_a_perf_map(void **state) {
    Fixture *fixture = *state;
    start_followed(fixture, (MOVABLE), "generate", "report", "wait", "list");
    const char *map = perf_map_of(fixture);
    Report report = hear(fixture);
    ProcessImage image = sight(fixture, report, 1);
    finish(fixture);
    assert_generated_names(fixture, image, report);
    unlink(map);
}

static void distrusts_a_perf_map_of_doubtful_origin(void **state) {
    static const char *const forgeries[] = {
        "cp true $map && touch -d '1 hour ago' $map", "ln -s $PWD/true $map", "mkfifo $map",
        "cp true $map && truncate -s 100G $map", "cp true $map && { chown 1 $map || rm $map; }"};
    Fixture *fixture = *state;
    for (size_t i = 0; i < COUNT_OF(forgeries); i++) {
        start(fixture, (MOVABLE), "generate", "report", "wait");
        resume(fixture);
        Report report = hear(fixture);
        shell(fixture, "map=%s && echo '%" PRIx64 " 10 forged' > true && %s", perf_map_of(fixture),
              report.generated, forgeries[i]);
        const char *name = name_of(fixture, sight(fixture, report, 1), report.generated);
        unlink(perf_map_of(fixture));
        assert_string_equal(name, "");
        finish(fixture);
    }
}

static void sees_into_a_container_that_has_gone(void **state) {
    Fixture *fixture = *state;
    if (geteuid() != 0)
        skip();
    start_followed(fixture, (MOVABLE), "container", "exec", "/tmp/inside", "generate", "list",
                   "report", "wait");
    Report report = hear(fixture);
    symbols_catch_up(fixture->symbols);
    finish(fixture);
    ProcessImage image = sight(fixture, report, 1);
    Frame frame = symbols_user_frame(fixture->symbols, image, report.function, false);
    assert_string_equal(frame.function, "movable");
    assert_string_equal(frame.file, "/tmp/inside");
    assert_generated_names(fixture, image, report);
}

static void names_kernel_addresses(void **state) {
    Fixture *fixture = *state;
    FILE *listing = popen("grep ' T schedule$' /proc/kallsyms", "r");
    uint64_t address = 0;
    // NOLINTNEXTLINE(cert-err34-c): the kernel wrote this number, and it fits
    int found = fscanf(listing, "%" SCNx64, &address);
    pclose(listing);
    if (found != 1 || !address)
        skip();
    Frame frame = symbols_kernel_frame(fixture->symbols, address + 5, true);
    assert_string_equal(frame.function, "schedule");
    assert_int_equal(frame.offset, 5);
    assert_true(frame.is_kernel);
    assert_null(symbols_kernel_frame(fixture->symbols, 4096, false).function);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(names_every_kind_of_address),
        FIXTURE_TEST(names_the_stubs_of_branch_protected_code),
        FIXTURE_TEST(never_gives_a_neighbours_name),
        FIXTURE_TEST(agrees_with_nm),
        FIXTURE_TEST(names_that_stay_in_their_file_are_the_same),
        FIXTURE_TEST(a_stripped_file_gives_its_offset),
        FIXTURE_TEST(follows_a_debug_link),
        FIXTURE_TEST(asks_debuginfod_when_told_to),
        FIXTURE_TEST(names_outlive_a_replaced_file),
        FIXTURE_TEST(reaches_a_file_that_was_deleted_before),
        FIXTURE_TEST(a_file_overwritten_in_place_has_no_names),
        FIXTURE_TEST(takes_nothing_from_a_file_that_came_later),
        FIXTURE_TEST(survives_damaged_sections),
        FIXTURE_TEST(reads_a_perf_map),
        FIXTURE_TEST(distrusts_a_perf_map_of_doubtful_origin),
        FIXTURE_TEST(sees_into_a_container_that_has_gone),
        FIXTURE_TEST(names_kernel_addresses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
