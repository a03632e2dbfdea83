// The reading end of a BPF ring buffer. Unlike libbpf's, it can stop after any record.
#pragma once

#include "runtime/load/maps.h"

// A zeroed Ring is always empty.
typedef struct {
    uint64_t *consumed;
    const uint64_t *produced;
    const uint8_t *data;
    size_t size;
    uint64_t position, end;
    size_t mapped; // bytes, from `produced`
} Ring;

// Returns 0 or an errno.
int ring_open(Ring *ring, const Map *map, size_t largest_record);
void ring_close(Ring *ring);

// Starts a pass over the records that are there now, and returns the bytes that they take.
size_t ring_begin(Ring *ring);
// The next record of the pass, which stays valid until the next call; or null.
const uint8_t *ring_next(Ring *ring, size_t *size);
// Gives the room of the records read so far back to the kernel.
void ring_release(Ring *ring);
