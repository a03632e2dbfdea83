// Declarations: what a file or a source names.
#include <ctype.h>

#include "compiler/program.h"

Scope *scope_new(Compiler *c, const Scope *parent, bool is_library) {
    return arena_make(c->arena, Scope, .parent = parent, .is_library = is_library);
}

Store *scope_store(Compiler *c, Scope *scope, StoreKind kind, const char *name, Span span) {
    Store *store = table_get(&scope->stores, name);
    if (store)
        return store;
    store = arena_new(c->arena, Store);
    *store = (Store){.kind = kind,
                     .name = name,
                     .span = span,
                     .is_private = scope != c->user,
                     .use = scope == c->user ? USE_WHOLE : USE_NONE,
                     .value = &type_unknown};
    table_set(c->arena, &scope->stores, name, store);
    vec_push(c->arena, &c->stores, store);
    return store;
}

static void declare_map(Compiler *c, Scope *scope, const Binding *declaration) {
    Word name = declaration->name;
    const Node *call = declaration->value;
    if (table_get(&scope->stores, name.text))
        error_at(c, name.span, "%s is declared twice", name.text);
    Store *store = scope_store(c, scope, STORE_MAP, name.text, name.span);
    const char *kind = call->kind == NODE_CALL ? call->text : "";
    if (scope->is_library && equals_one_of(kind, "__bitmap", "__marks")) {
        store->kind = equal(kind, "__marks") ? STORE_MARKS : STORE_BITMAP;
        return;
    }
    // Whether a map is per-CPU follows from what it holds.
    store->has_one_writer = scope->is_library && equal(kind, "__states");
    store->is_lru = store->has_one_writer || equal(kind, "lruhash") || equal(kind, "percpulruhash");
    store->grows = scope->is_library && equal(kind, "__growing_hash");
    Wide capacity = 0;
    if ((store->is_lru || store->grows || equal(kind, "hash") || equal(kind, "percpuhash")) &&
        call->list.count == 1 && constant_value(scope, call->list.items[0], &capacity) &&
        capacity > 0 && capacity <= 1 << 24)
        store->capacity = (uint32_t)capacity;
    else
        error_at(c, call->span, "expected `hash(N)` or `lruhash(N)`, with room for 1 to %d keys",
                 1 << 24);
}

static bool same_parameters(const MacroSyntax *left, const MacroSyntax *right) {
    if (left->parameters.count != right->parameters.count)
        return false;
    for (size_t i = 0; i < left->parameters.count; i++)
        if (left->parameters.items[i]->kind != right->parameters.items[i]->kind)
            return false;
    return true;
}

static void declare_macro(Compiler *c, Scope *scope, const MacroSyntax *syntax) {
    Macro *macro = arena_make(c->arena, Macro, syntax, scope,
                              .next = table_get(&scope->macros, syntax->name.text));
    const Node *param = table_get(&scope->constants, syntax->name.text);
    if (param && param->is_param && !syntax->parameters.count)
        error_at(c, syntax->name.span, "there is already a param named `%s`", syntax->name.text);
    for (const Macro *other = macro->next; other; other = other->next)
        if (same_parameters(syntax, other->syntax))
            diagnostic_also(error_at(c, syntax->name.span, "there are two macros named `%s`",
                                     syntax->name.text),
                            other->syntax->name.span, "the first is here");
    table_set(c->arena, &scope->macros, syntax->name.text, macro);
}

void scope_declare(Compiler *c, Scope *scope, const Syntax *items) {
    vec_each (definition, &items->types)
        declare_type(c, scope, *definition);
    vec_each (macro, &items->macros)
        declare_macro(c, scope, macro);
    vec_each (map, &items->maps)
        declare_map(c, scope, map);
}

Source *find_source(const Compiler *c, const Scope *from, const char *name,
                    size_t parameter_count) {
    // The user's come last, and hide the library's from all but the library.
    for (size_t i = c->sources.count; i-- > 0;) {
        Source *source = c->sources.items[i];
        if (equal(source->syntax->name.text, name) &&
            source->syntax->parameters.count == parameter_count &&
            (source->scope->is_library || !from->is_library))
            return source;
    }
    return NULL;
}

bool is_hidden_source(const Source *source) {
    return source->scope->is_library && starts_with(source->syntax->name.text, "__");
}

const char *source_usage(Compiler *c, const Source *source) {
    Text text = {0};
    text_add(&text, source->syntax->name.text);
    vec_each (parameter, &source->syntax->parameters) {
        text_add_char(&text, ':');
        for (const char *at = (*parameter)->text; *at; at++)
            text_add_char(&text, (char)toupper((unsigned char)*at));
    }
    return text_finish(&text, c->arena);
}

bool is_public_field(const Field *field) {
    return field->type && field->syntax->name.text[0] != '_';
}

const char *const counter_figure_names[FIGURE_COUNT] = {
    [FIGURE_UTILIZATION] = "utilization",
    [FIGURE_SATURATION] = "saturation",
    [FIGURE_ERRORS] = "errors",
};

bool is_defined_by_user(const Compiler *c, const char *name) {
    return table_get(&c->user->macros, name) || table_get(&c->user->constants, name);
}

bool is_counter_figure(const Compiler *c, const char *name) {
    return equals_any(name, counter_figure_names) && !is_defined_by_user(c, name);
}
