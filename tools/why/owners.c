// From a figure, a descriptor or a socket to the processes behind it.
#include "tools/why/rule_context.h"

ProcessGroup heaviest_group(const RuleContext *context, Weigher *weigh, const void *argument) {
    typedef struct {
        ProcessGroup group;
        double leader_weight;
    } GroupTotal;
    Table groups = {0};
    const GroupTotal *heaviest = NULL;
    vec_each (each, &context->snapshot->processes.all) {
        const Process *process = *each;
        double weight = process->is_ours ? 0 : weigh(context, process, argument);
        if (!(weight > 0))
            continue;
        const char *key = arena_printf(context->arena, "%d %s%s", process->parent, process->cgroups,
                                       process->comm);
        GroupTotal *total = table_get(&groups, key);
        if (!total) {
            total = arena_new(context->arena, GroupTotal);
            table_set(context->arena, &groups, key, total);
        }
        total->group.count++;
        total->group.weight += weight;
        if (weight > total->leader_weight) {
            total->group.leader = process;
            total->leader_weight = weight;
        }
        if (!heaviest || total->group.weight > heaviest->group.weight)
            heaviest = total;
    }
    return heaviest ? heaviest->group : (ProcessGroup){0};
}

static const char *name_of_several(const RuleContext *context, int pid, const char *comm,
                                   size_t count) {
    const char *name = name_of(context, pid, comm);
    return count > 1 ? arena_printf(context->arena, "%s, with %zu more like it,", name, count - 1)
                     : name;
}

const char *name_of_group(const RuleContext *context, const ProcessGroup *group) {
    return name_of_several(context, group->leader->pid, NULL, group->count);
}

const char *name_of_sum(const RuleContext *context, const StepRow *sum, const StepRows *parts) {
    return name_of_several(context, sum->pid, sum->comm,
                           rows_group(context->arena, parts, BY_PID).count);
}

const OpenFiles *descriptors_held_by(const RuleContext *context, int pid) {
    return &look_up(context, LOOKUP_DESCRIPTORS, pid)->files;
}

const Sockets *tcp_sockets_in(const RuleContext *context, const Network *network) {
    return &look_up(context, LOOKUP_TCP_SOCKETS, network->id)->sockets;
}

bool holds_socket(const RuleContext *context, const Process *process, const Network *network,
                  const Socket *socket) {
    if (!socket->inode || !process->is_present || process->network != network->id)
        return false;
    return table_find(&look_up(context, LOOKUP_DESCRIPTORS, process->pid)->by_inode, &socket->inode,
                      sizeof socket->inode);
}

bool holds_listener(const RuleContext *context, const Process *process) {
    const Network *network = network_of_process(context, process->pid);
    return network &&
           vec_any(socket, tcp_sockets_in(context, network),
                   socket->is_listening && holds_socket(context, process, network, socket));
}

bool is_socket_in_scope(const RuleContext *context, const Network *network, const Socket *socket) {
    if (!has_target(context->snapshot))
        return true;
    vec_each (process, &context->snapshot->processes.all)
        if ((*process)->is_target && holds_socket(context, *process, network, socket))
            return true;
    return false;
}

const Process *owner_of_socket(const RuleContext *context, const Network *network,
                               const Socket *socket) {
    const Process *owner = NULL;
    vec_each (each, &context->snapshot->processes.all) {
        const Process *process = *each;
        if (process->is_ours || !holds_socket(context, process, network, socket))
            continue;
        if (is_in_scope(context->snapshot, process))
            return process;
        owner = owner ? owner : process;
    }
    return owner;
}

const Network *network_of_process(const RuleContext *context, int pid) {
    const Process *process = process_table_find(&context->snapshot->processes, pid);
    vec_each (network, &context->snapshot->networks)
        if (process && network->id == process->network)
            return network;
    return NULL;
}

const UseRow *quota_of(const RuleContext *context, const Process *process) {
    return vec_find(usage, &context->snapshot->counters,
                    usage->resource == RESOURCE_CGROUPS && usage_reading(usage, "throttled") > 0 &&
                        process_is_in_cgroup(process, usage->instance));
}
