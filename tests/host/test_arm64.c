// The table for arm64, on any processor. Clang's assembler says how each instruction is encoded.
#include <string.h>

#include "base/text.h"
#include "host/arch/arm64/arm64.h"
#include "tests/host/support.h"

enum { START = 0x10000 };

typedef struct {
    const uint8_t *bytes;
    size_t size;
} Assembled;

static Assembled assemble(Bench *bench, const char *text) {
    write_file("code.s", arena_printf(bench->arena, "%s\n", text));
    shell(bench, "clang-19 --target=aarch64-linux-gnu -march=armv8.5-a+sve -c code.s && "
                 "objcopy -I elf64-little -O binary -j .text code.o code");
    Text code = {0};
    require(text_read_file(&code, "code", 1 << 16));
    size_t size = code.length;
    return (Assembled){(const uint8_t *)text_finish(&code, bench->arena), size};
}

static void instructions_steer_and_move_the_stack_as_written(void **state) {
    enum { MOVES = 1, REFUSED = 2, PADS = 4 };
    static const struct {
        const char *text;
        Flow flow;
        int traits, reach; // the latter to its target or to what it refers to
    } cases[] = {
        {"b .-4096", FLOW_JUMP, 0, -4096},
        {"bl .+0x7fffffc", FLOW_CALL, 0, 0x7fffffc},
        {"b.ne .-8", FLOW_BRANCH, 0, -8},
        {"cbnz w3, .+0xffffc", FLOW_BRANCH, 0, 0xffffc},
        {"tbz x1, 63, .-32768", FLOW_BRANCH, 0, -32768},
        {"blr x2", FLOW_CALL, 0, 0},
        {"blraa x2, x3", FLOW_CALL, REFUSED, 0},
        {"br x17", FLOW_JUMP, 0, 0},
        {"ret", FLOW_RETURN, 0, 0},
        {"retaa", FLOW_RETURN, REFUSED, 0},
        {"ret x15", FLOW_JUMP, 0, 0},
        {"brk 1000", FLOW_STOP, REFUSED, 0},
        {"udf 0", FLOW_STOP, 0, 0},
        {"adr x0, .-3", FLOW_NEXT, 0, -3},
        {"ldr q0, .+64", FLOW_NEXT, REFUSED, 64},
        {"stp x29, x30, [sp, -32]!", FLOW_NEXT, MOVES, 0},
        {"ldp d8, d9, [sp], 32", FLOW_NEXT, MOVES, 0},
        {"str x30, [sp, -16]!", FLOW_NEXT, MOVES, 0},
        {"ldr x30, [sp], 16", FLOW_NEXT, MOVES, 0},
        {"sub sp, sp, 1, lsl 12", FLOW_NEXT, MOVES, 0},
        {"sub sp, sp, x12", FLOW_NEXT, MOVES, 0},
        {"mov sp, x29", FLOW_NEXT, MOVES, 0},
        {"and sp, x9, -64", FLOW_NEXT, MOVES, 0},
        {"addvl sp, sp, -2", FLOW_NEXT, MOVES, 0},
        {"stp x29, x30, [sp, 16]", FLOW_NEXT, 0, 0},
        {"str x0, [x1, 8]!", FLOW_NEXT, 0, 0},
        {"cmp sp, x16", FLOW_NEXT, 0, 0},
        {"cmp x0, 1", FLOW_NEXT, 0, 0},
        {"tst x0, 1", FLOW_NEXT, 0, 0},
        {"mrs x0, tpidr_el0", FLOW_NEXT, 0, 0},
        {"paciasp", FLOW_NEXT, 0, 0},
        {"autiasp", FLOW_NEXT, REFUSED, 0},
        {"svc 0", FLOW_NEXT, REFUSED, 0},
        {"ldaxr w0, [x1]", FLOW_NEXT, REFUSED, 0},
        {"msr fpcr, x0", FLOW_NEXT, REFUSED, 0},
        {"bti c", FLOW_NEXT, PADS, 0},
        {"nop", FLOW_NEXT, PADS, 0},
    };
    Text all = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        text_printf(&all, "%s\n", cases[i].text);
    Assembled code = assemble(*state, text_finish(&all, ((Bench *)*state)->arena));
    require(code.size == 4 * COUNT_OF(cases));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Instruction found;
        require(arm64_decode(code.bytes + 4 * i, 4, START, &found));
        int traits =
            found.moves_stack * MOVES | found.may_be_refused * REFUSED | found.is_padding * PADS;
        uint64_t named = found.target | found.reference;
        if (found.flow != cases[i].flow || traits != cases[i].traits ||
            (named ? (int64_t)(named - START) : 0) != cases[i].reach)
            fail_msg("%s", cases[i].text);
    }
    assert_false(arm64_decode(code.bytes, 3, START, &(Instruction){0}));
    assert_false(arm64_decode(code.bytes, 4, START + 2, &(Instruction){0}));
}

static void a_stub_leads_to_its_slot(void **state) {
    Assembled code = assemble(*state, "bti c; adrp x16, 0x3000; ldr x17, [x16, 0x28];"
                                      "add x16, x16, 0x28; autia1716; br x17");
    Instruction jump;
    require(arm64_read_stub(code.bytes, code.size, START, &jump));
    assert_int_equal(jump.reference, START + 0x3028);
    assert_int_equal(jump.end, START + code.size);
    assert_false(arm64_read_stub(code.bytes, code.size - 4, START, &jump));
}

static void a_label_in_the_link_register_is_code_only_if_it_resumes(void **state) {
    Assembled code = assemble(*state, "adr x30, 1f; ret; 1: bti j; mov x30, x1; ret");
    Instruction found;
    require(arm64_decode(code.bytes, code.size, START, &found));
    assert_int_equal(found.resumption, START + 8);
    assert_int_equal(found.reference, 0);
    code = assemble(*state, "adr x30, 1f; ret; 1: .word 0x428a2f98, 0x71374491, 0xb5c0fbcf");
    require(arm64_decode(code.bytes, code.size, START, &found));
    assert_int_equal(found.resumption, 0);
    assert_int_equal(found.reference, START + 8);
}

static void a_frame_is_inferred_at_each_instruction(void **state) {
    Assembled code = assemble(*state, "sub sp, sp, 48; stp x29, x30, [sp, 32];"
                                      "1: cbz x0, 2f; blr x1; b 1b;"
                                      "2: ldp x29, x30, [sp, 32]; add sp, sp, 48; ret");
    static const InferredFrame expected[] = {{0, 0, false},  {48, 0, false}, {48, 32, true},
                                             {48, 32, true}, {48, 32, true}, {48, 32, true},
                                             {48, 0, false}, {0, 0, false}};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        InferredFrame found;
        require(arm64_infer_frame(code.bytes, code.size, 4 * i, &found));
        assert_int_equal(found.size, expected[i].size);
        assert_int_equal(found.record, expected[i].record);
        assert_int_equal(found.has_record, expected[i].has_record);
    }
    code = assemble(*state, "blr x1; ret");
    assert_false(arm64_infer_frame(code.bytes, code.size, 0, &(InferredFrame){0}));
}

static const char *find_global(void *context, const char *name, uint64_t *address) {
    (void)context;
    *address = 0x21234;
    return equal(name, "global") ? NULL : "no such symbol";
}

static Operand parsed(Bench *bench, const char *text) {
    Operand operand = {0};
    arm64_parse_operand(bench->arena, text, find_global, NULL, &operand);
    return operand;
}

static void every_form_of_operand_decodes(void **state) {
    enum { NO_BASE = -1, SP = 31 };
    static const struct {
        const char *text;
        int base, displacement, scale;
    } cases[] = {{"x7", 7, 0, 0},
                 {"w30", 30, 0, 0},
                 {"xzr", NO_BASE, 0, 0},
                 {"-7", NO_BASE, -7, 0},
                 {"#12", NO_BASE, 12, 0},
                 {"[x1]", 1, 0, 0},
                 {"[sp, 12]", SP, 12, 0},
                 {"[x29, #-8]", 29, -8, 0},
                 {"[x0, x1]", 0, 0, 1},
                 {"[x0, x1, lsl 3]", 0, 0, 8},
                 {"[x0, w1, sxtw #2]", 0, 0, 4},
                 {"[x2, #:lo12:global+4]", 2, 0x238, 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Operand found = parsed(*state, cases[i].text);
        if (found.problem || (found.base.size ? found.base.offset / 8 : NO_BASE) != cases[i].base ||
            found.displacement != cases[i].displacement || found.scale != cases[i].scale ||
            found.is_in_memory != (*cases[i].text == '[') ||
            found.is_index_signed != (strstr(cases[i].text, "sxtw") != NULL))
            fail_msg("%s", cases[i].text);
    }
    static const char *const wrong[] = {"",
                                        "d0",
                                        "x31",
                                        "[x0",
                                        "[5]",
                                        "[x0, global]",
                                        "x0 x1",
                                        "[x0, x1, ror 2]",
                                        "[x0, x1, lsl 64]",
                                        "[x0, :lo12:other]"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        if (!parsed(*state, wrong[i]).problem)
            fail_msg("%s", wrong[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(instructions_steer_and_move_the_stack_as_written),
        TEST(a_stub_leads_to_its_slot),
        TEST(a_label_in_the_link_register_is_code_only_if_it_resumes),
        TEST(a_frame_is_inferred_at_each_instruction),
        TEST(every_form_of_operand_decodes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
