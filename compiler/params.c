// `param`: a script's constants, which its command line can change.
#include <ctype.h>
#include <string.h>

#include "compiler/program.h"
#include "grammar/typography.h"

// On the command line a dash may stand for an underscore.
static bool is_spelling_of(const char *name, const char *word, size_t length) {
    if (strlen(name) != length)
        return false;
    for (size_t i = 0; i < length; i++)
        if (word[i] != name[i] && (word[i] != '-' || name[i] != '_'))
            return false;
    return true;
}

bool option_is_named(const char *option, const char *name) {
    return starts_with(option, "--") && is_spelling_of(name, option + 2, strcspn(option + 2, "="));
}

// Null if it is no literal.
static Node *default_of(Compiler *c, const Node *syntax) {
    if (syntax->kind == NODE_UNARY && syntax->op == OP_NEGATE &&
        (syntax->left->kind == NODE_INTEGER || syntax->left->kind == NODE_FRACTION))
        return parse_number(c->arena, arena_printf(c->arena, "-%s", syntax->left->text),
                            syntax->span, &(const char *){NULL});
    bool is_literal = syntax->kind == NODE_INTEGER || syntax->kind == NODE_FRACTION ||
                      syntax->kind == NODE_STRING || syntax->kind == NODE_BOOL;
    return is_literal ? node_clone(c->arena, syntax) : NULL;
}

typedef struct {
    const char *placeholder, *description;
} ParamType;

static ParamType type_of(const Node *fallback) {
    if (fallback->kind == NODE_BOOL)
        return (ParamType){NULL, "true or false"};
    if (fallback->kind == NODE_STRING)
        return (ParamType){"TEXT", "text"};
    if (fallback->unit.is_share)
        return (ParamType){"SHARE", "a share such as 80%"};
    if (unit_equal(fallback->unit, UNIT_DURATION))
        return (ParamType){"TIME", "a duration such as 50ms"};
    if (unit_equal(fallback->unit, UNIT_SIZE))
        return (ParamType){"SIZE", "a size such as 64KiB"};
    return (ParamType){"N", fallback->kind == NODE_INTEGER ? "a whole number" : "a number"};
}

static bool fits(const Node *fallback, const Node *number) {
    if (number->fraction < 0 && !unit_is_none(fallback->unit) && fallback->fraction >= 0)
        return false;
    if (number->fraction == 0 && unit_is_none(number->unit))
        return true;
    return unit_equal(number->unit, fallback->unit) &&
           (number->kind == NODE_INTEGER || fallback->kind == NODE_FRACTION);
}

static Node *read_value(Compiler *c, const ParamSyntax *param, const Node *fallback,
                        const char *option) {
    const char *equals = strchr(option, '='), *text = equals ? equals + 1 : NULL;
    const char *flag = arena_strndup(c->arena, option, strcspn(option, "="));
    ParamType type = type_of(fallback);
    if (fallback->kind == NODE_BOOL && (!text || equal(text, "true") || equal(text, "false")))
        return make_bool(c, fallback->span, !text || equal(text, "true"));
    if (!text) {
        error_at(c, NO_SPAN, "%s needs a value: %s", flag, type.description);
        return NULL;
    }
    if (fallback->kind == NODE_STRING)
        return make_named(c, NODE_STRING, fallback->span, text, NULL);
    // Someone who types 010 on a command line does not mean eight.
    const char *digits = text;
    while (digits[0] == '0' && digits[1] >= '0' && digits[1] <= '9')
        digits++;
    const char *problem = NULL;
    Node *number = parse_number(c->arena, digits, fallback->span, &problem);
    if (number && fallback->kind != NODE_BOOL && fits(fallback, number)) {
        number->kind = fallback->kind;
        number->unit = fallback->unit;
        return number;
    }
    Diagnostic *error = error_at(c, NO_SPAN, "%s takes %s, not `%s`", flag, type.description, text);
    diagnostic_also(error, param->value->span, "it has the type of its default");
    if (!explain_typed_number(error, text, fallback->unit) && !number &&
        isdigit((unsigned char)*text))
        diagnostic_help(error, "%s", problem);
    return NULL;
}

// One spelling for each value, so that 0.5s and 500ms do not look like a change.
static const char *value_text(Compiler *c, const Node *value) {
    static const char *const suffixes[] = {"s", "ms", "us", "ns", "GiB", "MiB", "KiB", "B"};
    for (size_t i = 0; value->kind == NODE_INTEGER && i < COUNT_OF(suffixes); i++) {
        const UnitSuffix *suffix = unit_suffix_find(suffixes[i]);
        if (unit_equal(suffix->unit, value->unit) && value->integer % suffix->scale == 0)
            return arena_printf(c->arena, "%.0Lf%s", (long double)value->integer / suffix->scale,
                                suffix->text);
    }
    return value->kind == NODE_STRING ? value->text : syntax_text(c->arena, value);
}

void record_param(Compiler *c, const char *name, const Node *value) {
    if (table_add_name(c->arena, &c->recorded_params, name))
        vec_push(c->arena, &c->plan->params, (PlanParam){name, value_text(c, value)});
}

static void declare_param(Compiler *c, const ParamSyntax *param) {
    Word name = param->name;
    Node *fallback = default_of(c, param->value);
    if (!fallback) {
        error_at(c, param->value->span,
                 "a param's default is a number, a string in quotes, true or false");
        return;
    }
    if (equal(name.text, "help"))
        error_at(c, name.span, "--help prints the script's own text");
    if (table_get(&c->user->constants, name.text))
        error_at(c, name.span, "`%s` is declared twice", name.text);
    Node *value = fallback;
    vec_each (option, &c->options->named) {
        Node *given =
            option_is_named(*option, name.text) ? read_value(c, param, fallback, *option) : NULL;
        value = given ? given : value;
    }
    value->is_param = true;
    record_param(c, name.text, value);
    table_set(c->arena, &c->user->constants, name.text, value);
    vec_push(c->arena, &c->script_options,
             (ScriptOption){name.text, param->doc ? param->doc : "",
                            syntax_text(c->arena, param->value), type_of(fallback).placeholder,
                            .is_param = true});
}

void declare_params(Compiler *c) {
    vec_each (file, &c->user_files)
        vec_each (param, &(*file)->params)
            declare_param(c, param);
    const Strings *arguments = &c->options->positional;
    for (size_t i = 0; i < arguments->count; i++)
        vec_push(c->arena, &c->plan->params,
                 (PlanParam){arena_printf(c->arena, "$%zu", i + 1), arguments->items[i]});
}
