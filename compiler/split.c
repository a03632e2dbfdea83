// One block may serve a thousand probes, but only if the same code suits them all. This pass
// settles how each probe attaches, copies the block for each kind, and places its variables.
#include <string.h>

#include "compiler/builtins/builtin.h"
#include "compiler/probes/provider.h"
#include "host/kernel/features.h"

// The kernel allows eight frames, and each loop's body is one.
enum { DEEPEST_LOOP = 7 };

static void report_misses(Compiler *c, const Block *block) {
    uint64_t policy = block->scope == c->user ? c->settings.missing_probes : MISSING_BY_LIST;
    bool is_error = policy == MISSING_ERROR || (policy == MISSING_BY_LIST && !block->probes.count);
    vec_each (miss, &block->misses) {
        bool goes_on = miss->without && block->probes.count;
        if ((goes_on ? c->settings.missing_probes : policy) == MISSING_IGNORE ||
            (!is_error && !goes_on && block->scope->is_library))
            continue;
        if (goes_on && !miss->is_harmless)
            doubt_checks(block, arena_printf(c->arena, "it goes without %s", miss->without));
        Diagnostic *report = goes_on ? warn_at(c, miss->span, "going on without %s: %s",
                                               miss->without, miss->message)
                                     : report_as(is_error ? SEVERITY_ERROR : SEVERITY_WARNING,
                                                 c->diagnostics, miss->span, "%s", miss->message);
        if (miss->help)
            diagnostic_help(report, "%s", miss->help);
    }
}

static void attach_to_hook(Compiler *c, Probe *probe, const char *name) {
    KernelHooks hooks = kernel_hooks(c->kernel, HOOK_TRACEPOINT, "vmlinux", name);
    if (!hooks.count) {
        probe->syscall = NULL;
        return;
    }
    probe->attach = probe->syscall ? ATTACH_BTF_TRACEPOINT : ATTACH_RAW_TRACEPOINT;
    probe->plan.btf_id = hooks.items[0].btf_id;
    probe->plan.event = name;
}

// A raw tracepoint is cheaper to run, attach and detach; the classic kind is only for its fields.
static void choose_attachment(Compiler *c, Probe *probe, bool needs_fields) {
    if (probe->attach != ATTACH_TRACEPOINT)
        return;
    if (probe->syscall)
        attach_to_hook(c, probe,
                       starts_with(probe->tracepoint.name, "sys_exit_") ? "sys_exit" : "sys_enter");
    else if (!needs_fields)
        attach_to_hook(c, probe, probe->tracepoint.name);
    if (probe->attach != ATTACH_TRACEPOINT)
        return;
    const TracepointFormat *format = tracefs_format(c->tracefs, c->kernel, probe->tracepoint);
    if (format)
        probe->plan.perf_config = format->id;
    else
        error_at(c, probe->plan.span, "cannot read the format of %s", probe->plan.name);
}

static uint32_t number_of(Compiler *c, Labels *labels, Table *numbers, const char *name) {
    const Label *label = table_get(numbers, name);
    if (!label) {
        Label added = {(int64_t)labels->names.count + 1, name};
        vec_push(c->arena, &labels->names, added);
        table_set(c->arena, numbers, name, label = arena_copy(c->arena, &added, sizeof added));
    }
    return (uint32_t)label->value;
}

// Probes with the same text here can run the same code.
static const char *kind_of(Compiler *c, const Probe *probe, bool by_abi, bool by_arguments,
                           bool by_address) {
    Text text = {0};
    text_printf(&text, "%s %d %d %u %s %p", probe->provider->name, probe->attach,
                by_abi ? probe->abi : 0, probe->layer, probe->syscall ? probe->plan.event : "",
                (void *)probe->binary);
    // The runtime runs these itself, each with its own period or place in the order.
    if (probe_has(probe, PROVIDER_TIMED))
        text_add(&text, probe->plan.name);
    if (by_address && probe->binary && !binary_info(probe->binary)->has_fixed_addresses)
        text_printf(&text, " %llu", (unsigned long long)probe->address);
    Arguments arguments = by_arguments ? probe_arguments(c, probe) : (Arguments){0};
    vec_each (argument, &arguments) {
        const Operand *at = &argument->operand;
        text_printf(&text, ";%s %s %d %u %u %d,%d %d,%d %d %lld %d%d%d%d%d", argument->name,
                    argument->type->name, argument->place, argument->offset, argument->size,
                    at->base.offset, at->base.size, at->index.offset, at->index.size, at->scale,
                    (long long)at->displacement, at->size, at->is_signed, at->is_in_memory,
                    at->is_probe_relative, at->problem != NULL);
    }
    return text_finish(&text, c->arena);
}

typedef struct {
    Compiler *c;
    Block *block;
    unsigned depth;
    unsigned live, room; // variables in this function's registers and stack
} Placer;

static bool opens_function(const Node *node) {
    return node->kind == NODE_WHILE || node->kind == NODE_FOR;
}

static unsigned loop_depth_of(Compiler *c, const Node *node, unsigned depth) {
    depth += opens_function(node);
    if (depth == DEEPEST_LOOP + 1 && opens_function(node))
        error_at(c, node->span, "loops can nest only %d deep", DEEPEST_LOOP);
    unsigned deepest = depth;
    node_each_child (child, (Node *)node) {
        unsigned inner = loop_depth_of(c, *child, depth);
        deepest = inner > deepest ? inner : deepest;
    }
    return deepest;
}

static void place_variable(Placer *p, Variable *variable) {
    if (!variable->is_placed) {
        variable->is_placed = true;
        variable->loop_depth = variable->is_hoisted ? 0 : p->depth;
        variable->is_in_memory = variable->is_hoisted || ++p->live > p->room;
        if (variable->is_hoisted)
            vec_push(p->c->arena, &p->block->hoisted, variable);
    }
    // A loop's body is a function of its own. The verifier must not track what it shares, either:
    // older kernels check the body once, and would take the result of one pass for the last.
    variable->is_in_memory |= variable->loop_depth != p->depth;
}

static void place_variables(Placer *p, Node *node) {
    if (node->variable)
        place_variable(p, node->variable);
    if (node->kind == NODE_UNARY && node->op == OP_ADDRESS && node->left->variable) {
        place_variable(p, node->left->variable);
        node->left->variable->is_in_memory = true;
    }
    unsigned live = p->live;
    node_each_child (child, node) {
        bool is_inside = opens_function(node) && (child == &node->left || child == &node->third);
        p->depth += is_inside;
        place_variables(p, *child);
        p->depth -= is_inside;
    }
    if (node->kind == NODE_BLOCK || opens_function(node))
        p->live = live;
}

// An old kernel passes a process's perf events on to its children, as well as to its threads.
static Node *filter_for(Compiler *c, const Block *block, const Probe *probe) {
    if ((probe->plan.reach == REACH_PROCESS || probe->plan.pid) &&
        !kernel_has(FEATURE_THREAD_EVENTS))
        return expand_library_macro(c, "__process_filter", block->span);
    return probe_has(probe, PROVIDER_TIMED) || probe->plan.reach == REACH_PROCESS ? NULL
                                                                                  : block->filter;
}

static Block *copy_for(Compiler *c, const Block *block, const Probe *probe) {
    Block *copy = arena_copy(c->arena, block, sizeof *block);
    copy->probes = (Probes){0};
    Node *filter = filter_for(c, block, probe);
    copy->body = clone_code(c, make_block(c, block->span, make_if(c, filter, block->body)));
    copy->loop_depth = loop_depth_of(c, copy->body, 0);
    copy->calls_unwinder = tree_uses(copy->body, BUILTIN_UNWINDS);
    // All the frames share 512 bytes.
    unsigned sharers = copy->loop_depth + copy->calls_unwinder;
    static const unsigned room[] = {20, 12, 4};
    Placer placer = {c, copy, .room = sharers < COUNT_OF(room) ? room[sharers] : 0};
    place_variables(&placer, copy->body);
    return copy;
}

void split_pass(Compiler *c) {
    Blocks programs = {0};
    Table probe_numbers = {0}, function_numbers = {0};
    vec_each (place, &c->blocks) {
        Block *block = *place;
        settle_inline_sites(c, block);
        settle_signatures(c, block);
        report_misses(c, block);
        bool needs_fields = tree_calls(block->body, "args");
        bool needs_numbered = tree_uses(block->body, BUILTIN_OF_ARGUMENTS);
        bool needs_site = tree_uses(block->body, BUILTIN_OF_SITE);
        Table copies = {0};
        vec_each (probe, &block->probes) {
            choose_attachment(c, probe, needs_fields);
            probe->plan.index = number_of(c, &c->probe_names, &probe_numbers, probe->plan.name);
            if (probe->function)
                probe->plan.index |=
                    number_of(c, &c->function_names, &function_numbers, probe->function) << 16;
            bool is_in_registers = probe_has(probe, PROVIDER_REGISTERS) && !probe->site &&
                                   !probe->inlined && !probe->is_rewritten;
            const char *kind =
                kind_of(c, probe, needs_numbered,
                        needs_fields || (needs_numbered && !is_in_registers), needs_site);
            Block *copy = table_get(&copies, kind);
            if (!copy && !fits_part_limit(c, c->node_count, block->span))
                return;
            if (!copy) {
                table_set(c->arena, &copies, kind, copy = copy_for(c, block, probe));
                vec_push(c->arena, &programs, copy);
            }
            vec_push(c->arena, &copy->probes, *probe);
        }
        c->plan->probe_count += block->scope == c->user ? block->probes.count : 0;
    }
    c->blocks = programs;
}
