#include "runtime/stacks/symbols/perf_map.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file_version.h"
#include "base/text.h"
#include "host/kernel/clock.h"

enum {
    LARGEST_MAP = 128 << 20,
    MAX_LINES = 2 << 20,
    LONGEST_NAME = 1024,
    READING_REST = 20,             // times as long as the last reading took
    DATE_SLACK = 20 * 1000 * 1000, // files are dated by a clock that moves in ticks
};

struct PerfMap {
    Text text; // holds the names
    NameIndex names;
    struct stat version;
    uint64_t next_reading;
};

PerfMap *perf_map_open(void) {
    return memset(must_realloc(NULL, sizeof(PerfMap)), 0, sizeof(PerfMap));
}

static void clear(PerfMap *map) {
    text_free(&map->text);
    name_index_free(&map->names);
}

void perf_map_close(PerfMap *map) {
    if (map)
        clear(map);
    free(map);
}

size_t perf_map_memory(const PerfMap *map) {
    return sizeof *map + map->text.capacity + map->names.capacity * sizeof(NamedRange);
}

static bool parse_number(char **at, uint64_t *number) {
    char *start = *at;
    *number = strtoull(start, at, 16);
    return *at != start && **at == ' ';
}

// START SIZE NAME, the numbers in hex. A last line with no end is still being written.
static void parse(PerfMap *map) {
    char *line = map->text.bytes, *end = NULL;
    size_t left = map->text.length;
    while (left && map->names.count < MAX_LINES && (end = memchr(line, '\n', left))) {
        left -= (size_t)(end + 1 - line);
        *end = '\0';
        uint64_t start = 0, size = 0;
        if (parse_number(&line, &start) && parse_number(&line, &size)) {
            line += strspn(line, " ");
            size_t length = strcspn(line, "\r");
            line[length < LONGEST_NAME ? length : LONGEST_NAME] = '\0';
            if (length)
                name_index_add(&map->names, start, size, line, 0);
        }
        line = end + 1;
    }
    name_index_sort(&map->names);
}

static int64_t modified(const struct stat *status) {
    return (int64_t)((uint64_t)status->st_mtim.tv_sec * NANOSECONDS_PER_SECOND +
                     (uint64_t)status->st_mtim.tv_nsec);
}

// Anyone may write in /tmp, and the file outlives its process, whose pid then goes to another.
static bool belongs_to(const struct stat *status, const Image *image) {
    uint64_t ended = image->in_use.until;
    if (image->exited && ended != STILL_IN_USE)
        ended = image->exited;
    // A first image may have been in use for long before anyone looked.
    uint64_t began = image->ordinal ? image->in_use.from : image->born.until;
    return (status->st_uid == image->jit.owner || status->st_uid == 0) &&
           modified(status) >= clock_date(began) - DATE_SLACK &&
           (ended == STILL_IN_USE || modified(status) <= clock_date(ended) + DATE_SLACK);
}

static bool is_same_version(const struct stat *left, const struct stat *right) {
    return left->st_ino == right->st_ino && file_is_at(left, file_version(right));
}

static void refresh(PerfMap *map, const Image *image) {
    uint64_t began = clock_now();
    if (!image->jit.folder || began < map->next_reading)
        return;
    char name[sizeof "perf--2147483648.map"];
    snprintf(name, sizeof name, "perf-%d.map", image->jit.pid);
    int fd = mapped_folder_open_file(image->jit.folder, name);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_size <= LARGEST_MAP &&
        belongs_to(&status, image) && !is_same_version(&status, &map->version)) {
        clear(map);
        map->version = status;
        if (text_read_fd(&map->text, fd, LARGEST_MAP))
            parse(map);
    }
    if (fd >= 0)
        close(fd);
    uint64_t ended = clock_now();
    map->next_reading = ended + READING_REST * (ended - began);
}

const NamedRange *perf_map_find(PerfMap *map, const Image *image, uint64_t address) {
    refresh(map, image);
    return name_index_undisputed(&map->names, address);
}
