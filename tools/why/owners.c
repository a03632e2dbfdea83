// From a figure, a descriptor or a socket to the processes behind it.
#include "host/proc/scan.h"
#include "tools/why/rule_context.h"

ProcessGroup heaviest_group(const RuleContext *context, Weigher *weigh, const void *argument) {
    typedef struct {
        ProcessGroup group;
        double leader_weight;
    } Tallied;
    Table groups = {0};
    const Tallied *heaviest = NULL;
    vec_each (each, &context->facts->processes.all) {
        const Process *process = *each;
        double weight = process->is_ours ? 0 : weigh(context, process, argument);
        if (!(weight > 0))
            continue;
        const char *key = arena_printf(context->arena, "%d %s%s", process->parent, process->cgroups,
                                       process->comm);
        Tallied *tallied = table_get(&groups, key);
        if (!tallied) {
            tallied = arena_new(context->arena, Tallied);
            table_set(context->arena, &groups, key, tallied);
        }
        tallied->group.count++;
        tallied->group.weight += weight;
        if (weight > tallied->leader_weight) {
            tallied->group.leader = process;
            tallied->leader_weight = weight;
        }
        if (!heaviest || tallied->group.weight > heaviest->group.weight)
            heaviest = tallied;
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

const char *name_of_sum(const RuleContext *context, const StepRow *sum, const Lines *parts) {
    return name_of_several(context, sum->pid, sum->comm,
                           lines_group(context->arena, parts, BY_PID).count);
}

BlockedCalls blocked_calls_of(const RuleContext *context, int pid) {
    CounterFiles files = {0};
    BlockedCalls calls = {0};
    Numbers tids = numbers_in(context->arena, "/proc/%d/task", pid);
    vec_each (tid, &tids) {
        const char *text = counter_file(&files, "/proc/%d/task/%d/syscall", pid, *tid);
        BlockedCall call = {.number = scan_number(&text)};
        for (size_t i = 0; i < COUNT_OF(call.arguments); i++)
            call.arguments[i] = scan_hex(&text);
        vec_push(context->arena, &calls, call);
    }
    counter_files_close(&files);
    return calls;
}

const OpenFiles *descriptors_held_by(const RuleContext *context, int pid) {
    Table *known = &context->lookups->descriptors;
    OpenFiles *descriptors = table_find(known, &pid, sizeof pid);
    if (!descriptors) {
        descriptors = arena_new(context->arena, OpenFiles);
        *descriptors = descriptors_of(context->arena, pid);
        *table_slot(context->arena, known, arena_copy(context->arena, &pid, sizeof pid),
                    sizeof pid) = descriptors;
    }
    return descriptors;
}

const Sockets *tcp_sockets_in(const RuleContext *context, const Network *network) {
    Table *known = &context->lookups->sockets;
    Sockets *sockets = table_find(known, &network->id, sizeof network->id);
    if (!sockets) {
        sockets = arena_new(context->arena, Sockets);
        *sockets = network_sockets(context->arena, network, SOCKETS_TCP);
        *table_slot(context->arena, known, &network->id, sizeof network->id) = sockets;
    }
    return sockets;
}

static bool holds(const RuleContext *context, const Process *process, const Socket *socket) {
    vec_each (descriptor, descriptors_held_by(context, process->pid))
        if (descriptor->socket == socket->inode)
            return true;
    return false;
}

const Process *owner_of_socket(const RuleContext *context, const Network *network,
                               const Socket *socket) {
    const Process *owner = NULL;
    vec_each (each, &context->facts->processes.all) {
        const Process *process = *each;
        if (!socket->inode || !process->is_present || process->is_ours ||
            process->network != network->id || !holds(context, process, socket))
            continue;
        if (is_in_question(context->facts, process))
            return process;
        owner = owner ? owner : process;
    }
    return owner;
}

const Network *network_of_process(const RuleContext *context, const Process *process) {
    vec_each (network, &context->facts->networks)
        if (process && network->id == process->network)
            return network;
    return NULL;
}
