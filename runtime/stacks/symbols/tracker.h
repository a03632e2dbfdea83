// Follows processes through forks, execs and exits, and remembers what each had mapped.
//
// A process that is followed from its birth is known from perf's records alone. Any other is read
// from /proc, as are all after records were lost. An image lasts until the next call that is given
// the tracker.
#pragma once

#include "runtime/stacks/symbols/images.h"

typedef struct Tracker Tracker;

Tracker *tracker_open(void);
void tracker_close(Tracker *tracker);
const Images *tracker_images(const Tracker *tracker);

// Called once a mapping has been added to an image. The file is null for anonymous memory.
typedef void MappingListener(void *context, Image *image, MappedFile *file);
void tracker_listen(Tracker *tracker, MappingListener *listener, void *context);

// `pid` and its descendants, or with 0 every process. False, with errno set, when refused.
bool tracker_follow(Tracker *tracker, int pid);
// Readable when tracker_catch_up() has work, or -1.
int tracker_fd(const Tracker *tracker);
void tracker_catch_up(Tracker *tracker);

// Reads /proc, and returns the image that the pid means now, or null. With `has_execed`, the caller
// knows that this is not the image that was known.
Image *tracker_look_at(Tracker *tracker, int pid, bool has_execed);

// Whether it is time to call tracker_tidy().
bool tracker_is_untidy(const Tracker *tracker);

// For the images that have ended.
typedef struct {
    size_t memory;
    uint64_t unidentified_life; // nanoseconds
} Retention;

// Forgets the oldest first, and those that have been identified last.
void tracker_tidy(Tracker *tracker, Retention retention);
// Forgets the identified images that ended more than `age` ago, but for those that are wanted.
void tracker_forget_unwanted(Tracker *tracker, uint64_t age,
                             bool (*is_wanted)(void *context, ProcessImage image), void *context);
