#include "host/proc/kernel_log.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/kernel/clock.h"
#include "host/proc/scan.h"

// The limit on records is for a log that is written faster than it is read.
enum { LONGEST_RECORD = 8192, MAX_RECORDS = 1 << 19, LEVEL_COUNT = 8 };

// "PRIORITY,SEQUENCE,MICROSECONDS,FLAGS;TEXT". The lines of detail after it start with a space.
static void add_record(Arena *arena, KernelLog *log, const char *record, double now) {
    size_t length = strcspn(record, "\n");
    const char *text = memchr(record, ';', length);
    char *at = NULL;
    unsigned long priority = strtoul(record, &at, 10);
    const char *stamp = *at == ',' ? strchr(at + 1, ',') : NULL;
    if (!isdigit((unsigned char)*record) || !text || !stamp || stamp > text)
        return;
    double age = now - (double)strtoull(stamp + 1, NULL, 10) / 1e6;
    text++;
    vec_push(arena, &log->lines,
             (LogLine){(int)(priority % LEVEL_COUNT), priority < LEVEL_COUNT, fmax(age, 0),
                       arena_strndup(arena, text, length - (size_t)(text - record))});
}

KernelLog read_new_kernel_log(Arena *arena, int fd) {
    KernelLog log = {0};
    // The log's clock stands still in suspend, as this one does.
    double now = (double)clock_read(CLOCK_MONOTONIC) / NANOSECONDS_PER_SECOND;
    for (size_t i = 0; i < MAX_RECORDS; i++) {
        char record[LONGEST_RECORD + 1];
        ssize_t length = read(fd, record, LONGEST_RECORD);
        if (length < 0 && errno == EPIPE) // it was overwritten, and the next is there
            continue;
        if (length <= 0) {
            // A container may have /dev/null here, and the real one never reaches an end of file.
            log.error = length == 0 ? ENODEV : errno == EAGAIN ? 0 : errno;
            break;
        }
        record[length] = '\0';
        add_record(arena, &log, record, now);
    }
    return log;
}

static int open_log(void) {
    return open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

int follow_kernel_log(void) {
    int fd = open_log();
    if (fd >= 0)
        lseek(fd, 0, SEEK_END);
    return fd;
}

KernelLog read_kernel_log(Arena *arena, CounterFiles *files) {
    KernelLog log = {0};
    if (files->saved) {
        double now = (double)counter_files_time(files) / NANOSECONDS_PER_SECOND;
        const char *text = counter_file(files, "/dev/kmsg");
        log.error = text ? 0 : ENOENT;
        for (const char *line = text; line; line = next_line(line))
            add_record(arena, &log, line, now);
        return log;
    }
    int fd = open_log();
    if (fd < 0)
        return (KernelLog){.error = errno};
    log = read_new_kernel_log(arena, fd);
    close(fd);
    return log;
}
