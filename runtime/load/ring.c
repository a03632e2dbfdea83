#include "runtime/load/ring.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

// Probes read the consumer's position for every record, so it is not written for every record.
enum { RELEASE_BYTES = 4096 };

// The start of the data is mapped again after its end, so that a record that wraps round is still
// in one piece.
int ring_open(Ring *ring, const Map *map, size_t largest_record) {
    size_t page = (size_t)getpagesize(), size = map->layout->max_entries;
    size_t mapped = page + size + (largest_record < size ? round_up(largest_record, page) : size);
    void *consumed = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, map->fd, 0);
    if (consumed == MAP_FAILED)
        return errno;
    void *produced = mmap(NULL, mapped, PROT_READ, MAP_SHARED, map->fd, (off_t)page);
    if (produced == MAP_FAILED) {
        int error = errno;
        munmap(consumed, page);
        return error;
    }
    *ring = (Ring){consumed, produced, (const uint8_t *)produced + page, .size = size,
                   .mapped = mapped};
    return 0;
}

void ring_close(Ring *ring) {
    if (ring->size) {
        munmap(ring->consumed, (size_t)getpagesize());
        munmap((void *)ring->produced, ring->mapped);
    }
    *ring = (Ring){0};
}

size_t ring_begin(Ring *ring) {
    if (ring->size)
        ring->end = __atomic_load_n(ring->produced, __ATOMIC_ACQUIRE);
    return ring->end - ring->position;
}

const uint8_t *ring_next(Ring *ring, size_t *size) {
    while (ring->position < ring->end) {
        if (ring->position - *ring->consumed >= RELEASE_BYTES)
            ring_release(ring);
        const uint8_t *record = ring->data + (ring->position & (ring->size - 1));
        uint32_t header = __atomic_load_n((const uint32_t *)record, __ATOMIC_ACQUIRE);
        if (header & BPF_RINGBUF_BUSY_BIT)
            return NULL;
        *size = header & ~(uint32_t)BPF_RINGBUF_DISCARD_BIT;
        ring->position += round_up(BPF_RINGBUF_HDR_SZ + *size, sizeof(uint64_t));
        if (!(header & BPF_RINGBUF_DISCARD_BIT))
            return record + BPF_RINGBUF_HDR_SZ;
    }
    return NULL;
}

// A full barrier: the kernel decides from this whether a record needs a wakeup.
void ring_release(Ring *ring) {
    if (ring->size)
        __atomic_store_n(ring->consumed, ring->position, __ATOMIC_SEQ_CST);
}
