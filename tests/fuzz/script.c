// The lexer, the parser and every pass up to `--emit core`, with the printing of their messages.
#include <stdlib.h>
#include <string.h>

#include "compiler/compiler.h"
#include "compiler/program.h"
#include "grammar/parse.h"
#include "tests/fuzz/fuzz.h"

// The linker sends the compiler's calls to these. Reading the kernel's types and the standard
// library afresh would take far longer than compiling, and a wildcard in a path must not wander
// through the machine's files.
KernelTypes *shared_types(Arena *) __asm__("__wrap_kernel_types_open");
Tracefs *shared_tracefs(Arena *) __asm__("__wrap_tracefs_open");
Kallsyms *shared_kallsyms(Arena *) __asm__("__wrap_kallsyms_open");
void keep_types(KernelTypes *) __asm__("__wrap_kernel_types_close");
void keep_tracefs(Tracefs *) __asm__("__wrap_tracefs_close");
Strings locate_subject(Binaries *, const char *, int) __asm__("__wrap_binaries_locate");
Syntax *parse_once(const SourceFile *, const ParseHooks *, Diagnostics *) __asm__("__wrap_parse");
Syntax *parse_anew(const SourceFile *, const ParseHooks *, Diagnostics *) __asm__("__real_parse");
void close_types(KernelTypes *) __asm__("__real_kernel_types_close");
void close_tracefs(Tracefs *) __asm__("__real_tracefs_close");
KernelTypes *open_types(Arena *) __asm__("__real_kernel_types_open");
Tracefs *open_tracefs(Arena *) __asm__("__real_tracefs_open");
Kallsyms *open_kallsyms(Arena *) __asm__("__real_kallsyms_open");

enum { INPUTS_KEPT_FOR = 2000 };

static struct {
    Arena arena;
    KernelTypes *types;
    Tracefs *tracefs;
    Kallsyms *kallsyms;
    Table library; // trees, by their file and the part of it that was read
    size_t inputs;
} kept; // NOLINT(*-non-const-global-variables): the wrappers are passed no context

KernelTypes *shared_types(Arena *arena) {
    (void)arena;
    return kept.types = kept.types ? kept.types : open_types(&kept.arena);
}

Tracefs *shared_tracefs(Arena *arena) {
    (void)arena;
    return kept.tracefs = kept.tracefs ? kept.tracefs : open_tracefs(&kept.arena);
}

Kallsyms *shared_kallsyms(Arena *arena) {
    (void)arena;
    return kept.kallsyms = kept.kallsyms ? kept.kallsyms : open_kallsyms(&kept.arena);
}

Syntax *parse_once(const SourceFile *file, const ParseHooks *hooks, Diagnostics *diagnostics) {
    if (!file->is_library)
        return parse_anew(file, hooks, diagnostics);
    const uintptr_t part[] = {(uintptr_t)file, hooks->skips_bodies, hooks->only.end};
    if (!table_find(&kept.library, part, sizeof part))
        table_put(&kept.arena, &kept.library, part, sizeof part,
                  parse_anew(file, hooks, &(Diagnostics){.arena = &kept.arena}));
    return table_find(&kept.library, part, sizeof part);
}

void keep_types(KernelTypes *types) {
    (void)types;
}

void keep_tracefs(Tracefs *tracefs) {
    (void)tracefs;
}

Strings locate_subject(Binaries *binaries, const char *name, int pid) {
    static const char *subject[] = {FUZZ_SUBJECT};
    (void)binaries, (void)pid;
    return (Strings){subject, starts_with(name, "./"), 1};
}

static void print_messages(Diagnostics *diagnostics) {
    char *printed = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&printed, &length);
    diagnostics_flush(diagnostics, stream);
    fclose(stream);
    free(printed);
}

// Each search leaves its answer in the kept arena.
static void forget_now_and_then(void) {
    if (++kept.inputs < INPUTS_KEPT_FOR)
        return;
    if (kept.types)
        close_types(kept.types);
    if (kept.tracefs)
        close_tracefs(kept.tracefs);
    arena_free(&kept.arena);
    memset(&kept, 0, sizeof kept);
}

void fuzz_script(const char *bytes, size_t size) {
    forget_now_and_then();
    Arena arena = {0};
    Diagnostics diagnostics = {.arena = &arena};
    SourceFile file = {"<fuzz>", bytes, size, false};
    const char *positional[] = {"1", "word"};
    size_t given = memmem(bytes, size, "$1", 2) ? COUNT_OF(positional) : 0;
    CompileOptions options = {.emit = EMIT_CORE,
                              .allow_unsafe = true,
                              .positional = {positional, given, 0},
                              .target.kind = size % 2 ? TARGET_NONE : TARGET_COMMAND};
    Text emitted = {0};
    const Plan *plan = compile(&file, &options, &diagnostics, &emitted);
    EXPECT(!plan == (diagnostics.error_count > 0));
    text_free(&emitted);
    print_messages(&diagnostics);
    arena_free(&arena);
}
