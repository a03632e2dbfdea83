#include "host/proc/counter_files.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "host/kernel/clock.h"
#include "host/proc/scan.h"

enum { LARGEST_FILE = 64 << 20, LARGEST_SINGLE_READ = 8192 };

CounterFiles counter_files_open(void) {
    return (CounterFiles){0};
}

void counter_files_close(CounterFiles *files) {
    text_free(&files->path);
    text_free(&files->contents);
}

bool counter_files_advance(CounterFiles *files) {
    if (!files->saved)
        return false;
    files->sample++;
    if (counter_file(files, "/proc/uptime"))
        return true;
    files->sample--;
    return false;
}

uint64_t counter_files_time(CounterFiles *files) {
    if (!files->saved)
        return clock_now();
    double time = nth_number(counter_file(files, "/proc/uptime"), 0) * NANOSECONDS_PER_SECOND;
    return time > 0 && time < 0x1p63 ? (uint64_t)llround(time) : 0;
}

static int open_path(CounterFiles *files, int flags, const char *format, va_list arguments) {
    char path[PATH_MAX];
    if (vsnprintf(path, sizeof path, format, arguments) >= (int)sizeof path)
        return -1;
    files->path.length = 0;
    if (files->saved)
        text_printf(&files->path, "%s/%u", files->saved, files->sample);
    text_add(&files->path, path);
    return open(files->path.bytes, flags | O_RDONLY | O_CLOEXEC);
}

static bool read_once(Text *text, int fd) {
    char bytes[LARGEST_SINGLE_READ];
    ssize_t length = read(fd, bytes, sizeof bytes);
    if (length >= 0)
        text_append(text, bytes, (size_t)length);
    return length >= 0;
}

static const char *read_path(CounterFiles *files, bool is_short, const char *format,
                             va_list arguments) {
    int fd = open_path(files, 0, format, arguments);
    if (fd < 0)
        return NULL;
    Text *contents = &files->contents;
    contents->length = 0;
    bool is_read = is_short ? read_once(contents, fd) : text_read_fd(contents, fd, LARGEST_FILE);
    close(fd);
    return is_read ? text_string(contents) : NULL;
}

const char *counter_file(CounterFiles *files, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = read_path(files, false, format, arguments);
    va_end(arguments);
    return text;
}

const char *counter_short_file(CounterFiles *files, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = read_path(files, true, format, arguments);
    va_end(arguments);
    return text;
}

int counter_folder(CounterFiles *files, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int fd = open_path(files, O_DIRECTORY, format, arguments);
    va_end(arguments);
    return fd;
}
