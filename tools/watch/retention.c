#include "tools/watch/retention.h"

#include <sys/param.h>

enum { LARGEST_SEGMENT = 4 << 20, SEGMENTS_IN_LIMIT = 16 };

// After this, only the next coarser windows are kept. The first covers a weekend.
static const uint64_t lifetimes[] = {[WATCH_SECONDS] = 3 * DAY, [WATCH_MINUTES] = 14 * DAY};
// When room is short, the kind that is furthest over its share gives way.
static const double shares[] = {
    [WATCH_SECONDS] = 0.55, [WATCH_MINUTES] = 0.2, [WATCH_HOURS] = 0.1, [WATCH_INCIDENT] = 0.15};

uint64_t retention_segment_length(const StorageLimits *retention) {
    return retention->keep >= 2 * HOUR      ? 10 * MINUTE
           : retention->keep >= 10 * MINUTE ? MINUTE
                                            : 5 * SECOND;
}

uint64_t retention_segment_size(const StorageLimits *retention) {
    return MIN(LARGEST_SEGMENT, retention->max_size / SEGMENTS_IN_LIMIT);
}

bool retention_has_hours(const StorageLimits *retention) {
    return retention->keep >= DAY;
}

static bool share_hour(const WatchFile *left, const WatchFile *right) {
    return left->session == right->session &&
           round_up(left->end, HOUR) == round_up(right->end, HOUR);
}

// The files of one hour stand together, but for incidents.
WatchFiles files_of_hour(const WatchFiles *files, const WatchFile *file) {
    const WatchFile *first = file, *last = file;
    while (first > files->items &&
           (first[-1].kind == WATCH_INCIDENT || share_hour(first - 1, file)))
        first--;
    while (last < &vec_last(files) &&
           (last[1].kind == WATCH_INCIDENT || share_hour(last + 1, file)))
        last++;
    return (WatchFiles){(WatchFile *)first, .count = (size_t)(last - first) + 1};
}

bool is_rolled_up(const WatchFiles *files, const WatchFile *file, WatchFileKind into) {
    WatchFiles hour = files_of_hour(files, file);
    return vec_any(other, &hour,
                   other->kind == into && (into == WATCH_HOURS || other->start == file->start));
}

const WatchFile *newest_segment(const WatchFiles *files) {
    for (size_t i = files->count; i-- > 0;)
        if (files->items[i].kind == WATCH_SECONDS)
            return &files->items[i];
    return NULL;
}

typedef struct {
    int folder;
    WatchFiles files;
    const WatchFile *newest;
    uint64_t *sizes; // 0 once a file has gone
    uint64_t kind_sizes[COUNT_OF(shares)], total;
} Inventory;

static void remove_file(Inventory *inventory, const WatchFile *file) {
    uint64_t *size = &inventory->sizes[file - inventory->files.items];
    if (!*size)
        return;
    folder_remove(inventory->folder, file);
    inventory->kind_sizes[file->kind] -= *size;
    inventory->total -= *size;
    *size = 0;
}

static bool has_expired(const StorageLimits *retention, const WatchFiles *files,
                        const WatchFile *file, uint64_t now) {
    if (now > file->end && now - file->end >= retention->keep)
        return true;
    // An hour's minutes go together, or the hour could not stand in for those that had gone.
    return file->kind < WATCH_HOURS && round_up(file->end, HOUR) + lifetimes[file->kind] < now &&
           is_rolled_up(files, file, file->kind + 1);
}

// What a roll-up was made from goes with it, or it would be made again.
static void remove_with_sources(Inventory *inventory, const WatchFile *file) {
    remove_file(inventory, file);
    if (file->kind == WATCH_SECONDS || file->kind == WATCH_INCIDENT)
        return;
    WatchFiles hour = files_of_hour(&inventory->files, file);
    bool has_hour = is_rolled_up(&inventory->files, file, WATCH_HOURS);
    vec_each (other, &hour)
        if (other->kind <= file->kind && other != inventory->newest &&
            (has_hour || other->start == file->start))
            remove_file(inventory, other);
}

// Null when nothing more can go.
static const WatchFile *next_to_go(const Inventory *inventory) {
    const WatchFile *chosen = NULL;
    double greatest = 0;
    for (WatchFileKind kind = 0; kind < COUNT_OF(shares); kind++) {
        double fullness = (double)inventory->kind_sizes[kind] / shares[kind];
        const WatchFile *oldest = vec_find(file, &inventory->files,
                                           file->kind == kind && file != inventory->newest &&
                                               inventory->sizes[file - inventory->files.items]);
        if (oldest && fullness > greatest) {
            chosen = oldest;
            greatest = fullness;
        }
    }
    return chosen;
}

bool retention_apply(const StorageLimits *retention, int folder, uint64_t now, uint64_t needed) {
    Arena arena = {0};
    Inventory inventory = {folder, .files = folder_list(&arena, folder)};
    const WatchFiles *files = &inventory.files;
    inventory.newest = newest_segment(files);
    inventory.sizes = arena_array(&arena, uint64_t, files->count);
    for (size_t i = 0; i < files->count; i++) {
        inventory.sizes[i] = folder_file_size(folder, &files->items[i]);
        inventory.kind_sizes[files->items[i].kind] += inventory.sizes[i];
        inventory.total += inventory.sizes[i];
    }
    vec_each (file, files)
        if (has_expired(retention, files, file, now))
            remove_file(&inventory, file);
    needed += 2 * retention_segment_size(retention);
    // No history is given up for what would take more than half of the room.
    bool can_fit = needed <= retention->max_size / 2;
    for (const WatchFile *file; can_fit && inventory.total + needed > retention->max_size &&
                                (file = next_to_go(&inventory));)
        remove_with_sources(&inventory, file);
    arena_free(&arena);
    return inventory.total + needed <= retention->max_size;
}
