// Finds things in the kernel's BTF by name.
//
// libbpf's own search visits every type, at half a millisecond a name. One pass here lists the
// named types with a hash of each name, and a look-up follows one short chain. Functions and
// enumerators, which are more, are listed only for a program that asks for one.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/kernel/btf_file.h"

#define BTF_FOLDER "/sys/kernel/btf"
#define ITERATOR_PREFIX "bpf_iter_"

enum { NAMES_PER_CHAIN = 8 };

struct KernelTypes {
    Arena *arena;
    const char *folder;
    const char *problem;
    VEC(BtfFile *) files; // vmlinux, then the modules by name
    bool has_listed_modules;
};

// ---- Reading

static uint32_t hash_name(const char *name) {
    // The two ends tell nearly all names apart, and the middle would cost a loop.
    size_t length = strlen(name);
    uint64_t head = 0, tail = 0;
    if (length >= sizeof head) {
        memcpy(&head, name, sizeof head);
        memcpy(&tail, name + length - sizeof tail, sizeof tail);
    } else {
        memcpy(&head, name, length);
    }
    return (uint32_t)(((head * 31 + tail + length) * 0x9e3779b97f4a7c15) >> 32);
}

static void add_name(BtfFile *file, BtfNames *names, uint32_t id, uint32_t name_offset) {
    vec_push(file->arena, &names->all,
             (BtfName){id, hash_name(btf_file_name(file, name_offset)), 0});
}

static uint32_t *chain_of(const BtfNames *names, uint32_t hash) {
    return &names->chains[(uint64_t)hash * (names->all.count / NAMES_PER_CHAIN + 1) >> 32];
}

// Backwards, so that of two with one name the first is found.
static void chain_names(BtfFile *file, BtfNames *names) {
    names->chains = arena_array(file->arena, uint32_t, names->all.count / NAMES_PER_CHAIN + 1);
    for (size_t i = names->all.count; i-- > 0;) {
        uint32_t *chain = chain_of(names, names->all.items[i].name_hash);
        names->all.items[i].next = *chain;
        *chain = (uint32_t)i + 1;
    }
}

// The first with this hash after `last`, which may be null.
static const BtfName *next_name(const BtfNames *names, uint32_t hash, const BtfName *last) {
    uint32_t place = last ? last->next : *chain_of(names, hash);
    while (place && names->all.items[place - 1].name_hash != hash)
        place = names->all.items[place - 1].next;
    return place ? &names->all.items[place - 1] : NULL;
}

static void list_enumerators(BtfFile *file) {
    vec_each (entry, &file->types.all) {
        const struct btf_type *type = btf__type_by_id(file->btf, entry->id);
        for (unsigned i = 0; btf_is_any_enum(type) && i < btf_vlen(type); i++)
            add_name(file, &file->enumerators, entry->id,
                     btf_is_enum64(type) ? btf_enum64(type)[i].name_off
                                         : btf_enum(type)[i].name_off);
    }
    chain_names(file, &file->enumerators);
}

// A tracepoint's typedef names no parameters, but the functions generated beside it do.
static const char *const stub_prefixes[] = {"__probestub_", "__traceiter_", "__bpf_trace_"};

// Those and the iterators are all the functions that most programs ask for.
static bool is_stub(const char *name) {
    if (name[0] == 'b')
        return starts_with(name, ITERATOR_PREFIX);
    for (size_t i = 0; name[0] == '_' && name[1] == '_' && i < COUNT_OF(stub_prefixes); i++)
        if (name[2] == stub_prefixes[i][2] && starts_with(name, stub_prefixes[i]))
            return true;
    return false;
}

static void list_types_and_stubs(BtfFile *file) {
    uint32_t end = btf__type_cnt(file->btf);
    for (uint32_t id = file->first_id; id < end; id++) {
        const struct btf_type *type = btf__type_by_id(file->btf, id);
        if (btf_is_any_enum(type)
                ? btf_vlen(type) > 0
                : type->name_off && (btf_is_composite(type) || btf_is_typedef(type)))
            add_name(file, &file->types, id, type->name_off);
        else if (btf_is_func(type) && is_stub(btf_file_name(file, type->name_off)))
            add_name(file, &file->stubs, id, type->name_off);
    }
    chain_names(file, &file->types);
    chain_names(file, &file->stubs);
}

static void list_functions(BtfFile *file) {
    uint32_t end = btf__type_cnt(file->btf);
    for (uint32_t id = file->first_id; id < end; id++) {
        const struct btf_type *type = btf__type_by_id(file->btf, id);
        if (btf_is_func(type))
            add_name(file, &file->functions, id, type->name_off);
    }
    chain_names(file, &file->functions);
}

// libbpf copies the file to the heap, and the compiler's own needs follow it there. Faulting all
// that in a page at a time is a tenth of a run's start, so the heap is first given room in huge
// pages.
static void make_room_in_heap(size_t size) {
    enum { HUGE_PAGE = 2 << 20 };
    size += 3 * (size_t)HUGE_PAGE;
    char *room = malloc(size);
    size_t gap = round_up((uintptr_t)room, HUGE_PAGE) - (uintptr_t)room;
    if (room)
        madvise(room + gap, (size - gap) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    free(room);
}

// sysfs gives one page for each read, but newer kernels let the file be mapped.
static struct btf *parse_vmlinux(const char *path) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    struct stat status;
    size_t size = fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
    make_room_in_heap(size);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (bytes == MAP_FAILED)
        return btf__parse_raw(path);
    struct btf *btf = btf__new(bytes, (uint32_t)size);
    int error = errno;
    munmap(bytes, size);
    errno = error;
    return btf;
}

static const char *describe_failure(Arena *arena, const char *path, int error) {
    if (error == ENOENT)
        return arena_printf(arena,
                            "%s does not exist: useq needs a kernel built with "
                            "CONFIG_DEBUG_INFO_BTF=y, and /sys mounted",
                            path);
    return arena_printf(arena, "cannot read %s: %s", path, strerror(error));
}

static bool read_file(BtfFile *file) {
    if (file->is_read)
        return file->btf != NULL;
    file->is_read = true;
    KernelTypes *types = file->owner;
    const char *path =
        arena_printf(types->arena, "%s/%s", types->folder, file->base ? file->module : "vmlinux");
    file->btf = file->base ? btf__parse_raw_split(path, file->base->btf) : parse_vmlinux(path);
    if (!file->btf) {
        if (!file->base)
            types->problem = describe_failure(types->arena, path, errno);
        return false;
    }
    file->first_id = file->base ? btf__type_cnt(file->base->btf) : 1;
    list_types_and_stubs(file);
    return true;
}

static void add_file(KernelTypes *types, const char *module) {
    BtfFile *file = arena_make(types->arena, BtfFile, .owner = types, .arena = types->arena,
                               .module = module, .base = module ? types->files.items[0] : NULL);
    vec_push(types->arena, &types->files, file);
}

static void list_modules(KernelTypes *types) {
    types->has_listed_modules = true;
    struct dirent **entries = NULL;
    int count = scandir(types->folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (name[0] != '.' && !equal(name, "vmlinux"))
            add_file(types, arena_strdup(types->arena, name));
        free(entries[i]);
    }
    free((void *)entries);
}

// Walks the files that `module` matches, and reads each only as it is reached.
static BtfFile *next_file(KernelTypes *types, const char *module, size_t *cursor) {
    if (!read_file(types->files.items[0]))
        return NULL;
    for (;;) {
        if (*cursor == 1 && !types->has_listed_modules)
            list_modules(types);
        if (*cursor == types->files.count)
            return NULL;
        BtfFile *file = types->files.items[(*cursor)++];
        if ((!module || wildcard_match(module, file->base ? file->module : "vmlinux")) &&
            read_file(file))
            return file;
    }
}

static void free_arena(void *arena) {
    arena_free(arena);
}

// It has an arena of its own, so that one thread can read while another uses the caller's.
KernelTypes *kernel_types_open_folder(Arena *arena, const char *folder) {
    KernelTypes *types =
        arena_make(arena, KernelTypes, .arena = arena_new(arena, Arena), .folder = folder);
    arena_on_free(arena, free_arena, types->arena);
    add_file(types, NULL);
    return types;
}

KernelTypes *kernel_types_open(Arena *arena) {
    return kernel_types_open_folder(arena, BTF_FOLDER);
}

void kernel_types_close(KernelTypes *types) {
    if (!types)
        return;
    vec_each (file, &types->files) {
        btf__free((*file)->btf);
        (*file)->btf = NULL;
    }
}

const char *kernel_types_problem(KernelTypes *types) {
    read_file(types->files.items[0]);
    return types->problem;
}

// ---- Types

static const struct {
    unsigned kind;
    const char *prefix;
} spellings[] = {
    {BTF_KIND_STRUCT, "struct "},
    {BTF_KIND_UNION, "union "},
    {BTF_KIND_ENUM, "enum "},
    {BTF_KIND_TYPEDEF, ""},
};

static unsigned kind_of(const struct btf_type *type) {
    return btf_is_any_enum(type) ? BTF_KIND_ENUM : btf_kind(type);
}

static const BtfNames *names_of_kind(BtfFile *file, unsigned kind) {
    if (kind == BTF_KIND_FUNC && !file->functions.chains)
        list_functions(file);
    return kind == BTF_KIND_FUNC ? &file->functions : &file->types;
}

uint32_t btf_file_find(BtfFile *file, unsigned kind, const char *name) {
    uint32_t hash = hash_name(name);
    const BtfNames *names =
        kind == BTF_KIND_FUNC && is_stub(name) ? &file->stubs : names_of_kind(file, kind);
    for (const BtfName *entry = NULL; (entry = next_name(names, hash, entry));) {
        const struct btf_type *type = btf__type_by_id(file->btf, entry->id);
        if (*name && kind_of(type) == kind && equal(btf_file_name(file, type->name_off), name))
            return entry->id;
    }
    return 0;
}

BtfFile *btf_find_type(KernelTypes *types, const char *name, uint32_t *id) {
    size_t spelling = 0, cursor = 0;
    while (!starts_with(name, spellings[spelling].prefix))
        spelling++;
    name += strlen(spellings[spelling].prefix);
    for (BtfFile *file; (file = next_file(types, NULL, &cursor));) {
        *id = btf_file_find(file, spellings[spelling].kind, name);
        if (*id)
            return file;
    }
    return NULL;
}

Label btf_file_label(const BtfFile *file, const struct btf_type *type, unsigned index) {
    if (btf_is_enum64(type)) {
        const struct btf_enum64 *wide = &btf_enum64(type)[index];
        return (Label){(int64_t)btf_enum64_value(wide), btf_file_name(file, wide->name_off)};
    }
    const struct btf_enum *narrow = &btf_enum(type)[index];
    int64_t value = btf_kflag(type) ? (int64_t)narrow->val : (int64_t)(uint32_t)narrow->val;
    return (Label){value, btf_file_name(file, narrow->name_off)};
}

BtfFile *btf_find_enumerator(KernelTypes *types, const char *name, uint32_t *id, int64_t *value) {
    size_t cursor = 0;
    for (BtfFile *file; (file = next_file(types, NULL, &cursor));) {
        if (!file->enumerators.chains)
            list_enumerators(file);
        for (const BtfName *entry = NULL;
             (entry = next_name(&file->enumerators, hash_name(name), entry));) {
            const struct btf_type *type = btf__type_by_id(file->btf, entry->id);
            for (unsigned i = 0; i < btf_vlen(type); i++) {
                Label label = btf_file_label(file, type, i);
                if (equal(label.name, name)) {
                    *id = entry->id;
                    *value = label.value;
                    return file;
                }
            }
        }
    }
    return NULL;
}

bool kernel_enumerator(KernelTypes *types, const char *name, int64_t *value) {
    return btf_find_enumerator(types, name, &(uint32_t){0}, value) != NULL;
}

Strings kernel_type_names(KernelTypes *types, const char *pattern) {
    Strings found = {0};
    Arena scratch = {0};
    Table seen = {0};
    size_t cursor = 0;
    for (BtfFile *file; (file = next_file(types, NULL, &cursor));) {
        vec_each (entry, &file->types.all) {
            const struct btf_type *type = btf__type_by_id(file->btf, entry->id);
            size_t spelling = 0;
            while (spellings[spelling].kind != kind_of(type))
                spelling++;
            const char *name = arena_printf(&scratch, "%s%s", spellings[spelling].prefix,
                                            btf_file_name(file, type->name_off));
            if (type->name_off && wildcard_match(pattern, name) &&
                table_add_name(&scratch, &seen, name))
                vec_push(types->arena, &found, arena_strdup(types->arena, name));
        }
    }
    arena_free(&scratch);
    return found;
}

// ---- Hooks

static const struct {
    unsigned btf_kind;
    const char *prefix;
} hook_kinds[] = {
    [HOOK_FUNCTION] = {BTF_KIND_FUNC, ""},
    [HOOK_TRACEPOINT] = {BTF_KIND_TYPEDEF, "btf_trace_"},
    [HOOK_ITERATOR] = {BTF_KIND_FUNC, ITERATOR_PREFIX},
};

static uint32_t find_prefixed(BtfFile *file, unsigned kind, const char *prefix, const char *name) {
    return btf_file_find(file, kind, arena_printf(file->arena, "%s%s", prefix, name));
}

static void add_hook(KernelHooks *hooks, BtfFile *file, HookKind kind, uint32_t id) {
    const char *name = btf_file_name(file, btf__type_by_id(file->btf, id)->name_off);
    name += strlen(hook_kinds[kind].prefix);
    // Ordinary functions share the iterators' prefix, but have no struct for their context.
    if (kind != HOOK_ITERATOR || find_prefixed(file, BTF_KIND_STRUCT, "bpf_iter__", name))
        vec_push(file->arena, hooks,
                 (KernelHook){kind, arena_strdup(file->arena, name), file->module, id, file});
}

static void add_matching_hooks(KernelHooks *hooks, BtfFile *file, HookKind kind,
                               const char *pattern) {
    const char *prefix = hook_kinds[kind].prefix;
    Arena scratch = {0};
    Table seen = {0};
    vec_each (entry, &names_of_kind(file, hook_kinds[kind].btf_kind)->all) {
        const struct btf_type *type = btf__type_by_id(file->btf, entry->id);
        const char *name = btf_file_name(file, type->name_off);
        if (btf_kind(type) == hook_kinds[kind].btf_kind && starts_with(name, prefix) &&
            wildcard_match(pattern, name + strlen(prefix)) && table_add_name(&scratch, &seen, name))
            add_hook(hooks, file, kind, entry->id);
    }
    arena_free(&scratch);
}

KernelHooks kernel_hooks(KernelTypes *types, HookKind kind, const char *module, const char *name) {
    KernelHooks hooks = {0};
    size_t cursor = 0;
    for (BtfFile *file; (file = next_file(types, module, &cursor));) {
        if (has_wildcard(name)) {
            add_matching_hooks(&hooks, file, kind, name);
            continue;
        }
        uint32_t id = find_prefixed(file, hook_kinds[kind].btf_kind, hook_kinds[kind].prefix, name);
        if (id)
            add_hook(&hooks, file, kind, id);
        if (id && !module && !file->base)
            break;
    }
    return hooks;
}

const struct btf_type *btf_file_prototype(const BtfFile *file, uint32_t id) {
    const struct btf_type *type = btf__type_by_id(file->btf, id);
    while (type && (btf_is_func(type) || btf_is_typedef(type) || btf_is_ptr(type)))
        type = btf__type_by_id(file->btf, type->type);
    return type && btf_is_func_proto(type) ? type : NULL;
}

const struct btf_type *btf_named_prototype(const KernelHook *hook, const struct btf_type *unnamed) {
    for (size_t i = 0; i < COUNT_OF(stub_prefixes); i++) {
        uint32_t id = find_prefixed(hook->origin, BTF_KIND_FUNC, stub_prefixes[i], hook->name);
        const struct btf_type *named = btf_file_prototype(hook->origin, id);
        if (named && btf_vlen(named) == btf_vlen(unnamed))
            return named;
    }
    return unnamed;
}
