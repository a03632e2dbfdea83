// Devices can be stacked, and a source then sees one I/O or packet on each of them. It marks all
// but one of those events with the field `__repeats`. They reach only code that tells devices
// apart, so that a total counts the work once.
//
// Where the event that counts lacks a field, as a volume lacks `service`, the source gives a second
// mark, such as `__repeats_service`, for code that reads that field.
#include "compiler/builtins/builtin.h"

static const char MARK[] = "__repeats", DEVICE[] = "dev", OTHER_DEVICE[] = "__other_dev";

// The mark for one of the fields that `code` reads, or else `usual`.
static const char *mark_for(Compiler *c, const Block *block, const Node *code, const char *usual) {
    vec_each (field, &block->subject->fields) {
        const char *name = field->syntax->name.text;
        const char *mark = arena_printf(c->arena, "%s_%s", MARK, name);
        if (find_field(block->subject, mark) != NONE && tree_reads_field(code, name))
            return mark;
    }
    return usual;
}

static void replace_device(Compiler *c, const Block *block, Node **place) {
    if ((*place)->kind == NODE_FIELD && equal((*place)->text, DEVICE))
        *place = make_field(c, block, OTHER_DEVICE);
    node_each_child (child, *place)
        replace_device(c, block, child);
}

// `admitted`, or the condition chooses this device: it would fail for a device of another name.
// So `dev == "sda"` sees sda at any depth, while `dev != "sda"` still counts the rest once.
static Node *or_chosen_by(Compiler *c, const Block *block, Node *admitted, const Node *condition) {
    if (!tree_reads_field(condition, DEVICE))
        return admitted;
    Node *for_another = clone_code(c, condition);
    replace_device(c, block, &for_another);
    return make_binary(c, OP_OR, admitted, make_not(c, for_another));
}

static Node *make_admitted(Compiler *c, const Block *block, const char *mark, const Node *where) {
    return or_chosen_by(c, block, make_not(c, make_field(c, block, mark)), where);
}

// Measures can differ in the events that they take, and a row needs only one of them to.
static Node *admit_to_measures(Compiler *c, const Block *block, const char *mark, const Node *where,
                               Node *update) {
    bool are_alike = true;
    const char *first = NULL;
    vec_each (sample, &update->list) {
        const char *own = mark_for(c, block, *sample, mark);
        first = first ? first : own;
        are_alike &= equal(own, first) && !tree_reads_field((*sample)->right, DEVICE);
    }
    if (are_alike)
        return make_admitted(c, block, first ? first : mark, where);
    Node *any = NULL;
    vec_each (sample, &update->list) {
        Node *own = make_admitted(c, block, mark_for(c, block, *sample, mark), where);
        Node *condition = (*sample)->right;
        (*sample)->right =
            make_and(c, or_chosen_by(c, block, clone_code(c, own), condition), condition);
        if (tree_reads_field(condition, DEVICE))
            own = make_binary(c, OP_OR, own, clone_code(c, (*sample)->right));
        any = any ? make_binary(c, OP_OR, any, own) : own;
    }
    return any;
}

// A check has a second update, for unfinished events.
static void guard_updates(Compiler *c, const Block *block, const char *mark, const Node *where,
                          Node **place) {
    if ((*place)->kind == NODE_UPDATE && (*place)->left->store->query) {
        *place = make_if(c, admit_to_measures(c, block, mark, where, *place), *place);
        return;
    }
    node_each_child (child, *place)
        guard_updates(c, block, mark, where, child);
}

static void guard_body(Compiler *c, Block *block, const char *mark, const Node *where) {
    block->body =
        make_block(c, block->span, make_if(c, make_admitted(c, block, mark, where), block->body));
}

static bool has_repeats(const Block *block) {
    return block->subject && find_field(block->subject, MARK) != NONE;
}

void skip_repeats_in_query(Compiler *c, Block *block, Node *where, const Node *action) {
    const Node *keys = action->kind == NODE_UPDATE ? action->left : NULL;
    if (!has_repeats(block) || tree_reads_field(keys ? keys : action, DEVICE))
        return;
    const Node *condition = where ? when_true(c, where) : NULL;
    const char *mark = mark_for(c, block, keys, mark_for(c, block, where, MARK));
    if (keys)
        guard_updates(c, block, mark, condition, &block->body);
    else
        guard_body(c, block, mark, condition);
}

void skip_repeats_in_block(Compiler *c, Block *block) {
    if (has_repeats(block) && block->body && !tree_reads_field(block->body, DEVICE))
        guard_body(c, block, mark_for(c, block, block->body, MARK), NULL);
}
