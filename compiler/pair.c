// Wraps each block whose probes are paired in the code that pairs them: see stdlib/returns.useq.
#include "compiler/probes/provider.h"

typedef enum { ROLE_PLAIN, ROLE_ENTRY, ROLE_RETURN, ROLE_COUNT } Role;

// `__calls` probes are for a source that does its own pairing.
static Role role_of(const Probe *probe) {
    if (!probe->is_paired || probe_has(probe, PROVIDER_LIBRARY))
        return ROLE_PLAIN;
    return probe_has(probe, PROVIDER_RETURN) ? ROLE_RETURN : ROLE_ENTRY;
}

size_t paired_part_count(const Block *block) {
    bool has[ROLE_COUNT] = {0};
    vec_each (probe, &block->probes)
        has[role_of(probe)] = true;
    return (size_t)has[ROLE_ENTRY] + has[ROLE_RETURN];
}

static void reject_loose_breaks(Compiler *c, const Node *node) {
    if (node->kind == NODE_BREAK || node->kind == NODE_CONTINUE)
        error_at(c, node->span, "this is outside any loop");
    if (node->kind != NODE_WHILE && node->kind != NODE_FOR && node->kind != NODE_UNROLL)
        node_each_child (child, (Node *)node)
            reject_loose_breaks(c, *child);
}

// The number keeps this block's calls apart from those of any other on the same function.
static void wrap(Compiler *c, Block *block, Role role, size_t number) {
    Node *call = make_named(c, NODE_CALL, block->span,
                            role == ROLE_RETURN ? "__on_each_return" : "__on_each_call", NULL);
    vec_push(c->arena, &call->list, make_integer(c, block->span, (Wide)number));
    Node *body = make_block(c, block->span, clone_code(c, block->body));
    body->ends_return = true;
    body->is_kept = block->scope == c->user && !block->owner;
    block->body = make_block(c, block->span, expand_library_statement(c, call));
    fill_placeholder(c, &block->body, "the block", body);
}

void pair_pass(Compiler *c) {
    Blocks all = c->blocks;
    c->blocks = (Blocks){0};
    size_t number = 0;
    vec_each (place, &all) {
        if (!paired_part_count(*place)) {
            vec_push(c->arena, &c->blocks, *place);
            continue;
        }
        reject_loose_breaks(c, (*place)->body);
        Misses misses = (*place)->misses;
        for (Role role = ROLE_PLAIN; role < ROLE_COUNT; role++) {
            Block *part = arena_copy(c->arena, *place, sizeof *part);
            part->probes = (Probes){0};
            vec_each (probe, &(*place)->probes)
                if (role_of(probe) == role)
                    vec_push(c->arena, &part->probes, *probe);
            if (!part->probes.count)
                continue;
            part->misses = misses;
            misses = (Misses){0};
            if (role != ROLE_PLAIN)
                wrap(c, part, role, number++);
            vec_push(c->arena, &c->blocks, part);
        }
    }
}
