#include "tools/watch/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#define LOCK_NAME "useq-watch.lock"
#define PREFIX "useq-"
#define DRAFT_ENDING ".tmp"

// No recorder writes a file this large, compressed or not.
enum { LARGEST_FILE = 1 << 30, BLOCK_SIZE = 4096, WHOLE_FILE_LEVEL = 5 };

static const char *const endings[] = {".seconds.json.zst", ".minutes.json.zst", ".hours.json.zst",
                                      ".incident.json.zst"};

// A date would read better, but making one takes a lock in libc, which the writing thread must not
// hold when the recorder forks.
WatchFileName watch_file_name(const WatchFile *file) {
    WatchFileName name;
    snprintf(name.text, sizeof name.text, PREFIX "%010llu-%llus-%u%s", file->start / SECOND,
             (file->end - file->start) / SECOND, file->session, endings[file->kind]);
    return name;
}

// Only a name that the recorder would itself have given counts.
static bool parse_name(const char *name, WatchFile *file) {
    if (!starts_with(name, PREFIX))
        return false;
    char *at = NULL;
    uint64_t start = strtoull(name + strlen(PREFIX), &at, 10);
    uint64_t length = *at == '-' ? strtoull(at + 1, &at, 10) : UINT64_MAX;
    if (!starts_with(at, "s-") || start > UINT32_MAX || length > UINT32_MAX)
        return false;
    unsigned session = (unsigned)strtoul(at + 2, &at, 10);
    size_t kind = word_index(at, endings, COUNT_OF(endings));
    *file = (WatchFile){(WatchFileKind)kind, session, start * SECOND, (start + length) * SECOND};
    return kind < COUNT_OF(endings) && session && equal(watch_file_name(file).text, name);
}

static Strings names_in(Arena *arena, int folder) {
    Strings names = {0};
    int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        if (entry->d_type == DT_REG || entry->d_type == DT_UNKNOWN)
            vec_push(arena, &names, arena_strdup(arena, entry->d_name));
    if (entries)
        closedir(entries);
    else if (fd >= 0)
        close(fd);
    return names;
}

static int compare_files(const void *left, const void *right) {
    const WatchFile *a = left, *b = right;
    return a->session != b->session ? COMPARE(a->session, b->session)
           : a->start != b->start   ? COMPARE(a->start, b->start)
           : a->kind != b->kind     ? COMPARE(a->kind, b->kind)
                                    : COMPARE(a->end, b->end);
}

WatchFiles folder_list(Arena *arena, int folder) {
    WatchFiles files = {0};
    Strings names = names_in(arena, folder);
    WatchFile file;
    vec_each (name, &names)
        if (parse_name(*name, &file))
            vec_push(arena, &files, file);
    vec_sort(&files, compare_files);
    return files;
}

bool folder_is_recording(const char *path) {
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return false;
    Arena arena = {0};
    bool is_recording = faccessat(fd, LOCK_NAME, F_OK, 0) == 0 || folder_list(&arena, fd).count;
    arena_free(&arena);
    close(fd);
    return is_recording;
}

static void remove_drafts(Arena *arena, int folder) {
    Strings names = names_in(arena, folder);
    WatchFile file;
    vec_each (name, &names)
        if (ends_with(*name, DRAFT_ENDING) &&
            parse_name(arena_strndup(arena, *name, strlen(*name) - strlen(DRAFT_ENDING)), &file))
            unlinkat(folder, *name, 0);
}

bool folder_open_to_record(WatchFolder *folder, int *lock, const char *path,
                           Diagnostics *diagnostics) {
    struct stat status;
    int fd = mkdir(path, 0700) == 0 || errno == EEXIST
                 ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                 : -1;
    *lock = fd >= 0 && fstat(fd, &status) == 0
                ? openat(fd, LOCK_NAME, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)
                : -1;
    if (*lock >= 0 && flock(*lock, LOCK_EX | LOCK_NB) == 0) {
        // The set-group-ID bit is how a folder's owner says that its files are for the group.
        *folder =
            (WatchFolder){fd, status.st_mode & S_ISGID ? 0600 | (status.st_mode & S_IRGRP) : 0600};
        Arena scratch = {0};
        remove_drafts(&scratch, fd);
        arena_free(&scratch);
        return true;
    }
    if (*lock >= 0 && errno == EWOULDBLOCK)
        diagnostic_help(report_error(diagnostics, NO_SPAN,
                                     "another `useq watch` is already recording to %s", path),
                        "stop that one, or name another folder");
    else
        report_error(diagnostics, NO_SPAN, "cannot record to %s: %s", path, strerror(errno));
    if (*lock >= 0)
        close(*lock);
    if (fd >= 0)
        close(fd);
    return false;
}

uint64_t size_on_disk(uint64_t bytes) {
    return round_up(bytes, BLOCK_SIZE);
}

uint64_t folder_file_size(int folder, const WatchFile *file) {
    struct stat status;
    return fstatat(folder, watch_file_name(file).text, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                   S_ISREG(status.st_mode)
               ? size_on_disk((uint64_t)status.st_size + 1)
               : 0;
}

void folder_remove(int folder, const WatchFile *file) {
    if (folder_file_size(folder, file))
        unlinkat(folder, watch_file_name(file).text, 0);
}

Text compressed(const Text *contents) {
    size_t room = ZSTD_compressBound(contents->length);
    Text bytes = {must_realloc(NULL, room), .capacity = room};
    ZSTD_CCtx *context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, WHOLE_FILE_LEVEL);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t length = ZSTD_compress2(context, bytes.bytes, room, contents->bytes, contents->length);
    ZSTD_freeCCtx(context);
    bytes.length = ZSTD_isError(length) ? 0 : length;
    return bytes;
}

int folder_write(const WatchFolder *folder, const WatchFile *file, const Text *bytes) {
    WatchFileName name = watch_file_name(file);
    char draft[sizeof name.text + sizeof DRAFT_ENDING];
    snprintf(draft, sizeof draft, "%s" DRAFT_ENDING, name.text);
    unlinkat(folder->fd, draft, 0);
    int fd = openat(folder->fd, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, folder->file_mode);
    if (fd < 0)
        return errno;
    int error = text_write_fd(bytes, fd);
    if (!error && (fdatasync(fd) != 0 || renameat(folder->fd, draft, folder->fd, name.text) != 0))
        error = errno;
    close(fd);
    if (error)
        unlinkat(folder->fd, draft, 0);
    else
        fsync(folder->fd);
    return error;
}

static int decompress(const Text *bytes, Text *contents) {
    ZSTD_DCtx *context = ZSTD_createDCtx();
    ZSTD_inBuffer in = {bytes->bytes, bytes->length, 0};
    char piece[16384];
    int error = 0;
    // A call that fails gives no output, so the input goes in by small steps.
    for (bool is_full = false; !error && (in.pos < bytes->length || is_full);) {
        ZSTD_outBuffer out = {piece, sizeof piece, 0};
        in.size = in.pos + 64 < bytes->length ? in.pos + 64 : bytes->length;
        if (ZSTD_isError(ZSTD_decompressStream(context, &out, &in)) ||
            contents->length > LARGEST_FILE)
            error = EILSEQ;
        text_append(contents, piece, out.pos);
        is_full = out.pos == out.size;
    }
    ZSTD_freeDCtx(context);
    return error;
}

int folder_read(int folder, const WatchFile *file, Text *contents) {
    Text bytes = {0};
    int error = text_read_at(&bytes, folder, watch_file_name(file).text, LARGEST_FILE)
                    ? decompress(&bytes, contents)
                    : errno;
    text_free(&bytes);
    return error;
}
