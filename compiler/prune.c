// A query pays only for the fields that it uses.
//
// Whatever the user wrote is live. In a source or the library, a statement is live if it has an
// effect, or writes a variable or a map that live code reads; this is repeated until nothing more
// comes alive. A record's member is live if live code reads a member of that name, so that every
// record that reaches one place keeps the same members.
#include <ctype.h>

#include "compiler/builtins/builtin.h"

typedef struct {
    Compiler *c;
    Table members; // name to Use
    bool changed;
} Pruner;

typedef enum { JUMPS_NONE = 0, JUMPS_BREAK = 1, JUMPS_RETURN = 2, JUMPS_ALL = 3 } Jumps;

static bool writes_map(const Node *node) {
    return node->kind == NODE_CALL && node->builtin->flags & BUILTIN_WRITES_MAP &&
           node->list.items[0]->kind == NODE_MAP;
}

// The variable or map that a statement writes, or null.
static Node *target_of(const Node *node) {
    if (node->kind == NODE_ASSIGN || node->kind == NODE_LET || node->kind == NODE_STEP ||
        node->kind == NODE_UPDATE)
        return node->left;
    return writes_map(node) ? node->list.items[0] : NULL;
}

static Use *use_of(const Node *storage) {
    return storage->variable ? &storage->variable->use : &storage->store->use;
}

static bool is_tail(const Node *block, Node *const *place) {
    return block->has_tail && place == &vec_last(&block->list);
}

static bool is_loop(const Node *node) {
    return node->kind == NODE_WHILE || node->kind == NODE_FOR || node->kind == NODE_UNROLL;
}

static Use *member_use(Pruner *p, const char *name) {
    Use *use = table_get(&p->members, name);
    if (!use)
        table_set(p->c->arena, &p->members, name, use = arena_new(p->c->arena, Use));
    return use;
}

static bool is_part_read(Pruner *p, const Node *part) {
    if (part->kind == NODE_VARIABLE)
        return part->variable->use != USE_NONE;
    return (part->kind == NODE_INDEX || isdigit((unsigned char)*part->text) ||
            *member_use(p, part->text) != USE_NONE) &&
           is_part_read(p, part->left);
}

// `jumps` are those that matter here: leaving a loop or a block that does nothing does not.
static bool has_effect(Pruner *p, const Node *node, Jumps jumps) {
    if (node->kind == NODE_BREAK || node->kind == NODE_CONTINUE)
        return jumps & JUMPS_BREAK;
    if (node->kind == NODE_RETURN)
        return jumps & JUMPS_RETURN;
    if (target_of(node) ? *use_of(target_of(node)) != USE_NONE
                        : node->kind == NODE_CALL && node->builtin->flags & BUILTIN_EFFECT)
        return true;
    if (node->is_kept || (is_call_to(node, "__set") && is_part_read(p, node->list.items[0])))
        return true;
    if (node->ends_return)
        jumps &= ~JUMPS_RETURN;
    if (is_loop(node))
        jumps &= ~JUMPS_BREAK;
    node_each_child (child, (Node *)node) {
        if (has_effect(p, *child, jumps))
            return true;
    }
    return false;
}

static void raise_use(Pruner *p, Use *use, Use to) {
    p->changed |= to > *use;
    *use = to > *use ? to : *use;
}

static void demand(Pruner *p, Node *node, Use use, bool is_kept);

static void demand_children(Pruner *p, Node *node, const Node *except, bool is_kept) {
    node_each_child (child, node) {
        if (*child != except)
            demand(p, *child, USE_WHOLE, is_kept);
    }
}

static void demand_write(Pruner *p, Node *node, Use use, bool is_kept) {
    Node *target = target_of(node);
    // What is written as a side effect of live code must still exist.
    raise_use(p, use_of(target), use != USE_NONE || is_kept ? USE_WHOLE : USE_MEMBERS);
    demand_children(p, target, NULL, is_kept);
    if (node->right)
        demand(p, node->right, *use_of(target), is_kept);
    if (node->third)
        demand(p, node->third, USE_WHOLE, is_kept);
    vec_each (item, &node->list)
        if (*item != target)
            demand(p, *item, USE_WHOLE, is_kept);
}

// `use` is how much of the node's value is wanted. In the user's own code, `is_kept`, all is.
static void demand(Pruner *p, Node *node, Use use, bool is_kept) {
    is_kept |= node->is_kept;
    if (use == USE_NONE && !is_kept && !has_effect(p, node, JUMPS_ALL))
        return;
    if (target_of(node)) {
        demand_write(p, node, use, is_kept);
        return;
    }
    use = use == USE_NONE && node->kind != NODE_BLOCK && node->kind != NODE_IF ? USE_WHOLE : use;
    switch (node->kind) {
    case NODE_VARIABLE:
    case NODE_MAP:
    case NODE_SELF:
        raise_use(p, use_of(node), use);
        demand_children(p, node, NULL, is_kept);
        break;
    case NODE_MEMBER:
        raise_use(p, member_use(p, node->text), use);
        // In a loop over a map, `$entry.1` is the value, and stands for all of the map's.
        demand(p, node->left, equal(node->text, "1") ? use : USE_MEMBERS, is_kept);
        break;
    case NODE_FOR:
        raise_use(p, use_of(node->left), is_kept || !node->right ? USE_WHOLE : USE_MEMBERS);
        node_each_child (child, node)
            if (*child != node->left)
                demand(p, *child,
                       *child == node->third   ? USE_NONE
                       : *child == node->right ? *use_of(node->left)
                                               : USE_WHOLE,
                       is_kept);
        break;
    case NODE_LABELLED:
        if (use == USE_WHOLE || is_kept)
            raise_use(p, member_use(p, node->text), USE_WHOLE);
        else if (has_effect(p, node, JUMPS_ALL))
            raise_use(p, member_use(p, node->text), USE_MEMBERS);
        demand(p, node->left, *member_use(p, node->text), is_kept);
        break;
    case NODE_TUPLE:
        vec_each (item, &node->list)
            demand(p, *item, (*item)->kind == NODE_LABELLED ? use : USE_WHOLE, is_kept);
        break;
    case NODE_BLOCK:
        vec_each (item, &node->list)
            demand(p, *item, is_tail(node, item) ? use : USE_NONE, is_kept);
        break;
    case NODE_IF:
        use = node->has_tail && use == USE_NONE ? USE_WHOLE : use;
        node_each_child (child, node)
            demand(p, *child, child == &node->left ? USE_WHOLE : use, is_kept);
        break;
    default:
        if (is_call_to(node, "__set")) {
            const Node *part = node->list.items[0];
            bool is_named = part->kind == NODE_MEMBER && !isdigit((unsigned char)*part->text);
            demand(p, node->list.items[0], USE_MEMBERS, is_kept);
            demand(p, node->list.items[1], is_named ? *member_use(p, part->text) : USE_WHOLE,
                   is_kept);
            break;
        }
        if (is_call_to(node, "has_key")) {
            demand(p, node->list.items[0], USE_MEMBERS, is_kept);
            break;
        }
        demand_children(p, node, node->third, is_kept);
        if (node->third)
            demand(p, node->third, node->type_name ? USE_WHOLE : USE_NONE, is_kept);
    }
}

static void sweep(Pruner *p, Node *node, bool is_value) {
    if (node->is_kept)
        return;
    node->has_tail &= is_value || node->kind != NODE_BLOCK;
    if (node->kind == NODE_BLOCK)
        vec_keep(item, &node->list, is_tail(node, item) || has_effect(p, *item, JUMPS_ALL));
    if (node->kind == NODE_TUPLE)
        vec_keep(item, &node->list,
                 (*item)->kind != NODE_LABELLED || *member_use(p, (*item)->text) != USE_NONE);
    if (node->kind == NODE_IF && !node->has_tail) {
        if (!has_effect(p, node->right, JUMPS_ALL))
            node->right = make_block(p->c, node->span, NULL);
        if (node->third && !has_effect(p, node->third, JUMPS_ALL))
            node->third = NULL;
    }
    node_each_child (child, node)
        sweep(p, *child, node->kind != NODE_BLOCK || is_tail(node, child));
}

static bool is_live(Pruner *p, const Block *block) {
    return block->scope == p->c->user || has_effect(p, block->body, JUMPS_NONE);
}

void prune_pass(Compiler *c) {
    Pruner p = {.c = c, .changed = true};
    while (p.changed) {
        p.changed = false;
        vec_each (block, &c->blocks) {
            if (!is_live(&p, *block))
                continue;
            demand(&p, (*block)->body, USE_NONE, (*block)->scope == c->user);
            if ((*block)->filter)
                demand(&p, (*block)->filter, USE_WHOLE, true);
        }
    }
    vec_keep(block, &c->blocks, is_live(&p, *block));
    vec_each (block, &c->blocks)
        if ((*block)->scope != c->user)
            sweep(&p, (*block)->body, false);
}
