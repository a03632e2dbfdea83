// The reader of saved runs, with each output format behind it in turn.
#include <unistd.h>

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
    int real_output = dup(STDOUT_FILENO), output = file_holding("", 0);
    EXPECT(real_output >= 0 && dup2(output, STDOUT_FILENO) >= 0);
    for (const OutputFormat *const *format = output_formats; *format; format++)
        if (!print_report(*format, (Bytes){bytes, size}))
            break;
    dup2(real_output, STDOUT_FILENO);
    close(real_output);
    close(output);
}
