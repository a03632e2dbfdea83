#include "host/proc/counter_files.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "host/kernel/clock.h"
#include "host/proc/scan.h"

enum { LARGEST_FILE = 64 << 20, LARGEST_SINGLE_READ = 8192, MAX_OPEN_FILES = 384 };

CounterFiles counter_files_open(void) {
    return (CounterFiles){0};
}

void counter_files_release(CounterFiles *files) {
    table_each (entry, &files->open_files)
        close(*(int *)entry->value);
    arena_free(&files->arena);
    files->open_files = (Table){0};
}

void counter_files_close(CounterFiles *files) {
    counter_files_release(files);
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

static bool set_path(CounterFiles *files, const char *format, va_list arguments) {
    char path[PATH_MAX];
    if (vsnprintf(path, sizeof path, format, arguments) >= (int)sizeof path)
        return false;
    files->path.length = 0;
    if (files->saved)
        text_printf(&files->path, "%s/%u", files->saved, files->sample);
    text_add(&files->path, path);
    return true;
}

static bool read_whole(Text *text, int fd, bool is_short, bool is_again) {
    char bytes[LARGEST_SINGLE_READ];
    text->length = 0;
    for (;;) {
        ssize_t length = is_again ? pread(fd, bytes, sizeof bytes, (off_t)text->length)
                                  : read(fd, bytes, sizeof bytes);
        if (length < 0 || text->length > LARGEST_FILE)
            return false;
        text_append(text, bytes, (size_t)length);
        if (!length || is_short)
            return true;
    }
}

static const char *read_path(CounterFiles *files, bool is_short, const char *format,
                             va_list arguments) {
    if (!set_path(files, format, arguments))
        return NULL;
    const char *path = files->path.bytes;
    int *kept = table_get(&files->open_files, path);
    // One that fails is of a process or a cgroup that has gone, and another may have its name.
    if (kept && read_whole(&files->contents, *kept, is_short, true))
        return text_string(&files->contents);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    bool is_read = read_whole(&files->contents, fd, is_short, false);
    if (kept) {
        close(*kept);
        *kept = fd;
    } else if (is_read && files->keeps_open && files->open_files.count < MAX_OPEN_FILES) {
        table_set(&files->arena, &files->open_files, arena_strdup(&files->arena, path),
                  arena_dup(&files->arena, &fd));
    } else {
        close(fd);
    }
    return is_read ? text_string(&files->contents) : NULL;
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
    bool has_path = set_path(files, format, arguments);
    va_end(arguments);
    return has_path ? open(files->path.bytes, O_DIRECTORY | O_RDONLY | O_CLOEXEC) : -1;
}
