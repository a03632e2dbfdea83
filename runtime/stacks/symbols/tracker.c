#include "runtime/stacks/symbols/tracker.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "host/kernel/clock.h"
#include "runtime/stacks/symbols/remapped.h"
#include "runtime/stacks/symbols/side_band.h"

// From the moment that a process is said to start until its fork is reported.
#define LONGEST_FORK NANOSECONDS_PER_SECOND
#define TIDYING_INTERVAL (5 * NANOSECONDS_PER_SECOND)

enum {
    IMAGES_BETWEEN_TIDYINGS = 2048,
    SNAPSHOT_REST = 20, // times as long as the last one took
};

struct Tracker {
    Arena arena;
    MappedFiles *files;
    Images images;

    MappingListener *listener;
    void *listener_context;

    SideBand *band;
    int followed_pid;
    uint64_t complete_since; // no record has been lost since
    bool had_gap, needs_survey;
    Pids orphans; // forked by a process of which nothing is known

    uint64_t tidied, last_id_when_tidied;
};

Tracker *tracker_open(void) {
    Tracker *tracker = memset(must_realloc(NULL, sizeof *tracker), 0, sizeof *tracker);
    tracker->files = mapped_files_open();
    tracker->tidied = clock_now();
    images_init(&tracker->images);
    return tracker;
}

void tracker_close(Tracker *tracker) {
    if (!tracker)
        return;
    side_band_close(tracker->band);
    while (!TAILQ_EMPTY(&tracker->images.oldest_first))
        images_remove(&tracker->images, TAILQ_FIRST(&tracker->images.oldest_first));
    mapped_files_close(tracker->files);
    arena_free(&tracker->arena);
    free(tracker);
}

const Images *tracker_images(const Tracker *tracker) {
    return &tracker->images;
}

void tracker_listen(Tracker *tracker, MappingListener *listener, void *context) {
    tracker->listener = listener;
    tracker->listener_context = context;
}

static bool may_be_generated(const Region *region) {
    if (!region->inode)
        return region->name[0] != '[' || starts_with(region->name, "[anon") ||
               equal(region->name, "[heap]");
    return region_is_shared_memory(region);
}

static Mapping make_mapping(Tracker *tracker, const Region *region, MapperIds mapper,
                            Period mapped) {
    int64_t date = clock_date(mapped.until);
    return (Mapping){.start = region->start,
                     .end = region->end,
                     .offset = region->inode ? region->offset : 0,
                     .file = mapped_files_get(tracker->files, region, mapper, date),
                     .mapped = mapped};
}

static bool find_remapped(Tracker *tracker, const Image *image, const Region *region, int thread,
                          Mapping *mapping) {
    if (remapped_over(image, region, mapping))
        return true;
    for (size_t i = 0; i < COUNT_OF(region->neighbours); i++) {
        const Region *neighbour = region->neighbours[i];
        if (!neighbour || !neighbour->inode || remapped_may_be(neighbour))
            continue;
        mapping->file =
            make_mapping(tracker, neighbour, (MapperIds){thread, 0}, mapping->mapped).file;
        if (remapped_beside(thread, neighbour, mapping))
            return true;
        mapped_file_release(mapping->file);
    }
    return false;
}

static void add_region(Tracker *tracker, Image *image, const Region *region, int thread,
                       Period mapped) {
    Mapping mapping = {region->start, region->end, .mapped = mapped};
    if (!remapped_may_be(region) || !find_remapped(tracker, image, region, thread, &mapping))
        mapping = make_mapping(tracker, region, (MapperIds){thread, image->parent}, mapped);
    MappedFile *file = mapped_file_retain(mapping.file);
    mappings_add(&image->mappings, mapping);
    if (tracker->listener)
        tracker->listener(tracker->listener_context, image, file);
    mapped_file_release(file);
    JitHome *jit = &image->jit;
    if (!jit->folder && may_be_generated(region) && procfs_identity(thread, &jit->pid, &jit->owner))
        jit->folder = mapped_files_get_folder(tracker->files, thread, "/tmp");
}

// ---- Records

static void apply_fork(Tracker *tracker, const ProcessChange *fork) {
    Image *previous = images_newest(&tracker->images, fork->pid);
    Period born = {fork->time > LONGEST_FORK ? fork->time - LONGEST_FORK : 0, fork->time};
    if (previous && previous->in_use.until == STILL_IN_USE) {
        if (!previous->exited && previous->parent == fork->parent &&
            previous->born.until >= born.from)
            return; // reported twice
        previous->in_use.until = fork->time - 1;
    }
    if (previous && previous->exited > born.from)
        born.from = previous->exited;
    const Image *parent = images_current(&tracker->images, fork->parent);
    Image *image = images_add(&tracker->images, fork->pid, fork->time);
    image->born = born;
    image->parent = fork->parent;
    image->is_watched = true;
    if (parent) {
        image->code_end = parent->code_end;
        mappings_inherit(&image->mappings, &parent->mappings);
    } else {
        vec_push(&tracker->arena, &tracker->orphans, fork->pid);
    }
}

static void apply_exec(Tracker *tracker, const ProcessChange *exec) {
    Image *previous = images_current(&tracker->images, exec->pid);
    Image *image = images_add(&tracker->images, exec->pid, exec->time);
    image->is_watched = true;
    if (previous) {
        previous->in_use.until = exec->time - 1;
        previous->ended_in_exec = true;
        image->born = previous->born;
        image->parent = previous->parent;
        image->ordinal = previous->ordinal + 1;
    } else {
        image->born = (Period){0, exec->time};
        image->has_unknown_kin = true;
    }
}

// Anything may have happened: what was known holds only up to the gap, until /proc confirms it.
static void apply_gap(Tracker *tracker, const ProcessChange *gap) {
    Image *image;
    TAILQ_FOREACH(image, &tracker->images.oldest_first, in_order) {
        if (image->in_use.until == STILL_IN_USE && image->is_watched) {
            image->in_use.until = gap->time;
            image->ended_in_gap = !image->exited;
        }
    }
    tracker->complete_since = gap->resumed;
    tracker->had_gap = tracker->needs_survey = true;
}

static void apply(void *context, const ProcessChange *change) {
    Tracker *tracker = context;
    Image *image = images_current(&tracker->images, change->pid);
    switch (change->kind) {
    case CHANGE_FORK:
        apply_fork(tracker, change);
        break;
    case CHANGE_EXEC:
        apply_exec(tracker, change);
        break;
    case CHANGE_EXIT:
        if (image)
            image->exited = change->time;
        break;
    case CHANGE_MAP:
        if (image)
            add_region(tracker, image, &change->region, change->thread,
                       (Period){change->time, change->time});
        break;
    case CHANGE_GAP:
        apply_gap(tracker, change);
        break;
    }
}

static void read_records(Tracker *tracker) {
    if (tracker->band)
        side_band_read(tracker->band, apply, tracker);
}

// ---- Snapshots

// Whether the snapshot has the image's program at the image's address. If the process has run that
// program again, the two may safely count as one: where they differ, an address is ambiguous.
static bool runs_same_program(Tracker *tracker, const Image *image, const AddressSpace *snapshot,
                              uint64_t now) {
    if (image->code_end)
        return image->code_end == snapshot->code_end;
    uint64_t address = snapshot->code_end - 1;
    const Mapping *known = mappings_find(&image->mappings, address, (Period){now, now}).mapping;
    vec_each (region, &snapshot->regions) {
        if (!known || address < region->start || address >= region->end)
            continue;
        Mapping seen =
            make_mapping(tracker, region, (MapperIds){snapshot->thread, 0}, (Period){now, now});
        bool agree = mappings_agree(known, &seen);
        mapped_file_release(seen.file);
        return agree;
    }
    return false;
}

// The image that a snapshot shows: the newest of that pid, or else a new one.
static Image *image_shown(Tracker *tracker, int pid, const AddressSpace *snapshot, uint64_t now,
                          bool is_watched, bool has_execed) {
    Image *known = images_newest(&tracker->images, pid);
    bool is_current = known && known->in_use.until == STILL_IN_USE;
    bool is_same_process = known && periods_meet(known->born, snapshot->born);
    if (is_same_process && !has_execed && (is_current || known->ended_in_gap)) {
        // An exit is also what perf reports when a set-user-ID program shakes it off.
        bool is_vouched_for = is_current && known->is_watched && !known->exited;
        if (is_vouched_for || runs_same_program(tracker, known, snapshot, now)) {
            known->in_use.until = STILL_IN_USE;
            known->ended_in_gap = false;
            return known;
        }
    }
    if (is_current)
        known->in_use.until = now;
    Image *image = images_add(&tracker->images, pid,
                              is_watched ? tracker->complete_since : snapshot->born.from);
    image->born = snapshot->born;
    image->is_watched = is_watched;
    image->has_unknown_kin = is_same_process || (is_watched && tracker->had_gap);
    return image;
}

static uint64_t newest_id(const Tracker *tracker, int pid) {
    const Image *image = images_newest(&tracker->images, pid);
    return image ? image->id : 0;
}

// The kernel reports an exec before /proc will show its result. So if the records before and after
// a snapshot agree on the image, the snapshot is of that image; and if not, they tell all anyway.
static Image *take_snapshot(Tracker *tracker, int pid, bool is_watched, bool has_execed) {
    read_records(tracker);
    uint64_t id = newest_id(tracker, pid), began = clock_now();
    Arena scratch = {0};
    AddressSpace snapshot;
    bool is_taken = procfs_address_space(&scratch, pid, &snapshot);
    uint64_t ended = clock_now();
    read_records(tracker);
    Image *image = NULL;
    if (is_taken && id == newest_id(tracker, pid) && tracker->complete_since <= began) {
        image = image_shown(tracker, pid, &snapshot, began, is_watched, has_execed);
        image->code_end = snapshot.code_end;
        vec_each (region, &snapshot.regions)
            add_region(tracker, image, region, snapshot.thread,
                       (Period){image->in_use.from, began});
    }
    Image *newest = images_newest(&tracker->images, pid);
    if (newest)
        newest->next_snapshot = ended + SNAPSHOT_REST * (ended - began);
    arena_free(&scratch);
    return image;
}

Image *tracker_look_at(Tracker *tracker, int pid, bool has_execed) {
    bool is_watched = tracker->band && side_band_sees_all(tracker->band);
    return take_snapshot(tracker, pid, is_watched, has_execed);
}

// Reads every followed process that is running.
static void survey(Tracker *tracker) {
    tracker->needs_survey = false;
    Arena scratch = {0};
    bool sees_all = side_band_sees_all(tracker->band);
    Pids pids =
        sees_all ? procfs_processes(&scratch) : procfs_family(&scratch, tracker->followed_pid);
    // A descendant whose parent has gone is no longer in the family.
    Image *image;
    TAILQ_FOREACH(image, &tracker->images.oldest_first, in_order) {
        if (!sees_all && image->ended_in_gap && kill(image->pid, 0) == 0)
            vec_push(&scratch, &pids, image->pid);
    }
    vec_each (pid, &pids)
        take_snapshot(tracker, *pid, true, false);
    arena_free(&scratch);
}

bool tracker_follow(Tracker *tracker, int pid) {
    if (tracker->band) {
        errno = EALREADY;
        return false;
    }
    tracker->band = side_band_open(pid);
    if (!tracker->band)
        return false;
    tracker->followed_pid = pid;
    tracker->complete_since = clock_now();
    survey(tracker);
    return true;
}

int tracker_fd(const Tracker *tracker) {
    return tracker->band ? side_band_fd(tracker->band) : -1;
}

void tracker_catch_up(Tracker *tracker) {
    read_records(tracker);
    if (tracker->needs_survey)
        survey(tracker);
    // Each snapshot may bring more of them, and those wait for the next call.
    for (size_t left = tracker->orphans.count; left > 0; left--)
        take_snapshot(tracker, tracker->orphans.items[--tracker->orphans.count], true, false);
}

// ---- Forgetting

bool tracker_is_untidy(const Tracker *tracker) {
    return tracker->images.last_id - tracker->last_id_when_tidied >= IMAGES_BETWEEN_TIDYINGS ||
           clock_now() - tracker->tidied >= TIDYING_INTERVAL;
}

// Returns the memory that ended images take.
static size_t notice_endings(Tracker *tracker, uint64_t now) {
    size_t memory = 0;
    Image *image;
    TAILQ_FOREACH(image, &tracker->images.oldest_first, in_order) {
        if (image->in_use.until == STILL_IN_USE && kill(image->pid, 0) != 0 && errno == ESRCH) {
            // Its last records may be unread, and then it has until the next time.
            if (image->exited || !image->is_watched)
                image->in_use.until = now;
            else
                image->exited = now;
        }
        if (image->in_use.until != STILL_IN_USE)
            memory += image_memory(image);
    }
    return memory;
}

static size_t forget_ended(Tracker *tracker, bool identified, size_t memory, size_t most_memory,
                           uint64_t expiry) {
    for (Image *image = TAILQ_FIRST(&tracker->images.oldest_first), *next; image; image = next) {
        next = TAILQ_NEXT(image, in_order);
        if (image->in_use.until != STILL_IN_USE && image->is_identified == identified &&
            (memory > most_memory || image->in_use.until < expiry)) {
            memory -= image_memory(image);
            images_remove(&tracker->images, image);
        }
    }
    return memory;
}

void tracker_tidy(Tracker *tracker, Retention retention) {
    uint64_t now = clock_now();
    uint64_t expiry = now > retention.unidentified_life ? now - retention.unidentified_life : 0;
    size_t memory = notice_endings(tracker, now);
    memory = forget_ended(tracker, false, memory, retention.memory, expiry);
    forget_ended(tracker, true, memory, retention.memory, 0);
    mapped_files_trim(tracker->files);
    tracker->tidied = now;
    tracker->last_id_when_tidied = tracker->images.last_id;
}

void tracker_forget_unwanted(Tracker *tracker, uint64_t age,
                             bool (*is_wanted)(void *context, ProcessImage image), void *context) {
    uint64_t now = clock_now();
    for (Image *image = TAILQ_FIRST(&tracker->images.oldest_first), *next; image; image = next) {
        next = TAILQ_NEXT(image, in_order);
        if (image->is_identified && now > age && image->in_use.until < now - age &&
            !image->ended_in_gap && !is_wanted(context, image->identity))
            images_remove(&tracker->images, image);
    }
}
