#include "runtime/read/gate.h"

#include <stdlib.h>

#include "host/kernel/clock.h"

enum { GENERATION_SHIFT = 63, SPINS = 1000 };

// A run takes microseconds unless it is preempted, so only a starved task is away this long. Its
// update is then late by two windows, but not lost.
#define LONGEST_WAIT NANOSECONDS_PER_SECOND
#define NAP (MILLISECOND / 20)

unsigned gate_generation(const Gate *gates) {
    return (unsigned)(__atomic_load_n(&gates->entered, __ATOMIC_RELAXED) >> GENERATION_SHIFT);
}

// False once it is too late.
static bool wait_a_moment(unsigned tries, uint64_t deadline) {
    if (tries < SPINS)
        return true;
    if (clock_now() > deadline)
        return false;
    clock_nap(NAP);
    return true;
}

// Subtracting, rather than zeroing, lets a straggler square the count whenever it does leave.
static void wait_until_left(Gate *gate, unsigned old, uint64_t entered, uint64_t deadline) {
    uint64_t *left = &gate->left[old];
    unsigned tries = 0;
    while (((int64_t)(__atomic_load_n(left, __ATOMIC_ACQUIRE) - entered) < 0 ||
            __atomic_load_n(&gate->inside, __ATOMIC_ACQUIRE)) &&
           wait_a_moment(tries, deadline))
        tries++;
    __atomic_fetch_sub(left, entered, __ATOMIC_SEQ_CST);
}

void gate_flip(Gate *gates, uint32_t cpu_count) {
    unsigned old = gate_generation(gates);
    uint64_t *entered = must_realloc(NULL, cpu_count * sizeof(uint64_t));
    for (uint32_t cpu = 0; cpu < cpu_count; cpu++)
        entered[cpu] = __atomic_exchange_n(&gates[cpu].entered, (uint64_t)!old << GENERATION_SHIFT,
                                           __ATOMIC_SEQ_CST);
    uint64_t deadline = clock_now() + LONGEST_WAIT;
    for (uint32_t cpu = 0; cpu < cpu_count; cpu++)
        wait_until_left(&gates[cpu], old, entered[cpu] & (UINT64_MAX >> 1), deadline);
    free(entered);
}
