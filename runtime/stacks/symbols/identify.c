#include "runtime/stacks/symbols/identify.h"

#include <bpf/bpf.h>

// BPF may add entries as fast as they are taken.
enum { MAX_SIGHTINGS_AT_ONCE = 1 << 17 };

static bool holds(Period period, uint64_t time) {
    return period.from <= time && time <= period.until;
}

const Image *identify_exactly(const Tracker *tracker, ProcessImage identity) {
    const Image *image = images_newest(tracker_images(tracker), (int)identity.pid);
    for (; image; image = images_older(image))
        if (image->is_identified && image->identity.started == identity.started &&
            image->identity.exec_id == identity.exec_id)
            return image;
    return NULL;
}

static bool has_code_end(const Image *image, uint64_t code_end) {
    if (image->code_end)
        return image->code_end == code_end;
    Covering code = mappings_find(&image->mappings, code_end - 1, image->in_use);
    return code.mapping || code.is_ambiguous;
}

static Image *image_sighted(Tracker *tracker, ProcessImage identity, ImageSighting sighting) {
    int pid = (int)identity.pid;
    bool has_execed = false;
    for (Image *image = images_newest(tracker_images(tracker), pid); image;
         image = images_older(image)) {
        // Only the later bound counts: nothing limits how long a fork may have been held up.
        if (!holds(image->in_use, sighting.time) || identity.started > image->born.until)
            continue;
        if (!image->is_identified && has_code_end(image, sighting.code_end))
            return image;
        image->has_unknown_kin = true;
        has_execed |= image->is_identified && image->in_use.until == STILL_IN_USE;
    }
    Image *image = tracker_look_at(tracker, pid, has_execed);
    if (!image || !holds(image->born, identity.started))
        return NULL;
    if (!image->is_identified && image->code_end == sighting.code_end)
        return image;
    image->has_unknown_kin = true;
    return NULL;
}

void identify_note(Tracker *tracker, ProcessImage identity, ImageSighting sighting) {
    if (!identity.pid || !sighting.code_end || identify_exactly(tracker, identity))
        return;
    Image *image = image_sighted(tracker, identity, sighting);
    if (image) {
        image->is_identified = true;
        image->identity = identity;
    }
}

typedef struct {
    ProcessImage identity;
    ImageSighting sighting;
} ImageEntry;

void identify_collect(Tracker *tracker, int map_fd) {
    Arena scratch = {0};
    VEC(ImageEntry) entries = {0};
    ImageEntry entry;
    // Each is removed after the step past it: from a missing key, a walk starts all over again.
    ProcessImage next;
    bool has_next = bpf_map_get_next_key(map_fd, NULL, &next) == 0;
    for (size_t i = 0; has_next && i < MAX_SIGHTINGS_AT_ONCE; i++) {
        entry.identity = next;
        has_next = bpf_map_get_next_key(map_fd, &entry.identity, &next) == 0;
        if (bpf_map_lookup_elem(map_fd, &entry.identity, &entry.sighting) == 0)
            vec_push(&scratch, &entries, entry);
        bpf_map_delete_elem(map_fd, &entry.identity);
    }
    if (entries.count)
        tracker_catch_up(tracker);
    vec_each (taken, &entries)
        identify_note(tracker, taken->identity, taken->sighting);
    arena_free(&scratch);
}

Candidates identify_candidates(const Tracker *tracker, ProcessImage identity) {
    const Image *exact = identify_exactly(tracker, identity);
    if (exact)
        return (Candidates){.items = {exact}, .count = 1};
    Candidates candidates = {0};
    const Image *newer = NULL;
    for (const Image *image = images_newest(tracker_images(tracker), (int)identity.pid); image;
         image = images_older(image)) {
        if (!holds(image->born, identity.started))
            continue;
        // The process's images must form one chain, of which none has been forgotten.
        bool is_next_link = newer ? image->ordinal + 1 == newer->ordinal : !image->ended_in_exec;
        if (!is_next_link || image->has_unknown_kin || image->ended_in_gap ||
            candidates.count == MAX_CANDIDATES)
            return (Candidates){0};
        if (!image->is_identified)
            candidates.items[candidates.count++] = image;
        newer = image;
    }
    return newer && newer->ordinal == 0 ? candidates : (Candidates){0};
}
