// The one way in which useq waits for a descriptor.
#pragma once

#include <poll.h>

#include "host/kernel/clock.h"

// Until one of them is ready, or the clock reaches `deadline`, which may be NEVER or long past.
// Says whether any is ready. A negative descriptor is passed over.
static inline bool wait_for_any(struct pollfd *watched, size_t count, uint64_t deadline) {
    uint64_t now = clock_now();
    struct timespec timeout = clock_timespec(deadline > now ? deadline - now : 0);
    return ppoll(watched, count, deadline == NEVER ? NULL : &timeout, NULL) > 0;
}

static inline bool wait_to_read(int fd, uint64_t duration) {
    return wait_for_any(&(struct pollfd){fd, POLLIN, 0}, 1, clock_after(clock_now(), duration));
}

static inline bool wait_to_write(int fd, uint64_t duration) {
    return wait_for_any(&(struct pollfd){fd, POLLOUT, 0}, 1, clock_after(clock_now(), duration));
}
