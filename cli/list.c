// useq list: sources, probes and types.
#include <string.h>
#include <unistd.h>

#include "base/terminal.h"
#include "cli/commands.h"
#include "results/formats/json/fields.h"

// Names come from other people's binaries.
static void add_name(Text *text, const char *name, size_t width, bool utf8) {
    size_t start = text->length;
    text_add_printable(text, name, strlen(name), utf8);
    for (size_t length = text->length - start; length < width; length++)
        text_add_char(text, ' ');
}

// Ends the line with `doc`, whose further lines line up under its first.
static void add_doc(Text *text, const char *doc, size_t indent, bool utf8) {
    for (const char *line = doc ? doc : "";; text_repeat(text, " ", indent)) {
        size_t length = strcspn(line, "\n");
        text_add_printable(text, line, length, utf8);
        while (text->bytes[text->length - 1] == ' ')
            text->length--;
        text_add_char(text, '\n');
        if (!line[length] || !line[length + 1])
            return;
        line += length + 1;
    }
}

static size_t wider(size_t width, const char *string) {
    return strlen(string) + 2 > width ? strlen(string) + 2 : width;
}

static void add_source_fields(Text *text, const CatalogEntry *source, bool utf8) {
    enum { INDENT = 4 };
    size_t name_width = 0, type_width = 0;
    vec_each (field, &source->fields) {
        name_width = wider(name_width, field->name);
        type_width = wider(type_width, field->type);
    }
    vec_each (field, &source->fields) {
        text_repeat(text, " ", INDENT);
        add_name(text, field->name, name_width, utf8);
        add_name(text, field->type, type_width, utf8);
        add_doc(text, field->doc, INDENT + name_width + type_width, utf8);
    }
}

// As C declares it, and as bpftrace lists it.
static void add_declarations(Text *text, const CatalogEntry *entry, bool utf8) {
    vec_each (field, &entry->fields) {
        text_add(text, "    ");
        add_name(text, field->type, 0, utf8);
        text_add(text, *field->type && *field->name ? " " : "");
        add_name(text, field->name, 0, utf8);
        text_add(text, entry->is_type ? ";\n" : "\n");
    }
}

static void add_catalog(Arena *arena, Text *text, const Catalog *catalog, bool with_fields) {
    bool utf8 = terminal_detect(STDOUT_FILENO).utf8;
    size_t source_width = 0;
    vec_each (entry, catalog)
        if (entry->is_source)
            source_width = wider(source_width, entry->name);
    vec_each (entry, catalog) {
        add_name(text, entry->name, entry->is_source ? source_width : 0, utf8);
        if (entry->is_source) {
            // Whoever names one source wants to know about it.
            bool is_whole = with_fields || (catalog->count <= 2 && vec_last(catalog).is_source);
            add_doc(text, is_whole || !entry->doc ? entry->doc : doc_summary(arena, entry->doc),
                    source_width, utf8);
            if (is_whole)
                add_source_fields(text, entry, utf8);
            continue;
        }
        bool has_body = entry->is_type && with_fields && entry->fields.count;
        text_add(text, has_body ? " {\n" : "\n");
        if (with_fields)
            add_declarations(text, entry, utf8);
        text_add(text, has_body ? "};\n" : "");
    }
}

static void add_catalog_as_json(Text *text, const Catalog *catalog) {
    vec_each (entry, catalog) {
        text_add(text, "{");
        json_string_field(text, "type",
                          entry->is_source ? "source"
                          : entry->is_type ? "type"
                                           : "probe");
        json_string_field(text, "name", entry->name);
        json_optional_field(text, "doc", entry->doc);
        json_optional_field(text, "worse", direction_name(entry->count_worse));
        text_add(text, ",\"fields\":[");
        vec_each (field, &entry->fields) {
            json_open_item(text);
            json_string_field(text, "name", field->name);
            json_string_field(text, "type", field->type);
            json_optional_field(text, "doc", field->doc);
            json_optional_field(text, "worse", direction_name(field->worse));
            text_add(text, field->is_common ? ",\"common\":true}" : "}");
        }
        text_add(text, "]}\n");
    }
}

static bool names_script(const char *operand) {
    return equal(operand, "-") || ends_with(operand, ".useq") || ends_with(operand, ".bt") ||
           (strchr(operand, '/') && !strchr(operand, ':'));
}

static Catalog find_entries(Options *options, Diagnostics *diagnostics) {
    const char *pattern = options->operands.count ? options->operands.items[0] : "*";
    bool with_fields = options->run.is_verbose;
    if (options->program || names_script(pattern)) {
        const SourceFile *file = read_program(options, diagnostics);
        return file ? compile_catalog_of(file, with_fields, &options->compile, diagnostics)
                    : (Catalog){0};
    }
    if (options->operands.count > 1) {
        diagnostic_help(report_error(diagnostics, NO_SPAN, "list takes one pattern, not %zu",
                                     options->operands.count),
                        "put it in quotes, so that the shell leaves it alone");
        return (Catalog){0};
    }
    Catalog catalog = compile_catalog(pattern, with_fields, &options->compile, diagnostics);
    if (catalog.count || diagnostics->error_count)
        return catalog;
    Diagnostic *diagnostic = report_error(diagnostics, NO_SPAN, "nothing matches `%s`", pattern);
    Suggestion suggestion = {.word = pattern};
    Catalog sources = compile_catalog("sources", false, &options->compile, diagnostics);
    vec_each (source, &sources)
        suggestion_offer(&suggestion, source->name);
    diagnostic_suggest(diagnostic, &suggestion);
    return catalog;
}

int command_list(Options *options, Diagnostics *diagnostics) {
    Catalog catalog =
        find_target(options, diagnostics) ? find_entries(options, diagnostics) : (Catalog){0};
    process_close(&options->process);
    if (diagnostics->error_count)
        return 1;
    Text text = {0};
    if (equal(options->run.output.format->name, "json"))
        add_catalog_as_json(&text, &catalog);
    else
        add_catalog(diagnostics->arena, &text, &catalog, options->run.is_verbose);
    return print_text(&text, options->run.output.path, diagnostics);
}
