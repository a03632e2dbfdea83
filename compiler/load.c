// The first pass: reads the library, the script and its imports.
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/parallel.h"
#include "compiler/builtins/builtin.h"
#include "compiler/library.h"
#include "compiler/probes/provider.h"
#include "host/kernel/machine.h"

enum { DEEPEST_IMPORT = 64 };

typedef struct {
    Compiler *c;
    Table imported; // by real path
    unsigned depth;
} FileLoader;

bool is_basic_type(void *unused, const char *name) {
    (void)unused;
    return ctype_basic(name) != NULL;
}

static const SourceFile *find_header(void *context, const char *name, bool is_system, Span span);

static const Syntax *parse_library(Compiler *c, const SourceFile *file, Span only) {
    return parse(file, &(ParseHooks){c, is_basic_type, find_header, .only = only}, c->diagnostics);
}

static const Syntax *parse_whole(Compiler *c, const SourceFile *file) {
    const Syntax *whole = table_get(&c->whole_library_files, file->name);
    if (!whole) {
        whole = parse_library(c, file, NO_SPAN);
        table_set(c->arena, &c->whole_library_files, file->name, whole);
    }
    return whole;
}

// A program uses few of the library's macros and sources, and reading them all would be a fifth of
// its start.
const Node *macro_body(Compiler *c, Macro *macro) {
    Span span = macro->syntax->span;
    if (!macro->body && macro->scope == c->library) {
        const Syntax *whole = parse_library(c, span.file, span);
        macro->body = whole->macros.count ? whole->macros.items->body : NULL;
    }
    return macro->body ? macro->body : macro->syntax->body;
}

static const Syntax *written_body(Compiler *c, const Source *source) {
    const SourceFile *file = source->syntax->name.span.file;
    if (!file || !file->is_library)
        return &source->syntax->body;
    SourceSyntax **twin = vec_find(each, &parse_whole(c, file)->sources,
                                   (*each)->name.span.start == source->syntax->name.span.start);
    return twin ? &(*twin)->body : &source->syntax->body;
}

static const SourceFile *find_library_file(const char *name) {
    for (size_t i = 0; i < library_file_count; i++)
        if (equal(library_files[i].name, name))
            return &library_files[i];
    return NULL;
}

// It is read only for a source whose file imports it, and counts as written in that source.
static bool is_part(const SourceFile *file) {
    return strchr(file->name, '/') != strrchr(file->name, '/');
}

#define ADD_ITEMS(list)                                                                            \
    vec_each (item, &part->list)                                                                   \
    vec_push(c->arena, &body->list, *item)

static void add_part(Compiler *c, Syntax *body, const Syntax *part) {
    ADD_ITEMS(types);
    ADD_ITEMS(macros);
    ADD_ITEMS(maps);
    ADD_ITEMS(fields);
    ADD_ITEMS(blocks);
}

const Syntax *source_body(Compiler *c, const Source *source) {
    const SourceFile *file = source->syntax->name.span.file;
    const Syntax *written = written_body(c, source);
    if (!file || !file->is_library || !parse_whole(c, file)->imports.count)
        return written;
    Syntax *body = arena_make(c->arena, Syntax, .settings = written->settings,
                              .count_worse = written->count_worse);
    add_part(c, body, written);
    vec_each (name, &parse_whole(c, file)->imports)
        add_part(c, body, parse_whole(c, find_library_file(name->text)));
    return body;
}

static bool names_a_value(Compiler *c, const char *name) {
    if (builtin_find(name) || table_get(&c->library->macros, name) ||
        table_get(&c->library->constants, name))
        return true;
    vec_each (source, &c->sources) {
        if (!is_hidden_source(*source) &&
            vec_any(field, &written_body(c, *source)->fields, equal(field->name.text, name)))
            return true;
    }
    return false;
}

static bool is_user_type(void *context, const char *name) {
    Compiler *c = context;
    return !names_a_value(c, name) && (ctype_basic(name) || kernel_type(c->kernel, name));
}

static const SourceFile *read_source(Compiler *c, const char *path, Span span) {
    Text text = {0};
    struct stat status;
    bool is_special = stat(path, &status) == 0 && !S_ISREG(status.st_mode);
    if (is_special || !text_read_file(&text, path, LARGEST_SCRIPT)) {
        error_at(c, span, "cannot read %s: %s", path,
                 is_special ? "it is not a regular file" : strerror(errno));
        text_free(&text);
        return NULL;
    }
    SourceFile *file = arena_new(c->arena, SourceFile);
    return source_file_from(path, &text, file, c->diagnostics) ? file : NULL;
}

// Beside the file that names it, then in the -I folders. A program given with -e has no folder, so
// the current one counts only where the name itself says `./`.
static const char *find_file(Compiler *c, const char *name, const SourceFile *from) {
    bool has_folder = from && from->name[0] != '<';
    if (name[0] == '/' || !from || (!has_folder && name[0] == '.'))
        return name;
    Strings paths = {0};
    if (has_folder) {
        const char *slash = strrchr(from->name, '/');
        int length = slash ? (int)(slash - from->name) + 1 : 0;
        vec_push(c->arena, &paths, arena_printf(c->arena, "%.*s%s", length, from->name, name));
    }
    vec_each (folder, &c->options->include_folders)
        vec_push(c->arena, &paths, arena_printf(c->arena, "%s/%s", *folder, name));
    const char **found = vec_find(path, &paths, stat(*path, &(struct stat){0}) == 0);
    return found ? *found : NULL;
}

static void report_not_found(Compiler *c, const char *name, Span span) {
    diagnostic_help(error_at(c, span, "cannot find \"%s\"", name),
                    "it is looked for beside the script and in the -I folders");
}

static const SourceFile *find_header(void *context, const char *name, bool is_system, Span span) {
    Compiler *c = context;
    const char *path = find_file(c, name, span.file);
    struct stat status;
    // The types of the system's headers come from BTF, and their constants from the library.
    if (is_system && (!path || starts_with(path, "/usr/") || starts_with(path, "/lib/")))
        return NULL;
    if (!span.file && strchr(name, '/') && name[0] != '.' && name[0] != '/' &&
        stat(name, &status) != 0)
        return NULL;
    if (!path)
        report_not_found(c, name, span);
    return path ? read_source(c, path, span) : NULL;
}

void add_sources(Compiler *c, const Syntax *syntax, Scope *parent) {
    vec_each (item, &syntax->sources) {
        Word name = (*item)->name;
        const Provider *provider = provider_find(name.text);
        const Source *twin = find_source(c, parent, name.text, (*item)->parameters.count);
        if (strchr(name.text, ':') || has_wildcard(name.text) ||
            (provider && !equal(name.text, provider->short_name ? provider->short_name : "")))
            error_at(c, name.span, "`%s` is a probe's name, so no source can take it", name.text);
        else if (twin && twin->scope->parent == parent)
            diagnostic_also(error_at(c, name.span, "there are two sources named `%s`", name.text),
                            twin->syntax->name.span, "the first is here");
        Source *source = arena_make(c->arena, Source, .syntax = *item,
                                    .scope = scope_new(c, parent, parent->is_library));
        vec_push(c->arena, &c->sources, source);
    }
}

static void declare_fields(Compiler *c, Source *source, Scope *scope, const Syntax *items) {
    vec_each (field, &items->fields) {
        int twin = find_field(source, field->name.text);
        if (twin != NONE && !source->fields.items[twin].is_common)
            error_at(c, field->name.span, "there are two fields named `%s`", field->name.text);
        add_source_field(c, source,
                         (Field){.syntax = field,
                                 .type = resolve_field_type(c, scope, field->type),
                                 .scope = scope,
                                 .is_common = scope == c->library});
    }
}

void declare_source(Compiler *c, Source *source) {
    if (source->fields.count)
        return;
    const Syntax *body = source_body(c, source);
    scope_declare(c, source->scope, body);
    vec_each (setting, &body->settings)
        settings_apply(c, setting, source);
    vec_each (file, &c->library_files)
        declare_fields(c, source, c->library, *file);
    declare_fields(c, source, source->scope, body);
}

static bool is_first_visit(FileLoader *loader, const char *path) {
    char real[PATH_MAX];
    return table_add_name(loader->c->arena, &loader->imported, realpath(path, real) ? real : path);
}

static void load_user_file(FileLoader *loader, const SourceFile *file) {
    Compiler *c = loader->c;
    ParseHooks hooks = {c, is_user_type, .find_header = find_header};
    if (loader->depth == 0)
        hooks.first_headers = c->options->include_files;
    Syntax *syntax = parse(file, &hooks, c->diagnostics);
    vec_each (name, &syntax->imports) {
        const char *path = find_file(c, name->text, file);
        if (!path && !find_library_file(name->text)) {
            report_not_found(c, name->text, name->span);
        } else if (ends_with(name->text, ".bpf.c") || ends_with(name->text, ".h")) {
            error_at(c, name->span, "useq imports scripts, not C; #include a header");
        } else if (loader->depth == DEEPEST_IMPORT) {
            error_at(c, name->span, "imports nest more than %d deep", DEEPEST_IMPORT);
        } else if (path && is_first_visit(loader, path)) {
            const SourceFile *imported = read_source(c, path, name->span);
            loader->depth++;
            if (imported)
                load_user_file(loader, imported);
            loader->depth--;
        }
    }
    vec_push(c->arena, &c->user_files, syntax);
    vec_push(c->arena, &c->user_texts, file->text);
    add_sources(c, syntax, c->user);
}

void define_constant(Compiler *c, const char *name, Node *value) {
    table_set(c->arena, &c->library->constants, name, value);
}

// What the library needs to know of this run and this machine.
static void define_facts(Compiler *c) {
    static const char *const kinds[] = {"none", "command", "process", "cgroup", "set"};
    const Target *target = &c->options->target;
    const char *kind = kinds[target_confines(target) ? target->kind : TARGET_NONE];
    int64_t subsystem = -1;
    if (target->cgroup_controller &&
        !kernel_enumerator(
            c->kernel, arena_printf(c->arena, "%s_cgrp_id", target->cgroup_controller), &subsystem))
        error_at(c, NO_SPAN, "the kernel's BTF has no `%s` cgroup controller",
                 target->cgroup_controller);
    define_constant(c, "__target", make_named(c, NODE_STRING, NO_SPAN, kind, NULL));
    define_constant(c, "__target_pid", make_integer(c, NO_SPAN, target->pid));
    define_constant(c, "__target_is_listed", make_bool(c, NO_SPAN, target->other_pids != NULL));
    define_constant(c, "__target_cgroup", make_integer(c, NO_SPAN, target->cgroup_id));
    define_constant(c, "__target_subsystem", make_integer(c, NO_SPAN, subsystem));
    define_constant(c, "__has_command", make_bool(c, NO_SPAN, target->command_pid != 0));
    define_constant(c, "__target_has_pids",
                    make_bool(c, NO_SPAN, target_confines(target) && target->pids.count));
    define_constant(c, "__target_has_groups",
                    make_bool(c, NO_SPAN, target_confines(target) && target_has_groups(target)));
    define_constant(c, "__target_marks", make_integer(c, NO_SPAN, target_mark_mask(target)));
    for (size_t i = 0; target_confines(target) && i < target->groups.count; i++)
        vec_push(c->arena, &c->plan->group_names, target->groups.items[i]);
    define_constant(c, "__in_pid_namespace", make_bool(c, NO_SPAN, machine_in_pid_namespace()));
    define_constant(c, "PAGE_SIZE", make_integer(c, NO_SPAN, getpagesize()));
    define_constant(c, "PAGE_SHIFT", make_integer(c, NO_SPAN, __builtin_ctz(getpagesize())));
    define_constant(c, "__cpu_count", make_integer(c, NO_SPAN, c->plan->cpu_count));
    define_constant(c, "__return_address_size",
                    make_integer(c, NO_SPAN, c->arch->first_stack_argument));
    define_constant(c, "__has_link_register", make_bool(c, NO_SPAN, c->arch->link.size != 0));
    define_constant(c, "__thread_local_step", make_integer(c, NO_SPAN, c->arch->thread_local_step));
#define SHARE(constant) define_constant(c, "__" #constant, make_integer(c, NO_SPAN, constant))
    SHARE(FIRST_GO_STACK_ARGUMENT);
    SHARE(FOLLOW_FOUND), SHARE(FOLLOW_BORN), SHARE(FOLLOW_JOINED), SHARE(FOLLOW_STRANDED);
    SHARE(SITE_KERNEL_RETURN), SHARE(SITE_ENTRY), SHARE(SITE_RETURN), SHARE(SITE_AFTER_CALL);
    SHARE(SITE_TAIL_CALL), SHARE(SITE_LOOP), SHARE(SITE_ANY_JUMP), SHARE(SITE_IN_GO);
    SHARE(CALL_MAY_END_UNSEEN), SHARE(CALL_IS_UNCOUNTED);
    SHARE(CALL_TAKES_GO_REGISTERS), SHARE(CALL_TAKES_STACK);
    SHARE(LONGEST_GROUP_PATH), SHARE(PATH_KEY_PRIME);
#undef SHARE
    define_constant(c, "__compat_syscalls", make_integer(c, NO_SPAN, COMPAT_SYSCALL_BASE));
}

// A process may have OpenSSL in any of its files. A program that has yet to start is not known.
static void define_tls_facts(Compiler *c) {
    const Target *target = &c->options->target;
    bool is_running =
        target->kind == TARGET_PROCESS || (target->kind == TARGET_SET && !target->command_pid);
    const char *files = is_running ? "*" : "libssl";
    define_constant(c, "__tls_files", make_named(c, NODE_STRING, NO_SPAN, files, NULL));
    define_constant(c, "__reads_tls",
                    make_bool(c, NO_SPAN, c->settings.read_tls && target_confines(target)));
}

static void parse_outlines(Compiler *c) {
    ParseHooks hooks = {c, is_basic_type, find_header, .skips_bodies = true};
    for (size_t i = 0; i < library_file_count; i++)
        if (!is_part(&library_files[i]))
            vec_push(c->arena, &c->library_files, parse(&library_files[i], &hooks, c->diagnostics));
}

// The two take about as long as each other, and share nothing.
static void read_btf_or_library(void *compiler, size_t index) {
    Compiler *c = compiler;
    if (index == 0)
        kernel_types_problem(c->kernel);
    else
        parse_outlines(c);
}

void load_pass(Compiler *c, const SourceFile *file) {
    c->library = scope_new(c, NULL, true);
    c->user = scope_new(c, c->library, false);
    define_facts(c);
    if (c->expects_btf && parallel_cpu_count() > 1)
        parallel_each(2, 2, read_btf_or_library, c);
    else
        parse_outlines(c);
    vec_each (syntax, &c->library_files) {
        add_sources(c, *syntax, c->library);
        scope_declare(c, c->library, *syntax);
    }
    if (!file)
        return;
    FileLoader loader = {.c = c};
    is_first_visit(&loader, file->name);
    load_user_file(&loader, file);
    if (c->diagnostics->error_count)
        return;
    declare_params(c);
    vec_each (syntax, &c->user_files) {
        scope_declare(c, c->user, *syntax);
        vec_each (setting, &(*syntax)->settings)
            settings_apply(c, setting, NULL);
        vec_each (field, &(*syntax)->fields)
            error_at(c, field->name.span, "a field belongs inside a `source`");
    }
    settings_finish(c);
    define_tls_facts(c);
}
