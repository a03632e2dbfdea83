// Bytes that a BPF program wrote, read back as values.
#pragma once

#include "host/proc/cgroup.h"
#include "host/services/directory.h"
#include "results/model/value.h"
#include "runtime/load/maps.h"
#include "runtime/stacks/unwind/unwinder.h"

typedef struct {
    const Plan *plan;
    const Maps *maps;
    Symbols *symbols;
    Unwinder *unwinder;          // null unless user stacks are taken
    const Table *retired_stacks; // see StackSweep; null until the first sweep
    CgroupNames *cgroups;
    GroupDirectory *directory; // null unless the plan has a map of marks
    Arena arena, stack_arena;
    Table stacks, users, sought_groups; // what has been looked up so far
    // How many times a stack has been decoded that was not whole, or that had been given back.
    uint64_t truncated_stacks, forgotten_stacks;
    uint64_t native_only_stacks; // distinct ones, whose interpreter's memory made no sense
    uint64_t boot_time;          // when CLOCK_BOOTTIME was 0, since the Unix epoch
} Decoder;

void decoder_open(Decoder *decoder, const Plan *plan, const Maps *maps);
void decoder_close(Decoder *decoder);
// Notices if the wall clock has been set.
void decoder_check_clock(Decoder *decoder);

// Forgets every stack whose id is not among `ids`.
void decoder_keep_stacks(Decoder *decoder, const Table *ids);

typedef struct StackAddresses StackAddresses;

// Adds those of the stacks in a key that have not been decoded before.
void decode_addresses(Decoder *decoder, const Shape *shape, const uint8_t *bytes,
                      StackAddresses *addresses);
// The value may point into `bytes`, and its stacks last until decoder_keep_stacks().
Value decode(Decoder *decoder, Arena *arena, const Shape *shape, const uint8_t *bytes);
Value decode_member(Decoder *decoder, Arena *arena, const ShapeMember *member,
                    const uint8_t *parent);
// An integer, a bool or an address, without its label. 0 for a null.
Wide decode_number(const ShapeMember *member, const uint8_t *parent);
// strftime, with %f for microseconds.
const char *decode_time(Decoder *decoder, Arena *arena, const char *format, uint64_t time);

// What is there when the value is not null.
const Shape *shape_present(const Shape *shape);
// Whether `test` holds for the shape or any part of it. A null shape has no parts.
bool shape_has(const Shape *shape, bool (*test)(const Shape *part));

static inline Unit shape_unit(const Shape *shape) {
    return unit_is_none(shape->unit) ? shape_present(shape)->unit : shape->unit;
}
