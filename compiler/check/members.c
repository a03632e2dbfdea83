// Members, elements and the probe's arguments.
#include <stdlib.h>
#include <string.h>

#include "compiler/builtins/builtin.h"
#include "compiler/probes/provider.h"

bool is_place(const Node *node) {
    return node->detail && node->detail->member.type;
}

static const Type *set_place(Checker *k, Node *node, CMember member, bool is_direct) {
    NodeDetail *detail = detail_of(k->c, node);
    detail->member = member;
    detail->is_direct = is_direct;
    return type_of_c(k->arena, member.type, is_direct);
}

const Type *check_argument(Checker *k, Node *node, const Argument *argument) {
    if (argument->operand.problem)
        return reject(k, node, "`%s` cannot be read here: %s", argument->name,
                      argument->operand.problem);
    NodeDetail *detail = detail_of(k->c, node);
    detail->argument = *argument;
    const CType *ctype = argument->type;
    if (argument->place == AT_DYNAMIC || argument->place == AT_RELATIVE)
        return ctype->target->is_char
                   ? type_string(k->arena, k->c->settings.max_strlen + 1)
                   : type_of_c(k->arena, ctype_pointer_to(k->arena, ctype->target), false);
    if (ctype->kind == CTYPE_ARRAY || ctype_is_record(ctype))
        return set_place(k, node, (CMember){.type = ctype}, false);
    return type_of_c(k->arena, ctype, argument->is_direct);
}

static bool is_position(const char *name, size_t count, size_t *position) {
    char *end = NULL;
    *position = strtoul(name, &end, 10);
    return !*end && *position < count;
}

static const Type *reject_member(Checker *k, const Node *node, const char *owner, const char *noun,
                                 const Strings *names) {
    reject(k, node, "%s has no %s `%s`", owner, noun, node->text);
    Suggestion suggestion = {.word = node->text};
    Text all = {0};
    vec_each (name, names) {
        suggestion_offer(&suggestion, *name);
        text_printf(&all, "%s%s", all.length ? ", " : "", *name);
    }
    if (!diagnostic_suggest(k->last, &suggestion) && names->count && names->count <= 20)
        advise(k, "it has %s", all.bytes);
    text_free(&all);
    return &type_unknown;
}

static const Type *check_named_argument(Checker *k, Node *node) {
    const Probe *probe = first_probe(k);
    Arguments arguments = probe_arguments(k->c, probe);
    size_t position = 0;
    if (is_position(node->text, arguments.count, &position))
        return check_argument(k, node, &arguments.items[position]);
    Strings names = {0};
    vec_each (argument, &arguments) {
        if (equal(argument->name, node->text))
            return check_argument(k, node, argument);
        vec_push(k->arena, &names, argument->name);
    }
    reject_member(k, node, probe->plan.name, "field", &names);
    if (!arguments.count && probe_has(probe, PROVIDER_REGISTERS))
        advise(k, "%s",
               probe_has(probe, PROVIDER_RETURN) ? "a return probe has only `retval`"
               : probe->binary
                   ? "names need debug information: build with -g, or write `arg0`, `arg1` ..."
                   : "write `arg0`, `arg1` ..., or use `fentry`, which has names");
    return &type_unknown;
}

static const Type *check_c_member(Checker *k, Node *node, const CType *record, bool is_direct) {
    CMember member;
    bool is_in_union = false;
    // The verifier sees only a union's first member, and reads no bit-fields.
    if (ctype_find_member(record, node->text, &member, &is_in_union) ||
        (equal(node->text, "__state") && record->name &&
         equal(record->name, "struct task_struct") &&
         ctype_find_member(record, "state", &member, &is_in_union))) // its name before Linux 5.14
        return set_place(k, node, member,
                         is_direct && !is_in_union && record->kind != CTYPE_UNION &&
                             !member.bit_width);
    Strings names = {0};
    CMembers members = ctype_named_members(k->arena, record);
    vec_each (each, &members)
        vec_push(k->arena, &names, each->name);
    return reject_member(k, node, record->name, "member", &names);
}

static const Type *check_stack_part(Checker *k, const Node *node, Type stack) {
    if (find_stack_part(node->text, &stack.stack_part))
        return type_copy(k->arena, stack);
    const char *names[] = {"user", "kernel", "leaf", "line"};
    return reject_member(k, node, "a stack", "part", &(Strings){names, .count = COUNT_OF(names)});
}

const Type *check_member(Checker *k, Node *node) {
    if (is_call_to(node->left, "args")) {
        node->left->type = &type_void;
        return check_named_argument(k, node);
    }
    const Type *owner = check_value(k, node->left);
    if (owner->kind == TYPE_UNKNOWN)
        return owner;
    if (owner->pointee && (*owner->pointee)->kind == TYPE_RECORD) {
        node->left = make_named(k->c, NODE_UNARY, node->left->span, NULL, node->left);
        node->left->op = OP_DEREFERENCE;
        owner = check(k, node->left);
    }
    if (type_is_stack(owner) && !owner->stack_part)
        return check_stack_part(k, node, *owner);
    const CType *ctype = owner->kind == TYPE_POINTER ? owner->ctype->target : owner->ctype;
    if (ctype && ctype_is_record(ctype))
        return check_c_member(k, node, ctype, owner->is_direct);
    Strings names = {0};
    size_t position = 0;
    bool is_numbered = is_position(node->text, owner->members.count, &position);
    vec_each (member, &owner->members) {
        if (is_numbered ? member == &owner->members.items[position]
                        : member->name && equal(member->name, node->text)) {
            node->integer = member->offset;
            return member->type;
        }
        vec_push(k->arena, &names,
                 member->name ? member->name : arena_printf(k->arena, "%zu", names.count));
    }
    reject_member(k, node, type_text(k->arena, owner), "member", &names);
    if (type_is_number(owner))
        advise(k, "cast it to a pointer first, as in `((struct file *)arg0).%s`", node->text);
    return &type_unknown;
}

const Type *check_index(Checker *k, Node *node) {
    const Type *owner = check_value(k, node->left);
    check_value(k, node->right);
    if (!expect_number(k, node->right) || owner->kind == TYPE_UNKNOWN)
        return &type_unknown;
    Wide index = 0;
    bool is_constant = constant_value(NULL, node->right, &index);
    if (owner->kind == TYPE_RECORD &&
        expect_constant(k, node->right, 0, (Wide)owner->members.count - 1, &index)) {
        node->integer = owner->members.items[index].offset;
        return owner->members.items[index].type;
    }
    if (type_is_text(owner) && expect_string(k, &node->left)) {
        node->integer = node->left->type->size;
        return set_place(k, node, (CMember){.type = ctype_integer(1, true)}, false);
    }
    const CType *ctype = owner->ctype;
    if (!ctype || !ctype->target || ctype->target->kind == CTYPE_VOID)
        return owner->kind == TYPE_RECORD
                   ? &type_unknown
                   : reject(k, node, "%s has no elements", type_text(k->arena, owner));
    node->integer = ctype->kind == CTYPE_ARRAY ? ctype->count : 0;
    if (is_constant && node->integer && (index < 0 || index >= node->integer))
        return reject(k, node->right, "this is outside %s", ctype->name);
    // Linux 6.1 cannot follow an array into a struct that has only a typedef's name.
    return set_place(k, node, (CMember){.type = ctype->target},
                     owner->is_direct && is_constant && node->integer &&
                         !ctype_is_record(ctype->target));
}

const Type *check_dereference(Checker *k, Node *node) {
    const Type *pointer = check_value(k, node->left);
    if (pointer->kind == TYPE_INTEGER)
        return set_place(k, node, (CMember){.type = ctype_integer(8, true)}, false);
    if (pointer->pointee) {
        const Type *type = *pointer->pointee;
        const CType *bytes = ctype_array_of(k->arena, ctype_integer(1, false), type->size);
        set_place(k, node, (CMember){.type = type->members.count ? bytes : pointer->ctype->target},
                  false);
        return type;
    }
    const CType *target = pointer->ctype ? pointer->ctype->target : NULL;
    if (!target) {
        expect(k, node->left, false, "a pointer");
        return &type_unknown;
    }
    if (target->kind == CTYPE_VOID)
        return reject(k, node, "`void *` points to no type: cast it first");
    return set_place(k, node, (CMember){.type = target},
                     pointer->is_direct && pointer->kind == TYPE_POINTER);
}

static const Type *check_offset(Checker *k, Node *node, const Type *type) {
    const CType *record = type->kind == TYPE_FOREIGN ? type->ctype : NULL;
    uint64_t bits = 0;
    for (const char *path = node->text; *path; path += *path == '.') {
        const char *name = arena_strndup(k->arena, path, strcspn(path, "."));
        CMember member;
        if (!record || !ctype_find_member(record, name, &member, NULL))
            return reject(k, node, "%s has no member `%s`",
                          record ? record->name : type_text(k->arena, type), name);
        bits += member.bit_offset;
        record = member.type;
        path += strlen(name);
    }
    node->integer = bits / 8;
    return &type_uint64;
}

const Type *check_measurement(Checker *k, Node *node) {
    const Type *type = node->left ? check_value(k, node->left) : check_type_name(k, node);
    if (type->kind == TYPE_UNKNOWN)
        return type;
    if (node->kind == NODE_OFFSETOF)
        return check_offset(k, node, type);
    if (node->left && is_place(node->left) && type->kind != TYPE_RECORD)
        node->integer = node->left->detail->member.type->size;
    else
        node->integer = size_as_in_c(k, type);
    return &type_uint64;
}
