// Turns BTF types into CTypes, each once and only when it is reached.
#include <string.h>

#include "host/kernel/btf_file.h"

// A plan may hold it for longer than the BTF is kept.
static const char *kept_name(const BtfFile *file, uint32_t offset) {
    return arena_strdup(file->arena, btf_file_name(file, offset));
}

static const CType *btf_file_ctype(BtfFile *file, uint32_t id);

static void load_members(CType *record) {
    BtfFile *file = record->origin;
    const struct btf_type *type = btf__type_by_id(file->btf, (uint32_t)record->origin_id);
    for (unsigned i = 0; i < btf_vlen(type); i++) {
        const struct btf_member *member = &btf_members(type)[i];
        vec_push(file->arena, &record->members,
                 (CMember){
                     .name = kept_name(file, member->name_off),
                     .type = btf_file_ctype(file, member->type),
                     .bit_offset = btf_member_bit_offset(type, i),
                     .bit_width = btf_member_bitfield_size(type, i),
                 });
    }
}

// Most structs that vmlinux only declares are never followed, so modules are searched this late.
static void load_members_from_module(CType *declared) {
    const BtfFile *file = declared->origin;
    const CType *complete = kernel_type(file->owner, declared->name);
    if (complete) {
        declared->size = complete->size;
        declared->members = *ctype_members(complete);
    }
}

static const CType *convert_record(BtfFile *file, uint32_t id, const struct btf_type *type) {
    CType *record = ctype_new_record(file->arena, btf_is_union(type) ? CTYPE_UNION : CTYPE_STRUCT,
                                     kept_name(file, type->name_off), type->size);
    record->load_members = load_members;
    record->origin = file;
    record->origin_id = id;
    return record;
}

static const CType *convert_declaration(BtfFile *file, const struct btf_type *type) {
    const char *name = kept_name(file, type->name_off);
    bool is_union = btf_kflag(type);
    for (BtfFile *holder = file; holder; holder = holder->base) {
        uint32_t id = btf_file_find(holder, is_union ? BTF_KIND_UNION : BTF_KIND_STRUCT, name);
        if (id)
            return btf_file_ctype(holder, id);
    }
    CType *declared = ctype_new_record(file->arena, is_union ? CTYPE_UNION : CTYPE_STRUCT, name, 0);
    declared->load_members = load_members_from_module;
    declared->origin = file;
    return declared;
}

static const CType *convert_pointer(BtfFile *file, const struct btf_type *type) {
    CType *pointer = ctype_pointer_to(file->arena, btf_file_ctype(file, type->type));
    bool is_per_cpu = false;
    const struct btf_type *target = btf__type_by_id(file->btf, type->type);
    while (target && (btf_is_mod(target) || btf_is_typedef(target))) {
        if (btf_is_type_tag(target)) {
            const char *tag = btf_file_name(file, target->name_off);
            pointer->points_to_user |= equal(tag, "user");
            is_per_cpu |= equal(tag, "percpu");
        }
        target = btf__type_by_id(file->btf, target->type);
    }
    pointer->is_verifier_typed =
        target && btf_is_composite(target) && !pointer->points_to_user && !is_per_cpu;
    return pointer;
}

static const CType *convert_enum(BtfFile *file, const struct btf_type *type) {
    const char *name = kept_name(file, type->name_off);
    for (BtfFile *holder = file; holder && !btf_vlen(type); holder = holder->base) {
        uint32_t complete = btf_file_find(holder, BTF_KIND_ENUM, name);
        if (complete)
            return btf_file_ctype(holder, complete);
    }
    Labels labels = {0};
    for (unsigned i = 0; i < btf_vlen(type); i++)
        vec_push(file->arena, &labels.names, btf_file_label(file, type, i));
    vec_each (label, &labels.names)
        label->name = arena_strdup(file->arena, label->name);
    return ctype_new_enum(file->arena, name, type->size, btf_kflag(type), labels);
}

static const CType *convert(BtfFile *file, uint32_t id, const struct btf_type *type) {
    const char *name = kept_name(file, type->name_off);
    switch (btf_kind(type)) {
    case BTF_KIND_INT:
        if (btf_int_encoding(type) & BTF_INT_BOOL)
            return ctype_basic("bool");
        return ctype_new_number(file->arena, name, type->size,
                                btf_int_encoding(type) & BTF_INT_SIGNED);
    case BTF_KIND_FLOAT:
        return ctype_new_number(file->arena, name, type->size, false);
    case BTF_KIND_ENUM:
    case BTF_KIND_ENUM64:
        return convert_enum(file, type);
    case BTF_KIND_PTR:
        return convert_pointer(file, type);
    case BTF_KIND_ARRAY:
        return ctype_array_of(file->arena, btf_file_ctype(file, btf_array(type)->type),
                              btf_array(type)->nelems);
    case BTF_KIND_STRUCT:
    case BTF_KIND_UNION:
        return convert_record(file, id, type);
    case BTF_KIND_FWD:
        return convert_declaration(file, type);
    case BTF_KIND_TYPEDEF: {
        const CType *meaning = btf_file_ctype(file, type->type);
        ctype_name_anonymous((CType *)meaning, name);
        return meaning;
    }
    default:
        return btf_is_mod(type) ? btf_file_ctype(file, type->type) : ctype_basic("void");
    }
}

static const CType *btf_file_ctype(BtfFile *file, uint32_t id) {
    if (id < file->first_id && file->base)
        file = file->base;
    const CType *known = table_find(&file->converted, &id, sizeof id);
    if (known)
        return known;
    const struct btf_type *type = btf__type_by_id(file->btf, id);
    const CType *converted = type ? convert(file, id, type) : ctype_basic("void");
    table_put(file->arena, &file->converted, &id, sizeof id, converted);
    return converted;
}

const CType *kernel_type(KernelTypes *types, const char *name) {
    uint32_t id = 0;
    BtfFile *file = btf_find_type(types, name, &id);
    return file ? btf_file_ctype(file, id) : NULL;
}

const CType *kernel_enum_with(KernelTypes *types, const char *name, int64_t *value) {
    uint32_t id = 0;
    BtfFile *file = btf_find_enumerator(types, name, &id, value);
    return file ? btf_file_ctype(file, id) : NULL;
}

// What follows two underscores in "skb__nullable" is a note to the verifier.
static const char *without_annotation(Arena *arena, const char *name) {
    const char *annotation = strstr(name + strspn(name, "_"), "__");
    return annotation ? arena_strndup(arena, name, (size_t)(annotation - name)) : name;
}

CSignature kernel_hook_signature(const KernelHook *hook) {
    BtfFile *file = hook->origin;
    const struct btf_type *prototype = btf_file_prototype(file, hook->btf_id);
    CSignature signature = {.result = btf_file_ctype(file, prototype ? prototype->type : 0)};
    if (!prototype)
        return signature;
    bool is_tracepoint = hook->kind == HOOK_TRACEPOINT;
    const struct btf_type *named = is_tracepoint ? btf_named_prototype(hook, prototype) : prototype;
    for (unsigned i = is_tracepoint ? 1 : 0; i < btf_vlen(prototype); i++) {
        uint32_t type = btf_params(prototype)[i].type;
        if (!type) // the dots of a variadic function
            break;
        const char *name = kept_name(file, btf_params(named)[i].name_off);
        if (is_tracepoint)
            name = without_annotation(file->arena, name);
        vec_push(file->arena, &signature.parameters,
                 (CParameter){name, btf_file_ctype(file, type)});
    }
    return signature;
}
