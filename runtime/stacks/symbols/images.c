#include "runtime/stacks/symbols/images.h"

#include <stdlib.h>

void images_init(Images *images) {
    TAILQ_INIT(&images->oldest_first);
}

static size_t bucket_of(int pid) {
    return (unsigned)pid % IMAGE_BUCKET_COUNT;
}

Image *images_add(Images *images, int pid, uint64_t began) {
    Image *image = must_realloc(NULL, sizeof *image);
    *image = (Image){.id = ++images->last_id, .pid = pid, .in_use = {began, STILL_IN_USE}};
    LIST_INSERT_HEAD(&images->buckets[bucket_of(pid)], image, in_bucket);
    TAILQ_INSERT_TAIL(&images->oldest_first, image, in_order);
    return image;
}

void images_remove(Images *images, Image *image) {
    LIST_REMOVE(image, in_bucket);
    TAILQ_REMOVE(&images->oldest_first, image, in_order);
    mappings_free(&image->mappings);
    mapped_file_release(image->jit.folder);
    free(image);
}

static Image *first_of_pid(Image *image, int pid) {
    while (image && image->pid != pid)
        image = LIST_NEXT(image, in_bucket);
    return image;
}

Image *images_newest(const Images *images, int pid) {
    return first_of_pid(LIST_FIRST(&images->buckets[bucket_of(pid)]), pid);
}

Image *images_older(const Image *image) {
    return first_of_pid(LIST_NEXT(image, in_bucket), image->pid);
}

Image *images_current(const Images *images, int pid) {
    Image *newest = images_newest(images, pid);
    return newest && newest->in_use.until == STILL_IN_USE ? newest : NULL;
}

size_t image_memory(const Image *image) {
    return sizeof *image + image->mappings.capacity * sizeof(Mapping);
}
