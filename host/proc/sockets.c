#include "host/proc/sockets.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "host/kernel/clock.h"
#include "host/proc/netlink.h"

enum { STATE_ESTABLISHED = 1, STATE_SYN_SENT = 2, STATE_UNCONNECTED = 7, STATE_LISTEN = 10 };
enum { PORT_COUNT = 65536, MICROSECOND = 1000 };

typedef struct {
    Arena *arena;
    Sockets sockets;
} SocketDump;

// A socket stays in the namespace where it was made.
static struct mnl_socket *open_in_namespace_of(Arena *arena, int pid) {
    if (pid == getpid())
        return netlink_open(NETLINK_SOCK_DIAG);
    int home = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    int there = open(arena_printf(arena, "/proc/%d/ns/net", pid), O_RDONLY | O_CLOEXEC);
    struct mnl_socket *netlink = NULL;
    // The first call proves that there is a way back.
    if (home >= 0 && there >= 0 && setns(home, CLONE_NEWNET) == 0 &&
        setns(there, CLONE_NEWNET) == 0) {
        netlink = netlink_open(NETLINK_SOCK_DIAG);
        setns(home, CLONE_NEWNET);
    }
    if (home >= 0)
        close(home);
    if (there >= 0)
        close(there);
    return netlink;
}

static void read_attribute(Socket *socket, const struct nlattr *attribute) {
    union {
        struct tcp_info tcp;
        uint32_t memory[SK_MEMINFO_VARS];
    } value = {0};
    size_t size = mnl_attr_get_payload_len(attribute);
    memcpy(&value, mnl_attr_get_payload(attribute), size < sizeof value ? size : sizeof value);
    if (mnl_attr_get_type(attribute) == INET_DIAG_SKMEMINFO) {
        socket->drops = value.memory[SK_MEMINFO_DROPS];
    } else if (mnl_attr_get_type(attribute) == INET_DIAG_INFO) {
        socket->sent = value.tcp.tcpi_segs_out;
        socket->resent = value.tcp.tcpi_total_retrans;
        socket->rtt = (double)value.tcp.tcpi_rtt * MICROSECOND;
        socket->since_sending = (double)value.tcp.tcpi_last_data_sent * MILLISECOND;
        // The two clocks tick in jiffies, so they are equal when a send follows a reply at once.
        socket->is_unanswered = value.tcp.tcpi_bytes_sent &&
                                value.tcp.tcpi_last_data_sent <= value.tcp.tcpi_last_data_recv;
    }
}

static const char *address_text(Arena *arena, int family, const uint32_t *words) {
    bool is_mapped = family == AF_INET6 && !words[0] && !words[1] && words[2] == htonl(UINT16_MAX);
    char address[INET6_ADDRSTRLEN] = "";
    inet_ntop(is_mapped ? AF_INET : family, is_mapped ? &words[3] : words, address, sizeof address);
    return arena_strdup(arena, address);
}

static int add_socket(const struct nlmsghdr *header, void *argument) {
    SocketDump *dump = argument;
    const struct inet_diag_msg *message = mnl_nlmsg_get_payload(header);
    const uint32_t *peer = message->id.idiag_dst;
    Socket socket = {.inode = message->idiag_inode,
                     .is_listening = message->idiag_state == STATE_LISTEN,
                     .is_established = message->idiag_state == STATE_ESTABLISHED,
                     .is_local = !memcmp(message->id.idiag_src, peer, sizeof message->id.idiag_src),
                     .lport = ntohs(message->id.idiag_sport),
                     .rport = ntohs(message->id.idiag_dport),
                     .laddr =
                         address_text(dump->arena, message->idiag_family, message->id.idiag_src),
                     .raddr = address_text(dump->arena, message->idiag_family, peer),
                     .queued = message->idiag_rqueue,
                     .backlog = message->idiag_wqueue};
    const struct nlattr *attribute;
    mnl_attr_for_each (attribute, header, sizeof *message)
        read_attribute(&socket, attribute);
    vec_push(dump->arena, &dump->sockets, socket);
    return MNL_CB_OK;
}

Sockets read_sockets(Arena *arena, int pid, SocketKind kind) {
    static const uint32_t states[] = {
        [SOCKETS_TCP] = 1 << STATE_ESTABLISHED | 1 << STATE_SYN_SENT | 1 << STATE_LISTEN,
        [SOCKETS_LISTENING] = 1 << STATE_LISTEN,
        [SOCKETS_UDP] = 1 << STATE_ESTABLISHED | 1 << STATE_UNCONNECTED};
    struct mnl_socket *netlink = open_in_namespace_of(arena, pid);
    if (!netlink)
        return (Sockets){0};
    SocketDump dump = {.arena = arena};
    struct inet_diag_req_v2 request = {
        .sdiag_family = AF_INET,
        .sdiag_protocol = kind == SOCKETS_UDP ? IPPROTO_UDP : IPPROTO_TCP,
        .idiag_ext = 1 << (INET_DIAG_INFO - 1) | 1 << (INET_DIAG_SKMEMINFO - 1),
        .idiag_states = states[kind]};
    netlink_dump(netlink, SOCK_DIAG_BY_FAMILY, &request, sizeof request, add_socket, &dump);
    request.sdiag_family = AF_INET6;
    netlink_dump(netlink, SOCK_DIAG_BY_FAMILY, &request, sizeof request, add_socket, &dump);
    mnl_socket_close(netlink);
    bool *is_served = arena_array(arena, bool, PORT_COUNT);
    vec_each (socket, &dump.sockets)
        is_served[socket->lport] |= socket->is_listening;
    vec_each (socket, &dump.sockets)
        socket->is_client = !is_served[socket->lport];
    return dump.sockets;
}
