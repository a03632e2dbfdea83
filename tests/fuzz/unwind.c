// An ELF file's .eh_frame becomes rules, which are then followed over the same bytes as a stack.
#include <stdlib.h>
#include <string.h>

#include "cli/memory.h"
#include "runtime/stacks/unwind/cfi.h"
#include "runtime/stacks/unwind/walk.h"
#include "tests/fuzz/fuzz.h"

enum { MAX_WALKS = 32 };

struct Walker {
    Walk walk;
    const UnwindRule *rules;
    uint32_t rule_count;
    const char *stack;
    size_t stack_size;
};

WALK_INLINE bool walk_read(Walker *walker, uint64_t address, uint64_t *word) {
    if (address >= walker->stack_size || walker->stack_size - address < sizeof *word)
        return false;
    memcpy(word, walker->stack + address, sizeof *word);
    return true;
}

WALK_INLINE RuleSearch walk_find_rule(Walker *walker, uint64_t address) {
    uint64_t offset = address % CHUNK_BYTES;
    uint64_t index = rule_index(walker->rules, (RuleRange){0, walker->rule_count}, offset);
    EXPECT(index < walker->rule_count && walker->rules[index].start <= offset);
    EXPECT(index + 1 == walker->rule_count || walker->rules[index + 1].start > offset);
    walker->walk.rule = walker->rules[index];
    return RULE_FOUND;
}

static void walk_from(Walker *walker, uint64_t address) {
    Walk *walk = &walker->walk;
    *walk = (Walk){.is_exact = true, .record.wanted_frames = MAX_STACK_FRAMES};
    walk->registers[REGISTER_IP] = address;
    walk->registers[REGISTER_FP] = walker->stack_size / 2;
    for (int steps = 0; walk_step(walker, walk); steps++)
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
    Walker walker = {.rules = rules, .stack = bytes, .stack_size = size};
    walker.rule_count = cfi_read_chunk(cfi, 0, rules);
    check_rules(rules, walker.rule_count);
    for (uint32_t i = 0; i < walker.rule_count && i < MAX_WALKS; i++)
        walk_from(&walker, rules[i].start);
    free(rules);
    cfi_close(cfi);
}
