// Where a figure starts to stand out. What `useq use` also judges is in its table, so that the two
// agree; these are the rest.
#pragma once

#include "runtime/use/thresholds.h"

static const struct {
    double calm_mean, system_time, load_change, unlisted_share, forks, recent_seconds;
} limits = {
    // Below this, nobody who read only the mean would suspect the CPUs.
    .calm_mean = 0.7,
    // Even a busy network server leaves most of the machine to its own code.
    .system_time = 0.3,
    // Between the 1- and 15-minute averages; a steady load wanders by less.
    .load_change = 1.5,
    // Of the CPU time in use, or of one CPU; rounding to ticks loses far less.
    .unlisted_share = 0.25,
    // A second: more than cron and health checks start.
    .forks = 10,
    // As far back as the load averages look.
    .recent_seconds = 900,
};
