#include "host/kernel/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/table.h"
#include "host/kernel/machine.h"
#include "host/kernel/mounts.h"
#include "host/kernel/tracepoint_format.h"

#define USUAL_FOLDER "/sys/kernel/tracing"

enum { LARGEST_FILE = 64 << 20 };

struct Tracefs {
    Arena *arena;
    bool has_looked_for_root, has_read_tracepoints, has_read_functions;
    int root;
    const char *problem;
    TracepointNames tracepoints;
    KernelFunctions functions;
    Table formats; // by path
};

Tracefs *tracefs_open(Arena *arena) {
    return arena_make(arena, Tracefs, .arena = arena, .root = -1);
}

void tracefs_close(Tracefs *tracefs) {
    if (tracefs && tracefs->root >= 0) {
        close(tracefs->root);
        tracefs->root = -1;
    }
}

// ---- Finding the file system

static int open_if_tracefs(const char *folder) {
    int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct statfs status;
    if (fd < 0 || (fstatfs(fd, &status) == 0 && status.f_type == TRACEFS_MAGIC))
        return fd;
    close(fd);
    return -1;
}

// Only the mount table is trusted for other places: looking into debugfs would mount tracefs there.
static int open_mounted(void) {
    int fd = open_if_tracefs(USUAL_FOLDER);
    if (fd >= 0)
        return fd;
    Arena scratch = {0};
    Mounts mounts = mounts_read(&scratch);
    vec_each (mount, &mounts)
        if (fd < 0 && equal(mount->type, "tracefs") && equal(mount->root, "/"))
            fd = open_if_tracefs(mount->path);
    arena_free(&scratch);
    return fd;
}

static int mount_detached(unsigned attributes) {
    int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (context < 0)
        return -1;
    int fd = -1;
    if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
        fd = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, attributes);
    int error = errno;
    close(context);
    errno = error;
    return fd;
}

int tracefs_open_for_writing(void) {
    int root = open_mounted();
    return root >= 0 ? root : mount_detached(0);
}

static const char *find_root(Tracefs *tracefs) {
    tracefs->root = open_mounted();
    if (tracefs->root < 0)
        tracefs->root = mount_detached(MOUNT_ATTR_RDONLY);
    if (tracefs->root < 0 && errno == ENODEV)
        return "this kernel has no tracefs: it was built without CONFIG_FTRACE";
    if (tracefs->root < 0 && machine_lacks_sys_admin())
        return "tracefs is not mounted, and mounting it takes CAP_SYS_ADMIN: run as root, or mount "
               "it at " USUAL_FOLDER;
    if (tracefs->root < 0)
        return arena_printf(tracefs->arena,
                            "tracefs is not mounted, and useq cannot mount its own (%s): "
                            "mount it at " USUAL_FOLDER,
                            strerror(errno));
    int events = openat(tracefs->root, "events", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (events < 0 && errno == EACCES)
        return "this user may not read tracefs: run as root, or grant CAP_DAC_READ_SEARCH";
    if (events < 0)
        return arena_printf(tracefs->arena, "cannot read the events in tracefs: %s",
                            strerror(errno));
    close(events);
    return NULL;
}

const char *tracefs_problem(Tracefs *tracefs) {
    if (!tracefs->has_looked_for_root) {
        tracefs->has_looked_for_root = true;
        tracefs->problem = find_root(tracefs);
    }
    return tracefs->problem;
}

// Leaves `text` empty when the file cannot be read whole.
static bool read_file(const Tracefs *tracefs, const char *path, Text *text) {
    bool is_complete = text_read_at(text, tracefs->root, path, LARGEST_FILE);
    if (!is_complete)
        text_free(text);
    return is_complete;
}

// ---- Tracepoints

static bool is_folder_name(const char *name) {
    return *name && *name != '.' && !strchr(name, '/');
}

// Null for names that would lead somewhere else.
static const char *format_path(const Tracefs *tracefs, TracepointName name) {
    if (!is_folder_name(name.category) || !is_folder_name(name.name))
        return NULL;
    return arena_printf(tracefs->arena, "events/%s/%s/format", name.category, name.name);
}

static int compare_tracepoints(const void *left_item, const void *right_item) {
    const TracepointName *left = left_item, *right = right_item;
    int order = strcmp(left->category, right->category);
    return order ? order : strcmp(left->name, right->name);
}

static void read_tracepoints(Tracefs *tracefs) {
    tracefs->has_read_tracepoints = true;
    Text text = {0};
    read_file(tracefs, "available_events", &text);
    TracepointNames *all = &tracefs->tracepoints;
    for (char *rest = text_finish(&text, tracefs->arena); rest;) {
        char *line = strsep(&rest, "\n");
        const char *category = strsep(&line, ":");
        if (line)
            vec_push(tracefs->arena, all, (TracepointName){category, line});
    }
    vec_sort(all, compare_tracepoints);
}

TracepointNames tracefs_tracepoints(Tracefs *tracefs, const char *category, const char *name) {
    TracepointNames found = {0};
    Arena *arena = tracefs->arena;
    if (tracefs_problem(tracefs))
        return found;
    if (!has_wildcard(category) && !has_wildcard(name)) {
        TracepointName exact = {arena_strdup(arena, category), arena_strdup(arena, name)};
        const char *path = format_path(tracefs, exact);
        if (path && faccessat(tracefs->root, path, F_OK, AT_EACCESS) == 0)
            vec_push(arena, &found, exact);
        return found;
    }
    if (!tracefs->has_read_tracepoints)
        read_tracepoints(tracefs);
    vec_each (tracepoint, &tracefs->tracepoints)
        if (wildcard_match(category, tracepoint->category) &&
            wildcard_match(name, tracepoint->name))
            vec_push(arena, &found, *tracepoint);
    return found;
}

const TracepointFormat *tracefs_format(Tracefs *tracefs, KernelTypes *types, TracepointName name) {
    const char *path = format_path(tracefs, name);
    if (!path || tracefs_problem(tracefs))
        return NULL;
    const TracepointFormat *format = table_get(&tracefs->formats, path);
    Text text = {0};
    if (format || !read_file(tracefs, path, &text))
        return format;
    format = tracepoint_format_parse(tracefs->arena, types, text_string(&text),
                                     equal(name.category, "syscalls"));
    text_free(&text);
    table_set(tracefs->arena, &tracefs->formats, path, format);
    return format;
}

const char *tracefs_format_text(Tracefs *tracefs, TracepointName name) {
    const char *path = format_path(tracefs, name);
    Text text = {0};
    return path && !tracefs_problem(tracefs) && read_file(tracefs, path, &text)
               ? text_finish(&text, tracefs->arena)
               : NULL;
}

// ---- Functions

static void read_functions(Tracefs *tracefs) {
    tracefs->has_read_functions = true;
    Text text = {0};
    if (tracefs_problem(tracefs) || !read_file(tracefs, "available_filter_functions", &text))
        return;
    for (char *rest = text_finish(&text, tracefs->arena); rest;) {
        char *line = strsep(&rest, "\n"); // "name" or "name [module]"
        KernelFunction function = {.name = strsep(&line, " ")};
        if (line && *line++ == '[')
            function.module = strsep(&line, "]");
        // These stand for weak functions that others replaced.
        if (*function.name && !starts_with(function.name, "__ftrace_invalid_address"))
            vec_push(tracefs->arena, &tracefs->functions, function);
    }
}

KernelFunctions kernel_functions_matching(Arena *arena, KernelFunctions all, const char *module,
                                          const char *name) {
    KernelFunctions found = {0};
    Arena scratch = {0};
    Table seen = {0};
    vec_each (function, &all)
        if (wildcard_match(name, function->name) &&
            (!module || wildcard_match(module, function->module ? function->module : "vmlinux")) &&
            table_add_name(&scratch, &seen, function->name))
            vec_push(arena, &found, *function);
    arena_free(&scratch);
    return found;
}

bool tracefs_functions(Tracefs *tracefs, const char *module, const char *name,
                       KernelFunctions *found) {
    if (!tracefs->has_read_functions)
        read_functions(tracefs);
    *found = kernel_functions_matching(tracefs->arena, tracefs->functions, module, name);
    return tracefs->functions.count > 0;
}
