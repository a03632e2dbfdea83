// Finds the functions through which the target allocates and frees memory, for stdlib/heap.useq.
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "compiler/probes/provider.h"
#include "host/elf/loaded_files.h"
#include "host/proc/processes.h"
#include "host/services/members.h"

enum { LARGEST_ENVIRONMENT = 1 << 22 };

// How a function takes its arguments. Those before FREES are paired with their returns.
typedef enum {
    LIKE_MALLOC = 1,
    LIKE_CALLOC,
    LIKE_MEMALIGN,
    LIKE_POSIX_MEMALIGN,
    LIKE_REALLOC,
    LIKE_REALLOCARRAY,
    LIKE_XALLOCX,
    TAKES_PAGES, // for the allocator itself
    FREES,
    THROWS,
    WILL_MAP,
    WRAPS_MAPPING,
} AllocatorRole;

static const struct {
    AllocatorRole role;
    const char *names;
} c_functions[] = {
    {LIKE_MALLOC, "malloc valloc pvalloc mallocx"},
    {LIKE_CALLOC, "calloc"},
    {LIKE_MEMALIGN, "memalign aligned_alloc"},
    {LIKE_POSIX_MEMALIGN, "posix_memalign"},
    {LIKE_REALLOC, "realloc rallocx"},
    {LIKE_REALLOCARRAY, "reallocarray"},
    {LIKE_XALLOCX, "xallocx"},
    {TAKES_PAGES, "je_pages_map je_pages_commit"},
    {FREES, "free cfree free_sized free_aligned_sized dallocx sdallocx"},
};

// What jemalloc's names start with, in a program that also has the C library's allocator.
static const char *const prefixes[] = {"", "je_", "_rjem_"};

// The parameters of `new` after the size, and of `delete` after the pointer, as they are mangled.
static const char *const operator_endings[] = {
    "",  "RKSt9nothrow_t",   "St11align_val_t",
    "m", "mSt11align_val_t", "St11align_val_tRKSt9nothrow_t"};

typedef struct {
    Binary *binary;
    BinarySymbol symbol;
    AllocatorRole role;
} AllocatorFunction;

typedef enum {
    HIDES_MALLOC = 1 << 0,
    HIDES_GO = 1 << 1,
    HIDES_PYTHON = 1 << 2,
    HIDES_JAVA = 1 << 3,
    HIDES_JAVASCRIPT = 1 << 4,
} HiddenHeap;

typedef struct Allocators {
    Compiler *c;
    VEC(AllocatorFunction) functions;
    Table inspected; // Binary to what it holds: HiddenHeap, and HAS_MALLOC
    unsigned hidden;
} Allocators;

enum { HAS_MALLOC = 1 << 8 };

// ---- One file

typedef struct {
    Allocators *allocators;
    Binary *binary;
    bool is_program;
} AllocatorFile;

// In a library, a function that is not exported only happens to have the name.
static bool find_function(const AllocatorFile *file, const char *name, BinarySymbol *symbol) {
    return (file->is_program ? binary_symbol(file->binary, name, symbol)
                             : binary_export(file->binary, name, symbol)) &&
           !symbol->is_indirect;
}

static bool defines(const AllocatorFile *file, const char *name) {
    return find_function(file, name, &(BinarySymbol){0});
}

static void add_function(const AllocatorFile *file, const char *name, AllocatorRole role) {
    AllocatorFunction function = {file->binary, .role = role};
    if (find_function(file, name, &function.symbol) &&
        (!file->is_program ||
         binary_function_at(file->binary, function.symbol.address, &function.symbol)))
        vec_push(file->allocators->c->arena, &file->allocators->functions, function);
}

static bool add_c_functions(const AllocatorFile *file, const char *prefix) {
    Arena *arena = file->allocators->c->arena;
    if (!defines(file, arena_printf(arena, "%smalloc", prefix)))
        return false;
    for (size_t i = 0; i < COUNT_OF(c_functions); i++)
        for (char *rest = arena_strdup(arena, c_functions[i].names); rest;)
            add_function(file, arena_printf(arena, "%s%s", prefix, strsep(&rest, " ")),
                         c_functions[i].role);
    return true;
}

// The C++ library's `delete` only jumps to free(), so a probe on it would be a cost and no more.
static void add_operators(const AllocatorFile *file) {
    static const char THROWER[] = "__cxa_allocate_exception";
    Arena *arena = file->allocators->c->arena;
    bool only_frees = !file->is_program && defines(file, THROWER);
    for (size_t i = 0; i < 2 * COUNT_OF(operator_endings); i++) {
        const char *ending = operator_endings[i / 2];
        add_function(file, arena_printf(arena, "%s%s", i % 2 ? "_Znam" : "_Znwm", ending),
                     LIKE_MALLOC);
        if (!only_frees)
            add_function(file, arena_printf(arena, "%s%s", i % 2 ? "_ZdaPv" : "_ZdlPv", ending),
                         FREES);
    }
    add_function(file, THROWER, THROWS);
}

// An allocator also maps memory for itself as it starts, as it frees, and on its own threads.
static void add_mapping_stub(const AllocatorFile *file) {
    AllocatorFunction stub = {file->binary, {.name = "mmap"}, WILL_MAP};
    stub.symbol.address = binary_import_stub(file->binary, "mmap");
    if (stub.symbol.address &&
        binary_file_offset(file->binary, stub.symbol.address, &stub.symbol.file_offset))
        vec_push(file->allocators->c->arena, &file->allocators->functions, stub);
}

// musl has no unwind rules, so a stack that is taken in its system calls would end there.
static void add_wrapper(const AllocatorFile *file, const char *name) {
    BinarySymbol symbol;
    if (find_function(file, name, &symbol) && !binary_can_unwind(file->binary, symbol.address))
        add_function(file, name, WRAPS_MAPPING);
}

static unsigned inspect_file(Allocators *allocators, Binary *binary, bool is_program) {
    Arena *arena = allocators->c->arena;
    unsigned *holds = table_find(&allocators->inspected, (const void *)&binary, sizeof(Binary *));
    if (holds)
        return *holds;
    holds = arena_new(arena, unsigned);
    table_put(arena, &allocators->inspected, (const void *)&binary, sizeof(Binary *), holds);
    AllocatorFile file = {allocators, binary, is_program};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        *holds |= add_c_functions(&file, prefixes[i]) ? HAS_MALLOC : 0;
    add_operators(&file);
    // This is musl, whose malloc() jumps to a function that has no symbol.
    if (!is_program && defines(&file, "__libc_start_main") && defines(&file, "_dlstart"))
        binary_trust_code(binary);
    add_wrapper(&file, "mmap");
    add_wrapper(&file, "mremap");
    if (*holds && !is_program && !defines(&file, "__libc_start_main"))
        add_mapping_stub(&file);
    *holds |= binary_info(binary)->is_go ? HIDES_GO : 0;
    *holds |= defines(&file, "PyObject_Malloc") ? HIDES_PYTHON : 0;
    *holds |= defines(&file, "JNI_CreateJavaVM") || defines(&file, "JLI_Launch") ? HIDES_JAVA : 0;
    *holds |= defines(&file, "_ZN2v87Isolate10GetCurrentEv") ? HIDES_JAVASCRIPT : 0;
    return *holds;
}

// ---- The target

// The value of the last NAME=VALUE, or null.
static const char *setting_in(const Strings *environment, const char *name_and_sign) {
    const char *value = NULL;
    vec_each (word, environment)
        value = starts_with(*word, name_and_sign) ? *word + strlen(name_and_sign) : value;
    return value;
}

// Returns what it hides.
static unsigned study_program(Allocators *allocators, LoadedFiles files,
                              const Strings *environment) {
    unsigned holds = files.program ? inspect_file(allocators, files.program, true) : 0;
    vec_each (library, &files.libraries)
        holds |= inspect_file(allocators, *library, false);
    const char *python_allocator = setting_in(environment, "PYTHONMALLOC=");
    if (python_allocator && starts_with(python_allocator, "malloc"))
        holds &= ~(unsigned)HIDES_PYTHON;
    return holds & (HAS_MALLOC | HIDES_GO) ? holds & ~(unsigned)HAS_MALLOC : holds | HIDES_MALLOC;
}

static Strings environment_of(Arena *arena, int pid) {
    Text text = {0};
    Strings words = {0};
    text_read_file(&text, arena_printf(arena, "/proc/%d/environ", procfs_live_thread(pid)),
                   LARGEST_ENVIRONMENT);
    const char *bytes = text_string(&text);
    for (size_t at = 0; at < text.length; at += strlen(bytes + at) + 1)
        vec_push(arena, &words, arena_strdup(arena, bytes + at));
    text_free(&text);
    return words;
}

static bool is_launcher(const char *path) {
    return equals_one_of(basename(path), "env", "taskset", "nice", "ionice", "chrt", "numactl",
                         "timeout", "time", "nohup", "setsid", "setpriv", "stdbuf", "prlimit");
}

// In `env LD_PRELOAD=... taskset 1 ./app`, each program but the last names the next.
static void study_command(Allocators *allocators, const Target *target) {
    Compiler *c = allocators->c;
    Strings environment = environment_of(c->arena, target->command_pid);
    const char *const *word = target->command_words;
    for (const char *path = target->command_path; path;) {
        const char *preloads = setting_in(&environment, "LD_PRELOAD=");
        allocators->hidden |= study_program(
            allocators, loaded_files_of_command(c->binaries, path, preloads), &environment);
        if (!is_launcher(path))
            return;
        for (path = NULL; !path && *++word;) {
            Strings paths = {0};
            if (strchr(*word, '='))
                vec_push(c->arena, &environment, *word);
            else if (**word && !has_wildcard(*word))
                paths = binaries_locate(c->binaries, *word, 0);
            path = paths.count && access(*paths.items, X_OK) == 0 ? *paths.items : NULL;
        }
    }
}

static Pids members_of(Arena *arena, const Target *target) {
    if (target->kind == TARGET_PROCESS) {
        Pids roots = {0};
        vec_push(arena, &roots, target->pid);
        for (size_t i = 0; i < target->other_pid_count; i++)
            vec_push(arena, &roots, target->other_pids[i]);
        return procfs_families(arena, roots);
    }
    Pids all =
        target_processes(arena, target, target->groups.count ? directory_open(arena, NULL) : NULL);
    vec_keep(pid, &all, *pid != target->command_pid);
    return all;
}

static void study_processes(Allocators *allocators, const Target *target) {
    Compiler *c = allocators->c;
    Pids members = members_of(c->arena, target);
    vec_each (pid, &members) {
        LoadedFiles files = loaded_files_of_process(c->binaries, *pid);
        Strings environment = environment_of(c->arena, *pid);
        // One that has gone has no file, and neither has a kernel thread.
        if (access(arena_printf(c->arena, "/proc/%d/exe", procfs_live_thread(*pid)), F_OK) == 0 ||
            errno != ENOENT)
            allocators->hidden |= study_program(allocators, files, &environment);
    }
}

static const char *group_of(AllocatorRole role) {
    static const char *const groups[] = {
        [FREES] = "frees", [THROWS] = "throws", [WILL_MAP] = "maps", [WRAPS_MAPPING] = "wrappers"};
    return role < FREES ? "calls" : groups[role];
}

static void define_findings(const Allocators *allocators) {
    Compiler *c = allocators->c;
#define SHARE(constant) define_constant(c, "__" #constant, make_integer(c, NO_SPAN, constant))
    SHARE(LIKE_MALLOC), SHARE(LIKE_CALLOC), SHARE(LIKE_POSIX_MEMALIGN), SHARE(LIKE_REALLOC);
    SHARE(LIKE_REALLOCARRAY), SHARE(LIKE_XALLOCX), SHARE(TAKES_PAGES), SHARE(CALL_ROLE_BIT);
    SHARE(HIDES_MALLOC), SHARE(HIDES_GO), SHARE(HIDES_PYTHON), SHARE(HIDES_JAVA);
    SHARE(HIDES_JAVASCRIPT);
#undef SHARE
    define_constant(c, "__hidden_heaps", make_integer(c, NO_SPAN, allocators->hidden));
}

static const Allocators *allocators_of(Compiler *c) {
    if (c->allocators)
        return c->allocators;
    const Target *target = &c->options->target;
    c->allocators = arena_make(c->arena, Allocators, .c = c);
    if (target_confines(target) && target->command_pid)
        study_command(c->allocators, target);
    if (target_confines(target) && target->kind != TARGET_COMMAND)
        study_processes(c->allocators, target);
    define_findings(c->allocators);
    // A program's first allocations come far faster than useq could unwind copies of their stacks.
    c->plan->preloads_rules = true;
    return c->allocators;
}

static void search_allocators(Search *search) {
    const Allocators *allocators = allocators_of(search->c);
    vec_each (function, &allocators->functions) {
        if (!equal(group_of(function->role), search->parts.items[0]))
            continue;
        size_t count = search->found.count;
        add_function_probe(search, function->binary, &function->symbol);
        if (search->found.count > count)
            vec_last(&search->found).plan.traits |= function->role * CALL_ROLE_BIT;
    }
    report_skipped_functions(search);
}

enum { IN_ALLOCATOR = PROVIDER_REGISTERS | PROVIDER_USER | PROVIDER_IN_CALL | PROVIDER_LIBRARY };

const Provider allocator_providers[] = {
    {"__allocator", NULL, NULL, "heap", 1, 1, IN_ALLOCATOR, ATTACH_UPROBE, search_allocators, NULL,
     NULL},
    // Every site of a return probe, as with `__calls`.
    {"__allocator_calls", NULL, NULL, "heap", 1, 1, IN_ALLOCATOR | PROVIDER_RETURN,
     ATTACH_URETPROBE, search_allocators, NULL, NULL},
    {0},
};
