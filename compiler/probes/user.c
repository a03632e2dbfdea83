// Probes in programs and libraries: uprobes and USDT.
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "compiler/probes/provider.h"
#include "host/elf/demangle.h"
#include "host/services/members.h"

typedef void Visitor(Search *search, Binary *binary, const char *path, const char *shown_path);

static void warn_of_hidden_root(Search *search, int pid) {
    struct stat root;
    if (stat(arena_printf(search->c->arena, "/proc/%d/root", pid), &root) != 0 && errno == EACCES)
        warn_at(search->c, search->pattern.span,
                "without CAP_SYS_PTRACE, useq takes PID %d to have the same files as itself: "
                "in a container, this probe would never fire",
                pid);
}

// A name with no wildcard means the first file in which it finds anything. Returns whether the name
// means any file.
static bool search_from(Search *search, Visitor *visit, int pid, Table *visited) {
    Compiler *c = search->c;
    const char *name = search->parts.items[0], *problem = NULL;
    bool is_many = !*name || has_wildcard(name);
    size_t found_before = search->found.count;
    if (pid)
        warn_of_hidden_root(search, pid);
    search->pid = pid;
    Strings paths = binaries_locate(c->binaries, name, pid);
    vec_each (path, &paths) {
        Binary *binary = binary_open(c->binaries, *path, &problem);
        if (binary && !table_add_name(c->arena, visited, binary_info(binary)->handle))
            continue;
        if (binary)
            visit(search, binary, *path, is_many ? *path : name);
        else if (!is_many)
            search_miss(search, NULL, "cannot trace %s: %s", *path, problem);
        if (search->found.count > found_before && !is_many)
            break;
    }
    return paths.count;
}

static Pids examples_of_target(Compiler *c) {
    const Target *target = &c->options->target;
    if (target->kind == TARGET_PROCESS && !c->has_target_examples)
        vec_push(c->arena, &c->target_examples, target->pid);
    else if (!c->has_target_examples)
        c->target_examples = target_examples(c->arena, target);
    c->has_target_examples = true;
    return c->target_examples;
}

static void search_binaries(Search *search, Visitor *visit) {
    Compiler *c = search->c;
    const Target *target = &c->options->target;
    Pids examples = examples_of_target(c);
    Table visited = {0};
    bool is_located = false;
    vec_each (pid, &examples)
        is_located |= search_from(search, visit, *pid, &visited);
    if (target->command_pid || (!is_located && target->kind != TARGET_PROCESS))
        is_located |= search_from(search, visit, 0, &visited);
    if (!is_located)
        search_miss(search,
                    "give a path, a command on PATH, or a library's name such as `libc`; with "
                    "a target, `*` is everything that it has mapped",
                    "cannot find a program or library named `%s`", search->parts.items[0]);
    else if (!examples.count && vec_any(group, &target->groups, group->kind == GROUP_CONTAINER))
        warn_at(c, search->pattern.span,
                "the container is not running, so this was looked up outside it");
}

// The name by which a process in another root knows the file; or null if `path` is useq's own.
static const char *name_in_root(const Search *search, const char *path, const BinaryInfo *info) {
    int length = 0;
    sscanf(path, "/proc/%*[0-9]/root%n", &length);
    if (length && path[length] == '/')
        return path + length;
    char root[PATH_MAX];
    ssize_t size =
        readlink(arena_printf(search->c->arena, "/proc/%d/root", search->pid), root, sizeof root);
    if (size > 1 && strncmp(path, root, (size_t)size) == 0 && path[size] == '/')
        return path + size;
    struct stat named, held;
    bool leads_there = stat(path, &named) == 0 && stat(info->handle, &held) == 0 &&
                       named.st_dev == held.st_dev && named.st_ino == held.st_ino;
    return leads_there ? NULL : path;
}

static void place_probe(const Search *search, Probe *probe, Binary *binary, const char *path,
                        uint64_t file_offset) {
    const Target *target = &search->c->options->target;
    const BinaryInfo *info = binary_info(binary);
    const char *inner =
        target_has_groups(target) || target->pids.count ? name_in_root(search, path, info) : NULL;
    probe->binary = binary;
    probe->found_in = target->kind == TARGET_PROCESS ? target->pid : search->pid;
    probe->plan.path = info->handle;
    probe->plan.file =
        (PlanFile){path, info->version, target->kind == TARGET_PROCESS || inner, inner};
    probe->plan.offset = file_offset;
}

static void miss_function(Search *search, Binary *binary, const char *path, const char *name) {
    if (has_wildcard(name)) {
        search_miss(search, NULL, "no function of %s matches `%s`", path, name);
        return;
    }
    Suggestion suggestion = {.word = name};
    BinarySymbols all = {0};
    if (search->wants_suggestion)
        all = binary_functions(binary, "*");
    vec_each (symbol, &all) {
        suggestion_offer(&suggestion, symbol->name);
        if (starts_with(symbol->name, name) && symbol->name[strlen(name)] == '.')
            suggestion = (Suggestion){name, symbol->name, 0};
    }
    const char *listing = arena_printf(
        search->c->arena,
        "it may have been inlined or stripped; `useq list 'uprobe:%s:*'` shows the rest", path);
    search_miss(search, search_help(search, &suggestion, listing), "%s has no function `%s`", path,
                name);
}

typedef struct {
    const char *reason, *help;
} SkipReason;

static const char NEVER_CALLED[] = "a process begins there, and nothing calls it";
static const char UNSAFE_RETURN[] = "--unsafe uses the kernel's return probe, which can crash a "
                                    "program that throws or reads its stack";

static SkipReason place_return(Search *search, Probe *probe) {
    bool is_unsafe = search->c->options->allow_unsafe;
    if (probe->address == binary_info(probe->binary)->entry)
        return (SkipReason){NEVER_CALLED, NULL};
    bool is_unknown_go = binary_has_unknown_go(probe->binary);
    if (is_unknown_go && !is_unsafe)
        return (SkipReason){"it is in a Go program whose table of functions useq cannot read, as "
                            "before Go 1.18, and the kernel's return probe can crash it",
                            "use `uprobe` at the function's entry"};
    const char *reason = find_exits(search->c, probe);
    if (probe->plan.traits & SITE_IN_GO)
        return (SkipReason){reason, "use `uprobe` at the function's entry"};
    if (is_unsafe && (probe->exits.is_incomplete || is_unknown_go)) {
        probe->exits = (FunctionExits){0};
        probe->plan.traits = SITE_KERNEL_RETURN;
        return (SkipReason){0};
    }
    return (SkipReason){reason, UNSAFE_RETURN};
}

// Settles where the probe on a function stands.
static SkipReason place_on_function(Search *search, Probe *probe, const BinarySymbol *symbol) {
    if (symbol->is_indirect)
        return (SkipReason){"it only picks an implementation when the file is loaded, and calls "
                            "never reach it",
                            "trace the implementations themselves, which the debug symbols name"};
    FunctionEntry entry = code_entry(probe->binary, symbol);
    if (entry.is_misexecuted && !search->c->options->allow_unsafe)
        return (SkipReason){"some kernels run its first instruction wrongly once it is probed",
                            "trace its caller, or add --unsafe"};
    if (entry.is_checksummed && !search->c->options->allow_unsafe)
        return (SkipReason){"a Go program that starts in FIPS mode checks this code, and would "
                            "stop at finding a probe",
                            "trace its caller, or add --unsafe"};
    probe->is_loop = entry.is_loop;
    probe->entry_length = entry.address - symbol->address;
    if (entry.is_go)
        probe->plan.traits |= SITE_IN_GO | (probe->abi == ABI_GO ? CALL_TAKES_GO_REGISTERS : 0) |
                              (probe->abi == ABI_GO_STACK ? CALL_TAKES_STACK : 0);
    if (probe_has(probe, PROVIDER_RETURN))
        return place_return(search, probe);
    probe->is_at_entry = true;
    probe->plan.offset += probe->entry_length;
    if (entry.is_loop) {
        find_exits(search->c, probe);
        probe->plan.traits |= CALL_IS_UNCOUNTED;
    }
    return (SkipReason){0};
}

// `symbol` is null for a place that the user chose within a function.
static void keep_if_safe(Search *search, Probe *probe, const BinarySymbol *symbol) {
    SkipReason skip =
        symbol && !search->is_listing ? place_on_function(search, probe, symbol) : (SkipReason){0};
    if (!skip.reason)
        return;
    if (!search->skipped_count++) {
        search_miss(search, skip.help, "cannot trace `%s` in %s: %s", probe->function,
                    probe->plan.file.name, skip.reason);
        search->first_skipped = search->miss;
    }
    search->first_skipped.is_harmless = search->skipped_count == 1 && skip.reason == NEVER_CALLED;
    search->found.count--;
}

static void add_address(Search *search, Binary *binary, const char *path, const char *shown_path) {
    const char *text = vec_last(&search->parts);
    char *end = NULL;
    BinarySymbol symbol = {.address = strtoull(text, &end, 0)};
    if (*end || !binary_file_offset(binary, symbol.address, &symbol.file_offset)) {
        search_miss(search, NULL, "%s has no code at %s", path, text);
        return;
    }
    bool is_function = binary_function_at(binary, symbol.address, &symbol);
    if (!search->c->options->allow_unsafe && !is_function) {
        search_miss(search, "if an instruction starts there, add --unsafe",
                    "no function starts at %s, and a probe inside an instruction corrupts it",
                    text);
        return;
    }
    Probe *probe = search_add(search, "%s:%s", shown_path, text);
    place_probe(search, probe, binary, path, symbol.file_offset);
    probe->function = text;
    probe->address = symbol.address;
    probe->abi = is_function ? binary_abi(binary, &symbol) : ABI_C;
    symbol.is_indirect = false;
    keep_if_safe(search, probe, is_function || probe_has(probe, PROVIDER_RETURN) ? &symbol : NULL);
}

static void add_function_without_symbol(Search *search, Binary *binary, const char *path,
                                        const char *shown_path, const char *name) {
    InlineSites sites = binary_inline_sites_named(binary, name);
    if (!sites.count)
        return;
    Probe model = *search_add(search, "%s:%s", shown_path, name);
    search->found.count--;
    place_probe(search, &model, binary, path, 0);
    model.function = name;
    add_inline_sites(search, model, sites);
}

static void visit_functions(Search *search, Binary *binary, const char *path,
                            const char *shown_path) {
    const char *written = vec_last(&search->parts), *name = written;
    uint64_t offset = 0;
    if (isdigit((unsigned char)*name)) {
        add_address(search, binary, path, shown_path);
        return;
    }
    if (!search_offset(search, &name, &offset))
        return;
    if (offset && !search->c->options->allow_unsafe) {
        search_miss(search, "if an instruction starts there, add --unsafe",
                    "a probe at an offset corrupts the program unless an instruction starts there");
        return;
    }
    BinarySymbols symbols = binary_functions(binary, name);
    if (!symbols.count) {
        miss_function(search, binary, path, name);
        const char *receiver = strstr(name, ".(*"); // of a Go method, where the star is a pointer's
        if (!offset && !has_wildcard(receiver ? receiver + strlen(".(*") : name))
            add_function_without_symbol(search, binary, path, shown_path, name);
    }
    vec_each (symbol, &symbols) {
        if (offset && offset >= symbol->size) {
            search_miss(search, NULL, "`%s` is only %llu bytes long", name,
                        (unsigned long long)symbol->size);
            continue;
        }
        Probe *probe =
            search_add(search, "%s:%s%s", shown_path, symbol->name, written + strlen(name));
        place_probe(search, probe, binary, path, symbol->file_offset + offset);
        probe->function = demangle(search->c->arena, symbol->name, true);
        probe->address = symbol->address + offset;
        probe->abi = binary_abi(binary, symbol);
        Probe model = *probe;
        keep_if_safe(search, probe, offset ? NULL : symbol);
        if (!offset && !search->is_listing)
            add_inline_sites(search, model, binary_inline_sites(binary, symbol));
    }
}

void add_function_probe(Search *search, Binary *binary, const BinarySymbol *symbol) {
    const BinaryInfo *info = binary_info(binary);
    const char *path = info->path ? info->path : info->handle;
    Probe *probe = search_add(search, "%s:%s", path, symbol->name);
    place_probe(search, probe, binary, path, symbol->file_offset);
    probe->function = demangle(search->c->arena, symbol->name, true);
    probe->address = symbol->address;
    keep_if_safe(search, probe, symbol);
}

void report_skipped_functions(Search *search) {
    size_t count = search->skipped_count;
    search->first_skipped.without =
        count > 1 ? arena_printf(search->c->arena, "%zu functions. The first", count)
                  : "1 function";
    if (count)
        vec_push(search->c->arena, &search->skips, search->first_skipped);
}

static void search_uprobes(Search *search) {
    if (search->parts.count == 3 && !equal(search->parts.items[1], "cpp"))
        error_at(search->c, search->pattern.span,
                 "write this kind of probe as `%s`, with quotes round a name that has colons",
                 search->provider->usage);
    else
        search_binaries(search, visit_functions);
    report_skipped_functions(search);
    report_inline_sites(search);
}

static Arguments uprobe_arguments(Compiler *c, const Probe *probe) {
    Arguments arguments = {0};
    const BinarySignature *signature = probe->inlined
                                           ? binary_inline_signature(probe->binary, probe->inlined)
                                           : binary_signature(probe->binary, probe->address);
    if (!signature)
        return arguments;
    vec_each (parameter, &signature->parameters)
        vec_push(c->arena, &arguments,
                 (Argument){parameter->name, parameter->type, AT_OPERAND,
                            .operand = parameter->location});
    return arguments;
}

static void visit_usdt(Search *search, Binary *binary, const char *path, const char *shown_path) {
    const char *provider =
        search->parts.count == 3 && *search->parts.items[1] ? search->parts.items[1] : "*";
    const char *name = search->parts.count > 1 ? vec_last(&search->parts) : "*";
    UsdtSites sites = binary_usdt_sites(binary, provider, name);
    const UsdtSite *unraised = vec_find(site, &sites, site->is_semaphore_mapped_twice);
    if (unraised && !search->is_listing && search->c->options->target.kind != TARGET_PROCESS)
        diagnostic_help(
            warn_at(search->c, search->pattern.span,
                    "`%s` will stay off in processes that start from now on: as %s was "
                    "linked, the kernel raises the wrong copy of its semaphore",
                    unraised->name, path),
            "start the program first and use -p, or link it with `-z separate-loadable-segments`");
    vec_each (site, &sites) {
        Probe *probe = search_add(search, "%s:%s:%s", shown_path, site->provider, site->name);
        place_probe(search, probe, binary, path, site->file_offset);
        probe->plan.semaphore_offset = site->semaphore_offset;
        probe->site = site;
        probe->address = site->address;
        probe->function = site->name;
    }
    if (sites.count)
        return;
    Suggestion suggestion = {.word = name};
    if (search->wants_suggestion)
        sites = binary_usdt_sites(binary, "*", "*");
    vec_each (site, &sites)
        suggestion_offer(&suggestion, site->name);
    const char *listing =
        arena_printf(search->c->arena, "`useq list 'usdt:%s:*'` shows them", path);
    search_miss(search, search_help(search, &suggestion, listing), "%s has no USDT probe `%s`",
                path, name);
}

static void search_usdt(Search *search) {
    search_binaries(search, visit_usdt);
}

static Arguments usdt_arguments(Compiler *c, const Probe *probe) {
    Arguments arguments = {0};
    vec_each (operand, &probe->site->arguments) {
        const CType *type = ctype_integer(operand->size, operand->is_signed);
        vec_push(c->arena, &arguments,
                 (Argument){.name = arena_printf(c->arena, "arg%zu", arguments.count),
                            .type = type ? type : ctype_integer(8, false),
                            .place = AT_OPERAND,
                            .operand = *operand});
    }
    return arguments;
}

enum { IN_PROCESS = PROVIDER_REGISTERS | PROVIDER_USER | PROVIDER_IN_CALL };

const Provider user_providers[] = {
    {"uprobe", "u", NULL, "uprobe:PATH:FUNCTION", 2, 3, IN_PROCESS, ATTACH_UPROBE, search_uprobes,
     uprobe_arguments, NULL},
    {"uretprobe", "ur", NULL, "uretprobe:PATH:FUNCTION", 2, 3, IN_PROCESS | PROVIDER_RETURN,
     ATTACH_URETPROBE, search_uprobes, NULL, NULL},
    // Every site of a return probe, for a source that pairs them itself.
    {"__calls", NULL, NULL, "call:PATH:FUNCTION", 2, 3,
     IN_PROCESS | PROVIDER_RETURN | PROVIDER_LIBRARY, ATTACH_URETPROBE, search_uprobes, NULL, NULL},
    {"usdt", "U", NULL, "usdt:PATH:PROVIDER:NAME", 1, 3, IN_PROCESS, ATTACH_UPROBE, search_usdt,
     usdt_arguments, NULL},
    {0},
};
