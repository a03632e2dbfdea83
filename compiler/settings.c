// `config = { ... }`, and the environment variables that override it.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "compiler/program.h"

typedef struct {
    const char *name;
    size_t offset;
    uint64_t least, most;
    const char *const *choices; // in place of a number: its index here
    const char *old_name;
} Setting;

static const char *const missing_choices[] = {"", "ignore", "warn", "error", NULL};
static const char *const stack_choices[] = {"bpftrace", "perf", "raw", NULL};

static const Setting settings[] = {
    {"max_map_keys", offsetof(Settings, max_map_keys), 1, 1 << 24, NULL, "map_keys_max"},
    {"max_strlen", offsetof(Settings, max_strlen), 2, 1 << 14, NULL, "strlen"},
    {"perf_rb_pages", offsetof(Settings, ring_pages), 1, 1 << 18, NULL, NULL},
    {"print_maps_on_exit", offsetof(Settings, print_maps_on_exit), 0, 1, NULL, NULL},
    {"read_tls", offsetof(Settings, read_tls), 0, 1, NULL, NULL},
    {"missing_probes", offsetof(Settings, missing_probes), 0, 0, missing_choices, NULL},
    {"stack_mode", offsetof(Settings, stack_mode), 0, 0, stack_choices, NULL},
};

// These tune parts of bpftrace that useq does not have, or raise limits that it does not set.
static const char *const needless[] = {
    "cache_user_symbols",
    "cpp_demangle",
    "lazy_symbolication",
    "license",
    "log_size",
    "max_bpf_progs",
    "max_cat_bytes",
    "max_probes",
    "max_type_res_iterations",
    "on_stack_limit",
    "show_debug_info",
    "symbol_source",
    "unstable_*",
};

static bool read_choice(const Setting *setting, const char *word, Wide *value) {
    for (size_t i = 0; word && setting->choices[i]; i++) {
        *value = i;
        if (equal(word, setting->choices[i]))
            return true;
    }
    return false;
}

static void set(Compiler *c, const Setting *setting, const char *shown_name, const Node *node) {
    Wide value = 0;
    if (setting->choices && !read_choice(setting, node->text, &value)) {
        Text choices = {0};
        for (const char *const *choice = setting->choices; *choice; choice++)
            text_printf(&choices, "%s%s", choices.length ? ", " : "", *choice);
        error_at(c, node->span, "%s is one of: %s", shown_name, text_finish(&choices, c->arena));
    } else if (!setting->choices && (!constant_value(NULL, node, &value) ||
                                     value < setting->least || value > setting->most)) {
        error_at(c, node->span, "%s is a number from %llu to %llu", shown_name,
                 (unsigned long long)setting->least, (unsigned long long)setting->most);
    } else {
        uint64_t number = (uint64_t)value;
        memcpy((char *)&c->settings + setting->offset, &number, sizeof number);
    }
}

static void set_text(Compiler *c, const char **text, const Binding *setting) {
    if (setting->value->kind == NODE_STRING)
        *text = setting->value->text;
    else
        error_at(c, setting->value->span, "%s is a string", setting->name.text);
}

static void apply_to_source(Compiler *c, const Binding *setting, Source *source) {
    if (equal(setting->name.text, "quiet_hint"))
        set_text(c, &source->quiet_hint, setting);
    else if (equal(setting->name.text, "target_note"))
        set_text(c, &source->target_note, setting);
    else
        error_at(c, setting->name.span, "a source's settings are `quiet_hint` and `target_note`");
}

void settings_apply(Compiler *c, const Binding *setting, Source *source) {
    if (source) {
        apply_to_source(c, setting, source);
        return;
    }
    const char *name = setting->name.text;
    if (strncasecmp(name, "bpftrace_", strlen("bpftrace_")) == 0)
        name += strlen("bpftrace_");
    if (strcasecmp(name, "str_trunc_trailer") == 0) {
        set_text(c, &c->settings.cut_trailer, setting);
        return;
    }
    Suggestion suggestion = {.word = name};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (strcasecmp(name, settings[i].name) == 0) {
            set(c, &settings[i], settings[i].name, setting->value);
            return;
        }
        suggestion_offer(&suggestion, settings[i].name);
    }
    for (size_t i = 0; i < COUNT_OF(needless); i++)
        if (wildcard_match(needless[i], name))
            return;
    diagnostic_suggest(error_at(c, setting->name.span, "there is no setting `%s`", name),
                       &suggestion);
}

static void apply_variable(Compiler *c, const Setting *setting, const char *prefix,
                           const char *name) {
    char *variable = arena_printf(c->arena, "%s_%s", prefix, name);
    for (char *at = variable; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    const char *text = getenv(variable), *problem = NULL;
    if (!text || !*text)
        return;
    Node *value = parse_number(c->arena, text, NO_SPAN, &problem);
    if (!value && (equal(text, "true") || equal(text, "false")))
        value = make_bool(c, NO_SPAN, equal(text, "true"));
    set(c, setting, variable, value ? value : make_named(c, NODE_STRING, NO_SPAN, text, NULL));
}

void settings_finish(Compiler *c) {
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (settings[i].old_name)
            apply_variable(c, &settings[i], "bpftrace", settings[i].old_name);
        apply_variable(c, &settings[i], "bpftrace", settings[i].name);
        apply_variable(c, &settings[i], "useq", settings[i].name);
    }
    const char *trailer = getenv("USEQ_STR_TRUNC_TRAILER");
    trailer = trailer ? trailer : getenv("BPFTRACE_STR_TRUNC_TRAILER");
    c->settings.cut_trailer = trailer ? trailer : c->settings.cut_trailer;
}
