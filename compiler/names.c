// What a name means. The user's own names come first, then fields, then the library, the built-ins
// and last the kernel's enumerators, so that no later addition changes what a script means.
#include <string.h>

#include "compiler/expander.h"
#include "compiler/library.h"
#include "compiler/probes/provider.h"

// A macro's argument is expanded wherever the macro uses it, with the names of the call.
typedef struct {
    const Node *syntax;
    Expander *caller;
} Closure;

static bool accepts(const MacroSyntax *macro, const Nodes *arguments) {
    if (macro->parameters.count != arguments->count)
        return false;
    for (size_t i = 0; i < arguments->count; i++) {
        NodeKind kind = macro->parameters.items[i]->kind;
        const Node *argument = arguments->items[i];
        if (kind != NODE_NAME && (argument->kind != kind || argument->list.count))
            return false;
    }
    return true;
}

static void bind(Expander *caller, Expander *callee, const Node *parameter, const Node *argument) {
    Arena *arena = caller->c->arena;
    if (parameter->kind == NODE_VARIABLE)
        table_set(arena, &callee->frame->variables, parameter->text,
                  expand_variable(caller, argument));
    else if (parameter->kind == NODE_MAP)
        table_set(arena, &callee->maps, parameter->text, expand_store(caller, argument));
    else
        table_set(arena, &callee->expressions, parameter->text,
                  arena_make(arena, Closure, argument, caller));
}

static Node *expand_macro(Expander *e, Macro *macro, const Node *call, bool wants_value) {
    Span span = expander_span(e, call);
    for (const Expander *user = e; user; user = user->caller) {
        if (user->macro == macro) {
            error_at(e->c, span, "the macro `%s` cannot use itself", call->text);
            return expand_failed(e, call);
        }
    }
    VariableScope frame = {0};
    Expander callee = {.c = e->c,
                       .block = e->block,
                       .scope = macro->scope,
                       .frame = &frame,
                       .outermost = &frame,
                       .sees_fields = e->sees_fields && macro->scope != e->c->library,
                       .site = macro->scope == e->c->library ? span : e->site,
                       .macro = macro,
                       .caller = e};
    for (size_t i = 0; i < call->list.count; i++)
        bind(e, &callee, macro->syntax->parameters.items[i], call->list.items[i]);
    return expand_as(&callee, macro_body(e->c, macro), wants_value);
}

// Null if the scope has no such name. Sets `*near` to a macro that takes other arguments.
static Node *expand_in_scope(Expander *e, const Scope *scope, const Node *syntax, bool wants_value,
                             const Macro **near) {
    for (Macro *macro = table_get(&scope->macros, syntax->text); macro; macro = macro->next) {
        if (accepts(macro->syntax, &syntax->list))
            return expand_macro(e, macro, syntax, wants_value);
        *near = *near ? *near : macro;
    }
    const Node *constant =
        syntax->kind == NODE_NAME ? table_get(&scope->constants, syntax->text) : NULL;
    if (!constant)
        return NULL;
    Node *node = node_clone(e->c->arena, constant);
    node->span = expander_span(e, syntax);
    return node;
}

static Node *source_field(Expander *e, const Node *syntax) {
    int index = find_field(e->block->subject, syntax->text);
    if (index == NONE)
        return NULL;
    Node *node = make_named(e->c, NODE_FIELD, expander_span(e, syntax), syntax->text, NULL);
    node->integer = index;
    return node;
}

// Only a query reads a probe's fields by their bare names: in a block, `pid` is bpftrace's.
static Arguments bare_arguments(const Expander *e) {
    const Block *block = e->block;
    if (!e->sees_fields || !block->query || !block->probes.count || block->probes.items[0].site)
        return (Arguments){0};
    return probe_arguments(e->c, &block->probes.items[0]);
}

static Node *expand_field(Expander *e, const Node *syntax) {
    if (e->sees_fields && e->block->subject)
        return source_field(e, syntax);
    Arguments arguments = bare_arguments(e);
    vec_each (argument, &arguments) {
        if (!equal(argument->name, syntax->text) || equal(syntax->text, "args"))
            continue;
        Span span = expander_span(e, syntax);
        const Macro *hidden = table_get(&e->c->library->macros, syntax->text);
        if (hidden && !hidden->syntax->parameters.count)
            diagnostic_help(warn_at(e->c, span, "`%s` here is the probe's own field", syntax->text),
                            "write `args.%s` for the field, or `%s()` for the running task's",
                            syntax->text, syntax->text);
        return make_named(e->c, NODE_MEMBER, span, syntax->text,
                          make_call(e->c, "args", span, NULL));
    }
    return NULL;
}

static const char *field_names(Compiler *c, const Source *source) {
    Text text = {0};
    for (int is_common = 0; is_common < 2; is_common++) {
        vec_each (field, &source->fields)
            if (field->is_common == is_common && is_public_field(field))
                text_printf(&text, "%s%s", text.length ? ", " : "", field->syntax->name.text);
    }
    return text_finish(&text, c->arena);
}

void report_no_field(Compiler *c, const Source *source, const char *name, Span span,
                     Suggestion suggestion) {
    vec_each (field, &source->fields)
        if (is_public_field(field))
            suggestion_offer(&suggestion, field->syntax->name.text);
    Diagnostic *error =
        error_at(c, span, "`%s` has no field `%s`", source->syntax->name.text, name);
    if (!diagnostic_suggest(error, &suggestion))
        diagnostic_help(error, "its fields are %s", field_names(c, source));
}

// In what listens to a source, the running task and the probe are accidents of how it is written.
static bool refuse_in_listener(Expander *e, unsigned flags, Span span) {
    const Source *source = e->block->subject;
    bool is_fallback = !e->block->syntax && !e->block->query;
    if (!source || is_fallback || !(flags & (BUILTIN_OF_TASK | BUILTIN_OF_PROBE)))
        return false;
    const char *name = source->syntax->name.text;
    Diagnostic *error =
        error_at(e->c, span,
                 flags & BUILTIN_OF_TASK
                     ? "`%.*s` is about the running task, which need not own an event of `%s`"
                     : "`%.*s` is about a probe, and `%s` is a source",
                 (int)(span.end - span.start), span.file->text + span.start, name);
    diagnostic_help(error, "write `stack` for the owner's stack, or use another field: %s",
                    field_names(e->c, source));
    return true;
}

static bool is_word_of(const Builtin *builtin, const Node *argument, Arena *arena) {
    return builtin->words && argument->kind == NODE_NAME &&
           strstr(builtin->words, arena_printf(arena, " %s ", argument->text));
}

static bool check_call(Expander *e, const Builtin *builtin, const Node *syntax) {
    Diagnostics *diagnostics = e->c->diagnostics;
    Span span = expander_span(e, syntax);
    size_t count = syntax->list.count;
    if (syntax->kind == NODE_NAME && !(builtin->flags & BUILTIN_BARE)) {
        diagnostic_help(report_error(diagnostics, span, "`%s` is a function", syntax->text),
                        "write `%s(%s)`", syntax->text, builtin->least ? "..." : "");
    } else if (count < builtin->least || (count > builtin->most && builtin->most != ANY_NUMBER)) {
        size_t wanted = count < builtin->least ? builtin->least : builtin->most;
        report_error(diagnostics, span, "`%s` takes %s%zu argument%s, not %zu", syntax->text,
                     builtin->least == builtin->most ? ""
                     : count < wanted                ? "at least "
                                                     : "at most ",
                     wanted, wanted == 1 ? "" : "s", count);
    } else if (builtin->flags & BUILTIN_UNSAFE && !e->c->options->allow_unsafe) {
        diagnostic_help(
            report_error(diagnostics, span, "this is unsafe: it changes the system that it traces"),
            "add --unsafe to allow it");
    } else {
        return !refuse_in_listener(e, builtin->flags, span);
    }
    return false;
}

static Node *expand_builtin(Expander *e, const Builtin *builtin, const Node *syntax,
                            bool wants_value) {
    if (!check_call(e, builtin, syntax))
        return expand_failed(e, syntax);
    Compiler *c = e->c;
    size_t errors = c->diagnostics->error_count;
    Node *call = make_named(c, NODE_CALL, expander_span(e, syntax), syntax->text, NULL);
    call->builtin = builtin;
    call->scope = e->scope;
    call->is_prefix = syntax->kind == NODE_NAME;
    vec_each (argument, &syntax->list) {
        Span span = expander_span(e, *argument);
        if ((*argument)->kind == NODE_LABELLED && !(builtin->flags & BUILTIN_LABELS))
            diagnostic_help(error_at(c, span, "`%s` takes no named arguments", call->text),
                            "to compare, write `==`");
        vec_push(c->arena, &call->list,
                 is_word_of(builtin, *argument, c->arena)
                     ? make_named(c, NODE_STRING, span, (*argument)->text, NULL)
                     : expand(e, *argument));
    }
    if (builtin->implicit)
        call->left = expand_library_macro(c, builtin->implicit, call->span);
    if (builtin->flags & BUILTIN_OF_STACK)
        call->left = expand(e, make_named(c, NODE_NAME, syntax->span, "stack", NULL));
    Node *folded =
        builtin->fold && errors == c->diagnostics->error_count ? builtin->fold(c, call) : NULL;
    if (errors != c->diagnostics->error_count && !builtin->is_measure && !is_call_to(call, "emit"))
        return expand_failed(e, syntax);
    if (folded || wants_value || !(builtin->flags & BUILTIN_PRINTS_ALONE))
        return folded ? folded : call;
    return make_call(c, "print", call->span, call);
}

static void suggest_from(Suggestion *suggestion, const Table *table) {
    table_each (entry, table)
        if (!starts_with(entry->key, "_"))
            suggestion_offer(suggestion, entry->key);
}

static void report_unknown(Expander *e, const Node *syntax) {
    Compiler *c = e->c;
    Span span = expander_span(e, syntax);
    const char *name = syntax->text, *refusal = builtin_refusal(name);
    if (!e->site.file && span.end - span.start > strlen(name) &&
        starts_with(span.file->text + span.start, name))
        span.end = span.start + (uint32_t)strlen(name);
    if (refusal) {
        diagnostic_help(error_at(c, span, "useq has no `%s`", name), "%s", refusal);
        return;
    }
    Suggestion suggestion = {.word = name};
    if (syntax->kind == NODE_NAME && e->sees_fields && e->block->subject) {
        report_no_field(c, e->block->subject, name, span, suggestion);
        return;
    }
    Arguments arguments = bare_arguments(e);
    vec_each (argument, &arguments)
        suggestion_offer(&suggestion, argument->name);
    suggest_from(&suggestion, &e->expressions);
    builtin_suggest(&suggestion);
    for (size_t i = 0; syntax->kind == NODE_NAME && i < header_constant_count; i++)
        suggestion_offer(&suggestion, header_constants[i].name);
    for (const Scope *scope = e->scope; scope; scope = scope->parent) {
        suggest_from(&suggestion, &scope->macros);
        if (syntax->kind == NODE_NAME)
            suggest_from(&suggestion, &scope->constants);
    }
    diagnostic_suggest(
        error_at(c, span, "unknown %s `%s`", syntax->kind == NODE_CALL ? "function" : "name", name),
        &suggestion);
}

static void report_wrong_arguments(Expander *e, const Macro *macro, const Node *syntax) {
    Node signature = {.kind = NODE_CALL, .text = syntax->text, .list = macro->syntax->parameters};
    diagnostic_help(error_at(e->c, expander_span(e, syntax),
                             "these are not the arguments that `%s` takes", syntax->text),
                    "write `%s`", syntax_text(e->c->arena, &signature));
}

// A header's #define, or else one of the kernel's enumerators.
static Node *expand_constant(Expander *e, const Node *syntax) {
    Wide defined = 0;
    if (find_header_constant(syntax->text, &defined))
        return make_integer(e->c, expander_span(e, syntax), defined);
    int64_t value = 0;
    const CType *type = kernel_enum_with(e->c->kernel, syntax->text, &value);
    if (!type)
        return NULL;
    Node *number = make_integer(e->c, expander_span(e, syntax), value);
    if (type->labels && !e->scope->is_library)
        name_enumerator(e->c, number, syntax->text, type);
    return number;
}

Node *expand_name(Expander *e, const Node *syntax, bool wants_value) {
    Compiler *c = e->c;
    bool is_bare = syntax->kind == NODE_NAME, in_library = e->scope->is_library;
    const Closure *closure = is_bare ? table_get(&e->expressions, syntax->text) : NULL;
    if (closure)
        return expand_as(closure->caller, closure->syntax, wants_value);
    Node *node = NULL;
    const Macro *near = NULL;
    for (const Scope *scope = e->scope; scope && !node; scope = scope->parent) {
        if (scope == c->library && is_bare)
            node = expand_field(e, syntax);
        if (!node)
            node = expand_in_scope(e, scope, syntax, wants_value, &near);
    }
    if (node)
        return node;
    const Builtin *builtin = builtin_find(syntax->text);
    if (builtin && (builtin->name[0] != '_' || in_library))
        return expand_builtin(e, builtin, syntax, wants_value);
    if (is_bare && in_library && equal(syntax->text, "__on_source"))
        return make_bool(c, expander_span(e, syntax), e->block->subject != NULL);
    if (is_bare && equal(syntax->text, "null"))
        return node_new(c->arena, NODE_NULL, expander_span(e, syntax));
    node = is_bare && !near ? expand_constant(e, syntax) : NULL;
    if (node)
        return node;
    if (near)
        report_wrong_arguments(e, near, syntax);
    else
        report_unknown(e, syntax);
    return expand_failed(e, syntax);
}

bool is_value_name(Expander *e, const char *name) {
    bool is_known = table_get(&e->expressions, name) || find_header_constant(name, &(Wide){0}) ||
                    builtin_find(name) ||
                    (e->block->subject && find_field(e->block->subject, name) != NONE);
    for (const Scope *scope = e->scope; scope; scope = scope->parent)
        is_known |= table_get(&scope->macros, name) || table_get(&scope->constants, name);
    return is_known;
}

static bool is_keyword(const Expander *e, const Node *syntax, const char *word) {
    return syntax->kind == NODE_NAME && equal(syntax->text, word) &&
           !table_get(&e->expressions, word);
}

Node *expand_special_member(Expander *e, const Node *syntax) {
    const Node *owner = syntax->left;
    Span span = expander_span(e, syntax);
    if (is_keyword(e, owner, "args") && e->block->subject) {
        Node *field = source_field(e, syntax);
        if (!field)
            report_no_field(e->c, e->block->subject, syntax->text, span,
                            (Suggestion){.word = syntax->text});
        return field ? field : expand_failed(e, syntax);
    }
    bool is_other = owner->kind == NODE_INDEX && is_keyword(e, owner->left, "self");
    if (!is_other && !is_keyword(e, owner, "self"))
        return NULL;
    if (!is_other && refuse_in_listener(e, BUILTIN_OF_TASK, span))
        return expand_failed(e, syntax);
    Node *node =
        make_named(e->c, NODE_SELF, span, syntax->text, is_other ? expand(e, owner->right) : NULL);
    node->store = scope_store(e->c, e->scope, STORE_SELF,
                              arena_printf(e->c->arena, "self.%s", syntax->text), span);
    node->store->is_named = true;
    return node;
}
