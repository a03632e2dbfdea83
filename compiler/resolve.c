// Finds what each subject means: a source, or probes.
#include <string.h>

#include "compiler/probes/provider.h"
#include "host/kernel/features.h"

// A source with parameters could otherwise make copies of itself for ever.
enum { DEEPEST_SOURCE = 32 };
// A probe's index has 16 bits for its name and 16 for its function.
enum { MAX_PROBES = 0xffff };

static void use_source(Compiler *c, Source *source, Span span);

static Block *add_block(Compiler *c, Block block) {
    Block *added = arena_copy(c->arena, &block, sizeof block);
    vec_push(c->arena, &c->blocks, added);
    return added;
}

// As in bpftrace, a block's uprobes under -c or -p are about that one process.
static Reach reach_of(const Compiler *c, const Block *block, const Probe *probe) {
    const Target *target = &c->options->target;
    if (!probe_has(probe, PROVIDER_USER) || !target_confines(target))
        return REACH_EVERY_PROCESS;
    return block->scope == c->user && !block->query && target->pid ? REACH_PROCESS : REACH_TARGET;
}

static void add_matches(Compiler *c, Block *block, Word pattern, bool is_in_list, Table *seen) {
    if (c->matched_probes > MAX_PROBES)
        return;
    Search search = search_probes(c, block->scope, pattern, false);
    vec_each (probe, &search.found)
        c->matched_probes += !probe->inlined || !has_wildcard(pattern.text);
    if (c->matched_probes > MAX_PROBES) {
        error_at(c, pattern.span, "a program can have at most %d probes", MAX_PROBES);
        c->cannot_go_on = true;
        return;
    }
    // A source's list holds alternatives, and the first says best what is missing.
    vec_each (skip, &search.skips)
        vec_push(c->arena, &block->misses, *skip);
    if (!search.found.count && !search.skips.count && search.miss.message &&
        !(block->scope->is_library && block->misses.count))
        vec_push(c->arena, &block->misses, search.miss);
    vec_each (probe, &search.found) {
        // A probe that two patterns match still runs its block once.
        const char *place = arena_printf(c->arena, "%d %s %llu", probe->attach,
                                         probe->plan.path ? probe->plan.path : probe->plan.name,
                                         (unsigned long long)probe->plan.offset);
        const char *identity =
            arena_printf(c->arena, "%s %llu", place,
                         probe->inlined ? (unsigned long long)probe->inlined->id : 0);
        if (!table_add_name(c->arena, seen, identity))
            continue;
        // Inlined calls can share their first instruction, and a program runs once at each.
        unsigned *layers = table_get(seen, place);
        if (!layers)
            table_set(c->arena, seen, place, layers = arena_new(c->arena, unsigned));
        probe->layer = (*layers)++;
        probe->plan.is_optional |= c->settings.missing_probes != MISSING_ERROR &&
                                   (is_in_list || has_wildcard(pattern.text));
        probe->plan.reach = reach_of(c, block, probe);
        vec_push(c->arena, &block->probes, *probe);
    }
}

static Source *source_named(Compiler *c, const Scope *scope, Word subject) {
    Strings parts = split_pattern(c, scope, subject.text);
    Source *source = find_source(c, scope, parts.items[0], parts.count - 1);
    if (!source || parts.count == 1)
        return source;
    vec_each (used, &c->used_sources)
        if ((*used)->syntax == source->syntax && equal((*used)->subject.text, subject.text) &&
            !strchr(subject.text, '$'))
            return *used;
    Source *copy =
        arena_make(c->arena, Source, .syntax = source->syntax,
                   .scope = scope_new(c, source->scope->parent, source->scope->is_library),
                   .subject = subject);
    for (size_t i = 1; i < parts.count; i++)
        table_set(c->arena, &copy->scope->constants, source->syntax->parameters.items[i - 1]->text,
                  make_named(c, NODE_STRING, subject.span, parts.items[i], NULL));
    return copy;
}

// One block for each source among the subjects, and one for all the probes.
static void add_blocks(Compiler *c, Block pattern, const Words *subjects) {
    Block on_probes = pattern;
    Table seen = {0};
    vec_each (subject, subjects) {
        Source *source = source_named(c, pattern.scope, *subject);
        if (source) {
            use_source(c, source, subject->span);
            pattern.span = subject->span;
            add_block(c, pattern)->subject = source;
        } else {
            on_probes.span = on_probes.span.file ? on_probes.span : subject->span;
            // What the user's arguments fail to match is shown in the user's text.
            Word probe = *subject;
            if (pattern.owner && pattern.owner->subject.text)
                probe.span = pattern.owner->subject.span;
            add_matches(c, &on_probes, probe, subjects->count > 1, &seen);
        }
    }
    if (on_probes.span.file)
        add_block(c, on_probes);
}

// Of `/comptime a && b/`, that is `comptime a`. Null if the predicate does not start so.
static const Node *comptime_condition(const BlockSyntax *syntax) {
    const Node *first = syntax->predicate;
    while (first && first->kind == NODE_BINARY && first->op == OP_AND)
        first = first->left;
    return first && first->kind == NODE_COMPTIME ? first : NULL;
}

// Most of the library's are for one kind of run, and finding their probes would slow the start of
// every other.
static bool is_wanted(Compiler *c, Scope *scope, const BlockSyntax *syntax) {
    const Node *condition = comptime_condition(syntax);
    return !condition || expand_in_block(c, &(Block){.scope = scope}, condition)->integer;
}

static void add_blocks_of(Compiler *c, const Syntax *items, Scope *scope, Source *owner) {
    vec_each (syntax, &items->blocks)
        if (!owner || !is_hidden_source(owner) || is_wanted(c, scope, syntax))
            add_blocks(c, (Block){.scope = scope, .syntax = syntax, .owner = owner},
                       &syntax->probes);
}

static void use_source(Compiler *c, Source *source, Span span) {
    if (source->is_resolving || c->source_depth == DEEPEST_SOURCE) {
        if (source->is_resolving)
            error_at(c, span, "the source `%s` cannot listen to itself", source->syntax->name.text);
        else
            error_at(c, span, "sources listen to one another more than %d deep", DEEPEST_SOURCE);
        c->cannot_go_on = true;
        return;
    }
    if (source->is_used || c->cannot_go_on)
        return;
    source->is_used = source->is_resolving = true;
    declare_source(c, source);
    c->source_depth++;
    add_blocks_of(c, source_body(c, source), source->scope, source);
    c->source_depth--;
    source->is_resolving = false;
    vec_push(c->arena, &c->used_sources, source);
    if (source->target_note && target_confines(&c->options->target))
        vec_push(c->arena, &c->plan->target_notes, source->target_note);
}

static void note_subjects(Compiler *c, const Words *subjects) {
    vec_each (subject, subjects) {
        const Provider *provider = provider_find(subject->text);
        bool runs_once =
            provider && (provider->attach == ATTACH_BEGIN || provider->attach == ATTACH_END);
        if (!runs_once && !vec_any(noted, &c->plan->subjects, equal(*noted, subject->text)))
            vec_push(c->arena, &c->plan->subjects, subject->text);
    }
}

static void add_query(Compiler *c, const QuerySyntax *syntax) {
    Query *query = arena_make(c->arena, Query, .syntax = syntax, .index = (int)c->queries.count);
    vec_push(c->arena, &c->queries, query);
    check_directions(c, syntax);
    if (build_counter_query(c, query))
        return;
    add_blocks(c, (Block){.scope = c->user, .query = query}, &syntax->probes);
    note_subjects(c, &syntax->probes);
}

// It only saves time: what no field needs is pruned.
static bool may_name_groups(const Compiler *c) {
    vec_each (file, &c->user_texts)
        for (GroupKind kind = 0; kind < GROUP_CGROUP; kind++)
            if (strstr(*file, group_kind_names[kind]))
                return true;
    return c->plan->group_names.count;
}

// They go first, since they prepare what the others read.
static void add_library_blocks(Compiler *c) {
    Blocks later = c->blocks;
    bool confines_uprobes = false, pairs_go = false, goes_on = false;
    size_t paired_blocks = 0;
    vec_each (block, &later) {
        paired_blocks += paired_part_count(*block);
        vec_each (probe, &(*block)->probes) {
            confines_uprobes |= probe->plan.reach != REACH_EVERY_PROCESS;
            goes_on |= is_run_by_kernel(probe->attach) || probe->attach == ATTACH_INTERVAL;
            pairs_go |= probe->is_paired && probe->plan.traits & SITE_IN_GO;
        }
    }
    define_constant(c, "__paired_blocks", make_integer(c, NO_SPAN, (Wide)paired_blocks));
    define_constant(c, "__pairs_go", make_bool(c, NO_SPAN, pairs_go));
    define_constant(c, "__confines_uprobes", make_bool(c, NO_SPAN, confines_uprobes));
    define_constant(c, "__may_name_groups", make_bool(c, NO_SPAN, goes_on && may_name_groups(c)));
    c->blocks = (Blocks){0};
    vec_each (file, &c->library_files) {
        vec_each (syntax, &(*file)->blocks) {
            if (!comptime_condition(syntax))
                add_block(c, (Block){.scope = c->library, .deferred = syntax});
            else if (is_wanted(c, c->library, syntax))
                add_blocks(c, (Block){.scope = c->library, .syntax = syntax}, &syntax->probes);
        }
    }
    vec_each (block, &later)
        vec_push(c->arena, &c->blocks, *block);
}

// An older kernel's keys have at most 512 bytes. It is asked only for a program that loads BPF.
static uint64_t default_max_strlen(const Compiler *c) {
    enum { USUAL = 1024, SHORT = 200 };
    return c->plan->only_counters || kernel_has(FEATURE_LONG_KEYS) ? USUAL : SHORT;
}

void resolve_pass(Compiler *c) {
    define_constant(c, "__hooks_calls", make_bool(c, NO_SPAN, choose_syscall_hooks(c)));
    define_constant(c, "__hooks_file_calls", make_bool(c, NO_SPAN, choose_fs_hooks(c)));
    vec_each (file, &c->user_files) {
        vec_each (syntax, &(*file)->queries)
            add_query(c, *syntax);
        add_blocks_of(c, *file, c->user, NULL);
        vec_each (syntax, &(*file)->blocks)
            note_subjects(c, &syntax->probes);
    }
    bool has_checks = vec_any(query, &c->queries, (*query)->syntax->is_check);
    define_constant(c, "__has_checks", make_bool(c, NO_SPAN, has_checks));
    bool explains = vec_any(query, &c->queries, find_explain((*query)->syntax));
    define_constant(c, "__explains", make_bool(c, NO_SPAN, explains));
    c->plan->only_counters = !c->blocks.count;
    if (!c->settings.max_strlen)
        c->settings.max_strlen = default_max_strlen(c);
    if (!c->plan->only_counters)
        add_library_blocks(c);
    else if (!c->queries.count && !c->diagnostics->error_count)
        diagnostic_help(error_at(c, NO_SPAN, "this program has no query and no block"),
                        "try `useq -e 'disk: hist(latency)'`");
}

void resolve_deferred(Compiler *c, Block *block) {
    block->syntax = block->deferred;
    block->deferred = NULL;
    const Words *subjects = &block->syntax->probes;
    block->span = subjects->items[0].span;
    Table seen = {0};
    vec_each (subject, subjects)
        add_matches(c, block, *subject, subjects->count > 1, &seen);
}
