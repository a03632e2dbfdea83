#include "tools/watch/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <unistd.h>
#include <zstd.h>

#include "tools/watch/job_queue.h"

// About a quarter of an hour of windows.
enum { MAX_WAITING_BYTES = 16 << 20 };
// A reader holds a whole segment in memory.
enum { MAX_SEGMENT_TEXT = 32 << 20 };
// Most of a window repeats the last few, so a short memory does as well as a long one.
enum { COMPRESSION_LEVEL = 3, WINDOW_LOG = 19, TABLE_LOG = 15 };

struct WatchStore {
    JobQueue *queue;
    _Atomic int error;
    _Atomic uint64_t dropped_count, closed_segments;
    // The rest is the writing thread's.
    WatchFolder folder;
    StorageLimits retention;
    ZSTD_CCtx *compressor;
    int fd; // of the open segment, or -1
    WatchFile segment;
    uint64_t size, text_size, latest, synced;
    uint64_t room; // that can be used before the folder is next trimmed
};

// The output can be decompressed as far as it goes.
static Text compress_more(WatchStore *store, const Text *text, ZSTD_EndDirective directive) {
    Text bytes = {0};
    char piece[8192];
    ZSTD_inBuffer in = {text->bytes, text->length, 0};
    for (size_t left = 1; left && !ZSTD_isError(left);) {
        ZSTD_outBuffer out = {piece, sizeof piece, 0};
        left = ZSTD_compressStream2(store->compressor, &out, &in, directive);
        text_append(&bytes, piece, out.pos);
    }
    return bytes;
}

static bool make_room(WatchStore *store, uint64_t bytes, uint64_t now) {
    if (bytes > store->room) {
        uint64_t wanted = MAX(bytes, retention_segment_size(&store->retention));
        if (!retention_apply(&store->retention, store->folder.fd, now, wanted))
            return false;
        store->room = wanted;
    }
    store->room -= bytes;
    return true;
}

// With no window in it, its name is wanted again.
static void abandon_segment(WatchStore *store) {
    if (store->fd < 0)
        return;
    close(store->fd);
    store->fd = -1;
    if (store->size)
        store->closed_segments++;
    else
        folder_remove(store->folder.fd, &store->segment);
}

static int close_segment(WatchStore *store) {
    if (store->fd < 0)
        return 0;
    Text end = {0};
    segment_add_end(&end, store->latest - store->segment.start);
    Text bytes = compress_more(store, &end, ZSTD_e_end);
    // The windows can be read without it.
    (void)text_write_fd(&bytes, store->fd);
    int error = fdatasync(store->fd) == 0 ? 0 : errno;
    text_free(&bytes);
    text_free(&end);
    abandon_segment(store);
    return error;
}

static WatchFile file_around(const WatchStore *store, WatchFile exact) {
    exact.start -= exact.start % SECOND;
    exact.end = round_up(exact.end, retention_segment_length(&store->retention));
    return exact;
}

static int open_segment(WatchStore *store, const WriteJob *job) {
    store->segment = file_around(store, job->file);
    store->size = store->text_size = store->room = store->synced = 0;
    ZSTD_CCtx_reset(store->compressor, ZSTD_reset_session_only);
    make_room(store, size_on_disk(1), job->now);
    store->fd = openat(store->folder.fd, watch_file_name(&store->segment).text,
                       O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, store->folder.file_mode);
    return store->fd < 0 ? errno : 0;
}

static int sync_if_due(WatchStore *store) {
    if (store->latest / SYNC_PERIOD == store->synced / SYNC_PERIOD)
        return 0;
    if (!store->synced)
        fsync(store->folder.fd);
    store->synced = store->latest;
    return fdatasync(store->fd) == 0 ? 0 : errno;
}

static int append_window(WatchStore *store, const WriteJob *job) {
    Text text = {0};
    if (!store->size)
        text_append(&text, job->header.bytes, job->header.length);
    segment_add_window(&text, &(StoredWindow){job->file.start,
                                              job->file.end,
                                              job->is_late,
                                              {job->text.bytes, job->text.length}});
    Text bytes = compress_more(store, &text, ZSTD_e_flush);
    int error = make_room(store, bytes.length, job->now) ? text_write_fd(&bytes, store->fd) : EFBIG;
    if (!error) {
        store->size += bytes.length;
        store->text_size += text.length;
        store->latest = job->file.end;
    }
    text_free(&text);
    text_free(&bytes);
    return error ? error : sync_if_due(store);
}

static int write_window(WatchStore *store, const WriteJob *job) {
    if (job->file.session != store->segment.session || job->file.end > store->segment.end ||
        store->size >= retention_segment_size(&store->retention) ||
        store->text_size >= MAX_SEGMENT_TEXT)
        close_segment(store);
    int error = store->fd < 0 ? open_segment(store, job) : 0;
    error = error ? error : append_window(store, job);
    // What follows a failed write could not be decompressed.
    if (error)
        abandon_segment(store);
    return error;
}

static int write_incident(WatchStore *store, const WriteJob *job) {
    WatchFile file = file_around(store, job->file);
    Text bytes = compressed(&job->text);
    int error = make_room(store, size_on_disk(bytes.length + 1), job->now)
                    ? folder_write(&store->folder, &file, &bytes)
                    : EFBIG;
    text_free(&bytes);
    Arena arena = {0};
    WatchFiles files = error ? (WatchFiles){0} : folder_list(&arena, store->folder.fd);
    vec_each (old, &files)
        if (old->kind == file.kind && old->session == file.session && old->start == file.start &&
            old->end < file.end)
            folder_remove(store->folder.fd, old);
    arena_free(&arena);
    return error;
}

static bool write_job(void *context, const WriteJob *job) {
    WatchStore *store = context;
    // With no times, it is the last.
    int error = job->file.kind == WATCH_INCIDENT ? write_incident(store, job)
                : job->file.end                  ? write_window(store, job)
                                                 : close_segment(store);
    if (job->file.end || error)
        store->error = error;
    store->dropped_count += error == EFBIG;
    return !error || error == EFBIG;
}

WatchStore *watch_store_open(WatchFolder folder, StorageLimits retention) {
    WatchStore *store = must_realloc(NULL, sizeof *store);
    *store = (WatchStore){.folder = folder, retention, ZSTD_createCCtx(), .fd = -1};
    ZSTD_CCtx_setParameter(store->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(store->compressor, ZSTD_c_windowLog, WINDOW_LOG);
    ZSTD_CCtx_setParameter(store->compressor, ZSTD_c_hashLog, TABLE_LOG);
    ZSTD_CCtx_setParameter(store->compressor, ZSTD_c_chainLog, TABLE_LOG);
    store->queue = job_queue_open(write_job, store);
    if (store->queue)
        return store;
    ZSTD_freeCCtx(store->compressor);
    free(store);
    return NULL;
}

void watch_store_window(WatchStore *store, const RecordingSession *session,
                        const StoredWindow *window, uint64_t now) {
    WriteJob job = {.file = {WATCH_SECONDS, session->number, window->start, window->end},
                    .is_late = window->is_late,
                    .now = now};
    text_append(&job.text, window->lines.bytes, window->lines.length);
    segment_add_header(&job.header, session);
    store->dropped_count += !job_queue_push(store->queue, job, MAX_WAITING_BYTES);
}

void watch_store_incident(WatchStore *store, WatchFile incident, Text text, uint64_t now) {
    // An incident matters more than a window, so it has room when they have none.
    store->dropped_count += !job_queue_push(
        store->queue, (WriteJob){text, .file = incident, .now = now}, MAX_WAITING_BYTES * 3 / 2);
}

StoreHealth watch_store_health(WatchStore *store) {
    return (StoreHealth){store->error, job_queue_delay(store->queue), store->dropped_count,
                         store->closed_segments};
}

int watch_store_close(WatchStore *store) {
    job_queue_push(store->queue, (WriteJob){0}, SIZE_MAX);
    if (!job_queue_close(store->queue))
        return ETIMEDOUT;
    int error = store->error;
    ZSTD_freeCCtx(store->compressor);
    free(store);
    return error;
}
