// The rounds of the checker, and the nodes that only hold others.
#include <string.h>

#include "compiler/builtins/builtin.h"

enum { MAX_ROUNDS = 200, MAX_UNROLLED = 100, DEEPEST_TUPLE = 32 };

bool expect(Checker *k, const Node *node, bool holds, const char *what) {
    if (!holds && node->type->kind != TYPE_UNKNOWN)
        reject(k, node, "expected %s, found %s", what, type_text(k->arena, node->type));
    return holds;
}

bool expect_number(Checker *k, const Node *node) {
    return expect(k, node, type_is_number(node->type), "a number");
}

bool expect_string(Checker *k, Node **place) {
    const Type *type = (*place)->type;
    if (type_is_text(type) && type->labels)
        coerce(k, place, type_of_labels(k->arena, type->labels));
    if (!expect(k, *place, type_is_text(type), "a string") && type_is_number(type))
        advise(k, "`str()` reads the string at an address");
    return type_is_text(type);
}

bool expect_constant(Checker *k, const Node *node, Wide least, Wide most, Wide *value) {
    if (node->type->kind == TYPE_UNKNOWN)
        return false;
    if (!constant_value(NULL, node, value))
        reject(k, node, "expected a constant");
    else if (*value < least || *value > most)
        reject(k, node, "expected a number from %lld to %llu", (long long)least,
               (unsigned long long)most);
    else
        return true;
    return false;
}

const char *expect_literal(Checker *k, const Node *node) {
    if (node->kind != NODE_STRING && node->kind != NODE_FAILED)
        reject(k, node, "expected a string in quotes");
    return node->kind == NODE_STRING ? node->text : NULL;
}

const Probe *first_probe(const Checker *k) {
    return &k->block->probes.items[0];
}

void coerce(Checker *k, Node **place, const Type *to) {
    Node *node = *place;
    if (!k->is_last_round || to->kind == TYPE_UNKNOWN || node->type->kind == TYPE_UNKNOWN ||
        type_equal(node->type, to))
        return;
    // A tuple is built member by member anyway, so it is built right at once.
    bool is_in_order = node->kind == NODE_TUPLE && to->kind == TYPE_RECORD;
    for (size_t i = 0; is_in_order && i < node->list.count; i++)
        is_in_order = !to->members.items[i].name ||
                      equal(to->members.items[i].name, node->list.items[i]->text);
    if (is_in_order) {
        for (size_t i = 0; i < node->list.count; i++)
            coerce(k, &node->list.items[i], to->members.items[i].type);
        node->type = to;
    } else if (node->kind == NODE_LABELLED) {
        coerce(k, &node->left, to);
        node->type = to;
    } else {
        *place = make_named(k->c, NODE_CAST, node->span, NULL, node);
        (*place)->type = to;
    }
}

const Type *check_value(Checker *k, Node *node) {
    if (check(k, node)->kind == TYPE_VOID)
        node->type = reject(k, node, "this has no value");
    return node->type;
}

void check_condition(Checker *k, Node *node) {
    const Type *type = check_value(k, node);
    expect(k, node, type_is_scalar(type) || type->kind == TYPE_STRING, "a condition");
    if (type->kind == TYPE_TOKEN && type->shape == SHAPE_GROUP_NAME) {
        reject(k, node, "a %s is not a condition", type->text);
        advise(k, "write `%s != null`", type->text);
    }
}

static const Type *check_integer(Checker *k, const Node *node) {
    Wide value = node->integer;
    unsigned bits = 8;
    Wide magnitude = value < 0 ? ~value * 2 : value;
    while (bits < 64 && magnitude >> bits)
        bits *= 2;
    Type type = *type_integer(k->arena, bits,
                              value < 0           ? SIGN_SIGNED
                              : value > INT64_MAX ? SIGN_UNSIGNED
                                                  : SIGN_EITHER);
    type.unit = node->unit;
    type.is_loose = !unit_is_none(node->unit) && !node->is_param;
    type.labels = node->detail ? node->detail->labels : NULL;
    return type_copy(k->arena, type);
}

static bool nests_deeper(const Type *type, unsigned depth) {
    return vec_any(member, &type->members, !depth || nests_deeper(member->type, depth - 1));
}

static const Type *check_tuple(Checker *k, Node *node) {
    TypeMembers members = {0};
    vec_each (item, &node->list) {
        const char *name = (*item)->kind == NODE_LABELLED ? (*item)->text : NULL;
        const Type *type = type_stored(k->arena, check_value(k, *item));
        if (nests_deeper(type, DEEPEST_TUPLE - 1))
            return reject(k, *item, "tuples nest more than %d deep", DEEPEST_TUPLE);
        if (members.count && !name != !members.items[0].name)
            return reject(k, *item, "name every member of a record, or none");
        if (name && vec_any(earlier, &members, equal(name, earlier->name)))
            return reject(k, *item, "there are two members named `%s`", name);
        vec_push(k->arena, &members, (TypeMember){name, type, 0});
        coerce(k, item, type);
    }
    return type_record(k->arena, members);
}

// A `comptime` condition that asks about types. Only the branch that it takes is checked, and kept.
static const Type *check_undecided(Checker *k, Node *node) {
    Wide holds = 0;
    if (check(k, node->left)->kind == TYPE_UNKNOWN || !constant_value(NULL, node->left, &holds))
        return &type_unknown;
    Node *taken = holds ? node->right : node->third;
    const Type *type = taken ? check(k, taken) : &type_void;
    if (!k->is_last_round)
        return node->has_tail ? type : &type_void;
    bool has_tail = node->has_tail;
    *node = *make_block(k->c, node->span, taken);
    node->has_tail = has_tail;
    return has_tail ? type : &type_void;
}

static const Type *check_comptime(Checker *k, Node *node) {
    const Type *type = check_value(k, node->left);
    Wide value = 0;
    if (type->kind == TYPE_UNKNOWN)
        return type;
    if (!constant_value(NULL, node->left, &value))
        return reject(k, node->left, "`comptime` needs a value that is known at compile time");
    if (k->is_last_round)
        *node = *node->left;
    return type;
}

static const Type *check_if(Checker *k, Node *node) {
    if (node->left->kind == NODE_COMPTIME)
        return check_undecided(k, node);
    check_condition(k, node->left);
    const Type *then = check(k, node->right);
    const Type *otherwise = node->third ? check(k, node->third) : &type_void;
    if (!node->has_tail || !node->third)
        return &type_void;
    const Type *type = type_join(k->arena, then, otherwise);
    if (!type)
        return reject(k, node, "one branch gives %s, and the other %s", type_text(k->arena, then),
                      type_text(k->arena, otherwise));
    coerce(k, &node->right, type);
    coerce(k, &node->third, type);
    return type;
}

static const Type *check_block(Checker *k, Node *node) {
    vec_each (item, &node->list)
        check(k, *item);
    return node->has_tail ? vec_last(&node->list)->type : &type_void;
}

static const Type *check_loop(Checker *k, Node *node) {
    if (node->kind == NODE_FOR) {
        check_for(k, node);
    } else if (node->kind == NODE_WHILE) {
        check_condition(k, node->left);
    } else {
        check_value(k, node->left);
        expect_constant(k, node->left, 1, MAX_UNROLLED, &node->integer);
    }
    k->loop_depth++;
    check(k, node->third);
    k->loop_depth--;
    return &type_void;
}

static const Type *check_call(Checker *k, Node *call) {
    const Builtin *builtin = call->builtin;
    if (builtin->is_measure) {
        reject(k, call, "`%s` aggregates many events, so it has no value here", call->text);
        advise(k, "assign it to a map, as in `@name = %s(...)`, or make it a query's measure",
               call->text);
        return &type_unknown;
    }
    if (call->left)
        check_value(k, call->left);
    vec_each (argument, &call->list) {
        bool is_map = argument == call->list.items && builtin->flags & BUILTIN_TAKES_MAP &&
                      (*argument)->kind == NODE_MAP;
        if (!is_map)
            check_value(k, *argument);
    }
    return builtin_type(k, call);
}

static const Type *check_kind(Checker *k, Node *node) {
    switch (node->kind) {
    case NODE_INTEGER:
        return check_integer(k, node);
    case NODE_FRACTION:
        reject(k, node, "a probe has only whole numbers");
        advise(k, "fractions work in arithmetic over measures, and with a unit, as in `1.5ms`");
        return &type_unknown;
    case NODE_FAILED:
        return &type_unknown;
    case NODE_BOOL:
        return &type_bool;
    case NODE_STRING:
        return type_string(k->arena, strlen(node->text) + 1);
    case NODE_NULL:
        return reject(k, node, "`null` is only for emit(), and for comparing with a field");
    case NODE_VARIABLE:
        return check_variable(k, node);
    case NODE_MAP:
        return check_map(k, node);
    case NODE_SELF:
        return check_self(k, node);
    case NODE_UNARY:
        return node->op == OP_DEREFERENCE ? check_dereference(k, node) : check_unary(k, node);
    case NODE_BINARY:
        return check_binary(k, node);
    case NODE_CAST:
        return check_cast(k, node);
    case NODE_MEMBER:
        return check_member(k, node);
    case NODE_INDEX:
        return check_index(k, node);
    case NODE_SIZEOF:
    case NODE_OFFSETOF:
        return check_measurement(k, node);
    case NODE_CALL:
        return check_call(k, node);
    case NODE_COMPTIME:
        return check_comptime(k, node);
    case NODE_TUPLE:
        return check_tuple(k, node);
    case NODE_LABELLED:
        return check_value(k, node->left);
    case NODE_OPTIONAL:
        check_condition(k, node->left);
        return type_optional(k->arena, check_value(k, node->right));
    case NODE_IF:
        return check_if(k, node);
    case NODE_BLOCK:
        return check_block(k, node);
    case NODE_ASSIGN:
    case NODE_STEP:
    case NODE_LET:
        return check_assignment(k, node);
    case NODE_UPDATE:
        return check_update(k, node);
    case NODE_WHILE:
    case NODE_UNROLL:
    case NODE_FOR:
        return check_loop(k, node);
    case NODE_RETURN:
        if (node->left) {
            check_value(k, node->left);
            expect_number(k, node->left);
        }
        return &type_void;
    default:
        return k->loop_depth ? &type_void : reject(k, node, "this is outside any loop");
    }
}

const Type *check(Checker *k, Node *node) {
    node->type = check_kind(k, node);
    // A large struct may still be the way to one of its members.
    if (node->type->size > LARGEST_VALUE && node->type->kind != TYPE_FOREIGN)
        node->type = reject(k, node, "this value is larger than %d bytes", LARGEST_VALUE);
    if (node->type->kind == TYPE_UNKNOWN && k->is_last_round && !k->diagnostics->error_count)
        reject(k, node, "nothing says what type this has");
    return node->type;
}

static void check_round(Checker *k) {
    Arena scratch = {0};
    Diagnostics discarded = {.arena = &scratch};
    k->diagnostics = k->is_last_round ? k->c->diagnostics : &discarded;
    k->changed = false;
    vec_each (block, &k->c->blocks) {
        k->block = *block;
        check(k, (*block)->body);
    }
    k->diagnostics = NULL;
    arena_free(&scratch);
}

// As the generator will see them. The count stops far above the limit, so that it cannot wrap.
static size_t unrolled_parts(Node *node) {
    const size_t ceiling = UINT32_MAX;
    size_t parts = 1;
    node_each_child (child, node)
        parts += unrolled_parts(*child);
    parts *= node->kind == NODE_UNROLL ? (size_t)node->integer : 1;
    return parts < ceiling ? parts : ceiling;
}

void check_pass(Compiler *c) {
    Checker k = {.c = c, .arena = c->arena, .is_incomplete = c->diagnostics->error_count > 0};
    for (unsigned round = 0;; round++) {
        check_round(&k);
        if (!k.changed && k.guesses)
            break;
        k.guesses = !k.changed;
        if (round == MAX_ROUNDS) {
            error_at(c, NO_SPAN, "the types of this program's maps cannot be inferred");
            c->cannot_go_on = true;
            return;
        }
    }
    k.is_last_round = true;
    check_round(&k);
    size_t parts = 0;
    vec_each (block, &c->blocks) {
        parts += c->diagnostics->error_count ? 0 : unrolled_parts((*block)->body);
        fits_part_limit(c, parts, (*block)->span);
    }
}
