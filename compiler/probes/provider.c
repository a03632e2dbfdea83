#include "compiler/probes/provider.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const Provider *const tables[] = {
    timer_providers, tracepoint_providers, function_providers, uprobe_providers,
    usdt_providers,  allocator_providers,  syscall_providers};

static const Provider *provider_at(size_t index) {
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const Provider *provider = tables[i]; provider->name; provider++)
            if (index-- == 0)
                return provider;
    return NULL;
}

static bool is_called(const char *name, const char *candidate) {
    return candidate && strcasecmp(name, candidate) == 0;
}

const Provider *provider_find(const char *name) {
    const Provider *provider = NULL;
    for (size_t i = 0; (provider = provider_at(i)); i++)
        if (is_called(name, provider->name) ||
            (provider->short_name && equal(name, provider->short_name)) ||
            is_called(name, provider->old_name))
            break;
    return provider;
}

Arguments probe_arguments(Compiler *c, const Probe *probe) {
    return probe->provider->arguments ? probe->provider->arguments(c, probe) : (Arguments){0};
}

bool probe_has(const Probe *probe, ProviderFlag flag) {
    return probe->provider->flags & flag;
}

Probe *search_add(Search *search, const char *format, ...) {
    Arena *arena = search->c->arena;
    va_list arguments;
    va_start(arguments, format);
    const char *rest = arena_vprintf(arena, format, arguments);
    va_end(arguments);
    Probe probe = {.provider = search->provider, .attach = search->provider->attach};
    // The library's own kinds go by the name of the source that uses them.
    const Provider *provider = search->provider;
    const char *kind = provider->flags & PROVIDER_LIBRARY ? provider->usage : provider->name;
    probe.plan.name =
        arena_printf(arena, "%.*s%s%s", (int)strcspn(kind, ":"), kind, *rest ? ":" : "", rest);
    probe.plan.span = search->pattern.span;
    vec_push(arena, &search->found, probe);
    return &vec_last(&search->found);
}

Probe *search_add_hook(Search *search, const KernelHook *hook) {
    const char *module = hook->module ? hook->module : "vmlinux";
    Probe *probe = hook->kind == HOOK_ITERATOR ? search_add(search, "%s", hook->name)
                                               : search_add(search, "%s:%s", module, hook->name);
    probe->hook = *hook;
    probe->plan.btf_id = hook->btf_id;
    probe->plan.module = hook->module;
    return probe;
}

void search_miss(Search *search, const char *help, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    search->miss = (Miss){search->pattern.span, arena_vprintf(search->c->arena, format, arguments),
                          .help = help};
    va_end(arguments);
}

const char *search_help(Search *search, const Suggestion *suggestion, const char *otherwise) {
    return suggestion->best ? arena_printf(search->c->arena, "did you mean `%s`?", suggestion->best)
                            : otherwise;
}

bool search_offset(Search *search, const char **name, uint64_t *offset) {
    const char *plus = strrchr(*name, '+');
    *offset = 0;
    if (!plus || !isdigit((unsigned char)plus[1]))
        return true;
    char *end = NULL;
    *offset = strtoull(plus + 1, &end, 0);
    *name = arena_strndup(search->c->arena, *name, (size_t)(plus - *name));
    const char *problem = *end ? "the offset is not a number"
                          : search->provider->flags & PROVIDER_RETURN
                              ? "a return probe has no offset"
                          : has_wildcard(*name) ? "an offset needs one function, not a wildcard"
                                                : NULL;
    if (problem)
        error_at(search->c, search->pattern.span, "%s", problem);
    return !problem;
}

Argument register_argument(const char *name, const CType *type, Register place) {
    return (Argument){.name = name,
                      .type = type,
                      .place = AT_OPERAND,
                      .operand = {.base = place, .size = place.size}};
}

Arguments hook_arguments(Compiler *c, const Probe *probe) {
    CSignature signature = kernel_hook_signature(&probe->hook);
    if (probe->attach == ATTACH_FEXIT && signature.result->kind != CTYPE_VOID)
        vec_push(c->arena, &signature.parameters, (CParameter){"retval", signature.result});
    Arguments arguments = {0};
    uint32_t offset = 0;
    vec_each (parameter, &signature.parameters) {
        uint32_t size = (uint32_t)round_up(parameter->type->size ? parameter->type->size : 1, 8);
        // This one may be 0 or 1 in place of a pointer, so newer kernels will not follow it.
        const CType *type = parameter->type;
        if (equal(type->name, "struct kernel_siginfo *"))
            type = ctype_pointer_to(c->arena, type->target);
        vec_push(c->arena, &arguments,
                 (Argument){parameter->name, type, AT_CONTEXT, offset, size, {.size = 0}, true});
        offset += size;
    }
    return arguments;
}

// The text that `$name` stands for, where `text` is past the dollar sign; or null.
static const char *parameter_at(const Scope *scope, const char *text, size_t *length) {
    for (*length = 0; isalnum((unsigned char)text[*length]) || text[*length] == '_';)
        ++*length;
    const Node *value = NULL;
    for (; scope && !value; scope = scope->parent)
        value = table_find(&scope->constants, text, *length);
    return value && (value->kind == NODE_STRING || value->is_param) ? value->text : NULL;
}

Strings split_pattern(Compiler *c, const Scope *scope, const char *text) {
    size_t length = 0;
    Strings parts = {0};
    Text part = {0};
    bool is_quoted = false;
    for (;; text++) {
        if (!*text || (*text == ':' && !is_quoted)) {
            vec_push(c->arena, &parts, text_finish(&part, c->arena));
            if (!*text)
                return parts;
        } else if (*text == '"') {
            is_quoted = !is_quoted;
        } else if (*text == '$' && !is_quoted && isdigit((unsigned char)text[1])) {
            char *end = NULL;
            unsigned long number = strtoul(text + 1, &end, 10);
            if (number >= 1 && number <= c->options->positional.count)
                text_add(&part, c->options->positional.items[number - 1]);
            text = end - 1;
        } else if (*text == '$' && parameter_at(scope, text + 1, &length)) {
            text_add(&part, parameter_at(scope, text + 1, &length));
            text += length;
        } else {
            text += *text == '\\' && text[1];
            text_add_char(&part, *text);
        }
    }
}

static void report_unknown_subject(Compiler *c, Word pattern, const char *name) {
    if (equals_one_of(name, "asyncwatchpoint", "aw", "self", "bench", "test")) {
        error_at(c, pattern.span, "useq has no `%s` probes", name);
        return;
    }
    Diagnostic *error =
        error_at(c, pattern.span, "there is no source or kind of probe named `%s`", name);
    vec_each (source, &c->sources) {
        if (!equal((*source)->syntax->name.text, name))
            continue;
        error->message = arena_printf(c->arena, "this is not how the source `%s` is named", name);
        diagnostic_help(error, "write `%s`", source_usage(c, *source));
    }
    if (error->remarks.count)
        return;
    Suggestion suggestion = {.word = name};
    vec_each (source, &c->sources)
        if (!is_hidden_source(*source))
            suggestion_offer(&suggestion, (*source)->syntax->name.text);
    for (size_t i = 0; provider_at(i); i++)
        if (!(provider_at(i)->flags & PROVIDER_LIBRARY))
            suggestion_offer(&suggestion, provider_at(i)->name);
    if (!diagnostic_suggest(error, &suggestion))
        diagnostic_help(error, "`useq list` shows the sources and probes");
}

Search search_probes(Compiler *c, const Scope *scope, Word pattern, bool is_listing) {
    Search search = {.c = c,
                     .pattern = pattern,
                     .is_listing = is_listing,
                     .wants_suggestion = !is_listing && c->missed_patterns <= MAX_SUGGESTIONS};
    Strings parts = split_pattern(c, scope, pattern.text);
    search.provider = provider_find(parts.items[0]);
    search.parts = (Strings){parts.items + 1, parts.count - 1, parts.count - 1};
    if (!search.provider) {
        report_unknown_subject(c, pattern, parts.items[0]);
    } else if (search.parts.count < search.provider->least ||
               search.parts.count > search.provider->most) {
        error_at(c, pattern.span, "write this kind of probe as `%s`", search.provider->usage);
    } else {
        search.provider->search(&search);
        if (!search.found.count && !search.miss.message)
            search_miss(&search, "`useq list` shows the probes", "no probe matches `%s`",
                        pattern.text);
        // The library tries probes that a kernel may well lack.
        c->missed_patterns +=
            !search.found.count && pattern.span.file && !pattern.span.file->is_library;
    }
    return search;
}

Probes list_probes(Compiler *c, const char *pattern) {
    Strings parts = split_pattern(c, NULL, pattern);
    const Provider *only = parts.count > 1 ? provider_find(parts.items[0]) : NULL;
    if (only && parts.count > only->least)
        return search_probes(c, NULL, (Word){pattern, NO_SPAN}, true).found;
    if (only)
        pattern = arena_printf(c->arena, "%s%s", only->name, strchr(pattern, ':'));
    Probes found = {0};
    for (size_t i = 0; provider_at(i); i++) {
        const Provider *provider = provider_at(i);
        if (only ? provider != only : !provider->everything || provider->flags & PROVIDER_RETURN)
            continue;
        const char *everything = provider->everything ? provider->everything : pattern;
        Probes all = search_probes(c, NULL, (Word){everything, NO_SPAN}, true).found;
        vec_each (probe, &all)
            if (wildcard_match(pattern, probe->plan.name))
                vec_push(c->arena, &found, *probe);
    }
    return found;
}

void doubt_checks(const Block *block, const char *reason) {
    vec_each (check, &block->checks)
        (*check)->plan.goal->probe_doubt = reason;
}

void doubt_probes(Compiler *c, const Block *block, const char *reason) {
    if (c->settings.missing_probes == MISSING_IGNORE)
        return;
    doubt_checks(block, reason);
    warn_at(c, block->probes.items[0].plan.span, "%s", reason);
}
