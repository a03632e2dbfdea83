// Completion inside -e. The program is unfinished, so this looks at its words and does not parse.
#include <ctype.h>
#include <string.h>

#include "cli/complete.h"

void completion_offer(Completion *completion, const char *word, const char *help) {
    if (!starts_with(word, completion->stem))
        return;
    text_add_printable(&completion->lines, word, strlen(word), false);
    text_add_char(&completion->lines, '\t');
    const char *summary = help ? doc_summary(completion->arena, help) : "";
    text_add_printable(&completion->lines, summary, strlen(summary), true);
    text_add_char(&completion->lines, '\n');
}

// Whatever goes wrong, such as a lack of privilege, only means that there is less to offer.
static Catalog look_up(Arena *arena, const char *pattern, bool with_fields) {
    Diagnostics *quiet = arena_make(arena, Diagnostics, .arena = arena);
    return compile_catalog(pattern, with_fields, arena_new(arena, CompileOptions), quiet);
}

// Of "call:PATH:FUNCTION", "call".
static const char *source_name(Arena *arena, const CatalogEntry *source) {
    return arena_strndup(arena, source->name, strcspn(source->name, ":"));
}

void complete_subject(Completion *completion, const char *stem, const char *source_suffix) {
    Arena *arena = completion->arena;
    completion->stem = stem;
    bool is_probe = strchr(stem, ':');
    Catalog catalog =
        look_up(arena, is_probe ? arena_printf(arena, "%s*", stem) : "sources", false);
    const char *previous = "";
    vec_each (entry, &catalog) {
        const char *word = entry->name;
        if (entry->is_source)
            word = arena_printf(arena, "%s%s", source_name(arena, entry), source_suffix);
        else if (strchr(word + strnlen(word, strlen(stem)), ':'))
            word = arena_strndup(arena, word, strlen(stem) + strcspn(word + strlen(stem), ":") + 1);
        if (!equal(word, previous))
            completion_offer(completion, word, entry->doc);
        previous = word;
    }
    if (!is_probe)
        completion_offer(completion, "tracepoint:", "A tracepoint of the kernel.");
}

static void offer_fields(Completion *completion, const char *subject) {
    Arena *arena = completion->arena;
    const char *name = arena_strndup(arena, subject, strcspn(subject, ":"));
    Catalog catalog = look_up(arena, "sources", false);
    const CatalogEntry *found = vec_find(source, &catalog, equal(source_name(arena, source), name));
    if (!found && strchr(subject, ':'))
        found = look_up(arena, subject, true).items;
    for (size_t i = 0; found && i < found->fields.count; i++) {
        const CatalogField *field = &found->fields.items[i];
        completion_offer(completion,
                         arena_printf(arena, "%s%s", found->is_source ? "" : "args.", field->name),
                         field->doc ? field->doc : field->type);
    }
}

static void offer_measures(Completion *completion) {
    Strings names = compile_measure_names(completion->arena);
    vec_push(completion->arena, &names, "trace");
    vec_push(completion->arena, &names, "use");
    vec_each (name, &names)
        completion_offer(completion, arena_printf(completion->arena, "%s(", *name), NULL);
    static const char *const figures[] = {"utilization", "saturation", "errors"};
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        completion_offer(completion, figures[i], NULL);
}

// The query or block that the program ends in. A line that starts with a space goes on with one.
static const char *last_item(const char *program) {
    const char *item = program;
    int depth = 0;
    for (const char *at = program; *at; at++) {
        depth += (*at == '{' || *at == '(') - (*at == '}' || *at == ')');
        if (!depth && (*at == ';' || *at == '}' || (*at == '\n' && at[1] != ' ')))
            item = at + 1;
    }
    return item + strspn(item, " \t\n");
}

static bool is_in_brackets(const char *text) {
    int depth = 0;
    for (; *text; text++)
        depth += (*text == '(') - (*text == ')');
    return depth > 0;
}

// `before` is what lies between the subject and the stem.
static void complete_body(Completion *completion, const char *subject, const char *before) {
    static const char *const clauses[] = {"as", "by", "where", "top", "every"};
    size_t length = strlen(before);
    while (length && before[length - 1] == ' ')
        length--;
    const char *trimmed = arena_strndup(completion->arena, before, length);
    bool is_block = strchr("{/", before[strspn(before, " ")]) && length;
    bool has_clause = strstr(before, " by ") || strstr(before, " where ");
    bool follows_value = length && (isalnum((unsigned char)before[length - 1]) ||
                                    strchr(")\"%", before[length - 1]));
    if (ends_with(trimmed, " as") || ends_with(trimmed, " top") || ends_with(trimmed, " every"))
        return;
    if (is_block || is_in_brackets(before) || ends_with(trimmed, " by") ||
        ends_with(trimmed, " where") || (has_clause && !follows_value))
        offer_fields(completion, subject);
    else if (!follows_value)
        offer_measures(completion);
    else
        for (size_t i = 0; i < COUNT_OF(clauses); i++)
            completion_offer(completion, clauses[i], NULL);
}

void complete_program(Completion *completion, const char *program) {
    Arena *arena = completion->arena;
    const char *item = last_item(program);
    item += starts_with(item, "check ") ? strlen("check ") : 0;
    const char *end = item + strcspn(item, " \t\n({");
    if (!*end) {
        complete_subject(completion, item, ":");
        return;
    }
    // With no space after the subject, its last colon ends it.
    const char *colon = memrchr(item, ':', (size_t)(end - item));
    bool ends_at_colon = colon && (*end == '(' || colon + 1 == end);
    const char *subject =
        arena_strndup(arena, item, (size_t)((ends_at_colon ? colon : end) - item));
    const char *stem = end + strlen(end);
    while (isalnum((unsigned char)stem[-1]) || stem[-1] == '_' || stem[-1] == '.')
        stem--;
    completion->stem = stem;
    complete_body(completion, subject, arena_strndup(arena, end, (size_t)(stem - end)));
}
