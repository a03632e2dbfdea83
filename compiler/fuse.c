// Queries and sources that share their probes become one program, which the kernel calls once, and
// which reads the clock and finds a thread's variables once.
#include "compiler/builtins/builtin.h"
#include "compiler/probes/provider.h"

// The verifier's work grows faster than a program's length.
enum { LARGEST_FUSED = 600 };

static size_t size_of(Node *node) {
    size_t size = 1;
    node_each_child (child, node)
        size += size_of(*child);
    return size;
}

// The user's own blocks keep bpftrace's rules, such as a limit on loops for each block.
static bool can_fuse(const Compiler *c, const Block *block) {
    if ((block->scope == c->user && !block->query) || !block->probes.count || block->misses.count)
        return false;
    if (vec_any(probe, &block->probes, probe_has(probe, PROVIDER_TIMED)))
        return false;
    // A loop and the unwinder each take a share of the stack from everything else in their program.
    return !tree_has_kind(block->body, NODE_WHILE) && !tree_has_kind(block->body, NODE_FOR) &&
           !tree_uses(block->body, BUILTIN_UNWINDS);
}

static bool is_same_probe(const Probe *left, const Probe *right) {
    return left->attach == right->attach && left->address == right->address &&
           left->plan.is_optional == right->plan.is_optional &&
           equal(left->plan.name, right->plan.name);
}

static bool has_same_probes(const Block *left, const Block *right) {
    bool is_same = left->probes.count == right->probes.count &&
                   left->scope->is_library == right->scope->is_library;
    for (size_t i = 0; is_same && i < left->probes.count; i++)
        is_same = is_same_probe(&left->probes.items[i], &right->probes.items[i]);
    return is_same;
}

// Each part keeps its own filter, and `return` leaves only that part.
static Node *part_of(Compiler *c, Block *block) {
    Node *part = make_block(c, block->span, make_if(c, block->filter, block->body));
    part->ends_return = true;
    block->filter = NULL;
    return part;
}

static void fuse(Compiler *c, Block *first, Block *second) {
    first->body = make_block(c, first->span, part_of(c, first));
    vec_push(c->arena, &first->body->list, part_of(c, second));
    vec_each (check, &second->checks)
        if (!vec_has(&first->checks, *check))
            vec_push(c->arena, &first->checks, *check);
}

// Joining any but the latest block on a probe would change the order in which they run.
static Block *latest_on_probes(const Table *latest, const Block *block) {
    Block *found = block->probes.count ? table_get(latest, block->probes.items[0].plan.name) : NULL;
    return vec_any(probe, &block->probes, table_get(latest, probe->plan.name) != found) ? NULL
                                                                                        : found;
}

void fuse_pass(Compiler *c) {
    Table latest = {0};
    size_t kept = 0;
    vec_each (place, &c->blocks) {
        Block *block = *place, *earlier = latest_on_probes(&latest, block);
        if (earlier && can_fuse(c, earlier) && can_fuse(c, block) &&
            has_same_probes(earlier, block) &&
            size_of(earlier->body) + size_of(block->body) <= LARGEST_FUSED) {
            fuse(c, earlier, block);
            continue;
        }
        c->blocks.items[kept++] = block;
        vec_each (probe, &block->probes)
            table_set(c->arena, &latest, probe->plan.name, block);
    }
    c->blocks.count = kept;
}
