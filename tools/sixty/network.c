// sar -n DEV and sar -n TCP,ETCP.
#include <stdlib.h>

#include "base/table.h"
#include "tools/sixty/limits.h"
#include "tools/sixty/parts.h"

enum { MAX_INTERFACES = 6 };

typedef struct {
    InterfaceCounters increase;
    double bytes, packets, drops, errors;
    double utilization;
    bool is_full, is_losing;
} Interface;

typedef VEC(Interface) Interfaces;

static Interfaces find_active_interfaces(Checklist *list) {
    const Sample *sample = list->sample;
    Table by_name = {0};
    vec_each (interface, &sample->before.interfaces)
        table_set(list->arena, &by_name, interface->name, interface);
    Interfaces interfaces = {0};
    for (size_t i = 0; i < sample->after.interfaces.count; i++) {
        const InterfaceCounters *now = &sample->after.interfaces.items[i];
        const InterfaceCounters *old = table_get(&by_name, now->name);
        // One that is new here may have been renamed, and have counted for months.
        if (!old)
            continue;
        Interface one = {.increase = interface_increase(old, now)};
        const double *of = one.increase.fields;
        one.bytes = of[NET_RX_BYTES] + of[NET_TX_BYTES];
        one.packets = of[NET_RX_PACKETS] + of[NET_TX_PACKETS];
        one.drops = interface_drops(&one.increase);
        one.errors = interface_errors(&one.increase);
        one.utilization = link_share(sample->links[i], per_second(list, of[NET_RX_BYTES]),
                                     per_second(list, of[NET_TX_BYTES]));
        one.is_full = reaches(one.utilization, THRESHOLD_LINK_FULL);
        one.is_losing = one.errors > 0 || is_losing_packets(per_second(list, one.drops),
                                                            per_second(list, one.packets));
        if (one.packets + one.drops + one.errors > 0)
            vec_push(list->arena, &interfaces, one);
    }
    return interfaces;
}

static bool is_troubled(const Interface *one) {
    return one->is_losing || one->is_full;
}

static int busiest_first(const void *left, const void *right) {
    const Interface *first = left, *second = right;
    int order = is_troubled(second) - is_troubled(first);
    return order ? order : descending(first->bytes, second->bytes);
}

static void remark_on_interfaces(Checklist *list, const Interfaces *interfaces) {
    const Interface *full = NULL, *losing = NULL;
    size_t full_count = 0, losing_count = 0;
    vec_each (one, interfaces) {
        if (one->is_full && !full_count++)
            full = one;
        if (one->is_losing && !losing_count++)
            losing = one;
    }
    if (full)
        raise_concern(list, CONCERN_LINK, "%s is at %s of its speed.%s", full->increase.name,
                      percent_text(list, full->utilization), and_others(list, full_count));
    if (losing)
        raise_concern(list, CONCERN_DROPS, "%s had %s drops and %s errors in %s packets.%s",
                      losing->increase.name, number_text(list, losing->drops),
                      number_text(list, losing->errors), number_text(list, losing->packets),
                      and_others(list, losing_count));
}

void part_interfaces(Checklist *list) {
    if (!list->sample->before.has_interfaces || !list->sample->after.has_interfaces) {
        report_unread(list, "/proc/net/dev cannot be read");
        return;
    }
    Interfaces interfaces = find_active_interfaces(list);
    if (!interfaces.count) {
        remark(list, "No interface carried a packet.");
        return;
    }
    qsort(interfaces.items, interfaces.count, sizeof *interfaces.items, busiest_first);
    set_columns(list, {.name = "interface"}, {"rx", .unit = UNIT_THROUGHPUT},
                {"tx", .unit = UNIT_THROUGHPUT}, {"rx packets", .unit = UNIT_RATE},
                {"tx packets", .unit = UNIT_RATE}, {"link", .unit = UNIT_SHARE},
                {"lost", .unit = UNIT_RATE});
    size_t shown = rows_to_show(list, interfaces.count, MAX_INTERFACES);
    for (const Interface *one = interfaces.items; one < interfaces.items + shown; one++) {
        const double *of = one->increase.fields;
        add_row(list, string_value(one->increase.name), rate_value(list, of[NET_RX_BYTES]),
                rate_value(list, of[NET_TX_BYTES]), rate_value(list, of[NET_RX_PACKETS]),
                rate_value(list, of[NET_TX_PACKETS]), share_value(one->utilization),
                rate_value(list, one->drops + one->errors));
    }
    remark_on_interfaces(list, &interfaces);
    if (shown < interfaces.count)
        remark(list, "%zu more carried packets; -v lists them.", interfaces.count - shown);
}

static double protocol_increase(const char *before, const char *after, const char *protocol,
                                const char *name) {
    return counter_increase(parse_protocol_counter(before, protocol, name),
                            parse_protocol_counter(after, protocol, name));
}

static double tcp_increase(const Sample *sample, const char *name) {
    return protocol_increase(sample->before.snmp, sample->after.snmp, "Tcp", name);
}

void part_tcp(Checklist *list) {
    const Sample *sample = list->sample;
    double sent = tcp_increase(sample, "OutSegs"), resent = tcp_increase(sample, "RetransSegs");
    double overflows = protocol_increase(sample->before.netstat, sample->after.netstat, "TcpExt",
                                         "ListenOverflows");
    if (isnan(sent)) {
        report_unread(list, "/proc/net/snmp cannot be read");
        return;
    }
    set_columns(list, {"active", .unit = UNIT_RATE}, {"passive", .unit = UNIT_RATE},
                {"failed", .unit = UNIT_RATE}, {"reset", .unit = UNIT_RATE},
                {"overflowed", .unit = UNIT_RATE}, {"in", .unit = UNIT_RATE},
                {"out", .unit = UNIT_RATE}, {"retransmits", .unit = UNIT_RATE});
    add_row(list, rate_value(list, tcp_increase(sample, "ActiveOpens")),
            rate_value(list, tcp_increase(sample, "PassiveOpens")),
            rate_value(list, tcp_increase(sample, "AttemptFails")),
            rate_value(list, tcp_increase(sample, "EstabResets")), rate_value(list, overflows),
            rate_value(list, tcp_increase(sample, "InSegs")), rate_value(list, sent),
            rate_value(list, resent));
    if (overflows > 0)
        raise_concern(list, CONCERN_LISTEN, "A listening socket's queue was full %s times.",
                      number_text(list, overflows));
    if (is_losing_segments(per_second(list, resent), per_second(list, sent)))
        raise_concern(list, CONCERN_RETRANSMITS, "%s of the segments sent were retransmits.",
                      percent_text(list, resent / (sent + resent)));
}
