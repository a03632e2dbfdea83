// GFP flags are #defines that change between kernels. But the kernel prints them in a tracepoint,
// whose format has a table of `{(unsigned long)EXPRESSION, "NAME"}`.
#include <string.h>

#include "compiler/builtins/builtin.h"
#include "grammar/defines.h"

// Leaves out the casts, and puts numbers in the place of the kernel's enumerators.
static void add_expression(Compiler *c, Text *text, const char *at, const char *end) {
    while (at < end) {
        const char *inside = skip_blanks(at + 1), *next = unit_end(at);
        int64_t value = 0;
        if (*at == '(' && (starts_with(inside, "gfp_t)") || starts_with(inside, "unsigned long)")))
            next = strchr(inside, ')') + 1;
        else if (*at == '_' &&
                 kernel_enumerator(c->kernel, arena_strndup(c->arena, at, (size_t)(next - at)),
                                   &value))
            text_printf(text, "%lld", (long long)value);
        else
            text_append(text, at, (size_t)(next - at));
        at = next;
    }
}

static void read_table(Compiler *c, const char *table) {
    Text text = {0};
    text_add(&text, "enum {");
    for (const char *at = strchr(table, '{'); at; at = strchr(at + 1, '{')) {
        const char *comma = at + strcspn(at, ","), *name = *comma ? skip_blanks(comma + 1) : "";
        if (*name++ != '"')
            break;
        text_printf(&text, "%.*s = ", (int)strcspn(name, "\""), name);
        add_expression(c, &text, at + 1, comma);
        text_add(&text, ",");
    }
    text_add(&text, "}");
    SourceFile file = {.name = "", .length = text.length, .is_library = true};
    file.text = text_finish(&text, c->arena);
    Diagnostics unheard = {.arena = c->arena};
    const Syntax *syntax = parse(&file, &(ParseHooks){.is_type = is_basic_type}, &unheard);
    if (unheard.error_count || !syntax->types.count)
        return;
    vec_each (flag, &syntax->types.items[0]->members) {
        Wide mask = 0;
        if (constant_value(NULL, flag->value, &mask) && mask)
            vec_push(c->arena, &c->gfp_names.names, (Label){(int64_t)mask, flag->name});
    }
}

const Labels *gfp_names(Compiler *c) {
    if (c->gfp_names.names.count)
        return &c->gfp_names;
    const char *format = tracefs_format_text(c->tracefs, (TracepointName){"kmem", "mm_page_alloc"});
    const char *table = format ? strstr(format, "__print_flags(") : NULL;
    if (table)
        read_table(c, table);
    return &c->gfp_names;
}
