#include "compiler/compiler.h"

#include "compiler/program.h"
#include "grammar/typography.h"
#include "host/kernel/machine.h"

static void compiler_close(void *compiler) {
    Compiler *c = compiler;
    binaries_close(c->binaries);
    tracefs_close(c->tracefs);
    kernel_types_close(c->kernel);
}

Compiler *compiler_open(const CompileOptions *options, Diagnostics *diagnostics) {
    Arena *arena = diagnostics->arena;
    Compiler *c = arena_make(
        arena, Compiler, .arena = arena, .diagnostics = diagnostics, .options = options,
        .arch = arch_native(), .kernel = kernel_types_open(arena), .tracefs = tracefs_open(arena),
        .kallsyms = kallsyms_open(arena), .binaries = binaries_open(arena),
        .settings = {.print_maps_on_exit = true, .read_tls = true, .cut_trailer = ".."},
        .self_map = NONE, .plan = arena_new(arena, Plan));
    *c->plan = (Plan){.cpu_count = machine_possible_cpus(),
                      .event_map = NONE,
                      .gate_map = NONE,
                      .target_map = NONE,
                      .mark_map = NONE,
                      .meter_map = NONE,
                      .site_map = NONE,
                      .self_table = NONE,
                      .sighting_map = NONE,
                      .stacks = {NONE, NONE},
                      .held_stacks.map = NONE,
                      .unwinder = {NONE, NONE, NONE, NONE}};
    arena_on_free(arena, compiler_close, c);
    return c;
}

static void print_core(const Compiler *c, Text *text) {
    vec_each (block, &c->blocks) {
        text_add(text, block == c->blocks.items ? "" : "\n");
        vec_each (probe, &(*block)->probes)
            text_printf(text, "%s%s", probe == (*block)->probes.items ? "" : ",\n",
                        probe->plan.name);
        text_add(text, " ");
        syntax_print(text, (*block)->body, 0);
        text_add(text, "\n");
    }
}

bool asks_for_help(const CompileOptions *options) {
    return vec_any(argument, &options->named, equal(*argument, "--help"));
}

typedef void Pass(Compiler *c);

// These go on after an error, so that one run reports several.
static void run_each(Compiler *c, Pass *const *passes) {
    for (; *passes && !c->cannot_go_on; passes++)
        (*passes)(c);
}

// Only expanding finds getopt(), but a probe that this machine lacks must not stand in the way.
static void explain_script(Compiler *c, const char *name, Text *text) {
    Diagnostics *shown = c->diagnostics, unseen = {.arena = c->arena};
    c->diagnostics = &unseen;
    run_each(c, (Pass *const[]){resolve_pass, expand_pass, query_pass, NULL});
    c->diagnostics = shown;
    print_script_usage(c, name, text);
}

static void run_passes(Compiler *c, Text *emitted) {
    run_each(c, (Pass *const[]){resolve_pass, expand_pass, query_pass, deferred_pass,
                                check_script_options, inline_pass, pair_pass, prune_pass, fuse_pass,
                                split_pass, check_pass, lower_pass, NULL});
    if (!c->diagnostics->error_count)
        layout_pass(c);
    if (c->diagnostics->error_count)
        return;
    if (c->plan->only_counters && c->options->emit != EMIT_NOTHING)
        error_at(c, NO_SPAN, "this program reads only counters, so it has no code");
    else if (c->options->emit == EMIT_CORE)
        print_core(c, emitted);
    else if (!c->plan->only_counters)
        generate_pass(c, emitted);
}

const Plan *compile(const SourceFile *file, const CompileOptions *options, Diagnostics *diagnostics,
                    Text *emitted) {
    Compiler *c = compiler_open(options, diagnostics);
    c->plan->program_text = file->text;
    c->expects_btf = true;
    load_pass(c, file);
    if (!diagnostics->error_count && asks_for_help(options))
        explain_script(c, file->name, emitted);
    else if (!diagnostics->error_count)
        run_passes(c, emitted);
    explain_typography(diagnostics);
    kernel_types_close(c->kernel);
    return diagnostics->error_count ? NULL : c->plan;
}

bool compile_params(const SourceFile *file, const CompileOptions *options, Arena *arena,
                    Params *params) {
    Arena own = {0};
    Diagnostics unseen = {.arena = &own};
    CompileOptions bare = {.include_folders = options->include_folders,
                           .include_files = options->include_files};
    Compiler *c = compiler_open(&bare, &unseen);
    load_pass(c, file);
    vec_each (option, &c->script_options)
        vec_push(arena, params, (Param){arena_strdup(arena, option->name), !option->placeholder});
    arena_free(&own);
    return !unseen.error_count;
}
