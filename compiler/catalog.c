// What there is to trace: sources, probes and types, with their fields.
#include <string.h>

#include "compiler/builtins/builtin.h"
#include "compiler/probes/provider.h"

static const char *field_type_text(Compiler *c, const Field *field) {
    const Labels *labels = field->type->labels;
    if (!labels || labels->names.count > 8 ||
        !starts_with(field->syntax->type->words.items[0], "enum "))
        return type_name_words(c->arena, field->syntax->type);
    Text text = {0};
    vec_each (label, &labels->names)
        text_printf(&text, "%s%s", text.length ? "|" : "", label->name);
    return text_finish(&text, c->arena);
}

static CatalogEntry source_entry(Compiler *c, Source *source) {
    declare_source(c, source);
    CatalogEntry entry = {.name = source_usage(c, source),
                          .is_source = true,
                          .doc = source->syntax->doc,
                          .count_worse = source_body(c, source)->count_worse};
    for (int is_common = 0; is_common < 2; is_common++) {
        vec_each (field, &source->fields)
            if (field->is_common == is_common && is_public_field(field))
                vec_push(c->arena, &entry.fields,
                         (CatalogField){field->syntax->name.text, field_type_text(c, field),
                                        field->syntax->doc, field->is_common,
                                        field->syntax->worse});
    }
    return entry;
}

static void add_probes(Compiler *c, Catalog *catalog, const Probes *probes, bool with_fields) {
    vec_each (probe, probes) {
        // A USDT probe may stand in several places.
        if (catalog->count && equal(vec_last(catalog).name, probe->plan.name))
            continue;
        CatalogEntry entry = {.name = probe->plan.name};
        Arguments arguments = with_fields ? probe_arguments(c, probe) : (Arguments){0};
        vec_each (argument, &arguments)
            vec_push(c->arena, &entry.fields,
                     (CatalogField){argument->name, .type = argument->type->name});
        vec_push(c->arena, catalog, entry);
    }
}

static void add_members(Compiler *c, CatalogEntry *entry, const CType *type) {
    if (type->labels) {
        vec_each (label, &type->labels->names)
            vec_push(c->arena, &entry->fields,
                     (CatalogField){label->name, .type = arena_printf(c->arena, "%lld",
                                                                      (long long)label->value)});
    }
    CMembers members = ctype_named_members(c->arena, type);
    vec_each (member, &members)
        vec_push(c->arena, &entry->fields,
                 (CatalogField){member->name, .type = member->type->name});
}

static void add_types(Compiler *c, Catalog *catalog, const char *pattern, bool with_fields) {
    Strings names = require_btf(c, NO_SPAN) ? kernel_type_names(c->kernel, pattern) : (Strings){0};
    vec_each (name, &names) {
        CatalogEntry entry = {.name = *name, .is_type = true};
        const CType *type = with_fields ? kernel_type(c->kernel, *name) : NULL;
        if (type)
            add_members(c, &entry, type);
        vec_push(c->arena, catalog, entry);
    }
}

static void add_matches(Compiler *c, Catalog *catalog, const char *pattern, bool with_fields) {
    bool sources_only = equal(pattern, "sources");
    vec_each (source, &c->sources)
        if (!is_hidden_source(*source) &&
            (sources_only || wildcard_match(pattern, (*source)->syntax->name.text)))
            vec_push(c->arena, catalog, source_entry(c, *source));
    if (sources_only || (catalog->count && !has_wildcard(pattern)))
        return;
    // A bare word finds the probes that mention it.
    if (!strchr(pattern, ':') && !has_wildcard(pattern))
        pattern = arena_printf(c->arena, provider_find(pattern) ? "%s:*" : "*%s*", pattern);
    Probes probes = list_probes(c, pattern);
    add_probes(c, catalog, &probes, with_fields);
}

Catalog compile_catalog(const char *pattern, bool with_fields, const CompileOptions *options,
                        Diagnostics *diagnostics) {
    Compiler *c = compiler_open(options, diagnostics);
    load_pass(c, NULL);
    Catalog catalog = {0};
    if (starts_with(pattern, "struct ") || starts_with(pattern, "union ") ||
        starts_with(pattern, "enum "))
        add_types(c, &catalog, pattern, with_fields);
    else
        add_matches(c, &catalog, pattern, with_fields);
    return catalog;
}

Catalog compile_catalog_of(const SourceFile *file, bool with_fields, const CompileOptions *options,
                           Diagnostics *diagnostics) {
    Compiler *c = compiler_open(options, diagnostics);
    load_pass(c, file);
    if (!diagnostics->error_count)
        resolve_pass(c);
    Catalog catalog = {0};
    vec_each (source, &c->used_sources)
        vec_push(c->arena, &catalog, source_entry(c, *source));
    vec_each (block, &c->blocks)
        if ((*block)->scope == c->user)
            add_probes(c, &catalog, &(*block)->probes, with_fields);
    return catalog;
}

Strings compile_measure_names(Arena *arena) {
    Strings names = {0};
    for (const Builtin *measure = measure_builtins; measure->name; measure++)
        if (measure->measure != MEASURE_SERIES) // which only a block can use
            vec_push(arena, &names, measure->name);
    return names;
}
