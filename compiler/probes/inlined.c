// A function's entry probe also stands wherever the function was inlined. Such a call has no end
// that DWARF records, and may have lost its arguments; the user is told which calls go unseen.
#include <stdlib.h>

#include "compiler/builtins/builtin.h"
#include "compiler/probes/provider.h"

enum { MAX_NAMED_SITES = 12 };

static Miss describe_unseen(Compiler *c, Span span, const UnseenSites *unseen) {
    Text places = {0};
    size_t count = unseen->places.count;
    for (size_t i = 0; i < count && i < MAX_NAMED_SITES; i++)
        text_printf(&places, "%s%s", i ? ", " : "", unseen->places.items[i]);
    if (count > MAX_NAMED_SITES)
        text_printf(&places, " and %zu more", count - MAX_NAMED_SITES);
    return (Miss){span,
                  arena_printf(c->arena, "%s was inlined at %s, where %s",
                               unseen->has_others
                                   ? arena_printf(c->arena, "`%s`, among others,", unseen->function)
                                   : arena_printf(c->arena, "`%s`", unseen->function),
                               text_finish(&places, c->arena), unseen->reason),
                  unseen->is_go
                      ? "trace its caller, or rebuild with `//go:noinline` on it"
                      : "trace its caller, or rebuild with `__attribute__((noinline))` on it",
                  .without = arena_printf(c->arena, "%zu inlined call%s", unseen->total,
                                          unseen->total == 1 ? "" : "s")};
}

// The message names the sites of the first function alone.
static void add_unseen_site(Compiler *c, UnseenSites *unseen, const Probe *probe,
                            const char *reason) {
    if (!unseen->total++)
        *unseen = (UnseenSites){.total = 1,
                                .function = probe->function,
                                .reason = reason,
                                .is_go = binary_info(probe->binary)->is_go};
    if (equal(unseen->function, probe->function))
        vec_push(c->arena, &unseen->places, probe->inlined->place);
    else
        unseen->has_others = true;
}

void add_inline_sites(Search *search, Probe model, InlineSites sites) {
    vec_each (site, &sites) {
        model.inlined = site;
        model.address = site->address;
        binary_file_offset(model.binary, site->address, &model.plan.offset);
        const char *problem =
            probe_has(&model, PROVIDER_RETURN) ? "a call has no return to probe" : site->problem;
        if (problem)
            add_unseen_site(search->c, &search->unseen, &model, problem);
        else
            vec_push(search->c->arena, &search->found, model);
    }
}

void report_inline_sites(Search *search) {
    if (search->unseen.total)
        vec_push(search->c->arena, &search->skips,
                 describe_unseen(search->c, search->pattern.span, &search->unseen));
}

static bool reads_missing_argument(const Node *node, const void *context) {
    const Arguments *arguments = context;
    if (is_call_to(node, "argN")) {
        size_t position = strtoul(node->text + 3, NULL, 10);
        return position >= arguments->count || arguments->items[position].operand.problem;
    }
    vec_each (argument, arguments)
        if (node->kind == NODE_MEMBER && is_call_to(node->left, "args") &&
            equal(node->text, argument->name))
            return argument->operand.problem != NULL;
    return false;
}

static void drop_sites_without_arguments(Compiler *c, Block *block) {
    if (!tree_uses(block->body, BUILTIN_OF_ARGUMENTS))
        return;
    UnseenSites unseen = {0};
    Probes kept = {0};
    vec_each (probe, &block->probes) {
        Arguments arguments = probe->inlined ? probe_arguments(c, probe) : (Arguments){0};
        if (probe->inlined && tree_has(block->body, reads_missing_argument, &arguments))
            add_unseen_site(c, &unseen, probe,
                            "the compiler did not keep an argument that is read");
        else
            vec_push(c->arena, &kept, *probe);
    }
    block->probes = kept;
    if (unseen.total)
        vec_push(c->arena, &block->misses, describe_unseen(c, block->span, &unseen));
}

void settle_inline_sites(Compiler *c, Block *block) {
    drop_sites_without_arguments(c, block);
    const Probe *first = NULL;
    size_t count = 0;
    vec_each (probe, &block->probes)
        if (probe->inlined && !count++)
            first = probe;
    if (first)
        doubt_probes(c, block,
                     arena_printf(c->arena,
                                  "%zu probe%s where a function was inlined, as `%s` was at %s: "
                                  "counts are off if the compiler unrolled or merged that code",
                                  count, count == 1 ? " stands" : "s stand", first->function,
                                  first->inlined->place));
}
