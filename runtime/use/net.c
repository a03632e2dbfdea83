#include <string.h>

#include "runtime/counters/network.h"
#include "runtime/counters/qdiscs.h"
#include "runtime/use/resource.h"

enum { QUEUE_DROPS = NET_FIELD_COUNT, HELD_BACK, QUEUED, CAPACITY, FIGURE_COUNT };

static const FigureKind kinds[FIGURE_COUNT] = {[QUEUE_DROPS] = FIGURE_COUNTER_32,
                                               [HELD_BACK] = FIGURE_COUNTER_32,
                                               [QUEUED] = FIGURE_GAUGE,
                                               [CAPACITY] = FIGURE_GAUGE};

// In bytes a second each way, or negative where the two ways share it. Asking can be slow, so it is
// done when an interface is first seen, and at a window's end if it has been in use.
static double read_capacity(Watch *watch, const char *name) {
    CounterFiles *files = &watch->sampler->files;
    const Instance *known = watch_find(watch, name);
    if (known &&
        !(watch->sampler->is_at_edge &&
          count_of(&known->window, NET_RX_BYTES) + count_of(&known->window, NET_TX_BYTES) != 0))
        return known->latest[CAPACITY];
    double megabits = nth_number(counter_file(files, "/sys/class/net/%s/speed", name), 0);
    if (!(megabits > 0 && megabits < UINT32_MAX))
        return NAN;
    const char *duplex = counter_file(files, "/sys/class/net/%s/duplex", name);
    return megabits * 1e6 / 8 * (duplex && starts_with(duplex, "half") ? -1 : 1);
}

static void read_interfaces(Watch *watch) {
    Sampler *sampler = watch->sampler;
    NetDev interfaces =
        parse_net_dev(&sampler->scratch, counter_file(&sampler->files, "/proc/net/dev"));
    Table qdiscs = sampler->files.saved ? (Table){0} : read_qdiscs(&sampler->scratch);
    vec_each (interface, &interfaces) {
        const Qdisc *qdisc = table_get(&qdiscs, interface->name);
        double figures[FIGURE_COUNT] = {[QUEUE_DROPS] = qdisc ? qdisc->drops : NAN,
                                        [HELD_BACK] = qdisc ? qdisc->overlimits : NAN,
                                        [QUEUED] = qdisc ? qdisc->queued : NAN,
                                        [CAPACITY] = read_capacity(watch, interface->name)};
        memcpy(figures, interface->fields, sizeof interface->fields);
        watch_observe(watch, interface->name, figures);
    }
}

static void increase(const double *before, const double *after, double *increases) {
    InterfaceCounters first = {0}, second = {0};
    memcpy(first.fields, before, sizeof first.fields);
    memcpy(second.fields, after, sizeof second.fields);
    InterfaceCounters difference = interface_increase(&first, &second);
    memcpy(increases, difference.fields, sizeof difference.fields);
}

static double share_of_link(const Instance *instance, const Stretch *stretch) {
    double rx = mean_of(stretch, NET_RX_BYTES), tx = mean_of(stretch, NET_TX_BYTES);
    double capacity = instance->latest[CAPACITY];
    return capacity < 0 ? (rx + tx) / -capacity : fmax(rx, tx) / capacity;
}

// Virtual devices claim a speed, and then beat it. Some drivers also update their counters only
// every second or two, which a short stretch would take for a burst.
static bool beats_its_speed(double share) {
    return share > 1.1;
}

static Measures measure(const Instance *instance, const Stretch *stretch) {
    double share = share_of_link(instance, stretch);
    // Drivers differ on whether the particular errors are also among the general ones.
    double errors = fmax(count_of(stretch, NET_RX_ERRORS), count_of(stretch, NET_RX_FRAME)) +
                    fmax(count_of(stretch, NET_TX_ERRORS), count_of(stretch, NET_TX_CARRIER));
    return (Measures){beats_its_speed(share) ? NAN : at_most_all(share),
                      mean_of(stretch, NET_RX_DROPS) + mean_of(stretch, NET_TX_DROPS) +
                          mean_of(stretch, NET_RX_FIFO) + mean_of(stretch, NET_TX_FIFO) +
                          or_zero(mean_of(stretch, QUEUE_DROPS)),
                      errors};
}

static void judge_drops(Judgement *judgement, double packets) {
    const Stretch *window = judgement->window;
    double drops = judgement->row.saturation.mean, share = drops / (packets + drops);
    const char *shown = judgement_note(judgement, "drop_share", UNIT_SHARE, share);
    const char *queued = judgement_note(judgement, "queued", UNIT_NONE, mean_of(window, QUEUED));
    judgement_note(judgement, "queue_drops", UNIT_RATE, mean_of(window, QUEUE_DROPS));
    if (reaches(drops, THRESHOLD_NET_DROPS) && reaches(share, THRESHOLD_NET_DROP_SHARE)) {
        judgement_find(judgement, VERDICT_SATURATED, LEAD_NET_DROPS);
        judgement_say(judgement, "%s of packets are dropped%s", shown,
                      mean_of(window, QUEUE_DROPS) > drops / 2 ? ", by its qdisc" : "");
    }
    if (count_of(window, HELD_BACK) > 0 && reaches(mean_of(window, QUEUED), THRESHOLD_NET_SHAPED)) {
        judgement_find(judgement, VERDICT_SATURATED, LEAD_LINK_FULL);
        judgement_say(judgement, "%s packets wait behind a rate limit", queued);
    }
}

static void judge(Judgement *judgement) {
    const Stretch *window = judgement->window;
    if (window->length == 0)
        return;
    double megabits = fabs(judgement->instance->latest[CAPACITY]) * 8 / 1e6;
    double packets = mean_of(window, NET_RX_PACKETS) + mean_of(window, NET_TX_PACKETS);
    const char *rx =
        judgement_note(judgement, "rx_bytes", UNIT_THROUGHPUT, mean_of(window, NET_RX_BYTES));
    const char *tx =
        judgement_note(judgement, "tx_bytes", UNIT_THROUGHPUT, mean_of(window, NET_TX_BYTES));
    judgement_note(judgement, "packets", UNIT_RATE, packets);
    judgement_note(judgement, "speed", UNIT_THROUGHPUT,
                   fabs(judgement->instance->latest[CAPACITY]));
    judgement_say(judgement, "%s in, %s out", rx, tx);
    if (isnan(megabits))
        judgement_say(judgement, "link speed unknown");
    else if (beats_its_speed(share_of_link(judgement->instance, window)))
        judgement_say(judgement, "link speed unknown, as it beats the %.0f Mbit/s that it claims",
                      megabits);
    else
        judgement_say(judgement, "a link of %.0f Mbit/s%s", megabits,
                      judgement->instance->latest[CAPACITY] < 0 ? ", half duplex" : "");
    if (reaches(judgement->row.utilization.mean, THRESHOLD_LINK_FULL))
        judgement_find(judgement, VERDICT_SATURATED, LEAD_LINK_FULL);
    judge_drops(judgement, packets);
    if (judgement->row.errors > 0) {
        judgement_find(judgement, VERDICT_ERRORS, LEAD_NET_ERRORS);
        judgement_say(judgement, "interface errors: %.0f", judgement->row.errors);
    }
}

const ResourceRecord net_record = {kinds,
                                   FIGURE_COUNT,
                                   QUARTER_SECOND,
                                   THRESHOLD_LINK_BUSY,
                                   THRESHOLD_NET_DROPS,
                                   read_interfaces,
                                   increase,
                                   measure,
                                   judge};
