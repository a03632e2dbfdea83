// An ELF file's .eh_frame becomes rules, which are then followed over the same bytes as a stack.
#include <stdlib.h>
#include <string.h>

#include "cli/memory.h"
#include "runtime/stacks/unwind/cfi.h"
#include "runtime/stacks/unwind/walker.h"
#include "tests/fuzz/fuzz.h"

enum { MAX_WALKS = 32 };

typedef struct {
    const UnwindRule *rules;
    uint32_t rule_count;
    const char *stack;
    size_t stack_size;
} Input;

WALK_INLINE bool walk_read(Walker *walker, uint64_t address, uint64_t *word) {
    const Input *input = walker->context;
    if (address >= input->stack_size || input->stack_size - address < sizeof *word)
        return false;
    memcpy(word, input->stack + address, sizeof *word);
    return true;
}

WALK_INLINE RuleSearch walk_find_rule(Walker *walker, uint64_t address) {
    const Input *input = walker->context;
    uint64_t offset = address % CHUNK_BYTES;
    uint64_t index = rule_index(input->rules, (RuleRange){0, input->rule_count}, offset);
    EXPECT(index < input->rule_count && input->rules[index].start <= offset);
    EXPECT(index + 1 == input->rule_count || input->rules[index + 1].start > offset);
    walker->walk.rule = input->rules[index];
    return RULE_FOUND;
}

static void walk_from(Input *input, uint64_t address) {
    Walker walker = {{.is_exact = true, .record.wanted_frames = MAX_STACK_FRAMES},
                     .context = input};
    walker.walk.registers[REGISTER_IP] = address;
    walker.walk.registers[REGISTER_FP] = input->stack_size / 2;
    for (int steps = 0; walk_step(&walker, &walker.walk); steps++)
        EXPECT(steps < MAX_STEPS);
}

static void check_rules(const UnwindRule *rules, uint32_t count) {
    EXPECT(count > 0 && count <= CHUNK_BYTES && rules[0].start == 0);
    for (uint32_t i = 0; i < count; i++) {
        EXPECT(i == 0 || rules[i].start > rules[i - 1].start);
        EXPECT(rules[i].kind <= RULE_UNUSABLE && rules[i].base < REGISTER_IP);
        EXPECT(rules[i].return_register <= REGISTER_IP);
    }
}

void fuzz_unwind(const char *bytes, size_t size) {
    ElfFile file;
    if (!elf_file_adopt(&file, file_holding(bytes, size)))
        return;
    memory_set_up();
    Cfi *cfi = cfi_open(file);
    UnwindRule *rules = must_realloc(NULL, CHUNK_BYTES * sizeof *rules);
    Input input = {.rules = rules, .stack = bytes, .stack_size = size};
    input.rule_count = cfi_read_chunk(cfi, 0, rules);
    check_rules(rules, input.rule_count);
    for (uint32_t i = 0; i < input.rule_count && i < MAX_WALKS; i++)
        walk_from(&input, rules[i].start);
    free(rules);
    cfi_close(cfi);
}
