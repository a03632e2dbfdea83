#include "runtime/use/thresholds.h"

#include "results/model/table.h"

#define PLAIN(number) (number), {0}
#define PERCENT(number)                                                                            \
    (number) / 100.0, {                                                                            \
        .is_share = true                                                                           \
    }
#define A_SECOND(number) (number), {.seconds = -1}
#define MILLISECONDS(number) (number) * 1e6, {.nanoseconds = 1}
#define MEBIBYTES(number) (number) * 0x1p20, {.bytes = 1}
#define MEBIBYTES_A_SECOND(number) (number) * 0x1p20, {.bytes = 1, .seconds = -1}

static const struct {
    const char *name;
    double value;
    Unit unit;
    const char *reason;
} thresholds[THRESHOLD_COUNT] = {
    [THRESHOLD_BUSY] = {"busy", PERCENT(90), "a little more demand starts a queue"},
    [THRESHOLD_STALLED] = {"time stalled", PERCENT(5), "healthy reclaim stays well below it"},
    [THRESHOLD_CPU_WAITING] = {"cpu: waiting, per CPU", PLAIN(0.4),
                               "3 busy threads on 2 CPUs exceed it"},
    [THRESHOLD_CPU_STEAL] = {"cpu: steal", PERCENT(10), "a few points are usual on shared hosts"},
    [THRESHOLD_CPU_SOFTIRQ] = {"cpu: softirq on one", PERCENT(50),
                               "that CPU's threads are crowded out"},
    [THRESHOLD_CPU_LOAD] = {"cpu: load, per CPU", PLAIN(1), "a higher load needs explaining"},
    [THRESHOLD_SWAPPING] = {"memory: swap, reclaim", MEBIBYTES_A_SECOND(4),
                            "without PSI; above routine swapping"},
    [THRESHOLD_REREAD] = {"memory: reread a second", PERCENT(1),
                          "of the cache, or a cgroup's limit"},
    [THRESHOLD_REREAD_TIME] = {"  or time to read it", PERCENT(25),
                               "on a slow disk, a little is enough"},
    [THRESHOLD_DISK_SLOTS] = {"disk: slots in use", PERCENT(80),
                              "further requests wait for a slot"},
    [THRESHOLD_DISK_QUEUE] = {"disk: queue", PLAIN(2), "one request alone is not a queue"},
    [THRESHOLD_DISK_SLOW] = {"  and latency", MILLISECONDS(20), "twice a spinning disk's seek"},
    [THRESHOLD_DISK_DEEP_QUEUE] = {"disk: deep queue", PLAIN(24),
                                   "how a cloud volume's rate cap shows"},
    [THRESHOLD_DISK_DEEP_SLOW] = {"  and latency", MILLISECONDS(2), "an unsaturated SSD is faster"},
    [THRESHOLD_SILENCE] = {"disk, fs: no answer", MILLISECONDS(900),
                           "nearly all of the default window"},
    [THRESHOLD_LINK_BUSY] = {"net: link busy", PERCENT(70), "bursts already fill the link"},
    [THRESHOLD_LINK_FULL] = {"net: link full", PERCENT(90), "framing takes most of the rest"},
    [THRESHOLD_NET_DROPS] = {"net: drops", A_SECOND(10), "stray protocols count as a few drops"},
    [THRESHOLD_NET_DROP_SHARE] = {"  and of packets", PERCENT(0.1), "enough to slow TCP down"},
    [THRESHOLD_NET_SHAPED] = {"net: held by a shaper", PLAIN(2), "a standing queue of packets"},
    [THRESHOLD_TCP_MEMORY] = {"tcp: memory", PERCENT(66), "by default, buffers then shrink"},
    [THRESHOLD_TCP_DROPS] = {"tcp: drops", A_SECOND(0.5), "each costs a client a second"},
    [THRESHOLD_RETRANSMITS] = {"tcp: retransmits", A_SECOND(3), "one dead peer makes fewer"},
    [THRESHOLD_RETRANSMIT_SHARE] = {"  and of segments", PERCENT(2), "distant peers lose about 1%"},
    [THRESHOLD_FS_SPACE_LEFT] = {"fs: space left", MEBIBYTES(1),
                                 "writes fail before the last block"},
    [THRESHOLD_FULL] = {"fs, limits: full", PERCENT(99), "usage at a limit is just below 100%"},
    [THRESHOLD_THROTTLED] = {"cgroups: throttled", PERCENT(5),
                             "the pauses then dominate p99 latency"},
};

double threshold_value(Threshold threshold) {
    return thresholds[threshold].value;
}

bool reaches(double figure, Threshold threshold) {
    return figure >= thresholds[threshold].value;
}

bool is_slow_queue(double outstanding, double latency) {
    return (reaches(outstanding, THRESHOLD_DISK_QUEUE) && reaches(latency, THRESHOLD_DISK_SLOW)) ||
           (reaches(outstanding, THRESHOLD_DISK_DEEP_QUEUE) &&
            reaches(latency, THRESHOLD_DISK_DEEP_SLOW));
}

bool is_losing_packets(double dropped, double carried) {
    return reaches(dropped, THRESHOLD_NET_DROPS) &&
           reaches(dropped / (carried + dropped), THRESHOLD_NET_DROP_SHARE);
}

// The kernel's count of segments sent leaves out those sent again.
bool is_losing_segments(double lost, double sent) {
    return reaches(lost, THRESHOLD_RETRANSMITS) &&
           reaches(lost / (sent + lost), THRESHOLD_RETRANSMIT_SHARE);
}

ResultTable thresholds_table(Arena *arena) {
    ResultTable table = {.name = "thresholds", .title = "Thresholds"};
    table_define(arena, &table, {.name = "threshold"}, {"value", .takes_row_unit = true},
                 {.name = "reason"});
    for (size_t i = 0; i < THRESHOLD_COUNT; i++) {
        Value cells[] = {string_value(thresholds[i].name), figure_value(thresholds[i].value),
                         string_value(thresholds[i].reason)};
        table_add_row(arena, &table, cells);
        vec_push(arena, &table.row_units, thresholds[i].unit);
    }
    return table;
}
