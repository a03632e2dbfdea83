#include "host/services/members.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/table.h"
#include "host/proc/cgroup.h"
#include "host/proc/processes.h"

enum { LARGEST_LIST = 64 << 20 };

// A process outside useq's PID namespace is listed as 0.
static void add_listed(Arena *arena, const char *folder, Pids *pids) {
    char *rest = file_contents(arena, arena_printf(arena, "%s/cgroup.procs", folder), LARGEST_LIST);
    for (char *end = rest; *rest; rest = end) {
        long pid = strtol(rest, &end, 10);
        if (end == rest)
            break;
        if (pid > 0 && pid != getpid())
            vec_push(arena, pids, (int)pid);
    }
}

Pids members_of_folder(Arena *arena, const char *folder) {
    Pids pids = {0};
    add_listed(arena, folder, &pids);
    return pids;
}

static void add_all_below(Arena *arena, const char *folder, Pids *pids) {
    CounterFiles files = {0};
    CgroupEntries groups = cgroup_list(arena, &files, &(Mount){.path = folder, .root = "/"});
    counter_files_close(&files);
    vec_each (group, &groups)
        add_listed(arena, arena_printf(arena, "%s%s", folder, group->path), pids);
}

Pids target_members(Arena *arena, const Target *target, GroupDirectory *directory) {
    Pids pids = {0};
    if (target->cgroup_folder)
        add_all_below(arena, target->cgroup_folder, &pids);
    if (!target->groups.count)
        return pids;
    NamedGroups tops = directory_select(directory, arena, &target->groups);
    vec_each (top, &tops)
        add_all_below(arena, directory_folder(directory, arena, (*top)->path), &pids);
    return pids;
}

Pids target_processes(Arena *arena, const Target *target, GroupDirectory *directory) {
    Pids roots = {target->pids.items, target->pids.count, target->pids.count};
    Pids pids = roots.count ? procfs_families(arena, roots) : roots;
    Pids members = target_members(arena, target, directory);
    Table seen = {0};
    vec_each (pid, &members)
        vec_push(arena, &pids, *pid);
    vec_keep(pid, &pids, table_add(arena, &seen, pid, sizeof *pid));
    return pids;
}

// Null for a kernel thread, or a process that has gone.
static const char *program_and_root(Arena *arena, int pid) {
    static const char *const links[] = {"exe", "root", "ns/mnt"};
    const char *identity = "";
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        struct stat status;
        if (stat(arena_printf(arena, "/proc/%d/%s", procfs_live_thread(pid), links[i]), &status))
            return NULL;
        identity = arena_printf(arena, "%s %ju:%ju", identity, (uintmax_t)status.st_dev,
                                (uintmax_t)status.st_ino);
    }
    return identity;
}

Pids target_examples(Arena *arena, const Target *target) {
    Arena scratch = {0};
    GroupDirectory *directory = target->groups.count ? directory_open(&scratch, NULL) : NULL;
    Pids all = target_processes(&scratch, target, directory), examples = {0};
    Table seen = {0};
    vec_each (pid, &all) {
        // A command has yet to run its program.
        const char *identity =
            *pid == target->command_pid ? NULL : program_and_root(&scratch, *pid);
        if (identity && table_add_name(&scratch, &seen, identity))
            vec_push(arena, &examples, *pid);
    }
    arena_free(&scratch);
    return examples;
}
