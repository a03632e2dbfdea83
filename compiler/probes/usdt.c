// The probes that a program declares for itself.
#include "compiler/probes/provider.h"

static void visit_usdt(Search *search, Binary *binary, const char *path, const char *shown_path) {
    const char *provider =
        search->parts.count == 3 && *search->parts.items[1] ? search->parts.items[1] : "*";
    const char *name = search->parts.count > 1 ? vec_last(&search->parts) : "*";
    UsdtSites sites = binary_usdt_sites(binary, provider, name);
    const UsdtSite *unraised = vec_find(site, &sites, site->is_semaphore_mapped_twice);
    if (unraised && !search->is_listing && search->c->options->target.kind != TARGET_PROCESS)
        diagnostic_help(
            warn_at(search->c, search->pattern.span,
                    "`%s` will stay off in processes that start from now on: as %s was "
                    "linked, the kernel raises the wrong copy of its semaphore",
                    unraised->name, path),
            "start the program first and use -p, or link it with `-z separate-loadable-segments`");
    vec_each (site, &sites) {
        Probe *probe = search_add(search, "%s:%s:%s", shown_path, site->provider, site->name);
        place_probe(search, probe, binary, path, site->file_offset);
        probe->plan.semaphore_offset = site->semaphore_offset;
        probe->site = site;
        probe->address = site->address;
        probe->function = site->name;
    }
    if (sites.count)
        return;
    Suggestion suggestion = {.word = name};
    if (search->wants_suggestion)
        sites = binary_usdt_sites(binary, "*", "*");
    vec_each (site, &sites)
        suggestion_offer(&suggestion, site->name);
    const char *listing =
        arena_printf(search->c->arena, "`useq list 'usdt:%s:*'` shows them", path);
    search_miss(search, search_help(search, &suggestion, listing), "%s has no USDT probe `%s`",
                path, name);
}

static void search_usdt(Search *search) {
    search_binaries(search, visit_usdt);
}

static Arguments usdt_arguments(Compiler *c, const Probe *probe) {
    Arguments arguments = {0};
    vec_each (operand, &probe->site->arguments) {
        const CType *type = ctype_integer(operand->size, operand->is_signed);
        vec_push(c->arena, &arguments,
                 (Argument){.name = arena_printf(c->arena, "arg%zu", arguments.count),
                            .type = type ? type : ctype_integer(8, false),
                            .place = AT_OPERAND,
                            .operand = *operand});
    }
    return arguments;
}

const Provider usdt_providers[] = {
    {"usdt", "U", NULL, "usdt:PATH:PROVIDER:NAME", 1, 3, PROVIDER_IN_PROCESS, ATTACH_UPROBE,
     search_usdt, usdt_arguments, NULL},
    {0},
};
