// The folder of `useq watch`, with every command that reads it. Form feeds part the input into a
// segment of seconds, an incident, a segment of minutes, and a file that is not compressed first.
#include <fcntl.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"
#include "tools/diff/diff.h"
#include "tools/watch/look_back/look_back.h"
#include "tools/watch/roll_up.h"
#include "tools/watch/segment.h"

#define START (1772334000 * SECOND)
#define START_TEXT "2026-03-01T03:00:00Z"

// A mutation would only ever break a checksum, so a line that starts with `=` stands for a right
// one. Each such window is `length` long, and follows the last unless the line is `==`.
static Text with_checksums(Bytes rest, uint64_t start, uint64_t length) {
    Text text = {0};
    StoredWindow window = {.end = start};
    for (Bytes line = {"", 1}; line.length;) {
        line = take_whole_line(&rest);
        bool opens_window = line_starts_with(line, "=");
        if (window.start && (opens_window || !line.length))
            segment_add_window(&text, &window);
        if (opens_window) {
            window.start = window.end + (line_starts_with(line, "==") ? length : 0);
            window.end = window.start + length;
            window.is_late = line_starts_with(line, "=late");
            window.lines = (Bytes){rest.bytes, 0};
        } else if (window.start) {
            window.lines.length += line.length;
        } else {
            text_append(&text, line.bytes, line.length);
        }
    }
    return text;
}

static void store(const char *folder, WatchFile file, Bytes contents) {
    Text text = with_checksums(contents, file.start, file.kind == WATCH_SECONDS ? SECOND : MINUTE);
    Text bytes = compressed(&text);
    write_in_folder(folder, watch_file_name(&file).text, (Bytes){bytes.bytes, bytes.length});
    text_free(&bytes);
    text_free(&text);
}

typedef bool LookBack(const LookBackOptions *, const OutputOptions *, Diagnostics *);

static void look(LookBack *command, LookBackOptions options, const OutputFormat *format) {
    Arena arena = {0};
    Diagnostics diagnostics = {.arena = &arena};
    EXPECT(command(&options, &(OutputOptions){.format = format}, &diagnostics) ||
           diagnostics.error_count);
    arena_free(&arena);
}

static bool compare_with_itself(const LookBackOptions *options, const OutputOptions *output,
                                Diagnostics *diagnostics) {
    ExportedSpan span;
    if (look_back_export(options, "--at", &span, diagnostics))
        saved_diff(&(DiffOptions){span.path, span.path, .find_direction = no_direction}, output,
                   diagnostics);
    return true;
}

void fuzz_recording(const char *bytes, size_t size) {
    const char *folder = empty_folder();
    Bytes rest = {bytes, size};
    store(folder, (WatchFile){WATCH_SECONDS, 2, START, START + 10 * MINUTE}, take_part(&rest));
    store(folder, (WatchFile){WATCH_INCIDENT, 2, START, START + MINUTE}, take_part(&rest));
    store(folder, (WatchFile){WATCH_MINUTES, 1, START - DAY, START - DAY + HOUR}, take_part(&rest));
    write_in_folder(folder, watch_file_name(&(WatchFile){WATCH_HOURS, 3, START, START}).text, rest);

    LookBackOptions whole = {.path = folder}, span = {folder, .at = START_TEXT};
    int output = output_hide();
    for (const OutputFormat *const *format = output_formats; *format; format++)
        look(look_back_report, span, *format);
    look(look_back_report, whole, &text_format);
    look(look_back_report, whole, &html_format);
    look(look_back_why, span, &text_format);
    look(compare_with_itself, span, &text_format);
    WatchFolder opened = {open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC), 0600};
    roll_up(&(RollUpOrder){opened, {7 * DAY, 1 << 30}, .first_session = 4, START + DAY});
    close(opened.fd);
    look(look_back_report, whole, &json_format);
    output_restore(output);
}
