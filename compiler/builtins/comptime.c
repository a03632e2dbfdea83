// Questions that are answered while compiling: about the kernel, and about the script's options.
#include <string.h>

#include "compiler/builtins/builtin.h"
#include "compiler/probes/provider.h"

static bool ask_kernel(Compiler *c, const Node *call) {
    const char *name = call->list.items[0]->text;
    if (is_call_to(call, "has_probe"))
        return search_probes(c, call->scope, (Word){name, call->span}, true).found.count > 0;
    if (is_call_to(call, "has_constant"))
        return kernel_enumerator(c->kernel, name, &(int64_t){0});
    const CType *type = find_ctype(c, call->scope, NULL, name);
    return type && (call->list.count == 1 ||
                    ctype_find_member(type, call->list.items[1]->text, &(CMember){0}, NULL));
}

static Node *fold_question(Compiler *c, Node *call) {
    return make_bool(c, call->span,
                     has_literals(c, call, call->list.count) && require_btf(c, call->span) &&
                         ask_kernel(c, call));
}

// For the library: __argument_count("sched_switch") is that of a raw tracepoint, or 0.
static Node *fold_argument_count(Compiler *c, Node *call) {
    KernelHooks hooks = {0};
    if (has_literals(c, call, 1) && require_btf(c, call->span))
        hooks = kernel_hooks(c->kernel, HOOK_TRACEPOINT, "vmlinux", call->list.items[0]->text);
    return make_integer(c, call->span,
                        hooks.count ? kernel_hook_signature(hooks.items).parameters.count : 0);
}

// For the library: __has_feature("bpf_loop"), by the names that `useq doctor` gives.
static Node *fold_feature(Compiler *c, Node *call) {
    if (!has_literals(c, call, 1))
        return make_bool(c, call->span, false);
    for (KernelFeature feature = 0; feature < FEATURE_COUNT; feature++)
        if (equal(feature_facts(feature)->name, call->list.items[0]->text))
            return make_bool(c, call->span, kernel_has(feature));
    error_at(c, call->span, "there is no such feature");
    return make_bool(c, call->span, false);
}

static const Type *check_type_test(Checker *k, Node *call) {
    const Type *type = call->list.items[0]->type;
    (void)k;
    call->integer = is_call_to(call, "is_str")   ? type_is_text(type)
                    : is_call_to(call, "is_ptr") ? type->kind == TYPE_POINTER
                    : is_call_to(call, "is_array")
                        ? type->kind == TYPE_FOREIGN && type->ctype->kind == CTYPE_ARRAY
                        : type->kind == TYPE_INTEGER && !type_is_text(type);
    return type->kind == TYPE_UNKNOWN ? type : &type_bool;
}

static IrValue generate_type_test(Generator *g, Node *call) {
    return ir_int(g->ir, (uint64_t)call->integer);
}

static const Type *check_fail(Checker *k, Node *call) {
    return reject(k, call, "%s", call->list.items[0]->text);
}

// In a branch that may not be taken, it is left for the checker to reach.
static Node *fold_fail(Compiler *c, Node *call) {
    if (has_literals(c, call, 1) && c->undecided_depth)
        return NULL;
    if (call->list.items[0]->kind == NODE_STRING)
        error_at(c, call->span, "%s", call->list.items[0]->text);
    return make_block(c, call->span, NULL);
}

// `rest` is what follows `--name`: "", or "=value".
static Node *read_option(Compiler *c, const char *name, const char *rest, Node *fallback) {
    const char *text = *rest ? rest + 1 : NULL, *problem = NULL;
    Span span = fallback->span;
    if (fallback->kind == NODE_BOOL) {
        bool is_on = !text || equal(text, "true") || equal(text, "1");
        if (is_on || equal(text, "false") || equal(text, "0"))
            return make_bool(c, span, is_on);
        error_at(c, span, "--%s is true or false, not `%s`", name, text);
    } else if (!text) {
        error_at(c, span, "--%s needs a value: write --%s=VALUE", name, name);
    } else if (fallback->kind == NODE_STRING) {
        return make_named(c, NODE_STRING, span, text, NULL);
    } else {
        Node *number = parse_number(c->arena, text, span, &problem);
        if (number && number->kind == NODE_INTEGER)
            return number;
        error_at(c, span, "--%s is a whole number, not `%s`", name, text);
    }
    return fallback;
}

static Node *fold_getopt(Compiler *c, Node *call) {
    Node *value = call->list.count > 1 ? call->list.items[1] : make_bool(c, call->span, false);
    if (!has_literals(c, call, 1))
        return value;
    if (value->kind != NODE_BOOL && value->kind != NODE_STRING && value->kind != NODE_INTEGER)
        error_at(c, value->span, "an option's default is a number, a string, true or false");
    const char *name = call->list.items[0]->text;
    bool is_listed = vec_any(option, &c->script_options, equal(option->name, name));
    const char *doc = call->list.count > 2 && call->list.items[2]->kind == NODE_STRING
                          ? call->list.items[2]->text
                          : "";
    if (!is_listed)
        vec_push(c->arena, &c->script_options,
                 (ScriptOption){name, doc, syntax_text(c->arena, value),
                                .placeholder = value->kind == NODE_BOOL ? NULL : "VALUE"});
    vec_each (argument, &c->options->named)
        if (option_is_named(*argument, name))
            value = read_option(c, name, *argument + strcspn(*argument, "="), value);
    record_param(c, name, value);
    return value;
}

const Builtin comptime_builtins[] = {
    {"has_type", 1, 1, .fold = fold_question},
    {"has_member", 2, 2, .fold = fold_question},
    {"has_constant", 1, 1, .fold = fold_question},
    {"has_probe", 1, 1, .fold = fold_question},
    {"__has_feature", 1, 1, .fold = fold_feature},
    {"__argument_count", 1, 1, .fold = fold_argument_count},
    {"is_str", 1, 1, BUILTIN_OF_TYPE, .check = check_type_test, .generate = generate_type_test},
    {"is_ptr", 1, 1, BUILTIN_OF_TYPE, .check = check_type_test, .generate = generate_type_test},
    {"is_array", 1, 1, BUILTIN_OF_TYPE, .check = check_type_test, .generate = generate_type_test},
    {"is_integer", 1, 1, BUILTIN_OF_TYPE, .check = check_type_test, .generate = generate_type_test},
    {"fail", 1, 1, BUILTIN_EFFECT, .fold = fold_fail, .check = check_fail},
    {"getopt", 1, 3, .fold = fold_getopt},
    {0},
};
