// Probes on the functions of programs and libraries.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/probes/provider.h"
#include "host/elf/demangle.h"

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

const Provider uprobe_providers[] = {
    {"uprobe", "u", NULL, "uprobe:PATH:FUNCTION", 2, 3, PROVIDER_IN_PROCESS, ATTACH_UPROBE,
     search_uprobes, uprobe_arguments, NULL},
    {"uretprobe", "ur", NULL, "uretprobe:PATH:FUNCTION", 2, 3,
     PROVIDER_IN_PROCESS | PROVIDER_RETURN, ATTACH_URETPROBE, search_uprobes, NULL, NULL},
    // Every site of a return probe, for a source that pairs them itself.
    {"__calls", NULL, NULL, "call:PATH:FUNCTION", 2, 3,
     PROVIDER_IN_PROCESS | PROVIDER_RETURN | PROVIDER_LIBRARY, ATTACH_URETPROBE, search_uprobes,
     NULL, NULL},
    {0},
};
