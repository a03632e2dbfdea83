// `where dev == "/dev/vda"` names a disk, but the kernel calls it "vda", so a plain comparison
// would match nothing and let a check pass. A literal that is compared with a name becomes what the
// kernel says, or else an error. The field's declared type tells which kind of name it holds.
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "compiler/builtins/builtin.h"
#include "host/kernel/devices.h"

enum { LONGEST_COMM = 15, MAX_NAMES_LISTED = 12 };

typedef struct {
    Compiler *c;
    const Block *block;
    Node **place; // of the comparison, whose right side is the literal
    const char *absent_device;
    Span absent_at;
    bool has_present_device;
} Filter;

// The comparison also accepts `text`.
static void accept_also(Filter *f, const char *text) {
    Node *first = *f->place;
    if (equal(text, first->right->text))
        return;
    Node *second = clone_code(f->c, first);
    second->right->text = text;
    *f->place = make_binary(f->c, first->op == OP_EQUAL ? OP_OR : OP_AND, first, second);
}

static const char *cut_comm(Compiler *c, const char *text) {
    return arena_strndup(c->arena, text, strnlen(text, LONGEST_COMM));
}

// As in `curtask.comm` and `args.prev_comm`, which newer kernels give no fixed size.
static bool holds_comm(const Node *node) {
    if (node->kind == NODE_VARIABLE)
        return node->type->size == LONGEST_COMM + 1 && equal(node->text, "$comm");
    return node->kind == NODE_MEMBER && wildcard_match("*comm", node->text) &&
           node->type->kind == TYPE_STRING &&
           (node->type->size == LONGEST_COMM + 1 ||
            (node->detail && node->detail->argument.place == AT_DYNAMIC));
}

void fit_to_comm(Compiler *c, const Node *other, Node *literal) {
    if (literal->kind == NODE_STRING && holds_comm(other))
        literal->text = cut_comm(c, literal->text);
}

// A thread is named after its program's file, without the folder.
static void resolve_comm(Filter *f, Node *literal) {
    const char *text = literal->text;
    literal->text = cut_comm(f->c, text);
    if ((*text == '/' || starts_with(text, "./") || starts_with(text, "../")) &&
        strrchr(text, '/')[1])
        accept_also(f, cut_comm(f->c, strrchr(text, '/') + 1));
}

// It may yet be made during the run, so this is no error.
static void note_absent(Filter *f, const Node *literal, const char *kind, const Strings *present) {
    Compiler *c = f->c;
    if ((*f->place)->op != OP_EQUAL)
        return;
    f->absent_device = arena_printf(c->arena, "there is no %s \"%s\"", kind, literal->text);
    Suggestion suggestion = {.word = literal->text};
    vec_each (name, present)
        suggestion_offer(&suggestion, *name);
    if (present->count && present->count <= MAX_NAMES_LISTED)
        f->absent_device = arena_printf(c->arena, "%s; this machine has %s", f->absent_device,
                                        list_in_words(c->arena, present, "and"));
    else if (suggestion.best)
        f->absent_device =
            arena_printf(c->arena, "%s; did you mean \"%s\"?", f->absent_device, suggestion.best);
    f->absent_at = literal->span;
}

const char *disk_named_by(Compiler *c, const Node *literal) {
    const char *text = literal->text;
    DiskName disk = disk_find(c->arena, text);
    const char *bare = starts_with(text, "/dev/") ? text + strlen("/dev/") : text;
    if (disk.is_partition)
        diagnostic_help(
            error_at(c, literal->span, "%s is a partition, and I/O is counted by disk", text),
            "write \"%s\"", disk.name);
    else if (!disk.name && strchr(bare, '/'))
        diagnostic_help(error_at(c, literal->span, "%s is not a disk", text),
                        "write a disk's name, such as \"vda\": `lsblk` shows them");
    return disk.name ? disk.name : bare;
}

static void resolve_disk(Filter *f, Node *literal) {
    size_t errors = f->c->diagnostics->error_count;
    literal->text = disk_named_by(f->c, literal);
    if (disk_find(f->c->arena, literal->text).name) {
        f->has_present_device |= (*f->place)->op == OP_EQUAL;
    } else if (errors == f->c->diagnostics->error_count) {
        Strings present = disk_names(f->c->arena);
        note_absent(f, literal, "disk", &present);
    }
}

static void resolve_interface(Filter *f, Node *literal) {
    Compiler *c = f->c;
    Strings present = interface_names(c->arena);
    if (strlen(literal->text) >= IF_NAMESIZE || strpbrk(literal->text, "/:@ ")) {
        diagnostic_help(
            error_at(c, literal->span, "no interface can be named \"%s\"", literal->text),
            "write its name in /proc/net/dev, such as \"%s\"",
            present.count ? vec_last(&present) : "eth0");
    } else if (if_nametoindex(literal->text)) {
        f->has_present_device |= (*f->place)->op == OP_EQUAL;
    } else {
        note_absent(f, literal, "interface", &present);
    }
}

// Follows the links in as much of the path as exists: the rest may be made during the run.
static const char *real_path(Arena *arena, const char *path) {
    char *real = realpath(path, NULL);
    if (real) {
        const char *copy = arena_strdup(arena, real);
        free(real);
        return copy;
    }
    const char *slash = strrchr(path, '/');
    if (!slash)
        return equal(path, ".") ? "" : arena_printf(arena, "%s/%s", real_path(arena, "."), path);
    const char *folder =
        slash == path ? "" : real_path(arena, arena_strndup(arena, path, (size_t)(slash - path)));
    return slash[1] ? arena_printf(arena, "%s%s", equal(folder, "/") ? "" : folder, slash) : folder;
}

// The path as written stays, since it may be right for a process with another root.
static void resolve_path(Filter *f, Node *literal) {
    Compiler *c = f->c;
    const char *text = literal->text;
    if (starts_with(text, "memfd:"))
        return;
    if (strlen(text) > c->settings.max_strlen)
        diagnostic_help(error_at(c, literal->span, "paths are cut shorter than this one"),
                        "write `config = { max_strlen = %zu }`", strlen(text) + 1);
    else if (*text != '/')
        diagnostic_help(
            error_at(c, literal->span, "this is compared with a full path, so it can never match"),
            "write the full path, such as \"%s\", or use `strcontains`", real_path(c->arena, text));
    else
        accept_also(f, real_path(c->arena, text));
}

// An IPv6 socket's IPv4 peer is given as IPv4.
static void resolve_address(Filter *f, Node *literal) {
    static const char MAPPED[] = "::ffff:";
    if (starts_with(literal->text, MAPPED) && strchr(literal->text, '.'))
        accept_also(f, literal->text + strlen(MAPPED));
}

static void resolve_comparison(Filter *f, Node **place) {
    static const struct {
        const char *type;
        void (*resolve)(Filter *f, Node *literal);
    } kinds[] = {{"comm", resolve_comm},
                 {"disk", resolve_disk},
                 {"interface", resolve_interface},
                 {"path", resolve_path},
                 {"inet", resolve_address}};
    Node *node = *place;
    bool is_reversed = node->left->kind == NODE_STRING;
    Node *field = is_reversed ? node->right : node->left;
    Node *literal = is_reversed ? node->left : node->right;
    if (field->kind != NODE_FIELD || literal->kind != NODE_STRING || !*literal->text)
        return;
    const TypeName *type = f->block->subject->fields.items[field->integer].syntax->type;
    for (size_t i = 0; type && type->words.count == 1 && i < COUNT_OF(kinds); i++) {
        if (!equal(type->words.items[0], kinds[i].type))
            continue;
        node->left = field;
        node->right = literal;
        f->place = place;
        if (strchr(literal->text, '*') && access(literal->text, F_OK) != 0)
            diagnostic_help(
                error_at(f->c, literal->span, "`%s` takes no wildcards", operator_text(node->op)),
                "write `strcontains(%s, \"%.*s\")`", field->text,
                (int)strcspn(literal->text + strspn(literal->text, "*"), "*"),
                literal->text + strspn(literal->text, "*"));
        else
            kinds[i].resolve(f, literal);
    }
}

static void resolve(Filter *f, Node **place) {
    Node *node = *place;
    node_each_child (child, node)
        resolve(f, child);
    if (node->kind == NODE_BINARY && (node->op == OP_EQUAL || node->op == OP_NOT_EQUAL))
        resolve_comparison(f, place);
}

void resolve_names_in(Compiler *c, const Block *block, Node **code, bool is_measure) {
    if (*code && !block->scope->is_library)
        resolve_group_names(c, block, code);
    if (!*code || !block->subject || block->scope->is_library)
        return;
    Filter filter = {.c = c, .block = block};
    resolve(&filter, code);
    if (!filter.absent_device || filter.has_present_device)
        return;
    PlanQuery *query = block->query ? &block->query->plan : NULL;
    if (query && query->goal) {
        query->goal->absent_device = filter.absent_device;
        query->goal->measures_device = is_measure;
    }
    // If a query's `where` then matches nothing, that is explained at exit.
    if (query && !is_measure)
        query->quiet_hint = filter.absent_device;
    else
        warn_at(c, filter.absent_at, "%s", filter.absent_device);
}
