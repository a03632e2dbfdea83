#include <string.h>

#include "host/proc/link.h"
#include "host/proc/network.h"
#include "host/proc/qdiscs.h"
#include "runtime/use/resource.h"

enum { QUEUE_DROPS = NET_FIELD_COUNT, HELD_BACK, QUEUED, SPEED, IS_HALF_DUPLEX, FIGURE_COUNT };

static const FigureKind kinds[FIGURE_COUNT] = {[QUEUE_DROPS] = FIGURE_COUNTER_32,
                                               [HELD_BACK] = FIGURE_COUNTER_32,
                                               [QUEUED] = FIGURE_GAUGE,
                                               [SPEED] = FIGURE_GAUGE,
                                               [IS_HALF_DUPLEX] = FIGURE_GAUGE};

static Link link_of(const Instance *instance) {
    return (Link){instance->latest[SPEED], instance->latest[IS_HALF_DUPLEX] != 0};
}

// Asking can be slow, so it is done when an interface is first seen, and at a window's end if it
// has been in use.
static Link current_link(Watch *watch, const char *name) {
    const Instance *known = watch_find(watch, name);
    bool is_due =
        !known ||
        (watch->sampler->is_at_edge &&
         count_of(&known->window, NET_RX_BYTES) + count_of(&known->window, NET_TX_BYTES) != 0);
    return is_due ? read_link(&watch->sampler->files, name) : link_of(known);
}

// Only one who is in a namespace can ask for its links' speeds and its queues.
static void read_target_interfaces(Watch *watch, const char *folder) {
    Sampler *sampler = watch->sampler;
    NetDev interfaces =
        parse_net_dev(&sampler->scratch, counter_file(&sampler->files, "%s/dev", folder));
    vec_each (interface, &interfaces) {
        double figures[FIGURE_COUNT] = {
            [QUEUE_DROPS] = NAN, [HELD_BACK] = NAN, [QUEUED] = NAN, [SPEED] = NAN};
        memcpy(figures, interface->fields, sizeof interface->fields);
        watch_observe(watch, arena_printf(&sampler->scratch, "target:%s", interface->name),
                      figures);
    }
}

static void read_interfaces(Watch *watch) {
    Sampler *sampler = watch->sampler;
    NetDev interfaces =
        parse_net_dev(&sampler->scratch, counter_file(&sampler->files, "/proc/net/dev"));
    Table qdiscs = sampler->files.saved ? (Table){0} : read_qdiscs(&sampler->scratch);
    vec_each (interface, &interfaces) {
        const Qdisc *qdisc = table_get(&qdiscs, interface->name);
        Link link = current_link(watch, interface->name);
        double figures[FIGURE_COUNT] = {[QUEUE_DROPS] = qdisc ? qdisc->drops : NAN,
                                        [HELD_BACK] = qdisc ? qdisc->overlimits : NAN,
                                        [QUEUED] = qdisc ? qdisc->queued : NAN,
                                        [SPEED] = link.speed,
                                        [IS_HALF_DUPLEX] = link.is_half_duplex};
        memcpy(figures, interface->fields, sizeof interface->fields);
        watch_observe(watch, interface->name, figures);
    }
    const char *folder = sampler_target_network(sampler);
    if (folder)
        read_target_interfaces(watch, folder);
}

static void increase(const double *before, const double *after, double *increases) {
    InterfaceCounters first = {0}, second = {0};
    memcpy(first.fields, before, sizeof first.fields);
    memcpy(second.fields, after, sizeof second.fields);
    InterfaceCounters difference = interface_increase(&first, &second);
    memcpy(increases, difference.fields, sizeof difference.fields);
}

static Measures measure(const Instance *instance, const Stretch *stretch) {
    InterfaceCounters done = {0};
    for (size_t i = 0; i < NET_FIELD_COUNT; i++)
        done.fields[i] = count_of(stretch, i);
    return (Measures){link_share(link_of(instance), mean_of(stretch, NET_RX_BYTES),
                                 mean_of(stretch, NET_TX_BYTES)),
                      interface_drops(&done) / stretch->length +
                          or_zero(mean_of(stretch, QUEUE_DROPS)),
                      interface_errors(&done)};
}

static void judge_drops(Judgement *judgement, double packets) {
    const Stretch *window = judgement->window;
    double drops = judgement->row.saturation.mean, share = drops / (packets + drops);
    const char *shown = judgement_note(judgement, "drop_share", UNIT_SHARE, share);
    const char *queued = judgement_note(judgement, "queued", UNIT_NONE, mean_of(window, QUEUED));
    judgement_note(judgement, "queue_drops", UNIT_RATE, mean_of(window, QUEUE_DROPS));
    if (is_losing_packets(drops, packets)) {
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
    Link link = link_of(judgement->instance);
    double megabits = link.speed * 8 / 1e6;
    double packets = mean_of(window, NET_RX_PACKETS) + mean_of(window, NET_TX_PACKETS);
    const char *rx =
        judgement_note(judgement, "rx_bytes", UNIT_THROUGHPUT, mean_of(window, NET_RX_BYTES));
    const char *tx =
        judgement_note(judgement, "tx_bytes", UNIT_THROUGHPUT, mean_of(window, NET_TX_BYTES));
    judgement_note(judgement, "packets", UNIT_RATE, packets);
    judgement_note(judgement, "speed", UNIT_THROUGHPUT, link.speed);
    judgement_say(judgement, "%s in, %s out", rx, tx);
    if (isnan(megabits))
        judgement_say(judgement, "link speed unknown");
    else if (isnan(judgement->row.utilization.mean))
        judgement_say(judgement,
                      "link speed unknown, as traffic exceeds the %.0f Mbit/s that it reports",
                      megabits);
    else
        judgement_say(judgement, "a link of %.0f Mbit/s%s", megabits,
                      link.is_half_duplex ? ", half duplex" : "");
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
