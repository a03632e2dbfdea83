// The programs and libraries that a probe names, as the target sees them.
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "compiler/probes/provider.h"
#include "host/services/members.h"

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
static bool search_from(Search *search, BinaryVisitor *visit, int pid, Table *visited) {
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

void search_binaries(Search *search, BinaryVisitor *visit) {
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

void place_probe(const Search *search, Probe *probe, Binary *binary, const char *path,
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
