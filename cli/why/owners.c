// From a figure, a descriptor or a socket to the processes behind it.
#include "cli/why/ruling.h"
#include "runtime/counters/scan.h"

Crew heaviest_crew(const Ruling *ruling, Weigher *weigh, const void *context) {
    typedef struct {
        Crew crew;
        double leader_weight;
    } Tallied;
    Table crews = {0};
    const Tallied *heaviest = NULL;
    vec_each (each, &ruling->facts->census.subjects) {
        const Subject *subject = *each;
        double weight = subject->is_ours ? 0 : weigh(ruling, subject, context);
        if (!(weight > 0))
            continue;
        const char *key = arena_printf(ruling->arena, "%d %s%s", subject->parent, subject->cgroups,
                                       subject->comm);
        Tallied *tallied = table_get(&crews, key);
        if (!tallied) {
            tallied = arena_new(ruling->arena, Tallied);
            table_set(ruling->arena, &crews, key, tallied);
        }
        tallied->crew.count++;
        tallied->crew.weight += weight;
        if (weight > tallied->leader_weight) {
            tallied->crew.leader = subject;
            tallied->leader_weight = weight;
        }
        if (!heaviest || tallied->crew.weight > heaviest->crew.weight)
            heaviest = tallied;
    }
    return heaviest ? heaviest->crew : (Crew){0};
}

static const char *name_of_several(const Ruling *ruling, int pid, const char *comm, size_t count) {
    const char *name = name_of(ruling, pid, comm);
    return count > 1 ? arena_printf(ruling->arena, "%s, with %zu more like it,", name, count - 1)
                     : name;
}

const char *name_of_crew(const Ruling *ruling, const Crew *crew) {
    return name_of_several(ruling, crew->leader->pid, NULL, crew->count);
}

const char *name_of_sum(const Ruling *ruling, const Line *sum, const Lines *parts) {
    return name_of_several(ruling, sum->pid, sum->comm,
                           lines_group(ruling->arena, parts, BY_PID).count);
}

BlockedCalls blocked_calls_of(const Ruling *ruling, int pid) {
    CounterFiles files = {0};
    BlockedCalls calls = {0};
    Numbers tids = numbers_in(ruling->arena, "/proc/%d/task", pid);
    vec_each (tid, &tids) {
        const char *text = counter_file(&files, "/proc/%d/task/%d/syscall", pid, *tid);
        BlockedCall call = {.number = scan_number(&text)};
        for (size_t i = 0; i < COUNT_OF(call.arguments); i++)
            call.arguments[i] = scan_hex(&text);
        vec_push(ruling->arena, &calls, call);
    }
    counter_files_close(&files);
    return calls;
}

const Descriptors *descriptors_held_by(const Ruling *ruling, int pid) {
    Table *known = &ruling->lookups->descriptors;
    Descriptors *descriptors = table_find(known, &pid, sizeof pid);
    if (!descriptors) {
        descriptors = arena_new(ruling->arena, Descriptors);
        *descriptors = descriptors_of(ruling->arena, pid);
        *table_slot(ruling->arena, known, arena_copy(ruling->arena, &pid, sizeof pid), sizeof pid) =
            descriptors;
    }
    return descriptors;
}

const Sockets *tcp_sockets_in(const Ruling *ruling, const Network *network) {
    Table *known = &ruling->lookups->sockets;
    Sockets *sockets = table_find(known, &network->id, sizeof network->id);
    if (!sockets) {
        sockets = arena_new(ruling->arena, Sockets);
        *sockets = network_sockets(ruling->arena, network, SOCKETS_TCP);
        *table_slot(ruling->arena, known, &network->id, sizeof network->id) = sockets;
    }
    return sockets;
}

static bool holds(const Ruling *ruling, const Subject *subject, const Socket *socket) {
    vec_each (descriptor, descriptors_held_by(ruling, subject->pid))
        if (descriptor->socket == socket->inode)
            return true;
    return false;
}

const Subject *owner_of_socket(const Ruling *ruling, const Network *network, const Socket *socket) {
    const Subject *owner = NULL;
    vec_each (each, &ruling->facts->census.subjects) {
        const Subject *subject = *each;
        if (!socket->inode || !subject->is_present || subject->is_ours ||
            subject->network != network->id || !holds(ruling, subject, socket))
            continue;
        if (is_in_question(ruling->facts, subject))
            return subject;
        owner = owner ? owner : subject;
    }
    return owner;
}

const Network *network_of_subject(const Ruling *ruling, const Subject *subject) {
    vec_each (network, &ruling->facts->networks)
        if (subject && network->id == subject->network)
            return network;
    return NULL;
}
