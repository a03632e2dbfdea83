#include "runtime/output/publisher.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "host/kernel/clock.h"
#include "host/kernel/stop_signals.h"
#include "results/formats/json/json.h"
#include "runtime/output/replace.h"

// With the rest of stopping, a blocked reader then delays exit by less than a second.
#define READER_TIMEOUT (700 * MILLISECOND)
#define SIGNAL_CHECK_PERIOD (50 * MILLISECOND)

enum { SAVED_WORTH_WRITING = 64 * 1024, SAVED_BACKLOG_LIMIT = 1024 * 1024 };
// How long --save waits for a pipe that takes nothing, in milliseconds.
enum { SAVED_TIMEOUT = 5000 };

static void report_unwritable(Publisher *publisher, const char *path, int error) {
    report_error(publisher->diagnostics, NO_SPAN, "cannot write to %s: %s",
                 path ? path : "standard output", strerror(error));
}

static bool open_file(Publisher *publisher, OutputFile *file, const char *path) {
    if (!output_file_open(file, path)) {
        report_unwritable(publisher, path, errno);
        return false;
    }
    vec_each (input, &publisher->options.inputs) {
        if (equal(*input, "-") ? output_file_is_fd(file, STDIN_FILENO)
                               : output_file_is_path(file, *input)) {
            report_error(publisher->diagnostics, NO_SPAN, "%s is both an input and the output",
                         path ? path : *input);
            return false;
        }
    }
    return true;
}

static bool open_files(Publisher *publisher) {
    const OutputOptions *options = &publisher->options;
    if (!open_file(publisher, &publisher->file, options->path) ||
        (options->save_path && !open_file(publisher, &publisher->saved_file, options->save_path)))
        return false;
    if (!output_file_is_fd(&publisher->saved_file, publisher->file.fd))
        return true;
    report_error(publisher->diagnostics, NO_SPAN, "--save and %s both lead to %s",
                 options->path ? "-o" : "standard output", options->save_path);
    return false;
}

static bool suits_output(Publisher *publisher) {
    const OutputFormat *format = publisher->options.format;
    if (!format || !format->is_binary || !isatty(publisher->file.fd))
        return true;
    diagnostic_help(report_error(publisher->diagnostics, NO_SPAN,
                                 "%s cannot be printed to a terminal", format->name),
                    "name a file with -o");
    return false;
}

static bool prepare_to_replace(Publisher *publisher) {
    const OutputOptions *options = &publisher->options;
    publisher->replaces_file = options->format && options->format->snapshot && options->path &&
                               file_is_replaceable(publisher->file.fd);
    int error = publisher->replaces_file ? file_replace(options->path, NULL) : 0;
    if (error)
        report_error(publisher->diagnostics, NO_SPAN,
                     "cannot make a file beside %s, to replace it with: %s", options->path,
                     strerror(error));
    return !error;
}

static Page page_for(Publisher *publisher, Sink *sink, int fd) {
    return (Page){.text = &sink->text,
                  .scratch = &publisher->scratch,
                  .lasting = publisher->diagnostics->arena,
                  .terminal = terminal_detect(fd),
                  .is_verbose = publisher->options.is_verbose};
}

bool publisher_open(Publisher *publisher, const OutputOptions *options, Diagnostics *diagnostics) {
    *publisher = (Publisher){*options, diagnostics, .saved_file.fd = -1};
    if (!open_files(publisher) || !suits_output(publisher) || !prepare_to_replace(publisher)) {
        output_file_close(&publisher->file);
        output_file_close(&publisher->saved_file);
        return false;
    }
    int fd = publisher->file.fd, saved = publisher->saved_file.fd;
    sink_open(&publisher->sink, fd);
    sink_open(&publisher->saved, saved);
    publisher->page = page_for(publisher, &publisher->sink, fd);
    publisher->page.path = publisher->replaces_file ? options->path : NULL;
    publisher->error_page = page_for(publisher, &publisher->sink, STDERR_FILENO);
    publisher->saved_page = page_for(publisher, &publisher->saved, saved);
    return true;
}

// Live, a block may clear the screen. A file that someone sent may not, nor may a traced name that
// a map holds.
static void escape_controls(Publisher *publisher, const Page *page, const Entry *entry) {
    bool is_printed = entry->kind == ENTRY_VALUE || entry->kind == ENTRY_MESSAGE ||
                      entry->kind == ENTRY_COMPLAINT;
    if (!page->terminal.is_terminal ||
        !(entry->kind == ENTRY_MAP || (is_printed && publisher->options.is_replay)))
        return;
    Text *text = page->text;
    size_t start = publisher->sink.committed, length = text->length - start;
    const char *raw = length ? arena_copy(&publisher->scratch, text->bytes + start, length) : "";
    text->length = start;
    for (size_t from = 0, to = 0; from < length; from = to + 1) {
        for (to = from; to < length && raw[to] != '\n' && raw[to] != '\t';)
            to++;
        text_add_printable(text, raw + from, to - from, true);
        text_append(text, raw + to, to < length);
    }
}

static void show(Publisher *publisher, const Entry *entry) {
    const OutputFormat *format = publisher->options.format;
    if (format_add(format, &publisher->page, entry)) {
        publisher->is_file_stale = publisher->replaces_file;
        if (format->snapshot && !publisher->replaces_file && entry->kind == ENTRY_END)
            format->snapshot(&publisher->page);
        escape_controls(publisher, &publisher->page, entry);
        publisher->has_output |= publisher->sink.text.length > publisher->sink.committed;
        sink_commit(&publisher->sink, STREAM_OUTPUT, entry->is_droppable);
        return;
    }
    if (entry->kind == ENTRY_COMPLAINT)
        page_add_complaint(&publisher->error_page, entry->complaint);
    else
        format_add(&text_format, &publisher->error_page, entry);
    escape_controls(publisher, &publisher->error_page, entry);
    sink_commit(&publisher->sink, STREAM_ERRORS, entry->is_droppable);
}

static void begin(OutputFile *file, Sink *sink) {
    int error = sink->error ? 0 : output_file_begin(file);
    sink->error = error ? error : sink->error;
}

// False if the pipe has been given up on.
static bool await_saved(const Sink *sink) {
    struct pollfd pipe = {sink_fd(sink), POLLOUT, 0};
    for (uint64_t start = clock_now(); poll(&pipe, 1, SIGNAL_CHECK_PERIOD / MILLISECOND) == 0;)
        if (clock_now() - start >=
            (stop_signals_came() ? READER_TIMEOUT : SAVED_TIMEOUT * MILLISECOND))
            return false;
    return true;
}

// Leaves no more than `allowed` bytes unwritten. A failure is told at once: the run may be long.
static void write_saved(Publisher *publisher, size_t allowed) {
    Sink *sink = &publisher->saved;
    if (!sink_backlog(sink))
        return;
    begin(&publisher->saved_file, sink);
    for (sink_push(sink); sink_backlog(sink) > allowed; sink_push(sink))
        if (!await_saved(sink))
            sink->error = ETIMEDOUT;
    if (sink->error && !publisher->has_failed_save) {
        report_unwritable(publisher, publisher->options.save_path, sink->error);
        diagnostics_flush(publisher->diagnostics, stderr);
        publisher->has_failed_save = true;
    }
}

static void save(Publisher *publisher, Entry entry) {
    RunEnd end;
    if (entry.kind == ENTRY_END && entry.end->lost.events >= publisher->only_saved) {
        end = *entry.end;
        end.lost.events -= publisher->only_saved;
        entry.end = &end;
    }
    json_add_saved(&publisher->saved_page, &entry);
    sink_commit(&publisher->saved, STREAM_OUTPUT, false);
    // A run that is killed must leave every finished window behind.
    if (entry.is_droppable ? sink_backlog(&publisher->saved) >= SAVED_WORTH_WRITING
                           : entry.kind != ENTRY_START)
        publisher_push_saved(publisher);
}

bool publisher_takes_packed_rows(const Publisher *publisher) {
    return !publisher->options.format || publisher->options.format->is_verbatim;
}

void publish(Publisher *publisher, Entry entry) {
    const OutputOptions *options = &publisher->options;
    if (options->save_path)
        save(publisher, entry);
    if (options->format)
        show(publisher, &entry);
    arena_free(&publisher->scratch);
}

void publish_program_start(Publisher *publisher, const char *program, bool is_of_blocks) {
    struct utsname system = {0};
    uname(&system);
    RunStart start = {system.nodename,
                      system.release,
                      program,
                      clock_read(CLOCK_REALTIME),
                      USEQ_VERSION,
                      .is_of_blocks = is_of_blocks,
                      .settings = publisher->options.settings};
    // No two runs of one host start in one nanosecond and one process.
    char id[32];
    snprintf(id, sizeof id, "%" PRIx64 "-%x", start.start, (unsigned)getpid());
    start.id = id;
    publish(publisher, (Entry){ENTRY_START, .start = &start});
}

void publish_start(Publisher *publisher, const char *program) {
    publish_program_start(publisher, program, false);
}

void publisher_push_saved(Publisher *publisher) {
    write_saved(publisher, SAVED_BACKLOG_LIMIT);
}

void publisher_refresh(Publisher *publisher, const Losses *so_far) {
    bool is_spared = publisher->diagnostics->error_count && !publisher->file.is_begun;
    if (!publisher->is_file_stale || publisher->sink.error || is_spared)
        return;
    const OutputFormat *format = publisher->options.format;
    Text contents = {0};
    Page page = publisher->page;
    page.text = &contents;
    if (so_far)
        format->losses(&page, so_far);
    format->snapshot(&page);
    publisher->sink.error = file_replace(publisher->options.path, &contents);
    publisher->file.is_begun |= !publisher->sink.error;
    publisher->is_file_stale = false;
    text_free(&contents);
    arena_free(&publisher->scratch);
}

void publisher_push(Publisher *publisher) {
    publisher_refresh(publisher, NULL);
    publisher_push_saved(publisher);
    if (publisher->has_output)
        begin(&publisher->file, &publisher->sink);
    sink_push(&publisher->sink);
}

size_t publisher_drop_backlog(Publisher *publisher) {
    size_t count = sink_drop_backlog(&publisher->sink);
    publisher->only_saved += count;
    return count;
}

static void spare_if_failed(Publisher *publisher, const OutputFile *file, Sink *sink) {
    if (publisher->diagnostics->error_count && !file->is_begun && file->fd >= 0)
        sink->error = EPIPE;
}

static void finish_saved(Publisher *publisher) {
    spare_if_failed(publisher, &publisher->saved_file, &publisher->saved);
    if (!publisher->saved.error)
        write_saved(publisher, 0);
}

static bool can_write_within(Publisher *publisher, int fd, uint64_t time_left) {
    uint64_t start = clock_now();
    struct timespec timeout = clock_timespec(time_left);
    bool is_ready = ppoll(&(struct pollfd){fd, POLLOUT, 0}, 1, &timeout, NULL) > 0;
    publisher->stalled = is_ready ? 0 : publisher->stalled + clock_now() - start;
    return is_ready;
}

bool publisher_flush_within(Publisher *publisher, uint64_t *time_left) {
    Sink *sink = &publisher->sink;
    for (publisher_push(publisher); sink_backlog(sink) && *time_left; publisher_push(publisher)) {
        uint64_t start = clock_now();
        can_write_within(publisher, sink_fd(sink), *time_left);
        uint64_t waited = clock_now() - start;
        *time_left -= waited < *time_left ? waited : *time_left;
    }
    return !sink_backlog(sink);
}

// False if the reader has been given up on.
static bool await_reader(Publisher *publisher, int fd) {
    for (uint64_t wait = 0; !can_write_within(publisher, fd, wait); wait = SIGNAL_CHECK_PERIOD)
        if (publisher->stalled >= READER_TIMEOUT && stop_signals_came())
            return false;
    return true;
}

// Messages are written without a care for blocking, and the signals that would end that are masked.
static void abandon_errors(Publisher *publisher) {
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (nowhere >= 0) {
        dup2(nowhere, STDERR_FILENO);
        close(nowhere);
        sink_release(&publisher->sink, STREAM_ERRORS);
    }
    report_error(publisher->diagnostics, NO_SPAN, "nobody was reading standard error");
}

static void abandon_output(Publisher *publisher) {
    report_error(publisher->diagnostics, NO_SPAN,
                 "gave up on the results, which nobody was reading");
    publisher->sink.error = EPIPE;
}

void publisher_flush(Publisher *publisher) {
    Sink *sink = &publisher->sink;
    publisher_refresh(publisher, NULL);
    spare_if_failed(publisher, &publisher->file, sink);
    finish_saved(publisher);
    if (publisher->has_output)
        begin(&publisher->file, sink);
    for (sink_push(sink); sink_backlog(sink); sink_push(sink))
        if (!await_reader(publisher, sink_fd(sink)))
            (sink_fd(sink) == STDERR_FILENO ? abandon_errors : abandon_output)(publisher);
    if (sink->streams[STREAM_ERRORS].may_block && !await_reader(publisher, STDERR_FILENO))
        abandon_errors(publisher);
}

static void close_sink(Publisher *publisher, Sink *sink, OutputFile *file) {
    int error = output_file_close(file);
    error = sink->error ? sink->error : error;
    if (error && error != EPIPE)
        report_unwritable(publisher, file->path, error);
    sink_close(sink);
}

void publisher_close(Publisher *publisher) {
    publisher_refresh(publisher, NULL);
    finish_saved(publisher);
    if (!publisher->diagnostics->error_count)
        begin(&publisher->file, &publisher->sink);
    close_sink(publisher, &publisher->saved, &publisher->saved_file);
    close_sink(publisher, &publisher->sink, &publisher->file);
}

void publisher_finish(Publisher *publisher, RunEnd end) {
    publish(publisher, (Entry){ENTRY_END, .end = &end});
    publisher_flush(publisher);
    publisher_close(publisher);
}
