// What a program asks about `container`, `pod` and `unit`. Each question becomes a comparison with
// a pattern, which the checker turns into the test of a mark.
#include <string.h>

#include "compiler/program.h"
#include "host/services/directory.h"

int plan_group_name(Compiler *c, const char *kind_name, const char *text, Span span) {
    GroupKind kind = (GroupKind)word_index(kind_name, group_kind_names, GROUP_CGROUP);
    GroupNames *names = &c->plan->group_names;
    text = group_name_in_full(c->arena, kind, text);
    const GroupName *known = vec_find(name, names, name->kind == kind && equal(name->text, text));
    if (known)
        return (int)(known - names->items);
    if (names->count == MAX_GROUP_NAMES) {
        error_at(c, span, "a run can name at most %d containers, pods and units", MAX_GROUP_NAMES);
        return 0;
    }
    vec_push(c->arena, names, (GroupName){kind, .text = text});
    return (int)names->count - 1;
}

const char *group_kind_of(const Source *source, const Node *node) {
    if (node->kind == NODE_BLOCK && node->list.count == 1)
        return group_kind_of(source, node->list.items[0]);
    if (is_call_to(node, "__group_name"))
        return node->list.items[1]->text;
    if (node->kind != NODE_FIELD && node->kind != NODE_HAS_FIELD)
        return NULL;
    const TypeName *type = source ? source->fields.items[node->integer].syntax->type : NULL;
    bool is_name = type && type->words.count == 1 &&
                   word_index(type->words.items[0], group_kind_names, GROUP_CGROUP) < GROUP_CGROUP;
    return is_name ? type->words.items[0] : NULL;
}

static Node *make_match(Compiler *c, Operator op, Node *value, const char *pattern, Span span) {
    return make_binary(c, op, value, make_named(c, NODE_STRING, span, pattern, NULL));
}

Node *make_has_group_name(Compiler *c, const Node *field) {
    Node *value = clone_code(c, field);
    value->kind = NODE_FIELD;
    return make_match(c, OP_EQUAL, value, "*", field->span);
}

// The arguments, if this is what the library's strcontains() has expanded to.
static const Nodes *searched_by(const Node *node) {
    const Node *second =
        node->kind == NODE_BLOCK && node->list.count > 1 ? node->list.items[1] : NULL;
    const Node *cast = second && second->kind == NODE_LET ? second->right : NULL;
    return cast && cast->left && is_call_to(cast->left, "__needle_for") ? &cast->left->list : NULL;
}

// A check that asks for a name cannot pass if nothing had it.
static void note_wanted(Compiler *c, const Block *block, const char *kind, const Node *match) {
    int bit = plan_group_name(c, kind, match->right->text, match->right->span);
    if (block->query && block->query->plan.goal && match->op == OP_EQUAL)
        block->query->plan.goal->wanted_groups |= 1ULL << bit;
}

static void resolve_comparison(Compiler *c, const Block *block, Node **place) {
    Node *node = *place;
    bool is_reversed = !group_kind_of(block->subject, node->left);
    Node *value = is_reversed ? node->right : node->left;
    const Node *other = is_reversed ? node->left : node->right;
    const char *kind = group_kind_of(block->subject, value), *text = other->text;
    if (kind && other->kind == NODE_NULL && value->kind != NODE_FIELD)
        *place = make_match(c, node->op, value, "", other->span);
    if (!kind || other->kind != NODE_STRING || !*text)
        return;
    const char *part = text + strspn(text, "*?");
    if (has_wildcard(text))
        diagnostic_help(
            error_at(c, other->span, "`%s` takes no wildcards", operator_text(node->op)),
            "write `strcontains(%s, \"%.*s\")`", kind, (int)strcspn(part, "*?"), part);
    else if (equal(kind, "pod") && !strchr(text, '/'))
        diagnostic_help(error_at(c, other->span, "a pod's name starts with its namespace"),
                        "write \"default/%s\", or use `strcontains`", text);
    else
        note_wanted(c, block, kind, *place = make_match(c, node->op, value, text, other->span));
}

void resolve_group_names(Compiler *c, const Block *block, Node **place) {
    Node *node = *place;
    const Nodes *searched = searched_by(node);
    const char *kind = searched ? group_kind_of(block->subject, searched->items[0]) : NULL;
    if (kind && searched->items[1]->kind == NODE_STRING) {
        const Node *part = searched->items[1];
        *place = make_match(c, OP_EQUAL, searched->items[0],
                            arena_printf(c->arena, "*%s*", part->text), part->span);
        note_wanted(c, block, kind, *place);
        return;
    }
    node_each_child (child, node)
        resolve_group_names(c, block, child);
    if (node->kind == NODE_BINARY && (node->op == OP_EQUAL || node->op == OP_NOT_EQUAL))
        resolve_comparison(c, block, place);
}
