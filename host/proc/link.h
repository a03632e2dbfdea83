// How much an interface can carry.
#pragma once

#include "host/proc/counter_files.h"

typedef struct {
    double speed; // bytes a second, or NAN
    bool is_half_duplex;
} Link;

Link read_link(CounterFiles *files, const char *interface);
// The share in use, at so many bytes a second each way. NAN when the speed is unknown or untrue.
double link_share(Link link, double received, double sent);
