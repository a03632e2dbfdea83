#include <string.h>

#include "host/elf/usdt_operand.h"
#include "tests/host/stopped.h"

#define FIXED FIXTURES "/c-fixed-dwarf4"
#define AT(name) offsetof(struct user_regs_struct, name)

static void arguments_hold_what_the_program_passed(void **state) {
    static const int64_t passed[] = {-7, -3, -8, -9, -7, 200};
    Strings paths = fixtures_matching(*state, "c-*");
    vec_each (path, &paths) {
        UsdtSites sites = binary_usdt_sites(must_open(*state, *path), "subject", "forms");
        require(sites.count == 1 && sites.items->arguments.count == COUNT_OF(passed));
        Stopped stopped = stop_at(*state, *path, sites.items->file_offset);
        for (size_t i = 0; i < COUNT_OF(passed); i++)
            assert_int_equal(stopped_value(&stopped, &sites.items->arguments.items[i]), passed[i]);
    }
}

static void each_site_has_its_own_arguments(void **state) {
    static const int64_t passed[] = {-8, -6};
    Strings paths = fixtures_matching(*state, "c-*");
    vec_each (path, &paths) {
        UsdtSites sites = binary_usdt_sites(must_open(*state, *path), "*", "tw*");
        require(sites.count == COUNT_OF(passed));
        for (size_t i = 0; i < sites.count; i++) {
            Stopped stopped = stop_at(*state, *path, sites.items[i].file_offset);
            assert_int_equal(stopped_value(&stopped, sites.items[i].arguments.items), passed[i]);
        }
    }
}

static void the_semaphore_is_where_objdump_has_it(void **state) {
    Bench *bench = *state;
    UsdtSites sites = binary_usdt_sites(must_open(bench, FIXED), "subject", "forms");
    require(sites.count == 1);
    uint64_t address = hex(shell(bench, "nm " FIXED " | grep subject_forms_semaphore"));
    uint64_t start = hex(shell(bench, "objdump -h " FIXED " | awk '/ .probes /{print $4}'"));
    uint64_t offset = hex(shell(bench, "objdump -h " FIXED " | awk '/ .probes /{print $6}'"));
    assert_int_equal(sites.items->semaphore_offset, address - start + offset);
}

// Moving the sections and leaving the notes is what prelinking does.
static void notes_follow_a_moved_file(void **state) {
    Bench *bench = *state;
    shell(bench, "objcopy --change-addresses 0x100000 " FIXED " moved 2>/dev/null");
    UsdtSites before = binary_usdt_sites(must_open(bench, FIXED), "subject", "forms");
    UsdtSites after = binary_usdt_sites(must_open(bench, "moved"), "subject", "forms");
    require(before.count == 1 && after.count == 1);
    assert_int_equal(after.items->file_offset, before.items->file_offset);
    assert_int_equal(after.items->semaphore_offset, before.items->semaphore_offset);
}

static void every_form_of_operand_decodes(void **state) {
    enum { SITE = 0x401000 };
    Bench *bench = *state;
    int64_t numbers = (int64_t)hex(shell(bench, "nm " FIXED " | grep ' numbers$'"));
    const struct {
        const char *text;
        Operand expected;
    } cases[] = {
        {"-4@$-7", {.displacement = -7, .size = 4, .is_signed = true}},
        {"1@$-56", {.displacement = 200, .size = 1}},
        {"8@$0x10", {.displacement = 16, .size = 8}},
        {"8@$numbers+4", {.displacement = numbers + 4, .size = 8}},
        {"%rdi", {.base = {AT(rdi), 8}, .size = 8}},
        {"2@%si", {.base = {AT(rsi), 2}, .size = 2}},
        {"1@%ah", {.base = {AT(rax) + 1, 1}, .size = 1}},
        {"8@%r8", {.base = {AT(r8), 8}, .size = 8}},
        {"4@%r10d", {.base = {AT(r10), 4}, .size = 4}},
        {"8f@-24(%rbp)",
         {.base = {AT(rbp), 8}, .displacement = -24, .is_in_memory = true, .size = 8}},
        {"4@(%rax, %rbx)",
         {.base = {AT(rax), 8},
          .index = {AT(rbx), 8},
          .scale = 1,
          .is_in_memory = true,
          .size = 4}},
        {"4@numbers(,%rax,4)",
         {.index = {AT(rax), 8},
          .scale = 4,
          .displacement = numbers,
          .is_in_memory = true,
          .size = 4}},
        {"4@numbers", {.displacement = numbers, .is_in_memory = true, .size = 4}},
        {"4@8+numbers(%rip)",
         {.displacement = numbers + 8 - SITE,
          .is_probe_relative = true,
          .is_in_memory = true,
          .size = 4}},
        {"4@numbers-8(%rip)",
         {.displacement = numbers - 8 - SITE,
          .is_probe_relative = true,
          .is_in_memory = true,
          .size = 4}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Operand got = usdt_operand_decode(must_open(bench, FIXED), SITE, cases[i].text);
        const Operand *expected = &cases[i].expected;
        if (got.problem || got.base.offset != expected->base.offset ||
            got.base.size != expected->base.size || got.index.offset != expected->index.offset ||
            got.index.size != expected->index.size || got.scale != expected->scale ||
            got.displacement != expected->displacement ||
            got.is_probe_relative != expected->is_probe_relative ||
            got.is_in_memory != expected->is_in_memory || got.size != expected->size ||
            got.is_signed != expected->is_signed)
            fail_msg("%s: %s", cases[i].text, got.problem ? got.problem : "decoded wrongly");
    }
}

static void other_operands_say_what_is_wrong(void **state) {
    static const char *const cases[][2] = {
        {"8f@%xmm0", "floating-point"},
        {"4@%fs:counter@tpoff", "thread-local"},
        {"16@%rax", "1, 2, 4 or 8"},
        {"4@absent(%rip)", "no symbol `absent`"},
        {"8@numbers@GOTPCREL(%rip)", "form"},
        {"4@16(%rip)", "form"},
        {"4@(%rax,%rbx,3)", "form"},
        {"4@(%rax", "form"},
        {"4@%rax)", "form"},
        {"4@", "form"},
        {"4@[sp, 12]", "form"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *problem = usdt_operand_decode(must_open(*state, FIXED), 0, cases[i][0]).problem;
        if (!problem || !strstr(problem, cases[i][1]))
            fail_msg("%s: %s", cases[i][0], problem ? problem : "accepted");
    }
}

static void a_name_that_two_variables_share_is_refused(void **state) {
    shell(*state, "objcopy --redefine-sym global=numbers " FIXED " twins");
    const char *problem =
        usdt_operand_decode(must_open(*state, "twins"), 0, "4@numbers(%rip)").problem;
    require(problem && strstr(problem, "several"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(arguments_hold_what_the_program_passed),
        TEST(each_site_has_its_own_arguments),
        TEST(the_semaphore_is_where_objdump_has_it),
        TEST(notes_follow_a_moved_file),
        TEST(every_form_of_operand_decodes),
        TEST(other_operands_say_what_is_wrong),
        TEST(a_name_that_two_variables_share_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
