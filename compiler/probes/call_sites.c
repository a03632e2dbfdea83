// A return probe rewrites no stack. It is plain uprobes on a function's entry and on the
// instructions where a call of it can end, which stdlib/returns.useq pairs by the stack pointer.
#include <string.h>

#include "compiler/probes/provider.h"

typedef struct {
    const Binary *binary;
    uint64_t address;
} CodePlace;

typedef struct {
    Compiler *c;
    Table by_place;  // to PlanProbe
    Table functions; // the set of the places where those that are probed start
    VEC(PlanProbe *) sites;
} Planner;

const char *find_exits(Compiler *c, Probe *probe) {
    const Target *target = &c->options->target;
    bool is_confined = target_confines(target);
    const char *program = probe->found_in && target->kind != TARGET_PROCESS
                              ? arena_printf(c->arena, "/proc/%d/exe", probe->found_in)
                              : target->program;
    ExitSearch search = {is_confined ? c->binaries : NULL, probe->found_in,
                         program ? binary_open(c->binaries, program, &(const char *){NULL}) : NULL};
    probe->exits = code_exits(probe->binary, probe->address, search);
    probe->is_paired = true;
    if (probe->exits.uses_implementations && !is_confined && !c->has_warned_of_shared_exits) {
        c->has_warned_of_shared_exits = true;
        diagnostic_help(warn_at(c, probe->plan.span,
                                "`%s` can end in a function such as memcpy(), which is then "
                                "probed too, in every process",
                                probe->function),
                        "to limit that cost to the processes you need, add -p, -c or --cgroup");
    }
    if (!probe->exits.is_incomplete)
        return NULL;
    probe->plan.traits |= CALL_MAY_END_UNSEEN;
    if (probe->exits.has_return)
        return NULL;
    return probe->exits.leaves_file && !is_confined
               ? "it ends by jumping into another library, which useq probes only with -p, -c or "
                 "--cgroup"
               : "it ends by jumping to code that useq cannot find";
}

static PlanProbe *site_at(Planner *planner, const Probe *probe, Binary *binary, uint64_t address) {
    Arena *arena = planner->c->arena;
    CodePlace place = {binary, address};
    PlanProbe *site = table_find(&planner->by_place, &place, sizeof place);
    if (site)
        return site;
    site = arena_copy(arena, &probe->plan, sizeof *site);
    site->traits &= SITE_IN_GO;
    binary_file_offset(binary, address, &site->offset);
    if (binary != probe->binary) {
        site->path = binary_info(binary)->handle;
        site->file.name = binary_info(binary)->path;
        site->file.version = binary_info(binary)->version;
    }
    table_put(arena, &planner->by_place, &place, sizeof place, site);
    vec_push(arena, &planner->sites, site);
    return site;
}

// A jump matters only if it may lead to one of the entries, which must then know that it was not
// called.
static uint32_t trait_of_jump(const Planner *planner, const Probe *probe, const ExitSite *jump,
                              bool has_other_entries) {
    if (!jump->target)
        return has_other_entries ? SITE_ANY_JUMP : 0;
    CodePlace place = {jump->binary, jump->target};
    if (!table_find(&planner->functions, &place, sizeof place))
        return 0;
    return probe->is_loop && jump->is_own && jump->target == probe->address ? SITE_LOOP
                                                                            : SITE_TAIL_CALL;
}

static void add_exit_sites(Planner *planner, const Probe *probe, bool has_other_entries) {
    vec_each (exit, &probe->exits.sites) {
        uint32_t trait = exit->kind == EXIT_RETURN ? SITE_RETURN
                         : exit->kind == EXIT_AFTER_CALL
                             ? SITE_AFTER_CALL
                             : trait_of_jump(planner, probe, exit, has_other_entries);
        if (!trait)
            continue;
        PlanProbe *site = site_at(planner, probe, exit->binary, exit->address);
        // Another function may have found the same jump as its tail call.
        site->traits =
            (site->traits | trait) &
            (site->traits & SITE_LOOP || trait == SITE_LOOP ? ~(uint32_t)SITE_TAIL_CALL : ~0U);
    }
}

void plan_call_sites(Compiler *c, const Block *block, PlanProgram *program) {
    Planner planner = {.c = c};
    vec_each (probe, &block->probes) {
        table_add(c->arena, &planner.functions, &(CodePlace){probe->binary, probe->address},
                  sizeof(CodePlace));
        site_at(&planner, probe, probe->binary, probe->address + probe->entry_length)->traits =
            (probe->plan.traits & ~(uint32_t)SITE_KERNEL_RETURN) | SITE_ENTRY;
    }
    vec_each (probe, &block->probes)
        add_exit_sites(&planner, probe, block->probes.count > 1);
    // The probes of one file stand together, so that they can share a link.
    for (size_t first = 0; first < planner.sites.count; first++) {
        const PlanProbe *leader = planner.sites.items[first];
        for (size_t i = first; leader && i < planner.sites.count; i++) {
            if (planner.sites.items[i] && planner.sites.items[i]->path == leader->path) {
                vec_push(c->arena, &program->probes, *planner.sites.items[i]);
                planner.sites.items[i] = NULL;
            }
        }
    }
    vec_each (probe, &block->probes)
        if (probe->plan.traits & SITE_KERNEL_RETURN)
            vec_push(c->arena, &program->probes, probe->plan);
}
