// Types that a script defines or names.
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "compiler/program.h"
#include "host/kernel/own_container.h"

// The kernel's own types stay far within these. Whatever walks a type relies on them.
enum { LARGEST_TYPE = 1 << 28, DEEPEST_TYPE = 64, MAX_MEMBERS = 1 << 15 };

static size_t declarator_depth(const CType *type) {
    size_t depth = 0;
    for (; type->target && depth <= DEEPEST_TYPE; type = type->target)
        depth++;
    return depth;
}

// Takes the members, and all of theirs, from `*room`.
static bool members_fit(const CType *type, unsigned depth, size_t *room) {
    while (type->kind == CTYPE_ARRAY)
        type = type->target;
    vec_each (member, ctype_members(type))
        if (depth == DEEPEST_TYPE || !(*room)-- || !members_fit(member->type, depth + 1, room))
            return false;
    return true;
}

uint64_t alignment_of(const CType *type) {
    if (type->kind == CTYPE_ARRAY)
        return alignment_of(type->target);
    if (!ctype_is_record(type))
        return type->size ? type->size : 1;
    if (type->alignment)
        return type->alignment;
    uint64_t largest = 1;
    vec_each (member, ctype_members(type)) {
        uint64_t alignment = alignment_of(member->type);
        // Only packing leaves a member, or the end, out of line.
        if (type->size % alignment || (!member->bit_width && member->bit_offset % (alignment * 8)))
            return 1;
        largest = alignment > largest ? alignment : largest;
    }
    return largest;
}

const CType *find_ctype(Compiler *c, const Scope *scope, Binary *binary, const char *name) {
    const CType *type = NULL;
    for (; scope && !type; scope = scope->parent)
        type = table_get(&scope->types, name);
    if (!type)
        type = ctype_basic(name);
    if (!type && binary)
        type = binary_type(binary, name);
    return type ? type : kernel_type(c->kernel, name);
}

static void report_unknown_type(Compiler *c, Diagnostics *diagnostics, const char *name,
                                Span span) {
    if (!require_btf(c, span))
        return;
    Diagnostic *error = report_error(diagnostics, span, "unknown type `%s`", name);
    if (diagnostics != c->diagnostics || diagnostics->error_count > MAX_SUGGESTIONS)
        return;
    static const char *const own[] = {"int8",   "int16",  "int32", "int64",  "uint8",    "uint16",
                                      "uint32", "uint64", "bool",  "string", "duration", "size"};
    Suggestion suggestion = {.word = name};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        suggestion_offer(&suggestion, own[i]);
    Strings known = kernel_type_names(c->kernel, "*");
    vec_each (candidate, &known)
        suggestion_offer(&suggestion, *candidate);
    if (!diagnostic_suggest(error, &suggestion))
        diagnostic_help(error, "types come from the kernel's BTF, the traced program's debug "
                               "information, or a definition in the script");
}

const CType *apply_declarator(Compiler *c, Diagnostics *diagnostics, const Scope *scope,
                              const CType *type, const TypeName *name) {
    if (declarator_depth(type) + name->stars + name->dimensions.count > DEEPEST_TYPE) {
        report_error(diagnostics, name->span, "this type nests more than %d deep", DEEPEST_TYPE);
        return NULL;
    }
    for (unsigned i = 0; i < name->stars; i++)
        type = ctype_pointer_to(c->arena, type);
    for (size_t i = name->dimensions.count; i-- > 0;) {
        const Node *dimension = name->dimensions.items[i];
        Wide count = 0;
        if (dimension && (!constant_value(scope, dimension, &count) || count < 0 ||
                          count > LARGEST_TYPE || count * type->size > LARGEST_TYPE)) {
            report_error(diagnostics, dimension->span,
                         "an array's length must be a constant, and its size under %d bytes",
                         LARGEST_TYPE);
            return NULL;
        }
        type = ctype_array_of(c->arena, type, (uint64_t)count);
    }
    return type;
}

static const CType *resolve_ctype(Compiler *c, Diagnostics *diagnostics, const Scope *scope,
                                  Binary *binary, const TypeName *name) {
    const char *words = type_name_words(c->arena, name);
    const CType *base = find_ctype(c, scope, binary, words);
    if (!base)
        report_unknown_type(c, diagnostics, words, name->span);
    return base ? apply_declarator(c, diagnostics, scope, base, name) : NULL;
}

static const CType *define_type(Compiler *c, Scope *scope, const TypeDefinition *definition);

// The struct with this tag, made empty if the scope lacks it, so that a pointer may come first.
static CType *tagged_record(Compiler *c, Scope *scope, const char *tag, const char *name) {
    CType *type =
        ctype_new_record(c->arena, equal(tag, "union") ? CTYPE_UNION : CTYPE_STRUCT, name, 0);
    CType *known = name ? table_get(&scope->types, type->name) : NULL;
    if (name && !known)
        table_set(c->arena, &scope->types, type->name, type);
    return known ? known : type;
}

static const CType *member_type(Compiler *c, Scope *scope, const TypeName *name) {
    const char *words = type_name_words(c->arena, name);
    const CType *base = NULL;
    if (name->definition)
        base = define_type(c, scope, name->definition);
    else if (name->stars && starts_with(words, "struct ") && !find_ctype(c, scope, NULL, words))
        base = tagged_record(c, scope, "struct", words + strlen("struct "));
    else if (equal(words, "float") || equal(words, "double"))
        base = ctype_integer(equal(words, "float") ? 4 : 8, false);
    return base ? apply_declarator(c, c->diagnostics, scope, base, name)
                : resolve_ctype(c, c->diagnostics, scope, NULL, name);
}

static bool holds(const CType *type, const CType *record) {
    return type == record || (type->kind == CTYPE_ARRAY && holds(type->target, record));
}

static const CType *define_record(Compiler *c, Scope *scope, const TypeDefinition *definition) {
    CType *record = tagged_record(c, scope, definition->tag, definition->name);
    if (record->members.count)
        return record;
    CMembers members = {0};
    uint64_t end = 0, largest_alignment = MAX(definition->attributes.alignment, 1);
    size_t room = MAX_MEMBERS;
    vec_each (member, &definition->members) {
        const CType *type = member_type(c, scope, member->type);
        Wide width = 0;
        if (!type)
            continue;
        if (holds(type, record) || (ctype_is_record(type) && !ctype_members(type)->count)) {
            error_at(c, member->span, "`%s` is not complete here", type->name);
            continue;
        }
        if (!room-- || !members_fit(type, 1, &room)) {
            error_at(c, member->span,
                     "this type nests more than %d deep, or has over %d members in all",
                     DEEPEST_TYPE, MAX_MEMBERS);
            return record;
        }
        if (member->value && (!constant_value(scope, member->value, &width) || width < 0 ||
                              width > (Wide)type->size * 8 || type->kind > CTYPE_INTEGER)) {
            error_at(c, member->value->span, "this width does not fit its type");
            continue;
        }
        // Even in a packed record, a width of 0 moves on to its type's boundary.
        bool is_packed = (definition->attributes.is_packed || member->attributes.is_packed) &&
                         (!member->value || width);
        uint64_t natural = is_packed ? 1 : alignment_of(type);
        uint64_t alignment = MAX(natural, member->attributes.alignment), unit = alignment * 8;
        uint64_t start = record->kind == CTYPE_UNION ? 0 : end, bits = (uint64_t)width;
        if (!bits || member->attributes.alignment || (!is_packed && start % unit + bits > unit))
            start = round_up(start, unit);
        uint64_t after = start + (member->value ? bits : type->size * 8);
        end = after > end ? after : end;
        // Bits with no name are only padding.
        if (member->value && !*member->name)
            continue;
        largest_alignment = alignment > largest_alignment ? alignment : largest_alignment;
        vec_push(c->arena, &members, (CMember){member->name, type, start, (uint32_t)bits});
    }
    record->members = members;
    record->alignment = largest_alignment;
    record->size = round_up(round_up(end, 8) / 8, largest_alignment);
    if (record->size > LARGEST_TYPE)
        error_at(c, definition->span, "a type's size must be under %d bytes", LARGEST_TYPE);
    return record;
}

static uint64_t enum_size(Wide least, Wide greatest, bool is_packed) {
    uint64_t size = is_packed ? 1 : 4;
    for (; size < 8; size *= 2) {
        Wide end = (Wide)1 << (size * 8 - (least < 0));
        if (least >= -end && greatest < end)
            break;
    }
    return size;
}

void name_enumerator(Compiler *c, Node *number, const char *name, const CType *type) {
    const Label *first =
        vec_find(label, &type->labels->names, label->value == (int64_t)number->integer);
    Labels *own = table_get(&c->alias_labels, name);
    // A number prints as its first name, so a second name stands apart.
    if (first && !equal(first->name, name) && (!own || own->names.items->value != first->value)) {
        own = arena_make(c->arena, Labels, .unnamed_prefix = "");
        vec_push(c->arena, &own->names, (Label){first->value, name});
        table_set(c->arena, &c->alias_labels, name, own);
    }
    detail_of(c, number)->labels = first && !equal(first->name, name) ? own : type->labels;
}

static const CType *define_enum(Compiler *c, Scope *scope, const TypeDefinition *definition) {
    Labels labels = {0};
    Wide next = 0, least = 0, greatest = 0;
    vec_each (enumerator, &definition->members) {
        if (enumerator->value && !constant_value(scope, enumerator->value, &next))
            error_at(c, enumerator->value->span, "expected a constant");
        least = next < least ? next : least;
        greatest = next > greatest ? next : greatest;
        vec_push(c->arena, &labels.names, (Label){(int64_t)next, enumerator->name});
        table_set(c->arena, &scope->constants, enumerator->name,
                  make_integer(c, enumerator->span, next++));
    }
    uint64_t size = enum_size(least, greatest, definition->attributes.is_packed);
    const CType *type = ctype_new_enum(c->arena, definition->name, size, least < 0, labels);
    // The library's enums stand for #defines, which print as numbers.
    if (!scope->is_library)
        vec_each (label, &labels.names)
            name_enumerator(c, table_get(&scope->constants, label->name), label->name, type);
    if (definition->name)
        table_set(c->arena, &scope->types, type->name, type);
    return type;
}

static const CType *define_type(Compiler *c, Scope *scope, const TypeDefinition *definition) {
    return equal(definition->tag, "enum") ? define_enum(c, scope, definition)
                                          : define_record(c, scope, definition);
}

void declare_type(Compiler *c, Scope *scope, const TypeDefinition *definition) {
    if (definition->tag) {
        define_type(c, scope, definition);
        return;
    }
    vec_each (alias, &definition->members) {
        const CType *type = member_type(c, scope, alias->type);
        if (alias->attributes.alignment)
            diagnostic_help(error_at(c, alias->span, "useq does not follow `aligned` on a typedef"),
                            "write it after the struct's closing brace, or on the member");
        if (type)
            table_set(c->arena, &scope->types, alias->name, type);
    }
}

const Labels *syscall_names(Compiler *c) {
    if (!c->syscall_names)
        c->syscall_names = arch_syscall_labels(c->arena, c->arch);
    return c->syscall_names;
}

static bool is_named(const TypeName *name, const char *word) {
    return name->words.count == 1 && !name->stars && equal(name->words.items[0], word);
}

static const Type *named_number(Compiler *c, const Labels *labels) {
    return type_named(c->arena, type_int64, labels, NAMING_CLOSED);
}

// A field of `enum skb_drop_reason` says NO_SOCKET for SKB_DROP_REASON_NO_SOCKET. Two underscores
// after the prefix stand for a hyphen, which no enumerator can have.
static const Labels *without_prefix(Compiler *c, const Labels *labels, const char *type_name) {
    const char *tag = type_name + (starts_with(type_name, "enum ") ? strlen("enum ") : 0);
    Labels *brief = arena_new(c->arena, Labels);
    brief->unnamed_prefix = labels->unnamed_prefix;
    size_t length = strlen(tag);
    vec_each (label, &labels->names) {
        vec_push(c->arena, &brief->names, *label);
        if (strncasecmp(label->name, tag, length) != 0 || label->name[length] != '_')
            continue;
        const char *name = label->name + length + 1, *gap = strstr(name, "__");
        vec_last(&brief->names).name =
            gap && gap > name ? arena_printf(c->arena, "%.*s-%s", (int)(gap - name), name, gap + 2)
                              : name;
    }
    return brief;
}

const Type *resolve_type(Compiler *c, Diagnostics *diagnostics, const Scope *scope, Binary *binary,
                         const TypeName *name) {
    if (is_named(name, "string"))
        return type_string(c->arena, 0);
    if (is_named(name, "duration"))
        return &type_duration;
    if (is_named(name, "size")) {
        Type size = type_uint64;
        size.unit = UNIT_SIZE;
        return type_copy(c->arena, size);
    }
    const CType *ctype = resolve_ctype(c, diagnostics, scope, binary, name);
    const Type *type = ctype ? type_of_c(c->arena, ctype, false) : &type_unknown;
    // The library's own enumerators have a prefix only to keep out of users' way.
    const char *words = type->labels ? type_name_words(c->arena, name) : "";
    return starts_with(words, "enum __") && scope->is_library
               ? named_number(c, without_prefix(c, type->labels, words))
               : type;
}

const Type *resolve_field_type(Compiler *c, const Scope *scope, const TypeName *name) {
    if (name->operand) {
        error_at(c, name->span, "a field needs a named type, or `auto`");
        return &type_unknown;
    }
    if (is_named(name, "auto"))
        return NULL;
    if (is_named(name, "int") || is_named(name, "uint"))
        return is_named(name, "int") ? &type_int64 : &type_uint64;
    if (is_named(name, "errno")) {
        // With no prefix, 0 prints as null.
        Labels errors = {.names = find_ctype(c, c->library, NULL, "enum errno")->labels->names};
        return named_number(c, arena_copy(c->arena, &errors, sizeof errors));
    }
    if (is_named(name, "signal"))
        return named_number(c, find_ctype(c, c->library, NULL, "enum signal")->labels);
    // These are strings that name something: see filters.c.
    if (is_named(name, "comm") || is_named(name, "disk") || is_named(name, "interface") ||
        is_named(name, "path"))
        return type_string(c->arena, 0);
    if (is_named(name, "inet"))
        return type_opaque(c->arena, SHAPE_INET, INET_SIZE, NULL);
    if (is_named(name, "syscall"))
        return named_number(c, syscall_names(c));
    if (is_named(name, "cgroup"))
        return type_opaque(c->arena, SHAPE_CGROUP, 8, NULL);
    for (GroupKind kind = 0; scope->is_library && kind < GROUP_CGROUP; kind++)
        if (is_named(name, group_kind_names[kind]))
            return type_opaque(c->arena, SHAPE_GROUP_NAME, 8, group_kind_names[kind]);
    if (is_named(name, "stack"))
        return type_stack(c->arena, (StackStyle)c->settings.stack_mode);
    if (is_named(name, "ksym"))
        return type_opaque(c->arena, SHAPE_KERNEL_SYMBOL, 8, NULL);
    if (is_named(name, "usym"))
        return type_opaque(c->arena, SHAPE_USER_SYMBOL, sizeof(UserAddress), NULL);
    if (is_named(name, "address"))
        return type_of_c(c->arena, ctype_pointer_to(c->arena, ctype_basic("void")), false);
    const Type *type = resolve_type(c, c->diagnostics, scope, NULL, name);
    if (!type->labels)
        return type;
    return named_number(c, without_prefix(c, type->labels, type_name_words(c->arena, name)));
}

bool require_btf(Compiler *c, Span span) {
    const char *problem = kernel_types_problem(c->kernel);
    if (problem && !c->cannot_go_on) {
        c->cannot_go_on = true;
        diagnostic_help(
            error_at(c, span.file && span.file->is_library ? NO_SPAN : span,
                     "cannot read the kernel's BTF: %s", problem),
            "%s", container_advice(NEEDS_BTF, "every major distribution's own kernel has it"));
    }
    return !problem;
}

bool find_kernel_member(Compiler *c, const char *type, const char *path, CMember *member) {
    *member = (CMember){.type = kernel_type(c->kernel, type)};
    uint64_t bits = 0;
    for (const char *rest = path; *rest; rest += *rest == '.') {
        const char *name = arena_strndup(c->arena, rest, strcspn(rest, "."));
        if (!member->type || !ctype_find_member(member->type, name, member, NULL))
            return false;
        bits += member->bit_offset;
        rest += strlen(name);
    }
    member->bit_offset = bits;
    return true;
}
