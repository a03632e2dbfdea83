// Where one verdict gives way to the next.
#pragma once

#include "results/model/verdicts.h"

typedef enum {
    THRESHOLD_BUSY,
    THRESHOLD_STALLED,
    THRESHOLD_CPU_WAITING,
    THRESHOLD_CPU_STEAL,
    THRESHOLD_CPU_SOFTIRQ,
    THRESHOLD_CPU_LOAD,
    THRESHOLD_SWAPPING,
    THRESHOLD_REREAD,
    THRESHOLD_REREAD_TIME,
    THRESHOLD_DISK_SLOTS,
    THRESHOLD_DISK_QUEUE,
    THRESHOLD_DISK_SLOW,
    THRESHOLD_DISK_DEEP_QUEUE,
    THRESHOLD_DISK_DEEP_SLOW,
    THRESHOLD_SILENCE,
    THRESHOLD_LINK_BUSY,
    THRESHOLD_LINK_FULL,
    THRESHOLD_NET_DROPS,
    THRESHOLD_NET_DROP_SHARE,
    THRESHOLD_NET_SHAPED,
    THRESHOLD_TCP_MEMORY,
    THRESHOLD_TCP_DROPS,
    THRESHOLD_RETRANSMITS,
    THRESHOLD_RETRANSMIT_SHARE,
    THRESHOLD_FS_SPACE_LEFT,
    THRESHOLD_FULL,
    THRESHOLD_THROTTLED,
    THRESHOLD_COUNT,
} Threshold;

double threshold_value(Threshold threshold);
// A figure that is not known reaches nothing.
bool reaches(double figure, Threshold threshold);
// The thresholds that hold only in pairs. Latency is in nanoseconds, and the rest are a second.
bool is_slow_queue(double outstanding, double latency);
bool is_losing_packets(double dropped, double carried);
bool is_losing_segments(double lost, double sent);
// All of them, each with its reason.
ResultTable thresholds_table(Arena *arena);
