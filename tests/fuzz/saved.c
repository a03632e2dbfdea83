// The reader of saved runs, with each output format behind it in turn.
#include <unistd.h>

#include "runtime/saved/reader.h"
#include "runtime/saved/replay.h"
#include "tests/fuzz/fuzz.h"

// False if the input was refused.
static bool report_as(const OutputFormat *format, Bytes input) {
    Arena arena = {0};
    Diagnostics diagnostics = {.arena = &arena};
    int output = file_holding("", 0);
    OutputOptions options = {.format = format,
                             .path = arena_printf(&arena, "/proc/self/fd/%d", output)};
    Replay replay;
    EXPECT(replay_open(&replay, &options, &diagnostics));
    SavedReader reader = {.listener = replay_add, .context = &replay, .diagnostics = &diagnostics};
    bool is_read = saved_read_memory(&reader, "input", input);
    EXPECT(is_read || diagnostics.error_count);
    replay_close(&replay);
    close(output);
    arena_free(&arena);
    return is_read;
}

void fuzz_saved(const char *bytes, size_t size) {
    for (const OutputFormat *const *format = output_formats; *format; format++)
        if (!report_as(*format, (Bytes){bytes, size}))
            return;
}
