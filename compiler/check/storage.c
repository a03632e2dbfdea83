// Variables, maps and `self.` variables, whose types come from what is assigned to them.
#include "compiler/builtins/builtin.h"

bool learn(Checker *k, const Type **slot, const Type *type, const Node *at, Span first,
           const char *what) {
    const Type *joined = type_join(k->arena, *slot, type);
    if (!joined) {
        reject(k, at, "%s cannot be %s here", what, type_text(k->arena, type));
        diagnostic_also(k->last, first, "it is %s here", type_text(k->arena, *slot));
        return false;
    }
    k->changed |= !type_identical(joined, *slot);
    *slot = joined;
    return true;
}

const Type *check_variable(Checker *k, Node *node) {
    const Variable *variable = node->variable;
    if (variable->type->kind == TYPE_UNKNOWN && !variable->is_assigned && !variable->declared &&
        !k->is_incomplete)
        reject(k, node, "nothing is ever assigned to %s", node->text);
    return variable->type;
}

void report_unwritten(Checker *k, const Node *node, Severity severity) {
    const Store *store = node->store;
    Suggestion suggestion = {.word = store->name};
    vec_each (other, &k->c->stores)
        if ((*other)->first_write && (*other)->is_private == store->is_private)
            suggestion_offer(&suggestion, (*other)->name);
    diagnostic_suggest(report_as(severity, k->diagnostics, node->span,
                                 "nothing is ever assigned to %s", store->name),
                       &suggestion);
}

bool is_ever_written(Checker *k, const Node *node) {
    if (!node->store->first_write && !k->is_incomplete)
        report_unwritten(k, node, SEVERITY_ERROR);
    return node->store->first_write != NULL;
}

void check_key(Checker *k, Node *map) {
    Store *store = map->store;
    map->type = &type_void;
    if (!store->first_access) {
        store->first_access = map;
        store->key = map->list.count ? &type_unknown : NULL;
        k->changed = true;
    }
    if (!store->key != !map->list.count) {
        reject(k, map, "%s has %s key here", store->name, store->key ? "no" : "a");
        diagnostic_also(k->last, store->first_access->span, "but %s here",
                        store->key ? "one" : "none");
    } else if (store->key) {
        Node **key = &map->list.items[0];
        if (learn(k, &store->key, type_stored(k->arena, check_value(k, *key)), *key,
                  store->first_access->span,
                  store->query ? "the key" : arena_printf(k->arena, "the key of %s", store->name)))
            coerce(k, key, store->key);
    }
}

// What reading an aggregate gives, or null if it is not one number.
static const Type *reading_of(Checker *k, const Measure *measure) {
    MeasureKind kind = measure->builtin->measure;
    if (kind == MEASURE_COUNT)
        return &type_uint64;
    if (kind < MEASURE_SUM || kind > MEASURE_MAX)
        return NULL;
    Type type = *measure->type;
    type.bits = 64;
    type.labels = NULL;
    return measure->type->kind == TYPE_UNKNOWN ? measure->type : type_copy(k->arena, type);
}

const Type *check_map(Checker *k, Node *node) {
    Store *store = node->store;
    check_key(k, node);
    if (!is_ever_written(k, node) || !store->measures.count)
        return store->value;
    const Type *type = reading_of(k, &store->measures.items[0]);
    if (type)
        return type;
    reject(k, node, "%s holds `%s`, which can be printed but not read", store->name,
           store->measures.items[0].builtin->name);
    return &type_unknown;
}

static void check_task(Checker *k, const Node *self) {
    Node *task = self->left;
    if (!task)
        return;
    const Type *type = check_value(k, task);
    bool is_task =
        type->kind == TYPE_POINTER && equal(type->ctype->target->name, "struct task_struct");
    if (expect(k, task, is_task, "`struct task_struct *`") && !type->is_direct)
        reject(
            k, task,
            "the kernel needs a trusted pointer to this task: use `curtask`, or the argument of a "
            "rawtracepoint, an fentry or an iterator, with no cast or map between");
}

const Type *check_self(Checker *k, Node *node) {
    check_task(k, node);
    is_ever_written(k, node);
    return node->store->value;
}

static const Type *learn_variable(Checker *k, Variable *variable, const Type *type,
                                  const Node *at) {
    const Type *declared = variable->declared;
    variable->is_assigned |= at->kind != NODE_VARIABLE || at->variable != variable;
    if (declared && declared->kind != TYPE_STRING) {
        k->changed |= variable->type->kind == TYPE_UNKNOWN && declared->kind != TYPE_UNKNOWN;
        // As a source's field, a result is no better known than it was.
        if ((type->is_untyped_result || variable->type->is_untyped_result) &&
            declared->bits == 64) {
            Type untyped = *declared;
            untyped.is_untyped_result = true;
            declared = type_copy(k->arena, untyped);
        }
        variable->type = declared;
        bool converts = type_is_scalar(declared) && type_is_number(type);
        if (!expect(k, at, converts || type_join(k->arena, declared, type),
                    type_text(k->arena, declared)) ||
            (type_has_firm_unit(declared) && type_has_firm_unit(type) &&
             !check_units_agree(k, NULL, declared, at, type)))
            return &type_unknown;
        return declared;
    }
    if (declared && type->kind != TYPE_UNKNOWN) {
        if (!expect(k, at, type_is_text(type), "a string"))
            return &type_unknown;
        type = type->labels ? type_of_labels(k->arena, type->labels) : type;
    } else if (declared) {
        type = declared;
    }
    if (variable->is_in_memory || type->kind == TYPE_FOREIGN)
        type = type_stored(k->arena, type);
    return learn(k, &variable->type, type, at, variable->span, variable->name) ? variable->type
                                                                               : &type_unknown;
}

static void note_write(Checker *k, Store *store, const Node *write) {
    k->changed |= !store->first_write;
    store->first_write = store->first_write ? store->first_write : write;
}

static const Type *learn_store(Checker *k, Node *assignment, const Type *type) {
    Store *store = assignment->left->store;
    if (store->measures.count) {
        const Measure *measure = &store->measures.items[0];
        reject(k, assignment, "%s cannot be given a plain value here", store->name);
        diagnostic_also(k->last, measure->span, "it holds `%s` here", measure->builtin->name);
        return &type_unknown;
    }
    note_write(k, store, assignment);
    return learn(k, &store->value, type_stored(k->arena, type), assignment->right,
                 store->first_write->span, store->name)
               ? store->value
               : &type_unknown;
}

static void check_literal_fits(Checker *k, const Node *literal, const Type *type) {
    if (literal->kind != NODE_INTEGER || type->kind != TYPE_INTEGER || type->bits == 64)
        return;
    // `~7` is a mask of any width.
    if (literal->text && literal->text[0] == '~')
        return;
    Wide limit = (Wide)1 << (type->bits - type_is_signed(type));
    if (literal->integer >= limit || literal->integer < (type_is_signed(type) ? -limit : 0))
        reject(k, literal, "this does not fit in %s", type_text(k->arena, type));
}

const Type *check_assignment(Checker *k, Node *node) {
    Node *target = node->left;
    Variable *variable = target->variable;
    if (node->type_name)
        variable->declared = check_type_name(k, node);
    if (!node->right) {
        target->type = variable->type;
        if (variable->declared)
            learn_variable(k, variable, variable->declared, target);
        return &type_void;
    }
    const Type *type = check_value(k, node->right);
    if (target->kind == NODE_MAP)
        check_key(k, target);
    else if (target->kind == NODE_SELF)
        check_task(k, target);
    const Type *old = variable ? variable->type : target->store->value;
    if (old->kind == TYPE_UNKNOWN)
        old = type_integer(k->arena, 8, SIGN_EITHER);
    if (node->op != OP_NONE) {
        type = arithmetic_type(k, node, old, type);
        detail_of(k->c, node)->result = type;
    }

    target->type =
        variable ? learn_variable(k, variable, type, node->right) : learn_store(k, node, type);
    if (node->op == OP_NONE) {
        if (variable && variable->declared)
            check_literal_fits(k, node->right, target->type);
        coerce(k, &node->right, target->type);
    }
    return node->kind == NODE_STEP ? target->type : &type_void;
}

const Type *check_update(Checker *k, Node *node) {
    Store *store = node->left->store;
    check_key(k, node->left);
    note_write(k, store, node);
    vec_each (sample, &node->list)
        check_sample(k, *sample, &store->measures.items[(*sample)->integer], store->query != NULL);
    return &type_void;
}

static const Type *entry_type(Checker *k, Node *map) {
    if (map->kind != NODE_MAP || map->list.count)
        return reject(k, map, "`for` goes over a whole map, or a range such as `0..10`");
    Store *store = map->store;
    map->type = &type_void;
    is_ever_written(k, map);
    if (!store->key)
        return store->first_write ? reject(k, map, "%s has no keys to go over", store->name)
                                  : &type_unknown;
    TypeMembers members = {0};
    vec_push(k->arena, &members, (TypeMember){.type = store->key});
    const Type *value =
        store->measures.count ? reading_of(k, &store->measures.items[0]) : store->value;
    if (value)
        vec_push(k->arena, &members, (TypeMember){.type = value});
    return type_record(k->arena, members);
}

void check_for(Checker *k, Node *node) {
    const Type *type =
        node->right ? entry_type(k, node->right) : type_integer(k->arena, 64, SIGN_EITHER);
    vec_each (bound, &node->list) {
        check_value(k, *bound);
        if (expect_number(k, *bound) && (*bound)->type->sign > type->sign)
            type = type_integer(k->arena, 64, (*bound)->type->sign);
    }
    node->left->type = learn_variable(k, node->left->variable, type, node);
}
