// Time as probes see it: nanoseconds of CLOCK_BOOTTIME.
#pragma once

#include <time.h>

#include "base/numbers.h"
#include "host/kernel/machine.h"

#define MILLISECOND 1000000ULL
#define NEVER UINT64_MAX

// As the kernel has it, whatever useq's time namespace.
static inline uint64_t clock_read(clockid_t clock) {
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * NANOSECONDS_PER_SECOND + (uint64_t)time.tv_nsec -
           (uint64_t)machine_clock_shift(clock);
}

static inline uint64_t clock_now(void) {
    return clock_read(CLOCK_BOOTTIME);
}

// The CLOCK_REALTIME of a moment, which is how files are dated.
static inline int64_t clock_date(uint64_t time) {
    int64_t age = (int64_t)(clock_now() - time);
    return (int64_t)clock_read(CLOCK_REALTIME) - age;
}

static inline uint64_t clock_after(uint64_t time, uint64_t duration) {
    return duration > NEVER - time ? NEVER : time + duration;
}

static inline struct timespec clock_timespec(uint64_t duration) {
    return (struct timespec){(time_t)(duration / NANOSECONDS_PER_SECOND),
                             (long)(duration % NANOSECONDS_PER_SECOND)};
}

static inline void clock_nap(uint64_t duration) {
    struct timespec time = clock_timespec(duration);
    nanosleep(&time, NULL);
}

static inline uint64_t clock_earlier(uint64_t left, uint64_t right) {
    return left < right ? left : right;
}

static inline uint64_t clock_later(uint64_t left, uint64_t right) {
    return left > right ? left : right;
}
