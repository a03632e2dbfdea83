#include "tools/why/holders.h"

#include <fcntl.h>
#include <inttypes.h>

enum { MAX_DEPENDENCIES = 256 };

static void add_once(const RuleContext *context, Pids *pids, int pid) {
    if (pid && !vec_has(pids, pid))
        vec_push(context->arena, pids, pid);
}

static void add_socket_holders(const RuleContext *context, Pids *pids, const Network *network,
                               const Socket *socket) {
    vec_each (process, &context->snapshot->processes.all)
        if (!(*process)->is_ours && holds_socket(context, *process, network, socket))
            add_once(context, pids, (*process)->pid);
}

static bool is_loopback(const char *address) {
    return starts_with(address, "127.") || equal(address, "::1");
}

static bool is_bound_to(const Socket *socket, const char *address, int port) {
    return socket->lport == port && equals_one_of(socket->laddr, address, "0.0.0.0", "::");
}

// A connection's other end may be in a container's namespace.
static Holders servers_of(const RuleContext *context, const Network *own, const Socket *client) {
    Holders holders = {0};
    const Network *found = client->is_local || is_loopback(client->raddr) ? own : NULL;
    vec_each (network, &context->snapshot->networks) {
        if (!client->lport || (found && found != network))
            continue;
        const Socket *peer =
            vec_find(socket, tcp_sockets_in(context, network),
                     socket->lport == client->rport && socket->rport == client->lport);
        if (peer) {
            found = network;
            holders.is_unread = peer->queued > 0;
            add_socket_holders(context, &holders.pids, network, peer);
        }
    }
    if (holders.pids.count || !found)
        return holders;
    vec_each (socket, tcp_sockets_in(context, found)) {
        if (socket->is_listening && is_bound_to(socket, client->raddr, client->rport)) {
            holders.is_unread |= socket->queued > 0;
            add_socket_holders(context, &holders.pids, found, socket);
        }
    }
    return holders;
}

static Holders holders_of_socket(const RuleContext *context, const TracedSpan *wait) {
    const Network *network = network_of_process(context, wait->pid);
    if (!network)
        network = network_of_process(context, context->snapshot->processes.own_pid);
    Holders holders = {0};
    if (network && equal(wait->on, "tcp")) {
        const Socket *open =
            vec_find(socket, tcp_sockets_in(context, network), socket->inode == wait->id);
        return servers_of(context, network,
                          open ? open : &(Socket){.raddr = wait->object, .rport = wait->port});
    }
    bool is_unix = equal(wait->on, "unix");
    if (!network || !(is_unix ? *wait->object : is_loopback(wait->object)))
        return holders;
    LookupKind kind = is_unix ? LOOKUP_UNIX_SOCKETS : LOOKUP_UDP_SOCKETS;
    vec_each (socket, &look_up(context, kind, network->id)->sockets)
        if (is_unix ? equal(socket->laddr, wait->object)
                    : is_bound_to(socket, wait->object, wait->port))
            add_socket_holders(context, &holders.pids, network, socket);
    return holders;
}

static bool are_related(const Process *process, const Process *other) {
    return other && (process == other || process->parent == other->parent ||
                     process->parent == other->pid || other->parent == process->pid);
}

// A pipe is nearly always between relatives, which spares reading every process's descriptors.
static Pids other_ends_of_pipe(const RuleContext *context, const TracedSpan *wait) {
    const ProcessTable *processes = &context->snapshot->processes;
    const Process *waiter = process_table_find(processes, wait->pid);
    Pids pids = {0};
    for (int takes_any = 0; takes_any < 2 && !pids.count; takes_any++) {
        vec_each (each, &processes->all) {
            const Process *process = *each;
            if (!process->is_present || process->is_kernel || process->is_ours ||
                !(takes_any || are_related(process, waiter)))
                continue;
            if (vec_any(file, descriptors_held_by(context, process->pid),
                        file->pipe == wait->id && (file->flags == O_RDONLY) == wait->is_sending))
                add_once(context, &pids, process->pid);
        }
    }
    return pids;
}

Holders holders_of(const RuleContext *context, const TracedSpan *wait) {
    Holders holders = {0};
    if (equals_one_of(wait->on, "tcp", "udp", "unix"))
        return holders_of_socket(context, wait);
    // A pipe keeps its ends, and a lock has had other holders since.
    if (!wait->is_unfinished && !equal(wait->on, "pipe"))
        return holders;
    if (equal(wait->on, "pipe")) {
        holders.pids = other_ends_of_pipe(context, wait);
    } else if (equal(wait->on, "file-lock")) {
        add_once(context, &holders.pids, look_up(context, LOOKUP_LOCK_HOLDER, wait->pid)->number);
    } else if (equal(wait->call, "futex")) {
        holders.tid = look_up(context, LOOKUP_MUTEX_OWNER, wait->tid)->number;
        add_once(context, &holders.pids, holders.tid ? wait->pid : 0);
    } else if (equal(wait->on, "child")) {
        vec_each (process, &context->snapshot->processes.all)
            if ((*process)->parent == wait->pid && (*process)->is_present)
                add_once(context, &holders.pids, (*process)->pid);
    }
    return holders;
}

static void add_dependencies_of(const RuleContext *context, Pids *all, int pid) {
    add_once(context, all, look_up(context, LOOKUP_LOCK_HOLDER, pid)->number);
    const Network *network = network_of_process(context, pid);
    Indexes ports = {0};
    vec_each (file, descriptors_held_by(context, pid)) {
        const Socket *client =
            !network || !file->socket
                ? NULL
                : table_find(&look_up(context, LOOKUP_TCP_SOCKETS, network->id)->by_inode,
                             &file->socket, sizeof file->socket);
        // One connection to each server leads there, and a pool may have thousands.
        if (!client || !client->is_client ||
            (vec_has(&ports, client->rport) && !client->is_unanswered) ||
            ports.count > MAX_DEPENDENCIES)
            continue;
        vec_push(context->arena, &ports, client->rport);
        Holders servers = servers_of(context, network, client);
        vec_each (server, &servers.pids)
            add_once(context, all, *server);
    }
}

Pids standing_dependencies(const RuleContext *context) {
    Pids all = {0}, others = {0};
    vec_each (process, &context->snapshot->processes.all)
        if ((*process)->is_target && (*process)->is_present)
            vec_push(context->arena, &all, (*process)->pid);
    size_t targets = all.count;
    for (size_t i = 0; i < all.count && i < targets + MAX_DEPENDENCIES; i++)
        add_dependencies_of(context, &all, all.items[i]);
    for (size_t i = targets; i < all.count; i++)
        vec_push(context->arena, &others, all.items[i]);
    return others;
}
