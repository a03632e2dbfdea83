#include "host/proc/qdiscs.h"

#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <string.h>
#include <sys/ioctl.h>

#include "host/proc/netlink.h"

typedef struct {
    Arena *arena;
    struct mnl_socket *netlink;
    Table qdiscs;
} QdiscDump;

static int add_qdisc(const struct nlmsghdr *message, void *argument) {
    QdiscDump *dump = argument;
    const struct tcmsg *header = mnl_nlmsg_get_payload(message);
    if (mnl_nlmsg_get_payload_len(message) < sizeof *header || header->tcm_parent != TC_H_ROOT)
        return MNL_CB_OK;
    struct ifreq interface = {.ifr_ifindex = header->tcm_ifindex};
    const struct nlattr *part;
    mnl_attr_for_each (part, message, sizeof *header) {
        struct tc_stats stats = {0};
        if (mnl_attr_get_type(part) != TCA_STATS || mnl_attr_get_payload_len(part) < sizeof stats ||
            ioctl(mnl_socket_get_fd(dump->netlink), SIOCGIFNAME, &interface) != 0)
            continue;
        memcpy(&stats, mnl_attr_get_payload(part), sizeof stats);
        Qdisc qdisc = {stats.drops, stats.overlimits, stats.qlen};
        table_set(dump->arena, &dump->qdiscs, arena_strdup(dump->arena, interface.ifr_name),
                  arena_copy(dump->arena, &qdisc, sizeof qdisc));
    }
    return MNL_CB_OK;
}

Table read_qdiscs(Arena *arena) {
    QdiscDump dump = {arena, .netlink = netlink_open(NETLINK_ROUTE)};
    if (dump.netlink) {
        struct tcmsg request = {0};
        netlink_dump(dump.netlink, RTM_GETQDISC, &request, sizeof request, add_qdisc, &dump);
        mnl_socket_close(dump.netlink);
    }
    return dump.qdiscs;
}
