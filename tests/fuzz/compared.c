// `useq diff` and `useq merge`, on two saved runs that a form feed parts, or on one twice.
#include "tests/fuzz/fuzz.h"
#include "tools/diff/diff.h"
#include "tools/merge/merge.h"

void fuzz_compared(const char *bytes, size_t size) {
    Arena arena = {0};
    const char *folder = empty_folder();
    Bytes rest = {bytes, size}, first = take_part(&rest);
    write_in_folder(folder, "before", first);
    write_in_folder(folder, "after", rest.length ? rest : first);
    const char *paths[] = {arena_printf(&arena, "%s/before", folder),
                           arena_printf(&arena, "%s/after", folder)};
    DiffOptions diff = {paths[0], paths[1], .tolerance = 0.1, .has_tolerance = true,
                        .find_direction = no_direction};
    const OutputFormat *formats[] = {&text_format, &json_format, &svg_format, &junit_format};
    int output = output_hide();
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        OutputOptions options = {.format = formats[i]};
        Diagnostics of_diff = {.arena = &arena}, of_merge = {.arena = &arena};
        EXPECT(saved_diff(&diff, &options, &of_diff) != 1 || of_diff.error_count);
        EXPECT(saved_merge(&(Strings){paths, 2, 2}, i % 2, &options, &of_merge) ||
               of_merge.error_count);
    }
    output_restore(output);
    arena_free(&arena);
}
