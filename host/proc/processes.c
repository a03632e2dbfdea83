#include "host/proc/processes.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/table.h"
#include "host/kernel/clock.h"

// The status lists up to 65,536 groups.
enum { LONGEST_FILE = 1 << 20 };

// "" if it cannot be read.
static const char *read_entry(Arena *arena, int pid, const char *name) {
    Text text = {0};
    text_read_file(&text, arena_printf(arena, "/proc/%d/%s", pid, name), LONGEST_FILE);
    return text_finish(&text, arena);
}

static TaskStat read_stat(int pid) {
    Arena scratch = {0};
    TaskStat stat = parse_task_stat(&scratch, read_entry(&scratch, pid, "stat"));
    stat.name = NULL;
    arena_free(&scratch);
    return stat;
}

static Pids list_folder(Arena *arena, const char *path) {
    return list_tasks(arena, open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

Pids procfs_processes(Arena *arena) {
    return list_folder(arena, "/proc");
}

Pids procfs_threads(Arena *arena, int pid) {
    return list_folder(arena, arena_printf(arena, "/proc/%d/task", pid));
}

int procfs_live_thread(int pid) {
    Arena scratch = {0};
    Pids threads = read_stat(pid).code_end > 0 ? (Pids){0} : procfs_threads(&scratch, pid);
    int live = pid;
    vec_each (thread, &threads)
        if (live == pid && read_stat(*thread).code_end > 0)
            live = *thread;
    arena_free(&scratch);
    return live;
}

bool procfs_address_space(Arena *arena, int pid, AddressSpace *space) {
    double start = read_stat(pid).start, ticks = (double)sysconf(_SC_CLK_TCK);
    if (isnan(start))
        return false;
    uint64_t tick = NANOSECONDS_PER_SECOND / (uint64_t)ticks;
    uint64_t born =
        (uint64_t)llround(start * ticks) * tick - (uint64_t)machine_clock_shift(CLOCK_BOOTTIME);
    *space = (AddressSpace){procfs_live_thread(pid), .born = {born, born + tick - 1}};
    TaskStat before = read_stat(space->thread);
    if (!(before.code_end > 0) || !regions_read(arena, space->thread, &space->regions))
        return false;
    space->code_end = (uint64_t)before.code_end;
    TaskStat after = read_stat(space->thread);
    return after.code_end == before.code_end && after.start == before.start;
}

bool procfs_layout(int pid, uint64_t *stack_start, uint64_t *code_end) {
    TaskStat stat = read_stat(procfs_live_thread(pid));
    if (!(stat.code_end > 1 && stat.stack_start > 0))
        return false;
    *stack_start = (uint64_t)stat.stack_start;
    *code_end = (uint64_t)stat.code_end;
    return true;
}

// Of each process, for a kernel that does not list them.
static Table children_by_parent(Arena *arena) {
    Table children = {0};
    Pids all = procfs_processes(arena);
    vec_each (process, &all) {
        int parent = (int)or_zero(read_stat(*process).parent);
        void **slot =
            table_slot(arena, &children, arena_copy(arena, &parent, sizeof parent), sizeof parent);
        *slot = *slot ? *slot : arena_new(arena, Pids);
        vec_push(arena, (Pids *)*slot, *process);
    }
    return children;
}

static Pids listed_children(Arena *arena, int pid) {
    Pids children = {0}, threads = procfs_threads(arena, pid);
    vec_each (thread, &threads) {
        const char *list = read_entry(arena, pid, arena_printf(arena, "task/%d/children", *thread));
        for (double child; (child = scan_number(&list)) > 0;)
            vec_push(arena, &children, (int)child);
    }
    return children;
}

static void add_once(Arena *arena, Table *seen, Pids *pids, int pid) {
    void **slot = table_slot(arena, seen, arena_copy(arena, &pid, sizeof pid), sizeof pid);
    if (!*slot)
        vec_push(arena, pids, pid);
    *slot = pids;
}

Pids procfs_families(Arena *arena, Pids roots) {
    bool lists_children = access("/proc/thread-self/children", F_OK) == 0;
    Table seen = {0}, by_parent = lists_children ? (Table){0} : children_by_parent(arena);
    Pids family = {0};
    vec_each (root, &roots)
        add_once(arena, &seen, &family, *root);
    for (size_t i = 0; i < family.count; i++) {
        const Pids *known = table_find(&by_parent, &family.items[i], sizeof(int));
        Pids children = known ? *known : listed_children(arena, family.items[i]);
        vec_each (child, &children)
            if (*child != getpid())
                add_once(arena, &seen, &family, *child);
    }
    return family;
}

Pids procfs_family(Arena *arena, int pid) {
    return procfs_families(arena, (Pids){&pid, 1, 1});
}

const char *procfs_status(Arena *arena, int pid, const char *label) {
    const char *line = arena_printf(arena, "\n%s:\t", label);
    const char *found = strstr(arena_printf(arena, "\n%s", read_entry(arena, pid, "status")), line);
    found = found ? found + strlen(line) : "";
    return arena_strndup(arena, found, strcspn(found, "\n"));
}

// The innermost namespace's pid ends its line, and so does the uid that files get.
bool procfs_identity(int pid, int *own_pid, uid_t *owner) {
    Arena scratch = {0};
    const char *pids = procfs_status(&scratch, pid, "NStgid"), *last = strrchr(pids, '\t');
    const char *uid = strrchr(procfs_status(&scratch, pid, "Uid"), '\t');
    *own_pid = last ? (int)strtol(last, NULL, 10) : pid;
    *owner = uid ? (uid_t)strtoul(uid, NULL, 10) : 0;
    arena_free(&scratch);
    return uid != NULL;
}

Strings procfs_script_folders(Arena *arena, int pid, const char *ending) {
    enum { LONGEST_COMMAND_LINE = 64 << 10 };
    Strings folders = {0};
    char working[PATH_MAX] = "";
    if (readlink(arena_printf(arena, "/proc/%d/cwd", pid), working, sizeof working - 1) <= 0)
        return folders;
    vec_push(arena, &folders, arena_strdup(arena, working));
    Text line = {0};
    text_read_file(&line, arena_printf(arena, "/proc/%d/cmdline", pid), LONGEST_COMMAND_LINE);
    for (const char *word = text_string(&line), *end = word + line.length;
         word < end && folders.count == 1; word += strlen(word) + 1)
        if (ends_with(word, ending) && strchr(word, '/'))
            vec_push(arena, &folders,
                     arena_printf(arena, "%s%s%.*s", *word == '/' ? "" : working,
                                  *word == '/' ? "" : "/", (int)(strrchr(word, '/') - word), word));
    text_free(&line);
    return folders;
}

bool process_read_memory(int pid, uint64_t address, void *bytes, size_t size) {
    struct iovec here = {bytes, size}, there = {(void *)(uintptr_t)address, size};
    return process_vm_readv(pid, &here, 1, &there, 1, 0) == (ssize_t)size;
}
