// The short pass: `fuzz_replay TARGET MUTATIONS SEED...` runs each seed as it is, then that many
// mutations of them, the same ones every time. It needs no libFuzzer, and so no build of its own.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"

enum { LARGEST_SEED = 1 << 20, MAX_EDITS = 3, LONGEST_PIECE = 24 };

typedef struct {
    unsigned short random[3];
    Text *seeds;
    size_t seed_count;
} Mutator;

static size_t below(Mutator *mutator, size_t bound) {
    return bound ? (size_t)nrand48(mutator->random) % bound : 0;
}

static void splice(Text *text, size_t at, size_t removed, const char *bytes, size_t length) {
    Text edited = {0};
    removed = removed < text->length - at ? removed : text->length - at;
    text_append(&edited, text_string(text), at);
    text_append(&edited, bytes, length);
    text_append(&edited, text_string(text) + at + removed, text->length - at - removed);
    text_free(text);
    *text = edited;
}

static void edit(Mutator *mutator, Text *text) {
    static const char *const extremes[] = {
        "0", "-1", "4294967296", "18446744073709551615", "1e308", "\xff\xff\xff\xff", "\x80"};
    const Text *other = &mutator->seeds[below(mutator, mutator->seed_count)];
    size_t at = below(mutator, text->length), from = below(mutator, other->length);
    size_t left = other->length - from;
    size_t length = below(mutator, left < LONGEST_PIECE ? left : LONGEST_PIECE);
    const char *extreme = extremes[below(mutator, COUNT_OF(extremes))];
    char byte = (char)below(mutator, 256);
    switch (below(mutator, 5)) {
    case 0:
        splice(text, at, 1, &byte, 1);
        break;
    case 1:
        splice(text, at, strlen(extreme), extreme, strlen(extreme));
        break;
    case 2:
        splice(text, at, length, text_string(other) + from, length);
        break;
    case 3:
        splice(text, at, 0, text_string(other) + from, length);
        break;
    default:
        splice(text, at, length, "", 0);
    }
}

// A crash leaves its input in this file.
static void try_input(const FuzzTarget *target, const Text *input, FILE *last) {
    EXPECT(fseek(last, 0, SEEK_SET) == 0);
    fwrite(text_string(input), 1, input->length, last);
    EXPECT(fflush(last) == 0 && ftruncate(fileno(last), (off_t)input->length) == 0);
    fuzz_run(target, input->bytes, input->length);
}

int main(int count, char **arguments) {
    EXPECT(count > 3);
    const FuzzTarget *target = fuzz_target(arguments[1]);
    size_t mutations = strtoul(arguments[2], NULL, 10);
    Arena arena = {0};
    const char *last_path = arena_printf(&arena, "last-%s-input", target->name);
    FILE *last = fopen(last_path, "we");
    EXPECT(last);
    Mutator mutator = {.seed_count = (size_t)count - 3};
    mutator.seeds = arena_array(&arena, Text, mutator.seed_count);
    for (size_t i = 0; i < mutator.seed_count; i++) {
        EXPECT(text_read_file(&mutator.seeds[i], arguments[3 + i], LARGEST_SEED));
        try_input(target, &mutator.seeds[i], last);
    }
    for (size_t i = 0; i < mutations; i++) {
        const Text *seed = &mutator.seeds[below(&mutator, mutator.seed_count)];
        Text input = {0};
        text_append(&input, text_string(seed), seed->length);
        for (size_t edits = 1 + below(&mutator, MAX_EDITS); edits > 0; edits--)
            edit(&mutator, &input);
        try_input(target, &input, last);
        text_free(&input);
    }
    printf("%s: %zu seeds and %zu mutations\n", target->name, mutator.seed_count, mutations);
    fclose(last);
    unlink(last_path);
    for (size_t i = 0; i < mutator.seed_count; i++)
        text_free(&mutator.seeds[i]);
    arena_free(&arena);
    return 0;
}
