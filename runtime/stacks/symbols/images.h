// Every address space that is remembered, living or not, by pid.
#pragma once

#include <sys/queue.h>

#include "base/shape.h"
#include "runtime/stacks/symbols/mappings.h"

#define STILL_IN_USE UINT64_MAX

// Where a process would list the code that it generates.
typedef struct {
    MappedFile *folder; // its own /tmp; null when unknown
    int pid;            // in its own PID namespace
    uid_t owner;
} JitHome;

// A process between two execs.
typedef struct Image {
    uint64_t id; // never used again
    int pid, parent;
    Period born;       // the process started within this
    Period in_use;     // throughout this, the pid meant this image
    uint64_t exited;   // when its leader did, or 0
    uint64_t code_end; // the kernel's mm->end_code, or 0 when unknown
    Mappings mappings;
    JitHome jit;

    bool is_watched; // its changes are reported; otherwise there are only snapshots
    uint64_t next_snapshot;
    bool awaits_runtime; // it has mapped a language's, of which probes have not been told

    // Its place among the images of its process.
    unsigned ordinal;
    bool ended_in_exec;
    bool ended_in_gap;
    bool has_unknown_kin; // the process had others, or may have, of which nothing is known

    bool is_identified;
    ProcessImage identity;

    LIST_ENTRY(Image) in_bucket;
    TAILQ_ENTRY(Image) in_order;
} Image;

enum { IMAGE_BUCKET_COUNT = 1 << 14 };

typedef struct {
    LIST_HEAD(, Image) buckets[IMAGE_BUCKET_COUNT];
    TAILQ_HEAD(, Image) oldest_first;
    uint64_t last_id;
} Images;

// `images` starts zeroed.
void images_init(Images *images);
Image *images_add(Images *images, int pid, uint64_t began);
void images_remove(Images *images, Image *image);

// Those of one pid, from the newest back. Null at the end.
Image *images_newest(const Images *images, int pid);
Image *images_older(const Image *image);
// The one that is still in use, or null.
Image *images_current(const Images *images, int pid);

size_t image_memory(const Image *image);
