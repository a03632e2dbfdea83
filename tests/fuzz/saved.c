// The reader of saved runs, with each output format behind it in turn.
#include "results/saved/reader.h"
#include "runtime/output/replay.h"
#include "tests/fuzz/fuzz.h"

// False if the input was refused.
static bool print_report(const OutputFormat *format, Bytes input) {
    Arena arena = {0};
    Diagnostics diagnostics = {.arena = &arena};
    OutputOptions options = {.format = format};
    Replay replay;
    EXPECT(replay_open(&replay, &options, &diagnostics));
    SavedReader reader = {.listener = replay_add, .context = &replay, .diagnostics = &diagnostics};
    bool is_read = saved_read_memory(&reader, "input", input);
    EXPECT(is_read || diagnostics.error_count);
    replay_close(&replay);
    arena_free(&arena);
    return is_read;
}

void fuzz_saved(const char *bytes, size_t size) {
    int output = output_hide();
    for (const OutputFormat *const *format = output_formats; *format; format++)
        if (!print_report(*format, (Bytes){bytes, size}))
            break;
    output_restore(output);
}
