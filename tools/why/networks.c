#include "tools/why/networks.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/kernel/clock.h"
#include "host/proc/network.h"

enum { STATE_ESTABLISHED = 1, STATE_SYN_SENT = 2, STATE_UNCONNECTED = 7, STATE_LISTEN = 10 };
enum { PORT_COUNT = 65536, REPLY_BYTES = 32768, MICROSECOND = 1000 };

static void note_earlier_drops(Network *network, Arena *arena, SocketKind kind) {
    Arena scratch = {0};
    Sockets sockets = network_sockets(&scratch, network, kind);
    vec_each (socket, &sockets) {
        Socket *kept = socket->drops > 0 ? arena_copy(arena, socket, sizeof *socket) : NULL;
        if (kept)
            *table_slot(arena, &network->earlier_drops, &kept->inode, sizeof kept->inode) =
                &kept->drops;
    }
    arena_free(&scratch);
}

static void count(Network *network, ProcessTable *processes) {
    static const struct {
        const char *file, *protocol, *name;
    } counters[TRAFFIC_COUNT] = {
        [TRAFFIC_SENT] = {"snmp", "Tcp", "OutSegs"},
        [TRAFFIC_RECEIVED] = {"snmp", "Tcp", "InSegs"},
        [TRAFFIC_RESENT] = {"snmp", "Tcp", "RetransSegs"},
        [TRAFFIC_OVERFLOWS] = {"netstat", "TcpExt", "ListenOverflows"},
        [TRAFFIC_DATAGRAMS_DROPPED] = {"snmp", "Udp", "RcvbufErrors"},
    };
    const char *text = NULL;
    for (Traffic i = 0; i < TRAFFIC_COUNT; i++) {
        if (!i || !equal(counters[i].file, counters[i - 1].file))
            text =
                counter_file(&processes->files, "/proc/%d/net/%s", network->pid, counters[i].file);
        double now = parse_protocol_counter(text, counters[i].protocol, counters[i].name);
        if (!network->first_seen || isnan(network->first[i]))
            network->first[i] = now;
        else if (now > network->first[i])
            network->count[i] = now - network->first[i];
    }
    if (!network->first_seen && network->first[TRAFFIC_OVERFLOWS] > 0)
        note_earlier_drops(network, processes->arena, SOCKETS_LISTENING);
    if (!network->first_seen && network->first[TRAFFIC_DATAGRAMS_DROPPED] > 0)
        note_earlier_drops(network, processes->arena, SOCKETS_UDP);
    network->last_seen = processes->taken_at;
    network->first_seen = network->first_seen ? network->first_seen : processes->taken_at;
}

static Network *network_of(Networks *networks, Arena *arena, uint64_t id) {
    vec_each (network, networks)
        if (network->id == id)
            return network;
    vec_push(arena, networks, (Network){.id = id});
    return &vec_last(networks);
}

void networks_count(Networks *networks, ProcessTable *processes) {
    vec_each (network, networks)
        network->pid = 0;
    vec_each (each, &processes->all) {
        const Process *process = *each;
        if (!process->is_present || process->is_zombie || !process->network)
            continue;
        Network *network = network_of(networks, processes->arena, process->network);
        network->has_target |= process->is_target;
        if (!network->pid || process->pid == getpid())
            network->pid = process->pid;
    }
    vec_each (network, networks)
        if (network->pid)
            count(network, processes);
}

double network_rate(const Network *network, Traffic traffic) {
    double span = (double)(network->last_seen - network->first_seen);
    return span > 0 ? network->count[traffic] * NANOSECONDS_PER_SECOND / span : 0;
}

static int open_diagnostics(void) {
    return socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
}

// A socket stays in the namespace where it was made.
static int open_diagnostics_beside(Arena *arena, int pid) {
    if (pid == getpid())
        return open_diagnostics();
    int home = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    int there = open(arena_printf(arena, "/proc/%d/ns/net", pid), O_RDONLY | O_CLOEXEC), fd = -1;
    // The first call proves that there is a way back.
    if (home >= 0 && there >= 0 && setns(home, CLONE_NEWNET) == 0 &&
        setns(there, CLONE_NEWNET) == 0) {
        fd = open_diagnostics();
        setns(home, CLONE_NEWNET);
    }
    if (home >= 0)
        close(home);
    if (there >= 0)
        close(there);
    return fd;
}

static void read_attribute(Socket *socket, const struct rtattr *attribute) {
    union {
        struct tcp_info tcp;
        uint32_t memory[SK_MEMINFO_VARS];
    } value = {0};
    size_t size = RTA_PAYLOAD(attribute);
    memcpy(&value, RTA_DATA(attribute), size < sizeof value ? size : sizeof value);
    if (attribute->rta_type == INET_DIAG_SKMEMINFO) {
        socket->drops = value.memory[SK_MEMINFO_DROPS];
    } else if (attribute->rta_type == INET_DIAG_INFO) {
        socket->sent = value.tcp.tcpi_segs_out;
        socket->resent = value.tcp.tcpi_total_retrans;
        socket->rtt = (double)value.tcp.tcpi_rtt * MICROSECOND;
        socket->since_sending = (double)value.tcp.tcpi_last_data_sent * MILLISECOND;
        // The two clocks tick in jiffies, so they are equal when a send follows a reply at once.
        socket->is_unanswered = value.tcp.tcpi_bytes_sent &&
                                value.tcp.tcpi_last_data_sent <= value.tcp.tcpi_last_data_recv;
    }
}

static Socket socket_in(Arena *arena, const struct nlmsghdr *header) {
    const struct inet_diag_msg *message = NLMSG_DATA(header);
    const uint32_t *peer = message->id.idiag_dst;
    bool is_mapped =
        message->idiag_family == AF_INET6 && !peer[0] && !peer[1] && peer[2] == htonl(UINT16_MAX);
    char address[INET6_ADDRSTRLEN] = "";
    inet_ntop(is_mapped ? AF_INET : message->idiag_family, is_mapped ? &peer[3] : peer, address,
              sizeof address);
    Socket socket = {.inode = message->idiag_inode,
                     .is_listening = message->idiag_state == STATE_LISTEN,
                     .is_established = message->idiag_state == STATE_ESTABLISHED,
                     .is_local = !memcmp(message->id.idiag_src, peer, sizeof message->id.idiag_src),
                     .lport = ntohs(message->id.idiag_sport),
                     .rport = ntohs(message->id.idiag_dport),
                     .raddr = arena_strdup(arena, address),
                     .queued = message->idiag_rqueue,
                     .backlog = message->idiag_wqueue};
    int left = (int)(header->nlmsg_len - NLMSG_LENGTH(sizeof *message));
    for (const struct rtattr *attribute = (const struct rtattr *)(message + 1);
         RTA_OK(attribute, left); attribute = RTA_NEXT(attribute, left))
        read_attribute(&socket, attribute);
    return socket;
}

static void add_sockets(Arena *arena, Sockets *sockets, int fd, int family, SocketKind kind) {
    static const uint32_t states[] = {
        [SOCKETS_TCP] = 1 << STATE_ESTABLISHED | 1 << STATE_SYN_SENT | 1 << STATE_LISTEN,
        [SOCKETS_LISTENING] = 1 << STATE_LISTEN,
        [SOCKETS_UDP] = 1 << STATE_ESTABLISHED | 1 << STATE_UNCONNECTED};
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {{sizeof request, SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
                 {.sdiag_family = (uint8_t)family,
                  .sdiag_protocol = kind == SOCKETS_UDP ? IPPROTO_UDP : IPPROTO_TCP,
                  .idiag_ext = 1 << (INET_DIAG_INFO - 1) | 1 << (INET_DIAG_SKMEMINFO - 1),
                  .idiag_states = states[kind]}};
    if (send(fd, &request, sizeof request, 0) < 0)
        return;
    void *reply = arena_alloc(arena, REPLY_BYTES);
    for (;;) {
        ssize_t left = recv(fd, reply, REPLY_BYTES, 0);
        if (left <= 0)
            return;
        for (const struct nlmsghdr *header = reply; NLMSG_OK(header, left);
             header = NLMSG_NEXT(header, left)) {
            if (header->nlmsg_type != SOCK_DIAG_BY_FAMILY)
                return;
            vec_push(arena, sockets, socket_in(arena, header));
        }
    }
}

Sockets network_sockets(Arena *arena, const Network *network, SocketKind kind) {
    Sockets sockets = {0};
    int fd = network->pid ? open_diagnostics_beside(arena, network->pid) : -1;
    if (fd < 0)
        return sockets;
    add_sockets(arena, &sockets, fd, AF_INET, kind);
    add_sockets(arena, &sockets, fd, AF_INET6, kind);
    close(fd);
    bool *is_served = arena_array(arena, bool, PORT_COUNT);
    vec_each (socket, &sockets)
        is_served[socket->lport] |= socket->is_listening;
    vec_each (socket, &sockets) {
        const double *earlier =
            table_find(&network->earlier_drops, &socket->inode, sizeof socket->inode);
        socket->drops -= earlier ? *earlier : 0;
        socket->is_client = !is_served[socket->lport];
    }
    return sockets;
}

OpenFiles descriptors_of(Arena *arena, int pid) {
    static const char SOCKET[] = "socket:[";
    OpenFiles descriptors = {0};
    Numbers numbers = numbers_in(arena, "/proc/%d/fd", pid);
    vec_each (number, &numbers) {
        char path[PATH_MAX];
        ssize_t length =
            readlink(arena_printf(arena, "/proc/%d/fd/%d", pid, *number), path, sizeof path);
        if (length <= 0)
            continue;
        Descriptor descriptor = {*number, .path = arena_strndup(arena, path, (size_t)length)};
        if (starts_with(descriptor.path, SOCKET))
            descriptor.socket = strtoull(descriptor.path + strlen(SOCKET), NULL, 10);
        vec_push(arena, &descriptors, descriptor);
    }
    return descriptors;
}

OpenFile open_file_of(int pid, const Descriptor *descriptor) {
    CounterFiles files = {0};
    const char *text = descriptor->path[0] == '/'
                           ? counter_file(&files, "/proc/%d/fdinfo/%d", pid, descriptor->number)
                           : NULL;
    const char *flags = after_label(text, "flags");
    OpenFile file = {flags ? strtoul(flags, NULL, 8) : 0, labelled_number(text, "mnt_id")};
    counter_files_close(&files);
    return file;
}
