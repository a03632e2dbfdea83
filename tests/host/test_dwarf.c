#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/host/fixtures/layout.h"
#include "tests/host/stopped.h"

// Stops in the function, and checks each parameter against its name. Returns how many were read.
static size_t check_parameters(Bench *bench, const char *path, const char *pattern,
                               bool may_refuse) {
    Binary *binary = must_open(bench, path);
    BinarySymbols functions = binary_functions(binary, pattern);
    require(functions.count == 1);
    const BinarySignature *signature = binary_signature(binary, functions.items->address);
    require(signature);
    Stopped stopped = stop_at(bench, path, functions.items->file_offset);
    size_t read = 0;
    for (size_t i = 0; i < signature->parameters.count; i++) {
        const BinaryParameter *parameter = &signature->parameters.items[i];
        const char *problem = parameter->location.problem;
        if (starts_with(parameter->name, "lost_"))
            assert_non_null(problem);
        if (!starts_with(parameter->name, "is_") || (problem && may_refuse))
            continue;
        if (problem || stopped_value(&stopped, &parameter->location) !=
                           strtol(parameter->name + strlen("is_"), NULL, 10))
            fail_msg("%s: %s of %s: %s", path, parameter->name, pattern,
                     problem ? problem : "wrong value");
        read++;
    }
    return read;
}

static void check_c_functions(Bench *bench, const char *path) {
    static const struct {
        const char *name;
        size_t readable;
    } functions[] = {{"many", 8},         {"floats", 2},       {"small_structs", 2},
                     {"spilled", 8},      {"in_memory", 4},    {"returns_large", 2},
                     {"returns_pair", 1}, {"returns_wide", 1}, {"both_ways", 2},
                     {"with_arrays", 1}};
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        assert_int_equal(check_parameters(bench, path, functions[i].name, false),
                         functions[i].readable);
}

static void c_arguments_are_where_the_caller_put_them(void **state) {
    Strings paths = fixtures_matching(*state, "c-*");
    vec_each (path, &paths)
        check_c_functions(*state, *path);
}

static void cxx_arguments_are_where_the_caller_put_them(void **state) {
    Strings paths = fixtures_matching(*state, "cxx-*");
    vec_each (path, &paths) {
        assert_int_equal(check_parameters(*state, *path, "shop::Till::Till", false), 1);
        assert_int_equal(check_parameters(*state, *path, "shop::Till::ring*", false), 2);
        assert_int_equal(check_parameters(*state, *path, "shop::classes", false), 4);
        assert_int_equal(check_parameters(*state, *path, "shop::with_arrays", false), 2);
        assert_int_equal(check_parameters(*state, *path, "shop::returns_owner", false), 1);
    }
}

static void a_clone_gives_right_values_or_none(void **state) {
    Strings paths = fixtures_matching(*state, "c-*");
    vec_each (path, &paths)
        assert_true(check_parameters(*state, *path, "reshaped*", true) >= 1);
}

static void check_member(const CType *type, const char *name, size_t offset, const char *spelling,
                         size_t size) {
    CMember member = must_find_member(type, name);
    assert_int_equal(member.bit_offset, offset * 8);
    assert_string_equal(member.type->name, spelling);
    assert_int_equal(member.type->size, size);
}

#define CHECK_MEMBER(type, name, spelling)                                                         \
    check_member(type, #name, offsetof(struct layout, name), spelling,                             \
                 sizeof((struct layout *)0)->name)

static void members_match_offsetof(void **state) {
    Strings paths = fixtures_matching(*state, "c-*");
    vec_each (path, &paths) {
        Binary *binary = must_open(*state, *path);
        const CType *type = binary_type(binary, "struct layout");
        require(type);
        assert_int_equal(type->size, sizeof(struct layout));
        CHECK_MEMBER(type, name, "char[13]");
        CHECK_MEMBER(type, count, "long");
        CHECK_MEMBER(type, second_half, "short");
        CHECK_MEMBER(type, corners, "point[2][3]");
        CHECK_MEMBER(type, mood, "enum mood");
        CHECK_MEMBER(type, hidden, "struct opaque *");
        CHECK_MEMBER(type, callback, "void *");
        CHECK_MEMBER(type, ratio, "double");
        CHECK_MEMBER(type, is_ready, "bool");
        check_member(type, "tail", offsetof(struct layout, tail), "char[]", 0);
        assert_true(must_find_member(type, "name").type->target->is_char);
        assert_ptr_equal(must_find_member(type, "next").type->target, type);
        assert_int_equal(ctype_members(must_find_member(type, "hidden").type->target)->count, 0);
        assert_null(binary_type(binary, "struct opaque"));
        assert_null(binary_type(binary, "union layout"));
    }
}

static uint64_t bits_of(const struct layout *value, CMember member) {
    uint64_t bits = 0;
    for (uint64_t i = 0, at = member.bit_offset; i < member.bit_width; i++, at++)
        bits |= (uint64_t)(((const unsigned char *)value)[at / 8] >> (at % 8) & 1) << i;
    return bits;
}

static void bit_fields_and_enums_read_back(void **state) {
    static const struct layout value = {.low = 5, .middle = 1000, .high = 0xabcdef0123};
    Strings paths = fixtures_matching(*state, "c-*");
    vec_each (path, &paths) {
        Binary *binary = must_open(*state, *path);
        const CType *type = binary_type(binary, "struct layout");
        assert_int_equal(bits_of(&value, must_find_member(type, "low")), value.low);
        assert_int_equal(bits_of(&value, must_find_member(type, "middle")), value.middle);
        assert_int_equal(bits_of(&value, must_find_member(type, "high")), value.high);
        const CType *mood = binary_type(binary, "enum mood");
        require(mood && mood->is_signed && mood->labels->names.count == 3);
        assert_int_equal(mood->labels->names.items[0].value, MOOD_SAD);
        assert_int_equal(mood->labels->names.items[2].value, MOOD_GLAD);
    }
}

static void classes_show_inherited_members(void **state) {
    Strings paths = fixtures_matching(*state, "cxx-*");
    vec_each (path, &paths) {
        Binary *binary = must_open(*state, *path);
        const CType *till = binary_type(binary, "struct shop::Till");
        assert_ptr_equal(till, binary_type(binary, "struct Till"));
        check_member(till, "inherited", 0, "long", sizeof(long));
        check_member(till, "hidden", 2 * sizeof(long), "long", sizeof(long));
        assert_false(ctype_find_member(till, "count", &(CMember){0}, &(bool){0}));
    }
}

static void namesakes_in_two_namespaces_stay_apart(void **state) {
    static const struct {
        const char *name;
        size_t size;
    } types[] = {{"struct Base", 3},
                 {"struct Holder", 5},
                 {"struct shop::Base", 2 * sizeof(long)},
                 {"struct shop::Holder", sizeof(long)}};
    Strings paths = fixtures_matching(*state, "cxx-*");
    vec_each (path, &paths) {
        for (size_t i = 0; i < COUNT_OF(types); i++) {
            const CType *type = binary_type(must_open(*state, *path), types[i].name);
            require(type);
            assert_int_equal(type->size, types[i].size);
        }
    }
}

static void a_separate_debug_file_serves_a_stripped_program(void **state) {
    Bench *bench = *state;
    Strings paths = fixtures_matching(bench, "c-[on]*"); // with a build id and without
    vec_each (path, &paths) {
        shell(bench,
              "rm -rf app* .debug && mkdir .debug && objcopy --only-keep-debug "
              "--compress-debug-sections %s .debug/app.debug && "
              "objcopy --strip-all --add-gnu-debuglink=.debug/app.debug %s app && cp app app-copy",
              *path, *path);
        assert_int_equal(check_parameters(bench, "./app", "many", false), 8);

        shell(bench,
              "rm .debug/app.debug && objcopy --only-keep-debug " FIXTURES "/c-plain app.debug");
        Binary *mismatched = must_open(bench, "app-copy");
        assert_int_equal(binary_functions(mismatched, "many").count, 0);
        assert_null(binary_type(mismatched, "struct layout"));
    }
}

// As distributions do, this moves the types of `app` to a file that it shares with a twin.
static void share_types(Bench *bench, const char *flags) {
    skip_unless(*shell(bench, "command -v dwz || true"), "dwz is not installed");
    shell(bench, "cp " FIXTURES "/c-plain app && cp app twin && dwz %s -m shared app twin", flags);
}

static void types_in_a_shared_file_place_arguments_alike(void **state) {
    share_types(*state, "");
    check_c_functions(*state, "./app");
}

static void a_supplementary_file_gives_right_types_or_none(void **state) {
    share_types(*state, "--dwarf-5");
    Binary *binary = must_open(*state, "./app");
    BinarySymbols functions = binary_functions(binary, "many");
    require(functions.count == 1);
    if (binary_signature(binary, functions.items->address))
        check_c_functions(*state, "./app");
}

static void a_shared_file_comes_from_debuginfod_too(void **state) {
    Bench *bench = *state;
    skip_unless(*shell(bench, "/sbin/ldconfig -p | grep libdebuginfod.so.1 || true"),
                "libdebuginfod is not installed");
    share_types(bench, "");
    shell(bench, "place=buildid/$(readelf -n shared | sed -n 's/.*Build ID: //p') && "
                 "mkdir -p $place && mv shared $place/debuginfo");
    setenv("DEBUGINFOD_URLS", arena_printf(bench->arena, "file://%s", bench->folder), 1);
    setenv("DEBUGINFOD_CACHE_PATH", arena_printf(bench->arena, "%s/cache", bench->folder), 1);
    const CType *type = binary_type(must_open(bench, "./app"), "struct layout");
    unsetenv("DEBUGINFOD_URLS");
    require(type);
    assert_int_equal(type->size, sizeof(struct layout));
    check_c_functions(bench, "./app");
}

static void a_skeleton_unit_gives_no_signature(void **state) {
    skip_unless(*shell(*state, "command -v clang-19 || true"), "clang-19 is not installed");
    shell(*state,
          "clang-19 -I" SOURCE_FOLDER " -g -O2 -gsplit-dwarf -fsplit-dwarf-inlining " SOURCE_FOLDER
          "/tests/host/fixtures/subject.c -o app");
    Binary *binary = must_open(*state, "app");
    BinarySymbols functions = binary_functions(binary, "main");
    require(functions.count == 1);
    assert_null(binary_signature(binary, functions.items->address));
}

// One unit for all addresses, with a million blocks inside one another and then a declared struct.
static void scopes_without_end_do_not_overflow_the_stack(void **state) {
    write_file("deep.s", ".globl _start; .type _start, @function; _start: ret\n"
                         ".section .debug_abbrev\n"
                         ".byte 1, 0x11, 1, 0x11, 0x01, 0x12, 0x07, 0, 0\n" // unit: low_pc, high_pc
                         ".byte 2, 0x0b, 1, 0, 0\n"                         // block
                         ".byte 3, 0x13, 0, 0x03, 0x08, 0x3c, 0x19, 0, 0\n" // struct: declaration
                         ".byte 4, 0x16, 0, 0x03, 0x08, 0x49, 0x13, 0, 0, 0\n" // typedef
                         ".section .debug_info\n"
                         "unit: .long end - unit - 4; .short 4; .long 0; .byte 8\n"
                         ".byte 1; .quad _start, 1\n"
                         ".byte 4; .asciz \"alias\"; .long inner - unit\n"
                         ".fill 1000000, 1, 2\n"
                         "inner: .byte 3; .asciz \"inner\"; .fill 1000001, 1, 0\n"
                         "end:\n");
    shell(*state, C_COMPILER " -nostdlib -static deep.s -o deep");
    Binary *binary = must_open(*state, "deep");
    BinarySymbols functions = binary_functions(binary, "_start");
    require(functions.count == 1);
    assert_null(binary_signature(binary, functions.items->address));
    const CType *alias = binary_type(binary, "alias");
    require(alias);
    assert_int_equal(ctype_members(alias)->count, 0);
}

static void damaged_files_do_no_harm(void **state) {
    enum { ROUNDS = 150, CHANGES = 40 };
    Bench *bench = *state;
    Strings paths = fixtures_matching(bench, "*-optimised");
    unsigned short seed[3] = {1, 2, 3};
    for (size_t round = 0; round < ROUNDS; round++) {
        Text bytes = {0};
        require(text_read_file(&bytes, paths.items[round % paths.count], SIZE_MAX));
        for (int i = 0; i < CHANGES; i++)
            bytes.bytes[(size_t)nrand48(seed) % bytes.length] = (char)nrand48(seed);
        FILE *file = fopen("damaged", "w");
        require(file);
        fwrite(bytes.bytes, 1, bytes.length, file);
        fclose(file);
        text_free(&bytes);
        const char *problem = NULL;
        Binary *binary = binary_open(bench->binaries, "damaged", &problem);
        assert_true(binary || problem);
        if (binary) {
            BinarySymbols functions = binary_functions(binary, "*");
            vec_each (function, &functions)
                binary_signature(binary, function->address);
            binary_usdt_sites(binary, "*", "*");
            const CType *type = binary_type(binary, "struct layout");
            if (type)
                ctype_find_member(type, "absent", &(CMember){0}, &(bool){0});
        }
        binaries_close(bench->binaries);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(c_arguments_are_where_the_caller_put_them),
        TEST(cxx_arguments_are_where_the_caller_put_them),
        TEST(a_clone_gives_right_values_or_none),
        TEST(members_match_offsetof),
        TEST(bit_fields_and_enums_read_back),
        TEST(classes_show_inherited_members),
        TEST(namesakes_in_two_namespaces_stay_apart),
        TEST(a_separate_debug_file_serves_a_stripped_program),
        TEST(types_in_a_shared_file_place_arguments_alike),
        TEST(a_supplementary_file_gives_right_types_or_none),
        TEST(a_shared_file_comes_from_debuginfod_too),
        TEST(a_skeleton_unit_gives_no_signature),
        TEST(scopes_without_end_do_not_overflow_the_stack),
        TEST(damaged_files_do_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
