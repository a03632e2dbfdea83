// What each process has used since the last look. Most processes are idle, and asking the kernel
// for a process's CPU clock costs a twentieth of reading its files, so only those that ran are
// read.
#pragma once

#include "base/target.h"
#include "tools/watch/activity.h"

typedef struct ProcessSampler ProcessSampler;

// Takes the first look. The target must last as long as the sampler.
ProcessSampler *process_sampler_open(const Target *target, bool is_privileged);
// Takes a window of the first query of stdlib/watch/endings.useq, for the next look to count.
void process_sampler_add_endings(ProcessSampler *sampler, const Result *endings);
// `sees_endings` leaves young processes to that query. The result lasts until the next call.
ProcessActivities process_sampler_look(ProcessSampler *sampler, Arena *arena, bool sees_endings);
void process_sampler_close(ProcessSampler *sampler);
