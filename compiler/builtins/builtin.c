#include "compiler/builtins/builtin.h"

#include <string.h>

static const Builtin *const tables[] = {
    context_builtins,  measure_builtins, map_builtins,   action_builtins,
    string_builtins,   address_builtins, stack_builtins, call_builtins,
    comptime_builtins, byte_builtins,    group_builtins, internal_builtins,
};

const Builtin *builtin_find(const char *name) {
    if (starts_with(name, "arg") && name[3] && !name[3 + strspn(name + 3, "0123456789")])
        name = "argN";
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const Builtin *builtin = tables[i]; builtin->name; builtin++)
            if (equal(builtin->name, name))
                return builtin;
    return NULL;
}

void builtin_suggest(Suggestion *suggestion) {
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const Builtin *builtin = tables[i]; builtin->name; builtin++)
            if (builtin->name[0] != '_')
                suggestion_offer(suggestion, equal(builtin->name, "argN") ? "arg0" : builtin->name);
}

const char *builtin_refusal(const char *name) {
    static const char *const refusals[][2] = {
        {"sarg*", "read the stack through `reg(\"sp\")`; `arg6` and later do so for you"},
        {"skboutput", "copy the bytes with `buf()`"},
        {"debugf", "write `printf` or `warnf`"},
        {"unwatch", "a watchpoint lasts for the whole run"},
        {"socket_cookie", "use the socket's address as its key"},
        {"typeinfo", "ask with `is_str`, `is_ptr`, `is_array`, `is_integer` and `sizeof`"},
        {"usermode", "compare `reg(\"ip\")` with a kernel address"},
        {"dw_ustack", "write `ustack`"},
        {"write_user", "useq never changes a process's memory"},
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        if (wildcard_match(refusals[i][0], name))
            return refusals[i][1];
    return NULL;
}

Node *make_call(Compiler *c, const char *builtin, Span span, Node *argument) {
    Node *call = make_named(c, NODE_CALL, span, builtin, NULL);
    call->builtin = builtin_find(builtin);
    if (argument)
        vec_push(c->arena, &call->list, argument);
    return call;
}

bool has_literals(Compiler *c, const Node *call, size_t count) {
    Node **other = vec_find(each, &call->list,
                            each < call->list.items + count && (*each)->kind != NODE_STRING);
    if (other)
        error_at(c, (*other)->span, "expected a string in quotes");
    return !other;
}

const Type *builtin_type(Checker *k, Node *call) {
    return call->builtin->check ? call->builtin->check(k, call) : call->builtin->type;
}

static bool uses_builtin_with(const Node *node, const void *flag) {
    return node->kind == NODE_CALL && node->builtin->flags & *(const BuiltinFlag *)flag;
}

bool tree_uses(const Node *node, BuiltinFlag flag) {
    return tree_has(node, uses_builtin_with, &flag);
}
