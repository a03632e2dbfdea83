#include "host/services/directory.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/kernel/machine.h"
#include "host/proc/cgroup.h"
#include "host/services/runtime_files.h"

enum { MAX_NAMES_LISTED = 12 };

struct GroupDirectory {
    Arena *arena;
    RuntimeFiles files;
    bool are_files_read; // during this call
    const Mount *unified;
    Table by_path, by_id;
};

GroupDirectory *directory_open(Arena *arena, const char *root) {
    const Mount *unified = root ? arena_make(arena, Mount, .root = "/",
                                             .path = arena_printf(arena, "%s/sys/fs/cgroup", root))
                                : cgroup_unified_mount(mounts_read(arena));
    return arena_make(arena, GroupDirectory, .arena = arena, .unified = unified,
                      .files = {arena, .root = root ? root : machine_other_root()});
}

const char *directory_folder(const GroupDirectory *directory, Arena *arena, const char *path) {
    const Mount *unified = directory->unified;
    const char *below = unified ? cgroup_path_below(path, unified->root) : NULL;
    return below ? arena_printf(arena, "%s%s", unified->path, below) : NULL;
}

// ---- Naming

static void read_files(GroupDirectory *directory) {
    if (!directory->are_files_read)
        runtime_files_read(&directory->files);
    directory->are_files_read = true;
}

// A rootless container is in its user's slice, or in a cgroup that the user was given.
static void note_user(GroupDirectory *directory, const NamedGroup *group) {
    Arena scratch = {0};
    uid_t user = group->parsed.user;
    const char *folder = directory_folder(directory, &scratch, group->path);
    struct stat status;
    if (!user && folder && stat(folder, &status) == 0)
        user = status.st_uid;
    if (user && runtime_files_add_user(&directory->files, user))
        directory->are_files_read = false;
    arena_free(&scratch);
}

// ctr puts a container in "/NAMESPACE/NAME". Returns the length of that much, or 0.
static size_t length_of_plain_path(const NamedGroup *group) {
    const char *second = *group->path ? strchr(group->path + 1, '/') : NULL;
    return second && !group->parsed.units.count && !group->parsed.pod_uid
               ? (size_t)(strchrnul(second + 1, '/') - group->path)
               : 0;
}

static void look_up(GroupDirectory *directory, NamedGroup *group) {
    const RuntimeFiles *files = &directory->files;
    const char *id = group->parsed.container_id, *uid = group->parsed.pod_uid;
    size_t length = length_of_plain_path(group);
    const ContainerRecord *record = id       ? table_get(&files->containers, id)
                                    : length ? table_find(&files->containers, group->path, length)
                                             : NULL;
    const char *pod = uid ? table_get(&files->pods, uid) : NULL;
    group->names[GROUP_POD] = pod || !record ? pod : record->pod;
    if (record)
        group->names[GROUP_CONTAINER] = record->name;
    else if (id && !group->names[GROUP_CONTAINER])
        group->names[GROUP_CONTAINER] = arena_strndup(directory->arena, id, SHORT_ID_LENGTH);
    group->lacks_name = (id && !record) || (uid && !group->names[GROUP_POD]);
}

static NamedGroup *add_group(GroupDirectory *directory, const char *path, uint64_t id) {
    Arena *arena = directory->arena;
    NamedGroup *group = table_get(&directory->by_path, path);
    bool is_new = !group || (id && id != group->id);
    if (!group) {
        group = arena_make(arena, NamedGroup, .path = arena_strdup(arena, path),
                           .parsed = group_path_parse(arena, path));
        group->names[GROUP_UNIT] = group->parsed.unit;
        table_set(arena, &directory->by_path, group->path, group);
    }
    if (id && is_new) {
        group->id = id;
        table_put(arena, &directory->by_id, &id, sizeof id, group);
    }
    if (!is_new && !group->lacks_name)
        return group;
    if (group->parsed.container_id)
        note_user(directory, group);
    if (group->parsed.container_id || group->parsed.pod_uid || length_of_plain_path(group))
        read_files(directory);
    look_up(directory, group);
    return group;
}

NamedGroup *directory_add(GroupDirectory *directory, const char *path, uint64_t id) {
    directory->are_files_read = false;
    return add_group(directory, path, id);
}

NamedGroups directory_list(GroupDirectory *directory, Arena *arena) {
    NamedGroups groups = {0};
    CounterFiles files = {0};
    CgroupEntries entries =
        directory->unified ? cgroup_list(arena, &files, directory->unified) : (CgroupEntries){0};
    counter_files_close(&files);
    directory->are_files_read = false;
    vec_each (entry, &entries)
        vec_push(arena, &groups, add_group(directory, entry->path, entry->id));
    return groups;
}

const NamedGroup *directory_at(const GroupDirectory *directory, const char *path) {
    return table_get(&directory->by_path, path);
}

const NamedGroup *directory_find(const GroupDirectory *directory, uint64_t id) {
    return table_find(&directory->by_id, &id, sizeof id);
}

// ---- Finding by name

static bool abbreviates(const char *text, const char *id) {
    return id && strlen(text) >= SHORT_ID_LENGTH && starts_with(id, text);
}

bool directory_matches(const GroupDirectory *directory, const NamedGroup *group,
                       const GroupName *name) {
    if (name->kind == GROUP_CGROUP) {
        const NamedGroup *top = directory_at(directory, name->text);
        return top && top->id == name->id && cgroup_path_below(group->path, name->text);
    }
    const char *own = group->names[name->kind];
    if (own && wildcard_match(name->text, own))
        return true;
    if (name->kind == GROUP_CONTAINER)
        return abbreviates(name->text, group->parsed.container_id);
    return name->kind == GROUP_UNIT &&
           vec_any(unit, &group->parsed.units, equal(*unit, name->text));
}

NamedGroups directory_select(GroupDirectory *directory, Arena *arena, const GroupNames *names) {
    NamedGroups all = directory_list(directory, arena), tops = {0};
    vec_each (group, &all)
        if (!(tops.count && cgroup_path_below((*group)->path, vec_last(&tops)->path)) &&
            vec_any(name, names, directory_matches(directory, *group, name)))
            vec_push(arena, &tops, *group);
    return tops;
}

static bool has_unit_file(const GroupDirectory *directory, const char *unit) {
    static const char *const folders[] = {"/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib"};
    const char *root = directory->files.root;
    Arena scratch = {0};
    bool is_found = false;
    for (size_t i = 0; i < COUNT_OF(folders) && has_unit_suffix(unit) && !strchr(unit, '/'); i++)
        is_found |= access(arena_printf(&scratch, "%s%s/systemd/system/%s", root ? root : "",
                                        folders[i], unit),
                           F_OK) == 0;
    arena_free(&scratch);
    return is_found;
}

bool directory_expects(GroupDirectory *directory, const GroupName *name) {
    if (name->kind != GROUP_CONTAINER)
        return name->kind == GROUP_UNIT && has_unit_file(directory, name->text);
    // A user who has no container running may have some that are stopped.
    table_each (entry, &directory->by_path)
        if (((NamedGroup *)entry->value)->parsed.user)
            note_user(directory, entry->value);
    runtime_files_read(&directory->files);
    table_each (entry, &directory->files.containers) {
        const ContainerRecord *record = entry->value;
        if ((record->name && wildcard_match(name->text, record->name)) ||
            abbreviates(name->text, entry->key))
            return true;
    }
    return false;
}

static int alphabetically(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

const char *directory_alternatives(GroupDirectory *directory, Arena *arena, const GroupName *name) {
    NamedGroups groups = directory_list(directory, arena);
    Table seen = {0};
    Strings present = {0};
    vec_each (group, &groups)
        if ((*group)->names[name->kind] &&
            table_add_name(arena, &seen, (*group)->names[name->kind]))
            vec_push(arena, &present, (*group)->names[name->kind]);
    if (!present.count)
        return directory->unified ? "; useq sees none on this machine"
                                  : "; useq needs cgroup v2 to find any, and it is not mounted";
    vec_sort(&present, alphabetically);
    Suggestion suggestion = {.word = name->text};
    vec_each (each, &present)
        suggestion_offer(&suggestion, *each);
    // A pod's name starts with that of its deployment.
    const char **longer = vec_find(each, &present, strstr(*each, name->text));
    if (present.count > MAX_NAMES_LISTED && (suggestion.best || longer))
        return arena_printf(arena, "; did you mean %s?", longer ? *longer : suggestion.best);
    if (present.count > MAX_NAMES_LISTED) {
        present.items[MAX_NAMES_LISTED - 1] =
            arena_printf(arena, "%zu more", present.count - MAX_NAMES_LISTED + 1);
        present.count = MAX_NAMES_LISTED;
    }
    return arena_printf(arena, "; this machine has %s", list_in_words(arena, &present, "and"));
}

const char *group_name_in_full(Arena *arena, GroupKind kind, const char *text) {
    return kind == GROUP_UNIT && !has_unit_suffix(text) && !ends_with(text, "*")
               ? arena_printf(arena, "%s.service", text)
               : text;
}

bool group_shows_name(const NamedGroup *group, GroupKind kind) {
    const char *name = group->names[kind], *id = group->parsed.container_id;
    return name && !(kind == GROUP_UNIT && id && strstr(name, id));
}
