#include "host/proc/qdiscs.h"

#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <stdalign.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

// The most that the kernel puts in one part of a dump.
enum { LARGEST_REPLY = 32768 };

static void add_qdisc(Arena *arena, int fd, struct nlmsghdr *message, Table *qdiscs) {
    struct tcmsg *header = NLMSG_DATA(message);
    if (message->nlmsg_len < NLMSG_SPACE(sizeof *header) || header->tcm_parent != TC_H_ROOT)
        return;
    struct ifreq interface = {.ifr_ifindex = header->tcm_ifindex};
    int left = (int)TCA_PAYLOAD(message);
    for (struct rtattr *part = TCA_RTA(header); RTA_OK(part, left); part = RTA_NEXT(part, left)) {
        struct tc_stats stats = {0};
        if (part->rta_type != TCA_STATS || RTA_PAYLOAD(part) < sizeof stats ||
            ioctl(fd, SIOCGIFNAME, &interface) != 0)
            continue;
        memcpy(&stats, RTA_DATA(part), sizeof stats);
        Qdisc qdisc = {stats.drops, stats.overlimits, stats.qlen};
        table_set(arena, qdiscs, arena_strdup(arena, interface.ifr_name),
                  arena_copy(arena, &qdisc, sizeof qdisc));
    }
}

// False after the last part.
static bool read_part(Arena *arena, int fd, Table *qdiscs) {
    alignas(struct nlmsghdr) char reply[LARGEST_REPLY];
    ssize_t left = recv(fd, reply, sizeof reply, MSG_DONTWAIT);
    if (left <= 0)
        return false;
    for (struct nlmsghdr *message = (struct nlmsghdr *)reply; NLMSG_OK(message, left);
         message = NLMSG_NEXT(message, left)) {
        if (message->nlmsg_type != RTM_NEWQDISC)
            return false;
        add_qdisc(arena, fd, message, qdiscs);
    }
    return true;
}

Table read_qdiscs(Arena *arena) {
    Table qdiscs = {0};
    struct {
        struct nlmsghdr header;
        struct tcmsg body;
    } request = {
        .header = {sizeof request, RTM_GETQDISC, .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP}};
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (fd < 0)
        return qdiscs;
    if (send(fd, &request, sizeof request, 0) == sizeof request)
        while (read_part(arena, fd, &qdiscs))
            continue;
    close(fd);
    return qdiscs;
}
