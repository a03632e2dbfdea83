#include "runtime/load/cpu_links.h"

#include <errno.h>
#include <unistd.h>

#include "host/kernel/clock.h"
#include "host/kernel/machine.h"

#define LOOK_PERIOD NANOSECONDS_PER_SECOND

static int attach(CpuLink *link, uint32_t cpu) {
    return link->links[cpu] = attach_probe(ATTACH_PERF_EVENT, link->program, link->probe, (int)cpu);
}

int cpu_links_add(CpuLinks *all, Arena *arena, int program, const PlanProbe *probe) {
    if (!all->lives) {
        all->cpu_count = machine_possible_cpus();
        all->lives = arena_array(arena, uint64_t, all->cpu_count);
        for (uint32_t cpu = 0; cpu < all->cpu_count; cpu++)
            all->lives[cpu] = machine_cpu_life(cpu);
    }
    CpuLink link = {probe, program, arena_array(arena, int, all->cpu_count)};
    const bool *online = machine_online_cpus(arena);
    int error = 0;
    bool has_any = false;
    for (uint32_t cpu = 0; cpu < all->cpu_count; cpu++) {
        // ENODEV is also the answer for a CPU that has just gone offline.
        link.links[cpu] = -ENODEV;
        if (online[cpu] && !error && attach(&link, cpu) < 0 && link.links[cpu] != -ENODEV)
            error = link.links[cpu];
        has_any |= link.links[cpu] >= 0;
    }
    vec_push(arena, &all->probes, link);
    return error ? error : has_any ? 0 : -ENODEV;
}

uint64_t cpu_links_due(const CpuLinks *all) {
    return all->probes.count ? all->due : NEVER;
}

// False if the CPU is not ready yet.
static bool attach_again(CpuLinks *all, uint32_t cpu) {
    vec_each (link, &all->probes) {
        if (link->links[cpu] >= 0)
            close(link->links[cpu]);
        if (attach(link, cpu) == -ENODEV)
            return false;
    }
    return true;
}

void cpu_links_follow(CpuLinks *all) {
    if (!all->probes.count || clock_now() < all->due)
        return;
    for (uint32_t cpu = 0; cpu < all->cpu_count; cpu++) {
        uint64_t life = machine_cpu_life(cpu);
        if (life && life != all->lives[cpu] && attach_again(all, cpu)) {
            all->lives[cpu] = life;
            all->arrivals++;
        }
    }
    all->due = clock_now() + LOOK_PERIOD;
}
