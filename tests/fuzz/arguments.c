// A command line, with one argument on each line. Each is also read as a time and as a command.
#include <stdlib.h>
#include <string.h>

#include "base/encoding.h"
#include "cli/options.h"
#include "runtime/target/command_line.h"
#include "tests/fuzz/fuzz.h"
#include "tools/watch/times.h"

// Its clocks went back an hour before this moment.
#define ZONE "CET-1CEST,M3.5.0,M10.5.0/3"
#define NOW (1792893600 * SECOND)

static void read_time(Arena *arena, const char *text) {
    Diagnostics diagnostics = {.arena = arena};
    AskedTime asked, again;
    if (!time_parse("--at", text, NOW, &asked, &diagnostics)) {
        EXPECT(diagnostics.error_count);
        return;
    }
    EXPECT(asked.time / SECOND <= 2ULL * UINT32_MAX);
    // Messages suggest this form.
    if (time_parse("--at", exact_time_text(arena, asked.time), NOW, &again, &diagnostics))
        EXPECT(again.time / SECOND == asked.time / SECOND);
}

static void read_command(Arena *arena, const char *text) {
    Diagnostics diagnostics = {.arena = arena};
    CommandLine command;
    if (command_line_parse(text, &command, &diagnostics))
        EXPECT(command.words.count && !command.words.items[command.words.count]);
    else
        EXPECT(diagnostics.error_count);
}

void fuzz_arguments(const char *bytes, size_t size) {
    setenv("TZ", ZONE, true);
    tzset();
    Arena arena = {0};
    VEC(char *) words = {0};
    vec_push(&arena, &words, arena_strdup(&arena, "useq"));
    for (char *rest = arena_strdup(&arena, bytes); rest;) {
        vec_push(&arena, &words, strsep(&rest, "\n"));
        read_time(&arena, vec_last(&words));
        read_command(&arena, vec_last(&words));
    }
    vec_push(&arena, &words, NULL);
    Diagnostics diagnostics = {.arena = &arena};
    Options options;
    EXPECT(options_parse(&options, (int)words.count - 1, words.items, &diagnostics) ||
           diagnostics.error_count);

    Text script = {0};
    text_append(&script, bytes, size);
    SourceFile file;
    EXPECT(source_file_from("input", &script, &file, &diagnostics) || diagnostics.error_count);
    text_free(&script);
    arena_free(&arena);
}
